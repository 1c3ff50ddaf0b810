"""From a task and its operands' layouts to launches, staging what kernels cannot take as it is."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any

from acl_ops._backends.gpu.launches import GROUP, Builder, Schedule
from acl_ops._backends.gpu.planning import adjoints, fusion, general, pointwise, stencils
from acl_ops._backends.gpu.planning.arrays import planes, volumes
from acl_ops._backends.gpu.planning.arrays.planes import PlaneOperands
from acl_ops._backends.gpu.planning.general import Planner
from acl_ops._backends.gpu.planning.reduce import pooling
from acl_ops._backends.gpu.views import View, dense_view
from acl_ops._core.errors import BackendError
from acl_ops._core.fusion import Fused
from acl_ops._core.layout import Layout
from acl_ops._core.op import Op
from acl_ops._core.ops.adjoints import (
    Adjoint,
    ChoiceAdjoint,
    PolarAdjoint,
    SobelAdjoint,
    SumAdjoint,
)
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.ops.pointwise import Floor, Logical, Polar
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task


def _image_and_others(
    task: Task[Any], inputs: list[View], outputs: list[View]
) -> tuple[list[View], list[View]]:
    """The operands that windows lie on, and those that have an element for each window."""
    return (outputs, inputs) if isinstance(task.op, Adjoint) else (inputs, outputs)


def _on_planes(plan: Callable[[Builder, Task[Any], PlaneOperands], None]) -> Planner:
    def planner(builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View]) -> None:
        (image,), others = _image_and_others(task, inputs, outputs)
        operands = planes.operands_of(image, others, task.op.axes)
        assert operands is not None, "staging leaves arrays that can be seen as planes"
        plan(builder, task, operands)

    return planner


def _morphology(
    builder: Builder, task: Task[Morphology], inputs: list[View], outputs: list[View]
) -> None:
    if task.op.iterations:
        _on_planes(stencils.morphology)(builder, task, inputs, outputs)
    else:
        pointwise.copy(builder, inputs[0], outputs[0])


_PLANNERS: dict[type[Op], Planner] = {
    Floor: pointwise.floor,
    Logical: pointwise.logical,
    Polar: pointwise.polar,
    Pool: _on_planes(pooling.pool),
    Morphology: _morphology,
    Cross: _on_planes(stencils.cross),
    Sobel: _on_planes(stencils.sobel),
    ChoiceAdjoint: _on_planes(adjoints.choice),
    SumAdjoint: _on_planes(adjoints.total),
    SobelAdjoint: _on_planes(adjoints.sobel),
    PolarAdjoint: pointwise.polar_adjoint,
}


def refusal(task: Task[Any]) -> str | None:
    op = task.op
    if isinstance(op, Fused):
        return None if fusion.takes(op.graph, task.inputs) else "the chain is too wide for a kernel"
    is_tuned = op.is_basic and len(op.axes) <= 2
    if type(op) in (_PLANNERS if is_tuned else _GENERAL_PLANNERS):
        return None
    return f"there are no GPU kernels for {type(op).__name__}; use backend='array_api'"


def schedule(
    task: Task[Any], layouts: Sequence[Layout], clobbers: bool = False, group: int = GROUP
) -> Schedule:
    """`layouts` are those of the inputs, then of the outputs, which are not empty.

    `clobbers` says that writing the outputs could change input that has yet to be read.
    """
    if refused := refusal(task):
        raise BackendError(refused)
    if not isinstance(task.op, Fused):
        return _scheduled(task, layouts, clobbers, group)
    blank = task._replace(op=task.op.but(numbers=()))
    return fusion.with_numbers(chain_schedule(blank, tuple(layouts), clobbers, group), task.op)


def _scheduled(task: Task[Any], layouts: Sequence[Layout], clobbers: bool, group: int) -> Schedule:
    builder = Builder(len(layouts), group)
    given = [
        View(
            slot,
            shape,
            layout.strides,
            dtype,
            layout.misalignment,
            byte_swapped=layout.byte_swapped,
        )
        for slot, ((shape, dtype), layout) in enumerate(zip(task.operands, layouts, strict=True))
    ]
    _plan(builder, task, given[: len(task.inputs)], given[len(task.inputs) :], clobbers)
    return builder.finish()


#: A chain takes a while to plan, and comes again with every change of its numbers.
chain_schedule = lru_cache(_scheduled)


def _plan(
    builder: Builder,
    task: Task[Any],
    inputs: list[View],
    outputs: list[View],
    clobbers: bool = False,
) -> None:
    if basic := task.op.as_basic():
        task = task._replace(op=basic)
        if len(task.windows) == 1:
            task = task.with_first_axis()
            inputs, outputs = ([x.with_first_axis() for x in side] for side in (inputs, outputs))
    if isinstance(task.op, Fused):
        staged = {x.slot: _stage(builder, x, x, ()) for x in inputs if _is_unreadable(x)}
    else:
        staging = _staged_for_planes if basic else _staged_for_volumes
        staged = staging(builder, task, inputs, outputs, clobbers)
    for x in inputs:
        if x.slot in staged:
            _transfer(builder, x, staged[x.slot])
    used = ([staged.get(x.slot, x) for x in side] for side in (inputs, outputs))
    (_PLANNERS if basic else _GENERAL_PLANNERS)[type(task.op)](builder, task, *used)
    for y in outputs:
        if y.slot in staged:
            _transfer(builder, staged[y.slot], y)


_PLANNERS[Fused] = partial(fusion.plan, _plan)
_GENERAL_PLANNERS: dict[type[Op], Planner] = {
    Pool: general.pool,
    Morphology: partial(general.morphology, _plan),
    Sobel: general.sobel,
}


def _staged_for_planes(
    builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View], clobbers: bool
) -> dict[int, View]:
    """By slot, what stands in for the operands that the tuned kernels cannot take."""
    axes = task.op.axes

    def takes(x: View, outputs: list[View]) -> bool:
        return not axes or planes.operands_of(x, outputs, axes) is not None

    images, others = _image_and_others(task, inputs, outputs)
    staged = {
        x.slot: _stage(builder, x, x, axes)
        for x in images
        if _is_unreadable(x) or not takes(x, [x])
    }
    image = staged.get(images[0].slot, images[0])
    if clobbers or any(map(_is_unreadable, others)) or not takes(image, others):
        staged |= {y.slot: _stage(builder, y, image if axes else y, axes) for y in others}
    return staged


def _staged_for_volumes(
    builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View], clobbers: bool
) -> dict[int, View]:
    """Likewise for the general kernels. With all operands staged, their axes always merge."""
    x, *mask = inputs
    needed = [*filter(_is_unreadable, inputs)]
    needed += outputs * (clobbers or any(map(_is_unreadable, outputs)))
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
    builder.copied_bytes += prod(view.shape) * view.itemsize
    return builder.dense(view.shape, view.dtype, planes.memory_order(like, axes))


def _transfer(builder: Builder, source: View, target: View) -> None:
    swap = source.byte_swapped or target.byte_swapped
    # Complex numbers come here only to be tested for zero, so their parts may change places.
    if swap or not (source.is_aligned() and target.is_aligned()):
        source, target = source.as_bytes(swap), target.as_bytes()
    pointwise.copy(builder, source, target)
