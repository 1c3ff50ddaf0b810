"""Reductions over any set of taps, a vector of windows at a time. Each kernel makes a Sampling."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, fetch_after, prefetch
from acl_ops._backends.cpu.kernels.reductions cimport Lane, Max, Min, PairMax, join
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Vec, converted, evens, in_order, lanes, load, load_as, odds, or_zero,
    paired_sums, splat, store_as, tallied
)
from acl_ops._backends.cpu.kernels.watch cimport stops_before
from acl_ops._backends.cpu.records.constants cimport MOST_FLAT_TAPS, ExtremeConstants, Kernel

ctypedef fused Extreme:
    Max
    Min
    PairMax

ctypedef fused Cell:
    uint8_t
    uint16_t
    int16_t
    float


cdef enum:
    # So many vectors share the load of each offset, and hide the time that a maximum takes.
    GROUP = 4


cdef inline void extremes_at(
    Extreme* how, int count, const Py_ssize_t* offsets, Py_ssize_t taps, char* source, Lane* lane,
    Vec[Lane]* found
) noexcept nogil:
    cdef Py_ssize_t full = lanes(lane), number, i
    for i in range(count):
        found[i] = load(<Lane*>(source + offsets[0]) + i * full)
    for number in range(1, taps):
        lane = <Lane*>(source + offsets[number])
        for i in range(count):
            found[i] = join(how, lane, found[i], load(lane + i * full))


cdef inline void two_rows_at(
    Extreme* how, int count, const Sampling* work, ExtremeConstants taps, Py_ssize_t upper,
    Py_ssize_t at, Py_ssize_t stored, Lane* target
) noexcept nogil:
    """`count` vectors of each, of which `stored` lanes are results."""
    cdef Py_ssize_t full = lanes(target), first = taps.shared, row, i
    cdef Vec[Lane] common[GROUP]
    cdef Vec[Lane] found[GROUP]
    cdef char* source = row_at(work.sources[0], 0, upper) + at * sizeof(Lane)
    extremes_at(how, count, work.offsets, taps.shared, source, target, common)
    for row in range(upper, min(upper + 2, work.rows)):
        target = <Lane*>row_at(work.targets[0], 0, row) + at
        fetch_after(target, count * VECTOR_BYTES)
        extremes_at(
            how, count, work.offsets + first, work.taps - taps.shared, source, target, found
        )
        for i in range(count):
            if taps.shared:
                found[i] = join(how, target, found[i], common[i])
            store_as(target + i * full, found[i], stored)
        source, first = source + work.sources[0].row, taps.lower_first


cdef void extreme(const Sampling* given, Extreme* how, Lane* target) noexcept nogil:
    """Loads bound it, so it makes two rows at a time, which share some."""
    cdef Sampling work = given[0]
    cdef ExtremeConstants taps = work.kernel.constants.extreme
    cdef Py_ssize_t full = lanes(target), row, at, unwatched = 0
    if Extreme is PairMax:
        work.length *= 2
    for row in range(0, work.rows, 2):
        if stops_before(work.watch, work.taps * work.length // full, &unwatched):
            return
        at = 0
        while at + GROUP * full <= work.length:
            two_rows_at(how, GROUP, &work, taps, row, at, full, target)
            at += GROUP * full
        while at < work.length:
            two_rows_at(how, 1, &work, taps, row, at, min(full, work.length - at), target)
            at += full


ctypedef fused Term:
    int16_t
    int32_t
    int64_t
    float
    double


cdef inline void sums_in_turn(
    int count, const Py_ssize_t* offsets, Py_ssize_t taps, char* source, Term* lane, Vec[Term]* sums
) noexcept nogil:
    cdef Py_ssize_t full = lanes(lane), number, i
    for i in range(count):
        sums[i] = load(<Term*>(source + offsets[0]) + i * full)
    for number in range(1, taps):
        for i in range(count):
            sums[i] = sums[i] + load(<Term*>(source + offsets[number]) + i * full)


cdef inline void sums_at(
    int count, const Sampling* work, Py_ssize_t row, Py_ssize_t at, Py_ssize_t stored, Term* target
) noexcept nogil:
    """`count` vectors, of which `stored` lanes are results. Long sums of floats are compensated."""
    cdef Py_ssize_t full = lanes(target), done = work.taps, taps, i
    cdef char* source = row_at(work.sources[0], 0, row) + at * sizeof(Term)
    cdef Vec[Term] sums[GROUP]
    cdef Vec[Term] more[GROUP]
    cdef Vec[Term] lost[GROUP]
    cdef Vec[Term] before
    if Term is float or Term is double:
        done = min(done, <Py_ssize_t>MOST_FLAT_TAPS)
    sums_in_turn(count, work.offsets, done, source, target, sums)
    for i in range(count):
        lost[i] = splat(<Term>0)
    while done < work.taps:
        taps = min(work.taps - done, <Py_ssize_t>MOST_FLAT_TAPS)
        sums_in_turn(count, work.offsets + done, taps, source, target, more)
        done += taps
        for i in range(count):
            more[i], before = more[i] + lost[i], sums[i]
            sums[i] = before + more[i]
            # An infinite sum has lost nothing.
            lost[i] = or_zero(sums[i] - sums[i] == <Term>0, more[i] - (sums[i] - before))
    target = <Term*>row_at(work.targets[0], 0, row) + at
    for i in range(count):
        store_as(target + i * full, sums[i], stored)


cdef void total(const Sampling* given, Term* target) noexcept nogil:
    """The sum of the taps. Integers wrap."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(target), row, at, unwatched = 0
    for row in range(work.rows):
        if stops_before(work.watch, work.taps * work.length // full, &unwatched):
            return
        at = 0
        while at + GROUP * full <= work.length:
            sums_at(GROUP, &work, row, at, full, target)
            at += GROUP * full
        while at < work.length:
            sums_at(1, &work, row, at, min(full, work.length - at), target)
            at += full


ctypedef fused Bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void store_unzipped(
    const Sampling* work, Py_ssize_t row, Py_ssize_t at, Vec[Bits] a, Vec[Bits] b, Py_ssize_t count,
    Bits* lane
) noexcept nogil:
    store_as(<Bits*>row_at(work.targets[0], 0, row) + at, in_order(evens(a, b)), count)
    store_as(<Bits*>row_at(work.targets[1], 0, row) + at, in_order(odds(a, b)), count)


cdef void unzip(const Sampling* given, Bits* source) noexcept nogil:
    """Each row's even cells to one target, and its odd ones to the other.

    It reads no further than the last odd cell.
    """
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(source), row, at, count
    cdef Vec[Bits] a, b
    for row in range(work.rows):
        source, at = <Bits*>row_at(work.sources[0], 0, row), 0
        while at + full <= work.length:
            a, b = load(source + 2 * at), load(source + 2 * at + full)
            store_unzipped(&work, row, at, a, b, full, source)
            at += full
        count = work.length - at
        if count:
            a = b = load_as(source, source + 2 * at, min(2 * count, full))
            if 2 * count > full:
                b = load_as(source, source + 2 * at + full, 2 * count - full)
            store_unzipped(&work, row, at, a, b, count, source)


# What can make a cell invalid. With a mask, so can its value.
cdef enum Sieve:
    NOTHING
    VALUE
    MASK


cdef struct Tally:
    Vec[float] sums
    Vec[int32_t] counts


cdef inline Tally tally_down(
    Sieve sieve, const Sampling* work, Cell* cells, uint8_t* mask, Py_ssize_t count
) noexcept nogil:
    cdef float* lane = NULL
    cdef Vec[float] value, nodata = splat(work.kernel.constants.valid.nodata)
    cdef Mask[float] valid
    cdef Mask[float] keeps_nan = splat(<float>work.kernel.constants.valid.omit_nan) == <float>0
    cdef Py_ssize_t i
    cdef Tally tally
    tally.sums, tally.counts = splat(<float>0), splat(<int32_t>0)
    for i in range(work.taps >> 1 if count > 0 else 0):
        prefetch(<char*>cells + work.offsets[2 * i] + FETCH_DISTANCE)
        value = load_as(lane, <Cell*>(<char*>cells + work.offsets[2 * i]), count)
        if sieve != NOTHING:
            valid = value != nodata
            if Cell is float:
                valid = valid & ((value == value) | keeps_nan)
            if sieve == MASK:
                valid = valid & (load_as(lane, mask + work.offsets[2 * i + 1], count) == <float>0)
            value, tally.counts = or_zero(valid, value), tallied(tally.counts, valid)
        tally.sums = tally.sums + value
    return tally


cdef inline Tally tally_pairs(
    Sieve sieve, const Sampling* work, Cell* cells, uint8_t* mask, Py_ssize_t count
) noexcept nogil:
    """Of integers. In 16 bits a vector sifts twice as many, and a pair shares its sum's lane."""
    cdef int16_t* lane = NULL
    cdef float given = work.kernel.constants.valid.nodata
    cdef Vec[int16_t] nodata = splat(<int16_t><int32_t>(given if given == given else 0))
    cdef Mask[int16_t] valid
    cdef Mask[int16_t] keeps_all = splat(<int16_t>(given == given)) == <int16_t>0
    cdef Vec[int16_t] value, counts = splat(<int16_t>0)
    cdef Vec[int32_t] sums = splat(<int32_t>0)
    cdef Py_ssize_t i
    cdef Tally tally
    for i in range(work.taps >> 1):
        prefetch(<char*>cells + work.offsets[2 * i] + FETCH_DISTANCE)
        value = load_as(lane, <Cell*>(<char*>cells + work.offsets[2 * i]), count)
        if sieve != NOTHING:
            valid = (value != nodata) | keeps_all
            if sieve == MASK:
                valid = valid & (load_as(lane, mask + work.offsets[2 * i + 1], count) == <int16_t>0)
            value, counts = or_zero(valid, value), tallied(counts, valid)
        sums = sums + paired_sums(value, Cell is int16_t)
    tally.sums, tally.counts = converted(<float*>NULL, sums), paired_sums(counts, False)
    return tally


cdef inline void valid_at(
    Sieve sieve, int run, const Sampling* work, Py_ssize_t row, Py_ssize_t at, Py_ssize_t count,
    Cell* cells
) noexcept nogil:
    cdef float* lane = NULL
    cdef Py_ssize_t full = lanes(lane)
    cdef uint8_t* mask = <uint8_t*>row_at(work.sources[1], 0, row) + run * at
    cdef Tally a, b
    cells = <Cell*>row_at(work.sources[0], 0, row) + run * at
    if run == 1:
        a = tally_down(sieve, work, cells, mask, count)
    elif Cell is not float:
        a = tally_pairs(sieve, work, cells, mask, 2 * count)
    else:
        a = tally_down(sieve, work, cells, mask, min(2 * count, full))
        b = tally_down(sieve, work, cells + full, mask + full, 2 * count - full)
        a.sums = in_order(evens(a.sums, b.sums) + odds(a.sums, b.sums))
        a.counts = in_order(evens(a.counts, b.counts) + odds(a.counts, b.counts))
    store_as(<float*>row_at(work.targets[0], 0, row) + at, a.sums, count)
    if sieve != NOTHING:
        store_as(<float*>row_at(work.targets[1], 0, row) + at, converted(lane, a.counts), count)


cdef inline void valid_vectors(
    Sieve sieve, int run, int rows, const Sampling* given, Cell* cells
) noexcept nogil:
    """The whole vectors of each row. Unless 0, windows have so many `rows`, a constant."""
    cdef Sampling work = given[0]
    cdef Kernel kernel = work.kernel[0]
    cdef Py_ssize_t full = lanes(<float*>NULL), row, at
    cdef Py_ssize_t offsets[8]
    work.kernel = &kernel
    if rows:
        for at in range(2 * rows):
            offsets[at] = work.offsets[at]
        work.offsets, work.taps = &offsets[0], 2 * rows
    for row in range(work.rows):
        at = 0
        while at + full <= work.length:
            valid_at(sieve, run, &work, row, at, full, cells)
            at += full


cdef inline void valid_rows(Sieve sieve, int run, const Sampling* work, Cell* cells) noexcept nogil:
    cdef Py_ssize_t rest = work.length % lanes(<float*>NULL), row
    # Overviews of images and of volumes are worth loops with all in registers.
    if work.taps == 4:
        valid_vectors(sieve, run, 2, work, cells)
    elif work.taps == 8:
        valid_vectors(sieve, run, 4, work, cells)
    else:
        valid_vectors(sieve, run, 0, work, cells)
    for row in range(work.rows if rest else 0):
        valid_at(sieve, run, work, row, work.length - rest, rest, cells)


cdef inline void valid_by(Sieve sieve, const Sampling* work, Cell* cells) noexcept nogil:
    if work.run == 2:
        valid_rows(sieve, 2, work, cells)
    else:
        valid_rows(sieve, 1, work, cells)


cdef void valid(const Sampling* work, Cell* cells) noexcept nogil:
    """The sums of the valid cells and their counts, as float32. It reads nothing past a row.

    The sources are the cells and any mask, and each tap has an offset for both. With a `run` of 2,
    a window takes pairs of neighbours, and so does the step to the next. Without a target for the
    counts, every cell is valid.
    """
    if work.sources[1].data:
        valid_by(MASK, work, cells)
    elif work.targets[1].data:
        valid_by(VALUE, work, cells)
    else:
        valid_by(NOTHING, work, cells)


KERNELS["sampled"] = {
    "total int16": <size_t>total[int16_t],
    "total int32": <size_t>total[int32_t],
    "total int64": <size_t>total[int64_t],
    "total float32": <size_t>total[float],
    "total float64": <size_t>total[double],
    "unzip 1": <size_t>unzip[uint8_t],
    "unzip 2": <size_t>unzip[uint16_t],
    "unzip 4": <size_t>unzip[uint32_t],
    "unzip 8": <size_t>unzip[uint64_t],
    "valid uint8": <size_t>valid[uint8_t],
    "valid uint16": <size_t>valid[uint16_t],
    "valid int16": <size_t>valid[int16_t],
    "valid float32": <size_t>valid[float],
}


cdef enter(str name, Extreme* how, Lane* lane):
    cdef void (*typed)(const Sampling*, Extreme*, Lane*) noexcept nogil
    typed = extreme
    register("sampled", "extreme", name, <size_t>typed)


cdef enter_lane(str name, Lane* lane):
    enter("max " + name, <Max*>NULL, lane)
    enter("min " + name, <Min*>NULL, lane)


include "../every_lane.pxi"
enter("pairmax int64", <PairMax*>NULL, <int64_t*>NULL)
