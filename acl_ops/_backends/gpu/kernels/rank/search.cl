// The quantile or majority of a window that one thread reads again and again, storing nothing.

// How a window's valid keys lie about a pivot, as one reading of it finds.
typedef struct {
    // How many keys are not above the pivot, and the greatest of those.
    Index count;
    Key below;
    // The least key that is above the pivot, and the least of all.
    Key above, least;
} PivotCounts;

INLINE PivotCounts count_around(Key pivot, const Source source, const Cursor corner,
                                const Taps *taps, const KernelArgs *args) {
    PivotCounts counts = {0, 0, LAST_KEY, LAST_KEY};
    for (Index i = 0; i < taps[0].count; ++i) {
        const Cursor plane = moved_among(corner, taps[0], i, 0, args);
        for (Index j = 0; j < taps[1].count; ++j) {
            const Cursor row = moved_among(plane, taps[1], j, 1, args);
            for (Index k = 0; k < taps[2].count; ++k) {
                const Cell cell = cell_at(source, moved_among(row, taps[2], k, 2, args), args);
                if (!cell.is_valid) continue;
                const Key key = key_of(cell.bits);
                if (key <= pivot) ++counts.count, counts.below = max(counts.below, key);
                else counts.above = min(counts.above, key);
                counts.least = min(counts.least, key);
            }
        }
    }
    return counts;
}

KERNEL(search) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Dims5 at = locate(args->first_item + ITEM, args);
    const Cursor corner = cursor_at(at, args);
    Taps taps[3];
    UNROLLED(k, 3) taps[k] = taps_of(at.cells[k], args->axes[k].window, PADDED(args));

    const PivotCounts all = count_around(LAST_KEY, source, corner, taps, args);
    Found found = {all.least, all.least, all.count, is_nan_key(all.below)};
#if QUANTILE
    // Bisection between two keys that the window holds. It takes a reading for each bit at most,
    // and ends as soon as a pivot falls in the gap above the lower cell.
    const Ranks ranks = ranks_among(all.count, p.position);
    const Index wanted = ranks.lower + 1;
    PivotCounts upper = all;
    while (!found.has_nan && found.low < upper.below && upper.count > wanted) {
        const Key pivot = found.low + ((upper.below - found.low) >> 1);
        const PivotCounts counts = count_around(pivot, source, corner, taps, args);
        if (counts.count >= wanted) upper = counts;
        else found.low = counts.above;
    }
    found.low = upper.below;
    found.high = upper.count > ranks.upper ? upper.below : upper.above;
#else
    // A reading for each value in rising order, until too few cells are left to win.
    Key value = all.least;
    for (Index seen = 0, most = 0; !found.has_nan && all.count - seen > most;) {
        const PivotCounts counts = count_around(value, source, corner, taps, args);
        if (counts.count - seen > most) most = counts.count - seen, found.low = found.high = value;
        seen = counts.count, value = counts.above;
    }
#endif
    const Result result = result_of(found, source, at, p.position, args);
    store(targets, at, &result, args);
    STORE_INDICES(found, at)
}
