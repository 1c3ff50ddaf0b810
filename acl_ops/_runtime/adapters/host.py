"""NumPy arrays, and all that `np.asarray` takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends import cpu
from acl_ops._core import layout
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Elementwise, Task
from acl_ops._runtime.adapters.base import Adapter, Arrays, type_name


class HostAdapter(Adapter):
    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(map(np.asarray, inputs))

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return value

    def check_out_type(self, out: Any) -> None:
        if type(out) is not np.ndarray and not _is_bare_subclass(out):
            raise TypeError(
                f"out must be a plain NumPy array, like the input, got {type_name(out)}"
            )

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        for out in outs:
            if layout.overlaps_itself(out):
                raise ValueError(
                    f"out overlaps itself (shape {out.shape}, strides {out.strides}); "
                    "pass an array whose elements each have their own memory"
                )
            if not out.flags.writeable:
                raise ValueError("out is read-only; pass a writable array")
        if len(outs) == 2 and layout.may_overlap(*outs):
            raise ValueError("the two arrays of out overlap; pass separate arrays")

    def choose_backend(self, task: Task, inputs: Arrays, forced: str | None) -> str:
        if forced in (None, "cpu") and cpu.takes(task):
            return "cpu"
        if forced == "cpu":
            raise BackendError(cpu.refusal(task))
        if forced == "cuda":
            raise BackendError(
                "backend='cuda' takes CuPy arrays and PyTorch CUDA tensors, got a host array; "
                "move it to the GPU or use backend='opencl'"
            )
        # While there are CPU kernels, even what they lack moves to no GPU unasked.
        if forced == "array_api" or (forced is None and cpu.isa.current != "none"):
            return "array_api"
        from acl_ops._backends import gpu

        refusal = gpu.host_refusal(task)
        if refusal and forced:
            raise BackendError(refusal)
        return "array_api" if refusal else "opencl"

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
        threads: int = 0,
    ) -> Arrays:
        """As `Adapter.run`. `threads`, unless 0, lowers the thread limit for this call."""
        backend = self.choose_backend(task, inputs, forced)
        direct = outs is not None and not _clobbers(task, inputs, outs)
        results = outs if outs and direct else layout.empty_results(task, inputs)
        if report:
            report.backend = backend
        if task.outputs[0].size:
            _run_on(backend, task, inputs, results, report, threads)
        if outs is None:
            return results if task.outputs[0].shape else tuple(result[()] for result in results)
        if not direct:
            for out, result in zip(outs, results, strict=True):
                np.copyto(out, result)
                if report:
                    report.copied_bytes += result.nbytes
        return outs

    def run_chunk(self, task: Task, inputs: Arrays, forced: str | None) -> Arrays:
        return self.run(task, inputs, None, forced, None, threads=1)


def _is_bare_subclass(x: Any) -> bool:
    """Whether `x` is a NumPy array with no mask or units that writing to it would leave stale."""
    return (
        isinstance(x, np.ndarray)
        and type(x).__array_ufunc__ is np.ndarray.__array_ufunc__
        and not isinstance(x, np.ma.MaskedArray)
    )


def _run_on(
    backend: str, task: Task, inputs: Arrays, outs: Arrays, report: Report | None, threads: int
) -> None:
    if backend == "cpu":
        cpu.run(task, inputs, outs, report, threads)
    elif backend == "opencl":
        from acl_ops._backends import gpu

        gpu.run_on_host_arrays(task, inputs, outs, report)
    else:
        from acl_ops._backends import array_api

        array_api.run_on_host_arrays(task, inputs, outs, report)


def _clobbers(task: Task, inputs: Arrays, outs: Arrays) -> bool:
    """Whether writing `outs` could change input that has yet to be read."""
    return any(
        layout.may_overlap(x, out) and not (isinstance(task, Elementwise) and _coincide(x, out))
        for x in inputs
        for out in outs
    )


def _coincide(a: NDArray[Any], b: NDArray[Any]) -> bool:
    same_layout = (a.shape, a.strides, a.itemsize) == (b.shape, b.strides, b.itemsize)
    return same_layout and a.ctypes.data == b.ctypes.data


ADAPTER = HostAdapter()
