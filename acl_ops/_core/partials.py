"""A Summary of windows whose cells lie in several pieces of the array."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes, masks
from acl_ops._core.geometry import index_weights
from acl_ops._core.op import Holes, Summary
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pieces import Piece, crop
from acl_ops._core.pipeline.pooling import Reduce
from acl_ops._core.statistics import COUNT, SUM, Mergeable, Partial, Statistic, widest_integer
from acl_ops._core.task import Arrays, Task

_Array: TypeAlias = NDArray[Any]
#: Runs a task on NumPy arrays, which follow it as arguments.
RunTask: TypeAlias = Callable[..., Arrays]


class _TaskSample:
    """The `Sample` that a back end takes of a NumPy array."""

    def __init__(
        self, task: Task[Any], x: _Array, mask: _Array | None, run: RunTask, widest_float: str
    ) -> None:
        op, nodata = task.op, task.op.holes.nodata
        self.source, self.widest_float = task.inputs[0].dtype, widest_float
        self.results = [y.dtype for y in task.outputs[: 1 + op.indices]]
        self._task, self._run, self._arrays = task, run, (x,) if mask is None else (x, mask)
        # Only the whole window can have too few cells.
        holes = Holes() if nodata is None else Holes(nodata, min_count=1)
        self._op = op.but(holes=holes, masked=mask is not None, count_padding=False, ddof=0)
        if self._op.has_missing_cells:
            (self.counts,) = self._take(COUNT, "int64")
        else:
            counts = _area(task, [window.input_counts() for window in task.windows])
            self.counts = np.broadcast_to(counts, task.outputs[0].shape)

    def reduce(self, statistic: Statistic, *results: str) -> Arrays:
        values, *indices = self._take(statistic, *results)
        values[self.counts == 0] = 0
        return values, *indices

    def mean_residues(self, means: _Array) -> _Array:
        if self.source in dtypes.FLOATS:
            return self._float_residues(means)
        # The sum and the product may wrap, but what they differ by is small.
        (total,) = self.reduce(SUM, widest_integer(self.source))
        whole = np.floor(means)
        high, low = (half.astype(np.int64) for half in np.divmod(whole, 2.0**32))
        lacking = total.astype(np.int64) - self.counts * ((high << 32) + low)
        counts = np.maximum(self.counts, 1)
        quotient, remainder = np.divmod(lacking, counts)
        return np.asarray((quotient - (means - whole)) + remainder / counts)

    def _float_residues(self, means: _Array) -> _Array:
        x, *mask = self._arrays
        is_valid = ~mask[0].astype(bool) if mask else np.True_
        is_valid = is_valid & ((x == x) | (not self._op.omit_nan))
        if (nodata := self._op.holes.nodata) is not None:
            is_valid = is_valid & (x != x.dtype.type(nodata))
        cells = np.where(is_valid, x, np.zeros((), x.dtype))
        # Where cells are close, sums of half their bits are exact. The unit keeps those finite.
        unit = 2.0**64 if np.nanmax(abs(means)) > 2.0**900 else 1
        lacking = 0
        for part, own in zip(_halves(cells, unit), _halves(means, unit), strict=True):
            lacking = lacking + (self._exact_sums(part) - self.counts * own)
        return np.asarray(lacking / np.maximum(self.counts, 1) * unit)

    def _exact_sums(self, cells: _Array) -> _Array:
        """The sums over the task's windows, of doubles that are all valid."""
        for axis, window in zip(self._op.axes, self._task.windows, strict=True):
            firsts, counts = window.taps_between(0, window.length)
            # Every other range lies between two windows. A last cell lets one end with the axis.
            edges = np.stack([firsts, firsts + counts], axis=1).ravel()
            padded = np.concatenate([cells, cells.take([0], axis)], axis)
            cells = np.add.reduceat(padded, edges, axis).take(range(0, len(edges), 2), axis)
        return cells

    def _take(self, statistic: Statistic, *results: str) -> Arrays:
        op = self._op.but(statistic=statistic, dtype=results[0], indices=len(results) > 1)
        outputs = tuple(Operand(self._task.outputs[0].shape, dtype) for dtype in results)
        step = Task(op, self._task.inputs[:1], outputs, self._task.windows)
        return self._run(step.with_mask() if op.masked else step, *self._arrays)[: len(results)]


def _halves(x: _Array, unit: float) -> tuple[_Array, _Array]:
    """Two doubles of at most 27 significant bits each, whose sum is `x / unit`."""
    scaled = x.astype(np.float64) / unit
    high = (scaled.view(np.int64) & -(1 << 27)).view(np.float64)
    return high, scaled - high


