// Any statistic under a small footprint whose chords are compiled in, straight from the input.

// Joins a chord along the last axis to the windows of a run. Those that have the same chord in the
// same row of the input share its state, since the compiler sees one expression.
INLINE void join_chord(State states[RUN][WIDTH], const Source source, const Run run,
                       const int plane, const int row, const int first, const int length,
                       const KernelArgs *args) {
    const Cursor layer = moved_to_tap(cursor_at(run.at, args), run.at.cells[0], plane, 0, args);
    EACH_IN_RUN(nth, args) {
        LoadedLine line;
        load_line(&line, source, moved_in_run(layer, run, nth, row, args), run, args);
        UNROLLED(column, WIDTH) {
            State chord = no_cells();
            UNROLLED(tap, length) {
                const Cursor cursor = moved_in_line(&line, run, column, first + tap, args);
                const State own = state_of(cell_at(source, cursor, args), cursor.index, true);
                chord = tap ? join(chord, own, true) : own;
            }
            states[nth][column] = join(states[nth][column], chord, true);
        }
    }
}

#define JOIN_CHORD(plane, row, first, length) \
    join_chord(states, source, run, plane, row, first, length, args);

KERNEL(footprint_taps) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, args);
    State states[RUN][WIDTH];
    UNROLLED(nth, RUN) UNROLLED(column, WIDTH) states[nth][column] = no_cells();
    EACH_CHORD(JOIN_CHORD)
    EACH_OWN_IN_RUN(nth, run, args)
        store_whole_states(targets, source, position_in_run(run, nth), states[nth], args, true);
}
