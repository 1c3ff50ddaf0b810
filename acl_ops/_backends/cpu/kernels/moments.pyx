"""The means and variances of windows, in doubles. Most kernels make a Sampling.

The sources are cells, or the moments of sets of cells: their means and their variances. If sets
differ in size, counts come last; a missing cell is 0 with a count of 0. A window has `run` taps,
and `offsets` has the step between them in each source. For `direct` it instead lists each tap's
offset in each source, so the taps can lie anywhere.

Deviations are always taken from a value in or near the window's own cells, and no cell is ever
taken out of a sum. So equal cells give exactly 0, and a huge one reaches no other window.

Doubles have bits to spare for float32 cells and results. Where those are wider, the work is
`precise`: cells are doubles too, a set's third moment is the residue that rounding took from its
mean, a window's mean is found before its deviations, and long sums are compensated.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from acl_ops._backends.cpu.kernels.calls cimport (
    MOST_SAMPLED, Block, Row, Sampling, Series, block, row_at
)
from acl_ops._backends.cpu.kernels.lookahead cimport prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Real, Vec, any_of, converted, first_lane, first_lanes, lanes, larger, load,
    load_as, multiply_add, or_zero, read, root, second_part, select, splat, store, store_as, write
)
from acl_ops._backends.cpu.kernels.watch cimport stops_before
from acl_ops._backends.cpu.records.constants cimport (
    MOST_TAPS_UNSHARED, SLIDING_LANES, Kernel, MomentsConstants
)

include "registry.pxi"


cdef extern from "simd/transpose.h" namespace "simd" nogil:
    void transpose[T](T* lane, void* rows)


ctypedef fused Long:
    int64_t
    uint64_t


cdef enum:
    # So many terms are added in turn, which loses a few bits at most. Such sums are compensated.
    MOST_IN_TURN = 32
    # A precise running set takes so many updates in plain arithmetic, which lose a bit or two.
    UNSETTLED_UPDATES = 8
    # Vectors of windows that share a loop over the taps. More would only spill registers.
    MOST_VECTORS = 4
    # A transposition walks more rows at once than the hardware follows, so it fetches so many bytes
    # ahead in each.
    TRANSPOSED_AHEAD = 512
    # The floats in the widest vector.
    MOST_LANES = 16


# The flags of a `form`, which is a constant in all but the kernels themselves.
cdef enum:
    COUNTED = 1
    SETS = 2
    PRECISE = 4
    LISTED = 8
    # With COUNTED: the counts are no source, but are found from the cells.
    SIFTED = 16


cdef enum Method:
    DIRECT
    ALONG
    SLIDING


cdef struct Moments:
    Vec[double] mean
    Vec[double] variance
    Vec[double] residue
    Vec[double] count


# Each source's first tap, and the bytes from one tap to the next unless those are LISTED.
cdef struct Taps:
    char* first[<int>MOST_SAMPLED]
    Py_ssize_t step[<int>MOST_SAMPLED]
    const Py_ssize_t* listed


# Over the cells of some taps: of their deviations from a centre, of those squared, and of 1.
cdef struct Sums:
    Vec[double] deviations
    Vec[double] squares
    Vec[double] count


# A sum, and what rounding has taken from it.
cdef struct Compensated:
    Vec[double] total
    Vec[double] lost


cdef inline Py_ssize_t full_vector() noexcept nogil:
    return lanes(<double*>NULL)


cdef inline bint has_residues(int form) noexcept nogil:
    return form & SETS and form & PRECISE


cdef inline int source_count(int form) noexcept nogil:
    cdef bint has_counts = form & (COUNTED | SIFTED) == COUNTED
    return 1 + <bint>(form & SETS != 0) + has_residues(form) + has_counts


cdef inline Py_ssize_t source_size(int form) noexcept nogil:
    return sizeof(double) if form & (SETS | PRECISE) else sizeof(float)


cdef inline Taps taps_at(
    int form, const Sampling* work, Py_ssize_t row, Py_ssize_t offset
) noexcept nogil:
    """Of the window that begins `offset` bytes along a row."""
    cdef Taps taps
    cdef int i
    for i in range(source_count(form)):
        taps.first[i], taps.step[i] = row_at(work.sources[i], 0, row) + offset, work.offsets[i]
    taps.listed = work.offsets
    return taps


cdef inline char* tap_of(int form, const Taps* taps, int source, Py_ssize_t tap) noexcept nogil:
    if form & LISTED:
        return taps.first[source] + taps.listed[tap * source_count(form) + source]
    return taps.first[source] + tap * taps.step[source]


cdef inline Vec[double] load_source(
    int form, const Taps* taps, int source, Py_ssize_t tap, Py_ssize_t at, Py_ssize_t used
) noexcept nogil:
    cdef char* first = tap_of(form, taps, source, tap)
    if source_size(form) == sizeof(float):
        return load_as(<double*>NULL, <float*>first + at, used)
    return load_as(<double*>NULL, <double*>first + at, used)


cdef inline Moments load_tap(
    int form, const Taps* taps, Py_ssize_t tap, int vector, Py_ssize_t used
) noexcept nogil:
    """The first `used` lanes of one of a tap's vectors."""
    cdef Py_ssize_t at = vector * full_vector()
    cdef Moments part
    part.mean, part.count = load_source(form, taps, 0, tap, at, used), splat(1.0)
    part.variance = load_source(form, taps, 1, tap, at, used) if form & SETS else splat(0.0)
    part.residue = load_source(form, taps, 2, tap, at, used) if has_residues(form) else splat(0.0)
    if form & SIFTED:
        part.count = or_zero(part.mean == part.mean, part.count)
        part.mean = or_zero(part.mean == part.mean, part.mean)
    elif form & COUNTED:
        part.count = load_source(form, taps, source_count(form) - 1, tap, at, used)
    return part


