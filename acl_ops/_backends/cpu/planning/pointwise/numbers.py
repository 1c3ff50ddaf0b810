"""The numbers of a pipeline's formulas. They change from call to call, and its plan does not."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from acl_ops._backends.cpu.records.constants import WIDEST_VECTOR
from acl_ops._core import dtypes

#: A function that computes one of a formula's numbers from a call's `Fused.numbers`.
Number: TypeAlias = Callable[[Sequence[float]], float]
#: Twice the share by which rounding a root to float32 can move its square.
_ROOT_SLACK = 2.0**-22


class Entry(NamedTuple):
    """Where the table has a vector with one number in every lane."""

    offset: int


class Table:
    """The numbers that formulas read, each as a vector. It lies in the job's temporary."""

    def __init__(self) -> None:
        self._entries: list[tuple[Number, str]] = []

    @property
    def size(self) -> int:
        """The table's bytes.

        It is never 0, so that a job always has the temporary that formulas point at.
        """
        return max(len(self._entries), 1) * WIDEST_VECTOR

    def add(self, number: Number, lane: str) -> Entry:
        self._entries.append((number, lane))
        return Entry((len(self._entries) - 1) * WIDEST_VECTOR)

    def filled(self, numbers: Sequence[float]) -> bytes:
        lanes = (dtypes.bytes_of(number(numbers), lane) for number, lane in self._entries)
        return b"".join(lane * (WIDEST_VECTOR // len(lane)) for lane in lanes)


def ends_of(comparison: str, number: Number, lane: str, root: str | None = None) -> list[Number]:
    """The least and the greatest integer of a lane for which `x <comparison> number` holds.

    With a `root`, it is x's square root in that dtype that is compared.
    """
    return [partial(_end, comparison, number, lane, root, side) for side in (0, 1)]


def _end(
    comparison: str, number: Number, lane: str, root: str | None, side: int, given: Sequence[float]
) -> int:
    """The lower (`side` 0) or upper end of `ends_of`. An empty range has them reversed."""
    low, high = dtypes.integer_range(lane)
    if not math.isnan(limit := number(given)):
        limit = min(max(limit, low - 1), high + 1)
        below, above = (
            _squares_about(limit, root) if root else (math.floor(limit), math.ceil(limit))
        )
        first, last = {
            "less": (low, above - 1),
            "less_equal": (low, below),
            "greater": (below + 1, high),
            "greater_equal": (above, high),
            "equal": (above, below),
        }[comparison]
        if (ends := (max(first, low), min(last, high)))[0] <= ends[1]:
            return ends[side]
    return (high, low)[side]


def _squares_about(limit: float, dtype: str) -> tuple[int, int]:
    """The last integer whose rounded root is at most the limit, and the first with at least it."""
    square = max(limit, 0) ** 2
    near = range(math.floor(square * (1 - _ROOT_SLACK)), math.ceil(square * (1 + _ROOT_SLACK)) + 1)

    def root(n: int) -> float:
        return dtypes.nearest(math.sqrt(n), dtype)

    below, above = (
        near.start + find(near, limit, key=root) for find in (bisect_right, bisect_left)
    )
    return below - 1, above
