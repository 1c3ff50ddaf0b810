// Wide windows that overlap, along the last axis. A thread takes a run of RUN windows. It reduces
// the taps that all of them hold once, as line.cl does a window. Each window then adds its head and
// its tail, the taps before and after those, which it shares in turn with its neighbours. Nothing
// is ever taken out of a sum.
//
// Adjacent threads read adjacent lines. Outcomes change threads in local memory, HELD windows of a
// run at a time, so that the writes too are adjacent where the output lies the other way.

#if RUN_SHIFT  // Otherwise this program's windows have no runs.

// What a pass writes for a window: a stored state, or its result.
typedef union {
#if MAY_WRITE_STATES
    Stored stored;
#endif
    struct {
        BITS(Y) value;
#if INDICES
        Index index;
#endif
    } result;
} Outcome;

// The state of one cell of a line, which may lie outside it.
INLINE State cell_state(const Line line, Index cell, const KernelArgs *args) {
    const bool is_held = within(cell - line.lowest, line.length);
    const Index offset = line.offset + source_cell(cell, args) * line.step;
    if (line.has_cells) {
        const BITS(X) bits = is_held ? ELEMENT(X, line.taps, offset) : (BITS(X))NEUTRAL;
        return state_in_line(line, cell, bits, is_held, args);
    }
    Stored stored = to_stored_plainly(no_cells());
    if (is_held) stored = ((GLOBAL const Stored *)line.taps)[offset];
    return from_stored(stored);
}

// The state of the TAPS_APART taps that leave from one window of a run to the next, or that join.
INLINE State end_state(const Line line, Index output, const int nth, const bool is_tail,
                       const KernelArgs *args) {
    const Index start = output * COLUMN_AXIS.stride - COLUMN_AXIS.before;
    State end;
    UNROLLED(i, TAPS_APART) {
        const Index tap = nth * TAPS_APART + i + (is_tail ? COLUMN_AXIS.size : 0);
        const State own = cell_state(line, start + tap * COLUMN_AXIS.dilation.value, args);
        end = i ? join(end, own, true) : own;
    }
    return end;
}

// Loads a run's ends. The heads are listed from the last to the first.
INLINE void load_ends(State *heads, State *tails, Line line, Index output, const KernelArgs *args,
                      const bool has_cells) {
    line.has_cells = has_cells;
    UNROLLED(i, RUN - 1) {
        heads[RUN - 2 - i] = end_state(line, output, i, false, args);
        tails[i] = end_state(line, output, i, true, args);
    }
}

// The state of the taps that all the windows of a run hold.
INLINE State middle_state(const Line line, Index output, const Parameters *p,
                          const KernelArgs *args) {
    KernelWindow axis = COLUMN_AXIS;
    axis.size -= (RUN - 1) * TAPS_APART;
    axis.before -= (RUN - 1) * TAPS_APART * axis.dilation.value;
    return reduce(line, taps_of(output, axis, COPIES(args)), 0, 0, p, args);
}

// Finds the states of the run of windows that begins with `output`.
INLINE void reduce_run(State *windows, const Line line, Index output, const Parameters *p,
                       const KernelArgs *args) {
#if SPREAD
    // Joins cost more than loads here, so the ends are added in turn, with as few as possible.
    State tail;
    windows[RUN - 1] = middle_state(line, output, p, args);
    UNROLLED(back, RUN - 1) {
        const int i = RUN - 2 - back;
        windows[i] = join(windows[i + 1], end_state(line, output, i, false, args), true);
    }
    UNROLLED(i, RUN - 1) {
        const State end = end_state(line, output, i, true, args);
        tail = i ? join(tail, end, true) : end;
        windows[i + 1] = join(windows[i + 1], tail, true);
    }
#else
    State heads[RUN - 1], tails[RUN - 1];
    // With this choice made outside the loop, all its loads can be under way at once.
    if (line.has_cells) load_ends(heads, tails, line, output, args, true);
    else load_ends(heads, tails, line, output, args, false);
    const State middle = middle_state(line, output, p, args);
    // Each end gains those before it. Blocks double, so that few roundings follow each other.
    UNROLLED(level, RUN_SHIFT) UNROLLED(i, RUN - 1) if (i >> level & 1) {
        heads[i] = merge(heads[(i >> level << level) - 1], heads[i]);
        tails[i] = merge(tails[(i >> level << level) - 1], tails[i]);
    }
    UNROLLED(i, RUN) {
        windows[i] = i < RUN - 1 ? merge(middle, heads[RUN - 2 - i]) : middle;
        if (i > 0) windows[i] = merge(windows[i], tails[i - 1]);
    }
#endif
}

