"""Row kernels from a window's sums to its result. The compiler vectorises them."""

from libc.math cimport INFINITY, fabs, sqrt, sqrtf
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.quotients cimport exact_quotient, off_nodata
from acl_ops._backends.cpu.kernels.vectors cimport Real, read, rounder, write
from acl_ops._backends.cpu.records.constants cimport (
    AvoidConstants, Kernel, MeanConstants, MendConstants
)

ctypedef fused Byte:
    uint8_t
    int8_t


cdef inline void divide_row(
    bint counted, bint rooted, bint avoids, const MeanConstants* asked, const Row* row, Real* sums
) noexcept nogil:
    cdef Real divisor = <Real>asked.divisor, least = <Real>asked.least, filler = <Real>asked.filler
    cdef Real lift = rounder(sums) if asked.rounded else <Real>-0.0, mean
    cdef AvoidConstants avoid = asked.avoid
    cdef Real* counts = <Real*>row.sources[1]
    cdef Real* target = <Real*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    sums = <Real*>row.sources[0]
    for i in range(length):
        mean = sums[i] / (counts[i] if counted else divisor)
        mean = off_nodata(mean, avoid) if avoids else mean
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
        divide_row(False, True, False, asked, row, sums)
    elif asked.divisor:
        divide_row(False, False, False, asked, row, sums)
    elif asked.rooted:
        divide_row(True, True, False, asked, row, sums)
    elif asked.avoid.below < asked.avoid.above:
        divide_row(True, False, True, asked, row, sums)
    else:
        divide_row(True, False, False, asked, row, sums)


cdef void exact_mean(const Kernel* kernel, const Row* row) noexcept nogil:
    """As `divide_exactly` in divide.pxi, and as rare. The divisors are doubles."""
    cdef Py_ssize_t i
    cdef int64_t total, divisor, mean
    cdef AvoidConstants avoid = kernel.constants.mean.avoid
    for i in range(row.length):
        total = (<int64_t*>row.sources[0])[i]
        divisor = max(<int64_t>(<double*>row.sources[1])[i], 1)
        mean = exact_quotient(total, divisor)
        if avoid.below < mean < avoid.above:
            mean = <int64_t>off_nodata(mean - 0.5 * (total < mean * divisor), avoid)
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


cdef void scale(const Kernel* kernel, const Row* row) noexcept nogil:
    """Doubles times a factor."""
    cdef double factor = kernel.constants.scale.factor
    cdef double* source = <double*>row.sources[0]
    cdef double* target = <double*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    for i in range(length):
        target[i] = read(source + i) * factor


cdef void square(const Kernel* kernel, const Row* row, Byte* source) noexcept nogil:
    cdef uint16_t* target = <uint16_t*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    source = <Byte*>row.sources[0]
    for i in range(length):
        target[i] = source[i] * source[i]


cdef void square_floats(const Kernel* kernel, const Row* row, Real* source) noexcept nogil:
    cdef Real* target = <Real*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    source = <Real*>row.sources[0]
    for i in range(length):
        target[i] = read(source + i) * read(source + i)


cdef inline void spread_row(
    bint counted, bint rooted, double count, float ddof, const Row* row
) noexcept nogil:
    cdef int32_t* sums = <int32_t*>row.sources[0]
    cdef int32_t* squares = <int32_t*>row.sources[1]
    cdef int32_t* counts = <int32_t*>row.sources[2]
    cdef float* target = <float*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef float variance
    for i in range(length):
        count = counts[i] if counted else count
        variance = <float>(count * squares[i] - <double>sums[i] * sums[i])
        variance *= 1 / (<float>count * (<float>count - ddof))
        write(target + i, sqrtf(variance) if rooted else variance)


cdef void spread(const Kernel* kernel, const Row* row) noexcept nogil:
    """The variance as float32, from sums, sums of squares, and counts as in `mean`.

    Those are int32, so doubles round nothing before it cancels.
    """
    cdef double divisor = kernel.constants.spread.divisor
    cdef float ddof = <float>kernel.constants.spread.ddof
    if divisor and kernel.constants.spread.rooted:
        spread_row(False, True, divisor, ddof, row)
    elif divisor:
        spread_row(False, False, divisor, ddof, row)
    elif kernel.constants.spread.rooted:
        spread_row(True, True, divisor, ddof, row)
    else:
        spread_row(True, False, divisor, ddof, row)


cdef inline bint is_suspect(double result, double least_trusted) noexcept nogil:
    return not ((fabs(result) < INFINITY) & (fabs(result) >= least_trusted))


cdef void suspect(const Kernel* kernel, const Row* row) noexcept nogil:
    """1 for each result, given as a double, that overflow or underflow may have spoilt."""
    cdef double least_trusted = kernel.constants.suspect.least_trusted
    cdef double* results = <double*>row.sources[0]
    cdef uint8_t* target = <uint8_t*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    for i in range(length):
        target[i] = is_suspect(read(results + i), least_trusted)


cdef void mend(const Kernel* kernel, const Row* row) noexcept nogil:
    """Doubles from the first source. The second, which is made of scaled cells, replaces those
    that are suspect."""
    cdef MendConstants asked = kernel.constants.mend
    cdef double* results = <double*>row.sources[0]
    cdef double* scaled = <double*>row.sources[1]
    cdef double* target = <double*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    cdef double result, mended
    cdef bint is_better
    for i in range(length):
        result = read(results + i)
        mended = off_nodata(scaled[i] * asked.first_factor * asked.second_factor, asked.avoid)
        # The spread of huge equal cells is suspect, being 0, but scaling those up overflows.
        is_better = (fabs(scaled[i]) < INFINITY) | (not fabs(result) < INFINITY)
        write(target + i, mended if is_suspect(result, asked.least_trusted) & is_better else result)


KERNELS["finishing"] = {
    "mean float32": <size_t>mean[float],
    "mean float64": <size_t>mean[double],
    "mean int64": <size_t>&exact_mean,
    "add": <size_t>&add,
    "scale": <size_t>&scale,
    "suspect": <size_t>&suspect,
    "mend": <size_t>&mend,
    "square uint8": <size_t>square[uint8_t],
    "square int8": <size_t>square[int8_t],
    "square float32": <size_t>square_floats[float],
    "square float64": <size_t>square_floats[double],
    "spread": <size_t>&spread,
}
