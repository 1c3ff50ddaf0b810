"""The planners of weighted sums: of each primitive, and of an operator that has missing cells."""

from math import nan
from typing import Any

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import sobel
from acl_ops._backends.gpu.planning.arrays import cell_rule
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.weighted import filters, passes, resampling
from acl_ops._backends.gpu.planning.weighted.passes import Pass, Terms
from acl_ops._core.pipeline.correlate import Correlate, working_dtype
from acl_ops._core.pipeline.lowering import Lowering
from acl_ops._core.pipeline.resample import Resample
from acl_ops._core.pipeline.weighted import Weighted
from acl_ops._core.task import Task


def plain(builder: Builder, task: Task[Correlate | Resample], operands: VolumeOperands) -> None:
    terms = Terms(task.inputs[0].dtype, working_dtype(task), task.outputs[0].dtype)
    found = _passes_of([task], operands.numbers, operands, terms, builder.group)
    passes.launch_all(builder, found, operands, terms)


def correlate(builder: Builder, task: Task[Any], operands: VolumeOperands) -> None:
    (sobel.plan if task.op.is_sobel else plain)(builder, task, operands)


def paired(builder: Builder, task: Task[Weighted], operands: VolumeOperands) -> None:
    """Take both sums of `Weighted.lower` at once, and its pointwise steps along with them."""
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    work, rule = op.working_dtype(source, result), cell_rule.rule_of(op, source, result)
    terms = Terms(source, work, result, rule, are_pairs=True, skips=op.skips)

    def stages_on(cval: float) -> list[Task[Any]]:
        steps = Lowering(task.inputs[:1])
        y = op.sums(steps, task.windows, steps.inputs[0], cval, work)
        return [stage.task for stage in steps.finished([y], [work]).stages]

    cval = op.border.cell if op.border else 0
    valid_share, missing_share = (1, 0) if op.skips else (0, nan)
    outside = (0, missing_share) if op.is_missing(cval) else (cval, valid_share)
    found = []
    axes = [op.axes[number] if number >= 0 else None for number in operands.numbers]
    for twins in zip(*map(stages_on, outside), strict=True):
        own = twins[0].op.axes
        numbers = tuple(own.index(axis) if axis in own else -1 for axis in axes)
        found += _passes_of([*twins], numbers, operands, terms, builder.group)
    passes.launch_all(builder, found, operands, terms)


def _passes_of(
    tasks: list[Task[Any]],
    numbers: tuple[int, ...],
    operands: VolumeOperands,
    terms: Terms,
    group: int,
) -> list[Pass]:
    """`tasks` has one for each part of a term. They differ only in their border's constant."""
    if isinstance(tasks[0].op, Resample):
        return [*resampling.passes_of(tasks[0], numbers, operands, terms, group)]
    outside = tuple(task.op.border.cell for task in tasks)
    return [*filters.passes_of(tasks[0], numbers, operands, terms, group, outside)]
