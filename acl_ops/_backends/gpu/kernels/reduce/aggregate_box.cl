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
INLINE Total distance_to(const Cell cell, const Split origin) {
    const Split own = split_cell(cell.bits);
    const Total distance = own.rounded - origin.rounded;
    return SPLITS_CELLS ? distance + (own.residue - origin.residue) : distance;
}

// The mean first, as an offset from the last valid cell, and then the distances from it. That
// costs less than a join for each cell.
INLINE Tally tally_line(const Source source, const Strip *line, const Run run, const int column,
                        const Scene *s) {
    Tally tally = no_cells();
    BITS(X) last = 0;
    Total sum = 0;
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = copy_at(source, moved_in_strip(line, run, column, j, s), s);
        last = cell.is_valid ? cell.bits : last;
        tally.count += cell.is_valid;
    }
    const Split origin = split_cell(last);
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = copy_at(source, moved_in_strip(line, run, column, j, s), s);
        sum += cell.is_valid ? distance_to(cell, origin) : 0;
    }
    const Total offset = sum * reciprocal(max(tally.count, (Index)1));
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = copy_at(source, moved_in_strip(line, run, column, j, s), s);
        const Total distance = cell.is_valid ? distance_to(cell, origin) - offset : 0;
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
        const Tally own = tally_of(copy_at(source, cursor, s), cursor.index, false);
        tally = j ? join(tally, own, false) : own;
    }
    return tally;
}
#endif

#if RANGES > 1 || SCALED_SPREAD
INLINE bool has_extreme_cell(const Source source, const Run run, const Scene *s) {
    const KernelWindow columns = s->axes[2].window;
    const Index left = run.at.cells[2] * columns.stride - columns.before;
    bool is_found = false;
    ROLLED(i, PLANE_TAPS) ROLLED(r, ROW_TAPS) {
        const Cursor plane = moved_to_tap(cursor_at(run.at, s), run.at.cells[0], i, 0, s);
        const Cursor row = moved_to_tap(plane, run.at.cells[1], r, 1, s);
        ROLLED(column, WIDTH) EACH_TAP(j, COLUMN_TAPS) {
            const Index along = left + column * columns.stride + j * columns.dilation.value;
            const Cell cell = cell_at(source, moved(row, along, 2, s), s);
            is_found |= cell.is_valid & is_extreme(cell.bits);
        }
    }
    return is_found;
}

INLINE Tally tally_carefully(const Source source, const Site at, const Scene *s) {
    Tally window = no_cells();
    ROLLED(i, s->axes[0].window.size) {
        const Cursor plane = moved_to_tap(cursor_at(at, s), at.cells[0], i, 0, s);
        Tally layer = no_cells();
        ROLLED(r, s->axes[1].window.size) {
            const Cursor row = moved_to_tap(plane, at.cells[1], r, 1, s);
            Tally line = no_cells();
            ROLLED(j, s->axes[2].window.size) {
                const Cell cell = copy_at(source, moved_to_tap(row, at.cells[2], j, 2, s), s);
                line = join(line, tally_of(cell, 0, true), true);
            }
            layer = join(layer, line, true);
        }
        window = join(window, layer, true);
    }
    return with_constants(window, at, s, true);
}

// Other results stay as they are, so that an extreme cell changes no bit of another window.
INLINE void redo_suspects(const Source source, const Targets targets, const Run run,
                          const Scene *s) {
    ROLLED(lane, s->run) ROLLED(column, WIDTH) {
        const Site at = column_of(site_of(run, lane, 1), column);
        GLOBAL BITS(Y) *stored = &TARGET(Y, targets.values, offset_of(at, s->y));
        if (lane < run.shared || !is_suspect_result(*stored)) continue;
        const Result result = result_of(tally_carefully(source, at, s), source, at, s, true);
        if (!result.is_missing) *stored = result.bits;
    }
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
                layer[column] = i ? join(layer[column], own, false) : own;
            }
        }
        EACH_LANE(lane, s) {
            const Index tap = r - lane * rows.stride;
            if (within(tap, rows.size)) UNROLLED(column, WIDTH) {
                Tally *tally = &tallies[lane][column];
                *tally = tap ? join(*tally, layer[column], false) : layer[column];
            }
        }
    }
    bool has_suspect = false;
    EACH_OWN_LANE(lane, run, s) {
        const Site at = site_of(run, lane, 1);
        has_suspect |= store_tallies(targets, source, at, tallies[lane], s, false);
    }
#if RANGES > 1 || SCALED_SPREAD
    if (has_suspect && has_extreme_cell(source, run, s)) redo_suspects(source, targets, run, s);
#endif
}
