"""Row kernels that find a quantile's position in each window, and the point between its two cells.

_core/positions.py has the terms. The compiler vectorises these loops, except 64-bit divisions.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.quotients cimport off_nodata
from acl_ops._backends.cpu.kernels.vectors cimport Real, Signed as Key, write
from acl_ops._backends.cpu.records.constants cimport BetweenConstants, Kernel, MixConstants

ctypedef fused Count:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline int64_t scaled(
    int64_t number, int32_t parts, int32_t whole, bint is_short, int32_t* remainder
) noexcept nogil:
    """`number * parts // whole`, for `parts` up to `whole`. A short number fits int32."""
    cdef int32_t quotient, rest
    if not is_short:
        remainder[0] = number % whole * parts % whole
        return number // whole * parts + number % whole * parts // whole
    # Doubles are off by one at most. The product wraps, but what it differs by does not.
    quotient = <int32_t>(<double><int32_t>number * parts * (1.0 / whole))
    rest = <int32_t>number * parts - quotient * whole
    remainder[0] = rest + (whole if rest < 0 else 0) - (whole if rest >= whole else 0)
    return quotient - (rest < 0) + (rest >= whole)


cdef void position(const Kernel* kernel, const Row* row, Count* counts) noexcept nogil:
    """From counts to the depths of the lower and upper cells, and to remainders as int32.

    The middle has no target for those. A window without valid cells gets depths of 0.
    """
    cdef int32_t numerator = kernel.constants.position.numerator, remainder
    cdef int32_t denominator = kernel.constants.position.denominator
    cdef Count* lower = <Count*>row.targets[0]
    cdef Count* upper = <Count*>row.targets[1]
    cdef int32_t* remainders = <int32_t*>row.targets[2]
    cdef Py_ssize_t length = row.length, i
    cdef Count gaps
    counts = <Count*>row.sources[0]
    if denominator == 2:
        for i in range(length):
            gaps = counts[i] - (counts[i] != 0)
            lower[i], upper[i] = gaps - (gaps >> 1), gaps >> 1
        return
    for i in range(length):
        gaps = counts[i] - (counts[i] != 0)
        gaps -= <Count>scaled(gaps, numerator, denominator, Count is not uint64_t, &remainder)
        lower[i], upper[i], remainders[i] = gaps, gaps - (remainder != 0), remainder


cdef inline Key off_key(Key nearest, Key down, BetweenConstants asked) noexcept nogil:
    """A rounded key, unless it is that of `nodata`. `down` is the floor before rounding."""
    cdef Key nodata = <Key>asked.nodata
    cdef Key neighbour = down if down < nodata else <Key>(down + 1)
    return neighbour if asked.avoids & (nearest == nodata) else nearest


cdef void halfway(BetweenConstants asked, const Row* row, Key* lows) noexcept nogil:
    cdef Key* highs = <Key*>row.sources[1]
    cdef Key* nearest = <Key*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef Key down, half
    for i in range(length):
        down, half = (lows[i] & highs[i]) + ((lows[i] ^ highs[i]) >> 1), (lows[i] ^ highs[i]) & 1
        nearest[i], lows[i] = off_key(<Key>(down + (half & down)), down, asked), down
        highs[i] = down + half


cdef inline void between_row(
    bint is_uniform, BetweenConstants asked, const Row* row, Key* lows
) noexcept nogil:
    cdef Key* highs = <Key*>row.sources[1]
    cdef int32_t* remainders = <int32_t*>row.sources[2]
    cdef Key* nearest = <Key*>row.targets[0]
    cdef int32_t whole = asked.denominator, parts, rest
    cdef Py_ssize_t length = row.length, i
    cdef uint64_t gap, part
    cdef Key down
    for i in range(length):
        parts = asked.remainder if is_uniform else remainders[i]
        if sizeof(Key) <= 2:
            down = lows[i] + <Key>scaled(highs[i] - lows[i], parts, whole, True, &rest)
        else:
            gap = <uint64_t>highs[i] - <uint64_t>lows[i]
            part = gap % <uint64_t>whole * <uint64_t>parts
            rest, part = part % <uint64_t>whole, part // <uint64_t>whole
            down = lows[i] + <Key>(gap // <uint64_t>whole * <uint64_t>parts + part)
        nearest[i] = off_key(<Key>(down + (rest + <int32_t>(down & 1) > whole - rest)), down, asked)


cdef void between(const Kernel* kernel, const Row* row, Key* lows) noexcept nogil:
    """The point between two integers, rounded half to even.

    At the middle, the two also become its floor and its ceiling, whose mean no float can spoil.
    """
    cdef BetweenConstants asked = kernel.constants.between
    lows = <Key*>row.sources[0]
    if asked.denominator == 2:
        halfway(asked, row, lows)
    elif asked.remainder:
        between_row(True, asked, row, lows)
    else:
        between_row(False, asked, row, lows)


cdef inline void mix_row(
    bint is_uniform, MixConstants asked, const Row* row, Real* lows
) noexcept nogil:
    cdef Real* highs = <Real*>row.sources[1]
    cdef int32_t* remainders = <int32_t*>row.sources[2]
    cdef Real* target = <Real*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef Real whole = <Real>asked.denominator, low, high, mixed
    cdef int32_t parts
    for i in range(length):
        parts, low, high = asked.remainder if is_uniform else remainders[i], lows[i], highs[i]
        mixed = low * (<Real>(asked.denominator - parts) / whole) + high * (<Real>parts / whole)
        # Rounding can take it past either cell, and an infinity times 0 is NaN.
        mixed = low if (mixed < low) | (low == high) else mixed
        write(target + i, off_nodata(high if mixed > high else mixed, asked.avoid))


cdef void mix(const Kernel* kernel, const Row* row, Real* lows) noexcept nogil:
    """The point between two floats."""
    if kernel.constants.mix.remainder:
        mix_row(True, kernel.constants.mix, row, <Real*>row.sources[0])
    else:
        mix_row(False, kernel.constants.mix, row, <Real*>row.sources[0])


KERNELS["positions"] = {
    "position 1": <size_t>position[uint8_t],
    "position 2": <size_t>position[uint16_t],
    "position 4": <size_t>position[uint32_t],
    "position 8": <size_t>position[uint64_t],
    "between 1": <size_t>between[int8_t],
    "between 2": <size_t>between[int16_t],
    "between 4": <size_t>between[int32_t],
    "between 8": <size_t>between[int64_t],
    "mix float32": <size_t>mix[float],
    "mix float64": <size_t>mix[double],
}
