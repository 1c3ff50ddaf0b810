"""Lays out the buffers of one thread."""

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import GUARD_BYTES
from acl_ops._backends.cpu.records.constants import CACHE_LINE, OVERREAD_VECTORS, WIDEST_VECTOR
from acl_ops._backends.cpu.records.structs import STATE_BYTES, Buffer, BufferSeries

#: Past a buffer's contents, a row may start a vector late, and kernels read on from its end.
_SLACK_VECTORS = 1 + OVERREAD_VECTORS
#: The room on each side of an inner program's input, so that one-pass kernels read it in place.
MARGIN = OVERREAD_VECTORS * WIDEST_VECTOR

#: Stands for an unused buffer. In a sanitized build it lies in a guard, so any use is reported.
NO_BUFFER = Buffer(offset=STATE_BYTES, size=0)
_NO_SERIES = BufferSeries(first=NO_BUFFER, count=0, step=0)


class Scratch:
    """Hands out the parts of one thread's scratch memory, one after the other."""

    def __init__(self) -> None:
        self.size = STATE_BYTES + GUARD_BYTES
        #: Each buffer with its slack. Only a sanitized build, which has guards, needs them.
        self.reachable: list[Buffer] = []

    def take(self, size: int) -> Buffer:
        if not size:
            return NO_BUFFER
        offset = self.size
        self.size += _footprint(size)
        if GUARD_BYTES:
            slack = _SLACK_VECTORS * isa.vector_bytes()
            self.reachable.append(Buffer(offset=offset, size=size + slack))
        return Buffer(offset=offset, size=size)

    def take_series(self, size: int, count: int) -> BufferSeries:
        if not count:
            return _NO_SERIES
        buffers = [self.take(size) for _ in range(count)]
        return BufferSeries(first=buffers[0], count=count, step=_footprint(size))


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _footprint(size: int) -> int:
    """The room that a buffer takes.

    Each starts a cache line, so that no aligned vector straddles two.
    """
    return round_up(size, CACHE_LINE) + _SLACK_VECTORS * WIDEST_VECTOR + GUARD_BYTES
