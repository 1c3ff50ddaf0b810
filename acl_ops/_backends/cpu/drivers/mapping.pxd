from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.program cimport Program
from acl_ops._backends.cpu.drivers.structs cimport Buffer
from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.constants cimport Kernel


cdef class MapProgram(Program):
    cdef Kernel kernel
    cdef int sources
    cdef bint flat
    cdef bint prefetched
    cdef vector[Buffer] buffers
    cdef Buffer spare

    cdef void run_row(self, const Row* row, char* scratch) noexcept nogil
