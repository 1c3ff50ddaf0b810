// Turns the Aggregate of a window into its result: adds a constant border, divides, and stores.

// The aggregate of `count` copies of the constant border's cell.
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

INLINE Aggregate with_constants(Aggregate aggregate, const Dims5 at, const KernelArgs *args,
                                const bool careful) {
    if (args->rule.border != CONSTANT) return aggregate;
    const Index count = (Index)padding_in(at, args);
    return count > 0 ? join(aggregate, constants(count, args, careful), careful) : aggregate;
}

INLINE Result result_of(Aggregate aggregate, const Source source, const Dims5 at,
                        const KernelArgs *args, const bool careful) {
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

// Stores the results of WIDTH columns, of which there is only one with indices. Returns whether any
// is suspect.
INLINE bool store_aggregates(const Targets targets, const Source source, const Dims5 at,
                             const Aggregate *aggregates, const KernelArgs *args,
                             const bool careful) {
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
