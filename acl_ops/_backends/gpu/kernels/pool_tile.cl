// Pooling, dilation and erosion with a small window, in one pass.

INLINE State lift_tap(const uint *words, Index row, Index column, const int lane, const int tap,
                      const Parameters *p, const int way) {
    const Index cell =
        (column + (CHANNELS ? 0 : lane)) * COLUMN_STRIDE - LEFT + tap * COLUMN_DILATION;
    const bool inside = within(row, p->rows.length) & within(cell, p->columns.length);
    const Index index = inside ? row * p->rows.weight + cell * p->columns.weight : NO_INDEX;
    return lift(cell_at(words, lane, tap, way), index);
}

#define CELL_TAP(lane, tap) lift_tap(words, row, at.column, lane, tap, p, way)

INLINE void pool_tile(Results *results, const Source source, const Place at, const Parameters *p,
                      const int way) {
    const int lanes = LANES_OF(way);
    State across[INPUT_ROWS][LANES], middle[INPUT_ROWS][LANES], windows[TILE_ROWS][LANES];

    UNROLLED(r, INPUT_ROWS) if (r < ROWS_UNDER(ROWS_OF(way))) {
        const Index row = at.row * ROW_STRIDE - p->rows.before + r;
        uint words[ROW_WORDS];
        load_row(words, source, at, row, p, way);
        SLIDE_ACROSS(State, merge, ACROSS, CELL_TAP, lanes, way)
        if (CROSS) UNROLLED(lane, LANES) if (lane < lanes) middle[r][lane] = CELL_TAP(lane, 1);
    }
    UNROLLED(lane, LANES) if (lane < lanes) SLIDE_DOWN(State, merge, TILE_WINDOW, ROW_TAP, way)

    const KernelWindow rows = known(p->rows, ROW_SIZE, ROW_STRIDE, ROW_DILATION);
    const KernelWindow columns = known(p->columns, COLUMN_SIZE, COLUMN_STRIDE, COLUMN_DILATION);
    UNROLLED(t, TILE_ROWS) UNROLLED(lane, LANES) if (t < ROWS_OF(way) && lane < lanes) {
        // Windows past the last are not stored, but must not divide by zero.
        const Index row = min(at.row + t, rows.outputs - 1);
        const Index column = min(at.column + (CHANNELS ? 0 : lane), columns.outputs - 1);
        const State window = windows[t][lane];
        pack(results->words[0][t], lane, SIZE(Y), finish(window, row, column, rows, columns));
#if INDICES
        pack(results->words[1][t], lane, SIZE(INDEX), (BITS(INDEX))window.index);
#endif
    }
}

TILE_KERNEL(packed, PACKED_TILE, INDEX, PACKED)
TILE_KERNEL(strided, pool_tile, INDEX, STRIDED)
#if SHIFTS
SHIFTED_KERNEL(shifted, PACKED_TILE, INDEX)
#endif
