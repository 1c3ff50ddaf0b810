// The terms of weighted sums: how they are read, added up and stored.
//
// Where cells can be missing, a term is a *pair*: the cell or else 0, and its share. If missing
// cells are skipped, the share is 1 for a valid cell and 0 for another, and its sum is the divisor.
// If they spread, it is 0 or NaN. Between passes, a share's sign says that a result's own cell was
// missing.

typedef VALUE(WORK) Number;

#define PARTS (PAIRS ? 2 : 1)
#define SHARE (PARTS - 1)
typedef struct { Number parts[PARTS]; } Term;
#define SOURCE_BYTES (READS_PAIRS ? (int)sizeof(Term) : SIZE(X))

INLINE Term unpacked_term(const uint *words) {
    Term term;
    UNROLLED(part, PARTS) term.parts[part] = DECODE(WORK, unpack(words, part, SIZE(WORK)));
    return term;
}

INLINE Term stored_pair(const Source source, Index offset) {
    uint words[WORDS(sizeof(Term))];
    load_pack(words, (GLOBAL const Term *)source.values + offset, sizeof(Term));
    return unpacked_term(words);
}

// The term under a cursor. `outside` is that of a constant border.
INLINE Term term_at(const Source source, const Cursor cursor, const Term outside,
                    const KernelArgs *args) {
    Term term;
    if (READS_PAIRS) {
        term = stored_pair(source, cursor.offset);
        term.parts[SHARE] = fabs(term.parts[SHARE]);
    } else {
        const Cell cell = stored_cell(source, cursor.offset, cursor.mask_offset, args);
        term.parts[SHARE] = cell.is_valid ? (SKIPS ? 1 : 0) : (SKIPS ? 0 : NAN);
        term.parts[0] = !PAIRS || cell.is_valid ? (Number)DECODE(X, cell.bits) : 0;
    }
    UNROLLED(part, PARTS) if (cursor.is_outside) term.parts[part] = outside.parts[part];
    return term;
}

// The sums of a run's results. Terms are added to a `block`, one after the other. If a program
// COMPENSATES, a full block joins the `total`, and the next begins with what that addition lost
// (Kahan, 1965). So the error does not grow with the number of blocks.
typedef struct {
    Term total[RUN], block[RUN];
    int terms_in_block;
} Sums;

INLINE void clear(Sums *sums) {
    UNROLLED(nth, RUN) UNROLLED(part, PARTS) {
        sums->total[nth].parts[part] = sums->block[nth].parts[part] = 0;
    }
    sums->terms_in_block = 0;
}

// Call this before each result gets so many more terms.
INLINE void make_room(Sums *sums, const int terms) {
    if (!COMPENSATES) return;
    sums->terms_in_block += terms;
    if (sums->terms_in_block <= BLOCK) return;
    sums->terms_in_block = terms;
    UNROLLED(nth, RUN) UNROLLED(part, PARTS) {
        const Number before = sums->total[nth].parts[part], block = sums->block[nth].parts[part];
        const Number total = before + block, lost = block - (total - before);
        sums->total[nth].parts[part] = total;
        sums->block[nth].parts[part] = fabs(lost) < INFINITY ? lost : 0;
    }
}

INLINE void add(Sums *sums, const int nth, const Number weight, const Term term) {
    UNROLLED(part, PARTS) {
        sums->block[nth].parts[part] = fma(weight, term.parts[part], sums->block[nth].parts[part]);
    }
}

INLINE Term sum_of(const Sums *sums, const int nth) {
    Term sum = sums->block[nth];
    UNROLLED(part, PARTS) if (COMPENSATES) sum.parts[part] += sums->total[nth].parts[part];
    return sum;
}

// Whether the result at `at` has to be missing because the cell in the middle of its window is.
INLINE bool stays_missing(const Source source, Dims5 at, const KernelArgs *args) {
    if (!args->rule.keeps_missing) return false;
    UNROLLED(k, 3) {
        const KernelWindow axis = args->axes[k].window;
        const Index middle = at.cells[k] - axis.before + axis.size / 2;
        at.cells[k] = min(max(middle, (Index)0), axis.length - 1);
    }
    const Index offset = offset_of(at, args->x);
    if (READS_PAIRS) return signbit(stored_pair(source, offset).parts[SHARE]);
    return !stored_cell(source, offset, offset_of(at, args->x_mask), args).is_valid;
}

INLINE Result result_of(const Term sum, const bool is_kept_missing, const KernelArgs *args) {
    const Number share = sum.parts[SHARE];
    const Number y = PAIRS && SKIPS ? sum.parts[0] / (share != 0 ? share : 1) : sum.parts[0];
    Result result;
#ifdef GREATEST
    result.bits = ENCODE(Y, rint(fmin(fmax(y, (Number)LEAST), (Number)GREATEST)));
#else
    result.bits = ENCODE(Y, y);
#endif
    result.bits = avoid_nodata(result.bits, y < filler_of(args), args);
    result.is_missing = PAIRS && (is_kept_missing || (SKIPS ? share == 0 : share != share));
    return result;
}

INLINE void store_pair(const Targets targets, const Dims5 at, Term pair, const bool is_kept_missing,
                       const KernelArgs *args) {
    pair.parts[SHARE] = copysign(pair.parts[SHARE], (Number)(is_kept_missing ? -1 : 1));
    uint words[WORDS(sizeof(Term))];
    UNROLLED(part, PARTS) pack(words, part, SIZE(WORK), ENCODE(WORK, pair.parts[part]));
    store_pack((GLOBAL Term *)targets.values + offset_of(at, args->y), words, sizeof(Term));
}

// Stores the run that begins at `at`, as far as the middle axis goes. Here it is along that axis
// that WIDTH results make a pack, and then there is no mask.
INLINE void store_run(const Source source, Targets targets, Dims5 at, const Sums *sums,
                      const KernelArgs *args) {
    // Results are stored by their place in the run, which spares each the sum over five axes.
    targets.values += (Long)offset_of(at, args->y) * (WRITES_PAIRS ? (int)sizeof(Term) : SIZE(Y));
    if (MASKED) targets.mask += offset_of(at, args->y_mask);
    const Index left = ROW_AXIS.outputs - at.cells[1];
    Result results[RUN];
    UNROLLED(nth, RUN) {
        const int first = nth / WIDTH * WIDTH;
        const Dims5 place = {0, {0, first, 0}, 0};
        const bool is_kept_missing = stays_missing(source, at, args);
        ++at.cells[1];
        if (WRITES_PAIRS) {
            if (first < left) store_pair(targets, place, sum_of(sums, nth), is_kept_missing, args);
        } else {
            results[nth] = result_of(sum_of(sums, nth), is_kept_missing, args);
            const bool ends_pack = nth == first + WIDTH - 1;
            if (first < left && ends_pack) store(targets, place, results + first, args);
        }
    }
}
