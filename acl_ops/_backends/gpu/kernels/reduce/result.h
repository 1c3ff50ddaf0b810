// Turns the State of a window into its result: adds a constant border, divides, and stores.

// The state of `count` copies of the constant border's cell.
INLINE State constants(Index count, const KernelArgs *args, const bool careful) {
    const Cell cell = {(BITS(X))CELL_BITS(args->rule.cval), true};
    State state = state_of(cell, 0, careful);
#if COUNTED
    state.count = count;
#endif
#if LONG_TOTAL
    const Total one = state.total;
    state.total.low = one.low * (ULong)count;
    state.total.high = one.high * (ULong)count + mul_hi(one.low, (ULong)count);
#elif !EXTREME
#define MULTIPLY_TOTAL(name) state.name *= (Total)count;
    EACH_TOTAL(MULTIPLY_TOTAL)
#endif
    return state;
}

// A number of cells in a window, which has 32 bits if windows are small, and else wraps at 2^64.
typedef VALUE(AREA) Area;

// How many of a window's cells are input, or with `padded` also counted padding.
INLINE Area cells_in(const Dims5 at, const KernelArgs *args, const bool padded) {
    Area cells = 1;
    UNROLLED(k, 3) cells *= (Area)taps_of(at.cells[k], args->axes[k].window, padded).count;
    return cells;
}

INLINE Area padding_in(const Dims5 at, const KernelArgs *args) {
    return cells_in(at, args, true) - cells_in(at, args, false);
}

#if MODE == AVG || MODE == RMS
INLINE Quotient divisor_of(const State state, const Dims5 at, const KernelArgs *args) {
#if COUNTED
    if (!args->rule.counts_padding || !PADDED_AXES) return (Quotient)max(state.count, (Index)1);
    const Area cells = max((Area)state.count + padding_in(at, args), (Area)1);
#else
    const Area cells = cells_in(at, args, true);
#endif
    if (!args->rule.counts_padding || args->axes[0].window.size == 1) return (Quotient)cells;
    // Three axes of padding can outgrow 64 bits. Missing cells are then too few to matter.
    Quotient area = 1;
    float rough_area = 1;
    UNROLLED(k, 3) {
        const Index taps = counted_taps(at.cells[k], args->axes[k].window);
        area *= (Quotient)taps, rough_area *= (float)taps;
    }
    if (rough_area > 0x1p63f) return ROUNDED_MEAN ? (Quotient)~(ULong)0 : area;
    return (Quotient)cells;
}
#elif SPREAD
// A window that has none is missing, whatever its quotient is.
INLINE Quotient degrees_of_freedom(const State state, const KernelArgs *args) {
    return (Quotient)(state.count - args->rule.ddof);
}
#endif

INLINE State with_constants(State state, const Dims5 at, const KernelArgs *args,
                            const bool careful) {
    if (args->rule.border != CONSTANT) return state;
    // Most windows lie inside the input, which is quicker to see than their padding is to count.
    bool is_inside = true;
    UNROLLED(k, 3) {
        const KernelWindow axis = args->axes[k].window;
        const Index start = at.cells[k] * axis.stride - axis.before;
        is_inside &= (start >= 0) & (start + (axis.size - 1) * axis.dilation.value < axis.length);
    }
    if (is_inside) return state;
    const Index count = (Index)padding_in(at, args);
    return count > 0 ? join(state, constants(count, args, careful), careful) : state;
}

INLINE Result result_of(State state, const Source source, const Dims5 at,
                        const KernelArgs *args, const bool careful) {
#if EXTREME
    const BITS(Y) bits = ENCODE(Y, state.total);
#elif MODE == COUNT
    const BITS(Y) bits = ENCODE(Y, state.count);
#elif MODE == SUM
    const BITS(Y) bits = ENCODE(Y, to_quotient(state.total));
#elif SCALED_SPREAD
    const Total unit = careful ? state.unit : 1;
    const Total spread = mean_of(state, degrees_of_freedom(state, args), careful) * unit;
    const BITS(Y) bits = ENCODE(Y, MODE == VAR ? spread * unit : spread);
#elif SPREAD
    const BITS(Y) bits = ENCODE(Y, mean_of(state, degrees_of_freedom(state, args), careful));
#else
    const Quotient divisor = divisor_of(state, at, args);
    const Quotient mean = mean_of(state, divisor, careful);
#if ROUNDED_MEAN
    const bool is_less = state.total < (Total)filler_of(args) * (Total)divisor;
#else
    const bool is_less = mean < filler_of(args);
#endif
    const BITS(Y) bits = avoid_nodata(ENCODE(Y, mean), is_less, args);
#endif
    Result result = {bits, false};
#if COUNTED
    result.is_missing = is_missing(state.count, source, at, args);
#endif
    return result;
}

#if INDICES
// The index of a window's chosen cell, or for a missing result that of its first cell.
INLINE Index index_of(const State state, bool is_missing, const Dims5 at, const KernelArgs *args) {
    if (!is_missing) return state.index;
    Index index = 0;
    UNROLLED(k, 3) {
        const KernelWindow axis = args->axes[k].window;
        index += taps_of(at.cells[k], axis, false).first * axis.weight;
    }
    return index;
}
#endif

#if RANGES > 1 || SCALED_SPREAD
// The result of one small window with all its totals, in loops that need few registers.
INLINE Result careful_result(const Source source, const Dims5 at, const KernelArgs *args) {
    State window = no_cells();
    ROLLED(i, args->axes[0].window.size) {
        const Cursor plane = moved_to_tap(cursor_at(at, args), at.cells[0], i, 0, args);
        State layer = no_cells();
        ROLLED(r, ROW_AXIS.size) {
            const Cursor row = moved_to_tap(plane, at.cells[1], r, 1, args);
            State line = no_cells();
            ROLLED(j, COLUMN_AXIS.size) {
                const Cursor cursor = moved_to_tap(row, at.cells[2], j, 2, args);
                const Cell cell = input_cell_at(source, cursor, args);
                if (cell.is_valid) line = join(line, state_of(cell, 0, true), true);
            }
            layer = join(layer, line, true);
        }
        window = join(window, layer, true);
    }
    return result_of(with_constants(window, at, args, true), source, at, args, true);
}
#endif

// Stores the results of WIDTH columns, of which there is only one with indices. Their states hold
// any constant border. Returns whether any is suspect.
INLINE bool store_whole_states(const Targets targets, const Source source, const Dims5 at,
                               const State *states, const KernelArgs *args, const bool careful) {
    Result results[WIDTH];
    bool has_suspect = false;
    UNROLLED(column, WIDTH) {
        results[column] = result_of(states[column], source, column_of(at, column), args, careful);
        has_suspect |= needs_care(states[column]);
    }
    store(targets, at, results, args);
#if INDICES
    const Index index = index_of(*states, results->is_missing, at, args);
    TARGET(INDEX, targets.second, offset_of(at, args->y)) = (BITS(INDEX))index;
#endif
    return has_suspect;
}

// The same for boxes whose states lack the constant border.
INLINE bool store_results(const Targets targets, const Source source, const Dims5 at,
                          const State *states, const KernelArgs *args, const bool careful) {
    State whole[WIDTH];
    UNROLLED(column, WIDTH)
        whole[column] = with_constants(states[column], column_of(at, column), args, careful);
    return store_whole_states(targets, source, at, whole, args, careful);
}
