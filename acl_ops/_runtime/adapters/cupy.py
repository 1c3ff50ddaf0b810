"""CuPy arrays."""

from typing import Any

import cupy
from numpy.typing import NDArray

from acl_ops._backends.array_api import Space
from acl_ops._core import layout
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime.adapters import foreign
from acl_ops._runtime.adapters.base import Arrays, type_name


class CupyAdapter(foreign.ForeignAdapter):
    def accept(self, inputs: Arrays) -> Arrays:
        if len(inputs) == 2:
            foreign.check_same_device("the second input", inputs[1].device, inputs[0].device)
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        with like.device:
            return cupy.full((), value.item(), value.dtype)

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, cupy.ndarray):
            raise TypeError(f"out must be a CuPy array, like the input, got {type_name(out)}")

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        for out in outs:
            foreign.check_same_device("out", out.device, inputs[0].device)
        if outs[0].size:
            foreign.check_separate_elements(
                *((out.data.ptr, out.shape, out.strides, out.itemsize) for out in outs)
            )

    def obstacle(self, arrays: Arrays) -> str | None:
        return None

    def on_cuda(self, x: Any) -> bool:
        return True

    def run_in_namespace(self, task: Task, inputs: Arrays, report: Report | None) -> Arrays:
        import array_api_compat.cupy

        order = layout.result_order(task, inputs)
        back = tuple(map(order.index, range(len(order))))
        with inputs[0].device:
            # A bool's byte may be any number.
            clean = tuple(x.view("uint8") != 0 if x.dtype.kind == "b" else x for x in inputs)
            results = foreign.compute(Space(array_api_compat.cupy), task, clean, report)
            return tuple(
                result.transpose(order).astype(result.dtype, "C", copy=False).transpose(back)
                for result in results
            )

    def assign(self, out: Any, result: Any) -> None:
        with out.device:
            out[...] = result


ADAPTER = CupyAdapter()
