"""Joins the stages that spread a sum over a volume, where one launch is quicker than two."""

from acl_ops._core.pipeline.adjoints import SumAdjoint
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.task import Task


def with_sums_joined(pipeline: Pipeline) -> Pipeline:
    """Let a SumAdjoint of planes take the axis of the one before it as a third."""
    stages: list[Stage] = []
    for stage, spent in zip(pipeline.stages, pipeline.last_reads(), strict=True):
        is_only_reader = stages and set(stages[-1].targets) == set(stage.sources) <= spent
        if not (is_only_reader and _can_join(stages[-1], stage)):
            stages.append(stage)
            continue
        (first, sources, _), second = stages.pop(), stage.task
        windows = first.windows + second.windows
        op = second.op.but(axes=first.op.axes + second.op.axes, geometry=windows)
        stages.append(
            Stage(Task(op, first.inputs, second.outputs, windows), sources, stage.targets)
        )
    return pipeline._replace(stages=stages)


def _can_join(earlier: Stage, later: Stage) -> bool:
    """Whether they spread alike, and the earlier one's windows do not overlap.

    If they did, the later one's work would be done again for each of a cell's holders.
    """
    first, second = earlier.task.op, later.task.op
    return (
        isinstance(first, SumAdjoint)
        and first.but(axes=second.axes, geometry=later.task.windows) == second
        and len(first.axes) == 1
        and len({*first.axes, *second.axes}) == 3
        and (first.geometry[0].is_global or first.geometry[0].most_holders == 1)
    )
