"""Runs tasks on host arrays through OpenCL, moving the data to the device and back."""

import ctypes
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from acl_ops._backends.gpu.runtimes import splitting
from acl_ops._backends.gpu.runtimes.host_device import Host, host
from acl_ops._backends.gpu.views import PACK
from acl_ops._core import layout, partials, pieces
from acl_ops._core.errors import BackendError
from acl_ops._core.layout import Layout
from acl_ops._core.operand import replaced
from acl_ops._core.ops.fused import Fused
from acl_ops._core.partials import Patch
from acl_ops._core.pieces import Stretch
from acl_ops._core.report import Report, configuring
from acl_ops._core.task import Arrays, Task


def check(task: Task[Any]) -> None:
    """Raise BackendError if the device cannot run the task."""
    chosen = host()
    if isinstance(task.op, Fused):
        raise BackendError("a chain of host arrays cannot be cut to fit a device")
    try:
        chosen.parts_of(task)
    except splitting.IndivisibleError:
        raise BackendError(
            f"a few windows of x, of shape {task.inputs[0].shape}, need more than the largest "
            f"buffer of {chosen.queue.device.name!r} ({chosen.largest_buffer} bytes); "
            "use smaller windows or another back end"
        ) from None


def run(task: Task[Any], inputs: Arrays, outs: Arrays, report: Report | None) -> None:
    """Fill `outs`, in as many pieces as the device's memory demands."""
    chosen = host()
    for piece, regions, target, fits in chosen.parts_of(task):
        sources = tuple(map(_within, inputs, regions))
        # Results that are not cut, such as a gradient's indices, need not have one shape.
        targets = tuple(_within(out, target) for out in outs) if task.op.can_be_cut else outs
        if fits:
            sources = tuple(_transferable(chosen, x, report) for x in sources)
            direct = targets[0].shape == piece.task.outputs[0].shape and all(
                map(_is_plain, targets)
            )
            results = targets if direct else _empty_results(piece.task, sources)
            try:
                _run_whole(chosen, piece.task, sources, results, report)
            except cl.Error as error:
                raise chosen.queue.device.failure(error) from error
        else:
            cells = [Stretch(range(1), range(window.length)) for window in piece.task.windows]
            found = _measure(chosen, piece.task, sources, cells, report).partial
            results = partials.finish(piece.task, found)
        for result, into in zip(
            results if piece.task == task else piece.share(results), targets, strict=True
        ):
            if result is not into:
                into[...] = result
                if report:
                    report.copied_bytes += into.nbytes


def _measure(
    chosen: Host, task: Task[Any], inputs: Arrays, stretches: list[Stretch], report: Report | None
) -> Patch:
    """The partial result of some cells of one window that fits no buffer.

    The cells are halved along their longest axis until they fit, and the halves are merged.
    """

    def run_step(step: Task[Any], *arrays: NDArray[Any]) -> Arrays:
        results = _empty_results(step, arrays)
        run(step, arrays, results, report)
        return results

    cells = [stretch.cells for stretch in stretches]
    part, *mask = (pieces.crop(x, task.op.axes, cells) for x in inputs)
    piece = pieces.cut(task, stretches, [part.shape] * len(inputs))
    if chosen.fits(piece.task):
        widest = "float64" if chosen.queue.device.has_doubles else "float32"
        return partials.measure(piece, part, mask[0] if mask else None, run_step, widest)
    number = max(range(len(stretches)), key=lambda number: len(stretches[number].cells))
    sides = (Stretch(range(1), cells) for cells in splitting.bisect(stretches[number].cells))
    patches = [
        _measure(chosen, task, inputs, [*replaced(stretches, [number], [side])], report)
        for side in sides
    ]
    return partials.merge(task.op, number, patches)


def _within(x: NDArray[Any], region: splitting.Region) -> NDArray[Any]:
    """The region of `x`, which is a view unless the region wraps round."""
    pairs = [*zip(region, x.shape, strict=True)]
    index: Any = (*(slice(cells.start, cells.stop) for cells in region), ...)
    if any(cells.start < 0 or cells.stop > length for cells, length in pairs):
        index = np.ix_(*(np.arange(cells.start, cells.stop) % length for cells, length in pairs))
    part: NDArray[Any] = x[index]
    return part


