// Any array seen as (outer, three axes with windows, inner), with its border and its missing cells.
// The inputs begin with x and its mask. The outputs are the values, a second result and their mask.
// An array that a call lacks is given as another of them, and never touched.

#define ITEM (GROUP_ID * GROUP + LOCAL_ID)
#define SOURCE {INPUT(0), INPUT(1)}
#define TARGETS {OUTPUT(0), OUTPUT(1), OUTPUT(2)}

typedef struct { GLOBAL const uchar *values, *mask; } Source;
typedef struct { GLOBAL uchar *values, *second, *mask; } Targets;

// With what the compiler may know of it filled in, which for a small array is nothing.
INLINE KernelArgs with_known_fields(KernelArgs args) {
    KNOWN_FIELDS
    return args;
}

// Neighbouring items are neighbours in memory, whatever the order of the axes.
INLINE Dims5 locate(Index item, const KernelArgs *args) {
    Dims5 at;
    at.inner = 0;
    if (args->channels) at.inner = split_off(&item, args->inner);
    const Index fast = split_off(&item, args->lengths[0]), middle = split_off(&item, args->lengths[1]);
    const Index slow = split_off(&item, args->lengths[2]);
    if (!args->channels) at.inner = split_off(&item, args->inner);
    at.outer = item;
    UNROLLED(k, 3) at.cells[k] = args->axes[k].memory_rank == 0 ? fast : args->axes[k].memory_rank == 1 ? middle : slow;
    return at;
}

// A thread's results: up to RUN neighbours along axis `k`, from `at` on. A line's last run moves
// back so as to be whole, and leaves the lanes that it then shares to the run before. Each lane has
// WIDTH columns, which are neighbours along the last axis and are stored as one pack.
typedef struct {
    Dims5 at;
    int shared;
} Run;

#define EACH_IN_RUN(nth, args) UNROLLED(nth, RUN) if (nth < (args)->run)
#define EACH_OWN_IN_RUN(nth, run, args) EACH_IN_RUN(nth, args) if (nth >= (run).shared)

INLINE Run run_of(Index item, const int k, const KernelArgs *args) {
    Run run = {locate(item, args), 0};
    run.at.cells[2] *= WIDTH;
    if (args->run == 1) return run;
    const Index first = run.at.cells[k] * args->run;
    run.at.cells[k] = min(first, args->axes[k].window.outputs - args->run);
    run.shared = (int)(first - run.at.cells[k]);
    return run;
}

INLINE Dims5 position_in_run(Run run, const int nth, const int k) {
    run.at.cells[k] += nth;
    return run.at;
}

INLINE Dims5 column_of(Dims5 at, const int column) {
    at.cells[2] += column;
    return at;
}

INLINE Index batch_offset(const Dims5 at, const Dims5 strides) {
    return at.outer * strides.outer + at.inner * strides.inner;
}

INLINE Index offset_of(const Dims5 at, const Dims5 strides) {
    Index offset = batch_offset(at, strides);
    UNROLLED(k, 3) offset += at.cells[k] * strides.cells[k];
    return offset;
}

// Some of a window's taps along one axis: the cell of the first, and how many they are.
typedef struct { Index first, count; } Taps;

// Those that lie in the input, or with `padded` in the input and its padding.
INLINE Taps taps_of(Index output, const KernelWindow axis, bool padded) {
    const Index start = output * axis.stride - axis.before;
    const Index skipped = taps_before(padded ? axis.counted_from : 0, start, axis);
    Taps taps;
    taps.first = start + skipped * axis.dilation.value;
    taps.count = taps_before(padded ? axis.counted_to : axis.length, start, axis) - skipped;
    return taps;
}

// The input cell that a cell along axis `k` is or copies, or -1 if there is none.
INLINE Index original(Index cell, const int k, const KernelArgs *args) {
    const Index length = args->axes[k].window.length, period = args->axes[k].period.value;
    // Unrolled taps share these steps if there is no branch among them.
    if (!UNROLLS && within(cell, length)) return cell;
    if (args->rule.border <= CONSTANT) return within(cell, length) ? cell : -1;
    if (args->rule.border == REPLICATE) return min(max(cell, (Index)0), length - 1);
    Index periods = cell < 0 ? ~cell : cell;
    Index rest = split_off(&periods, args->axes[k].period);
    if (cell < 0) rest = period - 1 - rest;
    return rest < length ? rest : period - (args->rule.border == REFLECT) - rest;
}

// The way to a cell, which takes a move along each axis. It never leaves the arrays.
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

