// Pooling, dilation and erosion with a small window, in one pass.

// The position of one of a tile's windows. Those past the last are not stored, but must not divide
// by zero, so the last stands in for them.
INLINE Dims5 window_in_tile(Dims5 at, const int t, const int lane, const KernelArgs *args) {
    at.cells[1] = min(at.cells[1] + t, ROW_AXIS.outputs - 1);
    at.cells[2] = min(at.cells[2] + (CHANNELS ? 0 : lane), COLUMN_AXIS.outputs - 1);
    at.inner += CHANNELS ? lane : 0;
    return at;
}

// What a cell adds to an index along one axis. Outside the image that makes the index NO_INDEX.
INLINE UIndex index_along(Index cell, const KernelWindow axis) {
    return within(cell, axis.length) ? cell * axis.weight : NO_INDEX;
}

INLINE State lift_tap(const uint *words, Index row, Index column, const int lane, const int tap,
                      const KernelArgs *args, const int variant) {
    const Index cell =
        (column + (CHANNELS ? 0 : lane)) * COLUMN_STRIDE - LEFT + tap * COLUMN_DILATION;
    const UIndex index = index_along(row, ROW_AXIS) + index_along(cell, COLUMN_AXIS);
    return lift(tap_bits(words, lane, tap, variant), (Index)min(index, (UIndex)NO_INDEX));
}

#define CELL_TAP(lane, tap) lift_tap(words, row, at.cells[2], lane, tap, args, variant)

#if RANGES > 1
// A cell of the image in some lane's channel, or what lies outside.
INLINE BITS(X) load_cell(const TileSource source, Dims5 at, Index row, Index column, int lane,
                         const KernelArgs *args) {
    if (!within(row, ROW_AXIS.length) || !within(column, COLUMN_AXIS.length)) return NEUTRAL;
    at.cells[1] = row, at.cells[2] = column, at.inner += CHANNELS ? lane : 0;
    return ELEMENT(X, source.cells.values, offset_of(at, args->x));
}

INLINE bool has_huge_or_tiny_cell(const TileSource source, const Dims5 at, const KernelArgs *args,
                                  const int variant) {
    const Index top = at.cells[1] * ROW_STRIDE - ROW_AXIS.before;
    const Index left = at.cells[2] * COLUMN_STRIDE - LEFT;
    const int width = (CHANNELS ? 0 : LANES_OF(variant) - 1) * COLUMN_STRIDE + COLUMN_SPAN;
    bool is_found = false;
    ROLLED(r, ROWS_UNDER(ROWS_OF(variant))) ROLLED(lane, CHANNELS ? LANES_OF(variant) : 1) {
        UNROLLED(c, width)
            is_found |= is_huge_or_tiny(load_cell(source, at, top + r, left + c, lane, args));
    }
    return is_found;
}

// Replaces one lane's result if it is suspect. Other results stay as they are, so that a huge or
// tiny cell changes no bit of another window.
INLINE void replace_suspect(uint *words, const int lane, BITS(Y) bits) {
    BITS(Y) cells[LANES];
    UNROLLED(i, LANES) cells[i] = (BITS(Y))unpack(words, i, SIZE(Y));
    if (is_suspect_result(cells[lane])) cells[lane] = bits;
    UNROLLED(i, LANES) pack(words, i, SIZE(Y), cells[i]);
}

// Takes a tile's windows again one by one, with all their totals.
INLINE void redo_tile(Results *results, const TileSource source, const Dims5 at,
                      const KernelArgs *args, const int variant) {
    ROLLED(t, ROWS_OF(variant)) ROLLED(lane, LANES_OF(variant)) {
        const Dims5 own = window_in_tile(at, t, lane, args);
        const Result result = careful_result(source.cells, own, args);
        // An index that varies would take the results out of the registers.
        UNROLLED(u, TILE_ROWS) UNROLLED(v, LANES) if (u == t && v == lane)
            replace_suspect(results->words[0][u], v, bits_to_store(result, args));
    }
}
#endif

INLINE void pool_tile(Results *results, const TileSource source, const Dims5 at,
                      const KernelArgs *args, const int variant) {
    bool has_suspect = false;
    const int lanes = LANES_OF(variant);
    State across[INPUT_ROWS][LANES], middle[INPUT_ROWS][LANES], windows[TILE_ROWS][LANES];

    UNROLLED(r, INPUT_ROWS) if (r < ROWS_UNDER(ROWS_OF(variant))) {
        const Index row = at.cells[1] * ROW_STRIDE - ROW_AXIS.before + r;
        uint words[ROW_WORDS];
        load_row(words, source, at, row, args, variant);
        SLIDE_ACROSS(State, merge, ACROSS, CELL_TAP, lanes, variant)
        if (CROSS) UNROLLED(lane, LANES) if (lane < lanes) middle[r][lane] = CELL_TAP(lane, 1);
    }
    UNROLLED(lane, LANES) if (lane < lanes) SLIDE_DOWN(State, merge, TILE_WINDOW, ROW_TAP, variant)

    UNROLLED(t, TILE_ROWS) UNROLLED(lane, LANES) if (t < ROWS_OF(variant) && lane < lanes) {
        const State window = windows[t][lane];
        const Dims5 own = window_in_tile(at, t, lane, args);
        const Result result = result_of(window, source.cells, own, args, false);
        pack(results->words[0][t], lane, SIZE(Y), bits_to_store(result, args));
        has_suspect |= is_suspect(window);
#if INDICES
        pack(results->words[1][t], lane, SIZE(INDEX), (BITS(INDEX))window.index);
#endif
    }
#if RANGES > 1
    if (has_suspect && has_huge_or_tiny_cell(source, at, args, variant))
        redo_tile(results, source, at, args, variant);
#endif
}

TILE_KERNEL(packed, PACKED_TILE, INDEX, PACKED)
TILE_KERNEL(strided, pool_tile, INDEX, STRIDED)
#if SHIFTS
SHIFTED_KERNEL(shifted, PACKED_TILE, INDEX)
#endif
