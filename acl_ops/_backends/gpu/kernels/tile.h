// Small windows. A thread keeps a tile of outputs in registers: some rows of `lanes` neighbours
// in memory, which are channels with CHANNELS and columns without. Each kernel comes with LANES
// lanes and PACKED_ROWS rows for aligned arrays, and with one lane and TILE_ROWS rows for any.

#define ROW_SPAN ((ROW_SIZE - 1) * ROW_DILATION + 1)
#define COLUMN_SPAN ((COLUMN_SIZE - 1) * COLUMN_DILATION + 1)
#define INPUT_ROWS ((TILE_ROWS - 1) * ROW_STRIDE + ROW_SPAN)

// Lanes along a row share one run of cells: a body of whole packs, with words before and after.
#define BODY_BYTES (LANES * COLUMN_STRIDE * SIZE(X))
#define BODY_WORDS (BODY_BYTES / 4)
#define LEAD_WORDS WORDS(LEFT * SIZE(X))
#define TRAIL_CELLS (COLUMN_SPAN - COLUMN_STRIDE - LEFT)
#define TRAIL_WORDS (TRAIL_CELLS > 0 ? WORDS(TRAIL_CELLS * SIZE(X)) : 0)
#define RUN_WORDS (LEAD_WORDS + BODY_WORDS + TRAIL_WORDS)

// Otherwise each tap has words of its own.
#define TAP_WORDS (CHANNELS ? WORDS(LANES * SIZE(X)) : WORDS(SIZE(X)))
#define ROW_WORDS (RUN_WORDS > COLUMN_SIZE * TAP_WORDS ? RUN_WORDS : COLUMN_SIZE * TAP_WORDS)

#define IS_RUN(lanes) (!CHANNELS && (lanes) > 1)
#define ROWS_OF(lanes) ((lanes) > 1 ? PACKED_ROWS : TILE_ROWS)

// The first output of a thread's tile.
INLINE Place locate_tile(Index item, const Grid grid, const int lanes) {
    Place at = locate(item, grid);
    at.row *= ROWS_OF(lanes);
    if (CHANNELS) at.inner *= lanes;
    else at.column *= lanes;
    return at;
}

// The cell of the image that stands for `cell`, which is itself unless it lies outside.
INLINE Index nearest_cell(Index cell, Index length) {
    if (MIRROR) cell = cell < 0 ? -cell : cell < length ? cell : 2 * (length - 1) - cell;
    return max(min(cell, length - 1), (Index)0);
}

// Loads what a tile needs of one input row. With FILL, cells outside the image hold the border.
// No load is conditional, so all of a tile's can be under way at once.
INLINE void load_row(uint *words, GLOBAL const uchar *x, const Place at, Index row,
                     const Parameters *p, const int lanes) {
    const Place start = {at.outer, nearest_cell(row, p->rows.length), 0, at.inner};
    const Index line = offset_of(start, p->x), first = at.column * COLUMN_STRIDE;
    const bool row_inside = within(row, p->rows.length);
    const uint border[2] = {(uint)p->border.low, (uint)p->border.high};

    if (IS_RUN(lanes)) {
        GLOBAL const uint *body = (GLOBAL const uint *)&ELEMENT(X, x, line + first);
        UNROLLED(i, BODY_BYTES / PACK_BYTES) {
            const int word = i * PACK_BYTES / 4;
            load_pack(words + LEAD_WORDS + word, body + word, PACK_BYTES);
        }
        UNROLLED(i, RUN_WORDS) {
            const int word = i - LEAD_WORDS;
            bool inside = true;
            if (word < 0 || word >= BODY_WORDS) {
                const int cell = SIZE(X) == 8 ? word >> 1 : word * (4 / SIZE(X));
                inside = within(first + cell, p->columns.length);
                words[i] = body[inside ? word : 0];
            }
            if (FILL && !(inside & row_inside)) words[i] = border[SIZE(X) == 8 ? i & 1 : 0];
        }
        return;
    }
    UNROLLED(tap, COLUMN_SIZE) {
        const Index column = first - LEFT + tap * COLUMN_DILATION;
        const Index offset = line + nearest_cell(column, p->columns.length) * p->x.column;
        load_pack(words + tap * TAP_WORDS, &ELEMENT(X, x, offset), lanes * SIZE(X));
        UNROLLED(i, TAP_WORDS) if (FILL && !(within(column, p->columns.length) & row_inside))
            words[tap * TAP_WORDS + i] = border[SIZE(X) == 8 ? i & 1 : 0];
    }
}

// Where the cell under one tap of one lane's window is among those that `load_row` gave.
INLINE int position_of(const int lane, const int tap, const int lanes) {
    if (!IS_RUN(lanes)) return tap * TAP_WORDS * 4 / SIZE(X) + lane;
    return LEAD_WORDS * 4 / SIZE(X) - LEFT + lane * COLUMN_STRIDE + tap * COLUMN_DILATION;
}

INLINE BITS(X) cell_at(const uint *words, const int lane, const int tap, const int lanes) {
    return (BITS(X))unpack(words, position_of(lane, tap, lanes), SIZE(X));
}

// Whether a window holds the row that is `down` from its first.
INLINE bool is_tap_row(const int down) {
    return down >= 0 && down < ROW_SPAN && down % ROW_DILATION == 0;
}

// Whether a tile's row `t` is one to store. The compiler drops the work for those that never are.
INLINE bool has_row(const Place at, const int t, const Parameters *p, const int lanes) {
    return t == 0 || (t < ROWS_OF(lanes) && at.row + t < p->rows.outputs);
}

// Stores `lanes` elements of `size` bytes, which may take two packs.
INLINE void store_lanes(GLOBAL uchar *y, Index offset, const uint *words, const int size,
                        const int lanes) {
    GLOBAL uchar *to = y + (Long)offset * size;
    store_pack(to, words, lanes * size > 16 ? 16 : lanes * size);
    if (lanes * size > 16) store_pack(to + 16, words + 4, 16);
}

#define TILE_KERNEL(name, tile, lanes) \
    KERNEL(name) { tile(INPUT(0), OUTPUT(0), SECOND_OUTPUT, &p, GROUP_ID * GROUP + LOCAL_ID, lanes); }
