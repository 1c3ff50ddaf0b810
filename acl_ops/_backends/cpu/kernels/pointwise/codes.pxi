"""Magnitude and phase in fixed point.

Only the root and the arctangent are taken in floats, for the even and the odd lanes in
turn. All else stays in 16 bits, at twice the lanes.
"""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.gradients cimport PolarRow, polar_row
from acl_ops._backends.cpu.kernels.vectors cimport (
    Mask, Vec, absolute, bits_as, converted, lanes, larger, load_as, multiply_add, or_zero, root,
    rounder, select, smaller, splat, store_as
)
from acl_ops._backends.cpu.records.constants cimport CodesConstants, Kernel


cdef struct Options:
    bint l1
    # Angles are in 256ths of a code.
    uint16_t half_turn
    uint16_t period
    uint16_t rounding
    float terms[4]


cdef inline Vec[uint16_t] as_unsigned(Vec[int16_t] v) noexcept nogil:
    return bits_as(<uint16_t*>NULL, v)


cdef inline Vec[int16_t] as_signed(Vec[uint16_t] v) noexcept nogil:
    return bits_as(<int16_t*>NULL, v)


cdef inline Vec[float] floats(Vec[uint16_t] v, bint odd) noexcept nogil:
    cdef Vec[uint32_t] pairs = bits_as(<uint32_t*>NULL, v)
    pairs = pairs >> 16 if odd else pairs & <uint32_t>0xFFFF
    return converted(<float*>NULL, bits_as(<int32_t*>NULL, pairs))


cdef inline Vec[uint16_t] low_bits(Vec[float] even, Vec[float] odd) noexcept nogil:
    return bits_as(<uint16_t*>NULL, (
        (bits_as(<uint32_t*>NULL, even) & <uint32_t>0xFFFF) | (bits_as(<uint32_t*>NULL, odd) << 16)
    ))


cdef inline Vec[float] root_of(Vec[float] a, Vec[float] b) noexcept nogil:
    return root(multiply_add(a, a, b * b))


cdef inline Vec[float] doubled(Vec[float] length) noexcept nogil:
    """Saturated first, and rounded into the low bits."""
    return smaller(length, splat(<float>32767)) + rounder(<float*>NULL) / 2


cdef inline Vec[uint16_t] length_code(
    Vec[uint16_t] x, Vec[uint16_t] y, Vec[float] even, Vec[float] odd
) noexcept nogil:
    cdef Vec[uint16_t] twice = low_bits(doubled(even), doubled(odd)), whole = twice >> 1
    # A length whose double is odd is near a tie. Integers settle that, and there their
    # excess is small enough that 16 bits of it are all of it.
    cdef Vec[int16_t] excess = as_signed(x * x + y * y - whole * whole - whole)
    return (twice + as_unsigned(or_zero(excess > <int16_t>0, splat(<int16_t>1)))) >> 1


cdef inline Vec[float] angle_code(Vec[float] t, const float* terms) noexcept nogil:
    """Rounded into the low bits."""
    cdef Vec[float] square = t * t, total = splat(terms[3])
    cdef int i
    for i in range(2, -1, -1):
        total = multiply_add(total, square, splat(terms[i]))
    return multiply_add(total, t, splat(rounder(<float*>NULL)))


cdef inline Vec[int16_t] mirrored(
    Mask[int16_t] where, uint16_t end, Vec[int16_t] angle
) noexcept nogil:
    return select(where, as_signed(splat(end) - as_unsigned(angle)), angle)


cdef inline Vec[int16_t] load_source(char* source, Py_ssize_t at, Py_ssize_t count) noexcept nogil:
    return load_as(<int16_t*>NULL, <int16_t*>source + at, count)


cdef inline void begin(
    const PolarRow* row, Py_ssize_t at, Py_ssize_t count, Vec[float]* roots, Vec[float]* slopes
) noexcept nogil:
    """The slow steps, for the even and the odd lanes."""
    cdef Vec[uint16_t] across = as_unsigned(absolute(load_source(row.x, at, count)))
    cdef Vec[uint16_t] down = as_unsigned(absolute(load_source(row.y, at, count)))
    cdef Vec[float] high, low
    cdef int odd
    for odd in range(2):
        high, low = floats(larger(across, down), odd), floats(smaller(across, down), odd)
        if row.magnitude:
            roots[odd] = root_of(high, low)
        if row.phase:
            slopes[odd] = low / high


cdef inline void finish(
    const PolarRow* row, Py_ssize_t at, Py_ssize_t count, Vec[float]* roots, Vec[float]* slopes,
    const Options* options
) noexcept nogil:
    cdef Vec[int16_t] x = load_source(row.x, at, count), y = load_source(row.y, at, count), angle
    cdef Vec[uint16_t] across = as_unsigned(absolute(x)), down = as_unsigned(absolute(y))
    cdef Vec[uint16_t] most = splat(<uint16_t>32767), length
    cdef Mask[int16_t] steep
    if row.magnitude:
        if options.l1:
            length = smaller(smaller(across, most) + down, most)
        else:
            length = length_code(across, down, roots[0], roots[1])
        store_as(<uint16_t*>row.magnitude + at, length, count)
    if row.phase:
        angle = as_signed(
            low_bits(angle_code(slopes[0], options.terms), angle_code(slopes[1], options.terms))
        )
        steep = as_signed(larger(across, down)) == as_signed(down)
        angle = mirrored(steep, options.half_turn // 2, angle)
        angle = mirrored(x < <int16_t>0, options.half_turn, angle)
        angle = mirrored(y < <int16_t>0, options.period, angle)
        angle = select((x | y) == <int16_t>0, splat(<int16_t>0), angle)
        angle = as_signed((as_unsigned(angle) + options.rounding) >> 8)
        store_as(<uint8_t*>row.phase + at, angle, count)


cdef void codes(const Kernel* kernel, const Row* given) noexcept nogil:
    cdef const CodesConstants* asked = &kernel.constants.codes
    cdef PolarRow row = polar_row(given, asked.magnitude, asked.phase)
    cdef Options options
    cdef Py_ssize_t at = 0, full = lanes(<int16_t*>NULL)
    cdef Vec[float] roots[4]
    cdef Vec[float] slopes[4]
    options.l1 = asked.l1
    if asked.whole_turn:
        options.half_turn, options.period, options.rounding = 128 * 256, 0, 128
    else:
        options.half_turn, options.period, options.rounding = 180 * 256, 180 * 256, 0
    # Minimax coefficients of atan(t) on [0, 1] in t, t**3, ...: exact at 1, and within 9.1e-5.
    cdef double per_radian = options.half_turn / 3.141592653589793
    options.terms[0] = per_radian * 0.9991359327038679
    options.terms[1] = per_radian * -0.32036686275055787
    options.terms[2] = per_radian * 0.144291290895006
    options.terms[3] = per_radian * -0.03766219745086774
    # Each vector begins while the one before it finishes: one path through both is longer
    # than the CPU looks ahead.
    if row.length >= 2 * full:
        begin(&row, 0, full, roots, slopes)
    while at + 2 * full <= row.length:
        begin(&row, at + full, full, roots + 2, slopes + 2)
        finish(&row, at, full, roots, slopes, &options)
        roots[0], roots[1], slopes[0], slopes[1] = roots[2], roots[3], slopes[2], slopes[3]
        at += full
    while at < row.length:
        begin(&row, at, min(full, row.length - at), roots, slopes)
        finish(&row, at, min(full, row.length - at), roots, slopes, &options)
        at += full


KERNELS["codes"] = {"codes int16": <size_t>&codes}
