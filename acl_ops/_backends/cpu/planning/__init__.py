"""Turns a task and a memory layout into a job. All decisions are made here, once.

They reach the drivers as the typed records of ../records.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import Job
from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.compose import fusion, mending
from acl_ops._backends.cpu.planning.pointwise.numbers import Table
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.fusion import Fused, unfold
from acl_ops._core.geometry import excess_border
from acl_ops._core.layout import Layout, broadcast_strides, byte_range
from acl_ops._core.op import Op
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task

#: How many fused jobs are kept for calls with other numbers. A program has few fused functions
#: whose numbers keep changing.
_KEPT_PIPELINES = 64


def can_plan(task: Task[Any]) -> bool:
    if isinstance(task.op, Fused):
        return fusion.can_plan(task)
    return type(task.op) in operators.PLANNERS


def excess_border_of(task: Task[Any]) -> str | None:
    """Why a pooling's border, which tiles stage along all axes at once, is too large, if it is."""
    op = task.op
    if isinstance(op, Fused) and any(_stages_border(node.op) for node in op.graph.nodes):
        stages = unfold(op.graph, task.inputs).stages
        return next(filter(None, (excess_border_of(stage.task) for stage in stages)), None)
    return excess_border(task.windows) if _stages_border(op) else None


def _stages_border(op: Op) -> bool:
    return isinstance(op, Pool) and op.border is not None and not op.as_basic()


def make_job(task: Task[Any], layouts: Sequence[Layout]) -> Job:
    """Plan a task for these layouts, which are those of its inputs and then of its results."""
    if isinstance((task := fusion.as_chain(task)).op, Fused):
        job, table = _fused_job(task._replace(op=task.op.but(numbers=())), tuple(layouts))
        return job.with_preset(table.filled(task.op.numbers))
    arrays = _arrays(task, layouts)
    steps = operators.steps(task, arrays)
    return _job(task, layouts, steps, [task], lambda: operators.mending_steps(task, arrays))


@lru_cache(_KEPT_PIPELINES)
def _fused_job(task: Task[Fused], layouts: Sequence[Layout]) -> tuple[Job, Table]:
    """Plan a fused task without its numbers. Each call fills the returned table with its own."""
    table, arrays = Table(), _arrays(task, layouts)
    pipeline = unfold(task.op.graph, task.inputs)

    def once_more() -> list[Step]:
        """Plan the whole pipeline with mending, as later stages have used the spoilt results."""
        return [fusion.plan(pipeline, arrays, Table(), mends=True)]

    step, stages = fusion.plan(pipeline, arrays, table), [stage.task for stage in pipeline.stages]
    return _job(task, layouts, [step], stages, once_more), table


isa.on_change.append(_fused_job.cache_clear)


def _arrays(task: Task[Any], layouts: Sequence[Layout]) -> list[Array]:
    ndim = len(task.outputs[0].shape)
    return [
        Array(
            number,
            x.dtype,
            broadcast_strides(x.shape, lying.strides, ndim),
            native=not lying.byte_swapped,
        )
        for number, (x, lying) in enumerate(zip(task.operands, layouts, strict=True))
    ]


def _job(
    task: Task[Any],
    layouts: Sequence[Layout],
    steps: Sequence[Step],
    parts: Sequence[Task[Any]] = (),
    mending_steps: Callable[[], Sequence[Step]] = list,
) -> Job:
    """Make a job of some steps. `parts` are the tasks that they carry out.

    `mending_steps` are planned only if the sums of one of those leave their range.
    """
    scalings = [scaling for part in parts for scaling in mending.scalings(part)]
    pairs = zip(task.operands, layouts, strict=True)
    return Job(
        programs=[step.program for step in steps],
        byte_ranges=[byte_range(x.shape, lying.strides, x.itemsize) for x, lying in pairs],
        temporary_bytes=max(step.temporary_bytes for step in steps),
        shapes=[result.shape for result in task.outputs],
        dtypes=[dtypes.for_numpy(result.dtype) for result in task.outputs],
        strides=[lying.strides for lying in layouts[len(task.inputs) :]],
        kernel=f"{'; '.join(dict.fromkeys(step.kernel for step in steps))} [{isa.current}]",
        copied_bytes=sum(
            task.operands[n].nbytes for n in set().union(*(s.gathered for s in steps))
        ),
        mending=cache(lambda: _job(task, layouts, mending_steps())) if scalings else None,
        minds_underflow=any(scaling.least_trusted for scaling in scalings),
    )
