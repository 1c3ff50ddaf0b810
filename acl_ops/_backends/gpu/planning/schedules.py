"""The entry to planning: chooses the planner for a task, and stages its operands."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from acl_ops._backends import matching
from acl_ops._backends.gpu.launches import GROUP, Builder, Schedule
from acl_ops._backends.gpu.planning import pipelines, pointwise, staging
from acl_ops._backends.gpu.planning.adjoints import borders, collecting, joining
from acl_ops._backends.gpu.planning.arrays import volumes
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.pipelines import Planner
from acl_ops._backends.gpu.planning.rank import ranks
from acl_ops._backends.gpu.planning.reduce import pooling
from acl_ops._backends.gpu.planning.weighted import resampling, sums
from acl_ops._backends.gpu.views import View
from acl_ops._core.errors import BackendError
from acl_ops._core.gradients.correlations import CorrelateAdjoint
from acl_ops._core.layout import Layout
from acl_ops._core.op import Op
from acl_ops._core.ops.fused import Fused, unfold
from acl_ops._core.pipeline.adjoints import BorderAdjoint, ChoiceAdjoint, PolarAdjoint, SumAdjoint
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.lowering import Composite, lower
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Rank, Reduce
from acl_ops._core.pipeline.resample import Gather, Resample
from acl_ops._core.pipeline.weighted import Weighted
from acl_ops._core.task import Task


def _on_volumes(plan: Callable[[Builder, Task[Any], VolumeOperands], None]) -> Planner:
    """Adapt a planner that takes its operands as volumes to one that takes views."""

    def planner(builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View]) -> None:
        plan(builder, task, volumes.operands_of(task, inputs, outputs))

    return planner


#: The planner of each primitive but Arithmetic, for which kernels are generated.
_PLANNERS: dict[type[Op], Planner] = {
    Floor: pointwise.floor,
    Logical: pointwise.logical,
    Polar: pointwise.polar,
    Reduce: _on_volumes(pooling.pool),
    Rank: _on_volumes(ranks.pool),
    Correlate: _on_volumes(sums.correlate),
    Resample: _on_volumes(sums.plain),
    Gather: _on_volumes(resampling.gather),
    Weighted: _on_volumes(sums.paired),
    ChoiceAdjoint: _on_volumes(collecting.choice),
    SumAdjoint: _on_volumes(collecting.total),
    BorderAdjoint: _on_volumes(borders.fold),
    CorrelateAdjoint: _on_volumes(collecting.sobel),
    PolarAdjoint: pointwise.polar_adjoint,
}


def _has_kernel(op: Op) -> bool:
    """Whether one of the planners takes this Op, so that it need not be lowered."""
    if isinstance(op, Weighted):
        return op.has_missing_cells or op.always_divides
    return op.is_of_plain_sobel if isinstance(op, CorrelateAdjoint) else type(op) in _PLANNERS


def refusal(task: Task[Any]) -> str | None:
    """Why no GPU kernel can run `task`, or None if one can."""
    op = task.op
    if isinstance(op, Fused):
        fits = pipelines.can_fuse(op.graph, task.inputs)
        return None if fits else "the chain is too wide for a kernel"
    # Generated kernels need an axis.
    if _has_kernel(op) or (isinstance(op, Composite) and task.outputs[0].shape):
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
    return pipelines.with_numbers(chain_schedule(blank, tuple(layouts), clobbers, group), task.op)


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
    pipeline, is_chain = None, isinstance(task.op, Fused)
    if is_chain:
        pipeline = unfold(task.op.graph, task.inputs)
    elif not _has_kernel(task.op):
        pipeline = joining.with_sums_joined(lower(task, has_kernel=_has_kernel))
        if (only := pipelines.only_task(pipeline)) and _has_kernel(only.op):
            task, pipeline = only, None

    staged = staging.stand_ins(builder, task, inputs, outputs, clobbers, pipeline is None)
    for x in inputs:
        if x.slot in staged:
            staging.transfer(builder, x, staged[x.slot])
    sources, targets = ([staged.get(x.slot, x) for x in side] for side in (inputs, outputs))
    if pipeline is None:
        task = task._replace(op=matching.simplified(task.op))
        planner = _PLANNERS[Weighted if isinstance(task.op, Weighted) else type(task.op)]
        planner(builder, task, sources, targets)
    else:
        pipelines.plan(_plan, builder, pipeline, sources, targets, fuses_windows=is_chain)
    for y in outputs:
        if y.slot in staged:
            staging.transfer(builder, staged[y.slot], y)
