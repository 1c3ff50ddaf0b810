"""Sums, extremes and copies whose cells depend on the result's position."""

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint32_t

from acl_ops._backends.cpu.kernels.calls cimport row_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bfloat16, first_lane, float16, lanes, load, load_as, maximum, minimum,
    multiply_add, permute, second_part, select, splat, store_as, write
)
from acl_ops._backends.cpu.kernels.weighing cimport RowSum, TabledRows
from acl_ops._backends.cpu.records.constants cimport STRIP_VECTORS, TERMS_IN_TURN

ctypedef fused Cell:
    uint8_t
    int8_t
    uint16_t
    int16_t
    float16
    bfloat16

# Words are copied rather than weighed. Their weights are masks.
ctypedef fused Shuffled:
    uint8_t
    uint32_t
    float
    double

ctypedef fused Summed:
    uint8_t
    int8_t
    uint16_t
    int16_t
    float16
    bfloat16
    float
    double


# What is taken of the cells. An extreme ignores their weights, unless those are zero.
cdef struct Greatest:
    char unused
cdef struct Least:
    char unused
cdef struct Total:
    char unused

ctypedef fused Taken:
    Total
    Greatest
    Least


cdef enum:
    # So many rows share the tables of each load, whose sums then hide each other's latency.
    SHUFFLED_ROWS = 8


cdef inline Vec[Real] nothing(Taken* taken, Real* lane) noexcept nogil:
    return splat(<Real>(0 if Taken is Total else -INFINITY if Taken is Greatest else INFINITY))


cdef inline Vec[Real] joined(Taken* taken, Real* lane, Vec[Real] a, Vec[Real] b) noexcept nogil:
    if Taken is Total:
        return a + b
    elif Taken is Greatest:
        return maximum(a, b)
    else:
        return minimum(a, b)


cdef inline Vec[Real] with_term(
    Taken* taken, Real* lane, Vec[Real] so_far, Vec[Real] weights, Vec[Real] cells
) noexcept nogil:
    if Taken is Total:
        return multiply_add(weights, cells, so_far)
    else:
        return joined(taken, lane, so_far, cells)


cdef inline Vec[Real] with_weighed_lanes(
    Taken* taken, Real* lane, Vec[Real] so_far, Vec[Real] weights, Vec[Real] cells
) noexcept nogil:
    """Leaves out the lanes of weight zero, which may hold anything."""
    cells = select(weights != splat(<Real>0), cells, nothing(taken, lane))
    return with_term(taken, lane, so_far, weights, cells)


cdef inline void join_vectors(
    int count, const RowSum* work, Py_ssize_t at, Py_ssize_t stored, Taken* taken, Summed* cells,
    Real* target
) noexcept nogil:
    cdef Py_ssize_t full = lanes(target), tap
    cdef Vec[Real] sums[STRIP_VECTORS]
    cdef Vec[Real] weight
    cdef int i
    for i in range(count):
        sums[i] = nothing(taken, target)
    for tap in range(work.count):
        weight, cells = splat((<Real*>work.weights)[tap]), <Summed*>work.rows[tap] + at
        for i in range(count):
            sums[i] = with_term(
                taken, target, sums[i], weight, load_as(target, cells + i * full, stored)
            )
    for i in range(count):
        store_as(target + at + i * full, sums[i], stored)


cdef inline void join_rows(
    const RowSum* work, Taken* taken, Summed* cells, Real* target
) noexcept nogil:
    """The target may be the first row."""
    cdef Py_ssize_t full = lanes(target), length = work.length, at = 0
    target = <Real*>work.target
    while at + STRIP_VECTORS * full <= length:
        join_vectors(STRIP_VECTORS, work, at, full, taken, cells, target)
        at += STRIP_VECTORS * full
    while at + full <= length:
        join_vectors(1, work, at, full, taken, cells, target)
        at += full
    if at < length:
        join_vectors(1, work, at, length - at, taken, cells, target)


cdef void sum_as_floats(const RowSum* work, Cell* cells) noexcept nogil:
    join_rows(work, <Total*>NULL, cells, <float*>NULL)


cdef void join_lanes(const RowSum* work, Taken* taken, Real* lane) noexcept nogil:
    join_rows(work, taken, lane, lane)


cdef inline void shuffle_rows(
    int count, const TabledRows* work, Py_ssize_t row, Taken* taken, Shuffled* lane
) noexcept nogil:
    cdef Py_ssize_t full = lanes(lane), at = 0, number = work.bounds[0]
    cdef const Py_ssize_t* bound = work.bounds
    cdef char* source = row_at(work.source, 0, row)
    cdef Vec[Shuffled] sums[SHUFFLED_ROWS]
    cdef Vec[Shuffled] weights, cells
    cdef Vec[uint8_t] table
    cdef int i
    while at < work.length:
        for i in range(count):
            if Shuffled is float or Shuffled is double:
                sums[i] = nothing(taken, lane)
            else:
                sums[i] = splat(<Shuffled>0)
        bound += 1
        while number < bound[0]:
            weights = load(<Shuffled*>(work.weights + number * VECTOR_BYTES))
            table = load(<uint8_t*>work.shuffles + number * VECTOR_BYTES)
            for i in range(count):
                cells = load(<Shuffled*>(source + work.offsets[number] + i * work.source.row))
                cells = permute(cells, table)
                if Shuffled is float or Shuffled is double:
                    sums[i] = with_weighed_lanes(taken, lane, sums[i], weights, cells)
                else:
                    sums[i] = sums[i] | (weights & cells)
            number += 1
        if at + full <= work.length:
            for i in range(count):
                store_as(<Shuffled*>row_at(work.target, 0, row + i) + at, sums[i], full)
        else:
            for i in range(count):
                store_as(<Shuffled*>row_at(work.target, 0, row + i) + at, sums[i], work.length - at)
        at += full


