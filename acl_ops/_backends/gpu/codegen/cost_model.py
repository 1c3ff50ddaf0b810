"""How long a launch would take with tiles of some shape, and the shape that takes least.

Times are in picoseconds of a whole H200. Only their ratios matter.
"""

from functools import cache, partial
from math import hypot, inf, log2, prod
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.tiling import Cover, Lattice, OversizeError, taps_of
from acl_ops._core import dtypes

_INSTRUCTION = 0.05
#: A byte to or from memory, and one more byte of a sector that a store writes only in part.
_BYTE, _WASTED_BYTE = 0.25, 0.3
#: The first cache serves a warp 128 bytes at a time, whether they are wanted or skipped.
_SPANNED_BYTE = 0.035
#: Each thread waits for memory at least once, and only so many can wait at a time.
_THREAD = 2.6
_LAUNCH = 4e6
#: Fewer threads take no less time than so many.
_FEWEST_THREADS = 2**17
#: Longer code takes seconds to compile, and outgrows the instruction cache.
_MOST_INSTRUCTIONS = 5000
#: With more cells than this at hand, too few threads fit on a multiprocessor.
_MOST_HELD = 128
_LONGEST_TILE = 32
#: Between tiles, each instruction of code this long counts twice: long code takes more registers,
#: and ran up to 1.7 times slower than shorter code that it should have beaten.
_SLOW_LENGTH = 6000


class Paving(NamedTuple):
    lattice: Lattice
    #: One for each axis.
    covers: list[Cover]
    #: Infinite if even the smallest tile is too large.
    time: float


def best_paving(lattice: Lattice) -> Paving:
    """Doubles the side that gains most, until none gains. Raises OversizeError."""
    shares = cache(partial(_share, lattice))

    def estimate(beats: list[int]) -> _Estimate:
        try:
            return _estimate(lattice, [shares(*each) for each in enumerate(beats)])
        except OversizeError:
            return _Estimate(inf, inf)

    beats = [1] * len(lattice.axes)
    least = estimate(beats)
    while True:
        longer = [
            [count << (k == axis) for k, count in enumerate(beats)]
            for axis in lattice.stretchable
            if beats[axis] < _LONGEST_TILE
        ]
        quickest, choice = min(((estimate(each), each) for each in longer), default=(least, beats))
        if quickest.handicapped >= least.handicapped:
            return Paving(lattice, [lattice.cover(*each) for each in enumerate(beats)], least.time)
        least, beats = quickest, choice


class _Estimate(NamedTuple):
    #: What tiles are chosen by.
    handicapped: float
    time: float


class _Share(NamedTuple):
    """One axis's factors in what a thread does, by field."""

    tiles: int
    cells: dict[int, int]
    #: How often its text is computed.
    steps: dict[int, float]
    #: For a slide across the lines: what part of its source a thread holds at a time.
    held: dict[int, float]
    #: The loads or stores, and along the line the bytes from one thread's to the next's.
    moves: dict[int, int]
    spacing: dict[int, int]


def _share(lattice: Lattice, axis: int, beats: int) -> _Share:
    cover, section = lattice.cover(axis, beats), lattice.section
    cells = {place: len(needed) for place, needed in cover.needs.items()}
    share = _Share(cover.tiles, cells, dict(cells), {}, {}, {})
    for place in section.computes:
        if slide := lattice.slide_along(place, axis):
            taps = {tap for at in cover.needs[place] for tap in taps_of(slide, at)}
            if slide.folds:
                shared = cells[place] * log2(len(slide.taps))
                share.steps[place] = max(len(taps) - cells[place], shared)
            share.steps[place] += sum(not cover.is_inside(t, slide.window.length) for t in taps)
            if axis > lattice.line:
                overlap = cells[place] * len(slide.taps) - len(taps)
                share.held[place] = min(overlap + 1, len(slide.taps)) / cells[place]
    for place, access in lattice.accesses.items():
        moved = cover.own.get(place) or cover.needs[place]
        share.moves[place] = 1 if axis < lattice.line and access.channels else len(moved)
        if axis == lattice.line:
            share.moves[place] = len({pack.first for pack in access.packs(moved).values()})
            step = max(at.scale for at in moved) * abs(access.strides[axis])
            share.spacing[place] = step * dtypes.ITEMSIZE[lattice.fields[place].dtype]
    return share


def _estimate(lattice: Lattice, shares: list[_Share]) -> _Estimate:
    fields, section = lattice.fields, lattice.section

    def cells(place: int) -> int:
        return prod(share.cells[place] for share in shares)

    instructions, held = 0.0, 0.0
    varying = set(section.reads)
    for place in section.computes:
        if not varying.isdisjoint(fields[place].sources):
            varying.add(place)
            instructions += fields[place].cost * prod(share.steps[place] for share in shares)
            held += cells(place) * sum(share.held.get(place, 0) for share in shares)

    spanned = wasted = 0.0
    for place in lattice.accesses:
        moves, spacing = prod(s.moves[place] for s in shares), shares[lattice.line].spacing[place]
        size = dtypes.ITEMSIZE[fields[place].dtype]
        instructions += 3 * moves + cells(place) * (size < 4)
        spanned += moves * min(max(spacing, 4), 128)
        if place in section.writes:
            wasted += max(moves * min(spacing, 32) - cells(place) * size, 0)
            held += cells(place) * size / 4
        else:
            held += prod(share.cells[place] for share in shares[: lattice.line + 1])
    if instructions > _MOST_INSTRUCTIONS or held > _MOST_HELD:
        return _Estimate(inf, inf)

    threads = max(prod(share.tiles for share in shares), _FEWEST_THREADS)
    memory = _BYTE * sum(fields[place].nbytes for place in lattice.accesses)
    # These go on at once, but never quite hide each other.
    moving = hypot(
        memory + threads * wasted * _WASTED_BYTE,
        threads * spanned * _SPANNED_BYTE,
        threads * _THREAD,
    )
    computing = threads * instructions * _INSTRUCTION
    handicapped = computing * (1 + instructions / _SLOW_LENGTH)
    return _Estimate(_LAUNCH + hypot(moving, handicapped), _LAUNCH + hypot(moving, computing))
