// floor. Without FLOAT it is a copy, which turns a bool's byte into 0 or 1.

INLINE void apply(BITS(A) a, BITS(B) b, BITS(Y) *y, BITS(Z) *z) {
#if FLOAT
    *y = ENCODE(Y, floor(DECODE(A, a)));
#else
    *y = ENCODE(Y, DECODE(A, a));
#endif
}
