"""Networks of minima and maxima, which sort one window or select from several that overlap."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

#: A cell's distance from the first tap of a tile's first window, along each of three axes.
Cell: TypeAlias = tuple[int, ...]
#: The row and the column of a window in its tile.
Window: TypeAlias = tuple[int, int]
#: The cells that some windows hold and the others do not, by those windows, as sorted nodes.
_Classes: TypeAlias = dict[frozenset[Window], list[int]]


def exchanges(count: int) -> Iterator[tuple[int, int]]:
    """The pairs that Batcher's odd-even merge sort compares, without those past `count` keys."""
    for stage in range((count - 1).bit_length()):
        run = 1 << stage
        for gap in (run >> shift for shift in range(stage + 1)):
            for first in range(count - gap):
                is_one_merge = first // (2 * run) == (first + gap) // (2 * run)
                if is_one_merge and first // gap % 2 == (gap < run):
                    yield first, first + gap


class Step(NamedTuple):
    """A node of a network."""

    #: "LOAD", "LESSER" or "GREATER".
    operation: str
    #: The cell that it loads, or the two nodes that it compares.
    operands: tuple[int, ...]


class Choice(NamedTuple):
    """The nodes that hold what is wanted of one window."""

    lower: int
    upper: int
    #: Its greatest cell, which tells whether it holds NaN.
    greatest: int


class Selection(NamedTuple):
    """A network for a tile of windows."""

    #: The nodes that the choices need, each after its operands.
    steps: dict[int, Step]
    choices: dict[Window, Choice]


@lru_cache(maxsize=16)  # A large one takes tens of milliseconds.
def selection(
    taps: tuple[Cell, ...], strides: tuple[int, int], tile: tuple[int, int], lower: int, upper: int
) -> Selection:
    """The network that finds two ranks in each window of a tile.

    The cells that all windows hold are sorted once, and those too far from the ranks to reach them
    are dropped. The tile is then halved, and each half merges in the cells that its own windows
    have in common, down to single windows. That is Sugy's hierarchical tiling, for any footprint.
    """
    windows = [(row, column) for row in range(tile[0]) for column in range(tile[1])]
    holders = defaultdict(set)
    for window in windows:
        down, across = (n * stride for n, stride in zip(window, strides, strict=True))
        for plane, row, column in taps:
            holders[plane, row + down, column + across].add(window)
    network = _Network()
    loads = [(frozenset(own), [network.node("LOAD", *cell)]) for cell, own in holders.items()]
    choices = dict(network.select(windows, loads, _Candidates([], lower, upper, len(taps), None)))
    return Selection(network.needed_for(choices.values()), choices)


class _Candidates(NamedTuple):
    """What is left of the cells that some windows have in common."""

    nodes: list[int]
    #: The ranks that are wanted, among these nodes and the cells to come.
    lower: int
    upper: int
    #: How many cells of each window are still to come.
    to_come: int
    #: The greatest of all cells so far, dropped ones included.
    greatest: int | None


class _Network:
    """Collects nodes. To ask for the same one twice gives the first."""

    def __init__(self) -> None:
        self._numbers: dict[Step, int] = {}

    def node(self, operation: str, *operands: int) -> int:
        return self._numbers.setdefault(Step(operation, operands), len(self._numbers))

    def select(
        self,
        windows: list[Window],
        pieces: Sequence[tuple[frozenset[Window], list[int]]],
        candidates: _Candidates,
    ) -> Iterator[tuple[Window, Choice]]:
        """Choose for some windows. `pieces` are their cells to come, sorted, with their holders."""
        alike = defaultdict(list)
        for holders, nodes in pieces:
            if own := holders.intersection(windows):
                alike[own].append(nodes)
        classes: _Classes = {own: self._merged_all(lists) for own, lists in alike.items()}
        if common := classes.pop(frozenset(windows), None):
            candidates = self._narrowed(candidates, common)
        if len(windows) == 1:
            nodes, lower, upper, _, greatest = candidates
            assert greatest is not None
            yield windows[0], Choice(nodes[lower], nodes[upper], greatest)
            return
        rows, columns = (len(set(each)) for each in zip(*windows, strict=True))
        windows = sorted(windows, key=lambda window: window[columns > rows])
        for half in windows[: len(windows) // 2], windows[len(windows) // 2 :]:
            yield from self.select(half, [*classes.items()], candidates)

    def needed_for(self, choices: Iterable[Choice]) -> dict[int, Step]:
        """The steps that lead to some choices. Each load comes just before its first use."""
        steps, needed = [*self._numbers], {node for choice in choices for node in choice}
        for number in reversed(range(len(steps))):
            if number in needed and steps[number].operation != "LOAD":
                needed.update(steps[number].operands)
        ordered: dict[int, Step] = {}
        for number in sorted(needed):
            if steps[number].operation != "LOAD":
                ordered |= {node: steps[node] for node in (*steps[number].operands, number)}
        return ordered | {number: steps[number] for number in needed}

    def _narrowed(self, candidates: _Candidates, more: list[int]) -> _Candidates:
        """The candidates with more cells, less those that cannot end up at the wanted ranks."""
        nodes, lower, upper, to_come, greatest = candidates
        greatest = more[-1] if greatest is None else self.node("GREATER", greatest, more[-1])
        to_come -= len(more)
        dropped = max(lower - to_come, 0)
        nodes = self._merged(nodes, more)[dropped : upper + 1]
        return _Candidates(nodes, lower - dropped, upper - dropped, to_come, greatest)

    def _merged_all(self, lists: list[list[int]]) -> list[int]:
        """Merge sorted lists, always the two shortest."""
        while len(lists) > 1:
            first, second, *others = sorted(lists, key=len)
            lists = [*others, self._merged(first, second)]
        return lists[0]

    def _merged(self, a: list[int], b: list[int]) -> list[int]:
        """Batcher's odd-even merge, of any two lengths."""
        if not (a and b):
            return a or b
        if len(a) == len(b) == 1:
            return self._exchanged(*a, *b)
        (least, *evens), odds = self._merged(a[::2], b[::2]), self._merged(a[1::2], b[1::2])
        pairs = [node for pair in zip(evens, odds, strict=False) for node in self._exchanged(*pair)]
        return [least, *pairs, *evens[len(odds) :], *odds[len(evens) :]]

    def _exchanged(self, a: int, b: int) -> list[int]:
        return [self.node(operation, min(a, b), max(a, b)) for operation in ("LESSER", "GREATER")]
