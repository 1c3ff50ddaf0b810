"""floor, the logical functions and the copy. Each may work in place."""

from libc.stdint cimport uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.lookahead cimport fetch_after
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, bfloat16, float16, lanes, load_as, or_zero, round_down, smaller, splat,
    store_as, store_fence, stream
)
from acl_ops._backends.cpu.records.constants cimport Kernel

include "registry.pxi"

ctypedef fused Stored:
    uint8_t
    float16
    bfloat16
    float
    double

ctypedef fused Lane:
    uint8_t
    float
    double


cdef enum Form:
    FLOOR
    OR
    AND
    NOT
    COPY
    # With one byte of the second source for the whole row.
    OR_BYTE
    AND_BYTE


cdef inline Vec[Lane] result_of(
    Form form, Lane* lane, Stored* a, Stored* b, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    cdef Vec[Lane] first = load_as(lane, a + at, count), one = splat(<Lane>1)
    if Lane is not uint8_t:
        return round_down(first)
    else:
        if form == OR:
            return smaller(first | load_as(lane, b + at, count), one)
        if form == AND:
            return smaller(smaller(first, load_as(lane, b + at, count)), one)
        if form == OR_BYTE:
            return smaller(first | splat((<Lane*>b)[0]), one)
        if form == AND_BYTE:
            return smaller(first, smaller(splat((<Lane*>b)[0]), one))
        return or_zero(first == <uint8_t>0, one) if form == NOT else first


cdef inline void map_row(Form form, const Row* row, Stored* a, Lane* lane) noexcept nogil:
    """Its ends are whole vectors too. They overlap the aligned ones, so they are read first."""
    cdef bint fetching = row.prefetched and Stored is not float16
    cdef Stored* target = <Stored*>row.targets[0]
    cdef Stored* b = <Stored*>row.sources[1 if form == OR or form == AND else 0]
    cdef Py_ssize_t full = lanes(lane), last = row.length - full, at
    cdef Stored byte
    a = <Stored*>row.sources[0]
    if form == OR_BYTE or form == AND_BYTE:
        byte, b = (<Stored*>row.sources[1])[0], &byte
    if last < 0:
        store_as(target, result_of(form, lane, a, b, 0, row.length), row.length)
        return
    cdef Vec[Lane] head = result_of(form, lane, a, b, 0, full)
    cdef Vec[Lane] tail = result_of(form, lane, a, b, last, full)
    at = full - <size_t>target // sizeof(Stored) % full
    if sizeof(Stored) == sizeof(Lane) and row.streamed:
        while at < last and <size_t>(target + at) % VECTOR_BYTES == 0:
            stream(<Lane*>(target + at), result_of(form, lane, a, b, at, full))
            at += full
        store_fence()
    while at + full < last:
        if fetching:
            fetch_after(target + at, 2 * full * sizeof(Stored))
            fetch_after(a + at, 2 * full * sizeof(Stored))
            fetch_after((b if form == OR or form == AND else a) + at, 2 * full * sizeof(Stored))
        store_as(target + at, result_of(form, lane, a, b, at, full), full)
        store_as(target + at + full, result_of(form, lane, a, b, at + full, full), full)
        at += 2 * full
    if at < last:
        store_as(target + at, result_of(form, lane, a, b, at, full), full)
    store_as(target, head, full)
    store_as(target + last, tail, full)


cdef inline void map_bytes(Form form, const Row* row) noexcept nogil:
    map_row(form, row, <uint8_t*>NULL, <uint8_t*>NULL)


cdef void floor(const Kernel* kernel, const Row* row, Stored* stored) noexcept nogil:
    if Stored is double:
        map_row(FLOOR, row, stored, <double*>NULL)
    else:
        map_row(FLOOR, row, stored, <float*>NULL)


cdef void logical_or(const Kernel* kernel, const Row* row) noexcept nogil:
    map_bytes(OR, row)


cdef void logical_and(const Kernel* kernel, const Row* row) noexcept nogil:
    map_bytes(AND, row)


cdef void or_byte(const Kernel* kernel, const Row* row) noexcept nogil:
    map_bytes(OR_BYTE, row)


cdef void and_byte(const Kernel* kernel, const Row* row) noexcept nogil:
    map_bytes(AND_BYTE, row)


cdef void logical_not(const Kernel* kernel, const Row* row) noexcept nogil:
    map_bytes(NOT, row)


cdef void copy(const Kernel* kernel, const Row* row) noexcept nogil:
    cdef Row in_bytes
    in_bytes.targets[0], in_bytes.sources[0] = row.targets[0], row.sources[0]
    in_bytes.prefetched, in_bytes.streamed = row.prefetched, row.streamed
    in_bytes.length = row.length * kernel.constants.copy.itemsize
    map_bytes(COPY, &in_bytes)


BYTES_PER_VECTOR = VECTOR_BYTES

KERNELS["elementwise"] = {
    "floor float16": <size_t>floor[float16],
    "floor bfloat16": <size_t>floor[bfloat16],
    "floor float32": <size_t>floor[float],
    "floor float64": <size_t>floor[double],
    "or": <size_t>&logical_or,
    "and": <size_t>&logical_and,
    "or_byte": <size_t>&or_byte,
    "and_byte": <size_t>&and_byte,
    "not": <size_t>&logical_not,
    "copy": <size_t>&copy,
}
