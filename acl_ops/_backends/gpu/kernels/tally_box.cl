// Small windows in one pass. Each row that the windows of a run share is tallied only once.

#if UNROLLS
#define EACH_TAP UNROLLED
#else
#define EACH_TAP(i, count) for (int i = 0; i < (count); ++i)
#define PLANE_TAPS s->axes[0].window.size
#define ROW_TAPS (s->axes[1].window.size + (s->run - 1) * s->axes[1].window.stride)
#define COLUMN_TAPS s->axes[2].window.size
#endif

#if SPREAD
// From an origin that has been multiplied by the factor already, to a cell.
INLINE Total distance_to(const Cell cell, const Split origin, Total factor) {
    const Split own = split_cell(cell.bits);
    Total distance = own.rounded - origin.rounded;
    if (SCALED_SPREAD) distance = fma(own.rounded, factor, -origin.rounded);
    if (SPLITS_CELLS) distance += own.residue - origin.residue;
    return distance;
}

// The mean first, as an offset from the last valid cell, and then the distances from it. That
// costs less than a join for each cell.
INLINE Tally tally_line(const Source source, const Strip *line, const Run run, const int column,
                        const Scene *s) {
    Tally tally = no_cells();
    BITS(X) last = 0;
    Total largest = 0, factor = 1, sum = 0;
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = copy_at(source, moved_in_strip(line, run, column, j, s), s);
        last = cell.is_valid ? cell.bits : last;
        largest = fmax(largest, fabs(split_cell(last).rounded));
        tally.count += cell.is_valid;
    }
    Split origin = split_cell(last);
#if SCALED_SPREAD
    tally.exponent = exponent_of(largest);
    factor = power_of_two(-tally.exponent), origin.rounded *= factor;
#endif
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = copy_at(source, moved_in_strip(line, run, column, j, s), s);
        sum += cell.is_valid ? distance_to(cell, origin, factor) : 0;
    }
    const Total offset = sum * reciprocal(max(tally.count, (Index)1));
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = copy_at(source, moved_in_strip(line, run, column, j, s), s);
        const Total distance = cell.is_valid ? distance_to(cell, origin, factor) - offset : 0;
        tally.state.total = fma(distance, distance, tally.state.total);
    }
    tally.mean = origin.rounded, tally.residue = SPLITS_CELLS ? origin.residue + offset : offset;
    return tally;
}
#else
INLINE Tally tally_line(const Source source, const Strip *line, const Run run, const int column,
                        const Scene *s) {
    Tally tally = no_cells();
    EACH_TAP(j, COLUMN_TAPS) {
        const Cursor cursor = moved_in_strip(line, run, column, j, s);
        const Tally own = tally_of(copy_at(source, cursor, s), cursor.index);
        tally = j ? join(tally, own) : own;
    }
    return tally;
}
#endif

KERNEL(box) {
    const Scene scene = known_of(p.scene), *s = &scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const KernelWindow rows = s->axes[1].window;
    const Run run = run_of(ITEM, 1, s);

    // Adding line by line keeps the rounding error short. A run's taps are not dilated.
    Tally tallies[RUN][WIDTH];
    UNROLLED(lane, RUN) UNROLLED(column, WIDTH) tallies[lane][column] = no_cells();
    EACH_TAP(r, ROW_TAPS) {
        const Cursor row = moved_to_tap(cursor_at(run.at, s), run.at.cells[1], r, 1, s);
        Tally layer[WIDTH];
        UNROLLED(column, WIDTH) layer[column] = no_cells();
        EACH_TAP(i, PLANE_TAPS) {
            Strip line;
            load_strip(&line, source, moved_to_tap(row, run.at.cells[0], i, 0, s), run, s);
            UNROLLED(column, WIDTH) {
                const Tally own = tally_line(source, &line, run, column, s);
                layer[column] = i ? join(layer[column], own) : own;
            }
        }
        EACH_LANE(lane, s) {
            const Index tap = r - lane * rows.stride;
            if (within(tap, rows.size)) UNROLLED(column, WIDTH) {
                Tally *tally = &tallies[lane][column];
                *tally = tap ? join(*tally, layer[column]) : layer[column];
            }
        }
    }
    EACH_OWN_LANE(lane, run, s)
        store_tallies(targets, source, site_of(run, lane, 1), tallies[lane], s);
}
