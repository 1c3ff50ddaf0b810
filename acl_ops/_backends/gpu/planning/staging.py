"""Makes dense, aligned copies of the operands that kernels cannot take where they lie."""

from collections.abc import Sequence
from math import prod
from typing import Any

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import pointwise
from acl_ops._backends.gpu.planning.arrays import volumes
from acl_ops._backends.gpu.views import View, dense_view
from acl_ops._core import layout
from acl_ops._core.task import Task


def stand_ins(
    builder: Builder,
    task: Task[Any],
    inputs: list[View],
    outputs: list[View],
    clobbers: bool,
    is_primitive: bool,
) -> dict[int, View]:
    """The stand-ins, by slot, for the operands that kernels cannot take.

    For a primitive with windows, ever more operands are tried until the axes merge into those of a
    volume, as they always do with all staged.
    """
    images, others = volumes.images_and_others(task, inputs, outputs)
    needed = [*filter(_is_unreadable, images)]
    if clobbers or any(map(_is_unreadable, others)):
        needed += others
    if not (is_primitive and task.op.axes):
        return {view.slot: _stage(builder, view, _memory_order(view, ())) for view in needed}
    order = _memory_order(images[0], task.op.axes)

    def suffices(views: list[View]) -> bool:
        tried = (
            [dense_view(v.slot, v.shape, v.dtype, order) if v in views else v for v in side]
            for side in (inputs, outputs)
        )
        return volumes.try_operands(task, *tried) is not None

    choices = (needed + more for more in ([], images[1:], others, images, images + others))
    chosen = {view.slot: view for view in next(filter(suffices, choices))}
    return {slot: _stage(builder, view, order) for slot, view in chosen.items()}


def _is_unreadable(view: View) -> bool:
    return view.byte_swapped or not view.is_aligned()


def _memory_order(x: View, axes: Sequence[int]) -> list[int]:
    """The order of x's axes, slowest first, with the windows' `axes` last."""
    order = layout.memory_order(layout.broadcast_strides(x.shape, x.strides, len(x.shape)))
    return sorted(order, key=axes.__contains__)


def _stage(builder: Builder, view: View, order: Sequence[int]) -> View:
    """Reserve a dense stand-in for `view`."""
    builder.copied_bytes += prod(view.shape) * view.itemsize
    return builder.dense(view.shape, view.dtype, order)


def transfer(builder: Builder, source: View, target: View) -> None:
    """Copy to or from a stand-in, byte by byte if either side is swapped or misaligned."""
    swap = source.byte_swapped or target.byte_swapped
    # Complex numbers come here only to be tested for zero, so their parts may change places.
    if swap or not (source.is_aligned() and target.is_aligned()):
        source, target = source.as_bytes(swap), target.as_bytes()
    pointwise.copy(builder, source, target)
