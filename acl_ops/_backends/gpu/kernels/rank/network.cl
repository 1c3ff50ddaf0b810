// The quantile or majority of a window that fits PLANES x ROWS x COLUMNS, sorted in registers.

#define CELLS (PLANES * ROWS * COLUMNS)
// Two columns are sorted at once.
#define IN_PAIRS (SIZE(X) <= 2 && WIDTH > 1 && HAS_PAIRED_SHORTS)
#define EXCHANGE(i, j)                             \
    {                                              \
        const Key least = LEAST(keys[i], keys[j]); \
        keys[j] = GREATEST(keys[i], keys[j]);      \
        keys[i] = least;                           \
    }

// A tap past the window's end repeats its first, and is not valid.
#define TAP(tap, k) ((tap) < args->axes[k].window.size ? (tap) : 0)

// Loads the lines under the window of the `nth` result of a run.
INLINE void load_lines(LoadedLine *lines, const Source source, const Run run, const int nth,
                       const KernelArgs *args) {
    UNROLLED(i, PLANES) {
        const Cursor plane =
            moved_to_tap(cursor_at(run.at, args), run.at.cells[0], TAP(i, 0), 0, args);
        UNROLLED(j, ROWS) {
            const Cursor row = moved_in_run(plane, run, nth, TAP(j, 1), args);
            load_line(&lines[i * ROWS + j], source, row, run, args);
        }
    }
}

// Adds a column's keys to `keys`, and counts them. `taps` has a bit for each that the window has.
INLINE Found gather(Key *keys, const Source source, const LoadedLine *lines, const Run run,
                    const int column, const Index taps, const KernelArgs *args) {
    // For a median, absent cells go to either end in turn. That keeps the middle in its place, so
    // the compiler drops the exchanges that do not lead there.
    Key absent = LAST_KEY;
    Found found = {0, 0, 0, false};
    UNROLLED(line, PLANES * ROWS) UNROLLED(k, COLUMNS) {
        Cursor cursor = moved_in_line(&lines[line], run, column, TAP(k, 2), args);
        cursor.is_beyond |= !(taps >> (line * COLUMNS + k) & 1);
        const Cell cell = cell_at(source, cursor, args);
        const Key key = key_of(cell.bits);
        keys[line * COLUMNS + k] |= (cell.is_valid ? key : absent) << column % AT_ONCE * 16;
        if (QUANTILE && IS_MIDDLE && !cell.is_valid) absent ^= LAST_KEY;
        found.count += cell.is_valid;
        found.has_nan |= cell.is_valid & is_nan_key(key);
    }
    return found;
}

#if QUANTILE && IS_MIDDLE
INLINE void choose(Found *found, const Key *sorted, const Position position) {
    UNROLLED(column, AT_ONCE) {
        const bool is_odd = found[column].count & 1;
        found[column].low = OWN(is_odd ? sorted[(CELLS - 1) / 2] : sorted[CELLS / 2 - 1], column);
        found[column].high = OWN(is_odd ? sorted[(CELLS - 1) / 2] : sorted[CELLS / 2], column);
    }
}
#elif QUANTILE
INLINE void choose(Found *found, const Key *sorted, const Position position) {
    UNROLLED(column, AT_ONCE) {
        const Ranks ranks = ranks_among(found[column].count, position);
        // An index that is not a constant would move the keys out of the registers.
        Key low = sorted[0], high = sorted[0];
        UNROLLED(i, CELLS) {
            low = i == ranks.lower ? sorted[i] : low;
            high = i == ranks.upper ? sorted[i] : high;
        }
        found[column].low = OWN(low, column), found[column].high = OWN(high, column);
    }
}
#elif CELLS == 4
// For each column, 1 if keys `i` and `i + 1` are valid and equal.
INLINE Key repeats(const Found *found, const Key *sorted, const int i) {
    Key valid = 0;
    UNROLLED(column, AT_ONCE) valid |= (Key)(found[column].count > i + 1) << 16 * column;
    return valid & ~LEAST(sorted[i + 1] - sorted[i], (Key)(IN_PAIRS ? 0x10001 : 1));
}

// The loop below is too slow to halve labels at a copy's speed. The third key wins if it equals
// the second, or is in the only pair. Otherwise the first does.
INLINE void choose(Found *found, const Key *sorted, const Position position) {
    const Key is_only_pair = repeats(found, sorted, 2) & ~repeats(found, sorted, 0);
    const Key mask = (repeats(found, sorted, 1) | is_only_pair) * (IN_PAIRS ? 0xffff : ~(Key)0);
    const Key best = (sorted[2] & mask) | (sorted[0] & ~mask);
    UNROLLED(column, AT_ONCE) found[column].low = found[column].high = OWN(best, column);
}
#else
INLINE void choose(Found *found, const Key *sorted, const Position position) {
    UNROLLED(column, AT_ONCE) {
        int repeats = 1, longest = 1;
        Key best = OWN(sorted[0], column);
        UNROLLED(i, CELLS - 1) {
            const Key key = OWN(sorted[i], column);
            repeats = OWN(sorted[i + 1], column) == key ? repeats + 1 : 1;
            if (i + 1 < found[column].count && repeats > longest) longest = repeats, best = key;
        }
        found[column].low = found[column].high = best;
    }
}
#endif

KERNEL(network) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Run run = run_of(ITEM, args);
    // With no store between them, a run's results can share their loads.
    Result results[RUN][WIDTH];
    EACH_IN_RUN(nth, args) {
        LoadedLine lines[PLANES * ROWS];
        load_lines(lines, source, run, nth, args);
        UNROLLED(first, WIDTH) if (first % AT_ONCE == 0) {
            Key keys[CELLS] = {0};
            Found found[AT_ONCE];
            UNROLLED(i, AT_ONCE) found[i] = gather(keys, source, lines, run, first + i, TAPS, args);
            EACH_EXCHANGE(EXCHANGE)
            choose(found, keys, p.position);
            UNROLLED(i, AT_ONCE) {
                const Dims5 at = column_of(position_in_run(run, nth), first + i);
                results[nth][first + i] = result_of(found[i], source, at, p.position, args);
                STORE_INDICES(found[i], at)
            }
        }
    }
    EACH_OWN_IN_RUN(nth, run, args)
        store(targets, position_in_run(run, nth), results[nth], args);
}
