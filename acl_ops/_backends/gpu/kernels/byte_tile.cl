// Dilation, erosion and their like on aligned bytes, where a byte at a time would keep a GPU busier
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

// 1 in each byte that is not 0.
INLINE uint truths(uint word) {
    return (((word & 0x7f7f7f7fu) + 0x7f7f7f7fu) | word) >> 7 & 0x01010101u;
}

INLINE void byte_tile(GLOBAL const uchar *x, GLOBAL uchar *y, GLOBAL uchar *unused,
                      const Parameters *p, Index item, const int lanes) {
    if (item >= p->items) return;
    const Place at = locate_tile(item, p->grid, LANES);
    uint windows[TILE_ROWS][LANES / 2];

    UNROLLED(r, INPUT_ROWS) {
        uint words[ROW_WORDS];
        load_row(words, x, at, at.row * ROW_STRIDE - p->rows.before + r, p, LANES);
        UNROLLED(i, CHANNELS ? COLUMN_SIZE * TAP_WORDS : RUN_WORDS) words[i] ^= SIGN_BITS;
        UNROLLED(pair, LANES / 2) {
            const int lane = pair / 2 * 4 + pair % 2;
            uint across = two_cells(words, position_of(lane, 0, LANES));
            UNROLLED(tap, COLUMN_SIZE - 1)
                across = merge_two(across, two_cells(words, position_of(lane, tap + 1, LANES)));
            UNROLLED(t, TILE_ROWS) {
                const int down = r - t * ROW_STRIDE;
                if (!is_tap_row(down)) continue;
                uint part = across;
                if (CROSS && down != 1) part = two_cells(words, position_of(lane, 1, LANES));
                windows[t][pair] = down == 0 ? part : merge_two(windows[t][pair], part);
            }
        }
    }

    const Index first = offset_of(at, p->y);
    UNROLLED(t, TILE_ROWS) if (has_row(at, t, p, lanes)) {
        uint words[4];
        UNROLLED(i, LANES / 4) {
            const uint even = windows[t][2 * i], odd = windows[t][2 * i + 1];
            words[i] = ((even >> 8 & 0x00ff00ffu) | (odd & 0xff00ff00u)) ^ SIGN_BITS;
            if (BOOL) words[i] = truths(words[i]);
        }
        store_pack(y + (first + t * p->y.row), words, LANES);
    }
}
