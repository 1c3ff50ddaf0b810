// Any weighted sum, a thread for each result. The loop along each axis has weights of its own, so
// that a filter's factors are applied one after the other.

typedef VALUE(Y) Number;

TABLE Number plane_weights[] = {WEIGHTS_0}, row_weights[] = {WEIGHTS_1};
TABLE Number cell_weights[] = {WEIGHTS_2};

// The place of tap (i, j, k) in a table with these sides, which repeats along those that are 1.
INLINE int place_of(int i, int j, int k, const int planes, const int rows, const int columns) {
    return (i % planes * rows + j % rows) * columns + k % columns;
}

// A term of weight zero adds nothing, even if it is infinite or NaN.
INLINE Number weighted(Number weight, Number term) { return weight != 0 ? weight * term : 0; }

KERNEL(sum) {
    const KernelArgs *args = &p.args;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Dims5 at = locate(ITEM, args);
    Number total = 0;
    bool has_hole = false;
    for (int i = 0; i < PLANE_AXIS.size; ++i) {
        const Cursor plane = moved_to_tap(cursor_at(at, args), at.cells[0], i, 0, args);
        Number of_plane = 0;
        for (int j = 0; j < ROW_AXIS.size; ++j) {
            const Cursor row = moved_to_tap(plane, at.cells[1], j, 1, args);
            Number of_row = 0;
            for (int k = 0; k < COLUMN_AXIS.size; ++k) {
                const Cell cell = cell_at(source, moved_to_tap(row, at.cells[2], k, 2, args), args);
                has_hole |= !cell.is_valid;
                of_row += weighted(cell_weights[place_of(i, j, k, SIDES_2)], DECODE(X, cell.bits));
            }
            of_plane += weighted(row_weights[place_of(i, j, 0, SIDES_1)], of_row);
        }
        total += weighted(plane_weights[place_of(i, 0, 0, SIDES_0)], of_plane);
    }
    const Result result = {ENCODE(Y, total), has_hole};
    store(targets, at, &result, args);
}
