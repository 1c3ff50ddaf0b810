// Windows of any size along the last axis, or the blocks of one level of a tree. A team takes each.

// The taps of a tree's block. The blocks of each phase lie interleaved as the taps do.
INLINE Taps taps_of_block(Index block, const Line line, Index shift, const Divisor dilation) {
    const Index phase = split_off(&block, dilation), low = block << shift;
    const Index in_phase = divide(line.length - phase + dilation.value - 1, dilation);
    const Taps taps = {line.lowest + phase + low * dilation.value,
                       min(in_phase - low, (Index)1 << shift)};
    return taps;
}

KERNEL(line) {
    LOCAL State partials[GROUP];
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Dims5 at = locate(min(TEAM_ITEM(p), args->items - 1), args);
    const Line line = line_through(at, source, INPUT(1), INPUT(2), READS_CELLS, &p, args);
    const bool makes_blocks = !WRITES_RESULTS && p.radix_shift > 0 && p.levels == 0;
    const Taps taps = makes_blocks
                          ? taps_of_block(at.cells[2], line, p.radix_shift, COLUMN_AXIS.dilation)
                          : taps_of(at.cells[2], COLUMN_AXIS, COPIES(args));
    const State state = reduce(line, taps, p.team_shift, TEAM_MEMBER(p), &p, args);
    const bool has_output = TEAM_ITEM(p) < args->items;
    finish_team(state, partials, source, targets, at, has_output, WRITES_RESULTS, &p, args);
}
