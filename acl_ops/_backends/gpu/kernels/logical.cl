// The logical functions, on bits alone: no doubles are needed and no subnormal is flushed.
// A_MASK and B_MASK leave out a float's sign.

INLINE void apply(BITS(A) a, BITS(B) b, BITS(Y) *y, BITS(Z) *z) {
    const int first = (a & (BITS(A))A_MASK) != 0, second = (b & (BITS(B))B_MASK) != 0;
    *y = (uchar)(INPUTS == 1 ? !first : BOTH ? first & second : first | second);
}
