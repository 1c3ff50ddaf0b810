// The extreme over some stripes of a footprint, which lie along the last axis. Each element of the
// input stands for `span` taps from its own on, so a long stripe takes few reads of a table that an
// earlier launch made. A thread has a run of up to RUN results along the middle axis.

// Tables and unfinished results mark their missing cells as x does, and are read like it.
INLINE void include(State *state, Index *count, const Cell cell) {
    if (cell.is_valid) *state = merge(*state, lift(cell.bits, 0)), *count = 1;
}

// The cell of an output's tap along axis `k`.
INLINE Index cell_of(Index output, Index tap, const int k, const Scene *s) {
    return output - s->axes[k].window.before + tap * s->axes[k].window.dilation.value;
}

KERNEL(stripes) {
    const Scene *s = &p.scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE, so_far = {OUTPUT(0), OUTPUT(2)};
    const Targets targets = TARGETS;
    Site at = locate(ITEM, s);
    const Index first = at.cells[1] * s->run, run = min(s->run, s->axes[1].window.outputs - first);
    const Cursor corner = cursor_at(at, s);

    State states[RUN];
    Index counts[RUN];
    UNROLLED(lane, RUN) states[lane] = lift((BITS(X))NEUTRAL, 0), counts[lane] = 0;
#pragma unroll 1
    for (int number = 0; number < p.used; ++number) {
        const Index line = p.stripes[number].line, along = p.stripes[number].along;
        const Cursor plane = moved(corner, cell_of(at.cells[0], line >> 16, 0, s), 0, s);
        Cursor rows[RUN];
        UNROLLED(lane, RUN)
            rows[lane] = moved(plane, cell_of(first + lane, line & 0xffff, 1, s), 1, s);
        // The last read may overlap the one before.
        const Index end = along & 0xffff;
        for (Index tap = along >> 16; tap < end; tap += p.span) {
            const Index column = cell_of(at.cells[2], min(tap, end - p.span), 2, s);
            UNROLLED(lane, RUN) if (lane < run) {
                const Cell cell = cell_at(source, moved(rows[lane], column, 2, s), s);
                include(&states[lane], &counts[lane], cell);
            }
        }
    }
    UNROLLED(lane, RUN) if (lane < run) {
        at.cells[1] = first + lane;
        if (p.continues) {
            const Cell cell = stored_cell(so_far, offset_of(at, s->y), offset_of(at, s->y_mask), s);
            include(&states[lane], &counts[lane], cell);
        }
        store(targets, at, ENCODE(Y, states[lane].total), counts[lane] < s->rule.least_count, s);
    }
}

// Makes each finished result missing where x's own cell is.
KERNEL(keep) {
    const Scene *s = &p.scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Site at = locate(ITEM, s);
    if (is_missing(1, source, at, s)) store(targets, at, 0, true, s);
}
