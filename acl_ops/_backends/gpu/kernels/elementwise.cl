// Walks arrays of any strides for the `apply` that comes before this file: up to two inputs, of
// dtypes A and B, and up to two outputs, of dtypes Y and Z.

// Where item `n` lies in each array. Axis 0 is the fastest, and the slowest needs no division.
INLINE Operands locate(Index n, const Parameters *p, Index *along_fastest) {
    Operands at = {0, 0, 0, 0};
    UNROLLED(axis, RANK) if (axis < p->rank) {
        const Index i = axis == p->rank - 1 ? n : split_off(&n, p->axes[axis].length);
        const Operands step = p->axes[axis].step;
        at.a += i * step.a, at.b += i * step.b, at.y += i * step.y, at.z += i * step.z;
        if (axis == 0) *along_fastest = i;
    }
    return at;
}

// An input that repeats one element along the fastest axis has a step of 0.
#define LOAD_LANES(tag, words, array, offset, step)                       \
    if (step) {                                                           \
        load_pack(words, &ELEMENT(tag, array, offset), LANES * SIZE(tag)); \
    } else {                                                              \
        const BITS(tag) repeated = ELEMENT(tag, array, offset);           \
        UNROLLED(lane, LANES) pack(words, lane, SIZE(tag), repeated);     \
    }

// An item is LANES neighbours along the fastest axis, or what is left of them at its end.
KERNEL(packed) {
    const Index item = GROUP_ID * GROUP + LOCAL_ID;
    if (item >= p.items) return;
    Index along = 0;
    const Operands at = locate(item, &p, &along), step = p.axes[0].step;
    BITS(Y) y;
    BITS(Z) z;

    if (along < p.whole_packs) {
        uint a[4], b[4] = {0, 0, 0, 0}, ys[4], zs[4];
        LOAD_LANES(A, a, INPUT_0, at.a, step.a)
        if (INPUTS == 2) { LOAD_LANES(B, b, INPUT_1, at.b, step.b) }
        UNROLLED(lane, LANES) {
            apply((BITS(A))unpack(a, lane, SIZE(A)), (BITS(B))unpack(b, lane, SIZE(B)), &y, &z);
            pack(ys, lane, SIZE(Y), y);
            if (OUTPUTS == 2) pack(zs, lane, SIZE(Z), z);
        }
        store_pack(&TARGET(Y, OUTPUT_0, at.y), ys, LANES * SIZE(Y));
        if (OUTPUTS == 2) store_pack(&TARGET(Z, OUTPUT_1, at.z), zs, LANES * SIZE(Z));
        return;
    }
#pragma unroll 1
    for (int lane = 0; lane < p.left_over; ++lane) {
        const BITS(B) b = INPUTS == 2 ? ELEMENT(B, INPUT_1, at.b + (step.b ? lane : 0)) : 0;
        apply(ELEMENT(A, INPUT_0, at.a + (step.a ? lane : 0)), b, &y, &z);
        TARGET(Y, OUTPUT_0, at.y + lane) = y;
        if (OUTPUTS == 2) TARGET(Z, OUTPUT_1, at.z + lane) = z;
    }
}

// An item is one element. Each thread loads BATCH of them before it needs the first.
KERNEL(strided) {
    const Index first = GROUP_ID * (GROUP * BATCH) + LOCAL_ID;
    Operands at[BATCH];
    BITS(A) a[BATCH];
    BITS(B) b[BATCH];
    UNROLLED(i, BATCH) {
        Index along;
        at[i] = locate(first + i * GROUP < p.items ? first + i * GROUP : 0, &p, &along);
    }
    UNROLLED(i, BATCH) {
        const bool live = first + i * GROUP < p.items;
        a[i] = live ? ELEMENT(A, INPUT_0, at[i].a) : 0;
        b[i] = live && INPUTS == 2 ? ELEMENT(B, INPUT_1, at[i].b) : 0;
    }
    UNROLLED(i, BATCH) if (first + i * GROUP < p.items) {
        BITS(Y) y;
        BITS(Z) z;
        apply(a[i], b[i], &y, &z);
        TARGET(Y, OUTPUT_0, at[i].y) = y;
        if (OUTPUTS == 2) TARGET(Z, OUTPUT_1, at[i].z) = z;
    }
}
