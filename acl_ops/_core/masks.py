"""The tasks that a masked array needs besides `Task.with_mask`.

They are remembered, since making an Op takes longer than a small call.
"""

from functools import lru_cache
from typing import Any

from acl_ops._core.geometry import COPIES, Border
from acl_ops._core.op import Op, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.ops.resizing import AdaptiveExtreme
from acl_ops._core.pipeline.mixed_borders import with_any_border
from acl_ops._core.pipeline.pooling import Reduce, Sliding
from acl_ops._core.pipeline.resample import Spaced
from acl_ops._core.statistics import COUNT, MAX, MIN, Statistic
from acl_ops._core.task import Task, unchecked_task


@lru_cache
def can_mask_by_itself(op: Op) -> bool:
    """Whether a result may be masked though no input cell is."""
    if not isinstance(op, Summary):
        return op.has_missing_cells
    return op.may_find_nothing or op.holes.min_count is not None


@lru_cache
def without_mask(task: Task[Any]) -> Task[Any]:
    """The task for an input with `nomask`. Its divisor stays that of a masked array."""
    return task._replace(op=task.op.but(masked=False)) if isinstance(task.op, Summary) else task


def leaves_nan_unmasked(op: Summary) -> bool:
    """Whether a window of only unmasked NaN stays unmasked, as under "omit" with nothing else."""
    return op.omit_nan and op.holes.min_count is None and op.statistic is not COUNT


@lru_cache
def any_masked(task: Task[Any]) -> Task[Any]:
    """The task that finds from a mask the windows that hold a masked cell or a copy of one."""
    border = task.op.border
    has_copies = border and border.has(*COPIES)
    return _pooling(task, MAX, "bool", ["bool"], _unmasked(border) if has_copies else None)


@lru_cache
def all_masked(task: Task[Any], *indices: str) -> Task[Any]:
    """The task that finds from a mask the windows that hold only masked cells.

    Given a dtype, it also gives the index of the first unmasked cell, or else of the first cell.
    """
    if isinstance(task.op, Spaced):
        axes, spacings = task.op.axes, task.op.spacings
        op = AdaptiveExtreme(
            axes=axes, spacings=spacings, statistic=MIN, dtype="bool", indices=bool(indices)
        )
        return unchecked_task(op, [Operand(task.inputs[0].shape, "bool")])
    border = _unmasked(task.op.border)
    options = {"indices": bool(indices), "footprint": task.op.options.get("footprint")}
    return _pooling(task, MIN, "bool", ["bool", *indices], border, **options)


@lru_cache
def valid_cells(task: Task[Any], *, masked: bool) -> Task[Any]:
    """The task that counts, in bytes, the valid cells in each window of an Op with `nodata`.

    It takes that Op's input, and its mask if `masked`.
    """
    options = {"holes": task.op.holes, "omit_nan": task.op.omit_nan, "masked": masked}
    counting = _pooling(task, COUNT, task.inputs[0].dtype, ["uint8"], task.op.border, **options)
    return counting.with_mask() if masked else counting


def _unmasked(border: Border | None) -> Border | None:
    """The border of a mask, given that of its cells. A constant is never masked."""
    return border._replace(value=0) if border and border.value is not None else border


def _pooling(
    task: Task[Any],
    statistic: Statistic,
    source: str,
    results: list[str],
    border: Border | None,
    **options: Any,
) -> Task[Any]:
    """A pooling task over the same windows as `task`."""
    op = Reduce(
        axes=task.op.axes,
        statistic=statistic,
        sliding=tuple(
            Sliding(w.size, w.stride, w.dilation, (w.before, w.after)) for w in task.windows
        ),
        ceil_mode=any(w.reach > w.length + w.after for w in task.windows),
        border=None if border and border.mode == "valid" else border,
        dtype=results[0],
        **options,
    )
    outputs = tuple(Operand(task.outputs[0].shape, dtype) for dtype in results)
    return Task(
        with_any_border(op), (Operand(task.inputs[0].shape, source),), outputs, task.windows
    )
