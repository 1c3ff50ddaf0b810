// A bit for each place of a tile, with the number of ones before any place in one load. A word has
// the bits of eight places in its low byte, and above those the ones of all earlier words.

typedef TILE_MEMORY uint *BitVector;

// One more word than the places fill, so that the tile's end can be asked about too.
INLINE int words_for(int cells) { return (cells >> 3) + 1; }

INLINE int ones_before(const BitVector vector, int place) {
    const uint word = vector[place >> 3];
    return (int)((word >> 8) + popcount(word & ((1u << (place & 7)) - 1)));
}

// The range of so many things that a thread takes, where each takes neighbours.
typedef struct { int first, end; } Share;

INLINE Share share_of(int count) {
    const int each = (count + GROUP - 1) / GROUP;
    const Share share = {min(each * LOCAL_ID, count), min(each * (LOCAL_ID + 1), count)};
    return share;
}

// A prefix sum over the work group goes in two steps, over squads of threads and within one.
#define SQUAD (GROUP < 16 ? GROUP : 16)
typedef struct { int of_threads[GROUP], of_squads[GROUP / SQUAD]; } GroupSums;

// Adds the counts to words that have only their bits. Every thread of the group must call this.
INLINE void count_ones(const BitVector vector, const Share words, SHARED GroupSums *sums) {
    int own = 0;
    for (int word = words.first; word < words.end; ++word) own += (int)popcount(vector[word]);
    sums->of_threads[LOCAL_ID] = own;
    BARRIER();
    if (LOCAL_ID < GROUP / SQUAD) {
        int total = 0;
        // Each begins elsewhere in its squad, and so in another bank of local memory.
        UNROLLED(i, SQUAD) total += sums->of_threads[LOCAL_ID * SQUAD + (LOCAL_ID + i) % SQUAD];
        sums->of_squads[LOCAL_ID] = total;
    }
    BARRIER();
    uint before = 0;
    for (int squad = 0; squad < LOCAL_ID / SQUAD; ++squad) before += sums->of_squads[squad];
    for (int i = LOCAL_ID / SQUAD * SQUAD; i < LOCAL_ID; ++i) before += sums->of_threads[i];
    for (int word = words.first; word < words.end; ++word) {
        const uint bits = vector[word];
        vector[word] = before << 8 | bits;
        before += popcount(bits);
    }
    TILE_BARRIER();
}

// Has the whole group fill a vector with the value of `condition` at each `place`.
#define FILL_VECTOR(vector, cells, sums, condition)                  \
    {                                                                \
        const Share words = share_of(words_for(cells));              \
        for (int word = words.first; word < words.end; ++word) {     \
            uint bits = 0;                                           \
            UNROLLED(i, 8) {                                         \
                const int place = 8 * word + i;                      \
                if (place < (cells) && (condition)) bits |= 1u << i; \
            }                                                        \
            (vector)[word] = bits;                                   \
        }                                                            \
        count_ones(vector, words, sums);                             \
    }
