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
    strides: tuple[int, ...]
    size: int


class _Prepared(NamedTuple):
    #: None for an empty result.
    job: opencl.Job | None
    #: What to allocate, unless `out` was given.
    results: list[_Result]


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
    x, count = inputs[0], len(inputs)
    arrays = inputs + outs if outs else inputs
    clobbers = False
    if outs and outs[0].size:
        placed = _placed(arrays)
        clobbers = overlap.clobbers(task, placed[:count], placed[count:])
    key = task, queue.device, clobbers, *map(_layout, arrays)
    if (prepared := _prepared.get(key)) is None:
        prepared = _prepared.keep(key, _prepare(queue.device, task, arrays, clobbers, report))
    job, results = prepared
    for shape, dtype, strides, size in results:
        # pyopencl's own operators construct so; its checks would take longer than all of our call.
        result = Array(
            None,
            shape,
            dtype,
            "C",
            x.allocator,
            strides=strides,
            _fast=True,
            _size=size,
            _context=x.context,
            _queue=x.queue,
        )
        arrays += (result,)
    if job is None:
        return arrays[count:]

    buffers, offsets, wait_for = [], [], []
    with queue.device.launching:
        for array in arrays:
            buffers.append(array.base_data)
            offsets.append(array.offset)
            wait_for += array.events
        events = queue.enqueue(job, buffers, offsets, wait_for, x.allocator)
        # The last event implies those it waited for; `add_event` would block on a long list.
        # Where no one queue keeps the order, whatever next writes an input must wait for it too.
        ordered = queue.in_order and inputs[-1].queue is x.queue
        for array in arrays[count:] if ordered else arrays:
            array.events[:] = events[-1:]
    if report:
        queue.describe(job, events, report)
    return arrays[count:]


_prepared: Cache[Any, _Prepared] = Cache()


def _prepare(
    device: opencl.Device, task: Task, arrays: Arrays, clobbers: bool, report: Report | None
) -> _Prepared:
    layouts = [Layout(*_layout(x)) for x in arrays]
    results = []
    if len(arrays) == len(task.inputs):
        order = _result_order(task, arrays)
        for y in task.outputs:
            strides = layout.dense_strides(y.shape, dtypes.ITEMSIZE[y.dtype], order)
            results.append(_Result(y.shape, np.dtype(y.dtype), strides, y.size))
            layouts.append(Layout(strides))
    job = device.job(task, tuple(layouts), clobbers, report) if task.outputs[0].size else None
    return _Prepared(job, results)


def _result_order(task: Task, inputs: Arrays) -> list[int]:
    """Fortran order if the inputs have it, else C order: pyopencl handles no other."""
    shape = task.outputs[0].shape
    long = [axis for axis in layout.result_order(task, inputs) if shape[axis] > 1]
    return sorted(range(len(shape)), reverse=len(long) > 1 and long == sorted(long, reverse=True))


def _layout(x: Any) -> tuple[tuple[int, ...], int, bool]:
    """The fields of a `Layout`, which would take longer to make than to look up."""
    data, misalignment = x.base_data, x.offset
    if type(data) is cl.Buffer:
        host_memory: Any = data.hostbuf
        if host_memory is not None:
            # Kernels may see that memory itself, or an aligned copy of it.
            misalignment |= np.asarray(memoryview(host_memory)).ctypes.data
    elif isinstance(data, cl.SVMPointer):
        misalignment += data.svm_ptr
    return x.strides, misalignment % PACK, not x.dtype.isnative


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
