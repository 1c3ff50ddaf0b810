"""Sums and means of a window that moves along a Series, in one pass.

A window is so many *blocks* of as many cells as a vector has lanes, and then a *rest* of one cell
or more. The next vector of windows has the same blocks but for its first and its last, so no sum
has to cross lanes. A *gap* is an absent place, or a NaN that is omitted, and counts as -1.

A ring holds the sums of the latest blocks. Each time it is full they are added up backwards, into
*heads*, and the blocks that follow are added forwards, into a *tail*. A window is a head, a tail
and its rest. No cell is ever taken out of a sum, so a huge one reaches no other window.
"""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from acl_ops._backends.cpu.kernels.calls cimport Series
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    Real, Vec, any_of, bits_as, lanes, load, load_as, or_zero, read, rounder, select, splat, store,
    store_as, unless
)
from acl_ops._backends.cpu.records.constants cimport WIDEST_VECTOR, MovingConstants


cdef enum:
    # So many blocks are added in turn, which loses a bit or two. Such sums are compensated.
    UNSETTLED_BLOCKS = 16
    # A window of up to so many cells is quicker as one rest, with no blocks.
    LONGEST_REST = 14
    # So many vectors of such windows share a loop over their cells.
    SHORT_VECTORS = 4
    # So many cells are copied at a time. With their gaps they take a small part of L1.
    COPIED_CELLS = 512
    # The last vectors of windows reach less far than this beyond those.
    COPIED_BEYOND = WIDEST_VECTOR


# A long sum in each lane, which is that of the first two.
cdef struct Carry:
    Vec[double] settled
    Vec[double] recent
    Vec[double] lost


ctypedef fused Addend:
    double
    int64_t


# What moves along a row.
cdef struct Mover:
    MovingConstants asked
    Py_ssize_t size
    Py_ssize_t blocks
    Py_ssize_t rest
    # For each block, a vector of its sums or heads. Then one of its gaps, for each.
    double* ring
    # The place in the ring of the next window's first block.
    Py_ssize_t place
    Carry tail
    # The gaps of all the ring's blocks. Whole numbers can be taken out again.
    Vec[int64_t] gaps
    # Whether the cells that were copied last had a NaN to omit.
    bint had_nan


cdef inline Carry no_carry() noexcept nogil:
    cdef Carry carry
    carry.settled = carry.recent = carry.lost = splat(0.0)
    return carry


cdef inline void settle(Carry* carry) noexcept nogil:
    """A step of Kahan's summation. An infinite sum has lost nothing."""
    cdef Vec[double] before = carry.settled, term = carry.recent + carry.lost
    carry.settled, carry.recent = before + term, splat(0.0)
    carry.lost = or_zero(carry.settled - carry.settled == 0.0, term - (carry.settled - before))


cdef inline Vec[Addend] leading(const Addend* cells, Py_ssize_t rest, Addend* block) noexcept nogil:
    """The sums of a window's rest from each of a vector's cells on. It stores those of a block."""
    cdef Vec[Addend] of_block = load(cells), of_rest = of_block
    cdef Py_ssize_t tap
    for tap in range(1, lanes(block)):
        of_block = of_block + load(cells + tap)
        if tap < rest:
            of_rest = of_block
    store(block, of_block)
    return of_rest


