// Windows of any size along the last axis, with teams and pyramids as in pool_line.cl. A pass reads
// cells or the tallies of an earlier pass (input 2), and writes tallies or results. Its pyramid
// (input 3) lies over the line with the cells that a border copies, so no window tells them apart.

// A tally, and what rounding has taken from its total so far.
typedef struct {
    Tally tally;
    State lost;
} Running;

INLINE void add(Running *running, const Tally tally) {
#if SCALED_SPREAD
    if (tally.unit > running->tally.unit) {
        const Total shrinking = ratio_of(running->tally.unit, tally.unit);
        running->lost.total *= shrinking * shrinking;
        running->tally = in_units_of(tally.unit, running->tally);
    }
#endif
#if SPREAD
    // What the total gains is more than the other tally's own.
    const State before = running->tally.state;
    running->tally.state.total = 0;
    running->tally = join(running->tally, tally, true);
    note_rounding(&running->lost, before, running->tally.state);
    running->tally.state.total += before.total;
#else
    note_rounding(&running->lost, running->tally.state, tally.state);
    running->tally = join(running->tally, tally, true);
#endif
}

// One phase of a line along the last axis: cells or tallies, and the pyramid over them.
typedef struct {
    Source source;
    Cursor cells;
    GLOBAL const Tally *tallies, *pyramid;
    Index phase;
} Line;

INLINE Tally tap_of(const Line line, Index tap, const Parameters *p) {
    const KernelArgs *args = &p->args;
    const Index cell = p->lowest + line.phase + tap * args->axes[2].window.dilation.value;
    if (!p->reads_cells) return line.tallies[original(cell, 2, args) * p->tallies.cells[2]];
    const Cursor at = moved(line.cells, cell, 2, args);
    return tally_of(stored_cell(line.source, at.offset, at.mask_offset, args), at.index, true);
}

// One team member's share of the taps [low, high).
INLINE Tally reduce(const Line line, Index low, Index high, int member, const Parameters *p) {
    const Index dilation = p->args.axes[2].window.dilation.value, team = (Index)1 << p->team_shift;
    Running running;
    running.tally = no_cells();
    running.lost = running.tally.state;
#pragma unroll 1
    for (Walk walk = start_walk(low, high, p); take_turn(&walk, p);) {
        for (Index tap = walk.from + member; tap < walk.to; tap += team) {
            Tally tally;
            if (walk.turn < 2) tally = tap_of(line, tap, p);
            else tally = line.pyramid[(line.phase + tap * dilation) * p->pyramid.cells[2]];
            add(&running, tally);
        }
    }
    running.tally.state = corrected(running.tally.state, running.lost);
    return running.tally;
}

// Windows in a run have stride 1 and no team. `tally` has the taps that they all share, and each
// adds its own: fewer before those from lane to lane, and more after them.
INLINE void finish_run(const Line line, const Run run, Tally tally, const Targets targets,
                       const Parameters *p) {
    const KernelArgs *args = &p->args;
    const Index start = run.at.cells[2] - args->axes[2].window.before - p->lowest;
    // A stack whose entries all move, as an index that varies would take it out of the registers.
    Tally early[RUN], late = no_cells();
    UNROLLED(i, RUN) early[i] = tally;
#pragma unroll 1
    for (Index tap = start + args->run - 2; tap >= start; --tap) {
        UNROLLED(i, RUN - 1) early[RUN - 1 - i] = early[RUN - 2 - i];
        if (within(tap, p->cells)) early[0] = join(early[0], tap_of(line, tap, p), true);
    }
#pragma unroll 1
    for (int nth = 0; nth < args->run; ++nth) {
        const Index last = start + nth + args->axes[2].window.size - 1;
        if (nth > 0 && within(last, p->cells)) late = join(late, tap_of(line, last, p), true);
        tally = join(early[0], late, true);
        UNROLLED(i, RUN - 1) early[i] = early[i + 1];
        if (nth < run.shared) continue;
        const Dims5 at = position_in_run(run, nth, 2);
        if (p->writes_results) store_tallies(targets, line.source, at, &tally, args, true);
        else ((GLOBAL Tally *)targets.values)[offset_of(at, args->y)] = tally;
    }
}

KERNEL(axis) {
    LOCAL Tally shares[GROUP];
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
    line.tallies = (GLOBAL const Tally *)INPUT(2) + offset_of(end, p.tallies);
    line.pyramid = (GLOBAL const Tally *)INPUT(3) + offset_of(end, p.pyramid);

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
    Tally tally = reduce(line, low, high, member, &p);
    for (int gap = team / 2; gap > 0; gap /= 2) {
        if (member >= gap && member < 2 * gap) shares[LOCAL_ID] = tally;
        BARRIER();
        if (member < gap) tally = join(tally, shares[LOCAL_ID + gap], true);
    }
    if (member == 0 && item < args->items) finish_run(line, run, tally, targets, &p);
}
