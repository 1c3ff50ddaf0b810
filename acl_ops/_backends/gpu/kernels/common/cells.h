// Reads the cells of a volume with their validity, and stores results with theirs. The CellRule in
// the kernel's arguments says which are missing.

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

INLINE Cell stored_cell(const Source source, Index offset, Index mask_offset,
                        const KernelArgs *args) {
    return cell_of(ELEMENT(X, source.values, offset), source, mask_offset, args);
}

// The input's cell under a cursor. A constant border's cells are not valid here, as they are in
// cell_at.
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

// Whether the result at `at` is missing, given how many valid cells its window has.
INLINE bool is_missing(Index count, const Source source, const Dims5 at, const KernelArgs *args) {
    if (count < args->rule.least_count) return true;
    if (!args->rule.keeps_missing) return false;
    return !stored_cell(source, offset_of(at, args->x), offset_of(at, args->x_mask), args).is_valid;
}

typedef struct {
    BITS(Y) bits;
    bool is_missing;
} Result;

INLINE VALUE(Y) filler_of(const KernelArgs *args) {
    return DECODE(Y, CELL_BITS(args->rule.filler));
}

// A valid mean or median that has rounded to the filler takes a neighbour of that instead.
INLINE BITS(Y) avoid_nodata(BITS(Y) bits, bool was_less, const KernelArgs *args) {
    if (!args->rule.avoids_filler || DECODE(Y, bits) != filler_of(args)) return bits;
    return (BITS(Y))(was_less ? CELL_BITS(args->rule.below) : CELL_BITS(args->rule.above));
}

INLINE BITS(Y) bits_to_store(const Result result, const KernelArgs *args) {
    return result.is_missing ? (BITS(Y))CELL_BITS(args->rule.filler) : result.bits;
}

// Stores the results of WIDTH columns, and their mask.
INLINE void store(const Targets targets, const Dims5 at, const Result *results,
                  const KernelArgs *args) {
    uint words[WORDS(WIDTH * SIZE(Y))];
    UNROLLED(column, WIDTH) {
        const Result result = results[column];
        pack(words, column, SIZE(Y), bits_to_store(result, args));
        if (MASKED)
            targets.mask[offset_of(column_of(at, column), args->y_mask)] = result.is_missing;
    }
    store_pack(&TARGET(Y, targets.values, offset_of(at, args->y)), words, WIDTH * SIZE(Y));
}
