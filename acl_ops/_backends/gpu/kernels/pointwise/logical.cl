// The logical functions, on bits alone: no doubles are needed and no subnormal is flushed.
// MASKn leaves out a float's sign.

#define IS_TRUE(n) ((in.x##n & (BITS(X##n))MASK##n) != 0)

INLINE Outputs apply(const Inputs in) {
#if INPUTS == 1
    const Outputs out = {(uchar)!IS_TRUE(0)};
#else
    const Outputs out = {(uchar)(BOTH ? IS_TRUE(0) & IS_TRUE(1) : IS_TRUE(0) | IS_TRUE(1))};
#endif
    return out;
}
