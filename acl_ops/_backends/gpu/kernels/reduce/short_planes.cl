// Global pooling of planes that lie end to end. A work group brings its planes to local memory in
// whole packs, whatever their length, and a team then reduces each.

KERNEL(short_planes) {
    LOCAL uint4 staged[GROUP * STAGED_PACKS];
    LOCAL State partials[GROUP];
    const int cells = (int)p.window.length, team = 1 << p.team_shift;
    const Index first = GROUP_ID * (GROUP >> p.team_shift);
    const int planes = (int)min(p.items - first, (Index)(GROUP >> p.team_shift));
    const int whole_packs = planes * cells * SIZE(X) / 16;
    GLOBAL const BITS(X) *x = &ELEMENT(X, INPUT(0), first * cells);
    SHARED BITS(X) *bits = (SHARED BITS(X) *)staged;

    UNROLLED(i, STAGED_PACKS) {
        const int pack = i * GROUP + LOCAL_ID;
        if (pack < whole_packs) staged[pack] = ((GLOBAL const uint4 *)x)[pack];
    }
#pragma unroll 1
    for (int i = whole_packs * (16 / SIZE(X)) + LOCAL_ID; i < planes * cells; i += GROUP)
        bits[i] = x[i];
    BARRIER();

    const int plane = LOCAL_ID >> p.team_shift, member = LOCAL_ID & (team - 1);
    const int end = plane < planes ? cells : 0;
    Running running = start_running();
#pragma unroll 1
    for (int done = member; done < end; done += BATCH * team) {
        State batch[2 * BATCH];
        UNROLLED(i, BATCH) {
            const int cell = done + i * team;
            batch[i] = cell < end ? lift(bits[plane * cells + cell], cell) : empty_state();
        }
        add_batch(&running, batch);
    }
    const State state = merge_team(final_state(running), partials, team);
    const Dims4 at = {first + plane, 0, 0, 0};
    if (member == 0 && plane < planes) write_result(OUTPUT(0), SECOND_OUTPUT, state, at, &p);
}
