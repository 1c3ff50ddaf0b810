// One pass of an iterated cross: a cell and the four that are an arm away, clamped to the image.

INLINE State cell(GLOBAL const uchar *x, Dims4 at, Index down, Index right, const Parameters *p) {
    at.row = max(min(at.row + down, p->rows.length - 1), (Index)0);
    at.column = max(min(at.column + right, p->columns.length - 1), (Index)0);
    const Index index = at.row * p->rows.weight + at.column * p->columns.weight;
    return lift(ELEMENT(X, x, offset_of(at, p->x)), index);
}

KERNEL(arms) {
    const Index item = GROUP_ID * GROUP + LOCAL_ID;
    if (item >= p.items) return;
    const Dims4 at = locate(item, p.grid);
    Dims4 centre = at;
    centre.row += p.crop, centre.column += p.crop;
    State all = cell(INPUT(0), centre, 0, 0, &p);
    all = merge(all, cell(INPUT(0), centre, -p.arm, 0, &p));
    all = merge(all, cell(INPUT(0), centre, p.arm, 0, &p));
    all = merge(all, cell(INPUT(0), centre, 0, -p.arm, &p));
    all = merge(all, cell(INPUT(0), centre, 0, p.arm, &p));
    TARGET(X, OUTPUT(0), offset_of(at, p.y)) = ENCODE(X, all.total);
#if INDICES
    TARGET(INDEX, OUTPUT(1), offset_of(at, p.y)) = (BITS(INDEX))all.index;
#endif
}
