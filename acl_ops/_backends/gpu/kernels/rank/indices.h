// Finds the cells that a quantile or a majority is made of, by reading their window again. The axes
// are in the Op's own order, so taps come in the order of their indices.

// How some valid cells compare with a value. Unlike keys, values do not tell 0 from -0.
typedef struct {
    Index less, equal;
    // The index of the equal cell at which the reading stopped.
    Index index;
} Comparison;

#define EVERY_EQUAL (-1)

// The taps of a window that lie in the input, along each axis and in all.
typedef struct {
    Taps along[3];
    Index count;
} WindowTaps;

INLINE WindowTaps window_taps(const Dims5 at, const KernelArgs *args) {
    WindowTaps taps;
    UNROLLED(k, 3) taps.along[k] = taps_of(at.cells[k], args->axes[k].window, false);
    taps.count = taps.along[0].count * taps.along[1].count * taps.along[2].count;
    return taps;
}

// Reads `count` taps of the window at `at`, from the tap `first` on in row-major order. It stops at
// the cell that equals `key` and has `wanted` such cells before it.
INLINE Comparison compare(Key key, Index wanted, Index first, Index count, const Source source,
                          const Dims5 at, const KernelArgs *args) {
    Comparison found = {0, 0, 0};
    if (count <= 0) return found;
    const WindowTaps taps = window_taps(at, args);
    const VALUE(X) value = value_of(key);
    const Index line = first / taps.along[2].count;
    Index i = line / taps.along[1].count, j = line % taps.along[1].count;
    Index k = first % taps.along[2].count;
    while (count > 0) {
        const Cursor plane = moved_among(cursor_at(at, args), taps.along[0], i, 0, args);
        const Cursor row = moved_among(plane, taps.along[1], j, 1, args);
        for (; k < taps.along[2].count && count > 0; ++k, --count) {
            const Cursor cursor = moved_among(row, taps.along[2], k, 2, args);
            const Cell cell = input_cell_at(source, cursor, args);
            found.less += cell.is_valid & (DECODE(X, cell.bits) < value);
            if (!cell.is_valid || DECODE(X, cell.bits) != value) continue;
            found.index = cursor.index;
            if (found.equal++ == wanted) return found;
        }
        k = 0;
        if (++j == taps.along[1].count) j = 0, ++i;
    }
    return found;
}

// The rank in stable order of a quantile's lower cell, or for `choice` 1 of its upper one.
INLINE Index chosen_rank(const Found found, const int choice, const Position position) {
    const Ranks ranks = ranks_among(found.count, position);
    return choice ? ranks.upper : ranks.lower;
}

#define CHOSEN_KEY(found, choice) ((choice) ? (found).high : (found).low)

// The index of a chosen cell, by one thread. A result that is missing or NaN gets any index.
INLINE Index chosen_index(const Found found, const int choice, const Source source, const Dims5 at,
                          const Position position, const KernelArgs *args) {
    const Key key = CHOSEN_KEY(found, choice);
    const Index taps = window_taps(at, args).count;
    Index wanted = 0;
    if (QUANTILE) {
        const Comparison all = compare(key, EVERY_EQUAL, 0, taps, source, at, args);
        if (all.equal == 1) return all.index;
        wanted = chosen_rank(found, choice, position) - all.less;
    }
    return compare(key, wanted, 0, taps, source, at, args).index;
}

#define STORE_INDICES(found, at)                                                           \
    UNROLLED(choice, CHOICES)                                                              \
        STORE_INDEX(choice, chosen_index(found, choice, source, at, p.position, args), at) \
    STORE_REMAINDER(found, at)
