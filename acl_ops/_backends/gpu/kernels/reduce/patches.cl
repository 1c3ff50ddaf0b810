// Wide windows that lie side by side, in one pass. A team takes a window, and each member goes down
// some of its columns: a pack of them where the array is aligned, and otherwise one.

#if !MASKED && !SPREAD
#define PACK_CELLS (16 / SIZE(X))

// The state of a member's `cells` in one row, merged in pairs.
INLINE State merge_pack(const uint *words, const Source source, Index index,
                        const KernelArgs *args, const int cells) {
    State tree[2 * PACK_CELLS];
    UNROLLED(i, PACK_CELLS) if (i < cells) {
        const Cell cell = cell_of((BITS(X))unpack(words, i, SIZE(X)), source, 0, args);
        tree[i] = state_of(cell, index + i * COLUMN_AXIS.weight, true);
    }
    UNROLLED(i, PACK_CELLS) if (i < cells - 1)
        tree[cells + i] = merge(tree[2 * i], tree[2 * i + 1]);
    return tree[2 * cells - 2];
}

INLINE State reduce_columns(const Source source, const Dims5 at, int member,
                            const KernelArgs *args, const int cells) {
    const Index top = at.cells[1] * ROW_AXIS.stride - ROW_AXIS.before;
    const Index end = min(top + ROW_AXIS.size, ROW_AXIS.length);
    const Index column = at.cells[2] * COLUMN_AXIS.stride - COLUMN_AXIS.before + member * cells;
    if (member * cells >= COLUMN_AXIS.size || !within(column, COLUMN_AXIS.length))
        return no_cells();

    const Cursor plane = moved_inside(cursor_at(at, args), at.cells[0], 0, args);
    const Cursor start = moved_inside(plane, column, 2, args);
    Running running = start_running();
#pragma unroll 1
    for (Index row = max(top, (Index)0); row < end; row += BATCH) {
        const Cursor first = moved_inside(start, row, 1, args);
        const Index last = end - 1 - row;
        uint words[BATCH][4];
        State batch[2 * BATCH];
        UNROLLED(i, BATCH) {
            const Index offset = first.offset + min((Index)i, last) * args->x.cells[1];
            load_pack(words[i], &ELEMENT(X, source.values, offset), cells * SIZE(X));
        }
        UNROLLED(i, BATCH) {
            batch[i] = merge_pack(words[i], source, first.index + i * ROW_AXIS.weight, args, cells);
            if (i > last) batch[i] = no_cells();
        }
        add_batch(&running, batch);
    }
    return final_state(running);
}

#define PATCH_KERNEL(name, cells)                                                      \
    KERNEL(name) {                                                                     \
        LOCAL State partials[GROUP];                                                   \
        const KernelArgs known = with_known_fields(p.args), *args = &known;            \
        const Source source = SOURCE;                                                  \
        const Targets targets = TARGETS;                                               \
        const Dims5 at = locate(min(TEAM_ITEM(p), args->items - 1), args);             \
        const State state = reduce_columns(source, at, TEAM_MEMBER(p), args, cells);   \
        const bool has_output = TEAM_ITEM(p) < args->items;                            \
        finish_team(state, partials, source, targets, at, has_output, true, &p, args); \
    }

PATCH_KERNEL(packed_patches, PACK_CELLS)
PATCH_KERNEL(patches, 1)
#endif
