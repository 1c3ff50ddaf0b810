// Wide windows that lie side by side, in one pass. A team takes a window, and each member goes down
// some of its columns: a pack of them where the array is aligned, and otherwise one.

#define PACK_CELLS (16 / SIZE(X))

// The state of `cells` neighbours, merged in pairs.
INLINE State merge_pack(const uint *words, Index index, const Parameters *p, const int cells) {
    if (cells == 1) return lift((BITS(X))unpack(words, 0, SIZE(X)), index);
    State tree[2 * PACK_CELLS];
    UNROLLED(i, PACK_CELLS)
        tree[i] = lift((BITS(X))unpack(words, i, SIZE(X)), index + i * p->columns.weight);
    UNROLLED(i, PACK_CELLS - 1) tree[PACK_CELLS + i] = merge(tree[2 * i], tree[2 * i + 1]);
    return tree[2 * PACK_CELLS - 2];
}

INLINE State reduce_columns(GLOBAL const uchar *x, Dims4 at, int member, const Parameters *p,
                            const int cells) {
    const Index top = at.row * p->rows.stride - p->rows.before;
    const Index end = min(top + p->rows.size, p->rows.length);
    at.column = at.column * p->columns.stride - p->columns.before + member * cells;
    if (member * cells >= p->columns.size || !within(at.column, p->columns.length))
        return empty_state();

    Running running = start_running();
#pragma unroll 1
    for (at.row = max(top, (Index)0); at.row < end; at.row += BATCH) {
        const Index first = offset_of(at, p->x), last = end - 1 - at.row;
        uint words[BATCH][4];
        State batch[2 * BATCH];
        UNROLLED(i, BATCH) {
            const Index offset = first + min((Index)i, last) * p->x.row;
            load_pack(words[i], &ELEMENT(X, x, offset), cells * SIZE(X));
        }
        UNROLLED(i, BATCH) {
            const Index index = (at.row + i) * p->rows.weight + at.column * p->columns.weight;
            batch[i] = merge_pack(words[i], index, p, cells);
            if (i > last) batch[i] = empty_state();
        }
        add_batch(&running, batch);
    }
    return final_state(running);
}

#define PATCH_KERNEL(name, cells)                                                           \
    KERNEL(name) {                                                                          \
        LOCAL State partials[GROUP];                                                        \
        const int team = 1 << p.team_shift, member = LOCAL_ID & (team - 1);                 \
        const Index item = GROUP_ID * (GROUP >> p.team_shift) + (LOCAL_ID >> p.team_shift); \
        const Dims4 at = locate(min(item, p.items - 1), p.grid);                            \
        const State partial = reduce_columns(INPUT(0), at, member, &p, cells);              \
        const State state = merge_team(partial, partials, team);                            \
        if (member == 0 && item < p.items)                                                  \
            write_result(OUTPUT(0), SECOND_OUTPUT, state, at, &p);                          \
    }

PATCH_KERNEL(packed_patches, PACK_CELLS)
PATCH_KERNEL(patches, 1)
