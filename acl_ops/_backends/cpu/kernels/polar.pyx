"""Magnitude and phase. A target is NULL if it is not wanted, and may be a source.

integers[0] asks for the L1 norm. `reals` holds a turn in the phase's units, the
period of its range, and the least angle that counts as 0 again.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Kernel, Row
from acl_ops._backends.cpu.kernels.vectors cimport (
    Mask, Real, Vec, absolute, all_of, bits_as, lanes, larger, load_as, multiply_add, or_zero,
    root, rounder, select, smaller, splat, store_as
)


cdef extern from * nogil:
    """
    // Minimax coefficients of atan(t) on [0, 1] in t, t**3, ..., by Remez's algorithm.
    // Their errors are 9.1e-5 (but exact at 1), 3.8e-8 and 1e-17.
    static constexpr double ATAN_4[] = {
        0.9991359327038679, -0.32036686275055787, 0.144291290895006, -0.03766219745086774};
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
    const double ATAN_4[4]
    const double ATAN_8[8]
    const double ATAN_20[20]


cdef struct Units:
    double per_radian
    double turn
    double period
    double end


cdef inline Units units_of(const Kernel* kernel) noexcept nogil:
    cdef Units units
    units.turn, units.period, units.end = kernel.reals[0], kernel.reals[1], kernel.reals[2]
    units.per_radian = units.turn / 6.283185307179586
    return units


cdef inline Vec[Real] length_of(Real* real, Vec[Real] x, Vec[Real] y) noexcept nogil:
    """hypot of two absolute values."""
    cdef Real tiny = 2.0 ** -100, up = 2.0 ** 100, down = 2.0 ** -66
    if Real is double:
        tiny, up, down = 2.0 ** -960, 2.0 ** 600, 2.0 ** -600
    cdef Vec[Real] squares = multiply_add(x, x, y * y), scale
    cdef Mask[Real] ordinary = (squares > tiny) | (larger(x, y) == <Real>0)
    ordinary = ordinary & (squares < <Real>INFINITY)
    if all_of(ordinary):
        return root(squares)
    scale = select(ordinary, splat(<Real>1), select(squares > <Real>1, splat(down), splat(up)))
    squares = multiply_add(x * scale, x * scale, (y * scale) * (y * scale))
    return select(
        (x == <Real>INFINITY) | (y == <Real>INFINITY), splat(<Real>INFINITY), root(squares) / scale
    )


cdef inline Vec[Real] arctangent(
    Real* real, Vec[Real] t, const double* terms, int count, const Units* units
) noexcept nogil:
    """Two interleaved chains halve the wait for each multiplication."""
    cdef Vec[Real] square = t * t, fourth = square * square
    cdef Vec[Real] even = splat(<Real>terms[count - 2]), odd = splat(<Real>terms[count - 1])
    cdef int i
    for i in range(count - 4, -1, -2):
        even = multiply_add(even, fourth, splat(<Real>terms[i]))
        odd = multiply_add(odd, fourth, splat(<Real>terms[i + 1]))
    return multiply_add(odd, square, even) * (t * <Real>units.per_radian)


cdef inline Vec[Real] unfolded(
    Real* real, Vec[Real] angle, Vec[Real] x, Vec[Real] y, const Units* units
) noexcept nogil:
    """From the first octant to that of (x, y)."""
    angle = select(absolute(y) > absolute(x), splat(<Real>(units.turn / 4)) - angle, angle)
    angle = select(x < <Real>0, splat(<Real>(units.turn / 2)) - angle, angle)
    return select(y < <Real>0, splat(<Real>units.period) - angle, angle)


cdef inline Vec[Real] angle_of(
    Real* real, Vec[Real] x, Vec[Real] y, const Units* units
) noexcept nogil:
    cdef Vec[Real] across = absolute(x), down = absolute(y), angle
    # Operands in opposite orders, so that a NaN in either gets through.
    cdef Vec[Real] slope = smaller(across, down) / larger(down, across)
    if Real is float:
        angle = arctangent(real, slope, ATAN_8, 8, units)
    else:
        angle = arctangent(real, slope, ATAN_20, 20, units)
    # Exact on diagonals; this also settles 0 / 0 and infinity / infinity.
    angle = select(across == down, or_zero(down > <Real>0, splat(<Real>(units.turn / 8))), angle)
    angle = unfolded(real, angle, x, y, units)
    return select(angle >= <Real>units.end, splat(<Real>0), angle)


