"""The planner of each primitive."""

from collections.abc import Callable, Sequence
from typing import Any

from acl_ops._backends import matching
from acl_ops._backends.cpu.planning import general_pooling, stencils
from acl_ops._backends.cpu.planning.adjoints import collecting, scattering
from acl_ops._backends.cpu.planning.compose import mending
from acl_ops._backends.cpu.planning.pointwise import elementwise
from acl_ops._backends.cpu.planning.reduce import pooling, series, valid_sums
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.weighted import correlate, resample
from acl_ops._core.gradients.correlations import CorrelateAdjoint
from acl_ops._core.op import Op
from acl_ops._core.ops.resizing import AdaptiveExtreme
from acl_ops._core.pipeline.adjoints import (
    BorderAdjoint,
    ChoiceAdjoint,
    PolarAdjoint,
    SumAdjoint,
    have_few_holders,
)
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Rank, Reduce
from acl_ops._core.pipeline.resample import Gather, Resample
from acl_ops._core.task import Task


def _reduce(task: Task[Reduce], arrays: Sequence[Array]) -> list[Step]:
    if step := series.plan(task, arrays):
        return [step]
    if pooling.takes(task.op) and not valid_sums.beats_engine(task, arrays):
        return pooling.pool(task, arrays)
    if matching.is_box_filter(task.op) and (step := pooling.box_filter(task, arrays)):
        return [step]
    return general_pooling.pool(task, arrays)


def _choice_adjoint(task: Task[ChoiceAdjoint], arrays: Sequence[Array]) -> list[Step]:
    can_visit = len(task.windows) == 2 and have_few_holders(task.windows)
    return (collecting.choice if can_visit else scattering.choice)(task, arrays)


#: Each takes a task and its arrays, and returns the passes over them.
PLANNERS: dict[type[Op], Callable[[Any, Sequence[Array]], list[Step]]] = {
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: elementwise.polar,
    Reduce: _reduce,
    Rank: general_pooling.pool,
    Correlate: correlate.plan,
    Resample: resample.plan,
    Gather: resample.plan,
    AdaptiveExtreme: resample.plan,
    stencils.Strength: stencils.sobel,
    stencils.Diamond: stencils.diamond,
    ChoiceAdjoint: _choice_adjoint,
    SumAdjoint: collecting.total,
    BorderAdjoint: scattering.border,
    CorrelateAdjoint: collecting.sobel,
    PolarAdjoint: elementwise.polar_adjoint,
}


def has_kernel(op: Op) -> bool:
    """Whether one of the planners takes this Op, so that it need not be lowered."""
    if isinstance(op, AdaptiveExtreme):
        return resample.takes_extreme(op)
    return op.is_of_plain_sobel if isinstance(op, CorrelateAdjoint) else type(op) in PLANNERS


def steps(task: Task[Any], arrays: Sequence[Array], mends: bool = False) -> list[Step]:
    """Plan the passes that carry out a primitive's task, and if it `mends` its `mending_steps`."""
    lifted, planes = with_two_axes(task._replace(op=matching.simplified(task.op)), arrays)
    return PLANNERS[type(task.op)](lifted, planes) + (mending_steps(task, arrays) if mends else [])


def mending_steps(task: Task[Any], arrays: Sequence[Array]) -> list[Step]:
    """The passes that correct a task's results after an overflow or an underflow."""
    task, arrays = with_two_axes(task, arrays)
    return [
        step for each in mending.scalings(task) for step in general_pooling.pool(task, arrays, each)
    ]


def with_two_axes(task: Task[Any], arrays: Sequence[Array]) -> tuple[Task[Any], Sequence[Array]]:
    """Give a task with windows along one axis a first axis of length 1, which has a window too."""
    if len(task.windows) != 1:
        return task, arrays
    return task.with_first_axis(), [x._replace(strides=(0, *x.strides)) for x in arrays]
