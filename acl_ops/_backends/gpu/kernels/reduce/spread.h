// The scalar arithmetic of a spread, which is a variance or a standard deviation. With
// SCALED_SPREAD the squares of the cells could leave the range of Total, so they are taken in units
// of a power of two.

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

INLINE Total reciprocal(Index count) {
    return sizeof(Total) == 4 ? (Total)rough_reciprocal((float)count) : 1 / (Total)count;
}
#endif

#if SCALED_SPREAD
// The power of two at or below a cell's size, limited so that it and its reciprocal are normal.
INLINE Total unit_for(Total cell) {
    const Total power = DECODE(TOTAL, ENCODE(TOTAL, cell) & ENCODE(TOTAL, INFINITY));
    return fmin(fmax(power, LEAST_NORMAL), 1 / LEAST_NORMAL);
}

// The ratio of two such powers, by subtracting their exponents. It is 0 below the normal numbers.
INLINE Total ratio_of(Total unit, Total other) {
    const BITS(TOTAL) raised = ENCODE(TOTAL, unit) + ENCODE(TOTAL, 1);
    return DECODE(TOTAL, max(raised, ENCODE(TOTAL, other)) - ENCODE(TOTAL, other));
}
#endif
