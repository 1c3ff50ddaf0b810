// The quantile or majority of large windows. A batch of them is copied out, each to 2^shift keys with
// the absent ones last, and sorted by Batcher's bitonic network. Input 1 has the number of valid
// cells of every window.

#define BLOCK (1 << BLOCK_SHIFT)
#define EACH_OF_GROUP(i, count) for (int i = LOCAL_ID; i < (count); i += GROUP)

typedef BITS(X) StoredKey;

// The key that belongs at one place of the batch, before it is sorted.
INLINE StoredKey gather(Index place, const Source source, const Parameters *p) {
    const KernelArgs *args = &p->args;
    const Index window = place >> p->shift;
    if (window >= args->items) return (StoredKey)LAST_KEY;
    const Dims5 at = locate(args->first_item + window, args);
    Index taps[3];
    taps[0] = place - (window << p->shift);
    taps[2] = split_off(&taps[0], p->columns);
    taps[1] = split_off(&taps[0], p->rows);
    Cursor cursor = cursor_at(at, args);
    UNROLLED(k, 3) {
        const Taps own = taps_of(at.cells[k], args->axes[k].window, PADDED(args));
        if (taps[k] >= own.count) return (StoredKey)LAST_KEY;
        cursor = moved_among(cursor, own, taps[k], k, args);
    }
    const Cell cell = cell_at(source, cursor, args);
    return (StoredKey)(cell.is_valid ? key_of(cell.bits) : LAST_KEY);
}

// The first place of a pair whose keys lie 2^gap_shift apart.
INLINE Index first_of_pair(Index pair, int gap_shift) {
    return pair + (pair >> gap_shift << gap_shift);
}

// A stage sorts runs of 2^stage keys, up and down in turn. The last sorts them all up.
INLINE bool is_out_of_order(StoredKey a, StoredKey b, Index place, int stage, const Parameters *p) {
    return (a > b) != (stage < p->shift && (place >> stage & 1));
}

// Takes those steps of some stages whose pairs lie within a block. The first stage reads the cells.
KERNEL(sort_blocks) {
    LOCAL StoredKey block[BLOCK];
    GLOBAL StoredKey *keys = (GLOBAL StoredKey *)OUTPUT(0);
    const Source source = SOURCE;
    const Index start = GROUP_ID << BLOCK_SHIFT;
    EACH_OF_GROUP(i, BLOCK)
        block[i] = p.stage == 1 ? gather(start + i, source, &p) : keys[start + i];
    int stage = (int)p.stage, gap_shift = min(stage, BLOCK_SHIFT) - 1;
    for (int done = 0; done < p.steps; ++done) {
        BARRIER();
        EACH_OF_GROUP(pair, BLOCK / 2) {
            const Index first = first_of_pair(pair, gap_shift), second = first + (1 << gap_shift);
            const StoredKey a = block[first], b = block[second];
            if (is_out_of_order(a, b, start + first, stage, &p))
                block[first] = b, block[second] = a;
        }
        if (--gap_shift < 0) gap_shift = stage++;
    }
    BARRIER();
    EACH_OF_GROUP(i, BLOCK) keys[start + i] = block[i];
}

// Takes one step whose pairs lie in different blocks.
KERNEL(sort_across) {
    GLOBAL StoredKey *keys = (GLOBAL StoredKey *)OUTPUT(0);
    const Index first = first_of_pair(ITEM, (int)p.gap_shift);
    const Index second = first + ((Index)1 << p.gap_shift);
    const StoredKey a = keys[first], b = keys[second];
    if (is_out_of_order(a, b, first, (int)p.stage, &p)) keys[first] = b, keys[second] = a;
}

INLINE Index count_at(GLOBAL const uchar *counts, const Dims5 at, const Parameters *p) {
    return (Index)ELEMENT(i64, counts, offset_of(at, p->counts));
}

// From here on input 2 has the sorted keys.

#if !QUANTILE
// How often each valid key occurs, at the first place that has it. The other places get 0.
KERNEL(measure_runs) {
    const KernelArgs *args = &p.args;
    const Index window = ITEM >> p.shift, place = ITEM - (window << p.shift);
    if (window >= args->items) return;
    GLOBAL const StoredKey *keys = (GLOBAL const StoredKey *)INPUT(2) + (window << p.shift);
    Index end = place;
    if (place == 0 || keys[place - 1] != keys[place]) {
        Index limit = count_at(INPUT(1), locate(args->first_item + window, args), &p);
        while (end < limit) {
            const Index middle = end + (limit - end) / 2;
            if (keys[middle] == keys[place]) end = middle + 1;
            else limit = middle;
        }
    }
    ((GLOBAL Index *)OUTPUT(0))[ITEM] = end - place;
}
#endif

// What the sorted keys say of one of the batch's windows. For a majority, `winners` has the place
// of each window's first longest run.
INLINE Found found_in(GLOBAL const uchar *counts, GLOBAL const uchar *all_keys,
                      GLOBAL const uchar *winners, Index window, const Dims5 at,
                      const Parameters *p) {
    GLOBAL const StoredKey *keys = (GLOBAL const StoredKey *)all_keys + (window << p->shift);
    Found found;
    found.count = count_at(counts, at, p);
    const Index last = max(found.count - 1, (Index)0);
    found.has_nan = is_nan_key(keys[last]);
    const Ranks ranks = ranks_among(found.count, p->position);
    found.low = keys[QUANTILE ? ranks.lower : (Index)ELEMENT(i64, winners, window)];
    found.high = QUANTILE ? keys[ranks.upper] : found.low;
    return found;
}

KERNEL(sorted) {
    const KernelArgs *args = &p.args;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Dims5 at = locate(args->first_item + ITEM, args);
    const Found found = found_in(INPUT(1), INPUT(2), INPUT(3), ITEM, at, &p);
    const Result result = result_of(found, source, at, p.position, args);
    store(targets, at, &result, args);
    STORE_REMAINDER(found, at)
}

#if CHOICES
// Finds the chosen cells of a window with a work group, in which each thread reads a share of the
// taps. The thread whose share has the wanted one of the equal cells then reads that again.
KERNEL(sorted_indices) {
    LOCAL Index less[GROUP], equal[GROUP];
    const KernelArgs *args = &p.args;
    const Source source = SOURCE;
    const Dims5 at = locate(args->first_item + GROUP_ID, args);
    const Found found = found_in(INPUT(1), INPUT(2), INPUT(3), GROUP_ID, at, &p);
    const Index taps = window_taps(at, args).count, share = (taps + GROUP - 1) / GROUP;
    const Index first = share * LOCAL_ID, count = min(share, taps - first);
    for (int choice = 0; choice < CHOICES; ++choice) {
        const Key key = CHOSEN_KEY(found, choice);
        const Comparison own = compare(key, EVERY_EQUAL, first, count, source, at, args);
        less[LOCAL_ID] = own.less, equal[LOCAL_ID] = own.equal;
        BARRIER();
        Index wanted = QUANTILE ? chosen_rank(found, choice, p.position) : 0, equals = 0;
        for (int thread = 0; thread < GROUP; ++thread) {
            wanted -= (QUANTILE ? less[thread] : 0) + (thread < LOCAL_ID ? equal[thread] : 0);
            equals += equal[thread];
        }
        // A result that is missing or NaN equals no cell, but its index must still be written.
        if (equals ? within(wanted, own.equal) : LOCAL_ID == 0)
            STORE_INDEX(choice, compare(key, wanted, first, count, source, at, args).index, at)
        BARRIER();
    }
}
#endif
