// Reduces the taps of one window along the last axis, for line.cl, sliding.cl, patches.cl and
// short_planes.cl. A thread loads BATCH taps at a time, and a team of threads may share a window.
//
// A pass READS_CELLS or else the states of an earlier pass, as input 1, and WRITES_RESULTS or
// else states. Its block tree (input 2) lies over the line with the cells that a border copies,
// so no window tells those apart.

#define COPIES(args) ((args)->rule.border > CONSTANT)
// ROLES is `p.roles`, or a constant in a program for one pass.
#define READS_CELLS ((ROLES & 1) != 0)
#define WRITES_RESULTS ((ROLES & 2) != 0)
#define TEAM_ITEM(p) (GROUP_ID * (GROUP >> (p).team_shift) + (LOCAL_ID >> (p).team_shift))
#define TEAM_MEMBER(p) (LOCAL_ID & ((1 << (p).team_shift) - 1))

// One line along the last axis: its cells or states, and the block tree over them.
typedef struct {
    Source source;
    Cursor start;
    bool has_cells;
    // The array of its cells or states, with their offset and stride, and that of its tree.
    GLOBAL const uchar *taps, *tree;
    Index offset, step, tree_offset;
    // The cells that windows may hold, which include a border's copies.
    Index lowest, length;
} Line;

INLINE Line line_through(Dims5 at, const Source source, GLOBAL const uchar *taps,
                         GLOBAL const uchar *tree, bool has_cells, const Parameters *p,
                         const KernelArgs *args) {
    Line line = {source, cursor_at(at, args), has_cells};
    UNROLLED(k, 2) line.start = moved_inside(line.start, at.cells[k], k, args);
    at.cells[2] = 0;
    line.taps = taps, line.offset = offset_of(at, p->taps), line.step = p->taps.cells[2];
    line.tree = tree, line.tree_offset = offset_of(at, p->tree);
    line.lowest = COPIES(args) ? COLUMN_AXIS.counted_from : 0;
    line.length = (COPIES(args) ? COLUMN_AXIS.counted_to : COLUMN_AXIS.length) - line.lowest;
    return line;
}

// The input cell that a cell of a line is or copies.
INLINE Index source_cell(Index cell, const KernelArgs *args) {
    return COPIES(args) ? original(cell, 2, args) : cell;
}

// The state of a line's `cell`, given its `bits`. Those are NEUTRAL unless it `is_held`.
INLINE State state_in_line(const Line line, Index cell, BITS(X) bits, bool is_held,
                           const KernelArgs *args) {
    const Cursor at = moved_inside(line.start, is_held ? source_cell(cell, args) : 0, 2, args);
    Cell own = cell_of(bits, line.source, at.mask_offset, args);
    own.is_valid &= is_held;
    return state_of(own, is_held ? at.index : NO_INDEX, true);
}

// Some evenly spaced cells of a line, or blocks of its tree.
typedef struct {
    Index first, apart, count;
    // Their array, the line's offset and stride in it, and whether it has a border's copies.
    GLOBAL const uchar *array;
    Index offset, step;
    bool has_copies;
} Stretch;

// Adds the first BATCH taps of a stretch, or `count` if that is less. Without copies, they lie at
// even distances from the address `next`.
INLINE void add_taps(Running *running, const Line line, const Stretch taps, Index count,
                     GLOBAL const uchar *next, const KernelArgs *args, const bool are_cells) {
    BITS(X) bits[BATCH];
    State batch[2 * BATCH];
    UNROLLED(i, BATCH) {
        GLOBAL const uchar *from = taps.has_copies ? taps.array : next;
        Long offset = (Long)(taps.apart * taps.step) * i;
        if (taps.has_copies)
            offset = taps.offset + original(taps.first + i * taps.apart, 2, args) * taps.step;
        if (are_cells) bits[i] = i < count ? ELEMENT(X, from, offset) : (BITS(X))NEUTRAL;
        else batch[i] = i < count ? from_stored(((GLOBAL const Stored *)from)[offset]) : no_cells();
    }
    if (are_cells) UNROLLED(i, BATCH)
        batch[i] = state_in_line(line, taps.first + i * taps.apart, bits[i], i < count, args);
    add_batch(running, batch);
}

// Whole batches come first, as their loads need no checks.
INLINE void add_stretch(Running *running, const Line line, Stretch taps, const KernelArgs *args,
                        const bool are_cells) {
    const int size = are_cells ? SIZE(X) : (int)sizeof(Stored);
    GLOBAL const uchar *next = taps.array + (Long)(taps.offset + taps.first * taps.step) * size;
#pragma unroll 1
    for (; taps.count >= BATCH; taps.count -= BATCH) {
        add_taps(running, line, taps, BATCH, next, args, are_cells);
        taps.first += BATCH * taps.apart, next += (Long)(taps.apart * taps.step) * (BATCH * size);
    }
    if (taps.count > 0) add_taps(running, line, taps, taps.count, next, args, are_cells);
}

// The state of one team member's part of some taps, all of which lie in the line.
INLINE State reduce(const Line line, const Taps taps, int team_shift, int member,
                    const Parameters *p, const KernelArgs *args) {
    const Index dilation = COLUMN_AXIS.dilation.value, team = (Index)1 << team_shift;
    // The walk counts in taps of one phase.
    Index low = max(taps.first - line.lowest, (Index)0);
    const Index phase = split_off(&low, COLUMN_AXIS.dilation);
    const Index taps_in_line = divide(line.length + dilation - 1, COLUMN_AXIS.dilation);
    Running running = start_running();
#pragma unroll 1
    for (TreeWalk walk = start_walk(low, low + taps.count, taps_in_line); next_segment(&walk, p);) {
        const Index from = walk.from + member, count = (walk.to - from + team - 1) >> team_shift;
        Stretch own = {phase + from * dilation, team * dilation, count};
        own.array = line.tree, own.offset = line.tree_offset, own.step = p->tree.cells[2];
        const bool in_tree = walk.segment >= 2;
        if (!in_tree) {
            own.first += line.lowest, own.has_copies = COPIES(args);
            own.array = line.taps, own.offset = line.offset, own.step = line.step;
        }
        if (line.has_cells && !in_tree) add_stretch(&running, line, own, args, true);
        else add_stretch(&running, line, own, args, false);
    }
    return final_state(running);
}

// Merges a team's states, and has its first member store them if the team `has_output`. Every
// thread of the work group must call this.
INLINE void finish_team(State state, SHARED State *partials, const Source source,
                        const Targets targets, const Dims5 at, bool has_output,
                        bool writes_results, const Parameters *p, const KernelArgs *args) {
    const int member = TEAM_MEMBER(*p);
    for (int gap = 1 << p->team_shift >> 1; gap > 0; gap /= 2) {
        if (member >= gap && member < 2 * gap) partials[LOCAL_ID] = state;
        BARRIER();
        if (member < gap) state = join(state, partials[LOCAL_ID + gap], true);
    }
    if (member != 0 || !has_output) return;
    if (writes_results) store_results(targets, source, at, &state, args, true);
    else ((GLOBAL Stored *)targets.values)[offset_of(at, args->y)] = to_stored(state);
}
