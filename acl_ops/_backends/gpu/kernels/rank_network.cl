// The median or majority of a window that fits PLANES x ROWS x COLUMNS, sorted in registers.

#define CELLS (PLANES * ROWS * COLUMNS)
#define EXCHANGE(i, j)                           \
    {                                            \
        const Key least = min(keys[i], keys[j]); \
        keys[j] = max(keys[i], keys[j]);         \
        keys[i] = least;                         \
    }

// The cell of a tap, or any other if the window lacks it.
INLINE Index cell_of(const Taps taps, const int tap, const int k, const Scene *s) {
    return tap < taps.count ? taps.first + tap * s->axes[k].window.dilation.value : 0;
}

KERNEL(network) {
    const Scene *s = &p.scene;
    if (ITEM >= s->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Site at = locate(ITEM, s);
    Taps taps[3];
    UNROLLED(k, 3) taps[k] = taps_of(at.cells[k], s->axes[k].window, PADDED(s));

    // For a median, absent cells go to either end in turn. That keeps the middle in its place, so
    // the compiler drops the exchanges that do not lead there.
    Key keys[CELLS], absent = LAST_KEY;
    Found found = {0, 0, 0, false};
    UNROLLED(i, PLANES) {
        const Cursor plane = moved(cursor_at(at, s), cell_of(taps[0], i, 0, s), 0, s);
        UNROLLED(j, ROWS) {
            const Cursor row = moved(plane, cell_of(taps[1], j, 1, s), 1, s);
            UNROLLED(k, COLUMNS) {
                const Cell cell = cell_at(source, moved(row, cell_of(taps[2], k, 2, s), 2, s), s);
                const bool counts =
                    cell.is_valid & (i < taps[0].count) & (j < taps[1].count) & (k < taps[2].count);
                const Key key = key_of(cell.bits);
                keys[(i * ROWS + j) * COLUMNS + k] = counts ? key : absent;
                if (MEDIAN && !counts) absent ^= LAST_KEY;
                found.count += counts;
                found.has_nan |= counts & is_nan_key(key);
            }
        }
    }
    EACH_EXCHANGE(EXCHANGE)
#if MEDIAN
    found.low = found.count & 1 ? keys[(CELLS - 1) / 2] : keys[CELLS / 2 - 1];
    found.high = found.count & 1 ? keys[(CELLS - 1) / 2] : keys[CELLS / 2];
#else
    int run = 1, longest = 1;
    found.low = keys[0];
    UNROLLED(i, CELLS - 1) {
        run = keys[i + 1] == keys[i] ? run + 1 : 1;
        if (i + 1 < found.count && run > longest) longest = run, found.low = keys[i];
    }
    found.high = found.low;
#endif
    store_found(targets, source, at, found, s);
}