// Sets the outcome of the window at `at`, and stores its mask. Returns whether it needs care.
INLINE bool set_outcome(SHARED Outcome *outcome, State state, const Source source,
                        const Targets targets, Dims5 at, const KernelArgs *args,
                        const bool is_result, const bool careful) {
#if MAY_WRITE_STATES
    if (!is_result) {
        outcome->stored = careful ? to_stored(state) : to_stored_plainly(state);
        return !is_stored_plainly(state);
    }
#endif
    // Windows past the last are not stored, but must not divide by zero.
    const bool exists = at.cells[2] < COLUMN_AXIS.outputs;
    at.cells[2] = min(at.cells[2], COLUMN_AXIS.outputs - 1);
    state = with_constants(state, at, args, careful);
    const Result result = result_of(state, source, at, args, careful);
    outcome->result.value = bits_to_store(result, args);
    if (MASKED && exists) targets.mask[offset_of(at, args->y_mask)] = result.is_missing;
#if INDICES
    outcome->result.index = index_of(state, result.is_missing, at, args);
#endif
    return is_suspect(state);
}

// The state of one window by itself, for a run whose plain totals are suspect. A NaN at either end
// settles it, as it does most windows in an area of them.
INLINE State reduce_carefully(const Line line, Index output, const Parameters *p,
                              const KernelArgs *args) {
#if RANGES > 1 && !COUNTED
    const Index start = output * COLUMN_AXIS.stride - COLUMN_AXIS.before;
    const Index last = start + (COLUMN_AXIS.size - 1) * COLUMN_AXIS.dilation.value;
    const State ends = merge(cell_state(line, start, args), cell_state(line, last, args));
    if (ends.shrunk != ends.shrunk) return ends;
#endif
    return reduce(line, taps_of(output, COLUMN_AXIS, COPIES(args)), 0, 0, p, args);
}

KERNEL(sliding) {
    // The odd pitch spreads a run over the banks.
    LOCAL Outcome outcomes[HELD][GROUP + 1];
    // For each run, the offset of its first output, and the outputs from there to the line's end.
    LOCAL Index begins[GROUP], outputs_left[GROUP];
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const int shift = p.runs.adjacent_shift;
    const Index apart = p.runs.outputs_apart.value, outputs = COLUMN_AXIS.outputs;
    Index line_group = GROUP_ID * (GROUP >> shift) + (LOCAL_ID >> shift);
    Index run = split_off(&line_group, p.runs.per_line);
    const Index item = (line_group << shift) + (LOCAL_ID & ((1 << shift) - 1));
    const Index phase = split_off(&run, p.runs.outputs_apart);
    const Index first = item < args->items ? run * RUN * apart + phase : outputs;
    Dims5 at = locate(min(item, args->items - 1), args);
    const Line line = line_through(at, source, INPUT(1), INPUT(2), READS_CELLS, &p, args);
    begins[LOCAL_ID] = offset_of(at, args->y) + min(first, outputs - 1) * args->y.cells[2];
    outputs_left[LOCAL_ID] = outputs - first;

    State windows[RUN];
    if (first < outputs) reduce_run(windows, line, first, &p, args);
    UNROLLED(turn, RUN / HELD) {
        if (turn > 0) BARRIER();
        uint suspects = 0;
        // This loop makes the choice once, rather than for each window.
        UNROLLED(results, 2) if (results == WRITES_RESULTS && first < outputs) UNROLLED(i, HELD) {
            at.cells[2] = first + (turn * HELD + i) * apart;
            suspects |= (uint)set_outcome(&outcomes[i][LOCAL_ID], windows[turn * HELD + i], source,
                                          targets, at, args, results, RANGES == 1) << i;
        }
#if RANGES > 1
#pragma unroll 1
        for (int i = 0; suspects >> i; ++i) {
            at.cells[2] = first + (turn * HELD + i) * apart;
            if (!(suspects >> i & 1) || at.cells[2] >= outputs) continue;
            const State state = reduce_carefully(line, at.cells[2], &p, args);
            set_outcome(&outcomes[i][LOCAL_ID], state, source, targets, at, args, WRITES_RESULTS,
                        true);
        }
#endif
        BARRIER();

        const bool writes_along = args->y.cells[2] == 1;
        UNROLLED(i, HELD) {
            // Counted along each line in turn, the owners of its runs are 2^shift threads apart.
            const uint number = i * GROUP + LOCAL_ID, spread = number / HELD << shift;
            const int owner = writes_along ? spread % GROUP + spread / GROUP : LOCAL_ID;
            const int held = writes_along ? number % HELD : i;
            const Index distance = (turn * HELD + held) * apart;
            if (distance >= outputs_left[owner]) continue;
            const Index offset = begins[owner] + distance * args->y.cells[2];
            SHARED const Outcome *outcome = &outcomes[held][owner];
            if (WRITES_RESULTS) {
                TARGET(Y, targets.values, offset) = outcome->result.value;
#if INDICES
                TARGET(INDEX, targets.second, offset) = (BITS(INDEX))outcome->result.index;
#endif
            }
#if MAY_WRITE_STATES
            if (!WRITES_RESULTS) ((GLOBAL Stored *)targets.values)[offset] = outcome->stored;
#endif
        }
    }
}
#endif
