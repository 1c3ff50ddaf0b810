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

// The terms of so many cells down a column, from the row `first` on.
INLINE void load_terms(Term *terms, Source source, const Cursor column, const Index first,
                       const Term outside, const KernelArgs *args) {
    if (first < 0 || first + CELLS > ROW_AXIS.length) {
        UNROLLED(i, CELLS) {
            terms[i] = term_at(source, moved(column, first + i, 1, args), outside, args);
        }
        return;
    }
    // Moving the array rather than the offset takes one instruction for each load, not three.
    Cursor cursor = moved_inside(column, first, 1, args);
    source.values += (Long)cursor.offset * SOURCE_BYTES;
    cursor.offset = 0;
    UNROLLED(i, CELLS) {
        terms[i] = term_at(source, cursor, outside, args);
        source.values += (Long)args->x.cells[1] * SOURCE_BYTES;
        cursor.mask_offset += args->x_mask.cells[1];
    }
}

// Adds the terms of one column to the sums of the run that begins at the result `row`. `line` is
// its number in a window. A cell is loaded once for each chunk, however many windows hold it.
INLINE void add_column(Sums *sums, const Source source, const Cursor column, const Index row,
                       const Weights weights, const Index line, const Term outside,
                       const KernelArgs *args) {
    const Index chunks = IS_ONE_CHUNK ? 1 : (ROW_AXIS.size + CHUNK - 1) / CHUNK;
    const Index first = row * (RUN > 1 ? STRIDE : ROW_AXIS.stride) - ROW_AXIS.before;
    ROLLED(chunk, chunks) {
        make_room(sums, CHUNK);
        Term terms[CELLS];
        load_terms(terms, source, column, first + chunk * CHUNK, outside, args);
        GLOBAL const Number *own = weights.rows + (line * chunks + chunk) * CHUNK;
        Number factors[CHUNK];
        UNROLLED(tap, CHUNK) factors[tap] = own[tap];
        UNROLLED(tap, CHUNK) if (!HAS_ZEROS || factors[tap] != 0) {
            UNROLLED(nth, RUN) add(sums, nth, factors[tap], terms[nth * STRIDE + tap]);
        }
    }
}

INLINE Index first_column(const Weights weights, const Index output, const KernelArgs *args) {
    return output * COLUMN_AXIS.stride - COLUMN_AXIS.before;
}

INLINE Number column_weight(const Weights weights, const Index output, const Index tap,
                            const KernelArgs *args) {
    return weights.columns[tap];
}
