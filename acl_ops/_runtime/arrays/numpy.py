"""NumPy arrays, and all that `np.asarray` takes."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends import cpu
from acl_ops._core import dtypes, layout
from acl_ops._core.layout import layout_of
from acl_ops._core.operand import Operand, Shape
from acl_ops._core.task import Arrays, Task, task_of
from acl_ops._runtime.arrays import host, routing
from acl_ops._runtime.kind import Policy, Run, RunResized, TaskKind, type_name
from acl_ops._runtime.operators import Request


class NumpyKind(TaskKind):
    def signature(self, arrays: Arrays) -> Hashable:
        facts: tuple[Any, ...] = ()
        for x in arrays:
            facts += type(x), x.dtype, x.shape, x.strides
        return facts

    def family(self, inputs: Arrays) -> Hashable:
        facts: tuple[Any, ...] = ()
        for x in inputs:
            if type(x) is not np.ndarray:  # A subclass may have a mask, or want its own results.
                return None
            facts += x.dtype, x.ndim
        return facts

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(map(np.asarray, inputs))

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return value

    def likeness(self, x: Any) -> Hashable:
        is_array = type(x) is np.ndarray or isinstance(x, np.memmap | np.generic)
        return (x.dtype,) if is_array and dtypes.name_of(x.dtype) in dtypes.ITEMSIZE else None

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        return np.zeros((0,) * ndim, dtype or like.dtype)

    def check_out_type(self, out: Any) -> None:
        if type(out) is not np.ndarray and not _is_bare_subclass(out):
            raise TypeError(
                f"out must be a plain NumPy array, like the input, got {type_name(out)}"
            )

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        host.check_writable(outs)

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        return routing.choose(task, routing.HOST, forced, arrays[0])

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        backend = self.choose_backend(task, inputs, policy.backend)
        layouts = [*map(layout_of, inputs + (outs or ()))]
        run = host.prepare(task, layouts, backend, policy.threads)
        if outs or task.outputs[0].shape:
            return run
        return lambda inputs, outs, report: tuple(y[()] for y in run(inputs, outs, report))

    def resizer(
        self, task: Task[Any], request: Request, inputs: Arrays, policy: Policy
    ) -> RunResized | None:
        if task.is_empty or self.choose_backend(task, inputs, policy.backend) != "cpu":
            return None
        jobs = cpu.resizable_jobs(task, layout.with_results(task, [*map(layout_of, inputs)]))
        return _Resizer(task, request.shape_tests, jobs).run if jobs else None


class _Resizer:
    """Runs a task on arrays of other shapes in a few microseconds, by CPU jobs for any size."""

    def __init__(
        self,
        model: Task[Any],
        shape_tests: list[Callable[[Shape], bool]],
        jobs: "list[cpu.Resizable]",
    ) -> None:
        self._model, self._shape_tests, self._jobs = model, shape_tests, jobs
        #: Each axis with windows, and the lengths that the Op is known to accept along it.
        self._accepted: list[tuple[int, set[int]]] = [(axis, set()) for axis in model.op.axes]

    def run(self, inputs: Arrays) -> Arrays | None:
        shape = inputs[0].shape
        strides: tuple[Shape, ...] = (inputs[0].strides,)
        for x in inputs[1:]:
            if x.shape != shape:
                return None
            strides += (x.strides,)
        for job in self._jobs if self._is_valid(shape) else ():
            if sized := job.sized(shape, strides):
                return sized.run_fresh(inputs, 0)
        return None

    def _is_valid(self, shape: Shape) -> bool:
        for test in self._shape_tests:
            if not test(shape):
                return False
        for axis, lengths in self._accepted:
            if shape[axis] not in lengths:
                return self._validate(shape)
        return True

    def _validate(self, shape: Shape) -> bool:
        """On arrays as small as these jobs take, an Op's checks go axis by axis."""
        try:
            task = task_of(self._model.op, [Operand(shape, x.dtype) for x in self._model.inputs])
        except ValueError:
            return False
        if task.is_empty:
            return False
        for axis, lengths in self._accepted:
            lengths.add(shape[axis])
        return True


def _is_bare_subclass(x: Any) -> bool:
    """Whether `x` is a NumPy array with no mask or units that writing to it would leave stale."""
    return (
        isinstance(x, np.ndarray)
        and type(x).__array_ufunc__ is np.ndarray.__array_ufunc__
        and not isinstance(x, np.ma.MaskedArray)
    )


KIND = NumpyKind()