INLINE Cursor moved(Cursor cursor, Index cell, const int k, const KernelArgs *args) {
    if (OVERRUN_AXES >> k & 1) cursor.is_beyond |= cell >= args->axes[k].window.counted_to;
    if (PADDED_AXES >> k & 1) {
        cell = original(cell, k, args);
        cursor.is_outside |= args->rule.border <= CONSTANT && cell < 0;
        cell = max(cell, (Index)0);
    }
    return moved_inside(cursor, cell, k, args);
}

INLINE Cursor moved_to_tap(Cursor cursor, Index output, Index tap, const int k, const KernelArgs *args) {
    const KernelWindow axis = args->axes[k].window;
    return moved(cursor, output * axis.stride - axis.before + tap * axis.dilation.value, k, args);
}

// Along the middle axis. The distance is added last, so that lanes are seen to share a row.
INLINE Cursor moved_in_run(Cursor cursor, const Run run, int nth, Index tap, const KernelArgs *args) {
    const KernelWindow axis = args->axes[1].window;
    const Index distance = nth * axis.stride + tap * axis.dilation.value;
    return moved(cursor, (run.at.cells[1] * axis.stride - axis.before) + distance, 1, args);
}

INLINE Cursor moved_among(Cursor cursor, const Taps taps, Index tap, const int k, const KernelArgs *args) {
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

typedef struct {
    BITS(X) bits;
    bool is_valid;
} Cell;

INLINE Cell cell_of(BITS(X) bits, const Source source, Index mask_offset, const KernelArgs *args) {
    Cell cell;
    cell.bits = bits;
    const VALUE(X) value = DECODE(X, cell.bits), nodata = DECODE(X, CELL_BITS(args->rule.nodata));
    cell.is_valid = !((args->rule.has_nodata != 0) & (value == nodata));
    cell.is_valid &= !((args->rule.omits_nan != 0) & (value != value));
    if (MASKED) cell.is_valid &= source.mask[mask_offset] == 0;
    return cell;
}

INLINE Cell stored_cell(const Source source, Index offset, Index mask_offset, const KernelArgs *args) {
    return cell_of(ELEMENT(X, source.values, offset), source, mask_offset, args);
}

// A constant border's cells are not valid here.
INLINE Cell input_cell_at(const Source source, const Cursor cursor, const KernelArgs *args) {
    const BITS(X) bits = cursor.is_loaded ? cursor.bits : ELEMENT(X, source.values, cursor.offset);
    Cell cell = cell_of(bits, source, cursor.mask_offset, args);
    cell.is_valid &= !(cursor.is_outside | cursor.is_beyond);
    return cell;
}

INLINE Cell cell_at(const Source source, const Cursor cursor, const KernelArgs *args) {
    Cell cell = input_cell_at(source, cursor, args);
    if (args->rule.border == CONSTANT) {
        cell.bits = cursor.is_outside ? (BITS(X))CELL_BITS(args->rule.cval) : cell.bits;
        cell.is_valid |= cursor.is_outside & !cursor.is_beyond;
    }
    return cell;
}

// Of the result at `at`, whose window has so many valid cells.
INLINE bool is_missing(Index count, const Source source, const Dims5 at, const KernelArgs *args) {
    if (count < args->rule.least_count) return true;
    if (!args->rule.keeps_missing) return false;
    return !stored_cell(source, offset_of(at, args->x), offset_of(at, args->x_mask), args).is_valid;
}

typedef struct {
    BITS(Y) bits;
    bool is_missing;
} Result;

INLINE VALUE(Y) filler_of(const KernelArgs *args) { return DECODE(Y, CELL_BITS(args->rule.filler)); }

// A valid mean or median that has rounded to the filler takes a neighbour of that instead.
INLINE BITS(Y) avoid_nodata(BITS(Y) bits, bool was_less, const KernelArgs *args) {
    if (!args->rule.avoids_filler || DECODE(Y, bits) != filler_of(args)) return bits;
    return (BITS(Y))(was_less ? CELL_BITS(args->rule.below) : CELL_BITS(args->rule.above));
}

// There is a result for each column.
INLINE void store(const Targets targets, const Dims5 at, const Result *results, const KernelArgs *args) {
    const BITS(Y) filler = (BITS(Y))CELL_BITS(args->rule.filler);
    uint words[WORDS(WIDTH * SIZE(Y))];
    UNROLLED(column, WIDTH) {
        const Result result = results[column];
        pack(words, column, SIZE(Y), result.is_missing ? filler : result.bits);
        if (MASKED) targets.mask[offset_of(column_of(at, column), args->y_mask)] = result.is_missing;
    }
    store_pack(&TARGET(Y, targets.values, offset_of(at, args->y)), words, WIDTH * SIZE(Y));
}
