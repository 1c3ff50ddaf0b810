"""Sums and means of a long window that moves along each row, in one pass. It makes a Sampling.

A window has `run` cells, which are floats and neighbours in memory. A *stretch* of windows all hold
the last cell of its first. Each is a *head*, which ends before that cell, and a *tail* from it on.
Heads are added up backwards, and tails forwards. No cell is ever taken out of a sum, so a huge one
reaches no other window. In the spare memory, their counts follow each vector of heads.
"""

from libc.math cimport NAN

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    Real, Vec, first_lane, first_lanes, lanes, last_in_all, load, load_as, or_zero, remaining_sums,
    running_sums, select, splat, store, store_as
)
from acl_ops._backends.cpu.records.constants cimport MovingConstants


cdef enum:
    # So many vectors are added in turn, which loses a bit or two. Such sums are compensated.
    UNSETTLED_VECTORS = 8


# Of some cells, in each lane.
cdef struct Counted:
    Vec[double] total
    Vec[double] count


# What the vectors so far add up to, in all lanes. Their total is that of the first two.
cdef struct Carry:
    Vec[double] settled
    Vec[double] recent
    Vec[double] lost
    Vec[double] count
    unsigned vectors


cdef inline Carry no_carry() noexcept nogil:
    cdef Carry carry
    carry.settled = carry.recent = carry.lost = carry.count = splat(0.0)
    carry.vectors = 0
    return carry


cdef inline void settle(Carry* carry) noexcept nogil:
    """Kahan's summation. An infinite sum has lost nothing."""
    cdef Vec[double] before = carry.settled, term = carry.recent + carry.lost
    carry.settled, carry.recent = before + term, splat(0.0)
    carry.lost = or_zero(carry.settled - carry.settled == 0.0, term - (carry.settled - before))


cdef inline Vec[double] scanned(bint backwards, Vec[double] v) noexcept nogil:
    return remaining_sums(v) if backwards else running_sums(v)


cdef inline Vec[double] end_of_scan(bint backwards, Vec[double] v) noexcept nogil:
    return splat(first_lane(v)) if backwards else last_in_all(v)


cdef inline Counted scan(
    bint counts, bint backwards, Carry* carry, const Real* source, Py_ssize_t loaded,
    Py_ssize_t used
) noexcept nogil:
    """Go on over the first `used` of the `loaded` cells. Only if it `counts` is NaN left out."""
    cdef double* lane = NULL
    cdef Vec[double] cells = or_zero(first_lanes(lane, used), load_as(lane, source, loaded)), own
    cdef Counted made
    made.count = splat(0.0)
    if counts:
        own = or_zero(first_lanes(lane, used) & (cells == cells), splat(1.0))
        own, cells = scanned(backwards, own), or_zero(cells == cells, cells)
        made.count, carry.count = own + carry.count, carry.count + end_of_scan(backwards, own)
    own = scanned(backwards, cells)
    made.total = own + (carry.settled + carry.recent)
    carry.recent = carry.recent + end_of_scan(backwards, own)
    carry.vectors += 1
    if carry.vectors % UNSETTLED_VECTORS == 0:
        settle(carry)
    return made


cdef inline void finish_windows(
    bint counts, MovingConstants asked, Py_ssize_t size, const double* heads, Counted tails,
    Real* target, Py_ssize_t used
) noexcept nogil:
    cdef Vec[double] made = load(heads) + tails.total
    cdef Vec[double] count = splat(<double>size)
    if counts:
        count = load(heads + lanes(<double*>NULL)) + tails.count
    if asked.divides:
        made = made / count
    if counts:
        made = select(count < asked.least, splat(<double>NAN), made)
    store_as(target, made, used)


cdef inline bint sum_stretch(
    bint counts, MovingConstants asked, Py_ssize_t size, Py_ssize_t windows, double* heads,
    const Real* cells, Real* target
) noexcept nogil:
    """Make so many results, fewer than `size`. Returns whether it may have met a NaN."""
    cdef Py_ssize_t full = lanes(heads), at = (size - 2) // full * full
    cdef Carry head = no_carry(), tail = no_carry()
    # To load part of a vector takes as long as a short stretch, so only a row's last one does.
    cdef Counted made = scan(
        counts, True, &head, cells + at, full if windows >= full else size - 1 - at, size - 1 - at
    )
    cdef double total
    while True:
        store(heads + 2 * at, made.total)
        if counts:
            store(heads + 2 * at + full, made.count)
        if at == 0:
            break
        at -= full
        made = scan(counts, True, &head, cells + at, full, full)

    cells += size - 1
    while at + full <= windows:
        prefetch(<char*>(cells + at) + FETCH_DISTANCE)
        prefetch(<char*>(target + at) + FETCH_DISTANCE)
        made = scan(counts, False, &tail, cells + at, full, full)
        finish_windows(counts, asked, size, heads + 2 * at, made, target + at, full)
        at += full
    if at < windows:
        made = scan(counts, False, &tail, cells + at, windows - at, windows - at)
        finish_windows(counts, asked, size, heads + 2 * at, made, target + at, windows - at)
    if counts:
        return first_lane(head.count + tail.count) < size - 1 + windows
    total = first_lane(head.settled + head.recent + tail.settled + tail.recent)
    return total != total


cdef void moving(const Sampling* work, Real* cells) noexcept nogil:
    """A stretch is taken without counts if the last had no NaN, and again if it proves to have."""
    cdef MovingConstants asked = work.kernel.constants.moving
    cdef double* heads = <double*>work.spare
    cdef Py_ssize_t size = work.run, most = (size - 1) // lanes(heads) * lanes(heads)
    cdef Py_ssize_t row, first, windows
    cdef bint has_nan = False
    cdef Real* target
    for row in range(work.rows):
        first = 0
        while first < work.length:
            cells = <Real*>row_at(work.sources[0], 0, row) + first
            target = <Real*>row_at(work.targets[0], 0, row) + first
            windows = min(most, work.length - first)
            if not has_nan:
                has_nan = sum_stretch(False, asked, size, windows, heads, cells, target)
                has_nan = has_nan and asked.omit_nan
            if has_nan:
                has_nan = sum_stretch(True, asked, size, windows, heads, cells, target)
            first += windows


KERNELS["moving"] = {
    "moving float32": <size_t>moving[float],
    "moving float64": <size_t>moving[double],
}
