// Windows of any size along the last axis, with teams and block trees as in pool_line.cl. A pass
// reads cells or the aggregates of an earlier pass (input 2), and writes aggregates or results. Its
// tree (input 3) lies over the line with the cells that a border copies, so no window tells them
// apart.

// An aggregate, and what rounding has taken from its total so far.
typedef struct {
    Aggregate aggregate;
    State lost;
} Running;

INLINE void add(Running *running, const Aggregate aggregate) {
#if SCALED_SPREAD
    if (aggregate.unit > running->aggregate.unit) {
        const Total shrinking = ratio_of(running->aggregate.unit, aggregate.unit);
        running->lost.total *= shrinking * shrinking;
        running->aggregate = in_units_of(aggregate.unit, running->aggregate);
    }
#endif
#if SPREAD
    // What the total gains is more than the other aggregate's own.
    const State before = running->aggregate.state;
    running->aggregate.state.total = 0;
    running->aggregate = join(running->aggregate, aggregate, true);
    note_rounding(&running->lost, before, running->aggregate.state);
    running->aggregate.state.total += before.total;
#else
    note_rounding(&running->lost, running->aggregate.state, aggregate.state);
    running->aggregate = join(running->aggregate, aggregate, true);
#endif
}

// One phase of a line along the last axis: cells or aggregates, and the block tree over them.
typedef struct {
    Source source;
    Cursor cells;
    GLOBAL const Aggregate *aggregates, *tree;
    Index phase;
} Line;

INLINE Aggregate tap_of(const Line line, Index tap, const Parameters *p) {
    const KernelArgs *args = &p->args;
    const Index cell = p->lowest + line.phase + tap * args->axes[2].window.dilation.value;
    if (!p->reads_cells) return line.aggregates[original(cell, 2, args) * p->aggregates.cells[2]];
    const Cursor at = moved(line.cells, cell, 2, args);
    return aggregate_of(stored_cell(line.source, at.offset, at.mask_offset, args), at.index, true);
}

// The aggregate of one team member's part of the taps [low, high).
INLINE Aggregate reduce(const Line line, Index low, Index high, int member, const Parameters *p) {
    const Index dilation = p->args.axes[2].window.dilation.value, team = (Index)1 << p->team_shift;
    Running running;
    running.aggregate = no_cells();
    running.lost = running.aggregate.state;
#pragma unroll 1
    for (TreeWalk walk = start_walk(low, high, p); next_segment(&walk, p);) {
        for (Index tap = walk.from + member; tap < walk.to; tap += team) {
            Aggregate aggregate;
            if (walk.segment < 2) aggregate = tap_of(line, tap, p);
            else aggregate = line.tree[(line.phase + tap * dilation) * p->tree.cells[2]];
            add(&running, aggregate);
        }
    }
    running.aggregate.state = corrected(running.aggregate.state, running.lost);
    return running.aggregate;
}

// Completes and stores the windows of a run, which have stride 1 and no team. `aggregate` has the
// taps that they all share, and each adds its own: from one window to the next, fewer before those
// and more after them.
INLINE void finish_run(const Line line, const Run run, Aggregate aggregate, const Targets targets,
                       const Parameters *p) {
    const KernelArgs *args = &p->args;
    const Index start = run.at.cells[2] - args->axes[2].window.before - p->lowest;
    // The entries of `early` all move, as an index that varies would take them out of registers.
    Aggregate early[RUN], late = no_cells();
    UNROLLED(i, RUN) early[i] = aggregate;
#pragma unroll 1
    for (Index tap = start + args->run - 2; tap >= start; --tap) {
        UNROLLED(i, RUN - 1) early[RUN - 1 - i] = early[RUN - 2 - i];
        if (within(tap, p->cells)) early[0] = join(early[0], tap_of(line, tap, p), true);
    }
#pragma unroll 1
    for (int nth = 0; nth < args->run; ++nth) {
        const Index last = start + nth + args->axes[2].window.size - 1;
        if (nth > 0 && within(last, p->cells)) late = join(late, tap_of(line, last, p), true);
        aggregate = join(early[0], late, true);
        UNROLLED(i, RUN - 1) early[i] = early[i + 1];
        if (nth < run.shared) continue;
        const Dims5 at = position_in_run(run, nth, 2);
        if (p->writes_results) store_aggregates(targets, line.source, at, &aggregate, args, true);
        else ((GLOBAL Aggregate *)targets.values)[offset_of(at, args->y)] = aggregate;
    }
}

KERNEL(axis) {
    LOCAL Aggregate partials[GROUP];
    const KernelArgs *args = &p.args;
    const Targets targets = TARGETS;
    const KernelWindow window = args->axes[2].window;
    const int team = 1 << p.team_shift, member = LOCAL_ID & (team - 1);
    const Index item = GROUP_ID * (GROUP >> p.team_shift) + (LOCAL_ID >> p.team_shift);
    const Run run = run_of(min(item, args->items - 1), 2, args);
    const Index output = run.at.cells[2];

    Dims5 end = run.at;
    end.cells[2] = 0;
    Line line = {SOURCE, cursor_at(end, args)};
    line.cells = moved(moved(line.cells, end.cells[0], 0, args), end.cells[1], 1, args);
    line.aggregates = (GLOBAL const Aggregate *)INPUT(2) + offset_of(end, p.aggregates);
    line.tree = (GLOBAL const Aggregate *)INPUT(3) + offset_of(end, p.tree);

    Index low = output, high;
    if (p.makes_blocks) {
        line.phase = split_off(&low, window.dilation);
        low <<= p.radix_shift;
        high = divide(p.cells - line.phase + window.dilation.value - 1, window.dilation);
        high = min(high, low + ((Index)1 << p.radix_shift));
    } else {
        // The taps that all the windows of the run have.
        KernelWindow core = window;
        core.before -= args->run - 1, core.size -= args->run - 1;
        const Taps taps = taps_of(output, core, COPIES(args));
        low = max(taps.first - p.lowest, (Index)0);
        line.phase = split_off(&low, window.dilation);
        high = low + taps.count;
    }
    Aggregate aggregate = reduce(line, low, high, member, &p);
    for (int gap = team / 2; gap > 0; gap /= 2) {
        if (member >= gap && member < 2 * gap) partials[LOCAL_ID] = aggregate;
        BARRIER();
        if (member < gap) aggregate = join(aggregate, partials[LOCAL_ID + gap], true);
    }
    if (member == 0 && item < args->items) finish_run(line, run, aggregate, targets, &p);
}
