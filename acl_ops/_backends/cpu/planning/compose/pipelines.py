"""Plans a Pipeline: in bands that stay in cache, or else in a pass for each stage."""

from collections.abc import Sequence

from acl_ops._backends.cpu.planning.compose import bands, grouping, passes
from acl_ops._backends.cpu.planning.pointwise.listing import Formula
from acl_ops._backends.cpu.planning.pointwise.numbers import Table
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core.pipeline import paces
from acl_ops._core.pipeline.stages import Pipeline

#: A smaller array stays in cache between passes, which are quicker to plan.
_LEAST_BANDED_BYTES = 1 << 20
#: In bands each stage has a line buffer and plans of its own, whereas repeated passes share both.
_MOST_BANDED_WINDOW_STAGES = 8


def repays_bands(pipeline: Pipeline, strides: Sequence[int]) -> bool:
    """Whether the pipeline of one operator, such as an opening, should be fused with itself.

    `strides` are its input's. If an intermediate wraps from row to row, only columns could be cut,
    which costs more than passes do.
    """
    ops = [stage.task.op for stage in pipeline.stages]
    return (
        len(ops) > 1
        and pipeline.values[0].nbytes >= _LEAST_BANDED_BYTES
        and sum(bool(op.axes) for op in ops) <= _MOST_BANDED_WINDOW_STAGES
        and all(op.can_fuse and not op.holes.keep for op in ops)
        and (not any(op.wraps for op in ops) or _can_cut_rows(pipeline, strides))
    )


def _can_cut_rows(pipeline: Pipeline, strides: Sequence[int]) -> bool:
    """Whether the slowest axis that has windows can be cut."""
    axes = {axis for stage in pipeline.stages for axis in stage.task.op.axes}
    return bool(paces.along(pipeline, max(axes, key=lambda axis: abs(strides[axis]))))


def plan(
    pipeline: Pipeline, arrays: Sequence[Array], table: Table, in_bands: bool, mends: bool = False
) -> list[Step]:
    """Plan a pipeline between its inputs and results, which are `arrays`.

    The job's temporary has to begin as `table` says. If it `mends`, each stage is followed by its
    `operators.mending_steps`.
    """
    pipeline = grouping.staged(pipeline, table, shields_results=in_bands)
    first, *others = pipeline.stages
    if in_bands and (others or not isinstance(first.task.op, Formula)):
        return [bands.plan(pipeline, arrays, mends)._replace(temporary_bytes=table.size)]
    return passes.plan(pipeline, arrays, table.size, mends)
