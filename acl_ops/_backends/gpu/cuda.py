"""Compiles programs with NVRTC and launches schedules on a CUDA stream."""

import ctypes
import struct
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cuda import core
from cuda.bindings import driver

from acl_ops._backends.gpu.launches import GROUP, Launch, Schedule
from acl_ops._backends.gpu.programs import Program
from acl_ops._core.cache import Cache
from acl_ops._core.errors import BackendError

_REMEDY = (
    "install cuda-core[cu12] or cuda-core[cu13] to match your CUDA, or use backend='array_api'"
)
_POINTERS = struct.Struct("4Q")


def compile_program(program: Program, capability: int) -> Any:
    """Machine code for a compute capability such as 90. This needs no GPU."""
    try:
        options = core.ProgramOptions(arch=f"sm_{capability}", std="c++17", fma=False)
        source = program.source("cuda.h", capability, rounded_sqrt=True)
        return core.Program(source, "c++", options).compile("cubin")
    except Exception as error:  # cuda.core's errors have no public base class.
        raise BackendError(
            f"NVRTC could not compile a kernel for sm_{capability}; {_REMEDY}. {error}"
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
        handle = _checked(driver.cuDeviceGet(number))
        self.context = int(_checked(driver.cuDevicePrimaryCtxRetain(handle)))
        self._building = threading.Lock()
        # Never evicted: a captured graph may launch a kernel long after the last call that did.
        self._modules: dict[Program, Any] = {}

    @contextmanager
    def made_current(self) -> Iterator[None]:
        _checked(driver.cuCtxPushCurrent(self.context))
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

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
    try:
        return Device(number)
    except Exception as error:
        raise BackendError(f"cuda.core cannot open GPU {number}; {_REMEDY}. {error}") from error


class Job:
    """A schedule that is ready to launch."""

    def __init__(self, on: Device, schedule: Schedule) -> None:
        self.device = on
        self.schedule = schedule
        # The launches' four pointers pass through one buffer, which the driver copies at once.
        self._pointers = ctypes.create_string_buffer(_POINTERS.size)
        self._launching = threading.Lock()
        self._referenced: list[Any] = []
        with on.made_current():
            self._steps = [self._step(launch) for launch in schedule.launches]

    def _step(self, launch: Launch) -> tuple[Any, ...]:
        kernel = self.device.kernel(launch)
        parameters = ctypes.create_string_buffer(launch.parameters)
        places = [ctypes.addressof(self._pointers) + 8 * i for i in range(4)]
        table = (ctypes.c_void_p * 5)(*places, ctypes.addressof(parameters))
        self._referenced += kernel, parameters, table
        function = driver.CUfunction(int(kernel.handle))
        return function, launch.groups, ctypes.addressof(table), *launch.arrays

    def run(self, stream: int, addresses: list[int]) -> None:
        """Launch without waiting. `addresses` has one for each slot, then 0."""
        if int(driver.cuCtxGetCurrent()[1] or 0) != self.device.context:
            # This thread uses another device, or has used none yet.
            with self.device.made_current():
                self.run(stream, addresses)
            return
        handle = _streams.get(stream)
        if handle is None:
            handle = _streams.keep(stream, driver.CUstream(stream))
        with self._launching:
            for function, groups, table, a, b, y, z in self._steps:
                _POINTERS.pack_into(
                    self._pointers,
                    0,
                    addresses[a[0]] + a[1],
                    addresses[b[0]] + b[1],
                    addresses[y[0]] + y[1],
                    addresses[z[0]] + z[1],
                )
                _checked(
                    driver.cuLaunchKernel(function, groups, 1, 1, GROUP, 1, 1, 0, handle, table, 0)
                )

    def run_timed(self, stream: int, addresses: list[int]) -> Callable[[], float | None]:
        """As `run`. The result waits for the device's time, of which a captured graph has none."""
        with self.device.made_current():
            if _checked(driver.cuStreamIsCapturing(stream)):
                self.run(stream, addresses)
                return lambda: None
            start = _Event(stream)
            self.run(stream, addresses)
            end = _Event(stream)
        return lambda: end.seconds_since(start)


_streams: Cache[int, Any] = Cache()


class _Event:
    def __init__(self, stream: int) -> None:
        self._handle = _checked(driver.cuEventCreate(0))
        weakref.finalize(self, driver.cuEventDestroy, self._handle)
        _checked(driver.cuEventRecord(self._handle, stream))

    def seconds_since(self, start: "_Event") -> float:
        _checked(driver.cuEventSynchronize(self._handle))
        return float(_checked(driver.cuEventElapsedTime(start._handle, self._handle))) / 1000
