// Any array seen as (outer, three axes with windows, inner), with its border and its missing cells.
// The inputs begin with x and its mask. The outputs are the values, a second result and their mask.
// An array that a call lacks is given as another of them, and never touched.

#define ITEM (GROUP_ID * GROUP + LOCAL_ID)
#define SOURCE {INPUT(0), INPUT(1)}
#define TARGETS {OUTPUT(0), OUTPUT(1), OUTPUT(2)}

typedef struct { GLOBAL const uchar *values, *mask; } Source;
typedef struct { GLOBAL uchar *values, *second, *mask; } Targets;

// With what the compiler may know of it filled in, which for a small array is nothing.
INLINE Scene known_of(Scene scene) {
    KNOWN_FIELDS
    return scene;
}

// Neighbouring items are neighbours in memory, whatever the order of the axes.
INLINE Site locate(Index item, const Scene *s) {
    Site at;
    at.inner = 0;
    if (s->channels) at.inner = split_off(&item, s->inner);
    const Index fast = split_off(&item, s->lengths[0]), middle = split_off(&item, s->lengths[1]);
    const Index slow = split_off(&item, s->lengths[2]);
    if (!s->channels) at.inner = split_off(&item, s->inner);
    at.outer = item;
    UNROLLED(k, 3) at.cells[k] = s->axes[k].rank == 0 ? fast : s->axes[k].rank == 1 ? middle : slow;
    return at;
}

// A thread's results: up to RUN neighbours along axis `k`, from `at` on. A line's last run moves
// back so as to be whole, and leaves the lanes that it then shares to the run before. Each lane has
// WIDTH columns, which are neighbours along the last axis and are stored as one pack.
typedef struct {
    Site at;
    int shared;
} Run;

#define EACH_LANE(lane, s) UNROLLED(lane, RUN) if (lane < (s)->run)
#define EACH_OWN_LANE(lane, run, s) EACH_LANE(lane, s) if (lane >= (run).shared)

INLINE Run run_of(Index item, const int k, const Scene *s) {
    Run run = {locate(item, s), 0};
    run.at.cells[2] *= WIDTH;
    if (s->run == 1) return run;
    const Index first = run.at.cells[k] * s->run;
    run.at.cells[k] = min(first, s->axes[k].window.outputs - s->run);
    run.shared = (int)(first - run.at.cells[k]);
    return run;
}

INLINE Site site_of(Run run, const int lane, const int k) {
    run.at.cells[k] += lane;
    return run.at;
}

INLINE Site column_of(Site at, const int column) {
    at.cells[2] += column;
    return at;
}

INLINE Index batch_offset(const Site at, const Site strides) {
    return at.outer * strides.outer + at.inner * strides.inner;
}

