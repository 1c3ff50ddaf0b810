"""Sums of taps that are widened as they are read, which saves staging them."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from acl_ops._backends.cpu.kernels.calls cimport Rows, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, bfloat16, boolean, byte_pair, float16, lanes, load_as, store_as
)
from acl_ops._backends.cpu.records.constants cimport Kernel

ctypedef fused Source:
    boolean
    byte_pair
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    float16
    bfloat16

ctypedef fused Total:
    int16_t
    int32_t
    int64_t
    float


cdef inline void sum_at(
    Total* target, Source* source, Py_ssize_t count, Py_ssize_t taps, Py_ssize_t step
) noexcept nogil:
    cdef Vec[Total] total = load_as(target, source, count)
    cdef Py_ssize_t tap
    for tap in range(1, taps):
        total = total + load_as(target, <Source*>(<char*>source + tap * step), count)
    store_as(target, total, count)


cdef inline void sum_rows(
    const Rows* work, Source* source, Total* target, Py_ssize_t taps
) noexcept nogil:
    cdef Py_ssize_t length = work.size // sizeof(Total), full = lanes(target), step = work.step
    cdef Py_ssize_t last = length - full, plane, row, at
    cdef Lookahead ahead = work.ahead[0]
    for plane in range(work.planes):
        for row in range(work.rows):
            source = <Source*>row_at(work.sources[0], plane, row)
            target = <Total*>row_at(work.targets[0], plane, row)
            at = 0
            while at < last:
                fetch(&ahead, VECTOR_BYTES)
                sum_at(target + at, source + at, full, taps, step)
                at += full
            if last < 0:
                sum_at(target, source, length, work.taps, step)
            else:
                sum_at(target + last, source + last, full, taps, step)
    work.ahead[0] = ahead


cdef void accumulate(
    const Kernel* kernel, const Rows* work, Source* source, Total* target
) noexcept nogil:
    """As `reduce`, but all taps lie `step` apart from sources[0] on, and nothing else is read."""
    if work.taps == 2:
        sum_rows(work, source, target, 2)
    elif work.taps == 3:
        sum_rows(work, source, target, 3)
    else:
        sum_rows(work, source, target, work.taps)


KERNELS["accumulate"] = {
    "bool int16": <size_t>accumulate[boolean, int16_t],
    "bool int32": <size_t>accumulate[boolean, int32_t],
    "uint8 int16": <size_t>accumulate[uint8_t, int16_t],
    "uint8 int32": <size_t>accumulate[uint8_t, int32_t],
    "byte_pair int16": <size_t>accumulate[byte_pair, int16_t],
    "byte_pair int32": <size_t>accumulate[byte_pair, int32_t],
    "int8 int16": <size_t>accumulate[int8_t, int16_t],
    "int8 int32": <size_t>accumulate[int8_t, int32_t],
    "uint16 int32": <size_t>accumulate[uint16_t, int32_t],
    "int16 int32": <size_t>accumulate[int16_t, int32_t],
    "uint32 int64": <size_t>accumulate[uint32_t, int64_t],
    "int32 int64": <size_t>accumulate[int32_t, int64_t],
    "float16 float32": <size_t>accumulate[float16, float],
    "bfloat16 float32": <size_t>accumulate[bfloat16, float],
}
