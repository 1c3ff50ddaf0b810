// Pooling along one axis, with a window of any size. A pass reads cells or the states of an earlier
// pass, and writes states or results. A team of threads may share a window's taps, and long windows
// also read a block tree.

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
