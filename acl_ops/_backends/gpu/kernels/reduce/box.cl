// Small windows in one pass. Each row that the windows of a run share is reduced only once.

#if UNROLLS
#define EACH_TAP UNROLLED
#else
#define EACH_TAP(i, count) for (int i = 0; i < (count); ++i)
#define PLANE_TAPS args->axes[0].window.size
#define ROW_TAPS (args->axes[1].window.size + (args->run - 1) * args->axes[1].window.stride)
#define COLUMN_TAPS args->axes[2].window.size
#endif

#if SPREAD
INLINE Total distance_to(const Cell cell, const Split origin) {
    const Split own = split_cell(cell.bits);
    const Total distance = own.rounded - origin.rounded;
    return SPLITS_CELLS ? distance + (own.residue - origin.residue) : distance;
}

// The state of a window's taps in one line. It takes the mean first, as an offset from the last
// valid cell, and then the distances from it. That costs less than a join for each cell.
INLINE State reduce_line(const Source source, const LoadedLine *line, const Run run,
                         const int column, const KernelArgs *args) {
    State state = no_cells();
    BITS(X) last = 0;
    Total sum = 0;
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = input_cell_at(source, moved_in_line(line, run, column, j, args), args);
        last = cell.is_valid ? cell.bits : last;
        state.count += cell.is_valid;
    }
    const Split origin = split_cell(last);
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = input_cell_at(source, moved_in_line(line, run, column, j, args), args);
        sum += cell.is_valid ? distance_to(cell, origin) : 0;
    }
    const Total offset = sum * reciprocal(max(state.count, (Index)1));
    EACH_TAP(j, COLUMN_TAPS) {
        const Cell cell = input_cell_at(source, moved_in_line(line, run, column, j, args), args);
        const Total distance = cell.is_valid ? distance_to(cell, origin) - offset : 0;
        state.total = fma(distance, distance, state.total);
    }
    state.mean = origin.rounded;
    state.residue = SPLITS_CELLS ? origin.residue + offset : offset;
    return state;
}
#else
INLINE State reduce_line(const Source source, const LoadedLine *line, const Run run,
                         const int column, const KernelArgs *args) {
    State state = no_cells();
    EACH_TAP(j, COLUMN_TAPS) {
        const Cursor cursor = moved_in_line(line, run, column, j, args);
        const State own = state_of(input_cell_at(source, cursor, args), cursor.index, false);
        state = j ? join(state, own, false) : own;
    }
    return state;
}
#endif

#if RANGES > 1 || SCALED_SPREAD
INLINE bool has_huge_or_tiny_cell(const Source source, const Run run, const KernelArgs *args) {
    const KernelWindow columns = args->axes[2].window;
    const Index left = run.at.cells[2] * columns.stride - columns.before;
    bool is_found = false;
    ROLLED(i, PLANE_TAPS) ROLLED(r, ROW_TAPS) {
        const Cursor plane = moved_to_tap(cursor_at(run.at, args), run.at.cells[0], i, 0, args);
        const Cursor row = moved_to_tap(plane, run.at.cells[1], r, 1, args);
        ROLLED(column, WIDTH) EACH_TAP(j, COLUMN_TAPS) {
            const Index along = left + column * columns.stride + j * columns.dilation.value;
            const Cell cell = cell_at(source, moved(row, along, 2, args), args);
            is_found |= cell.is_valid & is_huge_or_tiny(cell.bits);
        }
    }
    return is_found;
}

// Computes a run's suspect results again, with care. Other results stay as they are, so that a huge
// or tiny cell changes no bit of another window.
INLINE void redo_suspects(const Source source, const Targets targets, const Run run,
                          const KernelArgs *args) {
    ROLLED(nth, args->run) ROLLED(column, WIDTH) {
        const Dims5 at = column_of(position_in_run(run, nth), column);
        GLOBAL BITS(Y) *stored = &TARGET(Y, targets.values, offset_of(at, args->y));
        if (nth < run.shared || !is_suspect_result(*stored)) continue;
        const Result result = careful_result(source, at, args);
        if (!result.is_missing) *stored = result.bits;
    }
}
#endif

KERNEL(box) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const KernelWindow rows = args->axes[1].window;
    const Run run = run_of(ITEM, args);

    // Adding line by line keeps the rounding error short. A run's taps are not dilated.
    State states[RUN][WIDTH];
    UNROLLED(nth, RUN) UNROLLED(column, WIDTH) states[nth][column] = no_cells();
    EACH_TAP(r, ROW_TAPS) {
        const Cursor row = moved_to_tap(cursor_at(run.at, args), run.at.cells[1], r, 1, args);
        State layer[WIDTH];
        UNROLLED(column, WIDTH) layer[column] = no_cells();
        EACH_TAP(i, PLANE_TAPS) {
            LoadedLine line;
            load_line(&line, source, moved_to_tap(row, run.at.cells[0], i, 0, args), run, args);
            UNROLLED(column, WIDTH) {
                const State own = reduce_line(source, &line, run, column, args);
                layer[column] = i ? join(layer[column], own, false) : own;
            }
        }
        EACH_IN_RUN(nth, args) {
            const Index tap = r - nth * rows.stride;
            if (within(tap, rows.size)) UNROLLED(column, WIDTH) {
                State *state = &states[nth][column];
                *state = tap ? join(*state, layer[column], false) : layer[column];
            }
        }
    }
    bool has_suspect = false;
    EACH_OWN_IN_RUN(nth, run, args) {
        const Dims5 at = position_in_run(run, nth);
        has_suspect |= store_results(targets, source, at, states[nth], args, false);
    }
#if RANGES > 1 || SCALED_SPREAD
    if (has_suspect && has_huge_or_tiny_cell(source, run, args))
        redo_suspects(source, targets, run, args);
#endif
}