cdef inline void polar_at(
    Real* real, const Row* row, Py_ssize_t at, Py_ssize_t count, bint l1, const Units* units
) noexcept nogil:
    cdef Vec[Real] x = load_as(real, <Real*>row.sources[0] + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.sources[1] + at, count), length
    if row.targets[0]:
        length = absolute(x) + absolute(y) if l1 else length_of(real, absolute(x), absolute(y))
        store_as(<Real*>row.targets[0] + at, length, count)
    if row.targets[1]:
        store_as(<Real*>row.targets[1] + at, angle_of(real, x, y, units), count)


cdef void polar(const Kernel* kernel, const Row* given, Real* real) noexcept nogil:
    cdef Row row = given[0]
    cdef Units units = units_of(kernel)
    cdef bint l1 = kernel.integers[0]
    cdef Py_ssize_t at = 0
    while at + lanes(real) <= row.length:
        polar_at(real, &row, at, lanes(real), l1, &units)
        at += lanes(real)
    if at < row.length:
        polar_at(real, &row, at, row.length - at, l1, &units)


cdef inline Vec[int32_t] nearest(Vec[float] small) noexcept nogil:
    """The nearest integer is in the low 22 bits."""
    return bits_as(<int32_t*>NULL, small + rounder(<float*>NULL))


cdef inline void codes_at(
    const Row* row, Py_ssize_t at, Py_ssize_t count, bint l1, const Units* units, float bias
) noexcept nogil:
    cdef float* real = NULL
    cdef Vec[int32_t] whole_x = load_as(<int32_t*>NULL, <int16_t*>row.sources[0] + at, count)
    cdef Vec[int32_t] whole_y = load_as(<int32_t*>NULL, <int16_t*>row.sources[1] + at, count)
    cdef Vec[float] x = load_as(real, <int32_t*>&whole_x, lanes(real))
    cdef Vec[float] y = load_as(real, <int32_t*>&whole_y, lanes(real))
    cdef Vec[float] across = absolute(x), down = absolute(y), angle
    cdef Vec[int32_t] length, excess
    if row.targets[0]:
        if l1:
            length = nearest(across + down) & <int32_t>0x1FFFF
        else:
            # Rounded down, the float root is right or one short. Integers tell which.
            length = nearest(root(multiply_add(x, x, y * y)) - <float>0.49) & <int32_t>0xFFFF
            excess = whole_x * whole_x - length * length + whole_y * whole_y
            length = length - ((length - excess) >> 31)
        store_as(<uint16_t*>row.targets[0] + at, smaller(length, splat(<int32_t>32767)), count)
    if row.targets[1]:
        angle = smaller(across, down) / larger(larger(across, down), splat(<float>1))
        angle = unfolded(real, arctangent(real, angle, ATAN_4, 4, units), x, y, units)
        store_as(<uint8_t*>row.targets[1] + at, nearest(angle + bias), count)


cdef void codes(const Kernel* kernel, const Row* given) noexcept nogil:
    """The fixed-point results. Here reals[2] is added to the phase before it is rounded."""
    cdef Row row = given[0]
    cdef Units units = units_of(kernel)
    cdef bint l1 = kernel.integers[0]
    cdef float bias = kernel.reals[2]
    cdef Py_ssize_t at = 0, full = lanes(<float*>NULL)
    while at + full <= row.length:
        codes_at(&row, at, full, l1, &units, bias)
        at += full
    if at < row.length:
        codes_at(&row, at, row.length - at, l1, &units, bias)


KERNELS = {
    "polar float32": <size_t>polar[float],
    "polar float64": <size_t>polar[double],
    "polar int16": <size_t>&codes,
}
