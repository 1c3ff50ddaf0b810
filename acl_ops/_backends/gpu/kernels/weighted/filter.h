// The weights of a Correlate, which all windows have in common. tables.h defines the same names.

// The taps along the middle axis come last in `rows`, where zeros fill them up to whole CHUNKs.
typedef struct { GLOBAL const Number *rows, *columns; } Weights;
#if TABLE_AXES == 2
#define LAST_TABLE INPUT(2)
#else
#define LAST_TABLE INPUT(1)
#endif
#define WEIGHTS {(GLOBAL const Number *)INPUT(1), (GLOBAL const Number *)LAST_TABLE}

// The cells that a run's windows hold at CHUNK taps.
#define CELLS ((RUN - 1) * STRIDE + CHUNK)

// Adds the terms of one column to the sums of the run that begins at the result `row`. `line` counts
// the columns of a window. The run's windows overlap, so a cell is loaded once for each chunk.
INLINE void add_column(Sums *sums, const Source source, const Cursor column, const Index row,
                       const Weights weights, const Index line, const Term outside,
                       const KernelArgs *args) {
    const Index chunks = (ROW_AXIS.size + CHUNK - 1) / CHUNK;
    GLOBAL const Number *next = weights.rows + line * chunks * CHUNK;
    Index first = row * ROW_AXIS.stride - ROW_AXIS.before;
    ROLLED(chunk, chunks) {
        Term terms[CELLS];
        if (first >= 0 && first + CELLS <= ROW_AXIS.length) {
            const Cursor top = moved_inside(column, first, 1, args);
            UNROLLED(i, CELLS) {
                terms[i] = term_at(source, moved_inside(top, i, 1, args), outside, args);
            }
        } else {
            UNROLLED(i, CELLS) {
                terms[i] = term_at(source, moved(column, first + i, 1, args), outside, args);
            }
        }
        Number own[CHUNK];
        UNROLLED(tap, CHUNK) own[tap] = next[tap];
        make_room(sums, CHUNK);
        UNROLLED(tap, CHUNK) if (!HAS_ZEROS || own[tap] != 0) {
            UNROLLED(nth, RUN) add(sums, nth, own[tap], terms[nth * STRIDE + tap]);
        }
        first += CHUNK, next += CHUNK;
    }
}

INLINE Index first_column(const Weights weights, const Index output, const KernelArgs *args) {
    return output * COLUMN_AXIS.stride - COLUMN_AXIS.before;
}

INLINE Number column_weight(const Weights weights, const Index output, const Index tap,
                            const KernelArgs *args) {
    return weights.columns[tap];
}
