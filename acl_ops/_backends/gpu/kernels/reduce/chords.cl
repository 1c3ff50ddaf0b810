// The extreme over some chords of a footprint, which lie along the last axis. Each element of the
// input stands for `span` taps from its own on, so a long chord takes few reads of a table that an
// earlier launch made. With INDICES, input 1 has those of such a table's elements.

#if !UNROLLS
#define CONTINUES p.continues
#endif

typedef struct {
    State state;
    bool has_cell;
} Extremum;

INLINE Extremum extremum_of(const Cell cell, Index index) {
    const BITS(X) bits = cell.is_valid ? cell.bits : (BITS(X))NEUTRAL;
    const Extremum own = {lift(bits, cell.is_valid ? index : NO_INDEX), cell.is_valid};
    return own;
}

INLINE void include(Extremum *best, const Extremum other) {
    best->state = merge(best->state, other.state);
    best->has_cell |= other.has_cell;
}

// Merges one chord into the extremes of a run. `line` and `along` are packed as footprints.py says.
INLINE void include_chord(Extremum best[RUN][WIDTH], const Source source,
                          GLOBAL const uchar *table_indices, const Run run, Index line, Index along,
                          Index span, const KernelArgs *args) {
    const Cursor plane =
        moved_to_tap(cursor_at(run.at, args), run.at.cells[0], line >> 16, 0, args);
    LoadedLine rows[RUN];
    EACH_IN_RUN(nth, args)
        load_line(&rows[nth], source, moved_in_run(plane, run, nth, line & 0xffff, args),
                  run, args);
    const Index first = along >> 16, last = (along & 0xffff) - span;
    // Unrolled, the windows of a run share the extreme of a chord that they have in the same place.
    Extremum of_chord[RUN][WIDTH];
    // The last read may overlap the one before.
#if UNROLLS
#pragma unroll
#endif
    for (Index tap = first; tap < last + span; tap += span) {
        EACH_IN_RUN(nth, args) UNROLLED(column, WIDTH) {
            const Cursor cursor = moved_in_line(&rows[nth], run, column, min(tap, last), args);
            Index index = cursor.index;
            if (INDICES && span > 1) index = (Index)ELEMENT(INDEX, table_indices, cursor.offset);
            const Extremum own = extremum_of(cell_at(source, cursor, args), index);
            if (!UNROLLS) include(&best[nth][column], own);
            else if (tap == first) of_chord[nth][column] = own;
            else include(&of_chord[nth][column], own);
        }
    }
    if (UNROLLS) EACH_IN_RUN(nth, args) UNROLLED(column, WIDTH)
        include(&best[nth][column], of_chord[nth][column]);
}

#if INDICES
#define TABLE_INDICES INPUT(1)
#else
#define TABLE_INDICES INPUT(0)
#endif
#define INCLUDE_CHORD(line, along, span) \
    include_chord(best, source, TABLE_INDICES, run, line, along, span, args);

KERNEL(chords) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, args);

    const Extremum none = {lift((BITS(X))NEUTRAL, NO_INDEX), false};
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
            const Cell cell = stored_cell(so_far, offset, mask_offset, args);
            Index index = INDICES ? (Index)ELEMENT(INDEX, targets.second, offset) : 0;
            // An index of one byte is that of a later cell than any in this launch's chords.
            if (SIZE(INDEX) == 1) index |= NO_INDEX & ~0xff;
            include(&best[nth][column], extremum_of(cell, index));
        }
        Result results[WIDTH];
        UNROLLED(column, WIDTH) {
            const Dims5 at = column_of(position_in_run(run, nth), column);
            results[column].bits = ENCODE(Y, best[nth][column].state.total);
            results[column].is_missing = is_missing(best[nth][column].has_cell, source, at, args);
#if INDICES
            TARGET(INDEX, targets.second, offset_of(at, args->y)) =
                (BITS(INDEX))best[nth][column].state.index;
#endif
        }
        store(targets, position_in_run(run, nth), results, args);
    }
}
