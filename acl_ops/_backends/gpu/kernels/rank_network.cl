// The median or majority of a window that fits PLANES x ROWS x COLUMNS, sorted in registers.

#define CELLS (PLANES * ROWS * COLUMNS)
#define EXCHANGE(i, j)                           \
    {                                            \
        const Key least = min(keys[i], keys[j]); \
        keys[j] = max(keys[i], keys[j]);         \
        keys[i] = least;                         \
    }

// A tap that the window lacks repeats its first.
#define LACKS(tap, k) ((tap) >= s->axes[k].window.size)
#define TAP(tap, k) (LACKS(tap, k) ? 0 : (tap))

INLINE void load_lines(Strip *lines, const Source source, const Run run, const int lane,
                       const Scene *s) {
    UNROLLED(i, PLANES) {
        const Cursor plane = moved_to_tap(cursor_at(run.at, s), run.at.cells[0], TAP(i, 0), 0, s);
        UNROLLED(j, ROWS) {
            Cursor row = moved_in_run(plane, run, lane, TAP(j, 1), s);
            row.is_beyond |= LACKS(i, 0) | LACKS(j, 1);
            load_strip(&lines[i * ROWS + j], source, row, run, s);
        }
    }
}

INLINE Found rank(const Source source, const Strip *lines, const Run run, const int column,
                  const Scene *s) {
    // For a median, absent cells go to either end in turn. That keeps the middle in its place, so
    // the compiler drops the exchanges that do not lead there.
    Key keys[CELLS], absent = LAST_KEY;
    Found found = {0, 0, 0, false};
    UNROLLED(line, PLANES * ROWS) UNROLLED(k, COLUMNS) {
        Cursor cursor = moved_in_strip(&lines[line], run, column, TAP(k, 2), s);
        cursor.is_beyond |= LACKS(k, 2);
        const Cell cell = cell_at(source, cursor, s);
        const Key key = key_of(cell.bits);
        keys[line * COLUMNS + k] = cell.is_valid ? key : absent;
        if (MEDIAN && !cell.is_valid) absent ^= LAST_KEY;
        found.count += cell.is_valid;
        found.has_nan |= cell.is_valid & is_nan_key(key);
    }
    EACH_EXCHANGE(EXCHANGE)
#if MEDIAN
    found.low = found.count & 1 ? keys[(CELLS - 1) / 2] : keys[CELLS / 2 - 1];
    found.high = found.count & 1 ? keys[(CELLS - 1) / 2] : keys[CELLS / 2];
#elif CELLS == 4
    // The halving of labels, in half the steps of the loop below. The third key wins, or the first.
    const bool is_middle_pair = (found.count > 2) & (keys[1] == keys[2]);
    const bool is_only_pair = (found.count > 3) & (keys[2] == keys[3]) & (keys[0] != keys[1]);
    found.low = found.high = is_middle_pair | is_only_pair ? keys[2] : keys[0];
#else
    int repeats = 1, longest = 1;
    found.low = keys[0];
    UNROLLED(i, CELLS - 1) {
        repeats = keys[i + 1] == keys[i] ? repeats + 1 : 1;
        if (i + 1 < found.count && repeats > longest) longest = repeats, found.low = keys[i];
    }
    found.high = found.low;
#endif
    return found;
}

KERNEL(network) {
    const Scene scene = known_of(p.scene), *s = &scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, 1, s);
    // With no store between them, the lanes can share their loads.
    Result results[RUN][WIDTH];
    EACH_LANE(lane, s) {
        Strip lines[PLANES * ROWS];
        load_lines(lines, source, run, lane, s);
        UNROLLED(column, WIDTH) {
            const Site at = column_of(site_of(run, lane, 1), column);
            results[lane][column] = result_of(rank(source, lines, run, column, s), source, at, s);
        }
    }
    EACH_OWN_LANE(lane, run, s) store(targets, site_of(run, lane, 1), results[lane], s);
}
