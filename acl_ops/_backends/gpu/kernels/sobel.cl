// Sobel. The outputs are the differences along a row, then those down a column.

typedef VALUE(Y) Number;

INLINE Number weighted(Number first, Number middle, Number last) {
    return (first + last) + (middle + middle);
}

INLINE void sobel_tile(GLOBAL const uchar *x, GLOBAL uchar *along, GLOBAL uchar *down,
                       const Parameters *p, Index item, const int lanes) {
    if (item >= p->items) return;
    const Place at = locate_tile(item, p->grid, lanes);
    Number cells[INPUT_ROWS][LANES][3];

    UNROLLED(r, INPUT_ROWS) {
        uint words[ROW_WORDS];
        load_row(words, x, at, at.row - p->rows.before + r, p, lanes);
        UNROLLED(lane, LANES) UNROLLED(tap, 3) if (lane < lanes)
            cells[r][lane][tap] = (Number)DECODE(X, cell_at(words, lane, tap, lanes));
        // A run is loaded as it lies, so the border at its two ends is still to be made.
        if (IS_RUN(lanes) && LEFT > 0 && !FILL) {
            if (at.column == 0) cells[r][0][0] = cells[r][0][1 + MIRROR];
            if (at.column + LANES == p->columns.length)
                cells[r][LANES - 1][2] = cells[r][LANES - 1][1 - MIRROR];
        }
    }

    const Index first = offset_of(at, p->y);
    UNROLLED(t, TILE_ROWS) if (has_row(at, t, p, lanes)) {
        uint along_words[8], down_words[8];
        UNROLLED(lane, LANES) if (lane < lanes) {
            const Number *above = cells[t][lane], *here = cells[t + 1][lane];
            const Number *below = cells[t + 2][lane];
            const Number gx = weighted(above[2] - above[0], here[2] - here[0], below[2] - below[0]);
            const Number gy =
                weighted(below[0] - above[0], below[1] - above[1], below[2] - above[2]);
            pack(along_words, lane, SIZE(Y), ENCODE(Y, gx));
            pack(down_words, lane, SIZE(Y), ENCODE(Y, gy));
        }
        store_lanes(along, first + t * p->y.row, along_words, SIZE(Y), lanes);
        store_lanes(down, first + t * p->y.row, down_words, SIZE(Y), lanes);
    }
}

TILE_KERNEL(packed, sobel_tile, LANES)
TILE_KERNEL(strided, sobel_tile, 1)
