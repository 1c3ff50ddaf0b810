"""Kernels that turn the sums of windows into averages.

sources[0] holds the sums, and `size` counts the bytes of the target.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Rows, copy_work, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch
from acl_ops._backends.cpu.kernels.quotients cimport exact_quotient
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bits_as, converted, evens, in_order, lanes, load, load_as, or_zero,
    root, rounder, splat, store, store_as, store_bytes
)
from acl_ops._backends.cpu.records.constants cimport Kernel

ctypedef fused Total:
    int16_t
    int32_t
    int64_t
    float
    double


cdef enum:
    PLAIN
    ROOTED
    ROUNDED


cdef inline Vec[Real] quotient(
    int ending, Total* sums, Real* divisors, Vec[Real] factor
) noexcept nogil:
    cdef Vec[Real] mean = load_as(divisors, sums, lanes(divisors)) / (load(divisors) * factor)
    if ending == ROOTED:
        return root(mean)
    return mean + rounder(divisors) if ending == ROUNDED else mean


cdef inline void divide_rows(
    int ending, const Rows* given, Total* sums, Real* target
) noexcept nogil:
    cdef Rows work
    copy_work(&work, given, 1, 3)
    cdef Py_ssize_t last = work.size // sizeof(Real) - lanes(target), plane, row, at
    cdef Lookahead ahead = work.ahead[0]
    cdef Real* divisors
    cdef Vec[Real] factor
    for plane in range(work.planes):
        for row in range(work.rows):
            target = <Real*>row_at(work.targets[0], plane, row)
            sums = <Total*>row_at(work.sources[0], plane, row)
            divisors = <Real*>row_at(work.sources[1], plane, row)
            factor = splat((<Real*>row_at(work.sources[2], plane, row))[0])
            if last < 0:
                store_bytes(target, quotient(ending, sums, divisors, factor), work.size)
                continue
            fetch(&ahead, VECTOR_BYTES)
            at = 0
            while at < last:
                store(target + at, quotient(ending, sums + at, divisors + at, factor))
                fetch(&ahead, VECTOR_BYTES)
                at += lanes(target)
            store(target + last, quotient(ending, sums + last, divisors + last, factor))


cdef void divide(const Kernel* kernel, const Rows* work, Total* sums, Real* target) noexcept nogil:
    """Divide by sources[1] times sources[2], which has one number for each row."""
    if kernel.constants.divide.rooted:
        divide_rows(ROOTED, work, sums, target)
    elif kernel.constants.divide.rounded:
        divide_rows(ROUNDED, work, sums, target)
    else:
        divide_rows(PLAIN, work, sums, target)


cdef inline Vec[uint8_t] shifted(int16_t* sums, int bits) noexcept nogil:
    cdef Vec[int16_t] total = load(sums)
    total = total + ((total >> bits) & <int16_t>1) + <int16_t>((1 << bits - 1) - 1)
    return bits_as(<uint8_t*>NULL, total >> bits)


cdef void shift(const Kernel* kernel, const Rows* work) noexcept nogil:
    """Divide int16 by a power of two into bytes, rounding half to even."""
    cdef int bits = kernel.constants.shift.bits
    cdef Py_ssize_t size = work.size, plane, row, at
    cdef Lookahead ahead = work.ahead[0]
    cdef int16_t* sums
    cdef uint8_t* target
    cdef Vec[uint8_t] means
    for plane in range(work.planes):
        for row in range(work.rows):
            target = <uint8_t*>row_at(work.targets[0], plane, row)
            sums = <int16_t*>row_at(work.sources[0], plane, row)
            at = 0
            while at < size:
                means = evens(shifted(sums + at, bits), shifted(sums + at + lanes(sums), bits))
                store_bytes(target + at, in_order(means), min(size - at, VECTOR_BYTES))
                fetch(&ahead, VECTOR_BYTES)
                at += VECTOR_BYTES


cdef void divide_exactly(const Kernel* kernel, const Rows* work) noexcept nogil:
    """As `divide` for an integer, where a double could round to a false tie. Scalar: no
    instruction set divides int64, and only windows of over 2**20 cells need it."""
    cdef Py_ssize_t plane, row, i
    cdef int64_t total, divisor
    for plane in range(work.planes):
        for row in range(work.rows):
            for i in range(work.size // 8):
                total = (<int64_t*>row_at(work.sources[0], plane, row))[i]
                divisor = <int64_t>(<double*>row_at(work.sources[1], plane, row))[i]
                divisor *= <int64_t>(<double*>row_at(work.sources[2], plane, row))[0]
                (<int64_t*>row_at(work.targets[0], plane, row))[i] = exact_quotient(total, divisor)


cdef void join_words(const Kernel* kernel, const Rows* work) noexcept nogil:
    """A double of the sums of the high (sources[0]) and low (sources[1]) words of integers."""
    cdef Py_ssize_t plane, row, i
    cdef int64_t* high
    cdef int64_t* low
    cdef double* target
    cdef Vec[int64_t] lows
    for plane in range(work.planes):
        for row in range(work.rows):
            target = <double*>row_at(work.targets[0], plane, row)
            high = <int64_t*>row_at(work.sources[0], plane, row)
            low = <int64_t*>row_at(work.sources[1], plane, row)
            i = 0
            while 8 * i < work.size:
                lows = load(low + i)
                store_as(
                    target + i,
                    converted(target, load(high + i) + (lows >> 32)) * 4294967296.0
                    + converted(target, lows & <int64_t>0xFFFFFFFFLL),
                    min(lanes(target), work.size // 8 - i),
                )
                i += lanes(target)


cdef void add_padding(const Kernel* kernel, const Rows* work, Real* counts) noexcept nogil:
    """Add each window's padding cells to its count in the target, unless that is 0.

    The sources hold the cells that each column and each row counts with its padding, and
    then the same two without it.
    """
    cdef Py_ssize_t plane, row, i
    cdef Real* columns
    cdef Real* rows
    cdef Real* columns_inside
    cdef Real row_padding
    cdef Vec[Real] inside, padding
    for plane in range(work.planes):
        for row in range(work.rows):
            counts = <Real*>row_at(work.targets[0], plane, row)
            columns = <Real*>row_at(work.sources[0], plane, row)
            rows = <Real*>row_at(work.sources[1], plane, row)
            columns_inside = <Real*>row_at(work.sources[2], plane, row)
            row_padding = rows[0] - (<Real*>row_at(work.sources[3], plane, row))[0]
            i = 0
            while i * <Py_ssize_t>sizeof(Real) < work.size:
                inside = load(columns_inside + i)
                padding = (load(columns + i) - inside) * rows[0] + inside * row_padding
                store_as(
                    counts + i,
                    or_zero(load(counts + i) > <Real>0, load(counts + i) + padding),
                    min(lanes(counts), work.size // <Py_ssize_t>sizeof(Real) - i),
                )
                i += lanes(counts)


KERNELS["divide"] = {
    "divide int16 float32": <size_t>divide[int16_t, float],
    "divide int32 float32": <size_t>divide[int32_t, float],
    "divide float32 float32": <size_t>divide[float, float],
    "divide int16 float64": <size_t>divide[int16_t, double],
    "divide int32 float64": <size_t>divide[int32_t, double],
    "divide int64 float64": <size_t>divide[int64_t, double],
    "divide float64 float64": <size_t>divide[double, double],
    "divide_exactly": <size_t>&divide_exactly,
    "shift": <size_t>&shift,
    "join_words": <size_t>&join_words,
    "add_padding float32": <size_t>add_padding[float],
    "add_padding float64": <size_t>add_padding[double],
}
