"""Runs the CUDA kernels on the memory and the current stream of CuPy or PyTorch."""

import sys
from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from math import prod
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from acl_ops._backends.gpu import overlap, schedules
from acl_ops._backends.gpu.views import PACK, Layout
from acl_ops._core import dtypes, layout
from acl_ops._core.cache import Cache
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime.adapters.base import Arrays

if TYPE_CHECKING:
    from acl_ops._backends.gpu.cuda import Job


class _Result(NamedTuple):
    shape: tuple[int, ...]
    #: In the library's own units.
    strides: tuple[int, ...]
    dtype: Any
    nbytes: int


class _Library(ABC):
    """What differs between CuPy and PyTorch."""

    is_nvidia: bool
    #: Whether strides count bytes rather than elements.
    strides_in_bytes: bool

    @abstractmethod
    def locate(self, x: Any) -> tuple[int, tuple[int, ...]]:
        """An array's address and strides."""

    @abstractmethod
    def device_and_stream(self, x: Any) -> tuple[int, int]: ...

    @abstractmethod
    def dtype(self, name: str) -> Any: ...

    @abstractmethod
    def allocate(self, results: tuple[_Result, ...], like: Any) -> tuple[list[Any], list[int]]:
        """New arrays on the device of `like`, and their addresses."""

    def unit(self, dtype: str) -> int:
        return 1 if self.strides_in_bytes else dtypes.ITEMSIZE[dtype]

    def result(self, shape: tuple[int, ...], dtype: str, order: list[int]) -> _Result:
        size = dtypes.ITEMSIZE[dtype]
        strides = layout.dense_strides(shape, size // self.unit(dtype), order)
        return _Result(shape, strides, self.dtype(dtype), prod(shape) * size)


class _Torch(_Library):
    strides_in_bytes = False

    def __init__(self) -> None:
        self._torch = sys.modules["torch"]
        self.is_nvidia = self._torch.version.hip is None
        # What Triton calls: `current_stream()` takes longer than a launch.
        self._stream = self._torch._C._cuda_getCurrentRawStream

    def locate(self, x: Any) -> tuple[int, tuple[int, ...]]:
        return x.data_ptr(), x.stride()

    def device_and_stream(self, x: Any) -> tuple[int, int]:
        number = x.get_device()
        return number, self._stream(number)

    def dtype(self, name: str) -> Any:
        return getattr(self._torch, name)

    def allocate(self, results: tuple[_Result, ...], like: Any) -> tuple[list[Any], list[int]]:
        arrays = [like.new_empty_strided(r.shape, r.strides, dtype=r.dtype) for r in results]
        return arrays, [array.data_ptr() for array in arrays]


class _Cupy(_Library):
    strides_in_bytes = True

    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]
        self.is_nvidia = not self._cupy.cuda.runtime.is_hip

    def locate(self, x: Any) -> tuple[int, tuple[int, ...]]:
        return x.data.ptr, x.strides

    def device_and_stream(self, x: Any) -> tuple[int, int]:
        number = x.data.device_id
        return number, self._cupy.cuda.get_current_stream(number).ptr

    def dtype(self, name: str) -> Any:
        return self._cupy.dtype(name)

    def allocate(self, results: tuple[_Result, ...], like: Any) -> tuple[list[Any], list[int]]:
        cupy = self._cupy
        with like.device:
            memory = [cupy.cuda.alloc(result.nbytes) for result in results]
            arrays = [
                cupy.ndarray(result.shape, result.dtype, data, result.strides)
                for result, data in zip(results, memory, strict=True)
            ]
        return arrays, [data.ptr for data in memory]


class _Prepared(NamedTuple):
    #: None for an empty result.
    job: "Job | None"
    #: The results unless they were given, then the scratch buffers.
    allocations: tuple[_Result, ...]


_prepared: Cache[Any, _Prepared] = Cache()
_libraries: Cache[type, _Library] = Cache()


