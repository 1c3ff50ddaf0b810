"""Reducing the cells under a footprint, in a few steps for each of its chords."""

import functools

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._backends.array_api.windows import Bundle, Combine
from acl_ops._core.footprints import footprint_of
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task


def trimmed(task: Task[Pool]) -> Task[Pool]:
    """The task without the outer taps that never meet the input, and would only need padding."""
    if task.op.footprint is None or any(window.is_symbolic for window in task.windows):
        return task
    windows = tuple(window.trimmed() for window in task.windows)
    kept = []
    for whole, part in zip(task.windows, windows, strict=True):
        first = (whole.before - part.before) // whole.dilation
        kept.append(slice(first, first + part.size))
    cells = task.op.footprint.cells[tuple(kept)]
    op = task.op.but(footprint=footprint_of(cells))
    return task._replace(op=op, windows=windows) if cells.any() else task


def pad(space: Space, task: Task[Pool], x: Array, value: float) -> Array:
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        x = space.pad(x, axis, *_padding(window), value)
    return x


def _padding(window: Window) -> tuple[int, int]:
    after = window.after if window.is_symbolic else max(window.reach - window.length, 0)
    return max(window.before, 0), after


def reduce(
    space: Space, task: Task[Pool], bundle: Bundle, combine: Combine, *, idempotent: bool
) -> Bundle:
    """Combine the cells under the footprint in row-major order, in arrays that `pad` returned.

    `idempotent` says that repeating a cell is harmless.
    """
    footprint, axes, windows = task.op.footprint, task.op.axes, task.windows
    assert footprint
    chords, last = footprint.chords(), windows[-1]

    def cut(bundle: Bundle, axis: int, first: int, count: int) -> Bundle:
        return tuple(space.cells(x, axis, first, count) for x in bundle)

    # The elements of level `n` cover 2**n neighbouring taps.
    levels, length = [bundle], last.length + sum(_padding(last))
    for level in range(max(chord.length for chord in chords).bit_length() - 1):
        gap = last.dilation << level
        length = length - gap
        levels.append(combine(*(cut(levels[-1], axes[-1], at, length) for at in (0, gap))))

    # Parts are combined pairwise, so that sums do not drift. Entry `n` holds 2**n of them.
    pending: list[Bundle] = []
    for (*others, first), taps in chords:
        for level, start in _covering(taps, idempotent):
            part = levels[level]
            for axis, window, tap in zip(axes, windows, [*others, first + start], strict=True):
                at = tap * window.dilation - min(window.before, 0)
                part = cut(part, axis, at, window.outputs)
            _carry(pending, part, combine)
    return functools.reduce(combine, filter(None, reversed(pending)))


def totals(space: Space, task: Task[Pool], bundle: Bundle, combine: Combine) -> Bundle:
    """As `reduce`, for arrays without padding, in which 0 changes nothing."""
    task = trimmed(task)
    padded = tuple(pad(space, task, x, 0) for x in bundle)
    return reduce(space, task, padded, combine, idempotent=False)


def _covering(taps: int, may_overlap: bool) -> list[tuple[int, int]]:
    """The level and the first tap of each run that makes up a chord."""
    top = taps.bit_length() - 1
    if may_overlap:
        return [(top, start) for start in dict.fromkeys([0, taps - (1 << top)])]
    return [(bit, taps >> bit + 1 << bit + 1) for bit in range(top, -1, -1) if taps >> bit & 1]


def _carry(pending: list[Bundle], part: Bundle, combine: Combine) -> None:
    """Add a later part, as a binary counter adds 1."""
    for place, earlier in enumerate(pending):
        if not earlier:
            pending[place] = part
            return
        part, pending[place] = combine(earlier, part), ()
    pending.append(part)
