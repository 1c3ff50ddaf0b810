"""Builds programs for an OpenCL device and enqueues schedules."""

import struct
import threading
import warnings
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import pyopencl as cl

from acl_ops._backends.gpu import schedules
from acl_ops._backends.gpu.launches import GROUP, Schedule
from acl_ops._backends.gpu.programs import Program
from acl_ops._backends.gpu.views import Layout
from acl_ops._core.cache import Cache
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task

_enqueue = cl.enqueue_nd_range_kernel
_pack_offsets = struct.Struct("4q").pack


class _Kernels(dict[tuple[type, ...], Any]):
    """One kernel, as a separate object for each combination of its four arrays' types.

    NVIDIA's driver seems to keep an argument's shared virtual memory after a buffer replaces it.
    """

    def __init__(self, program: Any, name: str) -> None:
        self._program, self._name = program, name

    def __missing__(self, kinds: tuple[type, ...]) -> Any:
        kernel: Any = cl.Kernel(self._program, self._name)
        # Left to find out for itself, pyopencl takes 20 µs over each struct.
        kernel.set_arg_types([None] * 4 + ["V"] * 2)
        self[kinds] = kernel
        return kernel


class Job(NamedTuple):
    schedule: Schedule
    #: For each launch: its `_Kernels`, its global size, its parameters and its four arrays.
    steps: tuple[tuple[Any, ...], ...]


class Device:
    """One device in one context, and what has been built for it."""

    def __init__(self, context: Any, device: Any) -> None:
        self.context = context
        self.handle = device
        self.name = device.name.strip()
        self.has_doubles = bool(device.double_fp_config)
        most = min(GROUP, device.max_work_group_size, device.max_work_item_sizes[0])
        self.group: int = 1 << most.bit_length() - 1
        #: A kernel's arguments are shared state from when they are set until it is enqueued.
        self.launching = threading.Lock()
        self._building = threading.Lock()
        self._programs: Cache[Program, dict[str, _Kernels]] = Cache(256)
        self._jobs: Cache[Any, Job] = Cache()

    def schedule(self, task: Task, layouts: Sequence[Layout], clobbers: bool = False) -> Schedule:
        """Raises BackendError if the device cannot run it."""
        schedule = schedules.schedule(task, layouts, clobbers, self.group)
        if not self.has_doubles and any(each.program.needs_doubles for each in schedule.launches):
            raise BackendError(
                f"{task.inputs[0].dtype} to {task.outputs[0].dtype} needs float64 arithmetic, "
                f"which the OpenCL device {self.name!r} lacks; use float32, or another device"
            )
        return schedule

    def job(
        self, task: Task, layouts: tuple[Layout, ...], clobbers: bool, report: Report | None
    ) -> Job:
        key = task, layouts, clobbers
        if (job := self._jobs.get(key)) is None:
            started = perf_counter()
            schedule = self.schedule(task, layouts, clobbers)
            with self._building:
                steps = tuple(
                    (
                        self._built(launch.program)[launch.kernel],
                        (launch.groups * self.group,),
                        launch.parameters,
                        *launch.arrays,
                    )
                    for launch in schedule.launches
                )
            job = self._jobs.keep(key, Job(schedule, steps))
            if report:
                report.configure_seconds += perf_counter() - started
        return job

    def _built(self, program: Program) -> dict[str, _Kernels]:
        if (kernels := self._programs.get(program)) is not None:
            return kernels
        device = self.handle
        capability = 0
        if "cl_nv_device_attribute_query" in device.extensions:
            capability = 10 * device.compute_capability_major_nv
            capability += device.compute_capability_minor_nv
        rounded = bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
        options = ["-cl-std=CL1.2", "-w"] + ["-cl-fp32-correctly-rounded-divide-sqrt"] * rounded
        source = program.source("opencl.h", capability, rounded)
        with warnings.catch_warnings():
            # NVIDIA's compiler writes a remark for every kernel.
            warnings.simplefilter("ignore", cl.CompilerWarning)
            built: Any = cl.Program(self.context, source).build(options, [device])
        kernels = {
            name: _Kernels(built, name)
            for name in built.get_info(cl.program_info.KERNEL_NAMES).split(";")
        }
        return self._programs.keep(program, kernels)

    def failure(self, error: Exception) -> BackendError:
        if isinstance(error, cl.MemoryError) or "INVALID_BUFFER_SIZE" in str(error):
            return BackendError(
                f"the OpenCL device {self.name!r} has no room for this call ({error}); "
                "free some of its memory, or pass smaller arrays"
            )
        return BackendError(
            f"OpenCL failed on {self.name!r}; try another device or a newer driver. {error}"
        )


class Queue:
    """A command queue, with the facts about it that each call needs."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        key = handle.context, handle.device
        self.device = _devices.get(key) or _devices.keep(key, Device(*key))
        flags = cl.command_queue_properties
        self.in_order = not handle.properties & flags.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._group = (self.device.group,)
        self._profiles = bool(handle.properties & flags.PROFILING_ENABLE)

    def allocate(self, nbytes: int) -> Any:
        return cl.Buffer(self.device.context, cl.mem_flags.READ_WRITE, nbytes)

    def enqueue(
        self,
        job: Job,
        buffers: list[Any],
        offsets: list[int],
        wait_for: list[Any],
        allocator: Callable[[int], Any] | None = None,
    ) -> list[Any]:
        """Return an event for each launch. The caller holds the device's `launching` lock.

        `offsets` are those of the operands' first elements. Both lists are used up.
        """
        for nbytes in job.schedule.scratch_bytes:
            # A pool would hand scratch out again while it is in use, which only order makes safe.
            buffers.append(
                allocator(nbytes) if allocator and self.in_order else self.allocate(nbytes)
            )
            offsets.append(0)
        buffers.append(None)
        offsets.append(0)
        events = []
        for kernels, size, parameters, (a, a_at), (b, b_at), (y, y_at), (z, z_at) in job.steps:
            starts = _pack_offsets(
                offsets[a] + a_at, offsets[b] + b_at, offsets[y] + y_at, offsets[z] + z_at
            )
            arrays = buffers[a], buffers[b], buffers[y], buffers[z]
            kernel = kernels[tuple(map(type, arrays))]
            kernel.set_args(*arrays, starts, parameters)
            wait_for = [_enqueue(self.handle, kernel, size, self._group, None, wait_for)]
            events += wait_for
        return events

    def describe(self, job: Job, events: list[Any], report: Report) -> None:
        """Add some launches to a report."""
        earlier = report.device_seconds

        def seconds() -> float | None:
            if not self._profiles:
                return None
            events[-1].wait()
            own: float = sum(event.profile.end - event.profile.start for event in events) * 1e-9
            return own + ((earlier() or 0) if earlier else 0)

        report.backend = "opencl"
        report.kernel = f"{job.schedule.name} on {self.device.name}"
        report.copied_bytes += job.schedule.copied_bytes
        report.device_seconds = seconds


# The keys keep their OpenCL objects alive, so no other can come to have an equal handle.
_devices: Cache[Any, Device] = Cache(16)
_queues: Cache[Any, Queue] = Cache(64)


def queue_of(handle: Any) -> Queue:
    return _queues.get(handle) or _queues.keep(handle, Queue(handle))
