"""Runs a task on the memory and the current stream of CuPy or PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from acl_ops._backends.gpu.planning import schedules
from acl_ops._backends.gpu.runtimes import cuda
from acl_ops._backends.gpu.views import PACK
from acl_ops._core import layout, overlap
from acl_ops._core.layout import Layout
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report, configuring
from acl_ops._core.task import Task

#: Makes an array on the device of the one that it is given, and returns it with its address.
Allocate: TypeAlias = Callable[[Any], tuple[Any, int]]


class CudaDevice(Protocol):
    """One GPU, as CuPy or PyTorch has it."""

    number: int

    def stream(self) -> int:
        """The handle of the current one."""

    def allocator(self, operand: Operand, order: Sequence[int]) -> Allocate:
        """A function that allocates arrays whose axes lie in `order`, slowest first."""


class _Variant(NamedTuple):
    launcher: cuda.CudaLauncher
    #: For the results unless they were given, then for the scratch buffers.
    allocators: list[Allocate]


class CudaRunner:
    """Runs one task on CUDA arrays.

    `layouts` are those of the inputs, then of the outs if there are any.
    """

    def __init__(self, task: Task[Any], layouts: Sequence[Layout], device: CudaDevice) -> None:
        self._task, self._layouts, self._device = task, layouts, device
        self._has_outs = len(layouts) > len(task.inputs)
        order = layout.result_order(task, (each.strides for each in layouts[: len(task.inputs)]))
        self._allocators = [device.allocator(y, order) for y in task.outputs if not self._has_outs]
        self._is_empty = task.is_empty
        #: By what addresses decide: whether outs clobber inputs, and each array's misalignment.
        self._variants: dict[tuple[int, ...], _Variant] = {}

    def run(self, addresses: list[int], like: Any, report: Report | None) -> list[Any]:
        """Launch without waiting, and return the new results. `addresses` is used up."""
        if report:
            report.backend = "cuda"
        if self._is_empty:
            return [allocate(like)[0] for allocate in self._allocators]
        key = self._has_outs and self._clobbers(addresses), *[at % PACK for at in addresses]
        launcher, allocators = self._variants.get(key) or self._add_variant(key, report)

        # Scratch is freed on return. Both libraries reuse it only in this stream's order.
        arrays = []
        for allocate in allocators:
            array, address = allocate(like)
            arrays.append(array)
            addresses.append(address)
        launcher.launch(self._device.stream(), addresses, report)
        return arrays[: len(self._allocators)]

    def _clobbers(self, addresses: Sequence[int]) -> bool:
        task, count = self._task, len(self._task.inputs)
        placed = overlap.all_placed(addresses, task.operands, self._layouts)
        overlap.check_separate(placed[count:])
        return overlap.clobbers(task, placed[:count], placed[count:])

    def _add_variant(self, key: tuple[int, ...], report: Report | None) -> _Variant:
        clobbers, *misalignments = key
        layouts = list(map(Layout, (each.strides for each in self._layouts), misalignments))
        with configuring(report):
            layouts = layout.with_results(self._task, layouts)
            schedule = schedules.schedule(self._task, layouts, bool(clobbers))
            launcher = cuda.CudaLauncher(cuda.context(self._device.number), schedule)
        scratch = [
            self._device.allocator(Operand((n,), "uint8"), [0]) for n in schedule.scratch_bytes
        ]
        self._variants[key] = variant = _Variant(launcher, self._allocators + scratch)
        return variant
