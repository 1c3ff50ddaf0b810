# The way into scratch buffers: a driver says how much it will use, and a sanitized build checks.
from acl_ops._backends.cpu.kernels.calls cimport Block, block
from acl_ops._backends.cpu.records.structs cimport Buffer, BufferSeries


cdef extern from "drivers/scratch.h" nogil:
    const bint SANITIZED
    void poison "ASAN_POISON_MEMORY_REGION"(void* start, size_t size)
    void unpoison "ASAN_UNPOISON_MEMORY_REGION"(void* start, size_t size)
    void require_room(Py_ssize_t needed, Py_ssize_t room)


cdef inline char* claim(char* scratch, Buffer buffer, Py_ssize_t size) noexcept nogil:
    require_room(size, buffer.size)
    return scratch + buffer.offset


cdef inline Block claim_rows(
    char* scratch, Buffer buffer, Py_ssize_t planes, Py_ssize_t rows, Py_ssize_t pitch
) noexcept nogil:
    return block(claim(scratch, buffer, planes * rows * pitch), pitch, rows * pitch)


cdef inline Buffer member(const BufferSeries* series, Py_ssize_t number) noexcept nogil:
    cdef Buffer buffer = series.first
    require_room(number + 1, series.count)
    buffer.offset += number * series.step
    return buffer
