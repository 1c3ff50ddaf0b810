"""NumPy arrays, and all that `np.asarray` takes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.layout import layout_of
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import host, routing
from acl_ops._runtime.kind import Policy, Run, TaskKind, type_name


class NumpyKind(TaskKind):
    def signature(self, arrays: Arrays) -> Hashable:
        facts: tuple[Any, ...] = ()
        for x in arrays:
            facts += type(x), x.dtype, x.shape, x.strides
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


def _is_bare_subclass(x: Any) -> bool:
    """Whether `x` is a NumPy array with no mask or units that writing to it would leave stale."""
    return (
        isinstance(x, np.ndarray)
        and type(x).__array_ufunc__ is np.ndarray.__array_ufunc__
        and not isinstance(x, np.ma.MaskedArray)
    )


KIND = NumpyKind()
