// Sobel. The outputs are the differences along a row, then those down a column.

INLINE void sobel_tile(Results *results, const TileSource source, const Dims5 at,
                       const KernelArgs *args, const int variant) {
    const int lanes = LANES_OF(variant);
    Number cells[INPUT_ROWS][LANES][3];

    UNROLLED(r, INPUT_ROWS) if (r < ROWS_UNDER(ROWS_OF(variant))) {
        uint words[ROW_WORDS];
        load_row(words, source, at, at.cells[1] - ROW_AXIS.before + r, args, variant);
        UNROLLED(lane, LANES) UNROLLED(tap, 3) if (lane < lanes)
            cells[r][lane][tap] = (Number)DECODE(X, tap_bits(words, lane, tap, variant));
        // A run is loaded as it lies, so the border at the row's two ends is still to be made.
        if (IS_RUN(variant) && LEFT > 0 && !FILL) {
            if (at.cells[2] == 0) cells[r][0][0] = cells[r][0][1 + MIRRORS];
            UNROLLED(lane, LANES) if (IS_SHIFTED(variant) ? lane < lanes : lane == lanes - 1) {
                Number *taps = cells[r][lane];
                if (at.cells[2] + lane == COLUMN_AXIS.length - 1) taps[2] = taps[1 - MIRRORS];
            }
        }
    }

    UNROLLED(t, TILE_ROWS) if (t < ROWS_OF(variant)) {
        UNROLLED(lane, LANES) if (lane < lanes) {
            const Gradient g = gradient_of(cells[t][lane], cells[t + 1][lane], cells[t + 2][lane]);
            pack(results->words[0][t], lane, SIZE(Y), ENCODE(Y, g.along_row));
            pack(results->words[1][t], lane, SIZE(Y), ENCODE(Y, g.down_column));
        }
    }
}

TILE_KERNEL(packed, sobel_tile, Y, PACKED)
TILE_KERNEL(strided, sobel_tile, Y, STRIDED)
#if SHIFTS
SHIFTED_KERNEL(shifted, sobel_tile, Y)
#endif
