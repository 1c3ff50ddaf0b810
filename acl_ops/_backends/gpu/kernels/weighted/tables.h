// The weights of a Resample, which differ from result to result. filter.h defines the same names.

// Each result's first cell, and the weights of all results at one tap after another. Results
// without weight fill a table up to whole runs.
typedef struct {
    GLOBAL const Index *first;
    GLOBAL const Number *weights;
} Table;

typedef struct { Table rows, columns; } Weights;
#define TABLE_FROM(first, weights) \
    {(GLOBAL const Index *)INPUT(first), (GLOBAL const Number *)INPUT(weights)}
#if TABLE_AXES == 2
#define WEIGHTS {TABLE_FROM(1, 2), TABLE_FROM(3, 4)}
#else
#define WEIGHTS {TABLE_FROM(1, 2), TABLE_FROM(1, 2)}
#endif

INLINE GLOBAL const Number *weights_at(const Table table, const Index output, const Index tap,
                                       const KernelWindow axis) {
    return table.weights + (tap * ((axis.outputs + RUN - 1) / RUN * RUN) + output);
}

// Adds the terms of one column to the sums of the run that begins at the result `row`. A table has
// no more taps than a block has terms.
INLINE void add_column(Sums *sums, const Source source, const Cursor column, const Index row,
                       const Weights weights, const Index line, const Term outside,
                       const KernelArgs *args) {
    Index first[RUN];
    UNROLLED(nth, RUN) first[nth] = weights.rows.first[row + nth];
    for (Index tap = 0; tap < ROW_AXIS.size; ++tap) {
        // Cells of weight zero are loaded too and then dropped, so that no load waits for another.
        Term terms[RUN];
        UNROLLED(nth, RUN) {
            const Index cell = min(first[nth] + tap * ROW_AXIS.dilation.value, ROW_AXIS.length - 1);
            terms[nth] = term_at(source, moved_inside(column, cell, 1, args), outside, args);
        }
        GLOBAL const Number *own = weights_at(weights.rows, row, tap, ROW_AXIS);
        UNROLLED(nth, RUN) {
            UNROLLED(part, PARTS) if (own[nth] == 0) terms[nth].parts[part] = 0;
            add(sums, nth, own[nth], terms[nth]);
        }
    }
}

INLINE Index first_column(const Weights weights, const Index output, const KernelArgs *args) {
    return weights.columns.first[output];
}

INLINE Number column_weight(const Weights weights, const Index output, const Index tap,
                            const KernelArgs *args) {
    return *weights_at(weights.columns, output, tap, COLUMN_AXIS);
}
