// The extreme over some stripes of a footprint, which lie along the last axis. Each element of the
// input stands for `span` taps from its own on, so a long stripe takes few reads of a table that an
// earlier launch made.

#if !UNROLLS
#define CONTINUES p.continues
#endif

typedef struct {
    State state;
    bool has_cell;
} Best;

INLINE void include(Best *best, const Cell cell) {
    best->state = merge(best->state, lift(cell.is_valid ? cell.bits : (BITS(X))NEUTRAL, 0));
    best->has_cell |= cell.is_valid;
}

INLINE void include_stripe(Best best[RUN][WIDTH], const Source source, const Run run, Index line,
                           Index along, Index span, const Scene *s) {
    const Cursor plane = moved_to_tap(cursor_at(run.at, s), run.at.cells[0], line >> 16, 0, s);
    Strip rows[RUN];
    EACH_LANE(lane, s)
        load_strip(&rows[lane], source, moved_in_run(plane, run, lane, line & 0xffff, s), run, s);
    const Index first = along >> 16, last = (along & 0xffff) - span;
    // The last read may overlap the one before.
#if UNROLLS
#pragma unroll
#endif
    for (Index tap = first; tap < last + span; tap += span) {
        EACH_LANE(lane, s) UNROLLED(column, WIDTH) {
            const Cursor cursor = moved_in_strip(&rows[lane], run, column, min(tap, last), s);
            include(&best[lane][column], cell_at(source, cursor, s));
        }
    }
}

#define INCLUDE_STRIPE(line, along, span) include_stripe(best, source, run, line, along, span, s);

KERNEL(stripes) {
    const Scene scene = known_of(p.scene), *s = &scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, 1, s);

    const Best none = {lift((BITS(X))NEUTRAL, 0), false};
    Best best[RUN][WIDTH];
    UNROLLED(lane, RUN) UNROLLED(column, WIDTH) best[lane][column] = none;
#if UNROLLS
    EACH_STRIPE(INCLUDE_STRIPE)
#else
#pragma unroll 1
    for (int i = 0; i < p.used; ++i) INCLUDE_STRIPE(p.stripes[i].line, p.stripes[i].along, p.span)
#endif
    EACH_OWN_LANE(lane, run, s) {
        // Tables and unfinished results mark their missing cells as x does, and are read like it.
        if (CONTINUES) UNROLLED(column, WIDTH) {
            const Source so_far = {targets.values, targets.mask};
            const Site at = column_of(site_of(run, lane, 1), column);
            const Index offset = offset_of(at, s->y), mask_offset = offset_of(at, s->y_mask);
            include(&best[lane][column], stored_cell(so_far, offset, mask_offset, s));
        }
        Result results[WIDTH];
        UNROLLED(column, WIDTH) {
            results[column].bits = ENCODE(Y, best[lane][column].state.total);
            results[column].is_missing = !best[lane][column].has_cell && s->rule.least_count;
        }
        store(targets, site_of(run, lane, 1), results, s);
    }
}

#if !UNROLLS
// Makes each finished result missing where x's own cell is.
KERNEL(keep) {
    const Scene *s = &p.scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Site at = locate(ITEM, s);
    const Result missing = {0, true};
    if (is_missing(1, source, at, s)) store(targets, at, &missing, s);
}
#endif
