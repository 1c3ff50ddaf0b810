// Weighted sums along the last two axes in one launch. An item is a *strip*: a run of rows, some
// columns and some channels of the result. First a thread sums down one column of the input, into
// local memory. Then it sums along those rows, for one column of the result.

KERNEL(strips) {
    LOCAL Term rows[RUN][GROUP];
    const KernelArgs known = with_known_fields(p.args), *args = &known;
    const Source source = SOURCE;
    const Targets targets = TARGETS;
    const Weights weights = WEIGHTS;
    const Strips strips = p.strips;

    Index strip = LOCAL_ID;
    Index column = split_off(&strip, strips.threads);
    const Index channel = split_off(&column, strips.depth);
    const Index item = GROUP_ID * strips.in_group + strip;
    Dims5 at = locate(min(item, args->items - 1), args);
    at.inner = at.inner * strips.depth.value + channel;
    at.cells[1] *= RUN;
    at.cells[2] *= strips.width;
    const bool has_work = strip < strips.in_group && item < args->items && at.inner < strips.inner;
    const Index own_cell = first_column(weights, at.cells[2], args) + column;

    Sums sums;
    if (has_work && column < strips.span) {
        const Cursor plane = moved_inside(cursor_at(at, args), at.cells[0], 0, args);
        clear(&sums);
        add_column(&sums, source, moved(plane, own_cell, 2, args), at.cells[1], weights, 0,
                   unpacked_term(p.outside), args);
        UNROLLED(nth, RUN) rows[nth][LOCAL_ID] = sum_of(&sums, nth);
    }
    BARRIER();

    at.cells[2] += column;
    if (!has_work || column >= strips.width || at.cells[2] >= COLUMN_AXIS.outputs) return;
    const int step = (int)strips.depth.value;
    int place = LOCAL_ID + (int)(first_column(weights, at.cells[2], args) - own_cell) * step;
    clear(&sums);
    for (Index tap = 0; tap < COLUMN_AXIS.size; ++tap, place += step) {
        const Number weight = column_weight(weights, at.cells[2], tap, args);
        make_room(&sums, 1);
        if (!HAS_ZERO_COLUMNS || weight != 0) {
            UNROLLED(nth, RUN) add(&sums, nth, weight, rows[nth][place]);
        }
    }
    store_run(source, targets, at, &sums, args);
}
