// Sobel with missing cells or any border. The outputs are the differences along the last axis, then
// those along the middle one. A thread has a run of up to RUN results along that.

typedef VALUE(Y) Number;

INLINE Number weighted(Number first, Number middle, Number last) {
    return (first + last) + (middle + middle);
}

KERNEL(holes) {
    const Scene *s = &p.scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const KernelWindow rows = s->axes[1].window, columns = s->axes[2].window;
    Site at = locate(ITEM, s);
    const Index first = at.cells[1] * s->run, run = min(s->run, rows.outputs - first);

    Number cells[RUN + 2][3];
    bool is_whole[RUN + 2];
    UNROLLED(r, RUN + 2) {
        const Cursor row = moved(cursor_at(at, s), first - rows.before + r, 1, s);
        is_whole[r] = true;
        UNROLLED(tap, 3) {
            const Index column = at.cells[2] - columns.before + tap;
            const Cell cell = cell_at(source, moved(row, column, 2, s), s);
            cells[r][tap] = (Number)DECODE(X, cell.bits);
            is_whole[r] &= cell.is_valid;
        }
    }
    UNROLLED(t, RUN) if (t < run) {
        const Number *above = cells[t], *here = cells[t + 1], *below = cells[t + 2];
        const Number gx = weighted(above[2] - above[0], here[2] - here[0], below[2] - below[0]);
        const Number gy = weighted(below[0] - above[0], below[1] - above[1], below[2] - above[2]);
        const bool missing = !(is_whole[t] & is_whole[t + 1] & is_whole[t + 2]);
        const Targets second = {targets.second, targets.second, targets.mask};
        at.cells[1] = first + t;
        store(targets, at, ENCODE(Y, gx), missing, s);
        store(second, at, ENCODE(Y, gy), missing, s);
    }
}
