"""CuPy arrays."""

from collections.abc import Hashable, Sequence
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import cupy
from numpy.typing import NDArray

from acl_ops._backends import array_api
from acl_ops._core import layout, overlap
from acl_ops._core.layout import Layout
from acl_ops._core.lazy import importing
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import routing
from acl_ops._runtime.arrays.library import LibraryKind, check_same_device
from acl_ops._runtime.kind import Policy, Run, type_name

if TYPE_CHECKING:
    from acl_ops._runtime.arrays.cuda import Allocate

_facts = attrgetter("__class__", "dtype", "shape", "strides", "data.device_id")


class CupyKind(LibraryKind):
    def signature(self, arrays: Arrays) -> Hashable:
        return tuple(map(_facts, arrays))

    def accept(self, inputs: Arrays) -> Arrays:
        for x in inputs[1:]:
            check_same_device("another input", x.device, inputs[0].device)
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        with like.device:
            return cupy.full((), value.item(), value.dtype)

    def likeness(self, x: Any) -> Hashable:
        return (x.dtype, x.data.device_id) if type(x) is cupy.ndarray else None

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        with like.device:
            return cupy.zeros((0,) * ndim, dtype or like.dtype)

    def clips_as_extremes(self, bounds: Sequence[Any]) -> bool:
        # It ignores a bound that is NaN, and crossed bounds replace a NaN.
        return all(isinstance(x, Real) for x in bounds) and bool(bounds[0] <= bounds[-1])

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, cupy.ndarray):
            raise TypeError(f"out must be a CuPy array, like the input, got {type_name(out)}")

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        for out in outs:
            check_same_device("out", out.device, inputs[0].device)
        overlap.check_separate(
            [overlap.Placed(out.data.ptr, out.shape, out.strides, out.itemsize) for out in outs]
        )

    def memory(self, arrays: Arrays) -> routing.Memory:
        return routing.ROCM if cupy.cuda.runtime.is_hip else routing.CUDA

    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        with importing:
            from acl_ops._runtime.arrays.cuda import CudaRunner

        layouts = [Layout(x.strides) for x in inputs + (outs or ())]
        launch = CudaRunner(task, layouts, _CupyDevice(inputs[0].data.device_id)).run

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            addresses = [x.data.ptr for x in (inputs + outs if outs else inputs)]
            results = launch(addresses, inputs[0], report)
            return outs or tuple(results)

        return run

    def compute(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        with importing:
            import array_api_compat.cupy

        order = layout.result_order(task, (x.strides for x in inputs))
        with inputs[0].device:
            # A bool's byte may be any number.
            clean = [x.view("uint8") != 0 if x.dtype.kind == "b" else x for x in inputs]
            results = array_api.run(array_api.Space(array_api_compat.cupy), task, clean, report)
            return tuple(
                y.transpose(order).astype(y.dtype, "C", copy=False).transpose(layout.inverse(order))
                for y in results
            )

    def assign(self, out: Any, result: Any) -> None:
        with out.device:
            out[...] = result


class _CupyDevice:
    def __init__(self, number: int) -> None:
        self.number = number

    def stream(self) -> int:
        handle: int = cupy.cuda.get_current_stream(self.number).ptr
        return handle

    def allocator(self, operand: Operand, order: Sequence[int]) -> "Allocate":
        ndarray, current_device, number = cupy.ndarray, cupy.cuda.runtime.getDevice, self.number
        lengths, dtype = tuple(operand.shape[axis] for axis in order), cupy.dtype(operand.dtype)
        back = None if list(order) == sorted(order) else layout.inverse(order)

        def allocate(like: Any) -> tuple[Any, int]:
            if current_device() == number:
                array = ndarray(lengths, dtype)
            else:
                with like.device:
                    array = ndarray(lengths, dtype)
            return array.transpose(back) if back else array, array.data.ptr

        return allocate


KIND = CupyKind()
