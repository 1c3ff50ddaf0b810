// The backward pass of a window operator. A thread keeps a tile of cells in registers, TILE_ROWS by
// TILE_COLUMNS by LANES channels, and adds what each gets from the windows that touch the tile.
// ADJOINT says what that is: a window's gradient if it has CHOSEN the cell, the WHOLE gradient, its
// share in a MEAN, or SOBEL's weights. With UNROLL the windows' geometry is compiled in, and a tile
// is a whole number of strides.

typedef VALUE(X) Real;

#ifdef FOOTPRINT_EXTENTS
// For each line of the footprint: its first tap, and how many there are from that to its last.
TABLE int extents[][2] = {FOOTPRINT_EXTENTS};
#endif

// The windows along the last axis, without the taps at their ends that a footprint's line lacks.
INLINE KernelWindow columns_of_line(const CellInWindow plane, const CellInWindow row,
                                    const KernelArgs *args) {
    KernelWindow columns = COLUMN_AXIS;
#ifdef FOOTPRINT_EXTENTS
    const Index line = plane.tap * ROW_AXIS.size + row.tap;
    columns.before -= extents[line][0] * columns.dilation.value;
    columns.size = extents[line][1];
#endif
    return columns;
}

#if ADJOINT == SOBEL
// The weights of a cell in a window's smoothing and difference, with those of the border's copies.
INLINE void weigh(int *smoothing, int *difference, const CellInWindow at, const KernelWindow axis) {
    const Index inset = MIRRORS && axis.length > 1, start = at.cell - at.distance;
    const int early = COPIES && (start < 0) & (at.cell == inset);
    const int late = COPIES && (start + 2 == axis.length) & (at.cell == axis.length - 1 - inset);
    *smoothing = (at.distance == 1 ? 2 : 1) + early + late;
    *difference = (int)at.distance - 1 - early + late;
}

INLINE Real weighted(int weight, Real gradient) { return weight ? (Real)weight * gradient : 0; }
#endif

// One window's gradient, and its index or its second gradient.
typedef struct {
    Real gradient;
    VALUE(SECOND) second;
} WindowGradient;

// Adds what one cell gets from a window that holds it.
INLINE void contribute(Real *sum, const WindowGradient given, const CellInWindow plane,
                       const CellInWindow row, const CellInWindow column, const KernelArgs *args) {
    const KernelWindow rows = ROW_AXIS, columns = COLUMN_AXIS;
#if ADJOINT == CHOSEN
    const Index own =
        plane.cell * PLANE_AXIS.weight + row.cell * rows.weight + column.cell * columns.weight;
    if ((Index)given.second == (SIZE(SECOND) == 1 ? own & 0xff : own)) *sum += given.gradient;
#elif ADJOINT == SOBEL
    int smooth_down, differ_down, smooth_along, differ_along;
    weigh(&smooth_down, &differ_down, row, rows);
    weigh(&smooth_along, &differ_along, column, columns);
    *sum += weighted(smooth_down * differ_along, given.gradient) +
            weighted(differ_down * smooth_along, given.second);
#else
    *sum += given.gradient;
#endif
}

INLINE void load_lanes(uint *words, GLOBAL const uchar *from, Index offset, const int size) {
    const int bytes = LANES * size, step = bytes < 16 ? bytes : 16;
    UNROLLED(i, bytes / step) load_pack(words + 4 * i, from + (Long)offset * size + 16 * i, step);
}

