// Small windows. A thread keeps a tile of outputs in registers: some rows of neighbours in memory,
// its lanes, which are channels with CHANNELS and columns without. Each kernel has three variants:
#define PACKED 0   // LANES lanes, for aligned arrays.
#define SHIFTED 1  // SHIFTED_LANES, for gapless rows that begin and end anywhere.
#define STRIDED 2  // One lane, for any array.
// A shifted tile with rows of the image above and below its own, which needs fewer checks.
#define INTERIOR 3

#define IS_SHIFTED(variant) ((variant) == SHIFTED || (variant) == INTERIOR)
#define LANES_OF(variant) ((variant) == PACKED ? LANES : IS_SHIFTED(variant) ? SHIFTED_LANES : 1)
#define ROWS_OF(variant) \
    ((variant) == PACKED ? PACKED_ROWS : IS_SHIFTED(variant) ? SHIFTED_ROWS : STRIDED_ROWS)
#define IS_RUN(variant) (!CHANNELS && LANES_OF(variant) > 1)

// Whether all cells outside the image hold the rule's `cval`, or else whether they mirror it.
#define FILL (args->rule.border <= CONSTANT)
#define MIRRORS (args->rule.border == MIRROR)

#define ROW_SPAN ((ROW_SIZE - 1) * ROW_DILATION + 1)
#define COLUMN_SPAN ((COLUMN_SIZE - 1) * COLUMN_DILATION + 1)
#define ROWS_UNDER(rows) (((rows) - 1) * ROW_STRIDE + ROW_SPAN)
#define INPUT_ROWS ROWS_UNDER(TILE_ROWS)

// Lanes along a row share one run of cells. Packed, it is a body of whole packs between two halos,
// which are loaded HALO_BYTES at a time. Shifted, it is the SHIFTED_WORDS that windows hold.
#define HALO_WORDS(cells) (((cells) * SIZE(X) + HALO_BYTES - 1) / HALO_BYTES * (HALO_BYTES / 4))
#define BODY_WORDS (LANES * COLUMN_STRIDE * SIZE(X) / 4)
#define LEAD_WORDS HALO_WORDS(LEFT)
#define TRAIL_CELLS (COLUMN_SPAN - COLUMN_STRIDE - LEFT)
#define TRAIL_WORDS (TRAIL_CELLS > 0 ? HALO_WORDS(TRAIL_CELLS) : 0)
#define RUN_WORDS (LEAD_WORDS + BODY_WORDS + TRAIL_WORDS)

// Lanes that are no run have separate words for each tap.
#define TAP_WORDS (CHANNELS ? WORDS(LANES * SIZE(X)) : WORDS(SIZE(X)))
#define ROW_WORDS (RUN_WORDS > COLUMN_SIZE * TAP_WORDS ? RUN_WORDS : COLUMN_SIZE * TAP_WORDS)

typedef struct {
    Source cells;
    // Only the shifted variant uses these.
    Bounds bounds;
    EdgeWords edges;
} TileSource;

// The elements of each row of a tile, for each output. They may take two packs.
typedef struct { uint words[OUTPUTS][TILE_ROWS][8]; } Results;

// The first output of a thread's tile.
INLINE Dims5 locate_tile(Index item, const KernelArgs *args, const int variant) {
    Dims5 at = locate(item, args);
    at.cells[1] *= ROWS_OF(variant);
    if (CHANNELS) at.inner *= LANES_OF(variant);
    else at.cells[2] *= LANES_OF(variant);
    return at;
}

// The cell of the image that stands for `cell`, which is itself unless it lies outside.
INLINE Index nearest_cell(Index cell, Index length, const KernelArgs *args) {
    if (MIRRORS) cell = cell < 0 ? -cell : cell < length ? cell : 2 * (length - 1) - cell;
    return max(min(cell, length - 1), (Index)0);
}

// A mask of a word's first `cells` cells, which may be none or more than all.
INLINE uint first_cells(Index cells) {
    const int bits = (int)max(min(cells, (Index)WORD_CELLS), (Index)0) * 8 * SIZE(X);
    return (uint)(((ULong)1 << bits) - 1);
}

// Loads what a tile needs of one input row. A load is at most predicated, so all of a tile's can be
// under way at once.
INLINE void load_row(uint *words, const TileSource source, const Dims5 at, Index row,
                     const KernelArgs *args, const int variant) {
    GLOBAL const uchar *x = source.cells.values;
    const bool row_inside = variant == INTERIOR || within(row, ROW_AXIS.length);
    if (variant != INTERIOR) row = nearest_cell(row, ROW_AXIS.length, args);
    const Dims5 start = {at.outer, {0, row, 0}, at.inner};
    const Index line = offset_of(start, args->x), first = at.cells[2] * COLUMN_STRIDE;
    const bool loads = row_inside || !FILL;
    const uint border[2] = {args->rule.cval[0], args->rule.cval[1]};

    if (IS_SHIFTED(variant)) {
        load_shifted(words, x, source.edges, line + first - LEFT, source.bounds,
                     variant == INTERIOR);
        if (FILL) UNROLLED(i, SHIFTED_WORDS) {
            const Index column = first - LEFT + i * WORD_CELLS;
            uint inside = first_cells(COLUMN_AXIS.length - column);
            if (i * WORD_CELLS < LEFT) inside &= ~first_cells(-column);
            words[i] = row_inside ? (words[i] & inside) | (border[0] & ~inside) : border[0];
        }
        return;
    }
    UNROLLED(i, ROW_WORDS) words[i] = border[SIZE(X) == 8 ? i & 1 : 0];
    if (IS_RUN(variant)) {
        GLOBAL const uint *body = (GLOBAL const uint *)&ELEMENT(X, x, line + first);
        UNROLLED(i, RUN_WORDS) {
            const int word = i - LEAD_WORDS;
            const bool in_body = word >= 0 && word < BODY_WORDS;
            const int bytes = in_body ? PACK_BYTES : HALO_BYTES;
            const bool inside = in_body || within(first + word * 4 / SIZE(X), COLUMN_AXIS.length);
            if (word * 4 % bytes == 0 && (loads & inside)) load_pack(words + i, body + word, bytes);
        }
        return;
    }
    UNROLLED(tap, COLUMN_SIZE) {
        const Index column = first - LEFT + tap * COLUMN_DILATION;
        const Index nearest = FILL ? column : nearest_cell(column, COLUMN_AXIS.length, args);
        GLOBAL const BITS(X) *cell = &ELEMENT(X, x, line + nearest * args->x.cells[2]);
        // One address then serves all taps.
        if (GAPLESS && FILL) cell = &ELEMENT(X, x, line + first) + (tap * COLUMN_DILATION - LEFT);
        if (!FILL || (row_inside & within(column, COLUMN_AXIS.length)))
            load_pack(words + tap * TAP_WORDS, cell, LANES_OF(variant) * SIZE(X));
    }
}

