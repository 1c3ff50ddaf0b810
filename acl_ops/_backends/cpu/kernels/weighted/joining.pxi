"""How the kernels of tables.pxi join cells: as a weighted sum, or as an extreme."""

from libc.math cimport INFINITY

from acl_ops._backends.cpu.kernels.vectors cimport (
    Real, Vec, maximum, minimum, multiply_add, select, splat
)


# What is taken of the cells. An extreme ignores their weights, unless those are zero.
cdef struct Greatest:
    char unused
cdef struct Least:
    char unused
cdef struct Total:
    char unused

ctypedef fused Taken:
    Total
    Greatest
    Least


cdef inline Vec[Real] nothing(Taken* taken, Real* lane) noexcept nogil:
    return splat(<Real>(0 if Taken is Total else -INFINITY if Taken is Greatest else INFINITY))


cdef inline Vec[Real] joined(Taken* taken, Real* lane, Vec[Real] a, Vec[Real] b) noexcept nogil:
    if Taken is Total:
        return a + b
    elif Taken is Greatest:
        return maximum(a, b)
    else:
        return minimum(a, b)


cdef inline Vec[Real] with_term(
    Taken* taken, Real* lane, Vec[Real] so_far, Vec[Real] weights, Vec[Real] cells
) noexcept nogil:
    if Taken is Total:
        return multiply_add(weights, cells, so_far)
    else:
        return joined(taken, lane, so_far, cells)


cdef inline Vec[Real] with_weighed_lanes(
    Taken* taken, Real* lane, Vec[Real] so_far, Vec[Real] weights, Vec[Real] cells
) noexcept nogil:
    """Leaves out the lanes of weight zero, which may hold anything."""
    cells = select(weights != splat(<Real>0), cells, nothing(taken, lane))
    return with_term(taken, lane, so_far, weights, cells)
