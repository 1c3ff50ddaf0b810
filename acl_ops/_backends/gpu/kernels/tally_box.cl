// Small windows in one pass. A thread has a run of up to RUN results along the middle axis, and
// tallies each row that they share only once.

// The taps along the first and last axes. Adding line by line keeps the rounding error short.
INLINE Tally tally_row(const Source source, const Cursor row, const Taps planes, const Taps columns,
                       const Scene *s) {
    Tally all = no_cells();
    for (Index i = 0; i < planes.count; ++i) {
        const Cursor line = moved_to_tap(row, planes, i, 0, s);
        Tally tally = no_cells();
        for (Index j = 0; j < columns.count; ++j)
            tally = join(tally, tally_at(source, moved_to_tap(line, columns, j, 2, s), s));
        all = join(all, tally);
    }
    return all;
}

KERNEL(box) {
    const Scene *s = &p.scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const KernelWindow rows = s->axes[1].window;
    Site at = locate(ITEM, s);
    const Index first = at.cells[1] * s->run, run = min(s->run, rows.outputs - first);
    const Taps planes = taps_of(at.cells[0], s->axes[0].window, COPIES(s));
    const Taps columns = taps_of(at.cells[2], s->axes[2].window, COPIES(s));
    const Taps top = taps_of(first, rows, COPIES(s));
    const Taps bottom = taps_of(first + run - 1, rows, COPIES(s));
    const Index start = first * rows.stride - rows.before, apart = rows.dilation.value;
    const Cursor corner = cursor_at(at, s);

    Tally tallies[RUN];
    UNROLLED(lane, RUN) tallies[lane] = no_cells();
    for (Index row = top.first; row < bottom.first + bottom.count * apart; row += apart) {
        const Tally tally = tally_row(source, moved(corner, row, 1, s), planes, columns, s);
        UNROLLED(lane, RUN) {
            if (lane < run && within(row - start - lane * rows.stride, rows.size * apart))
                tallies[lane] = join(tallies[lane], tally);
        }
    }
    UNROLLED(lane, RUN) if (lane < run) {
        at.cells[1] = first + lane;
        store_tally(targets, source, at, tallies[lane], s);
    }
}
