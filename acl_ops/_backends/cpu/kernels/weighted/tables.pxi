"""Sums and copies whose cells depend on the result's position."""

from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint32_t

from acl_ops._backends.cpu.kernels.calls cimport row_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bfloat16, first_lane, float16, lanes, load, load_as, multiply_add,
    or_zero, permute, second_part, splat, store_as, write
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
    float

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


cdef enum:
    # So many rows share the tables of each load, whose sums then hide each other's latency.
    SHUFFLED_ROWS = 8


cdef inline void sum_vectors(
    int count, const RowSum* work, Py_ssize_t at, Py_ssize_t stored, Summed* cells, Real* target
) noexcept nogil:
    cdef Py_ssize_t full = lanes(target), tap
    cdef Vec[Real] sums[STRIP_VECTORS]
    cdef Vec[Real] weight = splat((<Real*>work.weights)[0])
    cdef int i
    cells = <Summed*>work.rows[0] + at
    for i in range(count):
        sums[i] = weight * load_as(target, cells + i * full, stored)
    for tap in range(1, work.count):
        weight, cells = splat((<Real*>work.weights)[tap]), <Summed*>work.rows[tap] + at
        for i in range(count):
            sums[i] = multiply_add(weight, load_as(target, cells + i * full, stored), sums[i])
    for i in range(count):
        store_as(target + at + i * full, sums[i], stored)


cdef inline void sum_rows(const RowSum* work, Summed* cells, Real* target) noexcept nogil:
    """The target may be the first row."""
    cdef Py_ssize_t full = lanes(target), length = work.length, at = 0
    target = <Real*>work.target
    while at + STRIP_VECTORS * full <= length:
        sum_vectors(STRIP_VECTORS, work, at, full, cells, target)
        at += STRIP_VECTORS * full
    while at + full <= length:
        sum_vectors(1, work, at, full, cells, target)
        at += full
    if at < length:
        sum_vectors(1, work, at, length - at, cells, target)


cdef void sum_as_floats(const RowSum* work, Cell* cells) noexcept nogil:
    sum_rows(work, cells, <float*>NULL)


cdef void sum_doubles(const RowSum* work) noexcept nogil:
    sum_rows(work, <double*>NULL, <double*>NULL)


cdef inline void shuffle_rows(
    int count, const TabledRows* work, Py_ssize_t row, Shuffled* lane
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
            sums[i] = splat(<Shuffled>0)
        bound += 1
        while number < bound[0]:
            weights = load(<Shuffled*>(work.weights + number * VECTOR_BYTES))
            table = load(<uint8_t*>work.shuffles + number * VECTOR_BYTES)
            for i in range(count):
                cells = load(<Shuffled*>(source + work.offsets[number] + i * work.source.row))
                cells = permute(cells, table)
                if Shuffled is float or Shuffled is double:
                    cells = or_zero(weights != splat(<Shuffled>0), cells)
                    sums[i] = multiply_add(weights, cells, sums[i])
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


cdef void shuffle(const TabledRows* given, Shuffled* lane) noexcept nogil:
    """Make a vector of results at a time, for windows that are short and lie close together."""
    cdef TabledRows work = given[0]
    cdef Py_ssize_t row = 0
    while row + SHUFFLED_ROWS <= work.rows:
        shuffle_rows(SHUFFLED_ROWS, &work, row, lane)
        row += SHUFFLED_ROWS
    while row < work.rows:
        shuffle_rows(1, &work, row, lane)
        row += 1


cdef Vec[Real] products(
    const TabledRows* work, const char* source, Py_ssize_t first, Py_ssize_t stop, Real* lane
) noexcept nogil:
    """The weighted sum of some loads, lane by lane. A long one is that of its halves."""
    cdef Vec[Real] sums = splat(<Real>0), weights, cells
    cdef Py_ssize_t number = (first + stop) // 2
    if stop - first > TERMS_IN_TURN:
        sums = products(work, source, first, number, lane)
        return sums + products(work, source, number, stop, lane)
    for number in range(first, stop):
        weights = load(<Real*>(work.weights + number * VECTOR_BYTES))
        cells = or_zero(weights != splat(<Real>0), load(<Real*>(source + work.offsets[number])))
        sums = multiply_add(weights, cells, sums)
    return sums


cdef void dot(const TabledRows* work, Real* target) noexcept nogil:
    """Make one result at a time, with vectors along its long window."""
    cdef Py_ssize_t row, at
    cdef Vec[Real] sums
    cdef int halving
    for row in range(work.rows):
        target = <Real*>row_at(work.target, 0, row)
        for at in range(work.length):
            sums = products(
                work, row_at(work.source, 0, row), work.bounds[at], work.bounds[at + 1], target
            )
            for halving in range(1, 5):
                if VECTOR_BYTES >> halving >= <Py_ssize_t>sizeof(Real):
                    sums = sums + second_part(sums, VECTOR_BYTES >> halving)
            write(target + at, first_lane(sums))


KERNELS["tables"] = {
    "sum_rows uint8 float32": <size_t>sum_as_floats[uint8_t],
    "sum_rows int8 float32": <size_t>sum_as_floats[int8_t],
    "sum_rows uint16 float32": <size_t>sum_as_floats[uint16_t],
    "sum_rows int16 float32": <size_t>sum_as_floats[int16_t],
    "sum_rows float16 float32": <size_t>sum_as_floats[float16],
    "sum_rows bfloat16 float32": <size_t>sum_as_floats[bfloat16],
    "sum_rows float32 float32": <size_t>sum_as_floats[float],
    "sum_rows float64 float64": <size_t>&sum_doubles,
    "shuffle uint8": <size_t>shuffle[uint8_t],
    "shuffle uint32": <size_t>shuffle[uint32_t],
    "shuffle float32": <size_t>shuffle[float],
    "shuffle float64": <size_t>shuffle[double],
    "dot float32": <size_t>dot[float],
    "dot float64": <size_t>dot[double],
}
