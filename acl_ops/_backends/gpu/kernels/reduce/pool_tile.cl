// Pooling, dilation and erosion with a small window, in one pass.

// The result of the window at (row, column), from its state.
INLINE BITS(Y) finish(State state, Index row, Index column, const KernelWindow rows,
                      const KernelWindow columns, const bool careful) {
#if EXTREME
    return ENCODE(Y, state.total);
#elif MODE == SUM
    return ENCODE(Y, to_quotient(state.total));
#else
    int divisor = (int)counted_taps(row, rows) * (int)counted_taps(column, columns);
#if COUNTED
    divisor -= (int)taps_among(0, rows.length, row, rows) *
               (int)taps_among(0, columns.length, column, columns) - state.count;
    if (state.count == 0) return ENCODE(Y, NAN);
#endif
    return ENCODE(Y, mean_of(state, (Quotient)divisor, careful));
#endif
}

INLINE State lift_tap(const uint *words, Index row, Index column, const int lane, const int tap,
                      const KernelArgs *args, const int variant) {
    const Index cell =
        (column + (CHANNELS ? 0 : lane)) * COLUMN_STRIDE - LEFT + tap * COLUMN_DILATION;
    const bool inside = within(row, ROW_AXIS.length) & within(cell, COLUMN_AXIS.length);
    const Index index = inside ? row * ROW_AXIS.weight + cell * COLUMN_AXIS.weight : NO_INDEX;
    return lift(tap_bits(words, lane, tap, variant), index);
}

#define CELL_TAP(lane, tap) lift_tap(words, row, at.cells[2], lane, tap, args, variant)

#if RANGES > 1
// A cell of the image in some lane's channel, or what lies outside.
INLINE BITS(X) load_cell(const TileSource source, Dims5 at, Index row, Index column, int lane,
                         const KernelArgs *args) {
    if (!within(row, ROW_AXIS.length) || !within(column, COLUMN_AXIS.length)) return NEUTRAL;
    at.cells[1] = row, at.cells[2] = column, at.inner += CHANNELS ? lane : 0;
    return ELEMENT(X, source.x, offset_of(at, args->x));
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
        const Index row = min(at.cells[1] + t, ROW_AXIS.outputs - 1);
        const Index column = min(at.cells[2] + (CHANNELS ? 0 : lane), COLUMN_AXIS.outputs - 1);
        const Index top = row * ROW_STRIDE - ROW_AXIS.before, left = column * COLUMN_STRIDE - LEFT;
        State window = lift((BITS(X))NEUTRAL, NO_INDEX);
        ROLLED(i, ROW_SIZE) {
            State line = lift((BITS(X))NEUTRAL, NO_INDEX);
            ROLLED(j, COLUMN_SIZE) {
                const Index down = top + i * ROW_DILATION, along = left + j * COLUMN_DILATION;
                line = merge(line, lift(load_cell(source, at, down, along, lane, args), NO_INDEX));
            }
            window = merge(window, line);
        }
        const BITS(Y) bits = finish(window, row, column, ROW_AXIS, COLUMN_AXIS, true);
        // An index that varies would take the results out of the registers.
        UNROLLED(u, TILE_ROWS) UNROLLED(v, LANES) if (u == t && v == lane)
            replace_suspect(results->words[0][u], v, bits);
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

    const KernelWindow rows = with_geometry(ROW_AXIS, ROW_SIZE, ROW_STRIDE, ROW_DILATION);
    const KernelWindow columns =
        with_geometry(COLUMN_AXIS, COLUMN_SIZE, COLUMN_STRIDE, COLUMN_DILATION);
    UNROLLED(t, TILE_ROWS) UNROLLED(lane, LANES) if (t < ROWS_OF(variant) && lane < lanes) {
        // Windows past the last are not stored, but must not divide by zero.
        const Index row = min(at.cells[1] + t, rows.outputs - 1);
        const Index column = min(at.cells[2] + (CHANNELS ? 0 : lane), columns.outputs - 1);
        const State window = windows[t][lane];
        const BITS(Y) bits = finish(window, row, column, rows, columns, false);
        pack(results->words[0][t], lane, SIZE(Y), bits);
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