cdef inline void store_moments(
    int form, const Sampling* work, MomentsConstants asked, Py_ssize_t row, Py_ssize_t at,
    Moments made, Py_ssize_t used
) noexcept nogil:
    """To the first `used` elements of a target row from `at` on."""
    cdef char* first = row_at(work.targets[0], 0, row)
    cdef int last = source_count(form | SETS) - 1
    if asked.finishes:
        if asked.ddof and form & COUNTED:
            made.variance = made.variance * (made.count / (made.count - asked.ddof))
        elif asked.ddof:
            made.variance = made.variance * asked.correction
        if asked.rooted:
            made.variance = root(made.variance)
        if form & COUNTED:
            made.variance = select(made.count < asked.least, splat(<double>NAN), made.variance)
        if asked.narrows or not form & PRECISE:
            store_as(<float*>first + at, made.variance, used)
        else:
            store_as(<double*>first + at, made.variance, used)
        return
    store_as(<double*>first + at, made.mean, used)
    store_as(<double*>row_at(work.targets[1], 0, row) + at, made.variance, used)
    if form & PRECISE:
        store_as(<double*>row_at(work.targets[2], 0, row) + at, made.residue, used)
    if form & COUNTED:
        store_as(<double*>row_at(work.targets[last], 0, row) + at, made.count, used)


cdef inline Vec[double] deviation(int form, Moments part, Moments centre) noexcept nogil:
    """From the mean of `centre` to that of `part`. It leaves out the residue of cells' centres."""
    if has_residues(form):
        return part.mean - centre.mean + part.residue - centre.residue
    return part.mean - centre.mean


cdef inline void move_mean(
    int form, Moments* moments, Vec[double] distance, Vec[double] share
) noexcept nogil:
    """By that share of the distance."""
    cdef Vec[double] before = moments.mean, move
    if form & PRECISE:
        move = multiply_add(distance, share, moments.residue)
        moments.mean = before + move
        moments.residue = move - (moments.mean - before)
    else:
        moments.mean = multiply_add(distance, share, before)


cdef inline void take_mean_where(
    int form, Mask[double] is_kept, Moments* moments, Moments other
) noexcept nogil:
    """Give it the other's mean in the lanes that are not kept."""
    moments.mean = select(is_kept, moments.mean, other.mean)
    if has_residues(form):
        moments.residue = select(is_kept, moments.residue, other.residue)


cdef inline Compensated compensated(Vec[double] total) noexcept nogil:
    cdef Compensated made
    made.total, made.lost = total, splat(0.0)
    return made


cdef inline void add_term(Compensated* terms, Vec[double] term) noexcept nogil:
    """Kahan's summation."""
    cdef Vec[double] before = terms.total
    term = term + terms.lost
    terms.total = before + term
    terms.lost = term - (terms.total - before)


# ---- Each window by itself, from the sums of its deviations from a centre.

