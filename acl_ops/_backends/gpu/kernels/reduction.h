// What pooling keeps of some cells (a State), how two of those merge, and the result they give.
// Merging is commutative, so windows can be taken apart in any order. X is the input's dtype, Y
// the result's, and NEUTRAL the bits of a cell that changes nothing.

#define EXTREME (MODE == MAX || MODE == MIN)
#define COUNTED (OMIT_NAN && !EXTREME)
#define NO_INDEX ((Index)(~(UIndex)0 >> 1))

#if LONG_TOTAL
// 128 bits, in two's complement.
typedef struct { ULong low, high; } Total;
#else
typedef VALUE(TOTAL) Total;
#endif

typedef struct {
    Total total;
#if INDICES
    Index index;
#elif COUNTED
    Index count;
#endif
} State;

INLINE State lift(BITS(X) bits, Index index) {
    const VALUE(X) value = DECODE(X, bits);
    State state;
#if LONG_TOTAL
    state.total.low = (ULong)value;
    state.total.high = value > 0 || value == 0 ? 0 : ~(ULong)0;
#else
    state.total = (Total)value;
#endif
#if INDICES
    state.index = index;
#elif COUNTED
    state.count = value == value;
    if (value != value) state.total = 0;
#endif
#if MODE == RMS
    state.total *= state.total;
#endif
    return state;
}

#if EXTREME
// Whether `b` is strictly the better of the two.
INLINE bool beats(Total b, Total a) {
    const bool further = MODE == MAX ? b > a : b < a;
#if FLOAT_TOTAL
    return further | (OMIT_NAN ? (a != a) & (b == b) : (b != b) & (a == a));
#else
    return further;
#endif
}
#endif

INLINE State merge(State a, State b) {
#if INDICES
    if (beats(b.total, a.total) | ((b.index < a.index) & !beats(a.total, b.total))) a = b;
#elif EXTREME && !FLOAT_TOTAL
    a.total = MODE == MAX ? max(a.total, b.total) : min(a.total, b.total);
#elif EXTREME && !OMIT_NAN && !DOUBLES
    a.total = MODE == MAX ? max_or_nan(a.total, b.total) : min_or_nan(a.total, b.total);
#elif EXTREME
    if (beats(b.total, a.total)) a = b;
#elif LONG_TOTAL
    a.total.low += b.total.low;
    a.total.high += b.total.high + (a.total.low < b.total.low);
#else
    a.total += b.total;
#endif
#if COUNTED
    a.count += b.count;
#endif
    return a;
}

typedef VALUE(AREA) Area;

#if !EXTREME
typedef VALUE(QUOTIENT) Quotient;

INLINE Quotient to_quotient(Total total) {
#if LONG_TOTAL
    const bool negative = (Long)total.high < 0;
    const ULong low = negative ? -total.low : total.low;
    const ULong high = negative ? ~total.high + (low == 0) : total.high;
    const Quotient size = (Quotient)high * 0x1p64f + (Quotient)low;
    return negative ? -size : size;
#else
    return (Quotient)total;
#endif
}

INLINE BITS(Y) mean_of(Total total, Quotient divisor) {
#if ROUNDED_MEAN
    const bool negative = !(total > 0);
    const Quotient size = (Quotient)(negative ? -total : total);
    const Quotient whole = size / divisor, rest = size - whole * divisor;
    const Quotient rounded = whole + (rest + (whole & 1) > divisor - rest);
    return ENCODE(Y, negative ? -rounded : rounded);
#elif MODE == RMS || MODE == STD
    return ENCODE(Y, sqrt(to_quotient(total) / divisor));
#else
    return ENCODE(Y, to_quotient(total) / divisor);
#endif
}
#endif

INLINE BITS(Y) finish(State state, Index row, Index column, const KernelWindow rows, const KernelWindow columns) {
#if EXTREME
    return ENCODE(Y, state.total);
#elif MODE == SUM
    return ENCODE(Y, to_quotient(state.total));
#else
    Area divisor = (Area)counted_taps(row, rows) * (Area)counted_taps(column, columns);
#if COUNTED
    divisor -= (Area)taps_among(0, rows.length, row, rows) *
               (Area)taps_among(0, columns.length, column, columns) - state.count;
    if (state.count == 0) state.total = NAN;
#endif
    return mean_of(state.total, (Quotient)divisor);
#endif
}
