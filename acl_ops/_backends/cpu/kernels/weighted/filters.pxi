"""Sums by fixed weights over any set of taps.

A kernel makes a *strip* of vectors at once, which lie a `step` apart: down the rows, or along one.
Taps that also lie that step apart form a *run*, whose loads serve several of those vectors.

A Sampling's `offsets` hold each run's first tap and then its length. A length of -4 stands for four
floats side by side instead. One of 0 ends a block of terms, whose sum is then set aside so that
rounding errors do not pile up.
"""

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.vectors cimport VECTOR_BYTES, Real, Vec, lanes
from acl_ops._backends.cpu.kernels.watch cimport stops_before
from acl_ops._backends.cpu.records.constants cimport LONGEST_RUN, STRIP_VECTORS, TERMS_IN_TURN


cdef extern from "simd/strips.h" namespace "simd" nogil:
    cdef cppclass Strip[T]:
        void clear(int count)
        void add_run(int count, int length, const char* cells, Py_ssize_t step, const T* weights)
        void add_neighbours(int count, const char* cells, Py_ssize_t step, const T* weights)
        void store(int count, T* target, Py_ssize_t step, Py_ssize_t stored)


cdef enum:
    # Blocks' sums are added up in so many levels, which serve 32 ** 5 terms.
    BLOCK_LEVELS = 4


cdef inline void weigh_strip(
    int count, const Sampling* work, const char* source, Py_ssize_t step, Real* target,
    Py_ssize_t target_step, Py_ssize_t stored
) noexcept nogil:
    """Make `count` vectors, of which `stored` lanes each are results."""
    cdef Strip[Real] strip
    cdef Vec[Real] set_aside[BLOCK_LEVELS][<int>STRIP_VECTORS]
    cdef Real* weights = <Real*>work.weights
    cdef Real one = 1
    cdef Py_ssize_t run, length
    cdef size_t blocks = 0, digits
    cdef const char* cells
    cdef int level
    strip.clear(count)
    for run in range(0, work.taps, 2):
        cells, length = source + work.offsets[run], work.offsets[run + 1]
        if length == 1:
            strip.add_run(count, 1, cells, step, weights)
        elif length == LONGEST_RUN:
            strip.add_run(count, LONGEST_RUN, cells, step, weights)
        elif length < 0:
            strip.add_neighbours(count, cells, step, weights)
            length = -length
        elif length == 4:
            strip.add_run(count, 4, cells, step, weights)
        elif length == 3:
            strip.add_run(count, 3, cells, step, weights)
        elif length == 2:
            strip.add_run(count, 2, cells, step, weights)
        else:
            # Each level holds as many sums as its digit of `blocks` says, and a full one carries.
            digits = blocks
            for level in range(BLOCK_LEVELS):
                if digits % TERMS_IN_TURN:
                    strip.add_run(count, 1, <char*>set_aside[level], VECTOR_BYTES, &one)
                if (digits + 1) % TERMS_IN_TURN:
                    strip.store(count, <Real*>set_aside[level], VECTOR_BYTES, lanes(target))
                    break
                digits //= TERMS_IN_TURN
            strip.clear(count)
            blocks += 1
        weights += length
    level = 0
    while blocks:
        if blocks % TERMS_IN_TURN:
            strip.add_run(count, 1, <char*>set_aside[level], VECTOR_BYTES, &one)
        blocks, level = blocks // TERMS_IN_TURN, level + 1
    strip.store(count, target, target_step, stored)


cdef inline Py_ssize_t last_if_late(
    Py_ssize_t first, Py_ssize_t size, Py_ssize_t length
) noexcept nogil:
    """Where a part begins. The last goes back over some results, so that it is whole."""
    return max(min(first, length - size), 0)


cdef inline Py_ssize_t lanes_past_alignment(Real* cells) noexcept nogil:
    return <size_t>cells % VECTOR_BYTES // sizeof(Real)


cdef inline void weigh_columns(int sole_run, const Sampling* given, Real* target) noexcept nogil:
    """Unless `sole_run` is 0, it is the length of the only run, and rows fill a vector."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(target), row = 0, at, unwatched = 0
    cdef Py_ssize_t stored = min(full, work.length)
    cdef Real* source
    cdef Strip[Real] strip
    while row < work.rows:
        row = last_if_late(row, STRIP_VECTORS, work.rows)
        source = <Real*>row_at(work.sources[0], 0, row)
        target = <Real*>row_at(work.targets[0], 0, row)
        at = 0
        while at < work.length:
            at = last_if_late(at, full, work.length)
            if sole_run:
                strip.clear(STRIP_VECTORS)
                strip.add_run(
                    STRIP_VECTORS, sole_run, <char*>(source + at) + work.offsets[0],
                    work.sources[0].row, <Real*>work.weights
                )
                strip.store(STRIP_VECTORS, target + at, work.targets[0].row, full)
            elif stops_before(work.watch, work.taps, &unwatched):
                return
            else:
                weigh_strip(
                    STRIP_VECTORS, &work, <char*>(source + at), work.sources[0].row, target + at,
                    work.targets[0].row, stored
                )
            # Loads far outnumber stores, so it is those that should not cross cache lines.
            at += full if at + full >= work.length else full - lanes_past_alignment(source + at)
        row += STRIP_VECTORS


cdef void weigh_down(const Sampling* work, Real* target) noexcept nogil:
    """For at least a strip of rows. Only a row that is shorter than a vector is read beyond."""
    # To follow the table would take a short filter a third of its time.
    cdef Py_ssize_t sole_run = work.offsets[1] if work.taps == 2 else 0
    if sole_run == 3 and work.length >= lanes(target):
        weigh_columns(3, work, target)
    elif sole_run == 5 and work.length >= lanes(target):
        weigh_columns(5, work, target)
    else:
        weigh_columns(0, work, target)


cdef inline void weigh_rows(int count, const Sampling* given, Real* target) noexcept nogil:
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(target), row, at, unwatched = 0
    cdef Py_ssize_t stored = full if count > 1 else min(full, work.length)
    cdef Py_ssize_t step = work.run_step, made = (count - 1) * step // sizeof(Real) + full
    cdef Real* source
    for row in range(work.rows):
        source = <Real*>row_at(work.sources[0], 0, row)
        target = <Real*>row_at(work.targets[0], 0, row)
        at = 0
        while at < work.length:
            if stops_before(work.watch, work.taps, &unwatched):
                return
            at = last_if_late(at, made, work.length)
            weigh_strip(count, &work, <char*>(source + at), step, target + at, step, stored)
            at += made


cdef void weigh_along(const Sampling* work, Real* target) noexcept nogil:
    """For rows of any length. The step is `run_step`, and may let vectors overlap."""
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
