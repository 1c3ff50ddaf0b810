"""Divides two axes into the strips of kernels/weighted/strips.cl."""

from collections.abc import Callable
from typing import NamedTuple

from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands

#: The channels of a strip that cannot take them all, best first. Eight floats fill a sector.
_DEPTHS = (32, 16, 8)
#: A strip's width is a multiple of this where it can be, so that no two strips write to one sector.
_ALIGNED_WIDTH = 8
#: Each strip sums the columns that it shares with its neighbours. To sum every column so many
#: times takes as long as a second pass.
_MOST_REPEATS = 2


class Strip(NamedTuple):
    """The extent of each strip along the last axis and the channels."""

    #: The columns of the result, and those of the input that they read.
    width: int
    span: int
    #: The channels. It is 1 where `inner` is no channels.
    depth: int

    @property
    def threads(self) -> int:
        return max(self.width, self.span) * self.depth


def strip_for(
    operands: VolumeOperands, outputs: int, span_of: Callable[[int], int], group: int
) -> Strip | None:
    """The strip that wastes the fewest threads, or None if two passes are quicker.

    `span_of` gives the most cells that a strip of some width reads, among `outputs` columns.
    """
    channels = operands.inner if operands.channels else 1
    depths = dict.fromkeys(min(depth, channels) for depth in _DEPTHS)
    found = (_widest(outputs, span_of, group // depth, depth) for depth in depths)

    def threads_taken(strip: Strip) -> float:
        count = -(-outputs // strip.width) * -(-channels // strip.depth)
        return count * group / (group // strip.threads)

    best = min(filter(None, found), key=threads_taken, default=None)
    if best is None or outputs / best.width * best.span > _MOST_REPEATS * span_of(outputs):
        return None
    return best


def _widest(outputs: int, span_of: Callable[[int], int], room: int, depth: int) -> Strip | None:
    """The strip that covers the outputs in the fewest pieces, with at most `room` columns."""
    width = min(outputs, room)
    while width and (excess := span_of(width) - room) > 0:
        width -= max(1, excess * width // (excess + room))
    if not width:
        return None
    even = -(-outputs // -(-outputs // width))
    for narrower in -(-even // _ALIGNED_WIDTH) * _ALIGNED_WIDTH, even:
        # A table's span need not fall with the width, since strips then begin elsewhere.
        if narrower <= width and span_of(narrower) <= room:
            return Strip(narrower, span_of(narrower), depth)
    return Strip(width, span_of(width), depth)
