"""Runs the CUDA kernels on the memory and the current stream of CuPy or PyTorch."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from importlib import import_module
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


#: Makes an array on the device of the one that it is given, and returns it with its address.
_Allocate = Callable[[Any], tuple[Any, int]]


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
    def allocator(self, shape: tuple[int, ...], dtype: str, order: list[int], x: Any) -> _Allocate:
        """For arrays whose axes lie in `order`, slowest first, in calls on arrays like `x`."""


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

    def allocator(self, shape: tuple[int, ...], dtype: str, order: list[int], x: Any) -> _Allocate:
        strides, kind = layout.dense_strides(shape, 1, order), getattr(self._torch, dtype)
        empty_like = self._torch.empty_like

        def allocate(like: Any) -> tuple[Any, int]:
            array = like.new_empty_strided(shape, strides, dtype=kind)
            return array, array.data_ptr()

        def allocate_alike(like: Any) -> tuple[Any, int]:
            array = empty_like(like)
            return array, array.data_ptr()

        # With no arguments to parse, it takes half the time.
        return (
            allocate_alike if (x.shape, x.stride(), x.dtype) == (shape, strides, kind) else allocate
        )


class _Cupy(_Library):
    strides_in_bytes = True

    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]
        self.is_nvidia = not self._cupy.cuda.runtime.is_hip
        self._stream = self._cupy.cuda.get_current_stream

    def locate(self, x: Any) -> tuple[int, tuple[int, ...]]:
        return x.data.ptr, x.strides

    def device_and_stream(self, x: Any) -> tuple[int, int]:
        number = x.data.device_id
        return number, self._stream(number).ptr

    def allocator(self, shape: tuple[int, ...], dtype: str, order: list[int], x: Any) -> _Allocate:
        ndarray, current_device = self._cupy.ndarray, self._cupy.cuda.runtime.getDevice
        lengths, kind = tuple(shape[axis] for axis in order), self._cupy.dtype(dtype)
        back = None if order == sorted(order) else [*map(order.index, range(len(order)))]

        def allocate(like: Any) -> tuple[Any, int]:
            if current_device() == like.data.device_id:
                array = ndarray(lengths, kind)
            else:
                with like.device:
                    array = ndarray(lengths, kind)
            return array.transpose(back) if back else array, array.data.ptr

        return allocate


class _Prepared(NamedTuple):
    #: None for an empty result.
    job: "Job | None"
    #: For the results unless they were given, then for the scratch buffers.
    allocators: list[_Allocate]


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
    clobbers = outs is not None and _clobbers(task, library, inputs + outs)
    addresses: list[int] = []
    key: tuple[Any, ...] = task, library, number, clobbers
    for array in inputs + outs if outs else inputs:
        address, strides = library.locate(array)
        addresses.append(address)
        key += strides, address % PACK
    if (prepared := _prepared.get(key)) is None:
        started = perf_counter()
        prepared = _prepared.keep(key, _prepare(task, library, number, inputs, outs, clobbers))
        if report:
            report.configure_seconds += perf_counter() - started

    # Scratch is freed on return. Both libraries reuse it only in this stream's order.
    job, allocators = prepared
    arrays: Arrays = ()
    for allocate in allocators:
        array, address = allocate(x)
        arrays += (array,)
        addresses.append(address)
    addresses.append(0)
    if report:
        report.backend = "cuda"
    if job and report:
        report.kernel = f"{job.schedule.name} on {job.device.name}"
        report.copied_bytes += job.schedule.copied_bytes
        report.device_seconds = job.run_timed(stream, addresses)
    elif job:
        job.run(stream, addresses)
    return outs or arrays[: len(task.outputs)]


def _placed(task: Task, library: _Library, arrays: Arrays) -> list[overlap.Placed]:
    placed = []
    for array, (shape, dtype) in zip(arrays, task.inputs + task.outputs, strict=False):
        address, strides = library.locate(array)
        unit = 1 if library.strides_in_bytes else dtypes.ITEMSIZE[dtype]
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
    allocators = []
    if outs is None:
        ndim = len(task.outputs[0].shape)
        order = layout.memory_order(
            *(layout.broadcast_strides(x.shape, x.strides, ndim) for x in placed)
        )
        for shape, dtype in task.outputs:
            allocators.append(library.allocator(shape, dtype, order, inputs[0]))
            layouts.append(Layout(layout.dense_strides(shape, dtypes.ITEMSIZE[dtype], order)))
    if not task.outputs[0].size:
        return _Prepared(None, allocators)
    schedule = schedules.schedule(task, layouts, clobbers)
    allocators += [
        library.allocator((size,), "uint8", [0], inputs[0]) for size in schedule.scratch_bytes
    ]
    return _Prepared(cuda.Job(cuda.device(number), schedule), allocators)
