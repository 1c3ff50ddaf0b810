// Any statistic under any footprint, which is cut into segments of RADIX^n cells along the last
// axis. Table n has the state of the segment that begins at each cell of the bordered input. The
// tables follow one another along that axis in one array, so a segment is just an offset.

// Makes table 0.
KERNEL(cell_states) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Dims5 at = locate(ITEM, args);
    Cursor cursor = cursor_at(at, args);
    UNROLLED(k, 3) cursor = moved(cursor, at.cells[k] - args->axes[k].window.before, k, args);
    const State state = state_of(cell_at(source, cursor, args), cursor.index, true);
    ((GLOBAL Stored *)OUTPUT(0))[offset_of(at, p.tables)] = to_stored(state);
}

// Makes a table from the one before.
KERNEL(segment_states) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    GLOBAL Stored *own = (GLOBAL Stored *)OUTPUT(0) + offset_of(locate(ITEM, args), p.tables);
    State states[2 * RADIX];
    UNROLLED(i, RADIX) states[i] = from_stored(own[p.shorter + i * p.apart]);
    UNROLLED(i, RADIX - 1) states[RADIX + i] = join(states[2 * i], states[2 * i + 1], true);
    own[p.longer] = to_stored(states[2 * RADIX - 2]);
}

// Adds the first BATCH segments that `offsets` lists, or `count` if that is less.
INLINE void add_segments(Running *running, GLOBAL const Stored *corner,
                         GLOBAL const Index *offsets, const Index count) {
    uint words[BATCH * sizeof(Index) / 4];
    UNROLLED(i, BATCH * sizeof(Index) / 16)
        load_pack(words + 4 * i, (GLOBAL const uint4 *)offsets + i, 16);
    State batch[2 * BATCH];
    UNROLLED(i, BATCH) {
        const Index offset = (Index)unpack(words, i, sizeof(Index));
        batch[i] = i < count ? from_stored(corner[offset]) : no_cells();
    }
    add_batch(running, batch);
}

INLINE State window_state(GLOBAL const Stored *corner, GLOBAL const Index *offsets, Index count) {
    Running running = start_running();
#pragma unroll 1
    for (; count >= BATCH; count -= BATCH, offsets += BATCH)
        add_segments(&running, corner, offsets, BATCH);
    if (count > 0) add_segments(&running, corner, offsets, count);
    return final_state(running);
}

// Makes the results. Input 1 has the tables, and input 2 the offsets of the segments.
KERNEL(footprint_segments) {
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    if (ITEM >= args->items) return;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Dims5 at = locate(ITEM, args);
    GLOBAL const Stored *corner = (GLOBAL const Stored *)INPUT(1) + offset_of(at, p.tables);
    GLOBAL const Index *listed = (GLOBAL const Index *)INPUT(2);
    // Without care the compiler drops all but the plain total. Stored spreads are always scaled.
    State state = window_state(corner, listed, p.segments);
    if (!store_whole_states(targets, source, at, &state, args, RANGES == 1) || RANGES == 1) return;
    state = window_state(corner, listed, p.segments);
    store_whole_states(targets, source, at, &state, args, true);
}
