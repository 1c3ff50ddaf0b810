"""Where the results of a resampled axis lie among its cells, and how they weigh them."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import gcd
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Integers: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]
#: A number, or an array of any library. Graphs for several lengths compute their own tables.
_Numbers: TypeAlias = Any
#: Turns whole numbers into floats.
_Real: TypeAlias = Callable[[_Numbers], _Numbers]

#: The slope of a cubic at distance 1: Pillow's with antialiasing, and OpenCV's without.
_CUBIC_SLOPES = {True: -0.5, False: -0.75}
#: How far each filter reaches from its centre, in cells, before antialiasing widens it.
_RADII = {"linear": 1, "cubic": 2}
#: Crops have far fewer lengths than shapes, so the tables of so many short axes are kept.
_KEPT_TABLES, _LONGEST_KEPT = 256, 1 << 12
#: Working out a table takes a dozen temporaries of its size, so a long one is made in parts.
_MOST_ROWS_AT_ONCE = 1 << 13


class Table(NamedTuple):
    """Output `o` is the sum over `t` of `weights[o, t]` times the cell `first[o] + t`.

    A cell of weight zero is not read, and need not exist. `first` is a cell, and never falls.
    """

    first: _Integers
    weights: _Floats

    @property
    def cells(self) -> _Integers:
        """The cell of each weight. The output's first stands for one that is not read."""
        taps = np.arange(self.weights.shape[1])
        return self.first[:, None] + np.where(self.weights != 0, taps, 0)


class Part(NamedTuple):
    """Some outputs of an axis of `length` cells, for an input that begins with its `first` cell."""

    length: int
    first: int
    outputs: range