cdef inline void shuffle_all(const TabledRows* given, Taken* taken, Shuffled* lane) noexcept nogil:
    cdef TabledRows work = given[0]
    cdef Py_ssize_t row = 0
    while row + SHUFFLED_ROWS <= work.rows:
        shuffle_rows(SHUFFLED_ROWS, &work, row, taken, lane)
        row += SHUFFLED_ROWS
    while row < work.rows:
        shuffle_rows(1, &work, row, taken, lane)
        row += 1


cdef void shuffle(const TabledRows* work, Taken* taken, Real* lane) noexcept nogil:
    """Make a vector of results at a time, for windows that are short and lie close together."""
    shuffle_all(work, taken, lane)


cdef void shuffle_bytes(const TabledRows* work) noexcept nogil:
    shuffle_all(work, <Total*>NULL, <uint8_t*>NULL)


cdef void shuffle_words(const TabledRows* work) noexcept nogil:
    shuffle_all(work, <Total*>NULL, <uint32_t*>NULL)


cdef Vec[Real] of_loads(
    const TabledRows* work, const char* source, Py_ssize_t first, Py_ssize_t stop, Taken* taken,
    Real* lane
) noexcept nogil:
    """Join some loads, lane by lane. A long sum is that of its halves."""
    cdef Vec[Real] sums = nothing(taken, lane), weights, cells
    cdef Py_ssize_t number = (first + stop) // 2
    if stop - first > TERMS_IN_TURN:
        sums = of_loads(work, source, first, number, taken, lane)
        return joined(taken, lane, sums, of_loads(work, source, number, stop, taken, lane))
    for number in range(first, stop):
        weights = load(<Real*>(work.weights + number * VECTOR_BYTES))
        cells = load(<Real*>(source + work.offsets[number]))
        sums = with_weighed_lanes(taken, lane, sums, weights, cells)
    return sums


cdef void dot(const TabledRows* work, Taken* taken, Real* target) noexcept nogil:
    """Make one result at a time, with vectors along its long window."""
    cdef Py_ssize_t row, at
    cdef Vec[Real] sums
    cdef char* source
    cdef int halving
    for row in range(work.rows):
        source, target = row_at(work.source, 0, row), <Real*>row_at(work.target, 0, row)
        for at in range(work.length):
            sums = of_loads(work, source, work.bounds[at], work.bounds[at + 1], taken, target)
            for halving in range(1, 5):
                if VECTOR_BYTES >> halving >= <Py_ssize_t>sizeof(Real):
                    sums = joined(taken, target, sums, second_part(sums, VECTOR_BYTES >> halving))
            write(target + at, first_lane(sums))


KERNELS["tables"] = {
    "rows sum uint8 float32": <size_t>sum_as_floats[uint8_t],
    "rows sum int8 float32": <size_t>sum_as_floats[int8_t],
    "rows sum uint16 float32": <size_t>sum_as_floats[uint16_t],
    "rows sum int16 float32": <size_t>sum_as_floats[int16_t],
    "rows sum float16 float32": <size_t>sum_as_floats[float16],
    "rows sum bfloat16 float32": <size_t>sum_as_floats[bfloat16],
    "shuffle uint8": <size_t>&shuffle_bytes,
    "shuffle uint32": <size_t>&shuffle_words,
}


cdef enter_tabled(str statistic, str dtype, Taken* taken, Real* lane):
    cdef void (*of_rows)(const RowSum*, Taken*, Real*) noexcept nogil
    cdef void (*along)(const TabledRows*, Taken*, Real*) noexcept nogil
    of_rows = join_lanes
    register("tables", "rows", f"{statistic} {dtype} {dtype}", <size_t>of_rows)
    along = shuffle
    register("tables", "shuffle", f"{statistic} {dtype}", <size_t>along)
    along = dot
    register("tables", "dot", f"{statistic} {dtype}", <size_t>along)


enter_tabled("sum", "float32", <Total*>NULL, <float*>NULL)
enter_tabled("sum", "float64", <Total*>NULL, <double*>NULL)
enter_tabled("max", "float32", <Greatest*>NULL, <float*>NULL)
enter_tabled("max", "float64", <Greatest*>NULL, <double*>NULL)
enter_tabled("min", "float32", <Least*>NULL, <float*>NULL)
enter_tabled("min", "float64", <Least*>NULL, <double*>NULL)
