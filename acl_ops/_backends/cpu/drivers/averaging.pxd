from acl_ops._backends.cpu.drivers.program cimport Tile
from acl_ops._backends.cpu.drivers.structs cimport Averaging
from acl_ops._backends.cpu.kernels.calls cimport Block


# Which tile the tables were last made for, plus one.
cdef struct Tables:
    Py_ssize_t row
    Py_ssize_t column


cdef void average(
    const Averaging* plan, const Tile* tile, char* scratch, Tables* tables, Block sums,
    Block second, Block target
) noexcept nogil