class Patch(NamedTuple):
    """A Partial for some of a task's outputs: a range of them along each of its axes."""

    partial: Partial
    outputs: tuple[range, ...]

    def part(self, op: Summary, outputs: Sequence[range]) -> "Patch":
        kept = [
            range(wanted.start - own.start, wanted.stop - own.start)
            for wanted, own in zip(outputs, self.outputs, strict=True)
        ]
        cropped = Partial.combined(lambda x: crop(x, op.axes, kept), self.partial)
        return Patch(cropped, tuple(outputs))


def can_merge(task: Task[Any]) -> bool:
    """Whether a task's results can be put together from pieces without halos."""
    op = task.op
    return (
        isinstance(op, Reduce)
        and isinstance(op.statistic, Mergeable)
        and not (op.border or op.footprint or op.holes.keep)
        and all(window.span == window.size for window in task.windows)
    )


def measure(
    piece: Piece, x: _Array, mask: _Array | None, run: RunTask, widest_float: str = "float64"
) -> Patch:
    """Reduce the cells of one piece, which need not hold whole windows."""
    task, op = piece.task, piece.task.op
    sample = _TaskSample(task, x, mask, run, widest_float)
    with np.errstate(all="ignore"):
        value, details = op.statistic.measure(sample)
    present = np.broadcast_to(True, value.shape)
    if mask is not None and masks.leaves_nan_unmasked(op):
        hidden, *first = run(masks.all_masked(task, *sample.results[1:]), mask)
        present = ~hidden
        details = (np.where(sample.counts == 0, first[0], details[0]),) if first else details
    details = (piece.whole_indices(details[0]),) if op.indices else details
    outputs = tuple(stretch.outputs for stretch in piece.stretches)
    return Patch(Partial(sample.counts, value, details, present), outputs)


def merge(op: Summary, number: int, patches: Sequence[Patch]) -> Patch:
    """Merge neighbours along `op.axes[number]`, pairwise so that sums do not drift."""
    if len(patches) == 1:
        return patches[0]
    middle = len(patches) // 2
    a, b = merge(op, number, patches[:middle]), merge(op, number, patches[middle:])
    first, second = a.outputs[number], b.outputs[number]

    def part(patch: Patch, start: int, stop: int) -> Partial:
        return patch.part(op, replaced(patch.outputs, [number], [range(start, stop)])).partial

    shared = part(a, second.start, first.stop), part(b, second.start, first.stop)
    runs = (
        part(a, first.start, second.start),
        _joined(op.statistic, *shared),
        part(b, first.stop, second.stop),
    )
    joined = Partial.combined(lambda *each: np.concatenate(each, op.axes[number]), *runs)
    return Patch(joined, replaced(a.outputs, [number], [range(first.start, second.stop)]))


def _joined(statistic: Statistic, a: Partial, b: Partial) -> Partial:
    assert isinstance(statistic, Mergeable)
    with np.errstate(all="ignore"):
        return Partial(a.cells + b.cells, *statistic.merge(a, b), a.present | b.present)


def finish(task: Task[Any], partial: Partial) -> Arrays:
    """The results as a back end has them, for a task on all the cells that indices count."""
    op, dtype, padding = task.op, task.outputs[0].dtype, -task.op.ddof
    if op.count_padding:
        inside = [window.input_counts() for window in task.windows]
        padded = [n + w.padding_counts() for n, w in zip(inside, task.windows, strict=True)]
        padding = _area(task, padded) - _area(task, inside)
    with np.errstate(all="ignore"):
        results = [op.statistic.finish(partial, dtype, padding)]
        if neighbours := op.neighbours_of_filler(dtype):
            below, nodata, above = np.array([neighbours[0], op.holes.filler, neighbours[1]], dtype)
            moved = np.where(op.statistic.unrounded(partial, padding) < nodata, below, above)
            results[0] = np.where(results[0] == nodata, moved, results[0])
    missing = partial.cells < op.least_count
    if missing.any():
        results[0] = np.where(missing, np.array(op.filler(dtype), results[0].dtype), results[0])
    if masks.leaves_nan_unmasked(op):
        missing = ~partial.present
    if op.indices:
        pairs = zip(task.windows, index_weights(task.windows, "int64"), strict=True)
        firsts = [window.taps_between(0, window.length)[0] * weight for window, weight in pairs]
        results.append(np.where(missing, sum(_along_axes(task, firsts)), partial.details[0]))
    return (*results, missing) if op.masked else tuple(results)


def _area(task: Task[Any], counts: Sequence[_Array]) -> Any:
    """The outer product of a count for each window."""
    return math.prod(_along_axes(task, counts))


def _along_axes(task: Task[Any], lines: Sequence[_Array]) -> list[Any]:
    ones = [1] * len(task.outputs[0].shape)
    pairs = zip(lines, task.op.axes, strict=True)
    return [line.reshape(replaced(ones, [axis], [-1])) for line, axis in pairs]