cdef inline Sums no_sums() noexcept nogil:
    cdef Sums sums
    sums.deviations = sums.squares = sums.count = splat(0.0)
    return sums


cdef inline void add_tap(int form, Sums* sums, Moments part, Moments centre) noexcept nogil:
    cdef Vec[double] gap = deviation(form, part, centre), weighted = gap
    if form & COUNTED:
        weighted, sums.count = gap * part.count, sums.count + part.count
    sums.deviations = sums.deviations + weighted
    if not form & SETS:
        sums.squares = multiply_add(weighted, gap, sums.squares)
    elif form & COUNTED:
        sums.squares = sums.squares + multiply_add(weighted, gap, part.variance * part.count)
    else:
        sums.squares = sums.squares + multiply_add(gap, gap, part.variance)


cdef inline void sum_in_turn(
    int form, const Taps* taps, Py_ssize_t first, Py_ssize_t stop, const Moments* centres,
    int vectors, Py_ssize_t used, Sums* sums
) noexcept nogil:
    cdef Py_ssize_t tap
    cdef int v
    for v in range(vectors):
        sums[v] = no_sums()
    for tap in range(first, stop):
        for v in range(vectors):
            add_tap(form, &sums[v], load_tap(form, taps, tap, v, used), centres[v])


cdef inline void sum_about(
    int form, const Taps* taps, Py_ssize_t size, const Moments* centres, int vectors,
    Py_ssize_t used, Sums* sums
) noexcept nogil:
    """Over the first `size` taps. The counts are left at 0 unless the form is COUNTED."""
    cdef Py_ssize_t done = min(<Py_ssize_t>MOST_IN_TURN, size) if form & PRECISE else size
    cdef Compensated squares[<int>MOST_VECTORS]
    cdef Sums more[<int>MOST_VECTORS]
    cdef int v
    sum_in_turn(form, taps, 0, done, centres, vectors, used, sums)
    for v in range(vectors):
        squares[v] = compensated(sums[v].squares)
    while done < size:
        sum_in_turn(form, taps, done, min(done + MOST_IN_TURN, size), centres, vectors, used, more)
        done += MOST_IN_TURN
        for v in range(vectors):
            add_term(&squares[v], more[v].squares)
            sums[v].deviations = sums[v].deviations + more[v].deviations
            sums[v].squares, sums[v].count = squares[v].total, sums[v].count + more[v].count


cdef inline Vec[double] reciprocal(int form, Sums sums, double per_tap) noexcept nogil:
    """Of the count, or 1 for an empty window."""
    return splat(1.0) / larger(sums.count, splat(1.0)) if form & COUNTED else splat(per_tap)


cdef inline void recentre(int form, Moments* centre, Sums sums, double per_tap) noexcept nogil:
    """Move the centre to the mean of the cells whose sums about it these are."""
    move_mean(form, centre, sums.deviations, reciprocal(form, sums, per_tap))
    if not form & SETS:
        centre.residue = splat(0.0)


cdef inline Moments moments_of(int form, Moments centre, Sums sums, double per_tap) noexcept nogil:
    cdef Vec[double] share = reciprocal(form, sums, per_tap), shift = sums.deviations * share
    move_mean(form, &centre, sums.deviations, share)
    centre.variance = larger(splat(0.0), sums.squares * share - shift * shift)
    centre.count = sums.count
    return centre


cdef inline bint are_all_valid(const Moments* sets, int vectors) noexcept nogil:
    cdef Mask[double] is_empty = sets[0].count == 0.0
    cdef int v
    for v in range(1, vectors):
        is_empty = is_empty | (sets[v].count == 0.0)
    return not any_of(is_empty)


cdef inline void last_valid_floats(
    const Taps* taps, Py_ssize_t size, Py_ssize_t used, float* found
) noexcept nogil:
    """The last valid cell of each window, for as many as two vectors of doubles take."""
    cdef Vec[float] last = splat(<float>0), cells, counts
    cdef Py_ssize_t tap
    for tap in range(size):
        cells = load_as(found, <float*>tap_of(COUNTED | LISTED, taps, 0, tap), used)
        counts = load_as(found, <float*>tap_of(COUNTED | LISTED, taps, 1, tap), used)
        last = select(counts > <float>0, cells, last)
    store(found, last)


