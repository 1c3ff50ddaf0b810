// Any array seen as (outer, rows, columns, inner).

// A kernel that is given no second output never uses it.
#if OUTPUTS > 1
#define SECOND_OUTPUT OUTPUT(1)
#else
#define SECOND_OUTPUT OUTPUT(0)
#endif

// Neighbouring items are neighbours in memory: along `inner` with CHANNELS, else along a row.
INLINE Dims4 locate(Index item, const Grid grid) {
    Dims4 at;
    if (CHANNELS) at.inner = split_off(&item, grid.inner);
    at.column = split_off(&item, grid.columns);
    at.row = split_off(&item, grid.rows);
    if (!CHANNELS) at.inner = split_off(&item, grid.inner);
    at.outer = item;
    return at;
}

INLINE Index offset_of(const Dims4 at, const Dims4 strides) {
    return at.outer * strides.outer + at.row * strides.row + at.column * strides.column +
           at.inner * strides.inner;
}
