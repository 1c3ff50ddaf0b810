"""Compiles programs with NVRTC and launches schedules on a CUDA stream."""

import ctypes
import threading
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

from cuda import core
from cuda.bindings import driver

from acl_ops._backends.gpu.launches import GROUP, Launch, Schedule
from acl_ops._backends.gpu.programs import Program
from acl_ops._core.cache import Cache
from acl_ops._core.errors import BackendError

_POINTER = ctypes.sizeof(ctypes.c_void_p)


def compile_program(program: Program, capability: int) -> Any:
    """Machine code for a compute capability such as 90. This needs no GPU."""
    try:
        options = core.ProgramOptions(arch=f"sm_{capability}", std="c++17", fma=False)
        source = program.source("cuda.h", capability, rounded_sqrt=True)
        return core.Program(source, "c++", options).compile("cubin")
    except Exception as error:  # cuda.core's errors have no public base class.
        raise BackendError(
            f"NVRTC could not compile a kernel for sm_{capability}; install the cuda-core extra "
            f"for your CUDA version, such as cuda-core[cu13], or use backend='array_api'. {error}"
        ) from error


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise BackendError(f"the CUDA driver reports {result[0].name}")
    return result[-1]


class Device:
    """One GPU's primary context, which PyTorch and CuPy use too, and the kernels built for it."""

    def __init__(self, number: int) -> None:
        device = core.Device(number)
        self.name: str = device.name
        self.capability = 10 * device.compute_capability.major + device.compute_capability.minor
        self.context = _checked(
            driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(number)))
        )
        self._building = threading.Lock()
        # Never evicted: a captured graph may launch a kernel long after the last call that did.
        self._modules: dict[Program, Any] = {}

    def kernel(self, launch: Launch) -> Any:
        with self._building:
            if launch.program not in self._modules:
                self._modules[launch.program] = compile_program(launch.program, self.capability)
            try:
                return self._modules[launch.program].get_kernel(launch.kernel)
            except Exception as error:
                raise BackendError(f"cannot load a kernel on {self.name}: {error}") from error


@cache
def device(number: int) -> Device:
    return Device(number)


class _Call:
    """A launch with its arguments laid out for the driver, but for the four pointers."""

    def __init__(self, on: Device, launch: Launch) -> None:
        self._kernel = on.kernel(launch)
        self.function = driver.CUfunction(int(self._kernel.handle))
        self.groups = launch.groups
        self.arrays = launch.arrays
        self.pointers = (ctypes.c_uint64 * 4)()
        self._parameters = ctypes.create_string_buffer(launch.parameters)
        places = [ctypes.addressof(self.pointers) + i * _POINTER for i in range(4)]
        self._table = (ctypes.c_void_p * 5)(*places, ctypes.addressof(self._parameters))
        self.arguments = ctypes.addressof(self._table)


class Job:
    """A schedule that is ready to launch."""

    def __init__(self, on: Device, schedule: Schedule) -> None:
        self.device = on
        self.schedule = schedule
        self._launching = threading.Lock()
        _checked(driver.cuCtxPushCurrent(on.context))
        try:
            self._calls = [_Call(on, launch) for launch in schedule.launches]
        finally:
            driver.cuCtxPopCurrent()

    def run(self, stream: int, addresses: list[int], timed: bool) -> Callable[[], float | None]:
        """Launch without waiting. `addresses` has one for each slot, then 0.

        The result tells the time on the device, if the run is `timed` and not being captured.
        """
        handle = _streams.get(stream)
        if handle is None:
            handle = _streams.keep(stream, driver.CUstream(stream))
        # The thread's current device may be another one, or none yet.
        _checked(driver.cuCtxPushCurrent(self.device.context))
        try:
            if not timed or _checked(driver.cuStreamIsCapturing(handle)):
                self._launch(handle, addresses)
                return _untimed
            start = _Event(handle)
            self._launch(handle, addresses)
            end = _Event(handle)
            return lambda: end.seconds_since(start)
        finally:
            driver.cuCtxPopCurrent()

    def _launch(self, stream: Any, addresses: list[int]) -> None:
        with self._launching:
            for call in self._calls:
                call.pointers[:] = [addresses[slot] + offset for slot, offset in call.arrays]
                _checked(
                    driver.cuLaunchKernel(
                        call.function, call.groups, 1, 1, GROUP, 1, 1, 0, stream, call.arguments, 0
                    )
                )


_streams: Cache[int, Any] = Cache()


def _untimed() -> None:
    return None


class _Event:
    def __init__(self, stream: Any) -> None:
        self._handle = _checked(driver.cuEventCreate(0))
        weakref.finalize(self, driver.cuEventDestroy, self._handle)
        _checked(driver.cuEventRecord(self._handle, stream))

    def seconds_since(self, start: "_Event") -> float:
        _checked(driver.cuEventSynchronize(self._handle))
        return float(_checked(driver.cuEventElapsedTime(start._handle, self._handle))) / 1000
