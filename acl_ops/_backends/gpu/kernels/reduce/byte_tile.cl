// Dilation, erosion and their like on many bytes, where a byte at a time would keep a GPU busier
// than its memory. A 16-bit maximum is right in its high byte whatever the low one holds, so one
// instruction takes two lanes of a word: first the even ones, then the odd. SIGN_BITS gives signed
// bytes the order of unsigned ones.

// A word with the bytes at `position` and two further on in the high bytes of its halves.
INLINE uint two_cells(const uint *words, const int position) {
    const int word = position / 4, shift = position % 4 * 8 - 8;
    if (shift <= 0) return words[word] << -shift;
    return (uint)(unpack(words + word, 0, 8) >> shift);
}

INLINE uint merge_two(uint a, uint b) { return MODE == MAX ? max_shorts(a, b) : min_shorts(a, b); }

// A word with 1 in each byte where `word` has any other than 0.
INLINE uint truths(uint word) {
    return (((word & 0x7f7f7f7fu) + 0x7f7f7f7fu) | word) >> 7 & 0x01010101u;
}

#define PAIR_TAP(lane, tap) two_cells(words, position_of(lane, tap, variant))

INLINE void byte_tile(Results *results, const TileSource source, const Dims5 at,
                      const KernelArgs *args, const int variant) {
    const int lanes = LANES_OF(variant);
    // Each word holds a lane and the one two further on, so of every four lanes only the first two
    // are needed.
    uint across[INPUT_ROWS][LANES], middle[INPUT_ROWS][LANES], windows[TILE_ROWS][LANES];

    UNROLLED(r, INPUT_ROWS) if (r < ROWS_UNDER(ROWS_OF(variant))) {
        uint words[ROW_WORDS] = {0};
        load_row(words, source, at, at.cells[1] * ROW_STRIDE - ROW_AXIS.before + r, args, variant);
        UNROLLED(i, ROW_WORDS) words[i] ^= SIGN_BITS;
        SLIDE_ACROSS(uint, merge_two, ACROSS, PAIR_TAP, lanes - 2, variant)
        if (CROSS) UNROLLED(lane, LANES - 2) middle[r][lane] = PAIR_TAP(lane, 1);
    }
    UNROLLED(lane, LANES) if (lane < lanes && lane % 4 < 2)
        SLIDE_DOWN(uint, merge_two, TILE_WINDOW, ROW_TAP, variant)

    UNROLLED(t, TILE_ROWS) UNROLLED(i, LANES / 4) if (t < ROWS_OF(variant) && i < lanes / 4) {
        const uint even = windows[t][4 * i], odd = windows[t][4 * i + 1];
        const uint word = high_bytes(even, odd) ^ SIGN_BITS;
        results->words[0][t][i] = BOOL ? truths(word) : word;
    }
}
