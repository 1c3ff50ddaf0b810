// The extreme under a dilated cross: a cell and the four an arm away, clamped to the image.

INLINE Index clamped_tap(Index output, const int tap, const KernelWindow axis) {
    const Index cell = output - axis.before + tap * axis.dilation.value;
    return max(min(cell, axis.length - 1), (Index)0);
}

INLINE State tap_of(GLOBAL const uchar *x, Dims5 at, const int row, const int column,
                    const KernelArgs *args) {
    at.cells[1] = clamped_tap(at.cells[1], row, ROW_AXIS);
    at.cells[2] = clamped_tap(at.cells[2], column, COLUMN_AXIS);
    return lift(ELEMENT(X, x, offset_of(at, args->x)), 0);
}

KERNEL(arms) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Dims5 at = locate(ITEM, args);
    State all = tap_of(INPUT(0), at, 1, 1, args);
    all = merge(all, merge(tap_of(INPUT(0), at, 0, 1, args), tap_of(INPUT(0), at, 2, 1, args)));
    all = merge(all, merge(tap_of(INPUT(0), at, 1, 0, args), tap_of(INPUT(0), at, 1, 2, args)));
    TARGET(X, OUTPUT(0), offset_of(at, args->y)) = ENCODE(X, all.total);
}
