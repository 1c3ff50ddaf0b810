// The backward pass of the extremes of a line's long windows. Of the windows that hold a cell, a
// later one never chose an earlier cell, so bisection finds those that chose this one.

INLINE Index chosen_cell(GLOBAL const uchar *indices, Dims5 at, Index window,
                         const KernelArgs *args) {
    at.cells[2] = window;
    const Index index = (Index)ELEMENT(SECOND, indices, offset_of(at, args->x));
    const Index start = window * COLUMN_AXIS.stride - COLUMN_AXIS.before;
    // An index of one byte is the low byte of a cell within the window.
    return SIZE(SECOND) == 1 ? start + ((index - start) & 0xff) : index;
}

KERNEL(bisect) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Dims5 at = locate(ITEM, args);
    const Index cell = at.cells[2];
    Holders holders = holders_of(cell, 1, COLUMN_AXIS, p.spacings[2]);
    Index count = max(holders.stop - holders.first + holders.step - 1, (Index)0) / holders.step;
    while (count > 0) {
        const Index before = count / 2, middle = holders.first + before * holders.step;
        const bool is_early = chosen_cell(INPUT(1), at, middle, args) < cell;
        if (is_early) holders.first = middle + holders.step;
        count = is_early ? count - before - 1 : before;
    }
    VALUE(X) total = 0;
    EACH_HOLDER(window, holders) {
        if (chosen_cell(INPUT(1), at, window, args) != cell) break;
        Dims5 own = at;
        own.cells[2] = window;
        total += DECODE(X, ELEMENT(X, INPUT(0), offset_of(own, args->x)));
    }
    TARGET(X, OUTPUT(0), offset_of(at, args->y)) = ENCODE(X, total);
}
