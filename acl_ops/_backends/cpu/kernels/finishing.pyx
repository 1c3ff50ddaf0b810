"""Row kernels from a window's sums or middle cells to its result. The compiler vectorises them."""

from libc.math cimport INFINITY, fabs, sqrt, sqrtf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.constants cimport Kernel, MeanConstants
from acl_ops._backends.cpu.kernels.quotients cimport exact_quotient
from acl_ops._backends.cpu.kernels.vectors cimport Real, Signed as Key, rounder, write

ctypedef fused Total:
    int32_t
    double

ctypedef fused Byte:
    uint8_t
    int8_t


cdef inline void divide_row(
    bint counted, bint rooted, const MeanConstants* asked, const Row* row, Real* sums
) noexcept nogil:
    cdef Real divisor = <Real>asked.divisor, least = <Real>asked.least, filler = <Real>asked.filler
    cdef Real lift = rounder(sums) if asked.rounded else <Real>-0.0, mean
    cdef Real* counts = <Real*>row.sources[1]
    cdef Real* target = <Real*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    sums = <Real*>row.sources[0]
    for i in range(length):
        mean = sums[i] / (counts[i] if counted else divisor)
        mean = filler if counted and counts[i] < least else mean
        if not rooted:
            write(target + i, <Real>(mean + lift))
        elif Real is float:
            write(target + i, sqrtf(mean))
        else:
            write(target + i, sqrt(mean))


cdef void mean(const Kernel* kernel, const Row* row, Real* sums) noexcept nogil:
    """Of sums, and of their divisors unless those are all the same."""
    cdef const MeanConstants* asked = &kernel.constants.mean
    if asked.divisor and asked.rooted:
        divide_row(False, True, asked, row, sums)
    elif asked.divisor:
        divide_row(False, False, asked, row, sums)
    elif asked.rooted:
        divide_row(True, True, asked, row, sums)
    else:
        divide_row(True, False, asked, row, sums)


cdef void exact_mean(const Kernel* kernel, const Row* row) noexcept nogil:
    """As `divide_exactly` in divide.pyx, and as rare. The divisors are doubles."""
    cdef Py_ssize_t i
    cdef int64_t total, divisor, mean
    for i in range(row.length):
        total = (<int64_t*>row.sources[0])[i]
        divisor = max(<int64_t>(<double*>row.sources[1])[i], 1)
        mean = exact_quotient(total, divisor)
        if (<double*>row.sources[1])[i] < kernel.constants.mean.least:
            mean = <int64_t>kernel.constants.mean.filler
        write(<int64_t*>row.targets[0] + i, mean)


cdef void add(const Kernel* kernel, const Row* row) noexcept nogil:
    """Of doubles: the first source times a factor, and the second."""
    cdef double factor = kernel.constants.add.factor
    cdef double* first = <double*>row.sources[0]
    cdef double* second = <double*>row.sources[1]
    cdef double* target = <double*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    for i in range(length):
        write(target + i, first[i] * factor + second[i])


cdef void square(const Kernel* kernel, const Row* row, Byte* source) noexcept nogil:
    cdef uint16_t* target = <uint16_t*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    source = <Byte*>row.sources[0]
    for i in range(length):
        target[i] = source[i] * source[i]


cdef inline void spread_row(
    bint counted, bint rooted, double count, const Row* row, Total* sums
) noexcept nogil:
    cdef Total* squares = <Total*>row.sources[1]
    cdef Total* counts = <Total*>row.sources[2]
    cdef float* target = <float*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef double total, spread
    cdef float narrow
    sums = <Total*>row.sources[0]
    for i in range(length):
        count = counts[i] if counted else count
        total = count * squares[i]
        spread = total - <double>sums[i] * sums[i]
        if Total is int32_t:
            narrow = <float>spread * (1 / (<float>count * <float>count))
            write(target + i, sqrtf(narrow) if rooted else narrow)
        else:
            # Below 2 ** -46 it may be all rounding, and its root is under a float32's last place.
            spread = 0 if spread <= total * 1.4210854715202004e-14 else spread
            spread *= 1 / (count * count)
            write(target + i, <float>(sqrt(spread) if rooted else spread))


cdef void spread(const Kernel* kernel, const Row* row, Total* sums) noexcept nogil:
    """The variance as float32, from sums, sums of squares, and counts as in `mean`."""
    cdef double divisor = kernel.constants.spread.divisor
    if divisor and kernel.constants.spread.rooted:
        spread_row(False, True, divisor, row, sums)
    elif divisor:
        spread_row(False, False, divisor, row, sums)
    elif kernel.constants.spread.rooted:
        spread_row(True, True, divisor, row, sums)
    else:
        spread_row(True, False, divisor, row, sums)


cdef void between(const Kernel* kernel, const Row* row, Key* lows) noexcept nogil:
    """The mean of two integers, rounded half to even. They become that mean's floor and ceiling."""
    cdef Key* highs = <Key*>row.sources[1]
    cdef Key* nearest = <Key*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef Key down, half
    lows = <Key*>row.sources[0]
    for i in range(length):
        down, half = (lows[i] & highs[i]) + ((lows[i] ^ highs[i]) >> 1), (lows[i] ^ highs[i]) & 1
        nearest[i], lows[i], highs[i] = down + (half & down), down, down + half


cdef void halfway(const Kernel* kernel, const Row* row, Real* lows) noexcept nogil:
    """Halving first could round a subnormal number, and adding first could overflow."""
    cdef Real* highs = <Real*>row.sources[1]
    cdef Real* target = <Real*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef Real total, halves, half = 0.5
    lows = <Real*>row.sources[0]
    for i in range(length):
        total, halves = lows[i] + highs[i], lows[i] * half + highs[i] * half
        write(target + i, <Real>(total * half) if fabs(total) < INFINITY else halves)


KERNELS = {
    "mean float32": <size_t>mean[float],
    "mean float64": <size_t>mean[double],
    "mean int64": <size_t>&exact_mean,
    "add": <size_t>&add,
    "square uint8": <size_t>square[uint8_t],
    "square int8": <size_t>square[int8_t],
    "spread int32": <size_t>spread[int32_t],
    "spread float64": <size_t>spread[double],
    "between 1": <size_t>between[int8_t],
    "between 2": <size_t>between[int16_t],
    "between 4": <size_t>between[int32_t],
    "between 8": <size_t>between[int64_t],
    "halfway float32": <size_t>halfway[float],
    "halfway float64": <size_t>halfway[double],
}
