"""Compiles programs with NVRTC and launches schedules on a CUDA stream."""

import ctypes
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

from cuda import core
from cuda.bindings import driver, nvrtc

from acl_ops._backends.gpu.codegen.programs import Specialisation
from acl_ops._backends.gpu.launches import GROUP, Launch, Schedule
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report

_REMEDY = (
    "install cuda-core[cu12] or cuda-core[cu13] to match your CUDA, or use backend='array_api'"
)
#: The tables that may wait to be freed. Each counts as at least 16 kB, so they are at most 1024.
_MOST_IDLE_BYTES, _LEAST_TABLE_BYTES = 16 << 20, 16 << 10


def compile_target(capability: int, supported: Sequence[int]) -> tuple[int, str]:
    """The architecture and the kind of code to ask of an NVRTC that supports only those given.

    A GPU newer than NVRTC runs the machine code of the first architecture of its own generation.
    Failing that, its driver compiles the PTX of an earlier one. Later members of a generation will
    not do: the code of some, such as sm_101, runs on no other.
    """
    earlier = [each for each in supported if each < capability and each % 10 == 0]
    if capability in supported or not earlier:
        return capability, "cubin"
    newest = max(earlier)
    return newest, "cubin" if newest // 10 == capability // 10 else "ptx"


def compile_program(program: Specialisation, capability: int) -> Any:
    """Compile for a compute capability such as 90. Only a PTX result needs a driver."""
    try:
        architecture, kind = compile_target(capability, nvrtc.nvrtcGetSupportedArchs()[-1])
        name = f"{'compute' if kind == 'ptx' else 'sm'}_{architecture}"
        options = core.ProgramOptions(arch=name, std="c++17", fma=False)
        source = program.source("common/cuda.h", architecture, rounded_sqrt=True)
        return core.Program(source, "c++", options).compile(kind)
    except Exception as error:  # cuda.core's errors have no public base class.
        raise BackendError(
            f"NVRTC could not compile a kernel for sm_{capability}; {_REMEDY}. {error}"
        ) from error


def _checked(result: tuple[Any, ...]) -> Any:
    """The value that a driver call returned. Raises BackendError if the call failed."""
    if result[0]:
        raise BackendError(f"the CUDA driver reports {result[0].name}")
    return result[-1]


class Context:
    """One GPU's primary context, which PyTorch and CuPy use too, and the kernels built for it."""

    def __init__(self, number: int) -> None:
        device = core.Device(number)
        self.name: str = device.name
        self.capability = 10 * device.compute_capability.major + device.compute_capability.minor
        handle = _checked(driver.cuDeviceGet(number))
        self.handle = int(_checked(driver.cuDevicePrimaryCtxRetain(handle)))
        self._building = threading.Lock()
        # Never evicted: a captured graph may launch a kernel long after the last call that did.
        self._modules: dict[Specialisation, Any] = {}
        #: Likewise the tables that a graph has captured, by their contents.
        self.captured_tables: dict[bytes, _Tables] = {}
        #: The address and size of each table that no launcher needs any more.
        self.idle_tables: list[tuple[int, int]] = []
        self.freeing = threading.Lock()

    @contextmanager
    def made_current(self) -> Iterator[None]:
        _checked(driver.cuCtxPushCurrent(self.handle))
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def kernel(self, launch: Launch) -> Any:
        """The kernel of a launch, which is compiled on first need."""
        with self._building:
            if launch.program not in self._modules:
                self._modules[launch.program] = compile_program(launch.program, self.capability)
            try:
                return self._modules[launch.program].get_kernel(launch.kernel)
            except Exception as error:
                raise BackendError(f"cannot load a kernel on {self.name}: {error}") from error


@cache
def context(number: int) -> Context:
    try:
        return Context(number)
    except Exception as error:
        raise BackendError(f"cuda.core cannot open GPU {number}; {_REMEDY}. {error}") from error


class _Tables:
    """A schedule's tables in the memory of the current context, ready for any stream."""

    def __init__(self, context: Context, contents: bytes) -> None:
        # None of this is part of a graph that this thread or another may be capturing.
        relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        mode = _checked(driver.cuThreadExchangeStreamCaptureMode(relaxed))
        try:
            self._free_idle(context)
            self.address = int(_checked(driver.cuMemAlloc(len(contents))))
            weakref.finalize(self, context.idle_tables.append, (self.address, len(contents)))
            self._fill(contents)
        finally:
            driver.cuThreadExchangeStreamCaptureMode(mode)

    def _fill(self, contents: bytes) -> None:
        """Copy on a stream of our own, so as not to wait for the caller's work."""
        stream = _checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value))
        try:
            host = ctypes.cast(ctypes.c_char_p(contents), ctypes.c_void_p).value
            _checked(driver.cuMemcpyHtoDAsync(self.address, host, len(contents), stream))
            _checked(driver.cuStreamSynchronize(stream))
        finally:
            driver.cuStreamDestroy(stream)

    @staticmethod
    def _free_idle(context: Context) -> None:
        """Freeing waits for every kernel that may still read a table, so it is done seldom."""
        with context.freeing:
            idle = context.idle_tables[:]
            if sum(max(size, _LEAST_TABLE_BYTES) for _, size in idle) > _MOST_IDLE_BYTES:
                del context.idle_tables[: len(idle)]
                for address, _ in idle:
                    _checked(driver.cuMemFree(address))


