"""Kernels that reduce the taps of a window. They may read OVERREAD_VECTORS past the last."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Rows, copy_work, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch
from acl_ops._backends.cpu.kernels.reductions cimport (
    Lane, Max, Min, NanMax, NanMin, PairMax, Reducer, Sum, join, join3
)
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Vec, evens, first_lanes, in_order, lanes, load, misalignment_for, odds,
    permute, select, store, store_bytes
)
from acl_ops._backends.cpu.records.constants cimport FOLD_MADE_BYTES, FOLD_SHORT_VECTORS, Kernel

include "registry.pxi"


cdef enum Form:
    ADJACENT
    HALVED
    CROSS


cdef inline Vec[Lane] taps_at(
    Reducer* how, Lane* lane, char* first, char* rest, Py_ssize_t taps, Py_ssize_t step
) noexcept nogil:
    cdef Vec[Lane] total = load(<Lane*>first)
    cdef Py_ssize_t _pair
    if taps % 2 == 0:
        total = join(how, lane, total, load(<Lane*>rest))
        rest += step
    for _pair in range((taps - 1) >> 1):
        total = join3(how, lane, load(<Lane*>rest), load(<Lane*>(rest + step)), total)
        rest += 2 * step
    return total


cdef inline Vec[Lane] halved_at(
    Reducer* how, Lane* lane, char* first, Py_ssize_t taps
) noexcept nogil:
    """Windows of two or three neighbours, at a stride of two."""
    cdef Vec[Lane] a = load(<Lane*>first), b = load(<Lane*>(first + VECTOR_BYTES)), third
    if taps == 2:
        return in_order(join(how, lane, evens(a, b), odds(a, b)))
    third = odds(load(<Lane*>first + 1), load(<Lane*>(first + VECTOR_BYTES) + 1))
    return in_order(join3(how, lane, evens(a, b), odds(a, b), third))


cdef inline Vec[Lane] result_at(
    Reducer* how, Lane* lane, Form form, char** sources, Py_ssize_t at, Py_ssize_t taps,
    Py_ssize_t step
) noexcept nogil:
    cdef Vec[Lane] across
    if form == HALVED:
        return halved_at(how, lane, sources[0] + 2 * at, taps)
    if form == CROSS:
        across = taps_at(how, lane, sources[1] + at - step, sources[1] + at, 3, step)
        return join3(
            how, lane, load(<Lane*>(sources[0] + at)), load(<Lane*>(sources[2] + at)), across
        )
    return taps_at(how, lane, sources[0] + at, sources[1] + at, taps, step)


cdef inline void fill_rows(
    Reducer* how, Lane* lane, Form form, const Rows* work, Py_ssize_t taps, bint narrow
) noexcept nogil:
    """A row ends in a vector that overlaps the one before, unless it is `narrow`er than one."""
    cdef Py_ssize_t size = work.size, last = size - VECTOR_BYTES, step = work.step
    cdef Py_ssize_t plane, _row, at, following
    cdef size_t misalignment = misalignment_for(size)
    cdef Lookahead ahead = work.ahead[0]
    cdef char* sources[3]
    cdef char* target
    for plane in range(work.planes):
        target = row_at(work.targets[0], plane, 0)
        sources[0] = row_at(work.sources[0], plane, 0)
        if form != HALVED:
            sources[1] = row_at(work.sources[1], plane, 0)
        if form == CROSS:
            sources[2] = row_at(work.sources[2], plane, 0)
        for _row in range(work.rows):
            fetch(&ahead, VECTOR_BYTES)
            if narrow:
                store_bytes(<Lane*>target, result_at(how, lane, form, sources, 0, taps, step), size)
            else:
                at, following = 0, VECTOR_BYTES - (<size_t>target & misalignment)
                while at < last:
                    fetch(&ahead, VECTOR_BYTES)
                    store(<Lane*>(target + at), result_at(how, lane, form, sources, at, taps, step))
                    at, following = following, following + VECTOR_BYTES
                store(<Lane*>(target + last), result_at(how, lane, form, sources, last, taps, step))
            target += work.targets[0].row
            sources[0] += work.sources[0].row
            if form != HALVED:
                sources[1] += work.sources[1].row
            if form == CROSS:
                sources[2] += work.sources[2].row
    work.ahead[0] = ahead


cdef void reduce(const Kernel* kernel, const Rows* work, Reducer* how, Lane* lane) noexcept nogil:
    """Each element is the reduction of the taps at its own offset."""
    if work.size < VECTOR_BYTES:
        fill_rows(how, lane, ADJACENT, work, work.taps, True)
    elif work.taps == 2:
        fill_rows(how, lane, ADJACENT, work, 2, False)
    elif work.taps == 3:
        fill_rows(how, lane, ADJACENT, work, 3, False)
    elif work.taps == 4:
        fill_rows(how, lane, ADJACENT, work, 4, False)
    elif work.taps == 5:
        fill_rows(how, lane, ADJACENT, work, 5, False)
    elif work.taps == 7:
        fill_rows(how, lane, ADJACENT, work, 7, False)
    else:
        fill_rows(how, lane, ADJACENT, work, work.taps, False)


cdef void halve(const Kernel* kernel, const Rows* work, Reducer* how, Lane* lane) noexcept nogil:
    """Element `i` is the reduction of the two or three elements from `2 * i` on."""
    if work.size < VECTOR_BYTES:
        fill_rows(how, lane, HALVED, work, work.taps, True)
    elif work.taps == 2:
        fill_rows(how, lane, HALVED, work, 2, False)
    else:
        fill_rows(how, lane, HALVED, work, 3, False)


cdef void cross(const Kernel* kernel, const Rows* work, Reducer* how, Lane* lane) noexcept nogil:
    """The sources are the rows above, at and below; left and right lie `step` away."""
    if work.size < VECTOR_BYTES:
        fill_rows(how, lane, CROSS, work, 3, True)
    else:
        fill_rows(how, lane, CROSS, work, 3, False)


cdef inline void pick_rows(
    Reducer* how, Lane* lane, const Kernel* kernel, const Rows* work, Py_ssize_t taps
) noexcept nogil:
    cdef Vec[uint8_t] table = load(<uint8_t*>kernel.constants.pick.table)
    cdef Py_ssize_t source_step = kernel.constants.pick.source_step
    cdef Py_ssize_t target_step = kernel.constants.pick.target_step
    cdef Py_ssize_t step = work.step, plane, row, at
    cdef Lookahead ahead = work.ahead[0]
    cdef char* target
    cdef char* last
    cdef char* first
    cdef char* rest
    for plane in range(work.planes):
        for row in range(work.rows):
            target = row_at(work.targets[0], plane, row)
            first = row_at(work.sources[0], plane, row)
            rest = row_at(work.sources[1], plane, row)
            at, last = 0, target + work.size - VECTOR_BYTES
            while target <= last:
                fetch(&ahead, VECTOR_BYTES)
                store(
                    <Lane*>target,
                    permute(taps_at(how, lane, first + at, rest + at, taps, step), table),
                )
                target, at = target + target_step, at + source_step
            while target < last + VECTOR_BYTES:
                store_bytes(
                    <Lane*>target,
                    permute(taps_at(how, lane, first + at, rest + at, taps, step), table),
                    min(last + VECTOR_BYTES - target, target_step),
                )
                target, at = target + target_step, at + source_step
    work.ahead[0] = ahead


cdef void pick(const Kernel* kernel, const Rows* work, Reducer* how, Lane* lane) noexcept nogil:
    """As `reduce`, but keep only some pixels of each vector."""
    if work.taps == 2:
        pick_rows(how, lane, kernel, work, 2)
    elif work.taps == 3:
        pick_rows(how, lane, kernel, work, 3)
    else:
        pick_rows(how, lane, kernel, work, work.taps)


cdef Vec[Lane] fold_many(Reducer* how, Lane* lane, Lane* start, Py_ssize_t vectors) noexcept nogil:
    """Of eight vectors or more. Halving keeps a sum's rounding error logarithmic."""
    cdef Py_ssize_t half = (vectors >> 1) & ~7, full = lanes(lane), k
    cdef Vec[Lane] totals[4]
    if Reducer is Sum and (Lane is float or Lane is double) and vectors > 128:
        return join(
            how,
            lane,
            fold_many(how, lane, start, half),
            fold_many(how, lane, start + half * full, vectors - half),
        )
    for k in range(4):
        totals[k] = load(start + k * full)
    start, vectors = start + 4 * full, vectors - 4
    while vectors >= 8:
        for k in range(4):
            totals[k] = join3(how, lane, load(start), load(start + full), totals[k])
            start += 2 * full
        vectors -= 8
    if vectors:
        totals[0] = join(how, lane, totals[0], taps_at(
            how, lane, <char*>start, <char*>(start + full), vectors, VECTOR_BYTES
        ))
    return join3(how, lane, totals[0], totals[1], join(how, lane, totals[2], totals[3]))


