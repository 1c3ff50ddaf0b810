"""Magnitude and phase of floats. A target is NULL if it is not wanted, and may be a source.

Absolute values are compared as integers, which puts NaN on top and leaves the
floating-point units to the arithmetic.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from acl_ops._backends.cpu.kernels.calls cimport Kernel, Row
from acl_ops._backends.cpu.kernels.lookahead cimport DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    Mask, Real, Vec, absolute, all_of, bits_as, lanes, larger, load_as, multiply_add, or_zero,
    root, select, smaller, splat, store_as
)

ctypedef fused Bits:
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


cdef struct Options:
    bint l1
    double turn
    double period
    double end


cdef inline Vec[Bits] bits_of(Bits* bits, Real value) noexcept nogil:
    return bits_as(bits, splat(value))


cdef inline Vec[Real] arctangent(Real* real, Vec[Real] t, Real per_radian) noexcept nogil:
    """Two interleaved chains halve the wait for each multiplication."""
    cdef const double* terms = &ATAN_8[0] if Real is float else &ATAN_20[0]
    cdef int count = 8 if Real is float else 20, i
    cdef Vec[Real] square = t * t, fourth = square * square
    cdef Vec[Real] even = splat(<Real>terms[count - 2]), odd = splat(<Real>terms[count - 1])
    for i in range(count - 4, -1, -2):
        even = multiply_add(even, fourth, splat(<Real>terms[i]))
        odd = multiply_add(odd, fourth, splat(<Real>terms[i + 1]))
    return multiply_add(odd, square, even) * (t * per_radian)


cdef inline Vec[Real] reflected(
    Real* real, Bits* bits, Mask[Bits] where, Real end, Vec[Real] angle
) noexcept nogil:
    return absolute(bits_as(real, or_zero(where, bits_of(bits, end))) - angle)


cdef inline Vec[Real] slope_at(
    Real* real, Bits* bits, const Row* row, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """The smaller absolute value over the larger."""
    cdef Vec[Bits] across = bits_as(bits, absolute(load_as(real, <Real*>row.sources[0] + at, count)))
    cdef Vec[Bits] down = bits_as(bits, absolute(load_as(real, <Real*>row.sources[1] + at, count)))
    return bits_as(real, smaller(across, down)) / bits_as(real, larger(across, down))


cdef inline Vec[Real] angle_of(
    Real* real, Bits* bits, Vec[Real] x, Vec[Real] y, Vec[Real] angle, const Options* options
) noexcept nogil:
    """From the angle in the first octant."""
    cdef Vec[Bits] across = bits_as(bits, absolute(x)), down = bits_as(bits, absolute(y))
    # Exact on the diagonals, which settles infinity / infinity too.
    angle = select(absolute(x) == absolute(y), splat(<Real>(options.turn / 8)), angle)
    angle = reflected(real, bits, down > across, <Real>(options.turn / 4), angle)
    angle = reflected(real, bits, bits_as(bits, x) < <Bits>0, <Real>(options.turn / 2), angle)
    angle = reflected(real, bits, bits_as(bits, y) < <Bits>0, <Real>options.period, angle)
    angle = select(angle >= <Real>options.end, splat(<Real>0), angle)
    return bits_as(real, or_zero(larger(across, down) > <Bits>0, bits_as(bits, angle)))


cdef inline Vec[Real] length_of(Real* real, Bits* bits, Vec[Real] x, Vec[Real] y) noexcept nogil:
    """hypot of two absolute values."""
    cdef Real tiny = 2.0 ** -50, huge = 2.0 ** 63, up = 2.0 ** 100, down = 2.0 ** -66
    if Real is double:
        tiny, huge, up, down = 2.0 ** -480, 2.0 ** 511, 2.0 ** 600, 2.0 ** -600
    cdef Vec[Bits] high = larger(bits_as(bits, x), bits_as(bits, y))
    cdef Mask[Bits] not_small = (high > bits_of(bits, tiny)) | (high == <Bits>0)
    cdef Mask[Bits] not_large = bits_of(bits, huge) > high
    if all_of(not_small & not_large):
        return root(multiply_add(x, x, y * y))
    cdef Vec[Real] scale = bits_as(real, select(
        not_large, select(not_small, bits_of(bits, <Real>1), bits_of(bits, up)), bits_of(bits, down)
    ))
    cdef Mask[Real] infinite = (x == <Real>INFINITY) | (y == <Real>INFINITY)
    x, y = x * scale, y * scale
    return select(infinite, splat(<Real>INFINITY), root(multiply_add(x, x, y * y)) / scale)


cdef inline void polar_at(
    Real* real, Bits* bits, const Row* row, Py_ssize_t at, Py_ssize_t count, Vec[Real] folded,
    const Options* options
) noexcept nogil:
    cdef Vec[Real] x = load_as(real, <Real*>row.sources[0] + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.sources[1] + at, count), length
    if row.targets[0]:
        prefetch(<char*>(<Real*>row.targets[0] + at) + DISTANCE)
        if options.l1:
            length = absolute(x) + absolute(y)
        else:
            length = length_of(real, bits, absolute(x), absolute(y))
        store_as(<Real*>row.targets[0] + at, length, count)
    if row.targets[1]:
        prefetch(<char*>(<Real*>row.targets[1] + at) + DISTANCE)
        store_as(<Real*>row.targets[1] + at, angle_of(real, bits, x, y, folded, options), count)


cdef void polar(const Kernel* kernel, const Row* given, Real* real, Bits* bits) noexcept nogil:
    """integers[0] asks for the L1 norm. `reals` holds a turn in the phase's units, the period
    of its range, and the least angle that counts as 0 again."""
    cdef Row row = given[0]
    cdef Options options
    cdef Py_ssize_t at = 0, full = lanes(real), count
    cdef Real per_radian = kernel.reals[0] / 6.283185307179586
    cdef Vec[Real] slope = splat(<Real>0), folded = slope, next_folded = slope
    options.l1, options.turn = kernel.integers[0], kernel.reals[0]
    options.period, options.end = kernel.reals[1], kernel.reals[2]
    # Division, polynomial and the rest work on three different vectors: one chain through
    # them all is longer than the CPU looks ahead.
    if row.length >= 3 * full:
        folded = arctangent(real, slope_at(real, bits, &row, 0, full), per_radian)
        slope = slope_at(real, bits, &row, full, full)
    while at + 3 * full <= row.length:
        prefetch(<char*>(<Real*>row.sources[0] + at) + DISTANCE)
        prefetch(<char*>(<Real*>row.sources[1] + at) + DISTANCE)
        if row.targets[1]:
            next_folded = arctangent(real, slope, per_radian)
            slope = slope_at(real, bits, &row, at + 2 * full, full)
        polar_at(real, bits, &row, at, full, folded, &options)
        at, folded = at + full, next_folded
    while at < row.length:
        count = min(full, row.length - at)
        folded = arctangent(real, slope_at(real, bits, &row, at, count), per_radian)
        polar_at(real, bits, &row, at, count, folded, &options)
        at += full


KERNELS = {
    "float32": <size_t>polar[float, int32_t],
    "float64": <size_t>polar[double, int64_t],
}
