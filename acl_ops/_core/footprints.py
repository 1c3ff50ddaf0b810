"""Which cells of a box a window holds."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.geometry import Border


class Chord(NamedTuple):
    """A run of a footprint's cells that are neighbours along the last axis."""

    first: tuple[int, ...]
    length: int


class Footprint(NamedTuple):
    shape: tuple[int, ...]
    #: A bit for each cell, in row-major order. Unlike an array, this hashes and prints whole.
    bits: bytes

    @property
    def cells(self) -> NDArray[np.bool_]:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=prod(self.shape))
        return bits.view(np.bool_).reshape(self.shape)

    @property
    def is_box(self) -> bool:
        return self == box(self.shape)

    @property
    def taps(self) -> int:
        """How many cells it holds."""
        return int.from_bytes(self.bits).bit_count()

    def can_miss(self, anchor: Sequence[int], lengths: Sequence[int | None]) -> bool:
        """Whether it meets no cell of an array, with its `anchor` on one of them.

        A length of None is an axis without ends.
        """
        met = self.cells.astype(np.int32)
        for axis, (own, length) in enumerate(zip(anchor, lengths, strict=True)):
            side = self.shape[axis]
            # Positions further than a side from both ends are all alike.
            length = min(length, 2 * side) if length is not None else None
            firsts = np.zeros(1, int) if length is None else own - np.arange(length)
            totals = np.insert(met.cumsum(axis), 0, 0, axis)
            ends = (np.clip(firsts + more, 0, side) for more in (length or side, 0))
            met = np.subtract(*(totals.take(end, axis) for end in ends))
        return not met.all()

    def reflected(self) -> "Footprint":
        return footprint_of(np.flip(self.cells))

    def folded(self, axis: int, before: int, length: int, border: Border) -> "Footprint":
        """A footprint that meets the same cells of a short axis, and reaches `length` either way.

        `before` is how far this one reaches before its own cell. Taps that meet the same cell from
        every position become one: all those beyond an edge, or those a border's period apart.
        """
        old, new = np.arange(self.shape[axis]) - before, np.arange(-length, length + 1)
        periods = {"wrap": length, "mirror": max(2 * length - 2, 1), "reflect": 2 * length}
        if period := periods.get(border.mode):
            old, new = old % period, new % period
        else:
            old = np.clip(old, -length, length)
        cells = self.cells
        merged = [cells.compress(old == offset, axis).any(axis) for offset in new]
        return footprint_of(np.stack(merged, axis))

    def chords(self) -> list[Chord]:
        """The footprint's chords, in row-major order."""
        edges = np.argwhere(np.diff(self.cells, prepend=False, append=False)).tolist()
        pairs = zip(edges[::2], edges[1::2], strict=True)
        return [Chord(tuple(first), stop[-1] - first[-1]) for first, stop in pairs]


def footprint_of(cells: NDArray[Any]) -> Footprint:
    return Footprint(cells.shape, np.packbits(cells != 0, axis=None).tobytes())


def box(shape: tuple[int, ...]) -> Footprint:
    return footprint_of(np.ones(shape, np.bool_))


SQUARE = Footprint((3, 3), bytes([0b111_111_11, 0b1_0000000]))
CROSS = Footprint((3, 3), bytes([0b010_111_01, 0b0_0000000]))
