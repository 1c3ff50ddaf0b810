// The median or majority of a window that fits PLANES x ROWS x COLUMNS, sorted in registers.

#define CELLS (PLANES * ROWS * COLUMNS)
#define EXCHANGE(i, j)                           \
    {                                            \
        const Key least = min(keys[i], keys[j]); \
        keys[j] = max(keys[i], keys[j]);         \
        keys[i] = least;                         \
    }

// A tap that the window lacks repeats its first.
INLINE Cursor moved_in_box(Cursor cursor, const Run run, const int lane, int tap, const int k,
                           const Scene *s) {
    if (tap >= s->axes[k].window.size) cursor.is_beyond = true, tap = 0;
    if (k == 1) return moved_in_run(cursor, run, lane, tap, s);
    return moved_to_tap(cursor, run.at.cells[k], tap, k, s);
}

INLINE Found rank(const Source source, const Run run, const int lane, const Scene *s) {
    // For a median, absent cells go to either end in turn. That keeps the middle in its place, so
    // the compiler drops the exchanges that do not lead there.
    Key keys[CELLS], absent = LAST_KEY;
    Found found = {0, 0, 0, false};
    UNROLLED(i, PLANES) {
        const Cursor plane = moved_in_box(cursor_at(run.at, s), run, lane, i, 0, s);
        UNROLLED(j, ROWS) {
            const Cursor row = moved_in_box(plane, run, lane, j, 1, s);
            UNROLLED(k, COLUMNS) {
                const Cell cell = cell_at(source, moved_in_box(row, run, lane, k, 2, s), s);
                const Key key = key_of(cell.bits);
                keys[(i * ROWS + j) * COLUMNS + k] = cell.is_valid ? key : absent;
                if (MEDIAN && !cell.is_valid) absent ^= LAST_KEY;
                found.count += cell.is_valid;
                found.has_nan |= cell.is_valid & is_nan_key(key);
            }
        }
    }
    EACH_EXCHANGE(EXCHANGE)
#if MEDIAN
    found.low = found.count & 1 ? keys[(CELLS - 1) / 2] : keys[CELLS / 2 - 1];
    found.high = found.count & 1 ? keys[(CELLS - 1) / 2] : keys[CELLS / 2];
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
    Found found[RUN];
    EACH_LANE(lane, s) found[lane] = rank(source, run, lane, s);
    EACH_OWN_LANE(lane, run, s) store_found(targets, source, site_of(run, lane, 1), found[lane], s);
}
