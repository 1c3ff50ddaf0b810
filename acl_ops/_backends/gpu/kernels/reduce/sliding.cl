// Wide windows that overlap, down the rows. A thread takes a run of RUN windows. It reduces the
// taps that all of them hold once, as pool_line.cl does a window. Each window then adds its head
// and its tail, the taps before and after those, which it shares in turn with its neighbours.
// Nothing is ever taken out of a sum.
//
// Adjacent threads read adjacent lines. Results change threads in local memory, so that the writes
// too are adjacent where the output lies the other way.

#if RUN_SHIFT  // Otherwise this program's windows have no runs.
#define RUN (1 << RUN_SHIFT)

// What this pass writes for a window: a stored state, or its result.
typedef union {
    Stored stored;
    struct {
        BITS(Y) value;
#if INDICES
        Index index;
#endif
    } result;
} Outcome;

// The state of one cell of a line, which may lie outside it.
INLINE State cell_state(GLOBAL const uchar *x, Index line, Index line_index, Index cell,
                        const Parameters *p, const bool reads_cells) {
    const Index offset = line + cell * p->x.row;
    const bool inside = within(cell, p->window.length);
    const BITS(X) border = (BITS(X))CELL_BITS(p->border);
    if (reads_cells) {
        const Index index = inside ? line_index + cell * p->window.weight : NO_INDEX;
        return lift(inside ? ELEMENT(X, x, offset) : border, index);
    }
    Stored stored = to_stored_plainly(lift(border, NO_INDEX));
    if (inside) stored = ((GLOBAL const Stored *)x)[offset];
    return from_stored(stored);
}

// From one window of a run to the next, TAPS_APART taps leave at the head and as many join at the
// tail. The heads are listed from the last to the first.
INLINE void load_ends(State *heads, State *tails, GLOBAL const uchar *x, const Dims4 at,
                      Index start, const Parameters *p, const bool reads_cells) {
    const Index line = offset_of(at, p->x), line_index = at.column * p->columns.weight;
    const Index dilation = p->window.dilation.value;
    UNROLLED(i, RUN - 1) UNROLLED(tap, TAPS_APART) {
        const Index cell = start + (i * TAPS_APART + tap) * dilation;
        const Index later = cell + p->window.size * dilation;
        const State head = cell_state(x, line, line_index, cell, p, reads_cells);
        const State tail = cell_state(x, line, line_index, later, p, reads_cells);
        heads[RUN - 2 - i] = tap ? merge(heads[RUN - 2 - i], head) : head;
        tails[i] = tap ? merge(tails[i], tail) : tail;
    }
}

// Merges into each end those before it. Blocks double, so that few roundings follow each other.
INLINE void accumulate(State *ends) {
    UNROLLED(level, RUN_SHIFT) UNROLLED(i, RUN - 1)
        if (i >> level & 1) ends[i] = merge(ends[(i >> level << level) - 1], ends[i]);
}

// Finds the states of a run's windows. `at` is the first cell of their line, and `start` that of
// the first window.
INLINE void reduce_run(State *windows, GLOBAL const uchar *x, GLOBAL const uchar *tree,
                       const Dims4 at, Index start, const Parameters *p) {
    State heads[RUN - 1], tails[RUN - 1];
    if (p->reads_cells) load_ends(heads, tails, x, at, start, p, true);
    else load_ends(heads, tails, x, at, start, p, false);

    KernelWindow common = p->window;
    common.size -= (RUN - 1) * TAPS_APART;
    const Index common_start = start + (p->window.size - common.size) * common.dilation.value;
    const State middle = reduce(x, tree, at, common_start, common, true, 0, 0, p);

    accumulate(heads);
    accumulate(tails);
    UNROLLED(i, RUN) {
        windows[i] = i < RUN - 1 ? merge(middle, heads[RUN - 2 - i]) : middle;
        if (i > 0) windows[i] = merge(windows[i], tails[i - 1]);
    }
}

INLINE void set_result(SHARED Outcome *outcome, State state, Index row, const Dims4 at,
                       const Parameters *p, const bool careful) {
    row = min(row, p->window.outputs - 1);
    outcome->result.value = finish(state, row, at.column, p->rows, p->columns, careful);
#if INDICES
    outcome->result.index = state.index;
#endif
}

