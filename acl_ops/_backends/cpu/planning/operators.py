"""The planner of each Op."""

from collections.abc import Callable, Sequence
from typing import Any

from acl_ops._backends.cpu.planning.compose import focal, mending, morphology
from acl_ops._backends.cpu.planning.pointwise import elementwise
from acl_ops._backends.cpu.planning.reduce import adjoints, pooling, stencils, valid_sums
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core.op import Op
from acl_ops._core.ops.adjoints import ChoiceAdjoint, PolarAdjoint, SobelAdjoint, SumAdjoint
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.ops.pointwise import Floor, Logical, Polar
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task

#: The planners of basic Ops. Each takes a task and its arrays, and returns the passes over them.
PLANNERS: dict[type[Op], Callable[[Any, Sequence[Array]], list[Step]]] = {
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: elementwise.polar,
    Pool: pooling.pool,
    Morphology: morphology.basic,
    Cross: stencils.cross,
    Sobel: stencils.sobel,
    stencils.Strength: stencils.sobel,
    ChoiceAdjoint: adjoints.choice,
    SumAdjoint: adjoints.total,
    SobelAdjoint: adjoints.sobel,
    PolarAdjoint: elementwise.polar_adjoint,
}
#: The planners of Ops that are not basic.
_GENERAL_PLANNERS: dict[type[Op], Callable[[Any, Sequence[Array]], list[Step]]] = {
    Pool: focal.pool,
    Morphology: morphology.in_passes,
    Sobel: focal.sobel,
}


def steps(task: Task[Any], arrays: Sequence[Array], kept: Sequence[Array] = ()) -> list[Step]:
    """Plan the passes that carry out a task. `kept` is as in `focal.pool`."""
    if len(task.windows) == 1:
        return steps(task.with_first_axis(), _lifted(arrays), _lifted(kept))
    if (op := task.op.as_basic()) and not valid_sums.beats_basic(task, arrays):
        return PLANNERS[type(op)](task._replace(op=op), arrays)
    if kept:
        return focal.pool(task, arrays, kept)
    return _GENERAL_PLANNERS[type(task.op)](task, arrays)


def mending_steps(
    task: Task[Any], arrays: Sequence[Array], kept: Sequence[Array] = ()
) -> list[Step]:
    """The passes that correct the results of `steps` after an overflow or an underflow."""
    if len(task.windows) == 1:
        return mending_steps(task.with_first_axis(), _lifted(arrays), _lifted(kept))
    scalings = mending.scalings(task)
    return [step for scaling in scalings for step in focal.pool(task, arrays, kept, scaling)]


def _lifted(arrays: Sequence[Array]) -> list[Array]:
    """The arrays with a new first axis of length 1."""
    return [x._replace(strides=(0, *x.strides)) for x in arrays]
