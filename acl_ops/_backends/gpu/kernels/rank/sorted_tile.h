// Sorts the cells of a tile once, for all its windows. A cell's *ordinal* is its position in that
// order, which is stable: first the numbers, then NaN, then the cells that are not valid.

// An entry of the order is a place, with flags in its two highest bits.
typedef BITS(PLACE) Place;
#define NOT_VALID (1u << (8 * SIZE(PLACE) - 1))
#define IS_NAN (NOT_VALID >> 1)
#define PLACE_OF(entry) ((int)((entry) & (IS_NAN - 1)))

// The arrays of a tile, whose size `tiles.bytes_of` knows too.
typedef struct {
    TILE_MEMORY Place *order, *spare;
    BitVector not_valid, nans;
    // By place. What a kernel keeps besides lies after these, or over them once they are sorted.
    TILE_MEMORY BITS(X) *keys;
} TileArrays;

// Arrays have room for a multiple of 16 cells, which keeps each aligned to 8 bytes.
INLINE int room_for(int cells) { return (cells + 15) & -16; }

INLINE TileArrays arrays_in(TILE_MEMORY ULong *memory, int cells) {
    const int room = room_for(cells);
    TileArrays arrays;
    arrays.order = (TILE_MEMORY Place *)memory;
    arrays.spare = arrays.order + room;
    arrays.not_valid = (BitVector)(arrays.spare + room);
    arrays.nans = arrays.not_valid + words_for(room);
    arrays.keys = (TILE_MEMORY BITS(X) *)(arrays.nans + words_for(room));
    return arrays;
}

#if IN_LOCAL_MEMORY
#define DECLARE_MEMORY LOCAL ULong memory[TILE_BYTES / 8];
#else
#define DECLARE_MEMORY \
    GLOBAL ULong *memory = (GLOBAL ULong *)(SCRATCH_OUTPUT + (Long)GROUP_ID * p.tile_bytes);
#endif

typedef struct {
    Key key;
    uint entry;
} Sortable;

// An element of a sorted run. Past the run's `end` it is one that comes after all others.
INLINE Sortable sortable_at(const TileArrays *arrays, int i, int end) {
    Sortable own = {LAST_KEY, ~0u};
    if (i < end) own.entry = arrays->order[i], own.key = arrays->keys[PLACE_OF(own.entry)];
    return own;
}

INLINE bool precedes(const Sortable a, const Sortable b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.entry < b.entry));
}

// Merges the sorted runs of `width` entries in pairs, into `spare`. A thread makes its share of
// that, and bisects to find how many entries before it come from the left run.
INLINE void merge_runs(const TileArrays *arrays, int cells, int width) {
    const Share share = share_of(cells);
    for (int made = share.first; made < share.end;) {
        const int start = made & -2 * width;
        const int middle = min(start + width, cells), end = min(middle + width, cells);
        int left = max(start, made - (end - middle));
        for (int limit = min(middle, made); left < limit;) {
            const int probe = (left + limit) >> 1;
            const Sortable rival = sortable_at(arrays, middle + made - probe - 1, end);
            if (precedes(sortable_at(arrays, probe, middle), rival)) left = probe + 1;
            else limit = probe;
        }
        int right = middle + made - left;
        Sortable a = sortable_at(arrays, left, middle), b = sortable_at(arrays, right, end);
        for (const int stop = min(end, share.end); made < stop; ++made) {
            const bool is_left = precedes(a, b);
            arrays->spare[made] = (Place)(is_left ? a.entry : b.entry);
            left += is_left, right += !is_left;
            const Sortable next = sortable_at(arrays, is_left ? left : right, is_left ? middle : end);
            if (is_left) a = next;
            else b = next;
        }
    }
}

// Fills all the arrays but `spare`. Every thread of the group must call this.
INLINE void sort_tile(TileArrays *arrays, const Tile *tile, const Source source,
                      SHARED GroupSums *sums, const Parameters *p) {
    const int cells = tile->cells;
    for (int place = LOCAL_ID; place < cells; place += GROUP) {
        const Cell cell = cell_at(source, cursor_of_place(tile, place, p), &p->args);
        const Key key = cell.is_valid ? key_of(cell.bits) : LAST_KEY;
        arrays->keys[place] = (BITS(X))key;
        arrays->order[place] = place | (!cell.is_valid ? NOT_VALID : is_nan_key(key) ? IS_NAN : 0);
    }
    TILE_BARRIER();
    FILL_VECTOR(arrays->not_valid, cells, sums, arrays->order[place] & NOT_VALID)
#if FLOAT_CELLS
    FILL_VECTOR(arrays->nans, cells, sums, arrays->order[place] & IS_NAN)
#endif
    for (int width = 1; width < cells; width *= 2) {
        merge_runs(arrays, cells, width);
        TILE_BARRIER();
        TILE_MEMORY Place *merged = arrays->spare;
        arrays->spare = arrays->order, arrays->order = merged;
    }
}

// The ones of a vector under a window. `chords` has the first place and the end of each chord.
INLINE int ones_under(const BitVector vector, int corner, GLOBAL const int *chords,
                      const Parameters *p) {
    int ones = 0;
    for (int i = 0; i < 2 * (int)p->chords; i += 2)
        ones += ones_before(vector, corner + chords[i + 1]) - ones_before(vector, corner + chords[i]);
    return ones;
}

// A window's count, and whether it holds NaN. Most tiles have neither kind of cell to look for.
INLINE Found counted(const TileArrays *arrays, int cells, int corner, GLOBAL const int *chords,
                     const Parameters *p) {
    Found found = {0, 0, p->taps, false};
    if (ones_before(arrays->not_valid, cells))
        found.count -= ones_under(arrays->not_valid, corner, chords, p);
    if (FLOAT_CELLS && ones_before(arrays->nans, cells))
        found.has_nan = ones_under(arrays->nans, corner, chords, p) > 0;
    return found;
}
