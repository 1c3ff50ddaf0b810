"""The numbers of a pipeline's formulas. They change from call to call, and its plan does not."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from acl_ops._backends.cpu.drivers.structs import WIDEST_VECTOR
from acl_ops._core import dtypes

#: Takes `Fused.numbers`.
Number: TypeAlias = Callable[[Sequence[float]], float]


class Entry(NamedTuple):
    """Where the table has a vector with one number in every lane."""

    offset: int


class Table:
    def __init__(self) -> None:
        self._entries: list[tuple[Number, str]] = []

    @property
    def size(self) -> int:
        """Never 0, so that a job always has the temporary that formulas point at."""
        return max(len(self._entries), 1) * WIDEST_VECTOR

    def add(self, number: Number, lane: str) -> Entry:
        self._entries.append((number, lane))
        return Entry((len(self._entries) - 1) * WIDEST_VECTOR)

    def filled(self, numbers: Sequence[float]) -> bytes:
        lanes = (dtypes.bytes_of(number(numbers), lane) for number, lane in self._entries)
        return b"".join(lane * (WIDEST_VECTOR // len(lane)) for lane in lanes)


def ends_of(comparison: str, number: Number, lane: str) -> list[Number]:
    """The least and the greatest integer of a lane for which `x <comparison> number` holds."""
    return [partial(_end, comparison, number, lane, side) for side in (0, 1)]


def _end(comparison: str, number: Number, lane: str, side: int, numbers: Sequence[float]) -> int:
    low, high = dtypes.integer_range(lane)
    if not math.isnan(limit := number(numbers)):
        limit = min(max(limit, low - 1), high + 1)
        below, above = math.floor(limit), math.ceil(limit)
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
