// Sobel with missing cells or any border. The outputs are the differences along the last axis, then
// those along the middle one.

KERNEL(holes) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, args);

    Number cells[RUN + 2][3];
    bool is_whole[RUN + 2];
    UNROLLED(r, RUN + 2) if (r < args->run + 2) {
        const Cursor row = moved_to_tap(cursor_at(run.at, args), run.at.cells[1], r, 1, args);
        is_whole[r] = true;
        UNROLLED(tap, 3) {
            const Cell cell =
                cell_at(source, moved_to_tap(row, run.at.cells[2], tap, 2, args), args);
            cells[r][tap] = (Number)DECODE(X, cell.bits);
            is_whole[r] &= cell.is_valid;
        }
    }
    EACH_OWN_IN_RUN(t, run, args) {
        const Gradient g = gradient_of(cells[t], cells[t + 1], cells[t + 2]);
        const bool missing = !(is_whole[t] & is_whole[t + 1] & is_whole[t + 2]);
        const Targets second = {targets.second, targets.second, targets.mask};
        const Result across = {ENCODE(Y, g.along_row), missing};
        const Result down = {ENCODE(Y, g.down_column), missing};
        store(targets, position_in_run(run, t), &across, args);
        store(second, position_in_run(run, t), &down, args);
    }
}