cdef void fold(const Kernel* kernel, const Rows* given, Reducer* how, Lane* lane) noexcept nogil:
    """Reduce `taps` neighbours to one vector for each window."""
    cdef Rows work
    copy_work(&work, given, 1, 1)
    cdef Vec[Lane] identity = load(<Lane*>kernel.constants.fold.identity), total
    cdef Py_ssize_t vectors = (work.taps - 1) // lanes(lane)
    cdef Py_ssize_t source_step = kernel.constants.fold.source_step
    cdef Mask[Lane] inside = first_lanes(lane, work.taps - vectors * lanes(lane))
    cdef Mask[Lane] counted = first_lanes(lane, (vectors + 1) * lanes(lane) - work.taps)
    cdef Lookahead ahead = work.ahead[0]
    cdef Py_ssize_t plane, row, _window
    cdef char* source
    cdef Lane* target
    for plane in range(work.planes):
        for row in range(work.rows):
            source = row_at(work.sources[0], plane, row)
            target = <Lane*>row_at(work.targets[0], plane, row)
            for _window in range(work.size // VECTOR_BYTES):
                if vectors >= FOLD_SHORT_VECTORS:
                    total = select(counted, identity, load(<Lane*>source + work.taps - lanes(lane)))
                    total = join(how, lane, total, fold_many(how, lane, <Lane*>source, vectors))
                else:
                    total = select(inside, load(<Lane*>source + vectors * lanes(lane)), identity)
                    if vectors:
                        total = join(how, lane, total, taps_at(
                            how, lane, source, source + VECTOR_BYTES, vectors, VECTOR_BYTES
                        ))
                store(target, total)
                fetch(&ahead, FOLD_MADE_BYTES)
                target += lanes(lane)
                source += source_step
    work.ahead[0] = ahead


cdef enter(str name, Reducer* how, Lane* lane):
    cdef void (*typed)(const Kernel*, const Rows*, Reducer*, Lane*) noexcept nogil
    typed = reduce
    register("window", "reduce", name, <size_t>typed)
    typed = pick
    register("window", "pick", name, <size_t>typed)
    if Reducer is not PairMax:
        typed = halve
        register("window", "halve", name, <size_t>typed)
        typed = fold
        register("window", "fold", name, <size_t>typed)
    if Reducer is Max or Reducer is Min:
        typed = cross
        register("window", "cross", name, <size_t>typed)


cdef enter_lane(str name, Lane* lane):
    enter("max " + name, <Max*>NULL, lane)
    enter("min " + name, <Min*>NULL, lane)
    if Lane is float or Lane is double:
        enter("nanmax " + name, <NanMax*>NULL, lane)
        enter("nanmin " + name, <NanMin*>NULL, lane)
    if Lane is float or Lane is double or Lane is int16_t or Lane is int32_t or Lane is int64_t:
        enter("sum " + name, <Sum*>NULL, lane)


include "every_lane.pxi"
enter("pairmax int64", <PairMax*>NULL, <int64_t*>NULL)
