// Calls `apply` on every element of any number of arrays, of any strides. The operator's file,
// which defines `apply`, comes before this one.

typedef struct { Index inputs[INPUTS], outputs[OUTPUTS]; } Positions;

// Where item `n` lies in each array. Axis 0 is the fastest, and the slowest needs no division.
INLINE Positions locate(Index n, const Parameters *p, Index *along_fastest) {
    Positions at = {{0}, {0}};
    UNROLLED(axis, NDIM) if (axis < p->ndim) {
        const Index i = axis == p->ndim - 1 ? n : split_off(&n, p->axes[axis].length);
        UNROLLED(k, INPUTS) at.inputs[k] += i * p->axes[axis].input_steps[k];
        UNROLLED(k, OUTPUTS) at.outputs[k] += i * p->axes[axis].output_steps[k];
        if (axis == 0) *along_fastest = i;
    }
    return at;
}

// An input that repeats one element along the fastest axis has a step of 0.
#define ADVANCES(n) (p.axes[0].input_steps[n] != 0)
#define LOAD_LANES(n)                                                                       \
    uint x_words_##n[4];                                                                    \
    if (ADVANCES(n)) {                                                                      \
        load_pack(x_words_##n, &ELEMENT(X##n, INPUT(n), at.inputs[n]), LANES * SIZE(X##n)); \
    } else {                                                                                \
        const BITS(X##n) repeated = ELEMENT(X##n, INPUT(n), at.inputs[n]);                  \
        UNROLLED(lane, LANES) pack(x_words_##n, lane, SIZE(X##n), repeated);                \
    }
#define DECLARE_WORDS(n) uint y_words_##n[4];
#define UNPACK_LANE(n) (BITS(X##n))unpack(x_words_##n, lane, SIZE(X##n)),
#define PACK_LANE(n) pack(y_words_##n, lane, SIZE(Y##n), out.y##n);
#define STORE_LANES(n) \
    store_pack(&TARGET(Y##n, OUTPUT(n), at.outputs[n]), y_words_##n, LANES * SIZE(Y##n));
#define LOAD_LANE(n) ELEMENT(X##n, INPUT(n), at.inputs[n] + (ADVANCES(n) ? lane : 0)),
#define STORE_LANE(n) TARGET(Y##n, OUTPUT(n), at.outputs[n] + lane) = out.y##n;

// An item is LANES neighbours along the fastest axis, or what is left of them at its end.
KERNEL(packed) {
    const Index item = GROUP_ID * GROUP + LOCAL_ID;
    if (item >= p.items) return;
    Index along = 0;
    const Positions at = locate(item, &p, &along);

    if (along < p.whole_packs) {
        EACH_INPUT(LOAD_LANES)
        EACH_OUTPUT(DECLARE_WORDS)
        UNROLLED(lane, LANES) {
            const Inputs in = {EACH_INPUT(UNPACK_LANE)};
            const Outputs out = apply(in);
            EACH_OUTPUT(PACK_LANE)
        }
        EACH_OUTPUT(STORE_LANES)
        return;
    }
#pragma unroll 1
    for (int lane = 0; lane < p.left_over; ++lane) {
        const Inputs in = {EACH_INPUT(LOAD_LANE)};
        const Outputs out = apply(in);
        EACH_OUTPUT(STORE_LANE)
    }
}

#define LOAD_ITEM(n) in[i].x##n = live ? ELEMENT(X##n, INPUT(n), at[i].inputs[n]) : 0;
#define STORE_ITEM(n) TARGET(Y##n, OUTPUT(n), at[i].outputs[n]) = out.y##n;

// An item is one element. Each thread loads BATCH of them before it needs the first.
KERNEL(strided) {
    const Index first = GROUP_ID * (GROUP * BATCH) + LOCAL_ID;
    Positions at[BATCH];
    Inputs in[BATCH];
    UNROLLED(i, BATCH) {
        Index along;
        at[i] = locate(first + i * GROUP < p.items ? first + i * GROUP : 0, &p, &along);
    }
    UNROLLED(i, BATCH) {
        const bool live = first + i * GROUP < p.items;
        EACH_INPUT(LOAD_ITEM)
    }
    UNROLLED(i, BATCH) if (first + i * GROUP < p.items) {
        const Outputs out = apply(in[i]);
        EACH_OUTPUT(STORE_ITEM)
    }
}
