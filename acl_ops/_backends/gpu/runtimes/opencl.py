"""Builds programs for an OpenCL device and enqueues schedules."""

import struct
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import pyopencl as cl

from acl_ops._backends.gpu.codegen.programs import Specialisation
from acl_ops._backends.gpu.launches import GROUP, Schedule, Start
from acl_ops._backends.gpu.planning import schedules
from acl_ops._core.errors import BackendError
from acl_ops._core.layout import Layout
from acl_ops._core.report import Report
from acl_ops._core.task import Task

_enqueue = cl.enqueue_nd_range_kernel
#: A program holds device memory, and a process seldom uses more than a few dozen.
_PROGRAMS_KEPT = 256
#: Waits for events on a thread, which starts on first need. An event's callback would abort a
#: process that is exiting.
_waiter = ThreadPoolExecutor(1, "acl_ops")


class _Kernels(dict[tuple[type, ...], Any]):
    """One kernel, as a separate object for each combination of its arrays' types.

    NVIDIA's driver seems to keep an argument's shared virtual memory after a buffer replaces it.
    """

    def __init__(self, program: Any, name: str, device: Any) -> None:
        self._program, self._name = program, name
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        allowed: Any = cl.Kernel(program, name).get_work_group_info(query, device)
        #: On Mali and Adreno, a kernel with many registers allows less than the device does.
        self.largest_group = _power_of_two(allowed)

    def __missing__(self, kinds: tuple[type, ...]) -> Any:
        kernel: Any = cl.Kernel(self._program, self._name)
        # Left to find out for itself, pyopencl takes 20 µs over each struct.
        kernel.set_arg_types([None] * len(kinds) + ["V"] * 2)
        self[kinds] = kernel
        return kernel


class _Step(NamedTuple):
    """One launch, in the form that pyopencl takes."""

    kernels: _Kernels
    global_size: tuple[int]
    local_size: tuple[int]
    parameters: bytes
    arrays: tuple[Start, ...]
    #: Packs the arrays' offsets as the `Offsets` of kernels/common/opencl.h.
    pack_offsets: Callable[..., bytes]


class OpenCLLauncher(NamedTuple):
    """A schedule that is ready to enqueue."""

    schedule: Schedule
    steps: tuple[_Step, ...]
    #: The buffer of the schedule's tables, if it has any.
    tables: Any