cdef inline void make_heads(double* ring, Py_ssize_t blocks) noexcept nogil:
    """Two at a time, so that each pair waits for one addition."""
    cdef Py_ssize_t full = lanes(ring)
    cdef double* pair = ring + blocks * full
    cdef double* last
    cdef Carry head = no_carry()
    cdef Vec[double] later, total = splat(0.0)
    while True:
        last = pair - min(blocks // 2, <Py_ssize_t>UNSETTLED_BLOCKS) * 2 * full
        while pair > last:
            pair -= 2 * full
            later = load(pair + full)
            store(pair + full, later + total)
            head.recent = head.recent + (load(pair) + later)
            total = head.settled + head.recent
            store(pair, total)
        if blocks <= 2 * UNSETTLED_BLOCKS + 1:
            break
        blocks -= 2 * UNSETTLED_BLOCKS
        settle(&head)
    if pair > ring:
        store(ring, load(ring) + total)


cdef inline void store_results(
    bint counts, const Mover* mover, Vec[double] made, Vec[int64_t] gaps, Real* target
) noexcept nogil:
    """Of a vector of windows, from their sums. Only if it `counts` are there gaps."""
    cdef Vec[double] count = splat(<double>mover.size), lift = splat(rounder(<double*>NULL))
    cdef Vec[int64_t] lifted
    if counts:
        lifted = bits_as(<int64_t*>NULL, count + lift) + gaps
        count = bits_as(<double*>NULL, lifted) - lift
    if mover.asked.divides:
        made = made / count
    if counts:
        made = select(count < mover.asked.least, splat(<double>NAN), made)
    store_as(target, made, lanes(<double*>NULL))


cdef inline void fetch_next(const Real* source, Real* target) noexcept nogil:
    prefetch(source + <int>COPIED_CELLS)
    prefetch(<char*>target + FETCH_DISTANCE)


cdef inline void sum_short(const Addend* cells, Py_ssize_t size, Vec[Addend]* sums) noexcept nogil:
    cdef Py_ssize_t tap, v
    for v in range(<int>SHORT_VECTORS):
        sums[v] = load(cells + v * lanes(<double*>NULL))
    for tap in range(1, size):
        for v in range(<int>SHORT_VECTORS):
            sums[v] = sums[v] + load(cells + v * lanes(<double*>NULL) + tap)


cdef inline void move_short(
    bint counts, const Mover* given, const double* cells, const int64_t* gaps, const Real* source,
    Real* target, Py_ssize_t length
) noexcept nogil:
    """As `move_long`, for windows with no blocks."""
    cdef Py_ssize_t full = lanes(<double*>NULL), at = 0, v
    cdef Mover mover = given[0]
    cdef Vec[double] sums[<int>SHORT_VECTORS]
    cdef Vec[int64_t] missing[<int>SHORT_VECTORS]
    while at < length:
        sum_short(cells + at, mover.size, <Vec[double]*><void*>sums)
        if counts:
            sum_short(gaps + at, mover.size, <Vec[int64_t]*><void*>missing)
        for v in range(<int>SHORT_VECTORS):
            fetch_next(source + at, target + at)
            store_results(counts, &mover, sums[v], missing[v], target + at)
            at += full


cdef inline void move_long(
    bint counts, Mover* given, const double* cells, const int64_t* gaps, const Real* source,
    Real* target, Py_ssize_t length
) noexcept nogil:
    """Make the results whose rests begin at so many cells, and fetch the source's next cells."""
    cdef Py_ssize_t full = lanes(<double*>NULL), at = 0, steps, stop
    cdef Mover mover = given[0]
    cdef Py_ssize_t to_gaps = mover.blocks * full
    cdef Vec[double] made
    cdef Vec[int64_t] all_gaps = mover.gaps
    cdef int64_t* first_gaps
    cdef double* first
    while at < length:
        steps = min(
            (length - at) // full, mover.blocks - mover.place,
            UNSETTLED_BLOCKS - mover.place % UNSETTLED_BLOCKS
        )
        first, stop = mover.ring + mover.place * full, at + steps * full
        while at < stop:
            fetch_next(source + at, target + at)
            made = load(first) + (mover.tail.settled + mover.tail.recent)
            made = made + leading(cells + at, mover.rest, first)
            mover.tail.recent = mover.tail.recent + load(first)
            if counts:
                first_gaps = <int64_t*>first + to_gaps
                all_gaps, mover.gaps = mover.gaps, mover.gaps - load(first_gaps)
                all_gaps = all_gaps + leading(gaps + at, mover.rest, first_gaps)
                mover.gaps = mover.gaps + load(first_gaps)
            store_results(counts, &mover, made, all_gaps, target + at)
            first, at = first + full, at + full
        mover.place += steps
        if mover.place == mover.blocks:
            make_heads(mover.ring, mover.blocks)
            mover.place, mover.tail = 0, no_carry()
        elif mover.place % UNSETTLED_BLOCKS == 0:
            settle(&mover.tail)
    given[0] = mover


cdef inline bint copy_cells(
    bint sifts, const Real* source, Py_ssize_t length, double* cells, int64_t* gaps
) noexcept nogil:
    """Returns whether there is a NaN. If it `sifts`, each becomes a zero, and it lists the gaps."""
    cdef Py_ssize_t full = lanes(cells), at = 0, _half
    cdef Vec[int64_t] gap, found = splat(<int64_t>0)
    cdef Vec[double] own
    while at + 2 * full <= length:
        for _half in range(2):
            own = load_as(cells, source + at, full)
            gap = bits_as(gaps, or_zero(own != own, bits_as(cells, splat(<int64_t>-1))))
            store(cells + at, unless(own != own, own) if sifts else own)
            if sifts:
                store(gaps + at, gap)
            found, at = found | gap, at + full
    cdef bint has_nan = any_of(found < <int64_t>0), is_nan
    for at in range(at, length):
        cells[at] = read(source + at)
        is_nan = cells[at] != cells[at]
        has_nan |= is_nan
        if sifts:
            cells[at], gaps[at] = 0 if is_nan else cells[at], -is_nan
    return has_nan


cdef inline bint copy_places(
    const Series* work, Mover* mover, const Real* source, Py_ssize_t first, Py_ssize_t length,
    double* cells, int64_t* gaps
) noexcept nogil:
    """Copy so many places. Returns whether they or the ring have gaps, and then lists theirs.

    `source` is where the first would be. Places beyond the last window become zeros.
    """
    cdef Py_ssize_t start = min(max(work.before - first, 0), length), place
    cdef Py_ssize_t stop = min(max(work.before + work.length - first, start), length)
    cdef Py_ssize_t end = max(min(work.outputs + work.size - 1 - first, length), stop)
    cdef bint counts = start > 0 or stop < end or any_of(mover.gaps < <int64_t>0)
    # Most series have gaps throughout, or none.
    cdef bint sifts = mover.asked.omit_nan and (counts or mover.had_nan)
    if not sifts:
        sifts = copy_cells(False, source + start, stop - start, cells + start, gaps)
        sifts = sifts and mover.asked.omit_nan
    if sifts:
        mover.had_nan = copy_cells(True, source + start, stop - start, cells + start, gaps + start)
    elif counts:
        memset(gaps, 0, length * sizeof(int64_t))
    for place in range(start):
        cells[place], gaps[place] = 0, -1
    for place in range(stop, length):
        cells[place], gaps[place] = 0, -(place < end)
    return counts or mover.had_nan


cdef inline Py_ssize_t next_stop(
    const Series* work, Py_ssize_t first, Py_ssize_t in_blocks, Py_ssize_t unit
) noexcept nogil:
    """The end of the next places to copy, which is a multiple of the unit.

    It sets those apart whose windows have absent places, since to count takes twice as long.
    """
    cdef Py_ssize_t stop = min(first + COPIED_CELLS, in_blocks + work.outputs)
    cdef Py_ssize_t first_whole = work.before + in_blocks + unit
    cdef Py_ssize_t last_whole = work.before + work.length - LONGEST_REST - unit
    if work.before and first < first_whole:
        stop = min(stop, first_whole)
    elif work.before + work.length < work.outputs + work.size - 1 and first < last_whole:
        stop = min(stop, last_whole)
    return (stop + unit - 1) // unit * unit


cdef void moving(const Series* work, Real* source) noexcept nogil:
    cdef double cells[COPIED_CELLS + COPIED_BEYOND]
    cdef int64_t gaps[COPIED_CELLS + COPIED_BEYOND]
    cdef Real in_part[<int>COPIED_CELLS]
    cdef Py_ssize_t full = lanes(&cells[0]), first = 0, length, output, skipped
    cdef Real* target
    cdef bint counts
    cdef Mover mover
    mover.asked, mover.size = work.kernel.constants.moving, work.size
    mover.blocks = (work.size - 1) // full if work.size > LONGEST_REST else 0
    cdef Py_ssize_t in_blocks = mover.blocks * full
    mover.rest, mover.ring = work.size - in_blocks, <double*>work.spare
    mover.place, mover.tail, mover.gaps = 0, no_carry(), splat(<int64_t>0)
    mover.had_nan = False
    memset(mover.ring, 0, 2 * in_blocks * sizeof(double))
    while first < in_blocks + work.outputs:
        length = next_stop(work, first, in_blocks, full * (1 if in_blocks else SHORT_VECTORS))
        length, source = length - first, <Real*>work.cells + (first - work.before)
        counts = copy_places(work, &mover, source, first, length + LONGEST_REST, cells, gaps)
        # The first blocks only fill the ring, and the last vectors may overhang.
        output = first - in_blocks
        target = <Real*>work.target + output
        if output < 0 or output + length > work.outputs:
            target = in_part
        if counts and in_blocks:
            move_long(True, &mover, cells, gaps, source, target, length)
        elif in_blocks:
            move_long(False, &mover, cells, gaps, source, target, length)
        elif counts:
            move_short(True, &mover, cells, gaps, source, target, length)
        else:
            move_short(False, &mover, cells, gaps, source, target, length)
        if target == in_part and output + length > 0:
            skipped = max(-output, 0)
            memcpy(
                <Real*>work.target + output + skipped, target + skipped,
                (min(length, work.outputs - output) - skipped) * sizeof(Real)
            )
        first += length


KERNELS["moving"] = {
    "moving float32": <size_t>moving[float],
    "moving float64": <size_t>moving[double],
}
