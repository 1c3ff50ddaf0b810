// An Aggregate is the State of some valid cells, with their number. For a spread, the State's total
// is the sum of their squared distances from their mean, which no merge subtracts from.
//
// A constant border is left out of the aggregates, and joins each window's at the end.

#define COPIES(args) ((args)->rule.border > CONSTANT)

// The alignment lets one load take all the fields, and gives the size that the host expects.
typedef struct __attribute__((aligned(AGGREGATE_ALIGNMENT))) {
    State state;
    Index count;
#if SPREAD
    // The cells' mean is the sum of these two. Alone, the first would stop moving once its steps
    // are too small.
    Total mean, residue;
#endif
#if SCALED_SPREAD
    // A careful kernel divides all cells by this power of two, which is near the largest of them,
    // so that their squares neither overflow nor underflow.
    Total unit;
#endif
} Aggregate;

#if SCALED_SPREAD
// Rescales an aggregate to a unit that is not less than its own.
INLINE Aggregate in_units_of(Total unit, Aggregate aggregate) {
    const Total factor = ratio_of(aggregate.unit, unit);
    aggregate.mean *= factor, aggregate.residue *= factor, aggregate.state.total *= factor * factor;
    aggregate.unit = unit;
    return aggregate;
}
#endif

INLINE Aggregate no_cells(void) {
    Aggregate aggregate;
    aggregate.state = lift((BITS(X))NEUTRAL, NO_INDEX);
    aggregate.count = 0;
#if SPREAD
    aggregate.mean = aggregate.residue = 0;
#endif
#if SCALED_SPREAD
    aggregate.unit = LEAST_NORMAL;
#endif
    return aggregate;
}

// The aggregate of one cell, which is empty if that is not valid.
INLINE Aggregate aggregate_of(const Cell cell, Index index, const bool careful) {
    Aggregate aggregate = no_cells();
    if (!cell.is_valid) return aggregate;
    aggregate.count = 1;
#if SPREAD
    const Split split = split_cell(cell.bits);
    aggregate.mean = split.rounded, aggregate.residue = split.residue;
#if SCALED_SPREAD
    if (careful)
        aggregate.unit = unit_for(aggregate.mean), aggregate.mean *= ratio_of(1, aggregate.unit);
#endif
    aggregate.state.total = aggregate.mean - aggregate.mean;  // NaN for an infinity.
#elif MODE != COUNT
    aggregate.state = lift(cell.bits, index);
#endif
    return aggregate;
}

INLINE Aggregate join(Aggregate a, Aggregate b, const bool careful) {
#if SCALED_SPREAD
    const Total unit = fmax(a.unit, b.unit);
    if (careful) a = in_units_of(unit, a), b = in_units_of(unit, b);
#endif
    const Index count = a.count + b.count;
    const State state = merge(a.state, b.state);
#if SPREAD
    // Chan, Golub and LeVeque's update. The larger side's mean has less far to move.
    if (a.count < b.count) {
        const Aggregate smaller = a;
        a = b, b = smaller;
    }
    if (b.count == 0) {
        a.state = state;
        return a;
    }
    const Total gap = (b.mean - a.mean) + (b.residue - a.residue);
    const Total share = (Total)b.count * reciprocal(count);
    const Total move = gap * share + a.residue, mean = a.mean + move;
    a.residue = move - (mean - a.mean), a.mean = mean;
    a.state.total = state.total + gap * share * gap * (Total)a.count;
#else
    a.state = state;
#endif
    a.count = count;
    return a;
}

// Whether an aggregate that was made without care may have overflowed or underflowed.
INLINE bool is_suspect_aggregate(const Aggregate aggregate) {
#if SCALED_SPREAD
    // Cells near a mean that is not tiny differ by more than squares can lose, or not at all.
    const bool is_tiny =
        (aggregate.state.total < LEAST_SQUARES) & (fabs(aggregate.mean) < LEAST_UNSCALED);
    return is_tiny | !(aggregate.state.total < INFINITY);
#else
    return is_suspect(aggregate.state);
#endif
}
