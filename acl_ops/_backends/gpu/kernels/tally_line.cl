// Windows of any size along the last axis, with teams and pyramids as in pool_line.cl. A pass reads
// cells or the tallies of an earlier pass (input 2), and writes tallies or results. Its pyramid
// (input 3) lies over the line with the cells that a border copies, so no window tells them apart.

// A tally, and what rounding has taken from its total so far.
typedef struct {
    Tally tally;
    Total lost;
} Running;

INLINE void add(Running *running, const Tally tally) {
#if FLOAT_TOTAL && !EXTREME
    // Knuth's two-sum.
    const Total before = running->tally.state.total;
    running->tally.state.total = 0;
    running->tally = join(running->tally, tally);
    const Total added = running->tally.state.total, sum = before + added, taken = sum - before;
    running->lost += (before - (sum - taken)) + (added - taken);
    running->tally.state.total = sum;
#else
    running->tally = join(running->tally, tally);
#endif
}

// One team member's share of the taps [low, high) of one phase, in the line through `at`.
INLINE Tally reduce(const Source source, GLOBAL const Tally *tallies, GLOBAL const Tally *pyramid,
                    Site at, Index low, Index high, Index phase, int member, const Parameters *p) {
    const Scene *s = &p->scene;
    const Index dilation = s->axes[2].window.dilation.value, team = (Index)1 << p->team_shift;
    at.cells[2] = 0;
    Cursor line = cursor_at(at, s);
    if (p->reads_cells) line = moved(moved(line, at.cells[0], 0, s), at.cells[1], 1, s);
    tallies += offset_of(at, p->tallies), pyramid += offset_of(at, p->pyramid);

    Running running;
    running.tally = no_cells();
    running.lost = running.tally.state.total;
    // Where the level begins along the pyramid, and the blocks that it has of each phase.
    Index level_start = 0, level_taps = p->taps_in_line;
    // Each level has two turns: the taps before its whole blocks, then those after.
#pragma unroll 1
    for (int turn = 0;; ++turn) {
        const Index mask = ((Index)1 << p->radix_shift) - 1;
        const Index blocks_from = (low + mask) & ~mask, blocks_to = high & ~mask;
        const bool top = turn == 2 * p->levels || blocks_from >= blocks_to;
        const Index to = top || turn & 1 ? high : blocks_from;
        for (Index tap = (turn & 1 ? blocks_to : low) + member; tap < to; tap += team) {
            const Index place = phase + tap * dilation;
            Tally tally;
            if (turn >= 2) {
                tally = pyramid[(level_start + place) * p->pyramid.cells[2]];
            } else if (p->reads_cells) {
                tally = tally_at(source, moved(line, p->lowest + place, 2, s), s);
            } else {
                tally = tallies[original(p->lowest + place, 2, s) * p->tallies.cells[2]];
            }
            add(&running, tally);
        }
        if (top) break;
        if (turn & 1) {
            if (turn > 1) level_start += level_taps * dilation;
            level_taps >>= p->radix_shift;
            low = blocks_from >> p->radix_shift, high = blocks_to >> p->radix_shift;
        }
    }
#if FLOAT_TOTAL && !EXTREME
    // An infinite sum makes the correction NaN.
    if (fabs(running.lost) < INFINITY) running.tally.state.total += running.lost;
#endif
    return running.tally;
}

KERNEL(axis) {
    LOCAL Tally shares[GROUP];
    const Scene *s = &p.scene;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const KernelWindow window = s->axes[2].window;
    const int team = 1 << p.team_shift, member = LOCAL_ID & (team - 1);
    const Index item = GROUP_ID * (GROUP >> p.team_shift) + (LOCAL_ID >> p.team_shift);
    const Site at = locate(min(item, s->items - 1), s);

    const Taps taps = taps_of(p.makes_blocks ? 0 : at.cells[2], window, COPIES(s));
    Index low = p.makes_blocks ? at.cells[2] : max(taps.first - p.lowest, (Index)0);
    const Index phase = split_off(&low, window.dilation);
    Index high = low + taps.count;
    if (p.makes_blocks) {
        const Index in_phase = divide(p.cells - phase + window.dilation.value - 1, window.dilation);
        low <<= p.radix_shift;
        high = min(low + ((Index)1 << p.radix_shift), in_phase);
    }
    Tally tally = reduce(source, (GLOBAL const Tally *)INPUT(2), (GLOBAL const Tally *)INPUT(3), at,
                         low, high, phase, member, &p);
    for (int gap = team / 2; gap > 0; gap /= 2) {
        if (member >= gap && member < 2 * gap) shares[LOCAL_ID] = tally;
        BARRIER();
        if (member < gap) tally = join(tally, shares[LOCAL_ID + gap]);
    }
    if (member != 0 || item >= s->items) return;
    if (p.writes_results) store_tally(targets, source, at, tally, s);
    else ((GLOBAL Tally *)targets.values)[offset_of(at, s->y)] = tally;
}
