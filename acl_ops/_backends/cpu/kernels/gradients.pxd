# The operands of the kernels for magnitude and phase, by name.
from acl_ops._backends.cpu.kernels.calls cimport Row


# A result is NULL if it is not wanted, and may be `x` or `y` itself.
cdef struct PolarRow:
    char* x
    char* y
    char* magnitude
    char* phase
    Py_ssize_t length


cdef inline PolarRow polar_row(const Row* row, bint magnitude, bint phase) noexcept nogil:
    cdef PolarRow named
    named.x, named.y, named.length = row.sources[0], row.sources[1], row.length
    named.magnitude = row.targets[0] if magnitude else NULL
    named.phase = row.targets[1 if magnitude else 0] if phase else NULL
    return named