cdef inline void find_centres(
    int form, const Taps* taps, Py_ssize_t size, int vectors, Py_ssize_t used, Moments* centres
) noexcept nogil:
    """Give each window the mean of one of its taps that has a cell."""
    cdef float found[<int>MOST_LANES]
    cdef Moments part
    cdef Py_ssize_t tap
    cdef int v
    for v in range(vectors):
        centres[v] = load_tap(form, taps, 0, v, used)
    if form == COUNTED | LISTED:
        last_valid_floats(taps, size, vectors * used, found)
        for v in range(vectors):
            centres[v].mean = load_as(<double*>NULL, &found[v * full_vector()], full_vector())
        return
    for tap in range(1, size if form & COUNTED else 0):
        # Empty sets are rare. Among cells, this branch would often be mispredicted.
        if form & SETS and are_all_valid(centres, vectors):
            break
        for v in range(vectors):
            part = load_tap(form, taps, tap, v, used)
            take_mean_where(form, centres[v].count > 0.0, &centres[v], part)
            centres[v].count = centres[v].count + part.count


cdef inline void direct_rows(
    int form, const Sampling* given, Py_ssize_t first, Py_ssize_t stop, int vectors, Py_ssize_t used
) noexcept nogil:
    """Those elements of each row, in groups of so many vectors that have `used` lanes each.

    The last group moves back, so as to be whole.
    """
    cdef Sampling work = given[0]
    cdef MomentsConstants asked = work.kernel.constants.moments
    cdef Py_ssize_t size = work.run, row, at, done, unwatched = 0
    cdef double per_tap = 1.0 / size
    cdef Moments centres[<int>MOST_VECTORS]
    cdef Sums sums[<int>MOST_VECTORS]
    cdef Moments part
    cdef Taps taps
    cdef int v
    for row in range(work.rows):
        if stops_before(work.watch, size * (stop - first), &unwatched):
            return
        done = first
        while done < stop:
            at = min(done, stop - vectors * used)
            taps, done = taps_at(form, &work, row, at * source_size(form)), at + vectors * used
            find_centres(form, &taps, size, vectors, used, centres)
            if form & PRECISE:
                sum_about(form, &taps, size, centres, vectors, used, sums)
                for v in range(vectors):
                    recentre(form, &centres[v], sums[v], per_tap)
            sum_about(form, &taps, size, centres, vectors, used, sums)
            for v in range(vectors):
                part = moments_of(form, centres[v], sums[v], per_tap)
                store_moments(form, &work, asked, row, at + v * full_vector(), part, used)


# ---- The same with the lanes along one window's taps, which are neighbours in memory.

cdef inline Vec[double] total_of_lanes(Vec[double] v) noexcept nogil:
    """In every lane."""
    cdef Py_ssize_t halving
    for halving in range(1, 4):
        if VECTOR_BYTES >> halving >= <Py_ssize_t>sizeof(double):
            v = v + second_part(v, VECTOR_BYTES >> halving)
    return splat(first_lane(v))


cdef inline Moments first_valid(int form, Taps taps, Py_ssize_t size) noexcept nogil:
    """In every lane, the first of `size` taps that has a cell, or else the last."""
    cdef Py_ssize_t full = full_vector(), tap = 0
    cdef Moments centre
    cdef int i
    for i in range(source_count(form)):
        taps.step[i] = source_size(form)
    if form & COUNTED:
        while tap + full < size and not any_of(load_tap(form, &taps, tap, 0, full).count > 0.0):
            tap += full
        while tap + 1 < size and first_lane(load_tap(form, &taps, tap, 0, 1).count) == 0:
            tap += 1
    centre = load_tap(form, &taps, tap, 0, 1)
    centre.mean, centre.residue = splat(first_lane(centre.mean)), splat(first_lane(centre.residue))
    return centre


cdef inline Sums sums_along(int form, Taps taps, Py_ssize_t size, Moments centre) noexcept nogil:
    """Of `size` taps, in every lane."""
    cdef Py_ssize_t full = full_vector(), groups = size // (2 * full), done = groups * 2 * full
    cdef Moments centres[2]
    cdef Sums sums[2]
    cdef Moments last
    cdef int i
    for i in range(source_count(form)):
        taps.step[i] = 2 * full * source_size(form)
    centres[0] = centres[1] = centre
    sum_about(form, &taps, groups, centres, 2, full, sums)
    for i in range(2):
        if done < size:
            last = load_tap(form, &taps, groups, i, min(size - done, full))
            last.count = or_zero(first_lanes(<double*>NULL, min(size - done, full)), last.count)
            add_tap(form | COUNTED, &sums[i], last, centre)
        done += full
    sums[0].deviations = total_of_lanes(sums[0].deviations + sums[1].deviations)
    sums[0].squares = total_of_lanes(sums[0].squares + sums[1].squares)
    sums[0].count = total_of_lanes(sums[0].count + sums[1].count)
    return sums[0]


