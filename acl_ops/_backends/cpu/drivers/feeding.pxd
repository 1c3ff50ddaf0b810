from acl_ops._backends.cpu.drivers.program cimport Bounds
from acl_ops._backends.cpu.drivers.structs cimport AXES, Chained, Feed
from acl_ops._backends.cpu.kernels.watch cimport Watch


# Where a chain is along each axis: its tile's first output, and the chunk of that one's window.
cdef struct Position:
    Py_ssize_t output[<int>AXES]
    Py_ssize_t chunk[<int>AXES]


cdef void fill(
    const Chained* plan, const Feed* feed, const Position* position, Bounds source, char* target,
    Watch* watch
) noexcept nogil
