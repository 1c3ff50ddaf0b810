// The backward pass of a window operator. A thread keeps a tile of cells in registers, TILE_ROWS by
// TILE_COLUMNS by LANES channels, and adds what each gets from the windows that touch the tile.
// ADJOINT says what that is: a window's gradient if it has CHOSEN the cell, the WHOLE gradient, its
// share in a MEAN, or SOBEL's weights. With UNROLL the windows' geometry is compiled in, and a tile
// is a whole number of strides.

typedef VALUE(X) Real;

// Where a cell lies in one window, along one axis.
typedef struct {
    // The cell's position in the image, and its distance from the window's first tap.
    Index cell, distance;
    // Whether one of the window's taps lies on it.
    bool held;
} CellInWindow;

INLINE CellInWindow cell_in_window(Index cell, Index distance, const KernelWindow axis) {
    Index tap = max(distance, (Index)0);
    const bool on_tap = split_off(&tap, axis.dilation) == 0;
    const CellInWindow spot = {cell, distance, (distance >= 0) & on_tap & (tap < axis.size)};
    return spot;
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

INLINE Real contribution(const WindowGradient given, const CellInWindow row,
                         const CellInWindow column, const KernelWindow rows,
                         const KernelWindow columns) {
#if ADJOINT == CHOSEN
    const Index own = row.cell * rows.weight + column.cell * columns.weight;
    return (Index)given.second == (SIZE(SECOND) == 1 ? own & 0xff : own) ? given.gradient : 0;
#elif ADJOINT == SOBEL
    int smooth_down, differ_down, smooth_along, differ_along;
    weigh(&smooth_down, &differ_down, row, rows);
    weigh(&smooth_along, &differ_along, column, columns);
    return weighted(smooth_down * differ_along, given.gradient) +
           weighted(differ_down * smooth_along, given.second);
#else
    return given.gradient;
#endif
}

INLINE void load_lanes(uint *words, GLOBAL const uchar *from, Index offset, const int size) {
    const int bytes = LANES * size, step = bytes < 16 ? bytes : 16;
    UNROLLED(i, bytes / step) load_pack(words + 4 * i, from + (Long)offset * size + 16 * i, step);
}

// Adds one window's contributions to a tile. `down` and `along` are the distances of the tile's
// first cell from the window's.
INLINE void add_window(Real sums[TILE_ROWS][TILE_COLUMNS][LANES], GLOBAL const uchar *gradients,
                       GLOBAL const uchar *seconds, const Dims5 tile, Index row, Index column,
                       Index down, Index along, const KernelArgs *args) {
    const KernelWindow rows = ROW_AXIS, columns = COLUMN_AXIS;
    // No load is conditional, so that all of a tile's can be under way at once.
    const bool exists = within(row, rows.outputs) & within(column, columns.outputs);
    const Dims5 window = {tile.outer, {0, exists ? row : 0, exists ? column : 0}, tile.inner};
    uint gradient_words[4], second_words[2 * LANES];
    load_lanes(gradient_words, gradients, offset_of(window, args->x), SIZE(X));
    if (INPUTS > 1) load_lanes(second_words, seconds, offset_of(window, args->x), SIZE(SECOND));
    UNROLLED(i, WORDS(LANES * SIZE(X))) {
        if (!exists) gradient_words[i] = 0;
        if (ADJOINT == SOBEL && !exists) second_words[i] = 0;
    }
    const Real divisor = (Real)counted_taps(window.cells[1], rows) *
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
            if (in_rows.held & in_columns.held)
                sums[r][c][lane] += contribution(given, in_rows, in_columns, rows, columns);
        }
    }
}

// The first window that can touch `cell` or any later cell.
INLINE Index first_window(Index cell, const KernelWindow axis, const Divisor stride) {
    const Index clear = cell + axis.before - (axis.size - 1) * axis.dilation.value;
    return clear > 0 ? divide(clear + stride.value - 1, stride) : 0;
}

// One past the last window that begins at or before `last_cell`.
INLINE Index window_stop(Index last_cell, const KernelWindow axis, const Divisor stride) {
    return min(divide(last_cell + axis.before, stride) + 1, axis.outputs);
}

KERNEL(collect) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    Dims5 tile = locate(ITEM, args);
    tile.cells[1] *= TILE_ROWS, tile.cells[2] *= TILE_COLUMNS, tile.inner *= LANES;
    const Index top = tile.cells[1], left = tile.cells[2];
    Real sums[TILE_ROWS][TILE_COLUMNS][LANES] = {{{0}}};
    const KernelWindow rows = ROW_AXIS, columns = COLUMN_AXIS;

#if UNROLL
    const Index row = (UIndex)top / rows.stride, column = (UIndex)left / columns.stride;
    UNROLLED(j, ROW_WINDOWS) UNROLLED(i, COLUMN_WINDOWS) {
        const int r = FIRST_ROW_WINDOW + j, c = FIRST_COLUMN_WINDOW + i;
        add_window(sums, INPUT(0), LAST_INPUT, tile, row + r, column + c,
                   ROW_BEFORE - r * rows.stride, COLUMN_BEFORE - c * columns.stride, args);
    }
#else
    const Index row_stop = window_stop(top + TILE_ROWS - 1, rows, p.row_stride);
    const Index stop = window_stop(left + TILE_COLUMNS - 1, columns, p.column_stride);
    const Index first = first_window(left, columns, p.column_stride);
    for (Index r = first_window(top, rows, p.row_stride); r < row_stop; ++r) {
        const Index down = top + rows.before - r * rows.stride;
        if (TILE_ROWS == 1 && !cell_in_window(top, down, rows).held) continue;
        for (Index c = first; c < stop; ++c)
            add_window(sums, INPUT(0), LAST_INPUT, tile, r, c, down,
                       left + columns.before - c * columns.stride, args);
    }
#endif

    // A store takes a pixel's lanes, or with PACKED_COLUMNS a whole row of the tile.
    const int columns_a_store = PACKED_COLUMNS ? TILE_COLUMNS : 1, count = columns_a_store * LANES;
    UNROLLED(r, TILE_ROWS) UNROLLED(c, TILE_COLUMNS / columns_a_store) {
        const Dims5 at = {tile.outer, {0, top + r, left + c}, tile.inner};
        uint words[4];
        UNROLLED(i, count) pack(words, i, SIZE(X), ENCODE(X, sums[r][c + i / LANES][i % LANES]));
        if ((at.cells[1] < ROW_AXIS.length) & (at.cells[2] < COLUMN_AXIS.length))
            store_pack(&TARGET(X, OUTPUT(0), offset_of(at, args->y)), words, count * SIZE(X));
    }
}
