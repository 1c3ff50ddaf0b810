"""Turns a task and a memory layout into a job. All decisions are made here, once.

They reach the drivers as the typed records of ../records.py.
"""

from collections.abc import Callable, Sequence
from typing import Any

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.program import Job
from acl_ops._backends.cpu.planning import (
    adjoints,
    elementwise,
    focal,
    morphology,
    pooling,
    stencils,
    valid_sums,
)
from acl_ops._backends.cpu.planning.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.layout import Layout, broadcast_strides, byte_range
from acl_ops._core.op import Op
from acl_ops._core.ops.adjoints import ChoiceAdjoint, PolarAdjoint, SobelAdjoint, SumAdjoint
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.ops.pointwise import Floor, Logical, Polar
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task

#: Each takes a task and its arrays, and returns the passes over them.
PLANNERS: dict[type[Op], Callable[[Any, Sequence[Array]], list[Step]]] = {
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: elementwise.polar,
    Pool: pooling.pool,
    Morphology: morphology.basic,
    Cross: stencils.cross,
    Sobel: stencils.sobel,
    ChoiceAdjoint: adjoints.choice,
    SumAdjoint: adjoints.total,
    SobelAdjoint: adjoints.sobel,
    PolarAdjoint: elementwise.polar_adjoint,
}
#: The same, for Ops that are not basic.
_GENERAL_PLANNERS: dict[type[Op], Callable[[Any, Sequence[Array]], list[Step]]] = {
    Pool: focal.pool,
    Morphology: morphology.in_passes,
    Sobel: focal.sobel,
}


def _steps(task: Task[Any], arrays: Sequence[Array]) -> list[Step]:
    if len(task.windows) == 1:
        lifted = [array._replace(strides=(0, *array.strides)) for array in arrays]
        return _steps(task.with_first_axis(), lifted)
    if (op := task.op.as_basic()) and not valid_sums.beats_basic(task, arrays):
        return PLANNERS[type(op)](task._replace(op=op), arrays)
    return _GENERAL_PLANNERS[type(task.op)](task, arrays)


def make_job(task: Task[Any], layouts: Sequence[Layout]) -> Job:
    shape, pairs = task.outputs[0].shape, list(zip(task.operands, layouts, strict=True))
    arrays = [
        Array(
            number,
            x.dtype,
            broadcast_strides(x.shape, lying.strides, len(shape)),
            native=not lying.byte_swapped,
        )
        for number, (x, lying) in enumerate(pairs)
    ]
    steps = _steps(task, arrays)
    return Job(
        programs=[step.program for step in steps],
        byte_ranges=[byte_range(x.shape, lying.strides, x.itemsize) for x, lying in pairs],
        temporary_bytes=max(step.temporary_bytes for step in steps),
        shape=shape,
        dtypes=[dtypes.for_numpy(result.dtype) for result in task.outputs],
        strides=[lying.strides for lying in layouts[len(task.inputs) :]],
        kernel=f"{'; '.join(dict.fromkeys(step.kernel for step in steps))} [{isa.current}]",
        copied_bytes=sum(
            task.operands[n].nbytes for n in set().union(*(s.gathered for s in steps))
        ),
    )
