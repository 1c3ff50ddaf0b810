// Pooling, dilation and erosion with a small window, in one pass. With CROSS the window is 3 x 3
// without its corners.

INLINE State lift_tap(const uint *words, Index row, Index column, const int lane, const int tap,
                      const Parameters *p, const int lanes) {
    const Index cell =
        (column + (CHANNELS ? 0 : lane)) * COLUMN_STRIDE - LEFT + tap * COLUMN_DILATION;
    const bool inside = within(row, p->rows.length) & within(cell, p->columns.length);
    const Index index = inside ? row * p->rows.weight + cell * p->columns.weight : NO_INDEX;
    return lift(cell_at(words, lane, tap, lanes), index);
}

INLINE void pool_tile(GLOBAL const uchar *x, GLOBAL uchar *y, GLOBAL uchar *indices,
                      const Parameters *p, Index item, const int lanes) {
    if (item >= p->items) return;
    const Place at = locate_tile(item, p->grid, lanes);
    State windows[TILE_ROWS][LANES];

    // Each input row is reduced along itself once, then joins every window that holds it.
    UNROLLED(r, INPUT_ROWS) {
        const Index row = at.row * ROW_STRIDE - p->rows.before + r;
        uint words[ROW_WORDS];
        load_row(words, x, at, row, p, lanes);
        UNROLLED(lane, LANES) if (lane < lanes) {
            State across = lift_tap(words, row, at.column, lane, 0, p, lanes);
            UNROLLED(tap, COLUMN_SIZE - 1)
                across = merge(across, lift_tap(words, row, at.column, lane, tap + 1, p, lanes));
            UNROLLED(t, TILE_ROWS) {
                const int down = r - t * ROW_STRIDE;
                if (!is_tap_row(down)) continue;
                State part = across;
                if (CROSS && down != 1) part = lift_tap(words, row, at.column, lane, 1, p, lanes);
                windows[t][lane] = down == 0 ? part : merge(windows[t][lane], part);
            }
        }
    }

    const KernelWindow rows = known(p->rows, ROW_SIZE, ROW_STRIDE, ROW_DILATION);
    const KernelWindow columns = known(p->columns, COLUMN_SIZE, COLUMN_STRIDE, COLUMN_DILATION);
    const Index first = offset_of(at, p->y);
    UNROLLED(t, TILE_ROWS) if (has_row(at, t, p, lanes)) {
        uint words[8];
        UNROLLED(lane, LANES) if (lane < lanes) {
            const Index column = at.column + (CHANNELS ? 0 : lane);
            pack(words, lane, SIZE(Y), finish(windows[t][lane], at.row + t, column, rows, columns));
        }
        store_lanes(y, first + t * p->y.row, words, SIZE(Y), lanes);
#if INDICES
        UNROLLED(lane, LANES) if (lane < lanes)
            pack(words, lane, SIZE(INDEX), (BITS(INDEX))windows[t][lane].index);
        store_lanes(indices, first + t * p->y.row, words, SIZE(INDEX), lanes);
#endif
    }
}

TILE_KERNEL(packed, PACKED_TILE, LANES)
TILE_KERNEL(strided, pool_tile, 1)
