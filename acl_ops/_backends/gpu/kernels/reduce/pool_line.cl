// Pooling along one axis, with a window of any size. A pass reads cells or the states of an earlier
// pass, and writes states or results. A team of threads may share a window's taps.
// Long windows also read a pyramid.

#if EXTREME && !INDICES
typedef BITS(X) Stored;
INLINE Stored to_stored(State state) { return ENCODE(X, state.total); }
INLINE State from_stored(Stored stored) { return lift(stored, 0); }
#elif RANGES > 1
// One float stands for all the totals. It is the plain total, unless that is suspect or reaches
// SCALE. Such a rare sum is packed, and so is the root of such a sum of squares, with a minus sign.
typedef struct {
    Total total;
#if COUNTED
    Index count;
#endif
} Stored;

// From SCALE on, each step of a float counts for two, which doubles the range that is left.
INLINE Total packed_sum(Total sum, Total shrunk) {
    if (fabs(sum) < SCALE || !(fabs(shrunk) < INFINITY)) return sum;
    const BITS(TOTAL) steps = ENCODE(TOTAL, fmax(fabs(shrunk), (Total)1)) - ENCODE(TOTAL, 1);
    const BITS(TOTAL) bits = ENCODE(TOTAL, SCALE) + (steps + (steps >> 1 & 1)) / 2;
    return copysign(DECODE(TOTAL, min(bits, ENCODE(TOTAL, INFINITY))), shrunk);
}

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
typedef State Stored;
INLINE Stored to_stored(State state) { return state; }
INLINE State from_stored(Stored stored) { return stored; }
#endif

#if RANGES == 1
INLINE bool is_stored_plainly(State state) { return true; }
INLINE Stored to_stored_plainly(State state) { return to_stored(state); }
#endif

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

// `batch` has BATCH states, and room for as many more. They are merged in pairs.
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

// These two add `count` elements that are `step` apart.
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

// One team member's share of the taps of `axis` from the cell `start` on, in the line through `at`.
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

// A team's first member gets the state of all. Every thread of the work group must call this.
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

KERNEL(line) {
    LOCAL State partials[GROUP];
    const int team = 1 << p.team_shift, member = LOCAL_ID & (team - 1);
    const Index item = GROUP_ID * (GROUP >> p.team_shift) + (LOCAL_ID >> p.team_shift);
    const Dims4 at = locate(min(item, p.items - 1), p.grid);
    Index output = p.along_rows ? at.row : at.column;
    const Index phase = split_off(&output, p.phases);
    const Index start = output * p.window.stride + phase - p.window.before;
    const State partial =
        reduce(INPUT(0), INPUT(1), at, start, p.window, p.along_rows, p.team_shift, member, &p);
    const State state = merge_team(partial, partials, team);
    if (member != 0 || item >= p.items) return;
    if (p.writes_results) write_result(OUTPUT(0), SECOND_OUTPUT, state, at, &p);
    else ((GLOBAL Stored *)OUTPUT(0))[offset_of(at, p.y)] = to_stored(state);
}