cdef inline void along_rows(int form, const Sampling* given) noexcept nogil:
    cdef Sampling work = given[0]
    cdef MomentsConstants asked = work.kernel.constants.moments
    cdef Py_ssize_t size = work.run, row, at, unwatched = 0
    cdef double per_tap = 1.0 / size
    cdef Taps taps
    cdef Moments centre
    for row in range(work.rows):
        for at in range(work.length):
            if stops_before(work.watch, size, &unwatched):
                return
            taps = taps_at(form, &work, row, at * work.window_step)
            centre = first_valid(form, taps, size)
            if form & PRECISE:
                recentre(form, &centre, sums_along(form, taps, size, centre), per_tap)
            centre = moments_of(form, centre, sums_along(form, taps, size, centre), per_tap)
            store_moments(form, &work, asked, row, at, centre, 1)


# ---- Windows that overlap down the rows, in a time that does not depend on their size.

# A growing set of cells. Its `variance` is the sum of their squared deviations, not yet divided.
cdef struct Running:
    Moments moments
    # If the work is precise, that is the sum of these two.
    Compensated settled_squares
    Vec[double] recent_squares


cdef inline void start_running(Running* running, Moments first) noexcept nogil:
    """An empty set, centred on the tap that is to come first."""
    running.moments = first
    running.moments.variance = running.moments.count = running.recent_squares = splat(0.0)
    running.settled_squares = compensated(splat(0.0))


cdef inline void grow(int form, Running* running, Moments part, double share) noexcept nogil:
    """Welford's update. Unless the form is COUNTED, `part` is that `share` of the grown set."""
    cdef Moments* own = &running.moments
    cdef Vec[double] before = own.count, of_part = splat(share), weight = splat(1 - share)
    cdef Vec[double] gap, within = part.variance
    if form & COUNTED:
        take_mean_where(form, before > 0.0, own, part)
        own.count = before + part.count
        of_part = part.count / larger(own.count, splat(1.0))
        weight, within = of_part * before, within * part.count
    gap = deviation(form, part, own[0])
    if form & PRECISE and not form & SETS:
        gap = gap - own.residue
    if form & PRECISE:
        within = running.recent_squares + within if form & SETS else running.recent_squares
        running.recent_squares = multiply_add(gap * weight, gap, within)
        own.variance = running.settled_squares.total + running.recent_squares
        own.residue = multiply_add(gap, of_part, own.residue)
    else:
        within = own.variance + within if form & SETS else own.variance
        own.variance = multiply_add(gap * weight, gap, within)
        move_mean(form, own, gap, of_part)


cdef inline void grow_all(
    int form, Running* running, const Taps* taps, Py_ssize_t tap, Py_ssize_t number, int vectors,
    Py_ssize_t used
) noexcept nogil:
    """Add a tap to each vector's set, which then has that number of taps."""
    cdef double share = 1.0 / number
    cdef int v
    for v in range(vectors):
        grow(form, &running[v], load_tap(form, taps, tap, v, used), share)
    if form & PRECISE and number % UNSETTLED_UPDATES == 0:
        for v in range(vectors):
            # Moving by nothing passes as much of the residue as fits to the mean.
            move_mean(form, &running[v].moments, splat(0.0), splat(0.0))
            add_term(&running[v].settled_squares, running[v].recent_squares)
            running[v].recent_squares = splat(0.0)


cdef inline void keep_head(int form, Moments* kept, Moments head) noexcept nogil:
    kept.mean, kept.variance = head.mean, head.variance
    if form & PRECISE:
        kept.residue = head.residue
    if form & COUNTED:
        kept.count = head.count


