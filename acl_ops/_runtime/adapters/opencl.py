"""pyopencl's arrays, which stay on their device and queue."""

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from acl_ops._backends import gpu
from acl_ops._backends.gpu import opencl, overlap, schedules
from acl_ops._backends.gpu.views import PACK, Layout
from acl_ops._core import dtypes, layout
from acl_ops._core.cache import Cache
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime.adapters import foreign
from acl_ops._runtime.adapters.base import Adapter, Arrays, type_name


class _Result(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    size: int
    layout: Layout


class OpenCLAdapter(Adapter):
    def accept(self, inputs: Arrays) -> Arrays:
        gpu.require_opencl()
        for x in inputs:
            if x.queue is None:
                raise ValueError("an input has no queue; give it one with x.with_queue(queue)")
        if len(inputs) == 2:
            _check_same_device("the second input", inputs[1], inputs[0])
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        # Creating a buffer with its contents waits for no queue.
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        data = cl.Buffer(like.context, flags, hostbuf=value.tobytes())
        return Array(like.queue, (), value.dtype, allocator=like.allocator, data=data)

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, Array):
            raise TypeError(f"out must be a pyopencl array, like the input, got {type_name(out)}")

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        for out in outs:
            _check_same_device("out", out, inputs[0])
            if _flags(out.base_data) & cl.mem_flags.READ_ONLY:
                raise ValueError("out is read-only; pass an array whose buffer kernels may write")
        if outs[0].size:
            foreign.check_separate_elements(*_placed(outs))

    def choose_backend(self, task: Task, inputs: Arrays, forced: str | None) -> str:
        _check_forced(forced)
        if task.outputs[0].size:
            opencl.queue_of(inputs[0].queue).device.schedule(task, schedules.dense_layouts(task))
        return "opencl"

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
    ) -> Arrays:
        _check_forced(forced)
        queue = opencl.queue_of(inputs[0].queue)
        if report:
            report.backend = "opencl"
        try:
            return _run(queue, task, inputs, outs, report)
        except cl.Error as error:
            raise queue.device.failure(error) from error


def _run(
    queue: opencl.Queue, task: Task, inputs: Arrays, outs: Arrays | None, report: Report | None
) -> Arrays:
    x = inputs[0]
    layouts = tuple(map(_layout, inputs + outs if outs else inputs))
    clobbers = False
    if outs is None:
        results = _results.get((task, layouts)) or _plan_results(task, layouts)
        layouts += tuple([result.layout for result in results])
        outs = tuple([_empty(result, x) for result in results])
    elif outs[0].size:
        placed = _placed(inputs + outs)
        clobbers = overlap.clobbers(task, placed[: len(inputs)], placed[len(inputs) :])
    if not outs[0].size:
        return outs

    job = queue.device.job(task, layouts, clobbers, report)
    arrays = inputs + outs
    with queue.device.launching:
        wait_for = [event for array in arrays for event in array.events]
        buffers, offsets = [a.base_data for a in arrays], [a.offset for a in arrays]
        events = queue.enqueue(job, buffers, offsets, wait_for, x.allocator)
        # The last event implies those it waited for; `add_event` would block on a long list.
        # Where the queue keeps no order, whatever next writes an input must wait for it too.
        for array in arrays if not queue.in_order or inputs[-1].queue is not x.queue else outs:
            array.events[:] = events[-1:]
    if report:
        queue.describe(job, events, report)
    return outs


_results: Cache[Any, tuple[_Result, ...]] = Cache()


def _plan_results(task: Task, layouts: tuple[Layout, ...]) -> tuple[_Result, ...]:
    """Fortran order if the inputs have it, else C order: pyopencl handles no other."""
    shape = task.outputs[0].shape
    strides = (
        layout.broadcast_strides(x.shape, lying.strides, len(shape))
        for x, lying in zip(task.inputs, layouts, strict=True)
    )
    long = [axis for axis in layout.memory_order(*strides) if shape[axis] > 1]
    is_fortran = len(long) > 1 and long == sorted(long, reverse=True)
    order = sorted(range(len(shape)), reverse=is_fortran)
    results = tuple(
        _Result(
            shape,
            np.dtype(y.dtype),
            y.size,
            Layout(layout.dense_strides(shape, dtypes.ITEMSIZE[y.dtype], order)),
        )
        for y in task.outputs
    )
    return _results.keep((task, layouts), results)


def _empty(result: _Result, like: Any) -> Any:
    # pyopencl's own operators construct so; its checks would take longer than all of our call.
    return Array(
        None,
        result.shape,
        result.dtype,
        allocator=like.allocator,
        strides=result.layout.strides,
        _fast=True,
        _size=result.size,
        _context=like.context,
        _queue=like.queue,
    )


def _layout(x: Any) -> Layout:
    data, misalignment = x.base_data, x.offset
    if isinstance(data, cl.SVMPointer):
        misalignment += data.svm_ptr
    elif type(data) is cl.Buffer and data.hostbuf is not None:
        # Kernels may see the host's memory itself, or an aligned copy of it.
        misalignment |= np.asarray(memoryview(data.hostbuf)).ctypes.data
    return Layout(x.strides, misalignment % PACK, not x.dtype.isnative)


def _flags(data: Any) -> int:
    return int(data.flags) if isinstance(data, cl.MemoryObjectHolder) else 0


def _placed(arrays: Arrays) -> list[overlap.Placed]:
    """Buffers have no addresses, so each gets a range of its own, far above any pointer."""
    buffers: dict[int, int] = {}
    placed = []
    for x in arrays:
        data = x.base_data
        if isinstance(data, cl.SVMPointer):
            start = data.svm_ptr
        else:
            parent = data.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or data
            start = buffers.setdefault(parent.int_ptr, len(buffers) + 1 << 58) + data.offset
        placed.append(overlap.Placed(start + x.offset, x.shape, x.strides, x.dtype.itemsize))
    return placed


def _check_forced(forced: str | None) -> None:
    if forced not in (None, "opencl"):
        raise BackendError(
            f"backend={forced!r} cannot reach a pyopencl array; use backend=None, or pass x.get()"
        )


def _check_same_device(name: str, x: Any, first: Any) -> None:
    if x.context != first.context or (x.queue is not None and x.queue.device != first.queue.device):
        raise TypeError(
            f"{name} is in another OpenCL context or on another device than the first input; "
            "copy it there"
        )


ADAPTER = OpenCLAdapter()
