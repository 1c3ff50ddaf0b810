// Reduces the taps of one window along one axis, for pool_line.cl, sliding.cl, patches.cl and
// short_planes.cl. A thread loads BATCH taps at a time, and a team of threads may share a window.

// A running state, and what rounding has taken from its sum so far.
typedef struct {
    State state, lost;
} Running;

INLINE State empty_state(void) { return lift((BITS(X))NEUTRAL, NO_INDEX); }

INLINE Running start_running(void) {
    Running running;
    running.state = running.lost = empty_state();
    return running;
}

INLINE State final_state(Running running) { return corrected(running.state, running.lost); }

// Merges BATCH states in pairs and adds them. `batch` has room for as many more.
INLINE void add_batch(Running *running, State *batch) {
    UNROLLED(i, BATCH - 1) batch[BATCH + i] = merge(batch[2 * i], batch[2 * i + 1]);
    note_rounding(&running->lost, running->state, batch[2 * BATCH - 2]);
    running->state = merge(running->state, batch[2 * BATCH - 2]);
}

// Adds BATCH cells that are `step` apart, or `count` if that is less.
INLINE void add_cell_batch(Running *running, GLOBAL const BITS(X) *cells, Index step, Index count,
                           Index index, Index index_step) {
    BITS(X) bits[BATCH];
    State batch[2 * BATCH];
    UNROLLED(i, BATCH) bits[i] = i < count ? cells[(Long)step * i] : (BITS(X))NEUTRAL;
    UNROLLED(i, BATCH) batch[i] = lift(bits[i], i < count ? index + i * index_step : NO_INDEX);
    add_batch(running, batch);
}

// Adds `count` cells that are `step` apart, as add_states does with stored states.
INLINE void add_cells(Running *running, GLOBAL const BITS(X) *cells, Index step, Index count,
                      Index index, Index index_step) {
#pragma unroll 1
    for (; count >= BATCH; count -= BATCH) {
        add_cell_batch(running, cells, step, BATCH, index, index_step);
        cells += (Long)step * BATCH, index += index_step * BATCH;
    }
    if (count > 0) add_cell_batch(running, cells, step, count, index, index_step);
}

INLINE void add_states(Running *running, GLOBAL const Stored *states, Index step, Index count) {
#pragma unroll 1
    for (Index done = 0; done < count; done += BATCH, states += (Long)step * BATCH) {
        State batch[2 * BATCH];
        UNROLLED(i, BATCH) {
            batch[i] = empty_state();
            if (i < count - done) batch[i] = from_stored(states[(Long)step * i]);
        }
        add_batch(running, batch);
    }
}

// The state of one team member's part of a window. The window has the taps of `axis` from the cell
// `start` on, in the line through `at`.
INLINE State reduce(GLOBAL const uchar *x, GLOBAL const uchar *tree, Dims4 at, Index start,
                    const KernelWindow axis, bool along_rows, int team_shift, int member,
                    const Parameters *p) {
    const Index dilation = axis.dilation.value, team = (Index)1 << team_shift;
    const Index skipped = taps_before(0, start, axis);
    const Index taps = taps_before(axis.length, start, axis) - skipped;

    // From here on `at` is the line's first cell, and `low` counts in taps of one phase.
    Index low = max(start + skipped * dilation, (Index)0);
    const Index phase = split_off(&low, axis.dilation);
    if (along_rows) at.row = 0;
    else at.column = 0;
    const Index line_index = at.row * p->rows.weight + at.column * p->columns.weight;

    Running running = start_running();
#if EXTREME && !INDICES
    if (taps < axis.size) running.state = lift((BITS(X))CELL_BITS(p->border), 0);
#endif

    GLOBAL const uchar *source = x;
    Index line = offset_of(at, p->x), step = along_rows ? p->x.row : p->x.column;
#pragma unroll 1
    for (TreeWalk walk = start_walk(low, low + taps, p); next_segment(&walk, p);) {
        if (walk.segment == 2) {
            source = tree, line = offset_of(at, p->tree);
            step = along_rows ? p->tree.row : p->tree.column;
        }
        const Index from = walk.from + member, count = (walk.to - from + team - 1) >> team_shift;
        const Index cell = phase + from * dilation, stride = team * dilation;
        if (p->reads_cells && walk.segment < 2) {
            add_cells(&running, &ELEMENT(X, source, line + cell * step), stride * step, count,
                      line_index + cell * axis.weight, stride * axis.weight);
        } else {
            add_states(&running, (GLOBAL const Stored *)source + (line + cell * step),
                       stride * step, count);
        }
    }
    return final_state(running);
}

// Merges a team's states, for its first member. Every thread of the work group must call this.
INLINE State merge_team(State state, SHARED State *partials, const int team) {
    const int member = LOCAL_ID & (team - 1);
    for (int gap = team / 2; gap > 0; gap /= 2) {
        if (member >= gap && member < 2 * gap) partials[LOCAL_ID] = state;
        BARRIER();
        if (member < gap) state = merge(state, partials[LOCAL_ID + gap]);
    }
    return state;
}

INLINE void write_result(GLOBAL uchar *y, GLOBAL uchar *indices, State state, const Dims4 at,
                         const Parameters *p) {
    const Index offset = offset_of(at, p->y);
    TARGET(Y, y, offset) = finish(state, at.row, at.column, p->rows, p->columns, true);
#if INDICES
    TARGET(INDEX, indices, offset) = (BITS(INDEX))state.index;
#endif
}
