"""Sums and means of a window that moves along each row, in one pass. It makes a Sampling.

A window has `run` cells, which are floats and neighbours in memory. It is so many *blocks* of as
many cells as a vector has lanes, and then a *rest* of one cell or more. The next vector of windows
has the same blocks but for its first and its last, so no sum has to cross lanes.

A ring holds the sums of the latest blocks. Each time it is full they are added up backwards, into
*heads*, and the blocks that follow are added forwards, into a *tail*. A window is a head, a tail
and its rest. No cell is ever taken out of a sum, so a huge one reaches no other window.
"""

from libc.math cimport NAN
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    Real, Vec, any_of, lanes, load, load_as, or_zero, select, splat, store, store_as, with_nans_of
)
from acl_ops._backends.cpu.records.constants cimport WIDEST_VECTOR, MovingConstants


cdef enum:
    # So many blocks are added in turn, which loses a bit or two. Such sums are compensated.
    UNSETTLED_BLOCKS = 16
    # A window of up to so many cells is quicker as one rest, with no blocks.
    LONGEST_REST = 10
    # So many cells are copied at a time. With their gaps they take a small part of L1.
    COPIED_CELLS = 512


# A long sum in each lane, which is that of the first two.
cdef struct Carry:
    Vec[double] settled
    Vec[double] recent
    Vec[double] lost


# The sums that begin at each of a vector's cells: as long as a window's rest, and as a block.
cdef struct Leading:
    Vec[double] rest
    Vec[double] block


# What moves along a row.
cdef struct Mover:
    MovingConstants asked
    Py_ssize_t size
    Py_ssize_t blocks
    Py_ssize_t rest
    # For each block, a vector of its sums or heads, and one of its gaps.
    double* ring
    # The place in the ring of the next window's first block.
    Py_ssize_t place
    Carry tail
    # The gaps of all the ring's blocks. Whole numbers can be taken out again.
    Vec[double] gaps


cdef inline Carry no_carry() noexcept nogil:
    cdef Carry carry
    carry.settled = carry.recent = carry.lost = splat(0.0)
    return carry


cdef inline void carry_on(Carry* carry, Vec[double] block, size_t place) noexcept nogil:
    """Kahan's summation, of several blocks at a time. An infinite sum has lost nothing."""
    cdef Vec[double] before, term
    carry.recent = carry.recent + block
    if (place + 1) % UNSETTLED_BLOCKS == 0:
        before, term = carry.settled, carry.recent + carry.lost
        carry.settled, carry.recent = before + term, splat(0.0)
        carry.lost = or_zero(carry.settled - carry.settled == 0.0, term - (carry.settled - before))


cdef inline Leading leading(bint has_blocks, const double* cells, Py_ssize_t rest) noexcept nogil:
    cdef Leading sums
    cdef Py_ssize_t tap
    sums.rest = sums.block = load(cells)
    for tap in range(1, lanes(<double*>NULL) if has_blocks else <Py_ssize_t>LONGEST_REST):
        if not has_blocks and tap == rest:
            break
        sums.block = sums.block + load(cells + tap)
        if tap < rest or not has_blocks:
            sums.rest = sums.block
    return sums


