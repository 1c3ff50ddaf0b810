"""Sums by fixed weights over any set of taps.

A kernel makes a *strip* of vectors at once, which lie a `step` apart: down the rows, or along one.
Taps that also lie that step apart form a *run*, whose loads serve several of those vectors.

A Sampling's `offsets` hold each run's first tap and then its length. A length of 0 ends a block
of terms, whose sum is then set aside so that rounding errors do not pile up.
"""

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, lanes, load, multiply_add, splat, store, store_as
)
from acl_ops._backends.cpu.kernels.watch cimport stops_before
from acl_ops._backends.cpu.records.constants cimport LONGEST_RUN, STRIP_VECTORS, TERMS_IN_TURN


cdef inline void add_run(
    int count, int length, void* strip, const char* cells, Py_ssize_t step, Real* weights
) noexcept nogil:
    cdef Vec[Real]* sums = <Vec[Real]*>strip
    cdef Vec[Real] factors[LONGEST_RUN]
    cdef Vec[Real] loaded
    cdef int place, tap
    for tap in range(length):
        factors[tap] = splat(weights[tap])
    for place in range(count + length - 1):
        loaded = load(<Real*>(cells + place * step))
        for tap in range(length):
            if 0 <= place - tap < count:
                sums[place - tap] = multiply_add(factors[tap], loaded, sums[place - tap])


cdef inline void move_sums(int count, void* source, void* target, Real* lane) noexcept nogil:
    """Add some sums to others, and start the first again from zero."""
    cdef int i
    for i in range(count):
        (<Vec[Real]*>target)[i] = (<Vec[Real]*>target)[i] + (<Vec[Real]*>source)[i]
        (<Vec[Real]*>source)[i] = splat(<Real>0)


cdef inline void weigh_strip(
    int count, const Sampling* work, const char* source, Py_ssize_t step, Real* target,
    Py_ssize_t target_step, Py_ssize_t stored
) noexcept nogil:
    """Make `count` vectors, of which `stored` lanes each are results."""
    cdef Vec[Real] sums[STRIP_VECTORS]
    cdef Vec[Real] of_blocks[STRIP_VECTORS]
    cdef Vec[Real] of_many_blocks[STRIP_VECTORS]
    cdef Real* weights = <Real*>work.weights
    cdef Py_ssize_t run, length, blocks = 0
    cdef const char* cells
    cdef int i
    for i in range(count):
        sums[i] = splat(<Real>0)
    for run in range(0, work.taps, 2):
        cells, length = source + work.offsets[run], work.offsets[run + 1]
        if length == 1:
            add_run(count, 1, sums, cells, step, weights)
        elif length == LONGEST_RUN:
            add_run(count, LONGEST_RUN, sums, cells, step, weights)
        elif length == 3:
            add_run(count, 3, sums, cells, step, weights)
        elif length == 2:
            add_run(count, 2, sums, cells, step, weights)
        else:
            if not blocks:
                for i in range(count):
                    of_blocks[i] = of_many_blocks[i] = splat(<Real>0)
            move_sums(count, sums, of_blocks, target)
            blocks += 1
            if blocks % TERMS_IN_TURN == 0:
                move_sums(count, of_blocks, of_many_blocks, target)
        weights += length
    if blocks:
        move_sums(count, of_blocks, sums, target)
        move_sums(count, of_many_blocks, sums, target)
    for i in range(count):
        store_as(<Real*>(<char*>target + i * target_step), sums[i], stored)


cdef inline Py_ssize_t last_if_late(
    Py_ssize_t first, Py_ssize_t size, Py_ssize_t length
) noexcept nogil:
    """Where a part begins. The last goes back over some results, so that it is whole."""
    return max(min(first, length - size), 0)


cdef void weigh_down(const Sampling* given, Real* target) noexcept nogil:
    """For at least a strip of rows. Only a row that is shorter than a vector is read beyond."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(target), row = 0, at, unwatched = 0
    cdef Py_ssize_t stored = min(full, work.length)
    cdef Real* source
    while row < work.rows:
        row = last_if_late(row, STRIP_VECTORS, work.rows)
        source = <Real*>row_at(work.sources[0], 0, row)
        target = <Real*>row_at(work.targets[0], 0, row)
        at = 0
        while at < work.length:
            if stops_before(work.watch, work.taps, &unwatched):
                return
            at = last_if_late(at, full, work.length)
            weigh_strip(
                STRIP_VECTORS, &work, <char*>(source + at), work.sources[0].row, target + at,
                work.targets[0].row, stored
            )
            at += full
        row += STRIP_VECTORS


cdef inline void weigh_rows(int count, const Sampling* given, Real* target) noexcept nogil:
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(target), row, at, unwatched = 0
    cdef Py_ssize_t stored = full if count > 1 else min(full, work.length)
    cdef Real* source
    for row in range(work.rows):
        source = <Real*>row_at(work.sources[0], 0, row)
        target = <Real*>row_at(work.targets[0], 0, row)
        at = 0
        while at < work.length:
            if stops_before(work.watch, work.taps, &unwatched):
                return
            at = last_if_late(at, count * full, work.length)
            weigh_strip(
                count, &work, <char*>(source + at), VECTOR_BYTES, target + at, VECTOR_BYTES, stored
            )
            at += count * full


cdef void weigh_along(const Sampling* work, Real* target) noexcept nogil:
    """For rows of any length."""
    if work.length >= STRIP_VECTORS * lanes(target):
        weigh_rows(STRIP_VECTORS, work, target)
    else:
        weigh_rows(1, work, target)


KERNELS["filters"] = {
    "weigh_down float32": <size_t>weigh_down[float],
    "weigh_down float64": <size_t>weigh_down[double],
    "weigh_along float32": <size_t>weigh_along[float],
    "weigh_along float64": <size_t>weigh_along[double],
}
