// A Aggregate is the State of some valid cells, with their number. For a spread, the State's total is
// the sum of their squared distances from their mean, which no merge subtracts from.
//
// A constant border is left out of the tallies, and joins each window's at the end.

#define SPREAD (MODE == VAR || MODE == STD)
#define COPIES(args) ((args)->rule.border > CONSTANT)

// Aligned, it takes one load rather than one a field, and has the size that the host expects.
typedef struct __attribute__((aligned(AGGREGATE_ALIGNMENT))) {
    State state;
    Index count;
#if SPREAD
    // The mean is their sum. Alone, the first would stop moving once the steps are too small.
    Total mean, residue;
#endif
#if SCALED_SPREAD
    // A careful kernel divides all cells by this power of two, which is near the largest of them,
    // so that their squares neither overflow nor underflow.
    Total unit;
#endif
} Aggregate;

#if SCALED_SPREAD
// It and its reciprocal are normal numbers.
INLINE Total unit_for(Total cell) {
    const Total power = DECODE(TOTAL, ENCODE(TOTAL, cell) & ENCODE(TOTAL, INFINITY));
    return fmin(fmax(power, LEAST_NORMAL), 1 / LEAST_NORMAL);
}

// Of two such powers, by subtracting their exponents. It is 0 below the normal numbers.
INLINE Total ratio_of(Total unit, Total other) {
    const BITS(TOTAL) raised = ENCODE(TOTAL, unit) + ENCODE(TOTAL, 1);
    return DECODE(TOTAL, max(raised, ENCODE(TOTAL, other)) - ENCODE(TOTAL, other));
}

// The unit is not less than the tally's own.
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

#if SPREAD
// A cell as the sum of two floats. The second is 0 but for integers that one cannot hold.
typedef struct { Total rounded, residue; } Split;

INLINE Split split_cell(BITS(X) bits) {
    const VALUE(X) value = DECODE(X, bits);
    Split split = {(Total)value, 0};
#if SPLITS_CELLS
    const VALUE(X) low = value & (((VALUE(X))1 << 4 * SIZE(X)) - 1);
    split.residue = (Total)low - (split.rounded - (Total)(value - low));
#endif
    return split;
}
#endif

INLINE Aggregate aggregate_of(const Cell cell, Index index, const bool careful) {
    Aggregate aggregate = no_cells();
    if (!cell.is_valid) return aggregate;
    aggregate.count = 1;
#if SPREAD
    const Split split = split_cell(cell.bits);
    aggregate.mean = split.rounded, aggregate.residue = split.residue;
#if SCALED_SPREAD
    if (careful) aggregate.unit = unit_for(aggregate.mean), aggregate.mean *= ratio_of(1, aggregate.unit);
#endif
    aggregate.state.total = aggregate.mean - aggregate.mean;  // NaN for an infinity.
#elif MODE != COUNT
    aggregate.state = lift(cell.bits, index);
#endif
    return aggregate;
}

#if SPREAD
INLINE Total reciprocal(Index count) {
    return sizeof(Total) == 4 ? (Total)rough_reciprocal((float)count) : 1 / (Total)count;
}
#endif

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

// Whether a tally that was made without care may have overflowed or underflowed.
INLINE bool is_suspect_aggregate(const Aggregate aggregate) {
#if SCALED_SPREAD
    // Cells near a mean that is not tiny differ by more than squares can lose, or not at all.
    const bool is_tiny = (aggregate.state.total < LEAST_SQUARES) & (fabs(aggregate.mean) < LEAST_UNSCALED);
    return is_tiny | !(aggregate.state.total < INFINITY);
#else
    return is_suspect(aggregate.state);
#endif
}

// Of so many copies of the constant border's cell.
INLINE Aggregate constants(Index count, const KernelArgs *args, const bool careful) {
    const Cell cell = {(BITS(X))CELL_BITS(args->rule.cval), true};
    Aggregate aggregate = aggregate_of(cell, 0, careful);
    aggregate.count = count;
#if LONG_TOTAL
    const Total one = aggregate.state.total;
    aggregate.state.total.low = one.low * (ULong)count;
    aggregate.state.total.high = one.high * (ULong)count + mul_hi(one.low, (ULong)count);
#elif !EXTREME
#define MULTIPLY_TOTAL(name) aggregate.state.name *= (Total)count;
    EACH_TOTAL(MULTIPLY_TOTAL)
#endif
    return aggregate;
}