cdef inline void make_heads(double* ring, Py_ssize_t blocks) noexcept nogil:
    """Two at a time, so that each pair waits for one addition."""
    cdef Py_ssize_t step = 2 * lanes(ring), place = blocks
    cdef Carry head = no_carry()
    cdef Vec[double] later, total = splat(0.0)
    while place >= 2:
        place -= 2
        later = load(ring + (place + 1) * step)
        store(ring + (place + 1) * step, later + total)
        carry_on(&head, load(ring + place * step) + later, place // 2)
        total = head.settled + head.recent
        store(ring + place * step, total)
    if place:
        store(ring, load(ring) + total)


cdef inline Vec[double] next_results(
    bint counts, bint has_blocks, Mover* mover, const double* cells, const double* gaps
) noexcept nogil:
    """Those of the windows whose rests begin at these cells. Only if it `counts` are there gaps."""
    cdef double* first = mover.ring + 2 * mover.place * lanes(mover.ring)
    cdef Leading sums = leading(has_blocks, cells, mover.rest), missing
    cdef Vec[double] made = sums.rest, count = splat(<double>mover.size)
    if counts:
        missing = leading(has_blocks, gaps, mover.rest)
        count = (count - mover.gaps) - missing.rest
    if has_blocks:
        made = made + (load(first) + (mover.tail.settled + mover.tail.recent))
        store(first, sums.block)
        carry_on(&mover.tail, sums.block, mover.place)
        if counts:
            mover.gaps = mover.gaps + (missing.block - load(first + lanes(first)))
            store(first + lanes(first), missing.block)
        mover.place += 1
        if mover.place == mover.blocks:
            make_heads(mover.ring, mover.blocks)
            mover.place, mover.tail = 0, no_carry()
    if mover.asked.divides:
        made = made / count
    return select(count < mover.asked.least, splat(<double>NAN), made) if counts else made


cdef inline bint copy_cells(const Real* source, Py_ssize_t length, double* cells) noexcept nogil:
    """Copy so many cells, and add a vector of zeros. Returns whether there is a NaN."""
    cdef Py_ssize_t full = lanes(cells), at = 0
    cdef Vec[double] own = splat(0.0), other, found = own
    while at + 2 * full <= length:
        own, other = load_as(cells, source + at, full), load_as(cells, source + at + full, full)
        store(cells + at, own)
        store(cells + at + full, other)
        found, at = with_nans_of(found, own, other), at + 2 * full
    while at < length:
        own = load_as(cells, source + at, min(full, length - at))
        store(cells + at, own)
        found, at = with_nans_of(found, own, own), at + full
    store(cells + at, splat(0.0))
    return any_of(found != found)


cdef inline void sift_cells(double* cells, Py_ssize_t length, double* gaps) noexcept nogil:
    """Turn each NaN into a zero among the cells, and a one among the gaps."""
    cdef Py_ssize_t at = 0
    cdef Vec[double] own
    while at < length:
        own = load(cells + at)
        store(cells + at, or_zero(own == own, own))
        store(gaps + at, or_zero(own != own, splat(1.0)))
        at += lanes(cells)


cdef inline void move_on(
    bint counts, bint has_blocks, Mover* given, const double* cells, const double* gaps,
    const Real* source, Real* row, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Make those results of a row, and fetch the next cells. Negative ones only fill the ring."""
    cdef Py_ssize_t full = lanes(<double*>NULL), at = first
    cdef Mover mover = given[0]
    cdef Vec[double] made
    while at < min(stop, 0):
        next_results(counts, has_blocks, &mover, cells + at - first, gaps + at - first)
        at += full
    while at + full <= stop:
        prefetch(source + at + COPIED_CELLS)
        prefetch(<char*>(row + at) + FETCH_DISTANCE)
        made = next_results(counts, has_blocks, &mover, cells + at - first, gaps + at - first)
        store_as(row + at, made, full)
        at += full
    if at < stop:
        made = next_results(counts, has_blocks, &mover, cells + at - first, gaps + at - first)
        store_as(row + at, made, stop - at)
    given[0] = mover


cdef void moving(const Sampling* work, Real* source) noexcept nogil:
    cdef double cells[COPIED_CELLS + WIDEST_VECTOR]
    cdef double gaps[COPIED_CELLS + WIDEST_VECTOR]
    cdef Py_ssize_t full = lanes(&cells[0]), row, first, stop, length
    cdef bint counts
    cdef Real* target
    cdef Mover mover
    mover.asked, mover.size = work.kernel.constants.moving, work.run
    mover.blocks = (work.run - 1) // full if work.run > LONGEST_REST else 0
    cdef Py_ssize_t before_rest = mover.blocks * full
    mover.rest, mover.ring = work.run - before_rest, <double*>work.spare
    for row in range(work.rows):
        source = <Real*>row_at(work.sources[0], 0, row) + before_rest
        target = <Real*>row_at(work.targets[0], 0, row)
        memset(mover.ring, 0, 2 * before_rest * sizeof(double))
        mover.place, mover.tail, mover.gaps = 0, no_carry(), splat(0.0)
        first = -before_rest
        while first < work.length:
            stop = min(first + COPIED_CELLS, work.length)
            length = min(COPIED_CELLS + LONGEST_REST, work.length + mover.rest - 1 - first)
            counts = copy_cells(source + first, length, cells) and mover.asked.omit_nan
            counts = counts or any_of(mover.gaps > 0.0)
            if counts:
                sift_cells(cells, length + full, gaps)
            if counts and mover.blocks:
                move_on(True, True, &mover, cells, gaps, source, target, first, stop)
            elif counts:
                move_on(True, False, &mover, cells, gaps, source, target, first, stop)
            elif mover.blocks:
                move_on(False, True, &mover, cells, gaps, source, target, first, stop)
            else:
                move_on(False, False, &mover, cells, gaps, source, target, first, stop)
            first = stop


KERNELS["moving"] = {
    "moving float32": <size_t>moving[float],
    "moving float64": <size_t>moving[double],
}
