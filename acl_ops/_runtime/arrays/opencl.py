"""pyopencl's arrays, which stay on their device and queue."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from acl_ops._backends import gpu
from acl_ops._backends.gpu.runtimes import opencl
from acl_ops._backends.gpu.views import PACK
from acl_ops._core import dtypes, layout, overlap
from acl_ops._core.errors import BackendError
from acl_ops._core.layout import Layout
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.pointwise import COMPARISONS, Arithmetic
from acl_ops._core.report import Report, configuring
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.kind import Policy, Run, TaskKind, type_name

#: What pyopencl's own kernels compute on.
_NUMERIC = (*dtypes.INTEGERS, "float32", "float64")


class OpenCLKind(TaskKind):
    truth_dtype = "int8"

    def signature(self, arrays: Arrays) -> Hashable:
        facts: tuple[Any, ...] = ()
        for x in arrays:
            facts += type(x), x.dtype, x.shape, x.strides, x.context, x.queue, _misalignment(x)
        return facts

    def accept(self, inputs: Arrays) -> Arrays:
        gpu.require_opencl()
        for x in inputs:
            if x.queue is None:
                raise ValueError("an input has no queue; give it one with x.with_queue(queue)")
        for x in inputs[1:]:
            _check_same_device("another input", x, inputs[0])
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        data = _buffer_holding(like.context, value.tobytes())
        return Array(like.queue, (), value.dtype, allocator=like.allocator, data=data)

    def likeness(self, x: Any) -> Hashable:
        is_known = x.dtype.isnative and dtypes.name_of(x.dtype) in dtypes.ITEMSIZE
        return (x.dtype, x.queue) if type(x) is Array and x.queue is not None and is_known else None

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        zero = np.zeros((), dtype or like.dtype)
        return Array(like.queue, (0,) * ndim, zero.dtype) if ndim else self.constant(zero, like)

    def agrees_on(self, op: Arithmetic, operands: Sequence[Operand | None], like: Any) -> bool:
        arrays = [x for x in operands if x]
        if not all(dtype in _NUMERIC for dtype in (op.dtype, *(x.dtype for x in arrays))):
            return False
        if op.function == "square":
            return False  # It calls OpenCL's `pow`, which may be 16 ulp off.
        if op.function == "divide":
            # OpenCL lets a quotient of float32 be 2.5 ulp off.
            return op.dtype == "float64" and operands[1] is not None
        if op.function in COMPARISONS and None in operands:
            return arrays[0].dtype == op.dtype  # It casts the number to the array's dtype.
        # Its kernels promote as C does, which comes to the same only for narrow integers.
        return op.function == "astype" or all(x.dtype == op.dtype or x.itemsize < 4 for x in arrays)

    def is_odd_number(self, function: str, number: Any, dtype: str) -> bool:
        if function not in ("add", "subtract"):
            return False
        # It returns a copy for 0. To subtract, it adds the negative in the number's own dtype.
        is_rounded = dtype == "float32" and dtypes.nearest(float(number), dtype) != number
        is_own = is_rounded or isinstance(number, np.generic)
        return bool(number == 0 or (function == "subtract" and is_own))

    def reciprocal(self, number: Any, like: Any) -> Any:
        if number == 1:
            return None  # It returns a copy.
        return np.true_divide((np.ones((), like.dtype) / number).dtype.type(1), number)

    def takes_fused(self, task: Task[Any], samples: Arrays) -> bool:
        try:
            return super().takes_fused(task, samples)
        except BackendError:
            return False

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, Array):
            raise TypeError(f"out must be a pyopencl array, like the input, got {type_name(out)}")

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        for out in outs:
            _check_same_device("out", out, inputs[0])
        _placed_apart(outs, 0)

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        _check_forced(forced)
        if not task.is_empty:
            opencl.Queue(arrays[0].queue).device.schedule(task, layout.dense_layouts(task.operands))
        return "opencl"

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        _check_forced(policy.backend)
        arrays = inputs + (outs or ())
        layouts = [Layout(x.strides, _misalignment(x), not x.dtype.isnative) for x in arrays]
        return _OpenCLRunner(task, layouts, opencl.Queue(inputs[0].queue)).run


class _OpenCLRunner:
    """Runs one task on pyopencl arrays.

    `layouts` are those of the inputs, then of the outs if there are any.
    """

    def __init__(self, task: Task[Any], layouts: list[Layout], queue: opencl.Queue) -> None:
        self._task, self._queue, self._is_empty = task, queue, task.is_empty
        #: The shape, dtype, strides and size of each result to allocate.
        self._results: list[tuple[Any, ...]] = []
        if len(layouts) == len(task.inputs):
            fresh = layout.dense_layouts(task.outputs, _result_order(task, layouts))
            pairs = zip(task.outputs, fresh, strict=True)
            self._results = [(y.shape, np.dtype(y.dtype), at.strides, y.size) for y, at in pairs]
            layouts = layouts + fresh
        self._layouts = layouts
        #: By whether the outs clobber an input.
        self._launchers: dict[bool, opencl.OpenCLLauncher] = {}

    def run(self, inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
        if report:
            report.backend = "opencl"
        try:
            results = outs or self._allocate(inputs[0])
            if not self._is_empty:
                self._enqueue(inputs, results, outs is not None, report)
        except cl.Error as error:
            raise self._queue.device.failure(error) from error
        return results

    def _allocate(self, x: Any) -> Arrays:
        # pyopencl's own operators construct so; its checks would take longer than all of our call.
        return tuple(
            [
                Array(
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
                for shape, dtype, strides, size in self._results
            ]
        )

    def _enqueue(self, inputs: Arrays, results: Arrays, given: bool, report: Report | None) -> None:
        queue, x, count, arrays = self._queue, inputs[0], len(inputs), inputs + results
        clobbers = False
        if given:
            placed = _placed_apart(arrays, count)
            clobbers = overlap.clobbers(self._task, placed[:count], placed[count:])
        if (launcher := self._launchers.get(clobbers)) is None:
            with configuring(report):
                launcher = queue.device.launcher(self._task, self._layouts, clobbers)
            self._launchers[clobbers] = launcher

        buffers, offsets, wait_for = [], [], []
        ordered = queue.in_order
        with queue.device.launching:
            for array in arrays:
                buffers.append(array.base_data)
                offsets.append(array.offset)
                wait_for += array.events
                ordered = ordered and array.queue is x.queue
            events = queue.enqueue(launcher, buffers, offsets, wait_for, x.allocator)
            # The last event implies those it waited for; `add_event` would block on a long list.
            # Where no one queue keeps the order, whatever next writes an input must wait too.
            for array in results if ordered else arrays:
                array.events[:] = [*filter(_is_unfinished_transfer, array.events), events[-1]]
        if not ordered:
            queue.handle.flush()  # Another queue may come to wait for that event.
        if report:
            queue.describe(launcher, events, report)


@lru_cache(64)
def _buffer_holding(context: Any, contents: bytes) -> Any:
    """A new buffer with these contents.

    Making it waits for no queue, but takes NVIDIA's driver as long as several calls.
    """
    return cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=contents)


def _is_unfinished_transfer(event: Any) -> bool:
    """Such an event guards host memory, and whoever drops it is made to wait for it."""
    complete = cl.command_execution_status.COMPLETE
    return isinstance(event, cl.NannyEvent) and event.command_execution_status > complete


def _result_order(task: Task[Any], layouts: Sequence[Layout]) -> list[int]:
    """Fortran order if the inputs have it, else C order: pyopencl handles no other."""
    shape = task.outputs[0].shape
    order = layout.result_order(task, (each.strides for each in layouts))
    long = [axis for axis in order if shape[axis] > 1]
    return sorted(range(len(shape)), reverse=len(long) > 1 and long == sorted(long, reverse=True))


def _misalignment(x: Any) -> int:
    data, address = x.base_data, int(x.offset)
    if type(data) is cl.Buffer:
        host_memory: Any = data.hostbuf
        if host_memory is not None:
            # Kernels may see that memory itself, or an aligned copy of it.
            address |= np.asarray(memoryview(host_memory)).ctypes.data
    elif isinstance(data, cl.SVMPointer):
        address += data.svm_ptr
    return address % PACK


def _placed_apart(arrays: Arrays, inputs: int) -> list[overlap.Placed]:
    """Where some inputs and the outs after them lie, if kernels can write to those outs."""
    if any(_flags(out.base_data) & cl.mem_flags.READ_ONLY for out in arrays[inputs:]):
        raise ValueError("out is read-only; pass an array whose buffer kernels may write")
    placed = _placed(arrays) if arrays[-1].size else []
    overlap.check_separate(placed[inputs:])
    return placed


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


KIND = OpenCLKind()
