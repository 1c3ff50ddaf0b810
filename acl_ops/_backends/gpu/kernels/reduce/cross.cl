// One pass of an iterated cross: a cell and the four that are an arm away, clamped to the image.

INLINE State clamped_cell(GLOBAL const uchar *x, Dims5 at, Index down, Index right,
                          const KernelArgs *args) {
    at.cells[1] = max(min(at.cells[1] + down, ROW_AXIS.length - 1), (Index)0);
    at.cells[2] = max(min(at.cells[2] + right, COLUMN_AXIS.length - 1), (Index)0);
    const Index index = at.cells[1] * ROW_AXIS.weight + at.cells[2] * COLUMN_AXIS.weight;
    return lift(ELEMENT(X, x, offset_of(at, args->x)), index);
}

KERNEL(arms) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Dims5 at = locate(ITEM, args);
    Dims5 centre = at;
    centre.cells[1] += p.crop, centre.cells[2] += p.crop;
    State all = clamped_cell(INPUT(0), centre, 0, 0, args);
    all = merge(all, clamped_cell(INPUT(0), centre, -p.arm, 0, args));
    all = merge(all, clamped_cell(INPUT(0), centre, p.arm, 0, args));
    all = merge(all, clamped_cell(INPUT(0), centre, 0, -p.arm, args));
    all = merge(all, clamped_cell(INPUT(0), centre, 0, p.arm, args));
    TARGET(X, OUTPUT(0), offset_of(at, args->y)) = ENCODE(X, all.total);
#if INDICES
    TARGET(INDEX, OUTPUT(1), offset_of(at, args->y)) = (BITS(INDEX))all.index;
#endif
}
