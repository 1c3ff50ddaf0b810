// What pooling keeps of some cells (a State), how two of those merge, and the result they give.
// Merging is commutative, so windows can be taken apart in any order. X is the input's dtype, Y
// the result's, and NEUTRAL the bits of a cell that changes nothing.

#define EXTREME (MODE == MAX || MODE == MIN)
#define SPREAD (MODE == VAR || MODE == STD)
#define NO_INDEX ((Index)(~(UIndex)0 >> 1))

#if LONG_TOTAL
// 128 bits, in two's complement.
typedef struct { ULong low, high; } Total;
#else
typedef VALUE(TOTAL) Total;
#endif

// A mean whose sum could overflow also adds up its cells divided by SCALE, and one whose squares
// could underflow also adds them up multiplied by it. That makes two or three RANGES.
//
// Kernels that this would slow down first run without being `careful`, so that the compiler drops
// all but the plain total. Where that is suspect they take the windows again, one by one in loops
// that need few registers.
#if RANGES == 3
#define EACH_TOTAL(DO) DO(total) DO(shrunk) DO(grown)
#elif RANGES == 2
#define EACH_TOTAL(DO) DO(total) DO(shrunk)
#else
#define EACH_TOTAL(DO) DO(total)
#endif

typedef struct {
#define DECLARE_TOTAL(name) Total name;
    EACH_TOTAL(DECLARE_TOTAL)
#if SPREAD
    // A spread's total is the sum of the cells' squared distances from their mean, which is the sum
    // of these two. Alone, the first would stop moving once its steps are too small.
    Total mean, residue;
#endif
#if SCALED_SPREAD
    // A careful kernel divides all cells by this power of two, which is near the largest of them,
    // so that their squares neither overflow nor underflow.
    Total unit;
#endif
#if INDICES
    Index index;
#endif
#if COUNTED
    // How many of the cells are valid.
    Index count;
#endif
} State;

#if RANGES > 1
// Sets a state's totals to those of one term, which is given as it is and divided by SCALE.
INLINE State with_term(State state, Total term, Total shrunk) {
    state.total = term, state.shrunk = shrunk;
#if MODE == RMS
    // The tiny addend leaves a total of 0 only to cells of 0, which need no care.
    state.total = fma(term, term, fmin(fabs(term), LEAST_NORMAL));
    state.shrunk *= shrunk, state.grown = (term * SCALE) * (term * SCALE);
#endif
    return state;
}
#endif

// Whether the plain total may have overflowed or underflowed.
INLINE bool is_suspect(const State state) {
#if RANGES == 1
    return false;
#else
    const bool is_tiny = RANGES == 3 && (state.total > 0) & (state.total < LEAST_SQUARES);
    return !(fabs(state.total) < INFINITY) | is_tiny;
#endif
}

#if RANGES > 1 || SCALED_SPREAD
// Whether a small window with this cell needs care. Most suspect totals only hold NaN, or zeros.
INLINE bool is_huge_or_tiny(BITS(X) bits) {
    const Total size = fabs((Total)DECODE(X, bits));
    const bool is_tiny = MODE != AVG && (size > 0) & (size < LEAST_UNSCALED);
    return is_tiny | ((size > MOST_UNSCALED) & (size < INFINITY));
}

// Whether a result that was made without care may be wrong, in a window with a huge or tiny cell.
INLINE bool is_suspect_result(BITS(Y) bits) {
    const VALUE(Y) size = fabs(DECODE(Y, bits));
    return !(size < INFINITY) | (MODE != AVG && size < LEAST_UNSCALED);
}
#endif

// The state of one cell. `index` is what an extreme returns if it chooses that cell.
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
#endif
#if COUNTED
    state.count = !OMIT_NAN || value == value;
#endif
#if OMIT_NAN && !EXTREME
    if (value != value) state.total = 0;
#endif
#if RANGES > 1
    state = with_term(state, state.total, state.total * (1 / SCALE));
#elif MODE == RMS
    state.total *= state.total;
#endif
    return state;
}

#if EXTREME
// Whether `b` is strictly the better of the two.
INLINE bool beats(Total b, Total a) {
    // This holds too if either is NaN, and then `b` wins unless the other test rules it out.
    const bool is_further = !(MODE == MAX ? b <= a : b >= a);
    return is_further & (OMIT_NAN ? b == b : a == a);
}
#endif

// Merges the totals and the counts. A spread needs more: see `join` in valid_cells.h.
INLINE State merge(State a, State b) {
#if COUNTED
    a.count = b.count = a.count + b.count;
#endif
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
#define ADD_TOTAL(name) a.name += b.name;
    EACH_TOTAL(ADD_TOTAL)
#endif
    return a;
}

#if FLOAT_TOTAL && !EXTREME
// Knuth's two-sum: `lost` gains what rounding takes from the sum of two states.
INLINE void note_rounding(State *lost, const State a, const State b) {
#define NOTE_ROUNDING(name)                                        \
    {                                                              \
        const Total sum = a.name + b.name, taken = sum - a.name;   \
        lost->name += (a.name - (sum - taken)) + (b.name - taken); \
    }
    EACH_TOTAL(NOTE_ROUNDING)
}

// Adds back what note_rounding gathered. An infinite sum gets none, as its correction is NaN.
INLINE State corrected(State state, const State lost) {
#define CORRECT_TOTAL(name) if (fabs(lost.name) < INFINITY) state.name += lost.name;
    EACH_TOTAL(CORRECT_TOTAL)
    return state;
}
#else
INLINE void note_rounding(State *lost, const State a, const State b) {}
INLINE State corrected(State state, const State lost) { return state; }
#endif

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

// A mean, a variance or their root, before it is rounded to a float result.
INLINE Quotient mean_of(const State state, Quotient divisor, const bool careful) {
    Total total = state.total;
#if ROUNDED_MEAN
    const bool negative = !(total > 0);
    const Quotient size = (Quotient)(negative ? -total : total);
    const Quotient whole = size / divisor, rest = size - whole * divisor;
    const Quotient rounded = whole + (rest + (whole & 1) > divisor - rest);
    return negative ? -rounded : rounded;
#else
    Quotient factor = 1;
#if RANGES > 1
    if (careful && !(fabs(total) < INFINITY)) total = state.shrunk, factor = SCALE;
#endif
#if RANGES > 2
    if (careful && state.total < LEAST_SQUARES) total = state.grown, factor = 1 / SCALE;
#endif
    const Quotient mean = to_quotient(total) / divisor;
#if MODE == RMS || MODE == STD
    return sqrt(mean) * factor;
#else
    return mean * factor;
#endif
#endif
}
#endif
