// Finds the input cell under a tap of a volume's window, through any border.

// The input cell that a cell along axis `k` is or copies, or -1 if there is none.
INLINE Index original(Index cell, const int k, const KernelArgs *args) {
    const Index length = args->axes[k].window.length, period = args->axes[k].period.value;
    // Unrolled taps share these steps if there is no branch among them.
    if (!UNROLLS && within(cell, length)) return cell;
    if (args->rule.border <= CONSTANT) return within(cell, length) ? cell : -1;
    if (args->rule.border == REPLICATE) return min(max(cell, (Index)0), length - 1);
    const Index rest = modulo(cell, args->axes[k].period);
    return rest < length ? rest : period - (args->rule.border == REFLECT) - rest;
}

// Where a cell lies, which is found by one move along each axis. It never leaves the arrays.
typedef struct {
    Index offset, mask_offset, index;
    // Whether it is no input cell nor a copy of one, and whether it is not even padding.
    bool is_outside, is_beyond;
    // Whether the cell came in a pack, and then its bits.
    bool is_loaded;
    BITS(X) bits;
} Cursor;

INLINE Cursor cursor_at(const Dims5 at, const KernelArgs *args) {
    const Cursor cursor = {batch_offset(at, args->x), batch_offset(at, args->x_mask)};
    return cursor;
}

INLINE Cursor moved_inside(Cursor cursor, Index cell, const int k, const KernelArgs *args) {
    cursor.offset += cell * args->x.cells[k];
    cursor.mask_offset += cell * args->x_mask.cells[k];
    cursor.index += cell * args->axes[k].window.weight;
    return cursor;
}

// Moves a cursor to `cell` along axis `k`, or to the input cell that the border copies there.
INLINE Cursor moved(Cursor cursor, Index cell, const int k, const KernelArgs *args) {
    if (OVERRUN_AXES >> k & 1) cursor.is_beyond |= cell >= args->axes[k].window.counted_to;
    if (PADDED_AXES >> k & 1) {
        cell = original(cell, k, args);
        cursor.is_outside |= args->rule.border <= CONSTANT && cell < 0;
        cell = max(cell, (Index)0);
    }
    return moved_inside(cursor, cell, k, args);
}

INLINE Cursor moved_to_tap(Cursor cursor, Index output, Index tap, const int k,
                           const KernelArgs *args) {
    const KernelWindow axis = args->axes[k].window;
    return moved(cursor, output * axis.stride - axis.before + tap * axis.dilation.value, k, args);
}

// Moves along the middle axis to a tap of a run's `nth` window. The distance is added last, so that
// the compiler sees which windows share a row.
INLINE Cursor moved_in_run(Cursor cursor, const Run run, int nth, Index tap,
                           const KernelArgs *args) {
    const KernelWindow axis = args->axes[1].window;
    const Index distance = nth * axis.stride + tap * axis.dilation.value;
    return moved(cursor, (run.at.cells[1] * axis.stride - axis.before) + distance, 1, args);
}

INLINE Cursor moved_among(Cursor cursor, const Taps taps, Index tap, const int k,
                          const KernelArgs *args) {
    return moved(cursor, taps.first + tap * args->axes[k].window.dilation.value, k, args);
}

// A line along the last axis, with the cells that a run's columns stride over. Those lie inside the
// input, and are loaded PACK_BYTES at a time. With one column there are none.
typedef struct {
    Cursor start;
    uint body[BODY_BYTES / 4 + 1];
} LoadedLine;

INLINE void load_line(LoadedLine *line, const Source source, const Cursor start, const Run run,
                      const KernelArgs *args) {
    line->start = start;
    const Index first = start.offset + run.at.cells[2] * args->axes[2].window.stride;
    UNROLLED(i, BODY_BYTES / 4) if (i * 4 % PACK_BYTES == 0)
        load_pack(line->body + i, &ELEMENT(X, source.values, first) + i * 4 / SIZE(X), PACK_BYTES);
}

INLINE Cursor moved_in_line(const LoadedLine *line, const Run run, const int column, Index tap,
                            const KernelArgs *args) {
    const KernelWindow axis = args->axes[2].window;
    const Index place = column * axis.stride + tap * axis.dilation.value - axis.before;
    const Index cell = run.at.cells[2] * axis.stride + place;
    if (!within(place, BODY_BYTES / SIZE(X))) return moved(line->start, cell, 2, args);
    Cursor cursor = moved_inside(line->start, cell, 2, args);
    cursor.is_loaded = true;
    cursor.bits = (BITS(X))unpack(line->body, (int)place, SIZE(X));
    return cursor;
}