cdef inline Moments joined(
    int form, Moments head, Moments tail, Py_ssize_t head_taps, Py_ssize_t tail_taps,
    double per_tap, bint finishes
) noexcept nogil:
    """Chan's formula for the moments of two Running sets, either of which may be empty.

    If it `finishes`, only the variance is wanted.
    """
    cdef Vec[double] per_cell = splat(per_tap), of_tail = splat(tail_taps * per_tap)
    cdef Vec[double] of_head = splat(head_taps * per_tap), gap, within
    if form & COUNTED:
        take_mean_where(form | SETS, head.count > 0.0, &head, tail)
        per_cell = splat(1.0) / larger(head.count + tail.count, splat(1.0))
        of_head, of_tail = head.count * per_cell, tail.count * per_cell
        head.count = head.count + tail.count
    gap = deviation(form | SETS, tail, head)
    # An infinite cell must give NaN, even if it came last and has left only infinities so far.
    within = multiply_add(head.variance + tail.variance, per_cell, gap - gap)
    head.variance = multiply_add(of_head * gap, of_tail * gap, within)
    if not finishes:
        move_mean(form, &head, gap, of_tail)
    return head


cdef inline void slide_run(
    int form, const Sampling* work, MomentsConstants asked, Py_ssize_t first, Py_ssize_t windows,
    Py_ssize_t at, int vectors, Py_ssize_t used
) noexcept nogil:
    """A run of windows from row `first` on, all of which hold the last tap of that row's.

    Each is a head, which ends with that tap, and a tail of the taps after it. Heads grow backwards
    and are kept in the spare memory. Tails then grow forwards.
    """
    cdef Py_ssize_t size = work.run, tap = size, window, start
    cdef Taps taps = taps_at(form, work, first, at * source_size(form))
    cdef Moments* heads = <Moments*>work.spare
    cdef Running running[<int>MOST_VECTORS]
    cdef Moments made
    cdef double per_tap = 1.0 / size
    cdef int v
    for v in range(vectors):
        start_running(&running[v], load_tap(form, &taps, size - 1, v, used))
    for window in range(windows - 1, -1, -1):
        while tap > window * asked.taps_apart:
            tap -= 1
            grow_all(form, running, &taps, tap, size - tap, vectors, used)
        for v in range(vectors):
            keep_head(form, &heads[window * vectors + v], running[v].moments)

    # The first window has no tail, and must not see the tap after its last.
    for v in range(vectors):
        start_running(&running[v], load_tap(form, &taps, size - 1, v, used))
    for window in range(windows):
        start = window * asked.taps_apart
        for v in range(vectors if window == 1 else 0):
            start_running(&running[v], load_tap(form, &taps, size, v, used))
        while tap < start:
            grow_all(form, running, &taps, size + tap, tap + 1, vectors, used)
            tap += 1
        for v in range(vectors):
            made = heads[window * vectors + v]
            made = joined(
                form, made, running[v].moments, size - start, start, per_tap, asked.finishes
            )
            store_moments(
                form, work, asked, first + window * asked.windows_apart, at + v * full_vector(),
                made, used
            )


cdef inline bint has_nan(
    int form, Taps taps, Py_ssize_t count, int vectors, Py_ssize_t used
) noexcept nogil:
    """Among so many taps."""
    cdef Mask[double] found = splat(0.0) > 0.0
    cdef Vec[double] cells
    cdef Py_ssize_t tap
    cdef int v
    for tap in range(count):
        for v in range(vectors):
            cells = load_source(form, &taps, 0, tap, v * full_vector(), used)
            found = found | (cells != cells)
    return any_of(found)


