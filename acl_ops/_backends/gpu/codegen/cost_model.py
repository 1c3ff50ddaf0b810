"""Estimates how long a launch takes with tiles of some shape, and finds the quickest shape.

Times are in picoseconds of a whole H200. Only their ratios matter.
"""

from functools import cache, partial
from math import hypot, inf, log2, prod
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.tiling import AxisTiling, IterationSpace, OversizeError, taps_of
from acl_ops._core import dtypes

#: The time of one instruction of one thread.
_INSTRUCTION = 0.05
#: The time of a byte to or from memory, and of a byte that a store skips in a sector it writes.
_BYTE, _WASTED_BYTE = 0.25, 0.3
#: The time of a byte that a load spans. The first cache serves a warp 128 bytes at a time, whether
#: they are wanted or skipped.
_SPANNED_BYTE = 0.035
#: The time of a thread. Each waits for memory at least once, and only so many can wait at a time.
_THREAD = 2.6
#: The time of a launch, whatever it does.
_LAUNCH = 4e6
#: Fewer threads take no less time than so many.
_FEWEST_THREADS = 2**17
#: Longer code takes seconds to compile, and outgrows the instruction cache.
_MOST_INSTRUCTIONS = 5000
#: With more cells than this at hand, too few threads fit on a multiprocessor.
_MOST_HELD = 128
#: The most periods in a tile along one axis, which bounds the search.
_LONGEST_TILE = 32
#: When tiles are compared, each instruction of code this long counts twice. Long code takes more
#: registers, and ran up to 1.7 times slower than shorter code that it should have beaten.
_SLOW_LENGTH = 6000


class TileChoice(NamedTuple):
    """The tiles of one launch, and the time that it is estimated to take."""

    space: IterationSpace
    #: One for each axis of the space.
    tilings: list[AxisTiling]
    #: Infinite if even the smallest tile is too large.
    time: float


def best_tile(space: IterationSpace) -> TileChoice:
    """Find a launch's tile by doubling the side that gains most, until none gains.

    Raises OversizeError if even the smallest tile needs too many cells.
    """
    axis_costs = cache(partial(_axis_cost, space))

    def estimate(periods: list[int]) -> _Estimate:
        try:
            return _estimate(space, [axis_costs(*each) for each in enumerate(periods)])
        except OversizeError:
            return _Estimate(inf, inf)

    periods = [1] * len(space.axes)
    least = estimate(periods)
    while True:
        longer = [
            [count << (k == axis) for k, count in enumerate(periods)]
            for axis in space.stretchable
            if periods[axis] < _LONGEST_TILE
        ]
        quickest, best = min(((estimate(each), each) for each in longer), default=(least, periods))
        if quickest.penalised >= least.penalised:
            return TileChoice(
                space, [space.tiling(*each) for each in enumerate(periods)], least.time
            )
        least, periods = quickest, best


class _Estimate(NamedTuple):
    #: The time with a penalty for long code, by which tiles are chosen.
    penalised: float
    time: float


class _AxisCost(NamedTuple):
    """One axis's factors in the work of a thread. Each dict is by node."""

    tiles: int
    #: How many of the field's cells a thread needs.
    cells: dict[int, int]
    #: How often the field's text is computed.
    steps: dict[int, float]
    #: For a slide across the lines: what part of its source a thread holds at a time.
    held: dict[int, float]
    #: The number of loads or stores.
    moves: dict[int, int]
    #: Along the line, the bytes from one thread's cells to the next thread's.
    spacing: dict[int, int]


def _axis_cost(space: IterationSpace, axis: int, periods: int) -> _AxisCost:
    tiling, group = space.tiling(axis, periods), space.group
    cells = {node: len(needed) for node, needed in tiling.needs.items()}
    factors = _AxisCost(tiling.tiles, cells, dict(cells), {}, {}, {})
    for node in group.computes:
        if slide := space.slide_along(node, axis):
            taps = {tap for at in tiling.needs[node] for tap in taps_of(slide, at)}
            if slide.folds:
                shared = cells[node] * log2(len(slide.taps))
                factors.steps[node] = max(len(taps) - cells[node], shared)
            factors.steps[node] += sum(not tiling.is_inside(t, slide.window.length) for t in taps)
            if axis > space.line:
                overlap = cells[node] * len(slide.taps) - len(taps)
                factors.held[node] = min(overlap + 1, len(slide.taps)) / cells[node]
    for node, storage in space.storage.items():
        moved = tiling.own.get(node) or tiling.needs[node]
        factors.moves[node] = 1 if axis < space.line and storage.channels else len(moved)
        if axis == space.line:
            factors.moves[node] = len({pack.first for pack in storage.packs(moved).values()})
            step = max(at.scale for at in moved) * abs(storage.strides[axis])
            factors.spacing[node] = step * dtypes.ITEMSIZE[space.fields[node].dtype]
    return factors


def _estimate(space: IterationSpace, axis_costs: list[_AxisCost]) -> _Estimate:
    """The time of a launch, from the factors of all its axes."""
    fields, group = space.fields, space.group

    def cells(node: int) -> int:
        return prod(factors.cells[node] for factors in axis_costs)

    instructions, held = 0.0, 0.0
    varying = set(group.reads)
    for node in group.computes:
        if not varying.isdisjoint(fields[node].sources):
            varying.add(node)
            instructions += fields[node].cost * prod(factors.steps[node] for factors in axis_costs)
            held += cells(node) * sum(factors.held.get(node, 0) for factors in axis_costs)

    spanned = wasted = 0.0
    for node in space.storage:
        moves = prod(s.moves[node] for s in axis_costs)
        spacing = axis_costs[space.line].spacing[node]
        size = dtypes.ITEMSIZE[fields[node].dtype]
        # A load or store comes with its address, and narrow cells must be packed or unpacked.
        instructions += 3 * moves + cells(node) * (size < 4)
        # A load spans 4 to 128 bytes, and a store can waste up to a sector of 32.
        spanned += moves * min(max(spacing, 4), 128)
        if node in group.writes:
            wasted += max(moves * min(spacing, 32) - cells(node) * size, 0)
            held += cells(node) * size / 4
        else:
            held += prod(factors.cells[node] for factors in axis_costs[: space.line + 1])
    if instructions > _MOST_INSTRUCTIONS or held > _MOST_HELD:
        return _Estimate(inf, inf)

    threads = max(prod(factors.tiles for factors in axis_costs), _FEWEST_THREADS)
    memory = _BYTE * sum(fields[node].nbytes for node in space.storage)
    # These costs overlap in time, but never quite hide each other.
    moving = hypot(
        memory + threads * wasted * _WASTED_BYTE,
        threads * spanned * _SPANNED_BYTE,
        threads * _THREAD,
    )
    computing = threads * instructions * _INSTRUCTION
    penalised = computing * (1 + instructions / _SLOW_LENGTH)
    return _Estimate(_LAUNCH + hypot(moving, penalised), _LAUNCH + hypot(moving, computing))
