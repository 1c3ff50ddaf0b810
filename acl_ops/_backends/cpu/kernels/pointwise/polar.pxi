"""Magnitude and phase of floats, and their gradients.

The phase is that of (x, |y|), mirrored at the end. That point is turned back by a nearby eighth
of a turn, which takes only additions, and leaves a slope small enough for a short polynomial.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.gradients cimport PolarRow, polar_row
from acl_ops._backends.cpu.kernels.lookahead cimport fetch_after
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Real, Vec, absolute, all_of, any_of, bits_as, lanes, larger, load, load_as,
    multiply_add, or_zero, root, select, smaller, splat, store, store_as, unit_like, unless,
    with_nans_of
)
from acl_ops._backends.cpu.records.constants cimport Kernel, PolarConstants, SlopesConstants

ctypedef fused Ints:
    int32_t
    int64_t


cdef extern from * nogil:
    """
    // Minimax coefficients of atan(t) up to 1/2, in t, t**3, ..., by Remez's algorithm.
    // Their relative errors are 1e-7 and 7.4e-17.
    static constexpr double ATAN_5[] = {
        0.9999998992857674, -0.33331267292079625, 0.19931501475505112, -0.13473136506042593,
        0.0695217906556704};
    static constexpr double ATAN_12[] = {
        0.9999999999999999, -0.33333333333324666, 0.1999999999832589, -0.14285714158786994,
        0.11111106125116632, -0.09090793047112744, 0.07690584911071349, -0.06649667835938948,
        0.05768690819854804, -0.04747017657647852, 0.031913918280185624, -0.012265363428207133};
    """
    const double ATAN_5[5]
    const double ATAN_12[12]


cdef enum:
    # The polynomials of so many vectors run side by side, to hide each multiplication's latency.
    GROUP = 4
    # So many vectors are turned, and then finished. One path through both steps is longer than the
    # CPU looks ahead.
    BLOCK = 8 * GROUP


# Places in a table of constant vectors. There are too many for the registers, and an
# instruction reads a whole vector from memory for free.
cdef enum:
    EIGHTH
    QUARTER
    PERIOD
    END
    TERMS
    CONSTANTS = TERMS + 12


cdef inline Real least_ordinary(Real* real) noexcept nogil:
    """Zero, and the sizes from this to `beyond_ordinary`, can be squared and added safely."""
    return 2.0 ** -50 if Real is float else 2.0 ** -480


cdef inline Real beyond_ordinary(Real* real) noexcept nogil:
    return 2.0 ** 63 if Real is float else 2.0 ** 511


cdef inline Vec[Ints] size_of(Real* real, Ints* bits, Vec[Real] x, Vec[Real] y) noexcept nogil:
    """The larger absolute value. It is compared as an integer, which puts NaN on top."""
    return larger(bits_as(bits, absolute(x)), bits_as(bits, absolute(y)))


cdef inline Mask[Ints] not_small(Real* real, Ints* bits, Vec[Ints] size) noexcept nogil:
    return (size > bits_as(bits, splat(least_ordinary(real)))) | (size == <Ints>0)


cdef inline Mask[Ints] not_large(Real* real, Ints* bits, Vec[Ints] size) noexcept nogil:
    return bits_as(bits, splat(beyond_ordinary(real))) > size


cdef inline Vec[Real] ordinary_scale(Real* real, Ints* bits, Vec[Ints] size) noexcept nogil:
    """Powers of two that make finite points ordinary."""
    cdef Vec[Ints] up = bits_as(bits, splat(<Real>(2.0 ** 100 if Real is float else 2.0 ** 600)))
    cdef Vec[Ints] down = bits_as(bits, splat(<Real>(2.0 ** -66 if Real is float else 2.0 ** -600)))
    up = select(not_small(real, bits, size), bits_as(bits, splat(<Real>1)), up)
    return bits_as(real, select(not_large(real, bits, size), up, down))


cdef inline Mask[Real] is_infinite(Real* real, Vec[Real] v) noexcept nogil:
    return absolute(v) == <Real>INFINITY


cdef inline Vec[Real] ordinary_length(Real* real, Vec[Real] x, Vec[Real] y) noexcept nogil:
    return root(multiply_add(x, x, y * y))


cdef inline Vec[Real] length_of(Real* real, Ints* bits, Vec[Real] x, Vec[Real] y) noexcept nogil:
    """hypot, for any x and y."""
    cdef Vec[Ints] size = size_of(real, bits, x, y)
    if all_of(not_small(real, bits, size) & not_large(real, bits, size)):
        return ordinary_length(real, x, y)
    cdef Vec[Real] scale = ordinary_scale(real, bits, size)
    return select(
        is_infinite(real, x) | is_infinite(real, y),
        splat(<Real>INFINITY),
        ordinary_length(real, x * scale, y * scale) / scale,
    )


cdef inline Vec[Real] norm_of(
    Real* real, Ints* bits, int norm, bint are_ordinary, Vec[Real] x, Vec[Real] y
) noexcept nogil:
    if norm == 1:
        return absolute(x) + absolute(y)
    return ordinary_length(real, x, y) if are_ordinary else length_of(real, bits, x, y)


cdef inline bint turn_back(
    Real* real, Ints* bits, bint minds_small, const Real* xs, const Real* ys, Py_ssize_t vectors,
    Vec[Real]* turns, Vec[Real]* slopes, const Vec[Real]* constants
) noexcept nogil:
    """Splits each phase into whole eighths of a turn, and the slope that remains.

    Returns whether all the points are ordinary. Small ones trouble only a magnitude, and count if
    it `minds_small`. A large one's results are void. The origin's slope is NaN.
    """
    cdef Vec[Real] eighth = constants[<int>EIGHTH], quarter = constants[<int>QUARTER]
    cdef Vec[Real] least = splat(<Real>1), total = splat(<Real>0)
    cdef Vec[Real] x, across, down, cosine, run
    cdef Mask[Real] is_level
    cdef Py_ssize_t i
    for i in range(vectors):
        x = load(xs + i * lanes(real))
        across, down = absolute(x), absolute(load(ys + i * lanes(real)))
        # The turn's cosine and sine may be scaled alike, so each is 0 or of size 1.
        cosine = or_zero(across + across > down, unit_like(x))
        is_level = across >= down + down
        run = multiply_add(cosine, x, unless(is_level, down))
        slopes[i] = multiply_add(cosine, down, -unless(is_level, x)) / run
        turns[i] = multiply_add(-cosine, select(is_level, quarter, eighth), quarter)
        total = total + run
        if minds_small:  # The bits just below zero's are a NaN, which `smaller` passes over.
            least = smaller(bits_as(real, bits_as(bits, run) - <Ints>1), least)
    return all_of((least > 2 * least_ordinary(real)) & (total < beyond_ordinary(real)))


cdef inline void turn_back_large(
    Real* real, Ints* bits, const Real* xs, const Real* ys, Py_ssize_t vectors, Vec[Real]* turns,
    Vec[Real]* slopes, const Vec[Real]* constants
) noexcept nogil:
    """Takes each vector with a large point again, as ordinary points of the same phases."""
    cdef Vec[Real] x, y, scale, limit = splat(beyond_ordinary(real))
    cdef Py_ssize_t i
    for i in range(vectors):
        x, y = load(xs + i * lanes(real)), load(ys + i * lanes(real))
        if any_of(larger(absolute(x), absolute(y)) >= limit):
            scale = ordinary_scale(real, bits, size_of(real, bits, x, y))
            scale = unless(is_infinite(real, x) | is_infinite(real, y), scale)
            x = select(is_infinite(real, x), unit_like(x), x * scale)
            y = select(is_infinite(real, y), unit_like(y), y * scale)
            turn_back(real, bits, False, <Real*>&x, <Real*>&y, 1, turns + i, slopes + i, constants)


cdef inline void add_arctangents(
    Real* real, const Vec[Real]* turns, const Vec[Real]* slopes, Vec[Real]* angles,
    const Vec[Real]* constants
) noexcept nogil:
    """For a group of vectors."""
    cdef int last = 4 if Real is float else 11, term, i
    cdef Vec[Real] squares[<int>GROUP]
    for i in range(<int>GROUP):
        squares[i], angles[i] = slopes[i] * slopes[i], constants[TERMS + last]
    for term in range(last - 1, -1, -1):
        for i in range(<int>GROUP):
            angles[i] = multiply_add(angles[i], squares[i], constants[TERMS + term])
    for i in range(<int>GROUP):
        angles[i] = multiply_add(angles[i], slopes[i], turns[i])


cdef inline void fetch_ahead_of(
    const PolarRow* row, bint magnitude, bint phase, Py_ssize_t offset, Py_ssize_t size
) noexcept nogil:
    fetch_after(row.x + offset, size)
    fetch_after(row.y + offset, size)
    if magnitude:
        fetch_after(row.magnitude + offset, size)
    if phase:
        fetch_after(row.phase + offset, size)


cdef inline void finish_phases(
    Real* real, Ints* bits, int norm, bint are_ordinary, const PolarRow* row, Py_ssize_t at,
    Py_ssize_t vectors, const Vec[Real]* turns, const Vec[Real]* slopes, const Vec[Real]* constants
) noexcept nogil:
    """Stores magnitudes too if `norm` is 1 or 2, as their roots then overlap the polynomials."""
    cdef Real* xs = <Real*>row.x
    cdef Real* ys = <Real*>row.y
    cdef Real* magnitudes = <Real*>row.magnitude
    cdef Real* phases = <Real*>row.phase
    cdef Vec[Real] angles[<int>GROUP]
    cdef Vec[Real] period = constants[<int>PERIOD], end = constants[<int>END], x, y, angle
    cdef Py_ssize_t _group, i
    for _group in range(vectors // GROUP):
        fetch_ahead_of(row, norm, True, at * sizeof(Real), GROUP * VECTOR_BYTES)
        add_arctangents(real, turns, slopes, <Vec[Real]*><void*>angles, constants)
        turns, slopes = turns + <int>GROUP, slopes + <int>GROUP
        for i in range(<int>GROUP):
            x, y = load(xs + at), load(ys + at)
            if norm:
                store(magnitudes + at, norm_of(real, bits, norm, are_ordinary, x, y))
            angle = bits_as(real, select(
                bits_as(bits, y) < <Ints>0,
                bits_as(bits, period - angles[i]),
                bits_as(bits, angles[i]),
            ))
            angle = or_zero(end > angle, angle)  # The origin's NaN becomes 0 too.
            store(phases + at, angle if are_ordinary else with_nans_of(angle, x, y))
            at += lanes(real)


cdef inline void phases_of_block(
    Real* real, Ints* bits, int norm, const PolarRow* row, Py_ssize_t at, Py_ssize_t vectors,
    const Vec[Real]* constants
) noexcept nogil:
    cdef Vec[Real] buffers[2 * <int>BLOCK]
    cdef Vec[Real]* turns = <Vec[Real]*><void*>buffers
    cdef Vec[Real]* slopes = turns + <int>BLOCK
    cdef const Real* xs = <Real*>row.x + at
    cdef const Real* ys = <Real*>row.y + at
    if turn_back(real, bits, norm == 2, xs, ys, vectors, turns, slopes, constants):
        finish_phases(real, bits, norm, True, row, at, vectors, turns, slopes, constants)
    else:
        turn_back_large(real, bits, xs, ys, vectors, turns, slopes, constants)
        finish_phases(real, bits, norm, False, row, at, vectors, turns, slopes, constants)


cdef void phases_of_groups(
    Real* real, Ints* bits, int norm, const PolarRow* row, const Vec[Real]* constants
) noexcept nogil:
    """The row's length is a whole number of groups."""
    cdef Py_ssize_t at = 0, vectors
    while at < row.length:
        vectors = min((row.length - at) // lanes(real), <Py_ssize_t>BLOCK)
        if norm == 2:  # Each constant makes loops with no branches.
            phases_of_block(real, bits, 2, row, at, vectors, constants)
        elif norm == 1:
            phases_of_block(real, bits, 1, row, at, vectors, constants)
        else:
            phases_of_block(real, bits, 0, row, at, vectors, constants)
        at += vectors * lanes(real)


cdef inline void phases_of_tail(
    Real* real, Ints* bits, int norm, const PolarRow* row, Py_ssize_t at, const Vec[Real]* constants
) noexcept nogil:
    """Pads the rest of the row to a group, which it works on in place."""
    cdef Vec[Real] padded[2 * <int>GROUP]
    cdef Py_ssize_t size = (row.length - at) * sizeof(Real)
    cdef PolarRow tail
    tail.length = GROUP * lanes(real)
    tail.x = tail.magnitude = <char*>padded
    tail.y = tail.phase = tail.x + GROUP * VECTOR_BYTES
    memset(padded, 0, sizeof(padded))
    memcpy(tail.x, <Real*>row.x + at, size)
    memcpy(tail.y, <Real*>row.y + at, size)
    phases_of_groups(real, bits, norm, &tail, constants)
    if norm:
        memcpy(<Real*>row.magnitude + at, tail.magnitude, size)
    memcpy(<Real*>row.phase + at, tail.phase, size)


cdef inline void phases_of(
    Real* real, Ints* bits, int norm, const PolarRow* row, const PolarConstants* asked
) noexcept nogil:
    cdef Vec[Real] table[<int>CONSTANTS]
    cdef Vec[Real]* constants = <Vec[Real]*><void*>table
    cdef const double* terms = &ATAN_5[0] if Real is float else &ATAN_12[0]
    cdef double per_radian = asked.turn / 6.283185307179586
    cdef PolarRow groups = row[0]
    cdef int i
    constants[<int>EIGHTH] = splat(<Real>(asked.turn / 8))
    constants[<int>QUARTER] = splat(<Real>(asked.turn / 4))
    constants[<int>PERIOD] = splat(<Real>asked.period)
    constants[<int>END] = splat(<Real>asked.least_wrapped)
    for i in range(5 if Real is float else 12):
        constants[TERMS + i] = splat(<Real>(terms[i] * per_radian))
    groups.length -= row.length % (GROUP * lanes(real))
    phases_of_groups(real, bits, norm, &groups, constants)
    if groups.length < row.length:
        phases_of_tail(real, bits, norm, row, groups.length, constants)


cdef inline void magnitude_at(
    Real* real, Ints* bits, int norm, const PolarRow* row, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    cdef Vec[Real] x = load_as(real, <Real*>row.x + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.y + at, count)
    fetch_ahead_of(row, True, False, at * sizeof(Real), VECTOR_BYTES)
    store_as(<Real*>row.magnitude + at, norm_of(real, bits, norm, False, x, y), count)


cdef void polar(const Kernel* kernel, const Row* given, Real* real, Ints* bits) noexcept nogil:
    cdef const PolarConstants* asked = &kernel.constants.polar
    cdef PolarRow row = polar_row(given, asked.magnitude, asked.phase)
    cdef int norm = 0 if not asked.magnitude else 1 if asked.l1 else 2
    cdef Py_ssize_t at = 0, full = lanes(real)
    if asked.phase:
        phases_of(real, bits, norm, &row, asked)
        return
    while at + full <= row.length:
        magnitude_at(real, bits, norm, &row, at, full)
        at += full
    if at < row.length:
        magnitude_at(real, bits, norm, &row, at, row.length - at)


cdef inline Vec[Real] sign_of(Real* real, Vec[Real] v) noexcept nogil:
    return or_zero(v > <Real>0, splat(<Real>1)) - or_zero(v < <Real>0, splat(<Real>1))


cdef inline void slopes_at(
    Real* real, Ints* bits, SlopesConstants asked, const Row* row, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    cdef int given = asked.magnitude + asked.phase
    cdef Vec[Real] x = load_as(real, <Real*>row.sources[given] + at, count)
    cdef Vec[Real] y = load_as(real, <Real*>row.sources[given + 1] + at, count)
    cdef Vec[Real] length = length_of(real, bits, x, y)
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
    store_as(<Real*>row.targets[0] + at, unless(length == <Real>0, of_x), count)
    store_as(<Real*>row.targets[1] + at, unless(length == <Real>0, of_y), count)


cdef void slopes(const Kernel* kernel, const Row* row, Real* real, Ints* bits) noexcept nogil:
    """From the gradients of the results, x and y, to the gradients of x and y."""
    cdef SlopesConstants asked = kernel.constants.slopes
    cdef Py_ssize_t at = 0, full = lanes(real)
    while at + full <= row.length:
        slopes_at(real, bits, asked, row, at, full)
        at += full
    if at < row.length:
        slopes_at(real, bits, asked, row, at, row.length - at)


KERNELS["polar"] = {
    "slopes float32": <size_t>slopes[float, int32_t],
    "slopes float64": <size_t>slopes[double, int64_t],
    "polar float32": <size_t>polar[float, int32_t],
    "polar float64": <size_t>polar[double, int64_t],
}