cdef inline void sliding_rows(
    int form, const Sampling* given, int vectors, Py_ssize_t used
) noexcept nogil:
    """In groups as `direct_rows`. The spare memory has a Moments for each vector of a run."""
    cdef Sampling work = given[0]
    cdef MomentsConstants asked = work.kernel.constants.moments
    cdef Py_ssize_t apart = asked.windows_apart, per_run = (work.run - 1) // asked.taps_apart + 1
    cdef Py_ssize_t phase, first, windows, at, done, unwatched = 0
    for phase in range(min(apart, work.rows)):
        first = phase
        while first < work.rows:
            windows, done = min(per_run, (work.rows - 1 - first) // apart + 1), 0
            while done < work.length:
                if stops_before(work.watch, work.run * vectors * used, &unwatched):
                    return
                at = min(done, work.length - vectors * used)
                if form & SIFTED and not has_nan(
                    form, taps_at(form, &work, first, at * source_size(form)),
                    work.run + (windows - 1) * asked.taps_apart, vectors, used
                ):
                    # Without counts, a run takes two thirds of the time.
                    slide_run(form & PRECISE, &work, asked, first, windows, at, vectors, used)
                else:
                    slide_run(form, &work, asked, first, windows, at, vectors, used)
                done = at + vectors * used
            first += windows * apart


# ---- The kernels, which make constants of the form and of the lanes in use.

cdef inline void in_form(Method method, int form, const Sampling* work) noexcept nogil:
    cdef Py_ssize_t full = full_vector(), grouped
    cdef int vectors = min(SLIDING_LANES // full, <Py_ssize_t>MOST_VECTORS)
    if method == ALONG:
        along_rows(form, work)
    elif method == DIRECT:
        # With counts or residues, the sums of two vectors fill the sixteen registers of AVX2.
        vectors = 2 if form & (COUNTED | PRECISE) else MOST_VECTORS
        grouped = work.length - work.length % (vectors * full)
        direct_rows(form | LISTED, work, 0, grouped, vectors, full)
        direct_rows(form | LISTED, work, grouped, work.length, 1, min(work.length, full))
    elif work.length >= vectors * full:
        sliding_rows(form, work, vectors, full)
    else:
        sliding_rows(form, work, 1, min(work.length, full))


cdef inline void with_counts(Method method, int form, const Sampling* work) noexcept nogil:
    if method == SLIDING and not form & SETS and work.kernel.constants.moments.sifts:
        in_form(method, form | COUNTED | SIFTED, work)
    elif work.kernel.constants.moments.counted:
        in_form(method, form | COUNTED, work)
    else:
        in_form(method, form, work)


cdef inline void by_method(Method method, const Sampling* work) noexcept nogil:
    cdef const MomentsConstants* asked = &work.kernel.constants.moments
    if asked.precise and asked.merges:
        with_counts(method, PRECISE | SETS, work)
    elif asked.precise:
        with_counts(method, PRECISE, work)
    elif asked.merges:
        with_counts(method, SETS, work)
    else:
        with_counts(method, 0, work)


cdef void direct(const Sampling* work) noexcept nogil:
    """Vectors of neighbouring windows. It reads every tap of every window."""
    by_method(DIRECT, work)


cdef void along(const Sampling* work) noexcept nogil:
    """One window at a time, for long windows along the rows."""
    by_method(ALONG, work)


cdef void sliding(const Sampling* work) noexcept nogil:
    """Vectors of neighbouring windows, which share their taps with those in the rows below."""
    by_method(SLIDING, work)


# ---- What brings cells into the layout and the form that those kernels take.

cdef void transposing(const Sampling* given, Real* lane) noexcept nogil:
    """Copies floats whose neighbours in memory lie in the next row of the source."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(lane), row, at, rows_done = 0, done, i
    cdef Vec[Real] square[<int>MOST_LANES]
    cdef char* source = work.sources[0].data
    if min(work.rows, work.length) < full:
        for row in range(work.rows):
            for at in range(work.length):
                write(
                    <Real*>row_at(work.targets[0], 0, row) + at,
                    read(<Real*>(source + at * work.window_step) + row)
                )
        return
    while rows_done < work.rows:
        row, done = min(rows_done, work.rows - full), 0
        while done < work.length:
            at = min(done, work.length - full)
            for i in range(full):
                lane = <Real*>(source + (at + i) * work.window_step) + row
                prefetch(<char*>lane + TRANSPOSED_AHEAD)
                square[i] = load(lane)
            transpose(lane, square)
            for i in range(full):
                lane = <Real*>row_at(work.targets[0], 0, row + i) + at
                prefetch(<char*>lane + TRANSPOSED_AHEAD)
                store(lane, square[i])
            done = at + full
        rows_done = row + full


cdef inline bint has_absent_places(const Series* work) noexcept nogil:
    return work.length < work.outputs + work.size - 1


cdef inline void copy_with_gaps(const Series* work, Real* line) noexcept nogil:
    """All of a series' places. NaN marks the missing ones, and an infinity any other NaN."""
    cdef Vec[Real] own, for_nan = splat(<Real>INFINITY)
    cdef Py_ssize_t place, at = 0
    for place in range(work.before):
        line[place] = NAN
    memcpy(line + work.before, work.cells, work.length * sizeof(Real))
    while at < work.length and not work.kernel.constants.moments.sifts:
        own = load(line + work.before + at)
        store(line + work.before + at, select(own == own, own, for_nan))
        at += lanes(line)
    for place in range(work.before + work.length, work.outputs + work.size - 1):
        line[place] = NAN


cdef inline Sampling sampling_of(
    Block source, Py_ssize_t window_step, Block target, Py_ssize_t rows, Py_ssize_t length
) noexcept nogil:
    cdef Sampling part
    part.sources[0], part.targets[0], part.window_step = source, target, window_step
    part.rows, part.length = rows, length
    return part


cdef inline void directly(const Series* work, const Kernel* kernel, Real* lane) noexcept nogil:
    cdef Py_ssize_t offsets[<int>MOST_TAPS_UNSHARED]
    cdef Py_ssize_t tap
    cdef Sampling part = sampling_of(
        block(<char*>work.cells, 0, 0), 0, block(work.target, 0, 0), 1, work.outputs
    )
    for tap in range(work.size):
        offsets[tap] = tap * sizeof(Real)
    part.kernel, part.run, part.offsets, part.watch = kernel, work.size, offsets, work.watch
    direct(&part)


cdef inline void in_segments(const Series* work, const Kernel* kernel, Real* lane) noexcept nogil:
    """Cuts a series into a segment for each lane, and lets `sliding` go down those.

    The spare memory has sliding's own, and then room for the segments' cells twice.
    """
    cdef Py_ssize_t size = work.size, item = sizeof(Real), segments = SLIDING_LANES
    # Each segment also reads a window's length before its first result.
    while segments > lanes(lane) and work.outputs < segments * size:
        segments //= 2
    cdef Py_ssize_t step = work.outputs // segments, pitch = segments * item
    # Neighbouring segments overlap, so that all are equally long.
    cdef Py_ssize_t outputs = work.outputs - (segments - 1) * step
    cdef char* turned = work.spare + size * sizeof(Moments) * (SLIDING_LANES // full_vector())
    cdef char* made = turned + (outputs + size) * pitch
    cdef char* cells = <char*>work.cells
    if has_absent_places(work):
        cells = made
        copy_with_gaps(work, <Real*>cells)
    cdef Sampling part = sampling_of(
        block(cells, 0, 0), step * item, block(turned, pitch, 0), outputs + size - 1, segments
    )
    transposing(&part, lane)
    part = sampling_of(block(turned, pitch, 0), 0, block(made, pitch, 0), outputs, segments)
    part.kernel, part.run, part.offsets = kernel, size, &pitch
    part.spare, part.watch = work.spare, work.watch
    sliding(&part)
    part = sampling_of(
        block(made, 0, 0), pitch, block(work.target, step * item, 0), segments, outputs
    )
    transposing(&part, lane)


cdef void of_series(const Series* work, Real* lane) noexcept nogil:
    cdef Kernel kernel = work.kernel[0]
    cdef MomentsConstants* asked = &kernel.constants.moments
    asked.counted = asked.sifts = asked.sifts or has_absent_places(work)
    if asked.counted or work.size > MOST_TAPS_UNSHARED:
        in_segments(work, &kernel, lane)
    else:
        directly(work, &kernel, lane)


cdef void split(const Kernel* kernel, const Row* row, Long* source) noexcept nogil:
    """A row kernel from 64-bit integers to their moments. No double holds them, but two do."""
    cdef Py_ssize_t at = 0, used
    cdef Vec[Long] cells, low
    cdef Moments made
    while at < row.length:
        used = min(full_vector(), row.length - at)
        cells = load_as(source, <Long*>row.sources[0] + at, used)
        low = cells & <Long>0xffffffffU
        made.mean, made.residue = converted(<double*>NULL, cells - low), splat(0.0)
        move_mean(PRECISE, &made, converted(<double*>NULL, low), splat(1.0))
        store_as(<double*>row.targets[0] + at, made.mean, used)
        store_as(<double*>row.targets[1] + at, splat(0.0), used)
        store_as(<double*>row.targets[2] + at, made.residue, used)
        at += used


KERNELS["moments"] = {
    "moments direct": <size_t>&direct,
    "moments along": <size_t>&along,
    "moments sliding": <size_t>&sliding,
    "moments series float32": <size_t>of_series[float],
    "moments series float64": <size_t>of_series[double],
    "transpose float32": <size_t>transposing[float],
    "transpose float64": <size_t>transposing[double],
    "split int64": <size_t>split[int64_t],
    "split uint64": <size_t>split[uint64_t],
}
