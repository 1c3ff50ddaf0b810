"""Magnitude and phase of floats, and their gradients.

Absolute values are compared as integers, which puts NaN on top and leaves the
floating-point units to the arithmetic.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.gradients cimport PolarRow, polar_row
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, FOLLOWS_STREAMS, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    Mask, Real, Vec, absolute, all_of, bits_as, lanes, larger, load_as, multiply_add, or_zero, root,
    select, smaller, splat, store_as
)
from acl_ops._backends.cpu.records.constants cimport Kernel, PolarConstants, SlopesConstants

ctypedef fused Ints:
    int32_t
    int64_t


cdef extern from * nogil:
    """
    // Minimax coefficients of atan(t) on [0, 1] in t, t**3, ..., by Remez's algorithm.
    // Their errors are 3.8e-8 and 1e-17.
    static constexpr double ATAN_8[] = {
        0.9999993355749583, -0.3332986076696401, 0.1994656543861254, -0.13908628452538957,
        0.09642194506028533, -0.05591228861302465, 0.02186293188134201, -0.004054560173139495};
    static constexpr double ATAN_20[] = {
        0.9999999999999996, -0.3333333333332101, 0.19999999998928827, -0.14285714241744976,
        0.1111111007102697, -0.09090893248243155, 0.07692141000723675, -0.06665395828276346,
        0.058750881773814836, -0.052312168565349794, 0.046517581248520734,
        -0.040451715112984066, 0.0332814770397469, -0.024821320872146002, 0.015995659087844703,
        -0.008465125379772438, 0.003473892961023003, -0.0010251743710247261,
        0.00019211621063038058, -1.708481379466228e-05};
    """
    const double ATAN_8[8]
    const double ATAN_20[20]


# Places in a table of constant vectors. There are too many for the registers, and an
# instruction reads a whole vector from memory for free.
cdef enum:
    EIGHTH
    QUARTER
    HALF_TURN
    PERIOD
    END
    SMALLEST
    LARGEST
    TERMS
    CONSTANTS = TERMS + 20


cdef enum:
    L1 = 1
    L2 = 2
    PHASE = 4


cdef inline Vec[Real] arctangent(Real* real, Vec[Real] t, Vec[Real]* constants) noexcept nogil:
    """Two interleaved polynomials halve the wait for each multiplication."""
    cdef int count = 8 if Real is float else 20, i
    cdef Vec[Real] square = t * t, fourth = square * square
    cdef Vec[Real] even = constants[TERMS + count - 2], odd = constants[TERMS + count - 1]
    for i in range(count - 4, -1, -2):
        even = multiply_add(even, fourth, constants[TERMS + i])
        odd = multiply_add(odd, fourth, constants[TERMS + i + 1])
    return multiply_add(odd, square, even) * t


cdef inline Vec[Real] reflected(
    Real* real, Ints* bits, Vec[Ints] signs, Vec[Real] end, Vec[Real] angle
) noexcept nogil:
    """The angle from the other end, in the lanes whose sign bit is set."""
    return bits_as(real, select(signs < <Ints>0, bits_as(bits, end - angle), bits_as(bits, angle)))


cdef inline Vec[Real] slope_at(
    Real* real, Ints* bits, const PolarRow* row, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """The smaller absolute value over the larger."""
    cdef Vec[Real] x = load_as(real, <Real*>row.x + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.y + at, count)
    cdef Vec[Ints] across = bits_as(bits, absolute(x)), down = bits_as(bits, absolute(y))
    return bits_as(real, smaller(across, down)) / bits_as(real, larger(across, down))


cdef inline Vec[Real] angle_of(
    Real* real, Ints* bits, Vec[Real] x, Vec[Real] y, Vec[Real] angle, Vec[Real]* constants
) noexcept nogil:
    """From the angle in the first octant."""
    cdef Vec[Ints] across = bits_as(bits, absolute(x)), down = bits_as(bits, absolute(y))
    # Exact on the diagonals, which settles infinity / infinity too.
    angle = select(absolute(x) == absolute(y), constants[<int>EIGHTH], angle)
    angle = reflected(real, bits, across - down, constants[<int>QUARTER], angle)
    angle = reflected(real, bits, bits_as(bits, x), constants[<int>HALF_TURN], angle)
    angle = reflected(real, bits, bits_as(bits, y), constants[<int>PERIOD], angle)
    angle = select(angle >= constants[<int>END], splat(<Real>0), angle)
    return bits_as(real, select(
        larger(across, down) == <Ints>0, splat(<Ints>0), bits_as(bits, angle)
    ))


cdef inline Vec[Real] length_of(
    Real* real, Ints* bits, Vec[Real] x, Vec[Real] y, Vec[Real]* constants
) noexcept nogil:
    """hypot of two absolute values."""
    cdef Vec[Ints] high = larger(bits_as(bits, x), bits_as(bits, y))
    cdef Mask[Ints] not_small = (high > bits_as(bits, constants[<int>SMALLEST])) | (high == <Ints>0)
    cdef Mask[Ints] not_large = bits_as(bits, constants[<int>LARGEST]) > high
    if all_of(not_small & not_large):
        return root(multiply_add(x, x, y * y))
    cdef Vec[Ints] up = bits_as(bits, splat(<Real>(2.0 ** 100 if Real is float else 2.0 ** 600)))
    cdef Vec[Ints] down = bits_as(bits, splat(<Real>(2.0 ** -66 if Real is float else 2.0 ** -600)))
    cdef Vec[Real] scale = bits_as(
        real, select(not_large, select(not_small, bits_as(bits, splat(<Real>1)), up), down)
    )
    cdef Mask[Real] infinite = (x == <Real>INFINITY) | (y == <Real>INFINITY)
    x, y = x * scale, y * scale
    return select(infinite, splat(<Real>INFINITY), root(multiply_add(x, x, y * y)) / scale)


cdef inline void polar_at(
    Real* real, Ints* bits, int wanted, const PolarRow* row, Py_ssize_t at, Py_ssize_t count,
    Vec[Real] folded, Vec[Real]* constants
) noexcept nogil:
    cdef Vec[Real] x = load_as(real, <Real*>row.x + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.y + at, count), length
    if wanted & (L1 | L2):
        if wanted & L1:
            length = absolute(x) + absolute(y)
        else:
            length = length_of(real, bits, absolute(x), absolute(y), constants)
        store_as(<Real*>row.magnitude + at, length, count)
    if wanted & PHASE:
        store_as(<Real*>row.phase + at, angle_of(real, bits, x, y, folded, constants), count)


cdef inline Py_ssize_t most_of_row(
    Real* real, Ints* bits, int wanted, const PolarRow* row, Vec[Real]* constants
) noexcept nogil:
    """Returns how far it got. Division, polynomial and the rest work on three different
    vectors: one path through them all is longer than the CPU looks ahead."""
    cdef Py_ssize_t at = 0, full = lanes(real), last = row.length - 3 * full
    cdef Vec[Real] folded = arctangent(real, slope_at(real, bits, row, 0, full), constants)
    cdef Vec[Real] slope = slope_at(real, bits, row, full, full)
    cdef Vec[Real] next_slope = slope, next_folded = folded
    while at <= last:
        if not FOLLOWS_STREAMS:
            prefetch(<char*>(<Real*>row.x + at) + FETCH_DISTANCE)
            prefetch(<char*>(<Real*>row.y + at) + FETCH_DISTANCE)
            if wanted & (L1 | L2):
                prefetch(<char*>(<Real*>row.magnitude + at) + FETCH_DISTANCE)
            if wanted & PHASE:
                prefetch(<char*>(<Real*>row.phase + at) + FETCH_DISTANCE)
        if wanted & PHASE:
            next_slope = slope_at(real, bits, row, at + 2 * full, full)
            next_folded = arctangent(real, slope, constants)
        polar_at(real, bits, wanted, row, at, full, folded, constants)
        at, slope, folded = at + full, next_slope, next_folded
    return at


cdef inline void fill_limits(Real* real, Vec[Real]* constants) noexcept nogil:
    constants[<int>SMALLEST] = splat(<Real>(2.0 ** -50 if Real is float else 2.0 ** -480))
    constants[<int>LARGEST] = splat(<Real>(2.0 ** 63 if Real is float else 2.0 ** 511))


cdef void fill_constants(
    Real* real, const PolarConstants* asked, Vec[Real]* constants
) noexcept nogil:
    cdef const double* terms = &ATAN_8[0] if Real is float else &ATAN_20[0]
    cdef double turn = asked.turn, per_radian = turn / 6.283185307179586
    cdef int i
    for i in range(3):
        constants[EIGHTH + i] = splat(<Real>(turn / (8 >> i)))
    constants[<int>PERIOD] = splat(<Real>asked.period)
    constants[<int>END] = splat(<Real>asked.least_wrapped)
    fill_limits(real, constants)
    for i in range(8 if Real is float else 20):
        constants[TERMS + i] = splat(<Real>(terms[i] * per_radian))


cdef void polar(const Kernel* kernel, const Row* given, Real* real, Ints* bits) noexcept nogil:
    cdef const PolarConstants* asked = &kernel.constants.polar
    cdef PolarRow row = polar_row(given, asked.magnitude, asked.phase)
    cdef Vec[Real] table[<int>CONSTANTS]
    cdef Vec[Real]* constants = <Vec[Real]*><void*>table
    cdef Vec[Real] folded
    cdef Py_ssize_t at = 0, count
    cdef int wanted = PHASE if row.phase else 0
    if row.magnitude:
        wanted |= L1 if asked.l1 else L2
    fill_constants(real, asked, constants)
    if row.length >= 3 * lanes(real):
        if wanted == L2 | PHASE:
            at = most_of_row(real, bits, L2 | PHASE, &row, constants)
        elif wanted == L2:
            at = most_of_row(real, bits, L2, &row, constants)
        elif wanted == PHASE:
            at = most_of_row(real, bits, PHASE, &row, constants)
        else:
            at = most_of_row(real, bits, wanted, &row, constants)
    while at < row.length:
        count = min(lanes(real), row.length - at)
        folded = arctangent(real, slope_at(real, bits, &row, at, count), constants)
        polar_at(real, bits, wanted, &row, at, count, folded, constants)
        at += count


cdef inline Vec[Real] sign_of(Real* real, Vec[Real] v) noexcept nogil:
    return or_zero(v > <Real>0, splat(<Real>1)) - or_zero(v < <Real>0, splat(<Real>1))


cdef inline void slopes_at(
    Real* real, Ints* bits, SlopesConstants asked, const Row* row, Py_ssize_t at,
    Py_ssize_t count, Vec[Real]* constants
) noexcept nogil:
    cdef int given = asked.magnitude + asked.phase
    cdef Vec[Real] x = load_as(real, <Real*>row.sources[given] + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.sources[given + 1] + at, count)
    cdef Vec[Real] length = length_of(real, bits, absolute(x), absolute(y), constants)
    cdef Vec[Real] cosine = x / length, sine = y / length, zero = splat(<Real>0)
    cdef Vec[Real] of_x = zero, of_y = zero, slope
    if asked.magnitude:
        slope = load_as(real, <Real*>row.sources[0] + at, count)
        of_x, of_y = slope * cosine, slope * sine
        if asked.l1:
            of_x, of_y = slope * sign_of(real, x), slope * sign_of(real, y)
    if asked.phase:
        slope = load_as(real, <Real*>row.sources[given - 1] + at, count)
        slope = slope * <Real>asked.per_radian / length
        of_x, of_y = of_x - slope * sine, of_y + slope * cosine
    store_as(<Real*>row.targets[0] + at, select(length == <Real>0, zero, of_x), count)
    store_as(<Real*>row.targets[1] + at, select(length == <Real>0, zero, of_y), count)


cdef void slopes(const Kernel* kernel, const Row* row, Real* real, Ints* bits) noexcept nogil:
    """From the gradients of the results, x and y, to the gradients of x and y."""
    cdef SlopesConstants asked = kernel.constants.slopes
    cdef Vec[Real] table[<int>TERMS]
    cdef Vec[Real]* constants = <Vec[Real]*><void*>table
    cdef Py_ssize_t at = 0, full = lanes(real)
    fill_limits(real, constants)
    while at + full <= row.length:
        slopes_at(real, bits, asked, row, at, full, constants)
        at += full
    if at < row.length:
        slopes_at(real, bits, asked, row, at, row.length - at, constants)


KERNELS["polar"] = {
    "slopes float32": <size_t>slopes[float, int32_t],
    "slopes float64": <size_t>slopes[double, int64_t],
    "polar float32": <size_t>polar[float, int32_t],
    "polar float64": <size_t>polar[double, int64_t],
}