// Where the cell under one tap of one lane's window is among those that `load_row` gave.
INLINE int position_of(const int lane, const int tap, const int variant) {
    if (!IS_RUN(variant)) return tap * TAP_WORDS * 4 / SIZE(X) + lane;
    const int unused = variant == PACKED ? LEAD_WORDS * 4 / SIZE(X) - LEFT : 0;
    return unused + lane * COLUMN_STRIDE + tap * COLUMN_DILATION;
}

INLINE BITS(X) tap_bits(const uint *words, const int lane, const int tap, const int variant) {
    return (BITS(X))unpack(words, position_of(lane, tap, variant), SIZE(X));
}

// Stores a tile's rows of one output, whose elements have `size` bytes.
INLINE void store_tile(GLOBAL uchar *y, const Results *results, const int output, const int size,
                       const Dims5 at, const KernelArgs *args, const int variant) {
    const int bytes = LANES_OF(variant) * size;
    const Index rows = ROW_AXIS.outputs - at.cells[1];
    UNROLLED(t, TILE_ROWS) if (t == 0 || (t < ROWS_OF(variant) && t < rows)) {
        GLOBAL uchar *to = y + (Long)(offset_of(at, args->y) + t * args->y.cells[1]) * size;
        const uint *words = results->words[output][t];
        store_pack(to, words, bytes > 16 ? 16 : bytes);
        if (bytes > 16) store_pack(to + 16, words + 4, 16);
    }
}

// Defines a kernel in which `compute` fills the Results. The second output, if there is one, has
// the dtype `second`.
#define TILE_KERNEL(name, compute, second, variant)                                            \
    KERNEL(name) {                                                                             \
        const KernelArgs known = with_known_fields(p.args), *args = &known;                    \
        if (ITEM >= args->items) return;                                                       \
        const Dims5 at = locate_tile(ITEM, args, variant);                                     \
        Results results;                                                                       \
        const TileSource source = {SOURCE};                                                    \
        compute(&results, source, at, args, variant);                                          \
        store_tile(OUTPUT(0), &results, 0, SIZE(Y), at, args, variant);                        \
        if (OUTPUTS > 1)                                                                       \
            store_tile(SECOND_OUTPUT, &results, OUTPUTS - 1, SIZE(second), at, args, variant); \
    }

INLINE void store_shifted_tile(GLOBAL uchar *y, const Results *results, const int output,
                               const int size, const Dims5 at, Index rows, const KernelArgs *args,
                               SHARED uint *exchange) {
    UNROLLED(t, SHIFTED_ROWS) {
        GLOBAL uchar *to = y + (Long)(offset_of(at, args->y) + t * args->y.cells[1]) * size;
        const uint *words = results->words[output][t];
        store_shifted(to, words, size, at.cells[2], COLUMN_AXIS.outputs, t < rows, exchange);
    }
}

// Defines the shifted variant. The first thread of a warp repeats the last tile of the warp before,
// only to pass it on.
#define SHIFTED_KERNEL(name, compute, second)                                                   \
    KERNEL(name) {                                                                              \
        LOCAL uint exchange[SHUFFLE_WORDS];                                                     \
        const KernelArgs known = with_known_fields(p.args), *args = &known;                     \
        const Index item = ITEM - (Index)((UIndex)ITEM / WARP) - 1;                             \
        const Dims5 at = locate_tile(max(min(item, args->items - 1), (Index)0), args, SHIFTED); \
        const Index top = at.cells[1] * ROW_STRIDE - ROW_AXIS.before;                           \
        Results results;                                                                        \
        TileSource source = {SOURCE, p.bounds};                                                 \
        if (for_whole_warp(top > 0 && top + ROWS_UNDER(SHIFTED_ROWS) < ROW_AXIS.length)) {      \
            compute(&results, source, at, args, INTERIOR);                                      \
        } else {                                                                                \
            source.edges = load_edge_words(source.cells.values, p.bounds);                      \
            compute(&results, source, at, args, SHIFTED);                                       \
        }                                                                                       \
        const bool stores = LOCAL_ID % WARP && item < args->items;                              \
        const Index rows = stores ? ROW_AXIS.outputs - at.cells[1] : 0;                         \
        store_shifted_tile(OUTPUT(0), &results, 0, SIZE(Y), at, rows, args, exchange);          \
        if (OUTPUTS > 1)                                                                        \
            store_shifted_tile(SECOND_OUTPUT, &results, OUTPUTS - 1, SIZE(second), at, rows,    \
                               args, exchange);                                                 \
    }
