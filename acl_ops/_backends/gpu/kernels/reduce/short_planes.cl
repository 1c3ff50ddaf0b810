// Global pooling of planes that lie end to end. A work group brings its planes to local memory in
// whole packs, whatever their length, and a team then reduces each.

#if !MASKED
KERNEL(short_planes) {
    LOCAL uint4 staged[GROUP * STAGED_PACKS];
    LOCAL State partials[GROUP];
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const int cells = (int)COLUMN_AXIS.length, team = 1 << p.team_shift;
    const Index first = GROUP_ID * (GROUP >> p.team_shift);
    const int planes = (int)min(args->items - first, (Index)(GROUP >> p.team_shift));
    const int whole_packs = planes * cells * SIZE(X) / 16;
    GLOBAL const BITS(X) *x = &ELEMENT(X, source.values, first * cells);
    SHARED BITS(X) *bits = (SHARED BITS(X) *)staged;

    UNROLLED(i, STAGED_PACKS) {
        const int pack = i * GROUP + LOCAL_ID;
        if (pack < whole_packs) staged[pack] = ((GLOBAL const uint4 *)x)[pack];
    }
#pragma unroll 1
    for (int i = whole_packs * (16 / SIZE(X)) + LOCAL_ID; i < planes * cells; i += GROUP)
        bits[i] = x[i];
    BARRIER();

    const int plane = LOCAL_ID >> p.team_shift;
    const int end = plane < planes ? cells : 0;
    Running running = start_running();
#pragma unroll 1
    for (int done = TEAM_MEMBER(p); done < end; done += BATCH * team) {
        State batch[2 * BATCH];
        UNROLLED(i, BATCH) {
            const int cell = done + i * team;
            batch[i] = no_cells();
            if (cell >= end) continue;
            const Cell own = cell_of(bits[plane * cells + cell], source, 0, args);
            batch[i] = state_of(own, cell * COLUMN_AXIS.weight, true);
        }
        add_batch(&running, batch);
    }
    const Dims5 at = {0, {0, 0, 0}, first + plane};
    const State state = final_state(running);
    finish_team(state, partials, source, targets, at, plane < planes, true, &p, args);
}
#endif
