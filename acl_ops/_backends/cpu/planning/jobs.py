"""Plans the job that is tuned to one shape and layout."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import Job
from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.compose import mending, pipelines, runs
from acl_ops._backends.cpu.planning.pointwise.numbers import Table
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.layout import Layout, broadcast_strides, byte_range
from acl_ops._core.ops.fused import Fused, unfold
from acl_ops._core.pipeline.lowering import lower
from acl_ops._core.pipeline.stages import Pipeline
from acl_ops._core.task import Task

#: How many fused jobs are kept for calls with other numbers. A program has few fused functions
#: whose numbers keep changing.
_KEPT_PIPELINES = 64


def tuned(task: Task[Any], layouts: Sequence[Layout]) -> Job:
    """`layouts` are those of the task's inputs, and then of its results."""
    if isinstance(task.op, Fused):
        job, table = _fused_job(task._replace(op=task.op.but(numbers=())), tuple(layouts))
        return job.with_preset(table.filled(task.op.numbers))
    if not operators.has_kernel(task.op):
        pipeline = runs.merged(lower(task, has_kernel=operators.has_kernel))
        in_bands = pipelines.repays_bands(pipeline, layouts[0].strides)
        job, table = _pipeline_job(task, layouts, pipeline, in_bands)
        return job.with_preset(table.filled(()))
    arrays = arrays_of(task, layouts)
    steps = operators.steps(task, arrays)
    return of_steps(task, layouts, steps, [task], lambda: operators.mending_steps(task, arrays))


@lru_cache(_KEPT_PIPELINES)
def _fused_job(task: Task[Fused], layouts: Sequence[Layout]) -> tuple[Job, Table]:
    """Plan a fused task without its numbers. Each call fills the returned table with its own."""
    pipeline = runs.merged(unfold(task.op.graph, task.inputs))
    return _pipeline_job(task, layouts, pipeline, in_bands=True)


isa.on_change.append(_fused_job.cache_clear)


def _pipeline_job(
    task: Task[Any], layouts: Sequence[Layout], pipeline: Pipeline, in_bands: bool
) -> tuple[Job, Table]:
    table, arrays = Table(), arrays_of(task, layouts)

    def once_more() -> list[Step]:
        """Plan the whole pipeline with mending, as later stages have used the spoilt results."""
        return pipelines.plan(pipeline, arrays, Table(), in_bands, mends=True)

    steps = pipelines.plan(pipeline, arrays, table, in_bands)
    return of_steps(task, layouts, steps, [x.task for x in pipeline.stages], once_more), table


def arrays_of(task: Task[Any], layouts: Sequence[Layout]) -> list[Array]:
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


def of_steps(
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
        mending=cache(lambda: of_steps(task, layouts, mending_steps())) if scalings else None,
        minds_underflow=any(scaling.least_trusted for scaling in scalings),
    )
