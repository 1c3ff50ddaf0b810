// Quantiles and majorities compare keys: unsigned integers in the cells' order, with NaN last.

typedef VALUE(KEY) Key;
#define LAST_KEY ((Key)(BITS(X))~(ULong)0)
#define SIGN_BIT (LAST_KEY ^ LAST_KEY >> 1)
#define PADDED(args) ((args)->rule.border != NO_BORDER)

INLINE Key key_of(BITS(X) bits) {
#if FLOAT_CELLS
    const VALUE(X) value = DECODE(X, bits);
    if (value != value) return LAST_KEY;
    // Both zeros are one value, where cells are counted or ties are told apart.
    if ((!QUANTILE || CHOICES) && bits == SIGN_BIT) return SIGN_BIT;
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

// A network that defines IN_PAIRS compares two short keys at once, in the halves of a word. NVIDIA's
// GPUs have instructions for that from compute capability 9.0 on.
#define HAS_PAIRED_SHORTS (!PTX || PTX >= 90)
#define AT_ONCE (IN_PAIRS ? 2 : 1)
#define LEAST(a, b) (IN_PAIRS ? min_shorts(a, b) : min(a, b))
#define GREATEST(a, b) (IN_PAIRS ? max_shorts(a, b) : max(a, b))
// The first or the second key in a word that may hold two.
#define OWN(word, second) (IN_PAIRS ? (word) >> 16 * (second) & 0xffff : (word))
