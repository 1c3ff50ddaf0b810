// The State of the valid cells among some, for kernels that follow a CellRule. Only COUNTED states
// ask whether a cell is valid. A constant border is left out, and joins each window at the end.

#if SCALED_SPREAD
// Rescales a state to a unit that is not less than its own.
INLINE State in_units_of(Total unit, State state) {
    const Total factor = ratio_of(state.unit, unit);
    state.mean *= factor, state.residue *= factor, state.total *= factor * factor;
    state.unit = unit;
    return state;
}
#endif

INLINE State no_cells(void) {
    State state = lift((BITS(X))NEUTRAL, NO_INDEX);
#if COUNTED
    state.count = 0;
#endif
#if SPREAD
    state.mean = state.residue = 0;
#endif
#if SCALED_SPREAD
    state.unit = LEAST_NORMAL;
#endif
    return state;
}

// The state of one cell, which is empty if that is not valid.
INLINE State state_of(const Cell cell, Index index, const bool careful) {
    State state = no_cells();
    if (COUNTED && !cell.is_valid) return state;
#if SPREAD
    const Split split = split_cell(cell.bits);
    state.count = 1, state.mean = split.rounded, state.residue = split.residue;
#if SCALED_SPREAD
    if (careful) state.unit = unit_for(state.mean), state.mean *= ratio_of(1, state.unit);
#endif
    state.total = state.mean - state.mean;  // NaN for an infinity.
#elif MODE == COUNT
    state.count = 1;
#else
    state = lift(cell.bits, index);
#endif
    return state;
}

// Merges two states of any statistic.
INLINE State join(State a, State b, const bool careful) {
#if SCALED_SPREAD
    const Total unit = fmax(a.unit, b.unit);
    if (careful) a = in_units_of(unit, a), b = in_units_of(unit, b);
#endif
#if SPREAD
    // Chan, Golub and LeVeque's update, which never subtracts from a total. The larger side's mean
    // has less far to move.
    if (a.count < b.count) {
        const State smaller = a;
        a = b, b = smaller;
    }
    State both = merge(a, b);
    if (b.count == 0) return both;
    const Total gap = (b.mean - a.mean) + (b.residue - a.residue);
    const Total share = (Total)b.count * reciprocal(both.count);
    const Total move = gap * share + a.residue;
    both.mean = a.mean + move;
    both.residue = move - (both.mean - a.mean);
    both.total += gap * share * gap * (Total)a.count;
    return both;
#else
    return merge(a, b);
#endif
}

// Whether a state that was made without care may have overflowed or underflowed.
INLINE bool needs_care(const State state) {
#if SCALED_SPREAD
    // Cells near a mean that is not tiny differ by more than squares can lose, or not at all.
    const bool is_tiny = (state.total < LEAST_SQUARES) & (fabs(state.mean) < LEAST_UNSCALED);
    return is_tiny | !(state.total < INFINITY);
#else
    return is_suspect(state);
#endif
}
