// Copies of the cells that two tables name, one for the middle axis and one for the last. A thread
// takes a run along the middle axis.

KERNEL(gather) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    GLOBAL const Index *rows = (GLOBAL const Index *)INPUT(1);
    GLOBAL const Index *columns = (GLOBAL const Index *)INPUT(2);
    const Run run = run_of(ITEM, args);
    const Cursor column = moved_inside(cursor_at(run.at, args), columns[run.at.cells[2]], 2, args);

    BITS(X) cells[RUN];
    EACH_IN_RUN(nth, args) {
        const Cursor cursor = moved_inside(column, rows[run.at.cells[1] + nth], 1, args);
        cells[nth] = ELEMENT(X, INPUT(0), cursor.offset);
        if (IS_BOOL) cells[nth] = cells[nth] != 0;
    }
    EACH_OWN_IN_RUN(nth, run, args) {
        TARGET(X, OUTPUT(0), offset_of(position_in_run(run, nth), args->y)) = cells[nth];
    }
}
