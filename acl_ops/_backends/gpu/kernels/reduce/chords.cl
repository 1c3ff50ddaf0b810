// The extreme over some chords of a footprint, which lie along the last axis. Each element of the
// input stands for `span` taps from its own on, so a long chord takes few reads of a table that an
// earlier launch made.

#if !UNROLLS
#define CONTINUES p.continues
#endif

typedef struct {
    State state;
    bool has_cell;
} Extremum;

INLINE void include(Extremum *best, const Cell cell) {
    best->state = merge(best->state, lift(cell.is_valid ? cell.bits : (BITS(X))NEUTRAL, 0));
    best->has_cell |= cell.is_valid;
}

// Merges one chord into the extremes of a run. `line` and `along` are packed as footprints.py says.
INLINE void include_chord(Extremum best[RUN][WIDTH], const Source source, const Run run, Index line,
                          Index along, Index span, const KernelArgs *args) {
    const Cursor plane =
        moved_to_tap(cursor_at(run.at, args), run.at.cells[0], line >> 16, 0, args);
    LoadedLine rows[RUN];
    EACH_IN_RUN(nth, args)
        load_line(&rows[nth], source, moved_in_run(plane, run, nth, line & 0xffff, args),
                  run, args);
    const Index first = along >> 16, last = (along & 0xffff) - span;
    // The last read may overlap the one before.
#if UNROLLS
#pragma unroll
#endif
    for (Index tap = first; tap < last + span; tap += span) {
        EACH_IN_RUN(nth, args) UNROLLED(column, WIDTH) {
            const Cursor cursor = moved_in_line(&rows[nth], run, column, min(tap, last), args);
            include(&best[nth][column], cell_at(source, cursor, args));
        }
    }
}

#define INCLUDE_CHORD(line, along, span) include_chord(best, source, run, line, along, span, args);

KERNEL(chords) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, args);

    const Extremum none = {lift((BITS(X))NEUTRAL, 0), false};
    Extremum best[RUN][WIDTH];
    UNROLLED(nth, RUN) UNROLLED(column, WIDTH) best[nth][column] = none;
#if UNROLLS
    EACH_CHORD(INCLUDE_CHORD)
#else
#pragma unroll 1
    for (int i = 0; i < p.used; ++i) INCLUDE_CHORD(p.chords[i].line, p.chords[i].along, p.span)
#endif
    EACH_OWN_IN_RUN(nth, run, args) {
        // Tables and unfinished results mark their missing cells as x does, and are read like it.
        if (CONTINUES) UNROLLED(column, WIDTH) {
            const Source so_far = {targets.values, targets.mask};
            const Dims5 at = column_of(position_in_run(run, nth), column);
            const Index offset = offset_of(at, args->y), mask_offset = offset_of(at, args->y_mask);
            include(&best[nth][column], stored_cell(so_far, offset, mask_offset, args));
        }
        Result results[WIDTH];
        UNROLLED(column, WIDTH) {
            const Dims5 at = column_of(position_in_run(run, nth), column);
            results[column].bits = ENCODE(Y, best[nth][column].state.total);
            results[column].is_missing = is_missing(best[nth][column].has_cell, source, at, args);
        }
        store(targets, position_in_run(run, nth), results, args);
    }
}