class Spacing(NamedTuple):
    """A rule that takes an axis of any length to `size` results, which cover the same ground."""

    #: A method of `resize`, or one of these for the windows of adaptive pooling: their "mean",
    #: their "sum", or their "cells", which are `widest_window` outputs for each. Or "rounded", the
    #: nearest cell as SciPy finds it in doubles, where a tie may fall either way.
    method: str
    size: int
    antialias: bool = False
    align_corners: bool = False
    #: So many cells at each end of the input are a border, outside the ground that results cover.
    margin: int = 0
    #: For a piece of a larger array.
    part: Part | None = None
    #: For a gradient: the length of the axis to which the transposed weights lead back.
    transposed_to: int | None = None

    def outputs(self, length: int) -> int:
        if self.transposed_to is not None:
            return self.transposed_to
        results = len(self.part.outputs) if self.part else self.size
        return results * self.widest_window(length) if self.method == "cells" else results

    def transposed(self, length: int) -> "Spacing":
        """The rule that leads back to an input of this length."""
        return self._replace(transposed_to=length if self.transposed_to is None else None)

    def widest_window(self, length: int) -> int:
        """The most cells that a window of adaptive pooling has."""
        length = self.part.length if self.part else length
        rest = length % self.size
        return length // self.size + (rest > 0) + (rest > gcd(length, self.size))

    def cells(self, length: int, outputs: range) -> range:
        """The cells that some outputs read."""
        whole, offset, own = self.part or Part(length, 0, range(self.size))
        first, stop = self.reach(whole, np.array([own[outputs[0]], own[outputs[-1]]]))
        start = min(max(int(first[0]), 0), whole - 1)
        return range(start - offset, min(max(int(stop[1]), 1), whole) - offset)

    def most_taps(self, length: int) -> int:
        """A bound on the cells in an output's `reach`, found without comparing the length."""
        if self.method not in _RADII:
            return length // self.size + 2
        return 2 * _RADII[self.method] * (length // self.size + 1 if self.antialias else 1)

    def centres(self, length: _Numbers, outputs: _Numbers) -> tuple[_Numbers, _Numbers]:
        """How far the outputs' centres are from the first cell's, and the length of a cell.

        Both are whole numbers on a finer scale, so that a weight which should be zero is just that.
        """
        if self.align_corners:
            return outputs * (length - 1), _larger(self.size - 1, 1)
        ground, cell = length - 2 * self.margin, 2 * self.size
        return (2 * outputs + 1) * ground - self.size + self.margin * cell, cell

    def reach(
        self, length: _Numbers, outputs: _Numbers, near: _Numbers = 0
    ) -> tuple[_Numbers, _Numbers]:
        """The first cell that each output weighs, and one past its last. They may lie outside.

        Given a cell that is `near` each output, they are right even if the products wrap round.
        """
        if self.method == "rounded":
            first = np.floor(self._positions_in_doubles(length, outputs) + 0.5).astype(np.int64)
            return first, first + 1
        centres, cell = self.centres(length, outputs)
        centres = centres - near * cell
        if self.method == "nearest":
            first = near + _floor(centres + self.size, cell)
            return first, first + 1
        if self.method in _RADII:
            radius = _RADII[self.method] * self._unit(length, cell)
            low, high = centres - radius + cell, centres + radius
        else:
            low, high = centres - length + self.size, centres + length + self.size
        return near + _floor(low, cell), near - _floor(-high, cell)

    def weights(
        self, length: _Numbers, outputs: _Numbers, cells: _Numbers, real: _Real
    ) -> _Numbers:
        """The weights of cells within the outputs' `reach`, up to a factor."""
        centres, cell = self.centres(length, outputs)
        distances, unit = abs(cells * cell - centres), self._unit(length, cell)
        if self.method == "linear":
            return real(unit - distances) / real(unit)
        if self.method == "cubic":
            x, past_one, past_two = (real(distances - n * unit) / real(unit) for n in range(3))
            # Keys's cubic, as products, which keep their precision near its zeros.
            slope, is_near = _CUBIC_SLOPES[self.antialias], real(distances < unit)
            near, far = (slope + 2) * x * x - x - 1, slope * past_two * past_two
            return past_one * (is_near * near + (1 - is_near) * far)
        if self.method == "area":
            return real(length + self.size - _larger(distances, abs(length - self.size)))
        return real(distances >= 0)

    def _positions_in_doubles(self, length: int, outputs: _Numbers) -> _Numbers:
        if self.align_corners:
            return outputs * ((length - 1) / max(self.size - 1, 1))
        return (outputs + 0.5) * (length / self.size) - 0.5

    def _unit(self, length: _Numbers, cell: _Numbers) -> _Numbers:
        """The filter's unit of distance."""
        return _larger(cell, 2 * length) if self.antialias else cell

    def table(self, length: int) -> Table:
        """The weights for an input of this length. They must not be changed."""
        return (_kept_table if max(length, self.size) <= _LONGEST_KEPT else _table)(self, length)


def _table(spacing: Spacing, length: int) -> Table:
    if (back := spacing.transposed_to) is not None:
        return _transposed(spacing._replace(transposed_to=None).table(back), back)
    whole, offset, outputs = spacing.part or Part(length, 0, range(spacing.size))
    if len(outputs) > _MOST_ROWS_AT_ONCE:
        starts = range(0, len(outputs), _MOST_ROWS_AT_ONCE)
        parts = (Part(whole, offset, outputs[n : n + _MOST_ROWS_AT_ONCE]) for n in starts)
        return _joined([_table(spacing._replace(part=part), length) for part in parts])
    numbers = np.arange(outputs.start, outputs.stop, dtype=np.int64)
    first, stop = spacing.reach(whole, numbers)
    cells = first[:, None] + np.arange((stop - first).max())
    if spacing.method == "cells":
        slots = first[:, None] + np.arange(spacing.widest_window(whole))
        chosen = np.minimum(slots, stop[:, None] - 1).ravel()
        return Table(chosen - offset, np.ones((len(chosen), 1)))
    weights = spacing.weights(whole, numbers[:, None], cells, partial(np.asarray, dtype=np.float64))
    weights = np.where(cells < stop[:, None], weights, 0.0)
    # Antialiasing leaves out what lies past an end. Without it, that is a copy of the end's cell.
    if spacing.antialias:
        weights[(cells < 0) | (cells >= whole)] = 0
    first, cells = first.clip(0, whole - 1), cells.clip(0, whole - 1)
    weights = _added_up(numbers[:, None] - outputs.start, cells - first[:, None], weights)
    if spacing.method != "sum":
        weights /= weights.sum(axis=1, keepdims=True)
    return Table(first - offset, weights)


_kept_table = lru_cache(_KEPT_TABLES)(_table)


def _joined(tables: list[Table]) -> Table:
    first = np.concatenate([table.first for table in tables])
    weights, row = np.zeros((len(first), max(table.weights.shape[1] for table in tables))), 0
    for _, rows in tables:
        weights[row : row + len(rows), : rows.shape[1]] = rows
        row += len(rows)
    return Table(first, weights)


def _added_up(rows: _Integers, columns: _Integers, weights: _Floats, height: int = 0) -> _Floats:
    """A matrix of at least that height, in which each weight is added to its row and column."""
    height, width = max(height, int(rows.max()) + 1), int(columns.max()) + 1
    places = (rows * width + columns).ravel()
    sums = np.bincount(places, weights.ravel(), height * width)
    return sums.astype(np.float64, copy=False).reshape(height, width)


def _transposed(table: Table, length: int) -> Table:
    """The table in which each of so many cells weighs the outputs as they weighed it."""
    outputs, taps = np.nonzero(table.weights)
    cells = table.first[outputs] + taps
    first = np.full(length, len(table.first) - 1)
    np.minimum.at(first, cells, outputs)
    first = np.minimum.accumulate(first[::-1])[::-1].copy()
    weights = _added_up(cells, outputs - first[cells], table.weights[outputs, taps], length)
    return Table(first, weights)


def _larger(a: _Numbers, b: _Numbers) -> _Numbers:
    return (a + b + abs(a - b)) // 2


def _floor(a: _Numbers, b: _Numbers) -> _Numbers:
    """`a // b`, which the legacy ONNX exporter would round toward zero."""
    return (a - a % b) // b
