"""Where the results of a resampled axis lie among its cells, and how they weigh them."""

from collections.abc import Callable
from functools import lru_cache
from math import gcd
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Integers: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

#: The slope of a cubic at distance 1: Pillow's with antialiasing, and OpenCV's without.
_CUBIC_SLOPES = {True: -0.5, False: -0.75}
#: How far each filter reaches from its centre, in cells, before antialiasing widens it.
_RADII = {"linear": 1, "cubic": 2}
#: Crops have far fewer lengths than shapes, so the tables of so many short axes are kept.
_KEPT_TABLES, _LONGEST_KEPT = 256, 1 << 12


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
    #: their "sum", or their "cells", which are `widest_window` outputs for each.
    method: str
    size: int
    antialias: bool = False
    align_corners: bool = False
    #: For a piece of a larger array.
    part: Part | None = None
    #: For a gradient: the length of the axis to which the transposed weights lead back.
    transposed_to: int | None = None

    def outputs(self, length: int) -> int:
        if self.transposed_to is not None:
            return self.transposed_to
        results = len(self.part.outputs) if self.part else self.size
        return results * self.widest_window(length) if self.method == "cells" else results

    def widest_window(self, length: int) -> int:
        """The most cells that a window of adaptive pooling has."""
        length = self.part.length if self.part else length
        rest = length % self.size
        return length // self.size + (rest > 0) + (rest > gcd(length, self.size))

    def cells(self, length: int, outputs: range) -> range:
        """The cells that some outputs read."""
        whole, offset, own = self.part or Part(length, 0, range(self.size))
        first, stop = _reach(self, whole, np.array([own[outputs[0]], own[outputs[-1]]]))
        start = min(max(int(first[0]), 0), whole - 1)
        return range(start - offset, min(max(int(stop[1]), 1), whole) - offset)

    def table(self, length: int) -> Table:
        """The weights for an input of this length. They must not be changed."""
        return (_kept_table if max(length, self.size) <= _LONGEST_KEPT else _table)(self, length)


def _table(spacing: Spacing, length: int) -> Table:
    if (back := spacing.transposed_to) is not None:
        return _transposed(spacing._replace(transposed_to=None).table(back), back)
    whole, offset, outputs = spacing.part or Part(length, 0, range(spacing.size))
    numbers = np.arange(outputs.start, outputs.stop, dtype=np.int64)
    first, stop = _reach(spacing, whole, numbers)
    cells = first[:, None] + np.arange((stop - first).max())
    if spacing.method == "cells":
        slots = first[:, None] + np.arange(spacing.widest_window(whole))
        chosen = np.minimum(slots, stop[:, None] - 1).ravel()
        return Table(chosen - offset, np.ones((len(chosen), 1)))
    weigh = _WEIGHTS.get(spacing.method)
    weights = weigh(spacing, whole, numbers[:, None], cells) if weigh else np.ones(cells.shape)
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


def _reach(spacing: Spacing, length: int, outputs: _Integers) -> tuple[_Integers, _Integers]:
    """The first cell that each output weighs, and one past its last. They may lie outside."""
    if spacing.method == "nearest":
        first = (2 * outputs + 1) * length // (2 * spacing.size)
        return first, first + 1
    if spacing.method not in _RADII:
        return outputs * length // spacing.size, -(-(outputs + 1) * length // spacing.size)
    centres, cell, unit = _centres(spacing, length, outputs)
    radius = _RADII[spacing.method] * unit
    return (centres - radius) // cell + 1, -(-(centres + radius) // cell)


def _centres(spacing: Spacing, length: int, outputs: _Integers) -> tuple[_Integers, int, int]:
    """Returns the outputs' centres, the length of a cell, and the filter's unit of distance.

    All are whole numbers on a finer scale, so that a weight which should be zero is exactly that.
    """
    if spacing.align_corners:
        cell = max(spacing.size - 1, 1)
        return outputs * (length - 1), cell, cell
    cell = 2 * spacing.size
    unit = max(cell, 2 * length) if spacing.antialias else cell
    return (2 * outputs + 1) * length - spacing.size, cell, unit


def _linear(spacing: Spacing, length: int, outputs: _Integers, cells: _Integers) -> _Floats:
    centres, cell, unit = _centres(spacing, length, outputs)
    return np.asarray((unit - abs(cells * cell - centres)) / unit)


def _cubic(spacing: Spacing, length: int, outputs: _Integers, cells: _Integers) -> _Floats:
    """Keys's cubic, as products, which keep their precision near its zeros."""
    centres, cell, unit = _centres(spacing, length, outputs)
    distances, slope = abs(cells * cell - centres), _CUBIC_SLOPES[spacing.antialias]
    x, past_one, past_two = ((distances - units * unit) / unit for units in range(3))
    return past_one * np.where(x < 1, (slope + 2) * x * x - x - 1, slope * past_two * past_two)


def _area(spacing: Spacing, length: int, outputs: _Integers, cells: _Integers) -> _Floats:
    starts = np.maximum(outputs * length, cells * spacing.size)
    stops = np.minimum((outputs + 1) * length, (cells + 1) * spacing.size)
    return (stops - starts).astype(np.float64)


#: The weights of some cells in some outputs, up to a factor. Other methods weigh all cells alike.
_WEIGHTS: dict[str, Callable[[Spacing, int, _Integers, _Integers], _Floats]] = {
    "linear": _linear,
    "cubic": _cubic,
    "area": _area,
}
