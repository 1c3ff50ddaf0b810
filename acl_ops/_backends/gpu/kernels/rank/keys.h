// Medians and majorities compare keys: unsigned integers in the cells' order, with NaN last.

typedef VALUE(KEY) Key;
#define LAST_KEY ((Key)(BITS(X))~(ULong)0)
#define SIGN_BIT (LAST_KEY ^ LAST_KEY >> 1)
#define PADDED(args) ((args)->rule.border != NO_BORDER)

INLINE Key key_of(BITS(X) bits) {
#if FLOAT_CELLS
    const VALUE(X) value = DECODE(X, bits);
    if (value != value) return LAST_KEY;
    if (!MEDIAN && bits == SIGN_BIT) return SIGN_BIT;  // Both zeros are one value.
    return bits & SIGN_BIT ? bits ^ LAST_KEY : bits | SIGN_BIT;
#elif SIGNED_CELLS
    return bits ^ SIGN_BIT;
#else
    return (Key)DECODE(X, bits);
#endif
}

INLINE VALUE(X) value_of(Key key) {
    if (FLOAT_CELLS) return DECODE(X, key & SIGN_BIT ? key ^ SIGN_BIT : ~key);
    return DECODE(X, SIGNED_CELLS ? key ^ SIGN_BIT : key);
}

INLINE bool is_nan_key(Key key) { return FLOAT_CELLS && key == LAST_KEY; }

// The mean of the cells of two keys, of which `low` is not the greater.
INLINE BITS(Y) middle_of(Key low, Key high, const KernelArgs *args) {
    typedef VALUE(MEAN) Mean;
#if FLOAT_CELLS
    const Mean a = value_of(low), b = value_of(high), sum = a + b;
    const Mean middle = low == high ? a : fabs(sum) < INFINITY ? sum * 0.5f : a * 0.5f + b * 0.5f;
    return avoid_nodata(ENCODE(Y, middle), middle < filler_of(args), args);
#else
    const Key below = low + ((high - low) >> 1), is_halfway = (high - low) & 1;
    if (FLOAT_RESULT) return ENCODE(Y, (Mean)value_of(below) + (Mean)is_halfway / 2);
    const BITS(Y) even = ENCODE(Y, value_of(below + (is_halfway & below)));
    return avoid_nodata(even, value_of(below) < filler_of(args), args);
#endif
}

// What is found of a window: its two middle keys, or twice its most frequent one.
typedef struct {
    Key low, high;
    Index count;
    bool has_nan;
} Found;

INLINE Result result_of(Found found, const Source source, const Dims5 at, const KernelArgs *args) {
    if (found.has_nan) found.low = found.high = LAST_KEY;
    const bool missing = is_missing(found.count, source, at, args);
    const Result result = {middle_of(found.low, found.high, args), missing};
    return result;
}
