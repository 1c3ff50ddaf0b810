"""How many cells windows have, whatever those hold."""

import math
from functools import reduce
from operator import mul
from typing import Any

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task

#: Taken as the most cells of a whole plane whose size is symbolic: a terabyte of bytes.
_MOST_CELLS_OF_ANY_PLANE = 2**40


def most_cells(task: Task[Pool], with_padding: bool = False) -> int:
    if not all(isinstance(window.size, int) for window in task.windows):
        return _MOST_CELLS_OF_ANY_PLANE
    is_whole = with_padding or task.op.border
    return math.prod(
        w.size if is_whole or w.is_symbolic else min(w.size, w.length) for w in task.windows
    )


def cells(space: Space, task: Task[Any], with_padding: bool, dtype: str) -> Array:
    """The number of cells in each window, ready to broadcast. A border's cells always count."""
    return reduce(mul, _lines(space, task, with_padding or bool(task.op.border), dtype))


def padding(space: Space, task: Task[Pool], dtype: str) -> Array:
    """The number of padding cells in each window.

    It is added up from its parts, since the difference of two large areas would cancel.
    """
    inside: Array = 1
    outside: Array = 0
    lines = (_lines(space, task, padded, space.widest_integer) for padded in (False, True))
    for within, whole in zip(*lines, strict=True):
        within, beyond = space.cast(within, dtype), space.cast(whole - within, dtype)
        inside, outside = within * inside, (within + beyond) * outside + beyond * inside
    return outside


def _lines(space: Space, task: Task[Any], padded: bool, dtype: str) -> list[Array]:
    """For each axis, how many cells its windows have, ready to broadcast."""
    return [
        space.along(_line(space, window, padded, dtype), axis, len(task.inputs[0].shape))
        for axis, window in zip(task.op.axes, task.windows, strict=True)
    ]


def _line(space: Space, window: Window, padded: bool, dtype: str) -> Array:
    low, high = (-window.before, window.length + window.after) if padded else (0, window.length)
    if not window.is_symbolic:
        counts = window.taps_between(low, high)[1]
        return space.table(counts[:1] if counts.min() == counts.max() else counts, dtype)
    starts = space.arange(window.outputs) * window.stride - window.before
    taps = starts[:, None] + space.arange(window.size) * window.dilation
    counted = space.cast((taps >= low) & (taps < high), space.widest_integer)
    return space.cast(space.xp.sum(counted, axis=1), dtype)