class Device:
    """One device in one context, and what has been built for it."""

    def __init__(self, context: Any, device: Any) -> None:
        self.context = context
        self.handle = device
        self.name = device.name.strip()
        self.has_doubles = bool(device.double_fp_config)
        most = min(GROUP, device.max_work_group_size, device.max_work_item_sizes[0])
        self.group = _power_of_two(most)
        #: A kernel's arguments are shared state from when they are set until it is enqueued.
        self.launching = threading.Lock()
        self._building = threading.Lock()
        self._built = lru_cache(_PROGRAMS_KEPT)(self._build)

    def schedule(
        self, task: Task[Any], layouts: Sequence[Layout], clobbers: bool = False, group: int = GROUP
    ) -> Schedule:
        """The task's schedule on this device. Raises BackendError if the device cannot run it."""
        schedule = schedules.schedule(task, layouts, clobbers, min(group, self.group))
        if not self.has_doubles and any(each.program.needs_doubles for each in schedule.launches):
            # The gradient of a root mean square or a variance needs doubles in any dtype.
            is_asked = any(x.dtype == "float64" for x in task.operands)
            raise BackendError(
                f"{task.inputs[0].dtype} to {task.outputs[0].dtype} needs float64 arithmetic, "
                f"which the OpenCL device {self.name!r} lacks; "
                f"use {'float32, or ' if is_asked else ''}another device"
            )
        return schedule

    def launcher(
        self, task: Task[Any], layouts: Sequence[Layout], clobbers: bool
    ) -> OpenCLLauncher:
        """Plan and build a task, again with smaller groups until every kernel allows them."""
        group = self.group
        while True:
            schedule = self.schedule(task, layouts, clobbers, group)
            with self._building:
                kernels = [self._built(each.program)[each.kernel] for each in schedule.launches]
            allowed = min((each.largest_group for each in kernels), default=group)
            if allowed >= group:
                break
            group = allowed
        steps = tuple(
            _Step(
                own,
                (launch.groups * group,),
                (group,),
                launch.parameters,
                launch.arrays,
                struct.Struct(f"{len(launch.arrays)}q").pack,
            )
            for own, launch in zip(kernels, schedule.launches, strict=True)
        )
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        tables = (
            cl.Buffer(self.context, flags, hostbuf=schedule.tables) if schedule.tables else None
        )
        return OpenCLLauncher(schedule, steps, tables)

    def _build(self, program: Specialisation) -> dict[str, _Kernels]:
        device = self.handle
        capability = 0
        if "cl_nv_device_attribute_query" in device.extensions:
            capability = 10 * device.compute_capability_major_nv
            capability += device.compute_capability_minor_nv
        rounded = bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
        options = ["-cl-std=CL1.2", "-w"]
        if rounded:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        source = program.source("common/opencl.h", capability, rounded)
        with warnings.catch_warnings():
            # NVIDIA's compiler writes a remark for every kernel.
            warnings.simplefilter("ignore", cl.CompilerWarning)
            built: Any = cl.Program(self.context, source).build(options, [device])
        return {
            name: _Kernels(built, name, device)
            for name in built.get_info(cl.program_info.KERNEL_NAMES).split(";")
        }

    def failure(self, error: Exception) -> BackendError:
        """The BackendError to raise for one of pyopencl's errors."""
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
        self.device = _device(handle.context, handle.device)
        flags = cl.command_queue_properties
        self.in_order = not handle.properties & flags.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._profiles = bool(handle.properties & flags.PROFILING_ENABLE)

    def allocate(self, nbytes: int) -> Any:
        return cl.Buffer(self.device.context, cl.mem_flags.READ_WRITE, nbytes)

    def enqueue(
        self,
        launcher: OpenCLLauncher,
        buffers: list[Any],
        offsets: list[int],
        wait_for: list[Any],
        allocator: Callable[[int], Any] | None = None,
    ) -> list[Any]:
        """Enqueue the launches, and return an event for each.

        The caller holds the device's `launching` lock. `offsets` are those of the operands' first
        elements in `buffers`. The scratch and the tables are appended to both lists.
        """
        for nbytes in launcher.schedule.scratch_bytes:
            # A pool would hand scratch out again while it is in use, which only order makes safe.
            buffers.append(
                allocator(nbytes) if allocator and self.in_order else self.allocate(nbytes)
            )
            offsets.append(0)
        if launcher.tables is not None:
            buffers.append(launcher.tables)
            offsets.append(0)
        for event in wait_for:
            # Another queue may hold its commands back for ever, unless it is flushed.
            if (other := event.command_queue) is not None and other != self.handle:
                other.flush()
        events = []
        try:
            for kernels, size, group, parameters, starts, pack in launcher.steps:
                arrays, begins = [], []
                for slot, offset in starts:
                    arrays.append(buffers[slot])
                    begins.append(offsets[slot] + offset)
                kernel = kernels[tuple(map(type, arrays))]
                kernel.set_args(*arrays, pack(*begins), parameters)
                wait_for = [_enqueue(self.handle, kernel, size, group, None, wait_for)]
                events += wait_for
        finally:
            if events:
                self._keep_until(events[-1], buffers)
        return events

    def _keep_until(self, event: Any, buffers: list[Any]) -> None:
        """Keep shared virtual memory alive until the event completes.

        OpenCL puts off freeing a buffer that a kernel uses, but frees such memory at once, unless
        pyopencl has bound it to this queue and so frees it in that queue's order.
        """
        unbound = [
            memory
            for memory in buffers
            if isinstance(memory, cl.SVMPointer) and getattr(memory, "_queue", None) != self.handle
        ]
        if unbound:
            _waiter.submit(_wait_holding, event, unbound)

    def describe(self, launcher: OpenCLLauncher, events: list[Any], report: Report) -> None:
        """Add some launches to a report."""
        earlier = report.device_seconds

        def seconds() -> float | None:
            if not self._profiles:
                return None
            events[-1].wait()
            own: float = sum(event.profile.end - event.profile.start for event in events) * 1e-9
            return own + ((earlier() or 0) if earlier else 0)

        report.backend = "opencl"
        report.kernel = f"{launcher.schedule.name} on {self.device.name}"
        report.copied_bytes += launcher.schedule.copied_bytes
        report.device_seconds = seconds


def _wait_holding(event: Any, memory: list[Any]) -> None:
    """Wait for an event, and only then drop the references to some memory."""
    event.wait()
    memory.clear()


def _power_of_two(most: int) -> int:
    """The largest power of two that is at most `most`."""
    return 1 << most.bit_length() - 1


# The keys keep their OpenCL objects alive, so no other can come to have an equal handle. The cache
# is bounded so that contexts which the caller has dropped are freed in the end.
_device = lru_cache(16)(Device)
