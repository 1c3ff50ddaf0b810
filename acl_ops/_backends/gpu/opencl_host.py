"""OpenCL on host arrays: the choice of device, and the way there and back."""

import ctypes
import os
import threading
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from acl_ops._backends.gpu import halves, opencl, pieces, schedules
from acl_ops._backends.gpu.views import PACK, Layout
from acl_ops._core import layout
from acl_ops._core.cache import Cache
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Pool, Task

Arrays = Sequence[NDArray[Any]]


class Host:
    """The library's own queue."""

    def __init__(self, device: Any) -> None:
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.queue = opencl.Queue(cl.CommandQueue(cl.Context([device]), properties=profiling))
        self.shares_memory = bool(device.host_unified_memory)
        self.largest_buffer: int = device.max_mem_alloc_size
        self.memory: int = device.global_mem_size
        self.pieces: Cache[Task, list[pieces.Piece]] = Cache(256)

    def fits(self, task: Task) -> bool:
        sizes = [operand.nbytes for operand in task.inputs + task.outputs]
        if max(sizes) > self.largest_buffer:
            return False
        sizes += self.queue.device.schedule(task, schedules.dense_layouts(task)).scratch_bytes
        return max(sizes) <= self.largest_buffer and sum(sizes) <= self.memory * 3 // 4


def all_devices() -> list[Any]:
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:
        return []


_choosing = threading.Lock()


def host() -> Host:
    with _choosing:
        return _chosen_host()


@cache
def _chosen_host() -> Host:
    devices = all_devices()
    if not devices:
        raise BackendError(
            "backend='opencl' found no OpenCL platform with a device; install your GPU's OpenCL "
            "driver, or PoCL (Debian's pocl-opencl-icd) to run on the CPU"
        )
    choice = os.environ.get("PYOPENCL_CTX")
    try:
        if choice:
            return Host(cl.choose_devices(interactive=False, answers=choice.split(":"))[0])
        return Host(next((d for d in devices if d.type & cl.device_type.GPU), devices[0]))
    except cl.Error as error:
        raise BackendError(
            f"cannot open the OpenCL device ({error}); set PYOPENCL_CTX to one of "
            f"{[device.name for device in devices]} as 'platform:device'; it is {choice!r}"
        ) from error


def pieces_of(task: Task) -> list[pieces.Piece]:
    """Raises BackendError if the device cannot run the task."""
    chosen = host()
    if (known := chosen.pieces.get(task)) is not None:
        return known
    try:
        return chosen.pieces.keep(
            task, pieces.cut(task, chosen.fits) if task.outputs[0].size else []
        )
    except pieces.IndivisibleError:
        raise BackendError(
            f"a few windows of x, of shape {task.inputs[0].shape}, need more than the largest "
            f"buffer of {chosen.queue.device.name!r} ({chosen.largest_buffer} bytes); "
            "use smaller windows or another back end"
        ) from None


def run(task: Task, inputs: Arrays, outs: Arrays, report: Report | None) -> None:
    chosen = host()
    for piece in pieces_of(task):
        targets = [out[(*piece.target, ...)] for out in outs]
        if isinstance(piece.task, Pool) and not piece.fits:
            halves.pool(
                piece.task, inputs[0][piece.sources[0]], targets, partial(run, report=report)
            )
            continue
        sources = [
            _transferable(chosen, x[(*box, ...)], report)
            for x, box in zip(inputs, piece.sources, strict=True)
        ]
        direct = targets[0].shape == piece.task.outputs[0].shape and all(map(_is_plain, targets))
        results = targets if direct else layout.empty_results(piece.task, sources)
        try:
            _run_whole(chosen, piece.task, sources, results, report)
        except cl.Error as error:
            raise chosen.queue.device.failure(error) from error
        if isinstance(task, Pool) and len(outs) == 2 and piece.task != task:
            _move_indices(task, piece, results[1])
        if not direct:
            for target, result in zip(targets, results, strict=True):
                target[...] = result[piece.kept]
                if report:
                    report.copied_bytes += target.nbytes


def _move_indices(task: Pool, piece: pieces.Piece, indices: NDArray[Any]) -> None:
    """Turn indices into a piece's plane into those of the whole."""
    top, left = (piece.sources[0][axis].start for axis in task.axes)
    width = piece.task.inputs[0].shape[task.axes[1]]
    indices += indices // width * (task.columns.length - width) + top * task.columns.length + left


def _span(x: NDArray[Any]) -> int:
    low, high = byte_bounds(x)
    return high - low


def _is_plain(x: NDArray[Any]) -> bool:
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
    """For each range of bytes, the union of those that it overlaps, as buffers must not."""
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
    chosen: Host, task: Task, inputs: Arrays, outs: Arrays, report: Report | None
) -> None:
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
    job = queue.device.job(task, layouts, False, report)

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
            events = queue.enqueue(job, [buffers[region] for region in regions], offsets, [])
        for region in written:
            if shared:
                _map_once(queue.handle, buffers[region])
            else:
                cl.enqueue_copy(queue.handle, memory[region], buffers[region])
    finally:
        # Nothing may still use the arrays' memory once the caller is free to release it.
        queue.handle.finish()
    if report:
        queue.describe(job, events, report)
        if not shared:
            report.copied_bytes += sum(high - low for low, high in [*read, *written])
