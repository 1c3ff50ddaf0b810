"""Filling the padding with a border's cells."""

from collections.abc import Sequence
from math import prod

import numpy as np

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core.geometry import Border, Window
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task

#: A plane with all its border may have so many times its cells.
_MOST_GROWTH = 9


def dwarf(windows: Sequence[Window]) -> bool:
    """Whether the border is so large that it should be made along one axis at a time."""
    if any(window.is_symbolic for window in windows):
        return False
    return prod(inside(w).length for w in windows) > _MOST_GROWTH * prod(w.length for w in windows)


def inside(window: Window) -> Window:
    """The same windows, once their border is input."""
    length = window.before + window.length + _used_after(window)
    return window._replace(length=length, before=0, after=0)


def without_border(task: Task[Pool]) -> Task[Pool]:
    """The task on what `pad` returns. Its Op has the same windows, unless `ceil_mode` stays."""
    op, windows = task.op, tuple(map(inside, task.windows))
    is_known = not any(window.is_symbolic for window in windows)
    sliding = tuple(
        each._replace(padding=(0, max(w.reach - w.length, 0) if is_known else 0))
        for each, w in zip(op.sliding, windows, strict=True)
    )
    op = op.but(border=None, sliding=sliding, ceil_mode=op.ceil_mode and not is_known)
    return task._replace(op=op, windows=windows)


def pad(
    space: Space, x: Array, axes: Sequence[int], windows: Sequence[Window], border: Border
) -> Array:
    for axis, window in zip(axes, windows, strict=True):
        if border.value is not None and isinstance(window.before + window.after, int):
            x = space.pad(x, axis, window.before, _used_after(window), border.value)
        else:
            x = extend(space, with_constant(space, x, [axis], border), axis, window, border)
    return x


def with_constant(space: Space, x: Array, axes: Sequence[int], border: Border) -> Array:
    """Put a constant border's value after each line, where `extend` copies it from.

    Reducing one axis then turns it into what lies outside along the others.
    """
    if border.value is not None:
        for axis in axes:
            x = space.pad(x, axis, 0, 1, border.value)
    return x


def extend(space: Space, x: Array, axis: int, window: Window, border: Border) -> Array:
    """Add the border along one axis to what `with_constant` returned."""
    length = window.length
    if window.is_symbolic:
        cells = space.arange(inside(window).length) - window.before
        return space.xp.take(x, _originals_for_any_length(space, cells, length, border), axis=axis)

    late = _used_after(window)
    cells = np.concatenate([np.arange(-window.before, 0), np.arange(length, length + late)])
    if not cells.size:
        return space.cells(x, axis, 0, length)
    # Both sides are taken at once, since the gradient of each `take` is as large as `x`.
    originals = border.originals(cells, length) if border.copies else np.full(cells.size, length)
    copies, early = space.take(x, axis, originals), cells.size - late
    before = [space.cells(copies, axis, 0, early)] if early else []
    after = [space.cells(copies, axis, early, late)] if late else []
    return space.xp.concat([*before, space.cells(x, axis, 0, length), *after], axis=axis)


def _used_after(window: Window) -> int:
    if window.is_symbolic:
        return window.after
    return min(max(window.reach - window.length, 0), window.after)


def _originals_for_any_length(space: Space, cells: Array, length: int, border: Border) -> Array:
    """The cells that `Border.originals` gives, found without comparing the length."""
    xp, end = space.xp, space.xp.zeros_like(cells) + length
    if border.mode == "constant":
        return xp.where((cells < 0) | (cells >= end), end, cells)
    if border.mode == "replicate":
        return space.put(cells < 0, 0, xp.minimum(cells, end - 1))
    if border.mode == "wrap":
        return cells % end
    repeats_edge = int(border.mode == "reflect")
    period = 2 * (end - 1 + repeats_edge)
    phase = cells % space.put(period == 0, 1, period)
    return xp.minimum(phase, period - repeats_edge - phase)
