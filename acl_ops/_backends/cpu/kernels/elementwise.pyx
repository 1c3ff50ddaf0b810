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


cdef enum Form:
    FLOOR
    OR
    AND
    NOT
    COPY


cdef inline Vec[uint8_t] logical(
    Form form, uint8_t* a, uint8_t* b, Py_ssize_t count
) noexcept nogil:
    cdef Vec[uint8_t] first = load_as(a, a, count), one = splat(<uint8_t>1)
    if form == OR:
        return smaller(first | load_as(b, b, count), one)
    if form == AND:
        return smaller(smaller(first, load_as(b, b, count)), one)
    return or_zero(first == <uint8_t>0, one) if form == NOT else first


cdef inline void apply(
    Form form, Stored* target, Stored* a, Stored* b, Py_ssize_t count, bint streaming
) noexcept nogil:
    if Stored is float16 or Stored is bfloat16:
        store_as(target, round_down(load_as(<float*>NULL, a, count)), count)
    elif Stored is uint8_t:
        if streaming:
            stream(target, logical(form, a, b, count))
        else:
            store_as(target, logical(form, a, b, count), count)
    elif streaming:
        stream(target, round_down(load_as(a, a, count)))
    else:
        store_as(target, round_down(load_as(a, a, count)), count)


cdef inline void map_row(Form form, const Row* row, Stored* a) noexcept nogil:
    cdef bint fetching = row.prefetched and Stored is not float16
    cdef Stored* target = <Stored*>row.targets[0]
    cdef Stored* b = <Stored*>row.sources[1 if form == OR or form == AND else 0]
    cdef Py_ssize_t length = row.length, full = lanes(a), at = 0
    a = <Stored*>row.sources[0]
    if Stored is float16 or Stored is bfloat16:
        full = lanes(<float*>NULL)
    if length >= 16 * full:
        at = (-<size_t>target // sizeof(Stored)) % full
        if at:
            apply(form, target, a, b, at, False)
    if row.streamed and <size_t>(target + at) % VECTOR_BYTES == 0:
        while at + full <= length:
            apply(form, target + at, a + at, b + at, full, True)
            at += full
        store_fence()
    while at + 2 * full <= length:
        if fetching:
            fetch_after(target + at, 2 * full * sizeof(Stored))
            fetch_after(a + at, 2 * full * sizeof(Stored))
            fetch_after(b + at, 2 * full * sizeof(Stored))
        apply(form, target + at, a + at, b + at, full, False)
        at += full
        apply(form, target + at, a + at, b + at, full, False)
        at += full
    if at + full <= length:
        apply(form, target + at, a + at, b + at, full, False)
        at += full
    if at < length:
        apply(form, target + at, a + at, b + at, length - at, False)


cdef void floor(const Kernel* kernel, const Row* row, Stored* stored) noexcept nogil:
    map_row(FLOOR, row, stored)


cdef void logical_or(const Kernel* kernel, const Row* row) noexcept nogil:
    map_row(OR, row, <uint8_t*>NULL)


cdef void logical_and(const Kernel* kernel, const Row* row) noexcept nogil:
    map_row(AND, row, <uint8_t*>NULL)


cdef void logical_not(const Kernel* kernel, const Row* row) noexcept nogil:
    map_row(NOT, row, <uint8_t*>NULL)


cdef void copy(const Kernel* kernel, const Row* row) noexcept nogil:
    cdef Row in_bytes
    in_bytes.targets[0], in_bytes.sources[0] = row.targets[0], row.sources[0]
    in_bytes.prefetched, in_bytes.streamed = row.prefetched, row.streamed
    in_bytes.length = row.length * kernel.constants.copy.itemsize
    map_row(COPY, &in_bytes, <uint8_t*>NULL)


BYTES_PER_VECTOR = VECTOR_BYTES

KERNELS["elementwise"] = {
    "floor float16": <size_t>floor[float16],
    "floor bfloat16": <size_t>floor[bfloat16],
    "floor float32": <size_t>floor[float],
    "floor float64": <size_t>floor[double],
    "or": <size_t>&logical_or,
    "and": <size_t>&logical_and,
    "not": <size_t>&logical_not,
    "copy": <size_t>&copy,
}