def _empty_results(task: Task[Any], inputs: Arrays) -> Arrays:
    return layout.empty_results(task, [*map(layout.layout_of, inputs)])


def _span(x: NDArray[Any]) -> int:
    low, high = byte_bounds(x)
    return high - low


def _is_plain(x: NDArray[Any]) -> bool:
    """Whether `x` is aligned, in native byte order and without gaps."""
    return x.flags.aligned and x.dtype.isnative and _span(x) == x.nbytes


def _transferable(chosen: Host, x: NDArray[Any], report: Report | None) -> NDArray[Any]:
    """`x`, or a gapless copy if kernels could not read it or its gaps would travel too."""
    once = x[(*(slice(None if stride else 1) for stride in x.strides), ...)]
    room = chosen.largest_buffer if chosen.shares_memory else once.nbytes
    if x.flags.aligned and x.dtype.isnative and _span(x) <= room:
        return x
    if report:
        report.copied_bytes += once.nbytes
    return np.broadcast_to(once.astype(x.dtype.newbyteorder("="), order="K"), x.shape)


def _regions(bounds: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """For each range of bytes, the union of the ranges that it overlaps.

    OpenCL does not allow buffers over the host's memory to overlap.
    """
    unions: list[tuple[int, int]] = []
    for low, high in sorted(bounds):
        if unions and low < unions[-1][1]:
            unions[-1] = unions[-1][0], max(high, unions[-1][1])
        else:
            unions.append((low, high))
    return [next(union for union in unions if low < union[1]) for low, _ in bounds]


def _map_once(queue: Any, buffer: Any) -> None:
    """Bring the host's memory up to date, which is free where the device wrote to it."""
    mapped: Any = cl.enqueue_map_buffer(
        queue, buffer, cl.map_flags.READ, 0, (buffer.size,), np.dtype(np.uint8)
    )
    mapped[0].base.release(queue)


def _run_whole(
    chosen: Host, task: Task[Any], inputs: Arrays, outs: Arrays, report: Report | None
) -> None:
    """Run a task that fits the device, and wait for it."""
    queue, flags, count = chosen.queue, cl.mem_flags, len(inputs)
    arrays = [*inputs, *outs]
    regions = [byte_bounds(x) for x in arrays]
    unions = _regions(regions)
    shared = chosen.shares_memory and all(b - a <= chosen.largest_buffer for a, b in unions)
    regions = unions if shared else regions
    memory = {
        (low, high): (ctypes.c_char * (high - low)).from_address(low) for low, high in regions
    }
    read, written = set(regions[:count]), set(regions[count:])

    offsets = [x.ctypes.data - low for x, (low, _) in zip(arrays, regions, strict=True)]
    # A device that shares memory may still work on an aligned copy of it.
    layouts = tuple(
        Layout(x.strides, (offset | x.ctypes.data * shared) % PACK)
        for x, offset in zip(arrays, offsets, strict=True)
    )
    with configuring(report):
        launcher = chosen.launcher(task, layouts)

    buffers = {}
    for region, data in memory.items():
        access: int = flags.READ_WRITE if region in written else flags.READ_ONLY
        if shared or region in read:
            access |= flags.USE_HOST_PTR if shared else flags.COPY_HOST_PTR
            buffers[region] = cl.Buffer(queue.device.context, access, hostbuf=data)
        else:
            buffers[region] = queue.allocate(len(data))
    try:
        with queue.device.launching:
            events = queue.enqueue(launcher, [buffers[region] for region in regions], offsets, [])
        for region in written:
            if shared:
                _map_once(queue.handle, buffers[region])
            else:
                cl.enqueue_copy(queue.handle, memory[region], buffers[region])
    finally:
        # Nothing may still use the arrays' memory once the caller is free to release it.
        queue.handle.finish()
    if report:
        queue.describe(launcher, events, report)
        if not shared:
            report.copied_bytes += sum(high - low for low, high in [*read, *written])
