// Weighted sums of any window, straight from the input. A thread makes a run of results along the
// middle axis.

KERNEL(runs) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Weights weights = WEIGHTS;
    const Term outside = unpacked_term(p.outside);
    Dims5 at = locate(ITEM, args);
    at.cells[1] *= RUN;

    Sums sums;
    clear(&sums);
    ROLLED(i, PLANE_AXIS.size) {
        const Cursor plane = moved_to_tap(cursor_at(at, args), at.cells[0], i, 0, args);
        ROLLED(j, COLUMN_AXIS.size) {
            const Cursor column = moved_to_tap(plane, at.cells[2], j, 2, args);
            const Index line = i * COLUMN_AXIS.size + j;
            add_column(&sums, source, column, at.cells[1], weights, line, outside, args);
        }
    }
    store_run(source, targets, at, &sums, args);
}
