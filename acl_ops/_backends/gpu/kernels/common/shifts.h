// Runs of cells at any address, moved by aligned loads and stores and shifted in registers.

#define WORD_CELLS (SIZE(X) < 4 ? 4 / SIZE(X) : 1)
#define WORD_SHIFT (WORD_CELLS / 2)  // The logarithm of WORD_CELLS.
#define SHIFTED_WORDS \
    WORDS(((SHIFTED_LANES - 1) * COLUMN_STRIDE + (COLUMN_SIZE - 1) * COLUMN_DILATION + 1) * SIZE(X))

// The input's whole aligned words: the cell at which they begin, and how many they are. Only the
// address can tell, as a device that shares the host's memory may work on an aligned copy instead.
typedef struct { Index start, count; } Words;

INLINE Words words_of(GLOBAL const uchar *x, const Bounds bounds) {
    const uint gap = -((uint)(size_t)x + (uint)bounds.lowest * SIZE(X)) & 3;
    const Index start = bounds.lowest + (Index)(gap / SIZE(X));
    const Words whole = {start, (bounds.highest + 1 - start) >> WORD_SHIFT};
    return whole;
}

// The two words that the input's first and last cells may fill only in part. To load those whole
// would leave the array.
typedef struct { uint first, last; } EdgeWords;

INLINE EdgeWords load_edge_words(GLOBAL const uchar *x, const Bounds bounds) {
    const Words whole = words_of(x, bounds);
    const Index after = whole.start + whole.count * WORD_CELLS;
    EdgeWords edges = {0, 0};
    UNROLLED(i, WORD_CELLS - 1) {
        const uint early = ELEMENT(X, x, max(whole.start - 1 - i, bounds.lowest));
        const uint late = ELEMENT(X, x, min(after + i, bounds.highest));
        edges.first |= early << (WORD_CELLS - 1 - i) * 8 * SIZE(X) % 32;
        edges.last |= late << i * 8 * SIZE(X) % 32;
    }
    return edges;
}

// Loads SHIFTED_WORDS from the cell at `offset` on. Cells beyond the array hold anything; `is_safe`
// says that no word comes near its ends.
INLINE void load_shifted(uint *words, GLOBAL const uchar *x, const EdgeWords edges, Index offset,
                         const Bounds bounds, const bool is_safe) {
    const Words whole = words_of(x, bounds);
    const Index cell = offset - whole.start, word = cell >> WORD_SHIFT;
    GLOBAL const uint *run = (GLOBAL const uint *)&ELEMENT(X, x, whole.start) + word;
    const uint beyond = cell < 0 ? edges.first : edges.last;
    uint loaded[SHIFTED_WORDS + 1];
    UNROLLED(i, SHIFTED_WORDS + 1)
        loaded[i] = is_safe || within(word + i, whole.count) ? run[i] : beyond;
    const int bits = (int)(cell & (WORD_CELLS - 1)) * 8 * SIZE(X);
    UNROLLED(i, SHIFTED_WORDS) words[i] = (uint)(unpack(loaded + i, 0, 8) >> bits);
}

// True only if `holds` is, and on NVIDIA's GPUs only if it is throughout the warp. A warp whose
// threads disagreed would take both sides of a branch.
INLINE bool for_whole_warp(bool holds) {
    uint all = holds;
#if PTX
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0;"
                 "vote.sync.all.pred p, p, -1; selp.u32 %0, 1, 0, p; }" : "+r"(all));
#endif
    return all;
}

// Gives each thread but the first of a warp `count` words of the thread before it, at most four.
// Every thread of the work group must call this.
#if PTX
#define SHUFFLE_WORDS 1
INLINE void shuffle_up(uint *taken, const uint *given, const int count, SHARED uint *unused) {
    UNROLLED(i, 4) if (i < count)
        asm volatile("shfl.sync.up.b32 %0, %1, 1, 0, -1;" : "=r"(taken[i]) : "r"(given[i]));
}
#else
#define SHUFFLE_WORDS (4 * GROUP)
INLINE void shuffle_up(uint *taken, const uint *given, const int count, SHARED uint *exchange) {
    BARRIER();
    UNROLLED(i, 4) if (i < count) exchange[i * GROUP + LOCAL_ID] = given[i];
    BARRIER();
    UNROLLED(i, 4) if (i < count) taken[i] = exchange[i * GROUP + max(LOCAL_ID - 1, 0)];
}
#endif

// Stores one row of a tile with aligned stores. `words` has its lanes, of `size` bytes each. They
// belong at `to`, which is `column` in a row of `length`. A thread stores as many lanes from the
// aligned address before: it takes the first of them from the thread before, and leaves its own
// last to the next. Only a row's ends go by elements.
INLINE void store_shifted(GLOBAL uchar *to, const uint *words, const int size, Index column,
                          Index length, bool is_stored, SHARED uint *exchange) {
    const int bytes = SHIFTED_LANES * size, pack_bytes = bytes > 16 ? 16 : bytes;
    const int early = (int)((size_t)to & (pack_bytes - size));
    // The earlier thread's last pack ends at word 4, where this thread's own begin.
    uint joined[12] = {0};
    shuffle_up(joined + 4 - pack_bytes / 4, words + (bytes - pack_bytes) / 4, pack_bytes / 4,
               exchange);
    UNROLLED(i, 8) if (i < bytes / 4) joined[4 + i] = words[i];
    // Registers take no index but a constant, so each bit of the distance is a step of its own.
    UNROLLED(i, 10) joined[11 - i] = early & 8 ? joined[9 - i] : joined[11 - i];
    UNROLLED(i, 9) joined[11 - i] = early & 4 ? joined[10 - i] : joined[11 - i];
    UNROLLED(i, 8) joined[11 - i] = (uint)(unpack(joined + 10 - i, 0, 8) << (early & 3) * 8 >> 32);

    UNROLLED(k, 2) if (16 * k < bytes && is_stored) {
        const Index first = column + (16 * k) / size - (int)((uint)early / size);
        GLOBAL uchar *target = to + (16 * k - early);
        const uint *own = joined + 4 + 4 * k;
        if (first >= 0 && first + pack_bytes / size <= length) {
            store_pack(target, own, pack_bytes);
        } else {
            const int from = (int)max(-first, (Index)0);
            const int end = (int)max(min(length - first, (Index)SHIFTED_LANES), (Index)0);
            const uint inside = ((1u << end) - 1) >> from << from;
            UNROLLED(i, SHIFTED_LANES) if (i * size < pack_bytes && inside >> i & 1) {
                const ULong bits = unpack(own, i, size);
                const uint element[2] = {(uint)bits, (uint)(bits >> 32)};
                store_pack(target + i * size, element, size);
            }
        }
    }
}
