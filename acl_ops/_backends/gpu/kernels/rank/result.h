// Turns the keys that were found of a window into its result. `Position` is a quantile's q as a
// fraction, and with IS_MIDDLE the compiler knows it to be a half.

#define DENOMINATOR(position) (IS_MIDDLE ? 2 : (uint)(position).denominator)

// A whole number, and a remainder in parts of the denominator.
typedef struct {
    ULong whole;
    uint parts;
} MixedNumber;

// Divides by the denominator. The product with its reciprocal falls short by at most one.
INLINE MixedNumber over_denominator(ULong n, const Position position) {
    const uint denominator = DENOMINATOR(position);
    const ULong whole = IS_MIDDLE ? n >> 1 : mul_hi(n, CELL_BITS(position.reciprocal));
    const uint parts = (uint)n - (uint)whole * denominator;
    const bool is_short = !IS_MIDDLE && parts >= denominator;
    const MixedNumber quotient = {whole + is_short, is_short ? parts - denominator : parts};
    return quotient;
}

// So many parts of `n`, exactly, though their product may not fit 64 bits.
INLINE MixedNumber parts_of(ULong n, uint parts, const Position position) {
    const MixedNumber one = over_denominator(n, position);
    MixedNumber product = over_denominator((ULong)one.parts * parts, position);
    product.whole += one.whole * parts;
    return product;
}

// The ranks of a quantile's two cells, and the upper one's weight. A majority has zeros.
typedef struct {
    Index lower, upper;
    uint remainder;
} Ranks;

INLINE Ranks ranks_among(Index count, const Position position) {
    const uint numerator = !QUANTILE ? 0 : IS_MIDDLE ? 1 : (uint)position.numerator;
    const MixedNumber at = parts_of((UIndex)max(count - 1, (Index)0), numerator, position);
    const Ranks ranks = {(Index)at.whole, (Index)at.whole + (at.parts != 0), at.parts};
    return ranks;
}

// The point `remainder` parts of the way between the cells of two keys. `low` is not the greater,
// and equals `high` if the remainder is 0.
INLINE BITS(Y) interpolated(Key low, Key high, uint remainder, const Position position,
                            const KernelArgs *args) {
    typedef VALUE(MEAN) Mean;
    const uint denominator = DENOMINATOR(position);
#if FLOAT_CELLS
    const Mean a = value_of(low), b = value_of(high);
#if IS_MIDDLE
    Mean point = fabs(a + b) < INFINITY ? (a + b) * 0.5f : a * 0.5f + b * 0.5f;
#else
    Mean point = a * ((Mean)(denominator - remainder) / (Mean)denominator) +
                 b * ((Mean)remainder / (Mean)denominator);
    point = point < a ? a : point > b ? b : point;  // Unlike fmin and fmax, this keeps NaN.
#endif
    if (low == high) point = a;
    return avoid_nodata(ENCODE(Y, point), point < filler_of(args), args);
#else
    // Where a median's remainder is 0, so is the distance.
    const MixedNumber step = parts_of(high - low, IS_MIDDLE ? 1 : remainder, position);
    const Key below = low + (Key)step.whole;
    if (FLOAT_RESULT) {
        // From the neighbour nearer to zero, so that nothing cancels.
        const bool is_from_above = SIGNED_CELLS && step.parts != 0 && below < SIGN_BIT;
        const int parts = (int)step.parts - (is_from_above ? (int)denominator : 0);
        return ENCODE(Y, (Mean)value_of(below + is_from_above) + (Mean)parts / (Mean)denominator);
    }
    const bool is_up = 2 * step.parts + (uint)(below & 1) > denominator;
    const BITS(Y) nearest = ENCODE(Y, value_of(below + is_up));
    return avoid_nodata(nearest, value_of(below) < filler_of(args), args);
#endif
}

// What is found of a window: the keys of a quantile's two cells, or twice the most frequent key.
typedef struct {
    Key low, high;
    Index count;
    bool has_nan;
} Found;

INLINE Result result_of(Found found, const Source source, const Dims5 at, const Position position,
                        const KernelArgs *args) {
    if (found.has_nan) found.low = found.high = LAST_KEY;
    const uint remainder = ranks_among(found.count, position).remainder;
    const Result result = {interpolated(found.low, found.high, remainder, position, args),
                           is_missing(found.count, source, at, args)};
    return result;
}

// These two are for kernels, which alone know the outputs.
#define STORE_INDEX(choice, index, at)                                               \
    TARGET(INDEX, (choice) ? THIRD_OUTPUT : SECOND_OUTPUT, offset_of(at, args->y)) = \
        (BITS(INDEX))(index);
#define STORE_REMAINDER(found, at)                           \
    if (GIVES_REMAINDERS)                                    \
        TARGET(i32, FOURTH_OUTPUT, offset_of(at, args->y)) = \
            ranks_among((found).count, p.position).remainder;
