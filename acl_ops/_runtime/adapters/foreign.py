"""What the adapters of array libraries other than NumPy have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends import array_api
from acl_ops._core import dtypes, layout
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Operand, Pool, Task
from acl_ops._runtime.adapters import host
from acl_ops._runtime.adapters.base import Adapter, Arrays, type_name

WIDE = frozenset({"int64", "uint64", "float64"})


class ForeignAdapter(Adapter):
    """Sends a call to the host's back ends, to CUDA's kernels or to the arrays' own namespace."""

    def __init__(self, missing: frozenset[str] = frozenset()) -> None:
        #: The 64-bit dtypes that the device lacks.
        self.missing = missing

    @abstractmethod
    def obstacle(self, arrays: Arrays) -> str | None:
        """Why kernels must not work on these arrays' memory, if they must not."""

    def on_cuda(self, x: Any) -> bool:
        """Whether an array that meets no obstacle is in CUDA's memory rather than the host's."""
        return False

    def run_on_host(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        backend: str,
        report: Report | None,
        threads: int,
    ) -> Arrays:
        """Run on NumPy views of arrays in host memory."""
        raise BackendError(f"backend={backend!r} cannot reach a {type_name(inputs[0])}")

    @abstractmethod
    def run_in_namespace(self, task: Task, inputs: Arrays, report: Report | None) -> Arrays:
        """Return new results, computed by the arrays' own library."""

    def waits(self, x: Any) -> bool:
        """Whether the library's functions return only when done, so that wall time is theirs."""
        return False

    def assign(self, out: Any, result: Any) -> None:
        out[...] = result

    def describe(self, x: Any) -> Operand:
        try:
            dtype = dtypes.name_of(x.dtype)
        except TypeError:
            dtype = str(x.dtype)  # One that NumPy has no name for; validation refuses it.
        return Operand(self.shape_of(x), dtype)

    def shape_of(self, x: Any) -> tuple[int, ...]:
        return tuple(x.shape)

    def narrowed(self, dtype: str) -> str:
        return dtype.replace("64", "32") if dtype in self.missing else dtype

    def adjust(self, task: Task) -> Task:
        if not any(dtype in self.missing for _, dtype in task.outputs):
            return task
        if isinstance(task, Pool) and len(task.outputs) == 2 and "int64" in self.missing:
            rows, columns = task.rows.length, task.columns.length
            if rows * columns > 2**31:
                raise ValueError(
                    f"return_indices=True needs 64-bit integers for a plane of {rows} by "
                    f"{columns}; enable them, or pool planes of at most 2**31 cells"
                )
        outputs = tuple(Operand(shape, self.narrowed(dtype)) for shape, dtype in task.outputs)
        return task._replace(outputs=outputs)

    def choose_backend(self, task: Task, inputs: Arrays, forced: str | None) -> str:
        return self._choose(task, inputs, inputs, forced)

    def _choose(self, task: Task, inputs: Arrays, arrays: Arrays, forced: str | None) -> str:
        if forced == "array_api":
            return forced
        refusal = self.obstacle(arrays)
        if refusal is None and not self.on_cuda(inputs[0]):
            return host.ADAPTER.choose_backend(task, inputs, forced)
        if refusal is None and forced not in (None, "cuda"):
            refusal = "it is in a CUDA device's memory"
        if refusal is None:
            from acl_ops._runtime.adapters import cuda

            refusal = cuda.refusal(task, inputs)
            if refusal and forced:
                raise BackendError(refusal)
            return "array_api" if refusal else "cuda"
        if forced:
            raise BackendError(
                f"backend={forced!r} cannot take this {type_name(inputs[0])}, since {refusal}; "
                "use backend=None or 'array_api'"
            )
        return "array_api"

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
        threads: int = 0,
    ) -> Arrays:
        backend = self._choose(task, inputs, inputs + outs if outs else inputs, forced)
        if backend == "array_api":
            results = self.run_in_namespace(task, inputs, report)
            if report and not self.waits(inputs[0]):
                report.device_seconds = lambda: None
            if outs is None:
                return results
            for out, result in zip(outs, results, strict=True):
                self.assign(out, result)
            if report:
                report.copied_bytes += sum(result.nbytes for result in task.outputs)
            return outs
        if backend == "cuda":
            from acl_ops._runtime.adapters import cuda

            results = tuple(cuda.run(task, inputs, outs, report))
        else:
            results = self.run_on_host(task, inputs, outs, backend, report, threads)
        if outs:
            self.note_written(outs)
        return outs or results

    def run_chunk(self, task: Task, inputs: Arrays, forced: str | None) -> Arrays:
        return self.run(task, inputs, None, forced, None, threads=1)


def compute(space: array_api.Space, task: Task, inputs: Arrays, report: Report | None) -> Arrays:
    if report:
        array_api.describe_run(space, report)
    return array_api.run(space, task, inputs)


def check_same_device(name: str, device: Any, other: Any) -> None:
    if device != other:
        raise TypeError(
            f"{name} is on {device} but the first input is on {other}; move it to that device"
        )


class _Layout:
    """Describes memory to NumPy, which then reasons about addresses and never reads them."""

    def __init__(self, address: int, shape: Any, strides: Any, itemsize: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": tuple(shape),
            "strides": tuple(strides),
            "typestr": f"|V{itemsize}",
        }


def check_separate_elements(*layouts: tuple[int, Any, Any, int]) -> None:
    """Refuse outs on any device that overlap, given (address, shape, byte strides, itemsize)."""
    if len(layouts) == 2 or not layout.is_nested(*layouts[0][1:]):
        stand_ins: list[NDArray[Any]] = [np.asarray(_Layout(*each)) for each in layouts]
        host.ADAPTER.check_writable(tuple(stand_ins), ())
