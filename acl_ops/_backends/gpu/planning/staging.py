"""Makes dense, aligned copies of the operands that kernels cannot take where they lie."""

from collections.abc import Sequence
from math import prod
from typing import Any

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import pointwise
from acl_ops._backends.gpu.planning.arrays import planes, volumes
from acl_ops._backends.gpu.views import View, dense_view
from acl_ops._core.ops.adjoints import Adjoint
from acl_ops._core.task import Task


def image_and_others(
    task: Task[Any], inputs: list[View], outputs: list[View]
) -> tuple[list[View], list[View]]:
    """The operands that windows lie on, then those that have an element for each window."""
    return (outputs, inputs) if isinstance(task.op, Adjoint) else (inputs, outputs)


def for_chain(builder: Builder, inputs: list[View]) -> dict[int, View]:
    """The stand-ins, by slot, for the inputs that a fused chain's kernels cannot read."""
    return {x.slot: _stage(builder, x, x, ()) for x in inputs if _is_unreadable(x)}


def for_planes(
    builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View], clobbers: bool
) -> dict[int, View]:
    """The stand-ins, by slot, for the operands that the tuned kernels cannot take."""
    axes = task.op.axes

    def takes(x: View, outputs: list[View]) -> bool:
        return not axes or planes.operands_of(x, outputs, axes) is not None

    images, others = image_and_others(task, inputs, outputs)
    staged = {
        x.slot: _stage(builder, x, x, axes)
        for x in images
        if _is_unreadable(x) or not takes(x, [x])
    }
    image = staged.get(images[0].slot, images[0])
    if clobbers or any(map(_is_unreadable, others)) or not takes(image, others):
        staged |= {y.slot: _stage(builder, y, image if axes else y, axes) for y in others}
    return staged


def for_volumes(
    builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View], clobbers: bool
) -> dict[int, View]:
    """The stand-ins, by slot, for the operands that the general kernels cannot take.

    Ever more operands are tried until the axes merge, as they always do with all staged.
    """
    x, *mask = inputs
    needed = [*filter(_is_unreadable, inputs)]
    if clobbers or any(map(_is_unreadable, outputs)):
        needed += outputs
    order = planes.memory_order(x, task.op.axes)

    def suffices(views: list[View]) -> bool:
        tried = (
            [dense_view(v.slot, v.shape, v.dtype, order) if v in views else v for v in side]
            for side in (inputs, outputs)
        )
        return volumes.operands_of(task, *tried) is not None

    choices = (needed + more for more in ([], mask, outputs, inputs, inputs + outputs))
    chosen = {view.slot: view for view in next(filter(suffices, choices))}
    return {slot: _stage(builder, view, x, task.op.axes) for slot, view in chosen.items()}


def _is_unreadable(view: View) -> bool:
    return view.byte_swapped or not view.is_aligned()


def _stage(builder: Builder, view: View, like: View, axes: Sequence[int]) -> View:
    """Reserve a dense stand-in for `view`, in the memory order of `like` with `axes` last."""
    builder.copied_bytes += prod(view.shape) * view.itemsize
    return builder.dense(view.shape, view.dtype, planes.memory_order(like, axes))


def transfer(builder: Builder, source: View, target: View) -> None:
    """Copy to or from a stand-in, byte by byte if either side is swapped or misaligned."""
    swap = source.byte_swapped or target.byte_swapped
    # Complex numbers come here only to be tested for zero, so their parts may change places.
    if swap or not (source.is_aligned() and target.is_aligned()):
        source, target = source.as_bytes(swap), target.as_bytes()
    pointwise.copy(builder, source, target)
