"""The 3x3 window at stride 1, straight from the input with no buffer between its two axes.

It walks down each column of vectors, so that a row's result stays in a register for the
three windows that hold it.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Rows, copy_work, row_at
from acl_ops._backends.cpu.kernels.constants cimport Kernel
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch
from acl_ops._backends.cpu.kernels.reductions cimport Lane, Max, Min, Reducer, Sum, join3
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Vec, first_lanes, lanes, load, misalignment_for, select, splat, store
)


cdef inline void walk_down(
    Reducer* how, Lane* lane, const Kernel* kernel, const Rows* work, Py_ssize_t plane,
    Py_ssize_t at, bint at_edge, Lookahead* reading, Lookahead* writing
) noexcept nogil:
    cdef Vec[Lane] filler = load(<Lane*>kernel.constants.square.filler)
    cdef Vec[Lane] above = filler, centre, below
    cdef Py_ssize_t step = work.step, pitch = work.sources[1].row, down = work.targets[0].row
    cdef Py_ssize_t rows = work.rows, size = sizeof(Lane), _pair
    cdef bint divides = kernel.constants.square.divides
    cdef Lane divisor = <Lane>kernel.constants.square.divisor
    cdef Mask[Lane] no_left = first_lanes(lane, max(step - at, 0) // size)
    cdef Mask[Lane] has_right = first_lanes(lane, min((work.size - step - at) // size, lanes(lane)))
    cdef char* source = row_at(work.sources[1], plane, 0) + at
    cdef char* target = row_at(work.targets[0], plane, 0) + at
    if work.sources[0].data:
        above = across(how, lane, source - pitch, step, at_edge, no_left, has_right, filler)
    centre = across(how, lane, source, step, at_edge, no_left, has_right, filler)
    rows -= not work.sources[2].data
    # Two rows a turn, so that the three results need not move between registers.
    for _pair in range(rows >> 1):
        if reading.pace:
            fetch(reading, 2 * VECTOR_BYTES)
            fetch(writing, 2 * VECTOR_BYTES)
        below = across(how, lane, source + pitch, step, at_edge, no_left, has_right, filler)
        finish(how, <Lane*>target, join3(how, lane, above, centre, below), divides, divisor)
        source, above = source + 2 * pitch, below
        below = across(how, lane, source, step, at_edge, no_left, has_right, filler)
        target += down
        finish(how, <Lane*>target, join3(how, lane, centre, above, below), divides, divisor)
        target, centre = target + down, below
    if rows & 1:
        below = across(how, lane, source + pitch, step, at_edge, no_left, has_right, filler)
        finish(how, <Lane*>target, join3(how, lane, above, centre, below), divides, divisor)
        above, centre, target = centre, below, target + down
    if not work.sources[2].data:
        finish(how, <Lane*>target, join3(how, lane, above, centre, filler), divides, divisor)


cdef inline void finish(
    Reducer* how, Lane* target, Vec[Lane] total, bint divides, Lane divisor
) noexcept nogil:
    if Reducer is Sum:
        if divides:
            total = total / splat(divisor)
    store(target, total)


cdef inline Vec[Lane] across(
    Reducer* how, Lane* lane, char* source, Py_ssize_t step, bint at_edge, Mask[Lane] no_left,
    Mask[Lane] has_right, Vec[Lane] filler
) noexcept nogil:
    cdef Vec[Lane] left = load(<Lane*>(source - step)), right = load(<Lane*>(source + step))
    if at_edge:
        left, right = select(no_left, filler, left), select(has_right, right, filler)
    return join3(how, lane, left, load(<Lane*>source), right)


cdef void square(const Kernel* kernel, const Rows* given, Reducer* how, Lane* lane) noexcept nogil:
    """Reduce sources[1], whose rows are whole and at least a vector long.

    The data of sources[0] and [2] is NULL where there is no row above or below. A pixel
    has `step` bytes, at most a vector, and that much is read on both sides of each row.
    """
    cdef Rows work
    copy_work(&work, given, 1, 3)
    cdef Lookahead reading = work.ahead[0], writing = work.ahead[1]
    cdef Py_ssize_t last = work.size - VECTOR_BYTES, plane, at, following
    cdef size_t misalignment = misalignment_for(work.size)
    for plane in range(work.planes):
        at = 0
        following = VECTOR_BYTES - (<size_t>row_at(work.targets[0], plane, 0) & misalignment)
        while at < work.size:
            if at < work.step or at + work.step > last:
                walk_down(how, lane, kernel, &work, plane, min(at, last), True, &reading, &writing)
            else:
                walk_down(how, lane, kernel, &work, plane, at, False, &reading, &writing)
            at, following = following, following + VECTOR_BYTES


KERNELS = {}


cdef enter(str name, Reducer* how, Lane* lane):
    cdef void (*typed)(const Kernel*, const Rows*, Reducer*, Lane*) noexcept nogil
    typed = square
    KERNELS["square " + name] = <size_t>typed


cdef enter_extremes(str name, Lane* lane):
    enter("max " + name, <Max*>NULL, lane)
    enter("min " + name, <Min*>NULL, lane)


enter_extremes("uint8", <uint8_t*>NULL)
enter_extremes("int8", <int8_t*>NULL)
enter_extremes("uint16", <uint16_t*>NULL)
enter_extremes("int16", <int16_t*>NULL)
enter_extremes("int32", <int32_t*>NULL)
enter_extremes("float32", <float*>NULL)
enter_extremes("float64", <double*>NULL)
enter("sum float32", <Sum*>NULL, <float*>NULL)
enter("sum float64", <Sum*>NULL, <double*>NULL)