// The state of one window by itself, for a run whose plain totals are suspect. A NaN at either end
// settles it, as it does most windows in an area of them.
INLINE State reduce_carefully(GLOBAL const uchar *x, GLOBAL const uchar *tree, const Dims4 at,
                              Index start, const Parameters *p) {
#if RANGES > 1 && !COUNTED
    const Index line = offset_of(at, p->x), span = (p->window.size - 1) * p->window.dilation.value;
    const State ends = merge(cell_state(x, line, 0, start, p, p->reads_cells),
                             cell_state(x, line, 0, start + span, p, p->reads_cells));
    if (ends.shrunk != ends.shrunk) return ends;
#endif
    return reduce(x, tree, at, start, p->window, true, 0, 0, p);
}

KERNEL(sliding) {
    // The odd pitch spreads a run over the banks.
    LOCAL Outcome outcomes[RUN][GROUP + 1];
    // For each run, the offset of its first output, and the rows from there to the line's end.
    LOCAL Index begins[GROUP], rows_left[GROUP];
    const RunLayout runs = p.runs;
    const int adjacent = 1 << runs.adjacent_shift;
    const Index apart = runs.outputs_apart.value;
    Index line_group =
        GROUP_ID * (GROUP >> runs.adjacent_shift) + (LOCAL_ID >> runs.adjacent_shift);
    Index run = split_off(&line_group, runs.per_line);
    const Index line = line_group * adjacent + (LOCAL_ID & (adjacent - 1));
    const Index phase = split_off(&run, runs.outputs_apart);
    const Index first = line < p.items ? run * RUN * apart + phase : p.window.outputs;
    const Dims4 at = locate(min(line, p.items - 1), p.grid);

    if (first < p.window.outputs) {
        State windows[RUN];
        reduce_run(windows, INPUT(0), INPUT(1), at, first * p.window.stride - p.window.before, &p);
        uint suspects = 0;
        if (p.writes_results) UNROLLED(i, RUN) {
            set_result(&outcomes[i][LOCAL_ID], windows[i], first + i * apart, at, &p, false);
            suspects |= (uint)is_suspect(windows[i]) << i;
        } else UNROLLED(i, RUN) {
            outcomes[i][LOCAL_ID].stored = to_stored_plainly(windows[i]);
            suspects |= (uint)!is_stored_plainly(windows[i]) << i;
        }
#if RANGES > 1
#pragma unroll 1
        for (int i = 0; suspects >> i; ++i) {
            const Index row = first + i * apart, start = row * p.window.stride - p.window.before;
            if (!(suspects >> i & 1) || row >= p.window.outputs) continue;
            const State state = reduce_carefully(INPUT(0), INPUT(1), at, start, &p);
            if (p.writes_results) set_result(&outcomes[i][LOCAL_ID], state, row, at, &p, true);
            else outcomes[i][LOCAL_ID].stored = to_stored(state);
        }
#endif
    }
    begins[LOCAL_ID] = offset_of(at, p.y) + min(first, p.window.outputs - 1) * p.y.row;
    rows_left[LOCAL_ID] = p.window.outputs - first;
    BARRIER();

    UNROLLED(pass, RUN) {
        // Counted along each line in turn, the owners of its runs are `adjacent` apart.
        const uint number = pass * GROUP + LOCAL_ID, spread = number / RUN << runs.adjacent_shift;
        const int owner = runs.writes_along ? spread % GROUP + spread / GROUP : LOCAL_ID;
        const int window = runs.writes_along ? number % RUN : pass;
        if (window * apart >= rows_left[owner]) continue;
        const Index offset = begins[owner] + window * apart * p.y.row;
        SHARED const Outcome *outcome = &outcomes[window][owner];
        if (p.writes_results) {
            TARGET(Y, OUTPUT(0), offset) = outcome->result.value;
#if INDICES
            TARGET(INDEX, SECOND_OUTPUT, offset) = (BITS(INDEX))outcome->result.index;
#endif
        } else {
            ((GLOBAL Stored *)OUTPUT(0))[offset] = outcome->stored;
        }
    }
}
#endif
