// `Stored` is the form in which a State lies in memory between two passes. The host has its size in
// `Accumulator.stored_size`. Its alignment lets one load take all the fields.

#define ALIGNED __attribute__((aligned(STORED_ALIGNMENT)))

#if EXTREME && !INDICES && !COUNTED
typedef BITS(X) Stored;
INLINE Stored to_stored(State state) { return ENCODE(X, state.total); }
INLINE State from_stored(Stored stored) { return lift(stored, 0); }
#elif RANGES > 1
// One float stands for all the totals. It is the plain total, unless that is suspect or reaches
// SCALE. Such a rare sum is packed, and so is the root of such a sum of squares, with a minus sign.
typedef struct ALIGNED {
    Total total;
#if COUNTED
    Index count;
#endif
} Stored;

// One float for a sum that may exceed the largest float, given also divided by SCALE as `shrunk`.
// From SCALE on, each step of the float counts for two, which doubles the range that is left.
INLINE Total packed_sum(Total sum, Total shrunk) {
    if (fabs(sum) < SCALE || !(fabs(shrunk) < INFINITY)) return sum;
    const BITS(TOTAL) steps = ENCODE(TOTAL, fmax(fabs(shrunk), (Total)1)) - ENCODE(TOTAL, 1);
    const BITS(TOTAL) bits = ENCODE(TOTAL, SCALE) + (steps + (steps >> 1 & 1)) / 2;
    return copysign(DECODE(TOTAL, min(bits, ENCODE(TOTAL, INFINITY))), shrunk);
}

// Sets a state's totals from a float that packed_sum made.
INLINE State with_packed_sum(State state, Total sum) {
    const Total size = fabs(sum);
    const BITS(TOTAL) steps = 2 * (ENCODE(TOTAL, size) - ENCODE(TOTAL, SCALE));
    const Total huge = copysign(DECODE(TOTAL, ENCODE(TOTAL, 1) + steps), sum);
    const Total shrunk = size > SCALE && size < INFINITY ? huge : sum * (1 / SCALE);
    return with_term(state, size > SCALE ? (Total)NAN : sum, shrunk);
}

INLINE bool is_stored_plainly(State state) {
    return !is_suspect(state) & (fabs(state.total) < SCALE);
}

INLINE Stored to_stored_plainly(State state) {
    Stored stored = {state.total};
#if COUNTED
    stored.count = state.count;
#endif
    return stored;
}

INLINE Stored to_stored(State state) {
    Stored stored = to_stored_plainly(state);
    if (is_stored_plainly(state)) return stored;
    const Total sum = (Total)mean_of(state, 1, true);
    if (MODE == RMS) stored.total = -packed_sum(sum, sqrt(state.shrunk));
    else stored.total = packed_sum(sum, state.shrunk);
    return stored;
}

INLINE State from_stored(Stored stored) {
    State state = {stored.total};
#if COUNTED
    state.count = stored.count;
#endif
#if MODE == RMS
    state.shrunk = stored.total * (1 / SCALE) * (1 / SCALE);
    if (stored.total < 0) state = with_packed_sum(state, -stored.total);
    return state;
#else
    return with_packed_sum(state, stored.total);
#endif
}
#else
typedef struct ALIGNED { State state; } Stored;
INLINE State from_stored(Stored stored) { return stored.state; }

INLINE Stored to_stored(State state) {
    const Stored stored = {state};
    return stored;
}
#endif

#if RANGES == 1
INLINE bool is_stored_plainly(State state) { return true; }
INLINE Stored to_stored_plainly(State state) { return to_stored(state); }
#endif
