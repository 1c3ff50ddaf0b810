"""Chooses and opens the OpenCL device that runs calls on host arrays."""

import os
import threading
from functools import cache, lru_cache, partial
from typing import Any

import pyopencl as cl

from acl_ops._backends.gpu.runtimes import opencl, splitting
from acl_ops._core import layout
from acl_ops._core.errors import BackendError
from acl_ops._core.task import Task


class Host:
    """The library's own queue on the chosen device, with that device's limits."""

    def __init__(self, device: Any) -> None:
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        # Intel's runtime for CPUs disowns a context that only a queue still holds.
        context = cl.Context([device])
        self.queue = opencl.Queue(cl.CommandQueue(context, properties=profiling))
        self.shares_memory = bool(device.host_unified_memory)
        self.largest_buffer: int = device.max_mem_alloc_size
        self.memory: int = device.global_mem_size
        # Only a run knows how its pieces are aligned, so these cannot be prepared ahead.
        self.parts_of = lru_cache(partial(splitting.parts_of, fits=self.fits))
        self.launcher = lru_cache(partial(self.queue.device.launcher, clobbers=False))

    def fits(self, task: Task[Any]) -> bool:
        """Whether the device has room for a task's operands, scratch and tables."""
        sizes = [operand.nbytes for operand in task.operands]
        if max(sizes) > self.largest_buffer:
            return False
        schedule = self.queue.device.schedule(task, layout.dense_layouts(task.operands))
        sizes += *schedule.scratch_bytes, len(schedule.tables)
        # A quarter of the memory is left for the driver and for other users of the device.
        return max(sizes) <= self.largest_buffer and sum(sizes) <= self.memory * 3 // 4


def all_devices() -> list[Any]:
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:
        return []


_choosing = threading.Lock()


def host() -> Host:
    """The device for host arrays: the one in PYOPENCL_CTX, else a GPU, else the first."""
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