// How many of a window's cells are padding, modulo 2^64.
INLINE ULong padding_in(const Dims5 at, const KernelArgs *args) {
    ULong padded = 1, inside = 1;
    UNROLLED(k, 3) {
        padded *= (ULong)taps_of(at.cells[k], args->axes[k].window, true).count;
        inside *= (ULong)taps_of(at.cells[k], args->axes[k].window, false).count;
    }
    return padded - inside;
}

#if MODE == AVG || MODE == RMS
INLINE Quotient divisor_of(Index count, const Dims5 at, const KernelArgs *args) {
    if (!args->rule.counts_padding || !PADDED_AXES) return (Quotient)max(count, (Index)1);
    Quotient area = 1;
    float rough_area = 1;
    UNROLLED(k, 3) {
        const Index taps = counted_taps(at.cells[k], args->axes[k].window);
        area *= (Quotient)taps, rough_area *= (float)taps;
    }
    // Three axes of padding can outgrow 64 bits. Missing cells are then too few to matter.
    if (rough_area > 0x1p63f) return ROUNDED_MEAN ? (Quotient)~(ULong)0 : area;
    return (Quotient)max((ULong)count + padding_in(at, args), (ULong)1);
}
#endif

INLINE Aggregate with_constants(Aggregate aggregate, const Dims5 at, const KernelArgs *args, const bool careful) {
    if (args->rule.border != CONSTANT) return aggregate;
    const Index count = (Index)padding_in(at, args);
    return count > 0 ? join(aggregate, constants(count, args, careful), careful) : aggregate;
}

INLINE Result result_of(Aggregate aggregate, const Source source, const Dims5 at, const KernelArgs *args,
                        const bool careful) {
#if EXTREME
    const BITS(Y) bits = ENCODE(Y, aggregate.state.total);
#elif MODE == COUNT
    const BITS(Y) bits = ENCODE(Y, aggregate.count);
#elif MODE == SUM
    const BITS(Y) bits = ENCODE(Y, to_quotient(aggregate.state.total));
#elif SCALED_SPREAD
    const Total unit = careful ? aggregate.unit : 1;
    const Total spread = mean_of(aggregate.state, (Quotient)aggregate.count, careful) * unit;
    const BITS(Y) bits = ENCODE(Y, MODE == VAR ? spread * unit : spread);
#elif SPREAD
    const BITS(Y) bits = ENCODE(Y, mean_of(aggregate.state, (Quotient)aggregate.count, careful));
#else
    const Quotient divisor = divisor_of(aggregate.count, at, args);
    const Quotient mean = mean_of(aggregate.state, divisor, careful);
#if ROUNDED_MEAN
    const bool is_less = aggregate.state.total < (Total)filler_of(args) * (Total)divisor;
#else
    const bool is_less = mean < filler_of(args);
#endif
    const BITS(Y) bits = avoid_nodata(ENCODE(Y, mean), is_less, args);
#endif
    const Result result = {bits, is_missing(aggregate.count, source, at, args)};
    return result;
}

// There is a tally for each column, and with indices only one column. Returns whether any is
// suspect.
INLINE bool store_aggregates(const Targets targets, const Source source, const Dims5 at,
                          const Aggregate *aggregates, const KernelArgs *args, const bool careful) {
    Result results[WIDTH];
    bool has_suspect = false;
    UNROLLED(column, WIDTH) {
        const Dims5 own = column_of(at, column);
        const Aggregate aggregate = with_constants(aggregates[column], own, args, careful);
        results[column] = result_of(aggregate, source, own, args, careful);
        has_suspect |= is_suspect_aggregate(aggregate);
    }
    store(targets, at, results, args);
#if INDICES
    Index index = aggregates->state.index;
    if (results->is_missing) {
        index = 0;
        UNROLLED(k, 3) {
            const KernelWindow axis = args->axes[k].window;
            index += taps_of(at.cells[k], axis, false).first * axis.weight;
        }
    }
    TARGET(INDEX, targets.second, offset_of(at, args->y)) = (BITS(INDEX))index;
#endif
    return has_suspect;
}
