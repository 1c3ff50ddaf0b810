"""The entry to planning: chooses the planner for a task, and stages its operands."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from acl_ops._backends.gpu.launches import GROUP, Builder, Schedule
from acl_ops._backends.gpu.planning import adjoints, fusion, general, pointwise, staging, stencils
from acl_ops._backends.gpu.planning.arrays import volumes
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.general import Planner
from acl_ops._backends.gpu.planning.reduce import pooling
from acl_ops._backends.gpu.views import View
from acl_ops._core.errors import BackendError
from acl_ops._core.ops.fused import Fused
from acl_ops._core.layout import Layout
from acl_ops._core.op import Op
from acl_ops._core.pipeline.adjoints import ChoiceAdjoint, PolarAdjoint, SobelAdjoint, SumAdjoint
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task


def _on_volumes(plan: Callable[[Builder, Task[Any], VolumeOperands], None]) -> Planner:
    """Adapt a planner that takes its operands as volumes to one that takes views."""

    def planner(builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View]) -> None:
        plan(builder, task, volumes.operands_of(task, inputs, outputs))

    return planner


def _morphology(
    builder: Builder, task: Task[Morphology], inputs: list[View], outputs: list[View]
) -> None:
    if task.op.iterations:
        _on_volumes(stencils.morphology)(builder, task, inputs, outputs)
    else:
        pointwise.copy(builder, inputs[0], outputs[0])


#: The planners of basic operators. `_GENERAL_PLANNERS` has those for all others.
_PLANNERS: dict[type[Op], Planner] = {
    Floor: pointwise.floor,
    Logical: pointwise.logical,
    Polar: pointwise.polar,
    Pool: _on_volumes(pooling.pool),
    Morphology: _morphology,
    Cross: _on_volumes(stencils.cross),
    Sobel: _on_volumes(stencils.sobel),
    ChoiceAdjoint: _on_volumes(adjoints.choice),
    SumAdjoint: _on_volumes(adjoints.total),
    SobelAdjoint: _on_volumes(adjoints.sobel),
    PolarAdjoint: pointwise.polar_adjoint,
}


def refusal(task: Task[Any]) -> str | None:
    """Why no GPU kernel can run `task`, or None if one can."""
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
    """Plan the launches of a task, in work groups of `group` threads.

    `layouts` are those of the inputs, then of the outputs, which are not empty. `clobbers` says
    that writing the outputs could change input that has yet to be read.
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
        View(slot, shape, own.strides, dtype, own.misalignment, byte_swapped=own.byte_swapped)
        for slot, ((shape, dtype), own) in enumerate(zip(task.operands, layouts, strict=True))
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
    """Add a task's launches, between the copies to and from any staged operands."""
    if basic := task.op.as_basic():
        task = task._replace(op=basic)
    staged = staging.stand_ins(builder, task, inputs, outputs, clobbers)
    for x in inputs:
        if x.slot in staged:
            staging.transfer(builder, x, staged[x.slot])
    used = ([staged.get(x.slot, x) for x in side] for side in (inputs, outputs))
    (_PLANNERS if basic else _GENERAL_PLANNERS)[type(task.op)](builder, task, *used)
    for y in outputs:
        if y.slot in staged:
            staging.transfer(builder, staged[y.slot], y)


# These planners call `_plan` for parts of their work, so they are entered after it.
_PLANNERS[Fused] = partial(fusion.plan, _plan)
_GENERAL_PLANNERS: dict[type[Op], Planner] = {
    Pool: _on_volumes(pooling.pool),
    Morphology: partial(general.morphology, _plan),
    Sobel: _on_volumes(general.sobel),
}
