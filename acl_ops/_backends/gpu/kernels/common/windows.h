// Where the windows lie along one axis.

INLINE bool within(Index cell, Index length) { return (UIndex)cell < (UIndex)length; }

// How many taps of a window that begins at `start` come before `cell`.
INLINE Index taps_before(Index cell, Index start, const KernelWindow axis) {
    const Index distance = max(cell - start, (Index)0);
    return min(divide(distance + axis.dilation.value - 1, axis.dilation), axis.size);
}

// How many of an output's taps count in a divisor.
INLINE Index counted_taps(Index output, const KernelWindow axis) {
    const Index start = output * axis.stride - axis.before;
    return taps_before(axis.counted_to, start, axis) - taps_before(axis.counted_from, start, axis);
}

// The two words of a CellBits as one integer.
#define CELL_BITS(cell) ((ULong)(cell)[1] << 32 | (cell)[0])
