// Any array seen as (outer, rows, columns, inner), and where the windows lie in it.

// A kernel that is given no second output never uses it.
#if OUTPUTS > 1
#define SECOND_OUTPUT OUTPUT(1)
#else
#define SECOND_OUTPUT OUTPUT(0)
#endif

// Neighbouring items are neighbours in memory: along `inner` with CHANNELS, else along a row.
INLINE Place locate(Index item, const Grid grid) {
    Place at;
    if (CHANNELS) at.inner = split_off(&item, grid.inner);
    at.column = split_off(&item, grid.columns);
    at.row = split_off(&item, grid.rows);
    if (!CHANNELS) at.inner = split_off(&item, grid.inner);
    at.outer = item;
    return at;
}

INLINE Index offset_of(const Place at, const Place strides) {
    return at.outer * strides.outer + at.row * strides.row + at.column * strides.column +
           at.inner * strides.inner;
}

INLINE bool within(Index cell, Index length) { return (UIndex)cell < (UIndex)length; }

// An axis with what the compiler can know of it filled in.
INLINE KernelWindow known(KernelWindow axis, const int size, const int stride, const int dilation) {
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