class _Step(NamedTuple):
    """One launch, in the form that the driver takes."""

    function: Any
    groups: int
    #: The address of the table of pointers to the kernel's arguments.
    table: int
    #: For each array: its position among the arguments, its slot, and its offset in bytes.
    arrays: list[tuple[int, int, int]]


class CudaLauncher:
    """A schedule that is ready to launch."""

    def __init__(self, context: Context, schedule: Schedule) -> None:
        self._context, self._schedule = context, schedule
        # Every launch's pointers pass through one buffer, which the driver copies at once.
        most = max(len(launch.arrays) for launch in schedule.launches)
        self._pointers = (ctypes.c_uint64 * most)()
        self._launching = threading.Lock()
        #: Keeps alive the objects that the steps know only by address.
        self._referenced: list[Any] = []
        with context.made_current():
            self._steps = [self._step(launch) for launch in schedule.launches]
            self._tables = None
            if contents := schedule.tables:
                self._tables = context.captured_tables.get(contents) or _Tables(context, contents)

    def _step(self, launch: Launch) -> _Step:
        kernel = self._context.kernel(launch)
        parameters = ctypes.create_string_buffer(launch.parameters)
        places = [ctypes.addressof(self._pointers) + 8 * i for i in range(len(launch.arrays))]
        table = (ctypes.c_void_p * (len(places) + 1))(*places, ctypes.addressof(parameters))
        self._referenced += kernel, parameters, table
        function = driver.CUfunction(int(kernel.handle))
        arrays = [(number, *start) for number, start in enumerate(launch.arrays)]
        return _Step(function, launch.groups, ctypes.addressof(table), arrays)

    def launch(self, stream: int, addresses: list[int], report: Report | None = None) -> None:
        """Launch without waiting. `addresses` has one for each slot but that of the tables."""
        if report:
            report.kernel = f"{self._schedule.name} on {self._context.name}"
            report.copied_bytes += self._schedule.copied_bytes
            report.device_seconds = self._launch_timed(stream, addresses)
        elif int(driver.cuCtxGetCurrent()[1] or 0) != self._context.handle:
            # This thread uses another device, or has used none yet.
            with self._context.made_current():
                self.launch(stream, addresses)
        else:
            handle, pointers = _stream_handle(stream), self._pointers
            if tables := self._tables:
                if _checked(driver.cuStreamIsCapturing(handle)):
                    kept = self._context.captured_tables
                    tables = kept.setdefault(self._schedule.tables, tables)
                addresses = [*addresses, tables.address]
            with self._launching:
                for function, groups, table, arrays in self._steps:
                    for number, slot, offset in arrays:
                        pointers[number] = addresses[slot] + offset
                    _checked(
                        driver.cuLaunchKernel(
                            function, groups, 1, 1, GROUP, 1, 1, 0, handle, table, 0
                        )
                    )

    def _launch_timed(self, stream: int, addresses: list[int]) -> Callable[[], float | None]:
        """Launch between two events, and return a function that waits for the seconds between.

        That function gives None while a graph is being captured, since nothing runs then.
        """
        with self._context.made_current():
            if _checked(driver.cuStreamIsCapturing(stream)):
                self.launch(stream, addresses)
                return lambda: None
            start = _Event(stream)
            self.launch(stream, addresses)
            end = _Event(stream)
        return lambda: end.seconds_since(start)


@lru_cache
def _stream_handle(stream: int) -> Any:
    return driver.CUstream(stream)


class _Event:
    """A point in a stream, recorded when it is made."""

    def __init__(self, stream: int) -> None:
        self._handle = _checked(driver.cuEventCreate(0))
        weakref.finalize(self, driver.cuEventDestroy, self._handle)
        _checked(driver.cuEventRecord(self._handle, stream))

    def seconds_since(self, start: "_Event") -> float:
        _checked(driver.cuEventSynchronize(self._handle))
        return float(_checked(driver.cuEventElapsedTime(start._handle, self._handle))) / 1000
