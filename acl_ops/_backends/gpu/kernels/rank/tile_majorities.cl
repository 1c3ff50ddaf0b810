// The majorities of a tile's windows. Its sorted cells fall into a *run* for each value, which all
// threads visit in rising order. A window counts a long run by its chords, in a bit vector that the
// group makes of that value, and a short one cell by cell.
//
// Input 1 has the chords, and after them a byte for each place from a corner on, which says whether
// the window holds it.

// Notes in `spare` where each run ends, at its first ordinal.
INLINE void find_runs(const TileArrays *arrays, int valid) {
    for (int first = LOCAL_ID; first < valid; first += GROUP) {
        const Key key = sortable_at(arrays, first, valid).key;
        if (first > 0 && sortable_at(arrays, first - 1, valid).key == key) continue;
        int end = first + 1;
        for (int limit = valid; end < limit;) {
            const int probe = (end + limit) >> 1;
            if (sortable_at(arrays, probe, valid).key == key) end = probe + 1;
            else limit = probe;
        }
        arrays->spare[first] = (Place)end;
    }
}

INLINE bool holds(int corner, uint entry, GLOBAL const int *chords, const Parameters *p) {
    const uint distance = PLACE_OF(entry) - corner, reach = chords[2 * p->chords - 1];
    return ((GLOBAL const uchar *)(chords + 2 * p->chords))[min(distance, reach)];
}

// The run that leads in a window so far, and how many of its cells the window holds.
typedef struct { int first, votes; } Leader;

// Counts the runs from the ordinal `first` on, and returns where the next long one begins.
INLINE int count_short_runs(Leader *leader, int first, int valid, int corner,
                            const TileArrays *arrays, GLOBAL const int *chords,
                            const Parameters *p) {
    while (first < valid) {
        const int end = arrays->spare[first];
        if (end - first > LONGEST_SHORT_RUN((int)p->chords)) break;
        if (end - first > leader->votes) {
            int votes = 0;
            for (int i = first; i < end; ++i) votes += holds(corner, arrays->order[i], chords, p);
            if (votes > leader->votes) leader->first = first, leader->votes = votes;
        }
        first = end;
    }
    return first;
}

KERNEL(tile_majorities) {
    DECLARE_MEMORY
    LOCAL GroupSums sums;
    const KernelArgs *args = &p.args;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    GLOBAL const int *chords = (GLOBAL const int *)INPUT(1);
    const Tile tile = tile_of(args->first_item + GROUP_ID, &p);
    TileArrays arrays = arrays_in(memory, tile.cells);
    sort_tile(&arrays, &tile, source, &sums, &p);
    const int valid = tile.cells - ones_before(arrays.not_valid, tile.cells);
    const BitVector equals = (BitVector)(arrays.keys + room_for(tile.cells));
    find_runs(&arrays, valid);
    TILE_BARRIER();

    for (int done = 0; done < tile.results; done += GROUP) {
        const TileWindow window = window_of(&tile, done + LOCAL_ID, &p);
        const int corner = window.exists ? window.corner : 0;
        Leader leader = {0, 0};
        int first = count_short_runs(&leader, 0, valid, corner, &arrays, chords, &p);
        while (first < valid) {
            const Key key = sortable_at(&arrays, first, valid).key;
            // The greatest key is also that of the cells that are not valid.
            FILL_VECTOR(equals, tile.cells, &sums,
                        arrays.keys[place] == key && !(arrays.not_valid[word] >> i & 1))
            const int votes = ones_under(equals, corner, chords, &p);
            if (votes > leader.votes) leader.first = first, leader.votes = votes;
            first = count_short_runs(&leader, arrays.spare[first], valid, corner, &arrays, chords, &p);
            TILE_BARRIER();
        }
        if (window.exists) {
            Found found = counted(&arrays, tile.cells, corner, chords, &p);
            found.low = found.high = sortable_at(&arrays, leader.first, valid).key;
            const Result result = result_of(found, source, window.at, p.position, args);
            store(targets, window.at, &result, args);
#if CHOICES
            int ordinal = leader.first;
            while (leader.votes && !holds(corner, arrays.order[ordinal], chords, &p)) ++ordinal;
            const int place = PLACE_OF(arrays.order[ordinal]);
            STORE_INDEX(0, cursor_of_place(&tile, place, &p).index, window.at)
#endif
        }
    }
}
