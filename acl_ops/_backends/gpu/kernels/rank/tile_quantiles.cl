// The quantiles of a tile's windows, from a wavelet matrix of its ordinals (Claude and Navarro).
//
// The matrix has a level for each bit of an ordinal, highest first. A level holds that bit of every
// cell, and the next has the same cells with the zeros moved before the ones. So a chord stays one
// range within the cells that share their higher bits, and each level decides a bit of the ordinal
// by counting the ones in those ranges. Input 1 has the chords.

// How many bits an ordinal has.
INLINE int levels_for(int cells) { return 32 - (int)clz((uint)(cells - 1)); }

// Makes the matrix over the keys, and returns its first level.
INLINE BitVector build_matrix(const TileArrays *arrays, int cells, SHARED GroupSums *sums) {
    TILE_MEMORY Place *ordinals = arrays->spare, *parted = (TILE_MEMORY Place *)arrays->keys;
    const BitVector matrix = (BitVector)(parted + room_for(cells));
    for (int ordinal = LOCAL_ID; ordinal < cells; ordinal += GROUP)
        ordinals[PLACE_OF(arrays->order[ordinal])] = (Place)ordinal;
    TILE_BARRIER();
    BitVector level = matrix;
    for (int bit = levels_for(cells) - 1; bit >= 0; --bit, level += words_for(cells)) {
        FILL_VECTOR(level, cells, sums, ordinals[place] >> bit & 1)
        const int zeros = cells - ones_before(level, cells);
        for (int place = LOCAL_ID; place < cells; place += GROUP) {
            const int ordinal = ordinals[place], ones = ones_before(level, place);
            parted[ordinal >> bit & 1 ? zeros + ones : place - ones] = (Place)ordinal;
        }
        TILE_BARRIER();
        TILE_MEMORY Place *idle = ordinals;
        ordinals = parted, parted = idle;
    }
    return matrix;
}

// A number for the start of a range and, in the high half, one for its end. They add at once.
typedef BITS(PLACE_PAIR) Pair;
#define PAIR(start, end) ((Pair)(start) | (Pair)(end) << 8 * SIZE(PLACE))
#define START(pair) ((int)(Place)(pair))
#define END(pair) ((int)((pair) >> 8 * SIZE(PLACE)))

// What is left of a chord at some level, and the ones before either end.
typedef struct { Pair ends, ones; } Range;

// A window's ranges lie in registers if the number of CHORDS is compiled in, in private memory if
// there are at most PRIVATE_CHORDS, and else interleaved at the end of the tile's memory.
#if CHORDS
#define EACH_RANGE(i) UNROLLED(i, CHORDS)
#else
#define EACH_RANGE(i) for (int i = 0; i < (int)p->chords; ++i)
#endif
#define RANGE(i) ranges[PRIVATE_CHORDS ? (i) : (i) * GROUP + LOCAL_ID]

// The ordinal of the cell that has some rank in a window.
INLINE int ordinal_at(int rank, int corner, BitVector level, int cells, GLOBAL const int *chords,
                      TILE_MEMORY ULong *memory, const Parameters *p) {
#if PRIVATE_CHORDS
    Range ranges[PRIVATE_CHORDS];
#else
    TILE_MEMORY Range *ranges = (TILE_MEMORY Range *)(memory + p->tile_bytes / 8) - p->chords * GROUP;
#endif
    EACH_RANGE(i) {
        const Range chord = {PAIR(corner + chords[2 * i], corner + chords[2 * i + 1]), 0};
        RANGE(i) = chord;
    }
    int ordinal = 0, candidates = (int)p->taps, first_one = 0;
    ROLLED(done, levels_for(cells)) {
        int ones = 0;
        EACH_RANGE(i) {
            // The range follows the cells that had the bit which the level before decided.
            Range own = RANGE(i);
            own.ends = ordinal & 1 ? PAIR(first_one, first_one) + own.ones : own.ends - own.ones;
            const int before = ones_before(level, START(own.ends));
            const int until = ones_before(level, END(own.ends));
            own.ones = PAIR(before, until), ones += until - before;
            RANGE(i) = own;
        }
        const int zeros = candidates - ones;
        const bool is_one = rank >= zeros;
        ordinal = 2 * ordinal + is_one;
        rank -= is_one ? zeros : 0;
        candidates = is_one ? ones : zeros;
        first_one = cells - ones_before(level, cells);
        level += words_for(cells);
    }
    return ordinal;
}

KERNEL(tile_quantiles) {
    DECLARE_MEMORY
    LOCAL GroupSums sums;
    const KernelArgs *args = &p.args;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    GLOBAL const int *chords = (GLOBAL const int *)INPUT(1);
    const Tile tile = tile_of(args->first_item + GROUP_ID, &p);
    TileArrays arrays = arrays_in(memory, tile.cells);
    sort_tile(&arrays, &tile, source, &sums, &p);
    const BitVector matrix = build_matrix(&arrays, tile.cells, &sums);

    for (int number = LOCAL_ID; number < tile.results; number += GROUP) {
        const TileWindow window = window_of(&tile, number, &p);
        if (!window.exists) continue;
        Found found = counted(&arrays, tile.cells, window.corner, chords, &p);
        const Ranks ranks = ranks_among(found.count, p.position);
        Index lower_index = 0, upper_index = 0;
        ROLLED(choice, 1 + (ranks.remainder != 0)) {
            const int rank = (int)ranks.lower + choice;
            const int ordinal = ordinal_at(rank, window.corner, matrix, tile.cells, chords, memory, &p);
            const Cursor cursor = cursor_of_place(&tile, PLACE_OF(arrays.order[ordinal]), &p);
            found.high = key_of(cell_at(source, cursor, args).bits), upper_index = cursor.index;
            if (choice == 0) found.low = found.high, lower_index = upper_index;
        }
        const Result result = result_of(found, source, window.at, p.position, args);
        store(targets, window.at, &result, args);
        UNROLLED(choice, CHOICES) STORE_INDEX(choice, choice ? upper_index : lower_index, window.at)
        STORE_REMAINDER(found, window.at)
    }
}