def _library_of(x: Any) -> _Library:
    kind = type(x)
    return _libraries.get(kind) or _libraries.keep(
        kind, _Torch() if hasattr(x, "is_cuda") else _Cupy()
    )


@cache
def _missing_extra() -> str | None:
    try:
        import_module("acl_ops._backends.gpu.cuda")
    except ImportError as error:
        return f"backend='cuda' needs cuda.core and cuda.bindings ({error}); install acl_ops[cuda]"
    return None


def refusal(task: Task, inputs: Arrays) -> str | None:
    """Why the CUDA kernels cannot take these CuPy arrays or plain CUDA tensors, if they cannot."""
    if not _library_of(inputs[0]).is_nvidia:
        return "backend='cuda' needs an NVIDIA GPU, and this array is ROCm's; use 'array_api'"
    return _missing_extra()


def run(task: Task, inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
    """Launch without waiting. No array may be lazily negated."""
    x = inputs[0]
    library = _library_of(x)
    number, stream = library.device_and_stream(x)
    addresses, key = [], [task, library, number]
    for array in inputs + outs if outs else inputs:
        address, strides = library.locate(array)
        addresses.append(address)
        key += strides, address % PACK
    clobbers = outs is not None and _clobbers(task, library, inputs + outs)
    if (prepared := _prepared.get(known := (*key, clobbers))) is None:
        started = perf_counter()
        prepared = _prepared.keep(known, _prepare(task, library, number, inputs, outs, clobbers))
        if report:
            report.configure_seconds += perf_counter() - started

    # Scratch is freed on return. Both libraries reuse it only in this stream's order.
    job, allocations = prepared
    arrays, allocated = library.allocate(allocations, x)
    if job:
        seconds = job.run(stream, [*addresses, *allocated, 0], report is not None)
        if report:
            report.kernel = f"{job.schedule.name} on {job.device.name}"
            report.copied_bytes += job.schedule.copied_bytes
            report.device_seconds = seconds
    if report:
        report.backend = "cuda"
    return outs or tuple(arrays[: len(task.outputs)])


def _placed(task: Task, library: _Library, arrays: Arrays) -> list[overlap.Placed]:
    placed = []
    for array, (shape, dtype) in zip(arrays, task.inputs + task.outputs, strict=False):
        address, strides = library.locate(array)
        unit = library.unit(dtype)
        in_bytes = tuple([stride * unit for stride in strides])
        placed.append(overlap.Placed(address, shape, in_bytes, dtypes.ITEMSIZE[dtype]))
    return placed


def _clobbers(task: Task, library: _Library, arrays: Arrays) -> bool:
    placed, count = _placed(task, library, arrays), len(task.inputs)
    return overlap.clobbers(task, placed[:count], placed[count:])


def _prepare(
    task: Task, library: _Library, number: int, inputs: Arrays, outs: Arrays | None, clobbers: bool
) -> _Prepared:
    from acl_ops._backends.gpu import cuda

    placed = _placed(task, library, inputs + (outs or ()))
    layouts = [Layout(tuple(x.strides), x.address % PACK) for x in placed]
    allocations = []
    if outs is None:
        ndim = len(task.outputs[0].shape)
        order = layout.memory_order(
            *(layout.broadcast_strides(x.shape, x.strides, ndim) for x in placed)
        )
        for shape, dtype in task.outputs:
            allocations.append(library.result(shape, dtype, order))
            layouts.append(Layout(layout.dense_strides(shape, dtypes.ITEMSIZE[dtype], order)))
    if not task.outputs[0].size:
        return _Prepared(None, tuple(allocations))
    schedule = schedules.schedule(task, layouts, clobbers)
    allocations += [library.result((size,), "uint8", [0]) for size in schedule.scratch_bytes]
    return _Prepared(cuda.Job(cuda.device(number), schedule), tuple(allocations))
