// Where the windows lie along one axis.

INLINE bool within(Index cell, Index length) { return (UIndex)cell < (UIndex)length; }

// A window with constants for its geometry, so that the compiler can fold them.
INLINE KernelWindow with_geometry(KernelWindow axis, const int size, const int stride,
                                  const int dilation) {
    const Divisor one = {1, 0, 0};
    axis.size = size, axis.stride = stride;
    if (dilation == 1) axis.dilation = one;
    return axis;
}

// How many taps of a window that begins at `start` come before `cell`.
INLINE Index taps_before(Index cell, Index start, const KernelWindow axis) {
    const Index distance = max(cell - start, (Index)0);
    return min(divide(distance + axis.dilation.value - 1, axis.dilation), axis.size);
}

// How many of an output's taps lie in [from, to).
INLINE Index taps_among(Index from, Index to, Index output, const KernelWindow axis) {
    const Index start = output * axis.stride - axis.before;
    return taps_before(to, start, axis) - taps_before(from, start, axis);
}

INLINE Index counted_taps(Index output, const KernelWindow axis) {
    return taps_among(axis.counted_from, axis.counted_to, output, axis);
}

// The two words of a CellBits as one integer.
#define CELL_BITS(cell) ((ULong)(cell)[1] << 32 | (cell)[0])