INLINE Index offset_of(const Site at, const Site strides) {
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
INLINE Index original(Index cell, const int k, const Scene *s) {
    const Index length = s->axes[k].window.length, period = s->axes[k].period.value;
    // Unrolled taps share these steps if there is no branch among them.
    if (!UNROLLS && within(cell, length)) return cell;
    if (s->rule.border <= CONSTANT) return within(cell, length) ? cell : -1;
    if (s->rule.border == REPLICATE) return min(max(cell, (Index)0), length - 1);
    Index periods = cell < 0 ? ~cell : cell;
    Index rest = split_off(&periods, s->axes[k].period);
    if (cell < 0) rest = period - 1 - rest;
    return rest < length ? rest : period - (s->rule.border == REFLECT) - rest;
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

INLINE Cursor cursor_at(const Site at, const Scene *s) {
    const Cursor cursor = {batch_offset(at, s->x), batch_offset(at, s->x_mask)};
    return cursor;
}

INLINE Cursor moved_inside(Cursor cursor, Index cell, const int k, const Scene *s) {
    cursor.offset += cell * s->x.cells[k];
    cursor.mask_offset += cell * s->x_mask.cells[k];
    cursor.index += cell * s->axes[k].window.weight;
    return cursor;
}

INLINE Cursor moved(Cursor cursor, Index cell, const int k, const Scene *s) {
    if (OVERRUN_AXES >> k & 1) cursor.is_beyond |= cell >= s->axes[k].window.counted_to;
    if (PADDED_AXES >> k & 1) {
        cell = original(cell, k, s);
        cursor.is_outside |= s->rule.border <= CONSTANT && cell < 0;
        cell = max(cell, (Index)0);
    }
    return moved_inside(cursor, cell, k, s);
}

INLINE Cursor moved_to_tap(Cursor cursor, Index output, Index tap, const int k, const Scene *s) {
    const KernelWindow axis = s->axes[k].window;
    return moved(cursor, output * axis.stride - axis.before + tap * axis.dilation.value, k, s);
}

// Along the middle axis. The distance is added last, so that lanes are seen to share a row.
INLINE Cursor moved_in_run(Cursor cursor, const Run run, int lane, Index tap, const Scene *s) {
    const KernelWindow axis = s->axes[1].window;
    const Index distance = lane * axis.stride + tap * axis.dilation.value;
    return moved(cursor, (run.at.cells[1] * axis.stride - axis.before) + distance, 1, s);
}

INLINE Cursor moved_among(Cursor cursor, const Taps taps, Index tap, const int k, const Scene *s) {
    return moved(cursor, taps.first + tap * s->axes[k].window.dilation.value, k, s);
}

// A line along the last axis, with the cells that a run's columns stride over. Those lie inside the
// input, and are loaded PACK_BYTES at a time. With one column there are none.
typedef struct {
    Cursor start;
    uint body[BODY_BYTES / 4 + 1];
} Strip;

INLINE void load_strip(Strip *strip, const Source source, const Cursor start, const Run run,
                       const Scene *s) {
    strip->start = start;
    const Index first = start.offset + run.at.cells[2] * s->axes[2].window.stride;
    UNROLLED(i, BODY_BYTES / 4) if (i * 4 % PACK_BYTES == 0)
        load_pack(strip->body + i, &ELEMENT(X, source.values, first) + i * 4 / SIZE(X), PACK_BYTES);
}

INLINE Cursor moved_in_strip(const Strip *strip, const Run run, const int column, Index tap,
                             const Scene *s) {
    const KernelWindow axis = s->axes[2].window;
    const Index place = column * axis.stride + tap * axis.dilation.value - axis.before;
    const Index cell = run.at.cells[2] * axis.stride + place;
    if (!within(place, BODY_BYTES / SIZE(X))) return moved(strip->start, cell, 2, s);
    Cursor cursor = moved_inside(strip->start, cell, 2, s);
    cursor.is_loaded = true;
    cursor.bits = (BITS(X))unpack(strip->body, (int)place, SIZE(X));
    return cursor;
}

typedef struct {
    BITS(X) bits;
    bool is_valid;
} Cell;

INLINE Cell cell_of(BITS(X) bits, const Source source, Index mask_offset, const Scene *s) {
    Cell cell;
    cell.bits = bits;
    const VALUE(X) value = DECODE(X, cell.bits), nodata = DECODE(X, BORDER_BITS(s->rule.nodata));
    cell.is_valid = !((s->rule.has_nodata != 0) & (value == nodata));
    cell.is_valid &= !((s->rule.omits_nan != 0) & (value != value));
    if (MASKED) cell.is_valid &= source.mask[mask_offset] == 0;
    return cell;
}

INLINE Cell stored_cell(const Source source, Index offset, Index mask_offset, const Scene *s) {
    return cell_of(ELEMENT(X, source.values, offset), source, mask_offset, s);
}

// A constant border's cells are not valid here.
INLINE Cell copy_at(const Source source, const Cursor cursor, const Scene *s) {
    const BITS(X) bits = cursor.is_loaded ? cursor.bits : ELEMENT(X, source.values, cursor.offset);
    Cell cell = cell_of(bits, source, cursor.mask_offset, s);
    cell.is_valid &= !(cursor.is_outside | cursor.is_beyond);
    return cell;
}

INLINE Cell cell_at(const Source source, const Cursor cursor, const Scene *s) {
    Cell cell = copy_at(source, cursor, s);
    if (s->rule.border == CONSTANT) {
        cell.bits = cursor.is_outside ? (BITS(X))BORDER_BITS(s->rule.cval) : cell.bits;
        cell.is_valid |= cursor.is_outside & !cursor.is_beyond;
    }
    return cell;
}

// Of the result at `at`, whose window has so many valid cells.
INLINE bool is_missing(Index count, const Source source, const Site at, const Scene *s) {
    if (count < s->rule.least_count) return true;
    if (!s->rule.keeps_missing) return false;
    return !stored_cell(source, offset_of(at, s->x), offset_of(at, s->x_mask), s).is_valid;
}

typedef struct {
    BITS(Y) bits;
    bool is_missing;
} Result;

INLINE VALUE(Y) filler_of(const Scene *s) { return DECODE(Y, BORDER_BITS(s->rule.filler)); }

// A valid mean or median that has rounded to the filler takes a neighbour of that instead.
INLINE BITS(Y) off_nodata(BITS(Y) bits, bool was_less, const Scene *s) {
    if (!s->rule.avoids_filler || DECODE(Y, bits) != filler_of(s)) return bits;
    return (BITS(Y))(was_less ? BORDER_BITS(s->rule.below) : BORDER_BITS(s->rule.above));
}

// There is a result for each column.
INLINE void store(const Targets targets, const Site at, const Result *results, const Scene *s) {
    const BITS(Y) filler = (BITS(Y))BORDER_BITS(s->rule.filler);
    uint words[WORDS(WIDTH * SIZE(Y))];
    UNROLLED(column, WIDTH) {
        const Result result = results[column];
        pack(words, column, SIZE(Y), result.is_missing ? filler : result.bits);
        if (MASKED) targets.mask[offset_of(column_of(at, column), s->y_mask)] = result.is_missing;
    }
    store_pack(&TARGET(Y, targets.values, offset_of(at, s->y)), words, WIDTH * SIZE(Y));
}