// Adds the contributions of the window at `window` to a tile. `down` and `along` are the distances
// of the tile's first cell from the window's. `cells` has a bit for each cell of the tile, which is
// 0 if the window's footprint lacks it.
INLINE void add_window(Real sums[TILE_ROWS][TILE_COLUMNS][LANES], GLOBAL const uchar *gradients,
                       GLOBAL const uchar *seconds, const Dims5 tile, Dims5 window,
                       const CellInWindow in_planes, Index down, Index along, const int cells,
                       const KernelArgs *args) {
    const KernelWindow rows = ROW_AXIS, columns = COLUMN_AXIS;
    // No load is conditional, so that all of a tile's can be under way at once.
    const bool exists =
        within(window.cells[1], rows.outputs) & within(window.cells[2], columns.outputs);
    if (!exists) window.cells[1] = window.cells[2] = 0;
    uint gradient_words[4], second_words[2 * LANES];
    load_lanes(gradient_words, gradients, offset_of(window, args->x), SIZE(X));
    if (INPUTS > 1) load_lanes(second_words, seconds, offset_of(window, args->x), SIZE(SECOND));
    UNROLLED(i, WORDS(LANES * SIZE(X))) {
        if (!exists) gradient_words[i] = 0;
        if (ADJOINT == SOBEL && !exists) second_words[i] = 0;
    }
    const Real divisor = (THREE_AXES ? (Real)counted_taps(window.cells[0], PLANE_AXIS) : 1) *
                         (Real)counted_taps(window.cells[1], rows) *
                         (Real)counted_taps(window.cells[2], columns);

    UNROLLED(lane, LANES) {
        WindowGradient given = {DECODE(X, unpack(gradient_words, lane, SIZE(X))), 0};
        if (INPUTS > 1) given.second = DECODE(SECOND, unpack(second_words, lane, SIZE(SECOND)));
        // A 16-bit result cannot show the second rounding.
        if (ADJOINT == MEAN)
            given.gradient =
                SIZE(X) == 2 ? given.gradient * (1 / divisor) : given.gradient / divisor;
        UNROLLED(r, TILE_ROWS) UNROLLED(c, TILE_COLUMNS) {
            const CellInWindow in_rows = cell_in_window(tile.cells[1] + r, down + r, rows);
            const CellInWindow in_columns = cell_in_window(tile.cells[2] + c, along + c, columns);
            if (in_rows.held & in_columns.held & (cells >> (r * TILE_COLUMNS + c) & 1))
                contribute(&sums[r][c][lane], given, in_planes, in_rows, in_columns, args);
        }
    }
}

KERNEL(collect) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    Dims5 tile = locate(ITEM, args);
    tile.cells[1] *= TILE_ROWS, tile.cells[2] *= TILE_COLUMNS, tile.inner *= LANES;
    const Index top = tile.cells[1], left = tile.cells[2];
    Real sums[TILE_ROWS][TILE_COLUMNS][LANES] = {{{0}}};
    const KernelWindow rows = ROW_AXIS, columns = COLUMN_AXIS;

    Holders planes = {0, 1, 1};
    if (THREE_AXES) planes = holders_of(tile.cells[0], 1, PLANE_AXIS, p.spacings[0]);
    EACH_HOLDER(plane, planes) {
        const CellInWindow in_planes = cell_in(plane, tile.cells[0], PLANE_AXIS);
#if UNROLL
        const Index row = (UIndex)top / rows.stride, column = (UIndex)left / columns.stride;
        // The windows are listed, since NVIDIA's compiler would not unroll so long a loop.
#define ADD_WINDOW(r, c, cells)                                                                    \
    {                                                                                              \
        const Dims5 window = {tile.outer, {plane, row + r, column + c}, tile.inner};               \
        const Index down = ROW_BEFORE - r * rows.stride;                                           \
        const Index along = COLUMN_BEFORE - c * columns.stride;                                    \
        add_window(sums, INPUT(0), LAST_INPUT, tile, window, in_planes, down, along, cells, args); \
    }
        EACH_WINDOW(ADD_WINDOW)
#else
        // A tile then has one row.
        const Holders above = holders_of(top, 1, rows, p.spacings[1]);
        EACH_HOLDER(row, above) {
            const CellInWindow in_rows = cell_in(row, top, rows);
            const KernelWindow line = columns_of_line(in_planes, in_rows, args);
            const Holders beside = holders_of(left, TILE_COLUMNS, line, p.spacings[2]);
            EACH_HOLDER(column, beside) {
                const Dims5 window = {tile.outer, {plane, row, column}, tile.inner};
                add_window(sums, INPUT(0), LAST_INPUT, tile, window, in_planes, in_rows.distance,
                           cell_in(column, left, columns).distance, ~0, args);
            }
        }
#endif
    }

    // A store takes a pixel's lanes, or with PACKED_COLUMNS a whole row of the tile.
    const int columns_a_store = PACKED_COLUMNS ? TILE_COLUMNS : 1, count = columns_a_store * LANES;
    UNROLLED(r, TILE_ROWS) UNROLLED(c, TILE_COLUMNS / columns_a_store) {
        const Dims5 at = {tile.outer, {tile.cells[0], top + r, left + c}, tile.inner};
        uint words[4];
        UNROLLED(i, count) pack(words, i, SIZE(X), ENCODE(X, sums[r][c + i / LANES][i % LANES]));
        if ((at.cells[1] < ROW_AXIS.length) & (at.cells[2] < COLUMN_AXIS.length))
            store_pack(&TARGET(X, OUTPUT(0), offset_of(at, args->y)), words, count * SIZE(X));
    }
}
