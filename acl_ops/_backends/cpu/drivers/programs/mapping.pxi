"""The driver of element-wise kernels."""

from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim_rows
from acl_ops._backends.cpu.kernels.calls cimport Block, Row, RowFunction, row_at
from acl_ops._backends.cpu.records.constants cimport MOST_OPERANDS, Kernel
from acl_ops._backends.cpu.records.structs cimport Box, Buffer, Port


cdef class MapProgram(Program):
    """The first `sources` ports are the kernel's sources, and the others its targets.

    Each port has one of `buffers` to be staged in. With `flat`, every port is staged
    unless its rows follow each other, and a tile is one row to the kernel.
    """

    cdef Kernel kernel
    cdef int sources
    cdef bint flat
    cdef bint prefetched
    cdef vector[Buffer] buffers
    cdef Buffer spare

    def __init__(self, tiling, *, kernel, sources, flat, prefetched, buffers, spare):
        super().__init__(**tiling)
        if not 0 <= sources < len(buffers) == <Py_ssize_t>self.ports.size():
            raise ValueError("a map takes a buffer for each port, and at least one target")
        self.kernel = kernel
        self.sources = sources
        self.flat = flat
        self.prefetched = prefetched
        self.buffers = buffers
        self.spare = spare

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef Box box = tile.box
        cdef Block arrays[MOST_OPERANDS]
        cdef Block lanes[MOST_OPERANDS]
        cdef Py_ssize_t length = box.columns * box.channels, size, plane, line
        cdef int count = self.ports.size(), i
        cdef const Port* port
        cdef Row row
        row.prefetched, row.streamed = self.prefetched, self.ports.back().streamed
        for i in range(count):
            port = &self.ports[i]
            arrays[i] = lanes[i] = part_of(port, tile.arrays[i].origin, tile.row, tile.column)
            size = length * port.lane_size
            if not is_direct(port) or (self.flat and not is_one_row(arrays[i], box, size)):
                lanes[i] = claim_rows(scratch, self.buffers[i], box.planes, box.rows, size)
                if i < self.sources:
                    read(
                        port, arrays[i], tile.arrays[i].end, box, lanes[i], scratch, self.spare,
                        NULL
                    )
                else:
                    row.streamed = False

        row.length = length * box.rows * box.planes if self.flat else length
        for plane in range(1 if self.flat else box.planes):
            for line in range(1 if self.flat else box.rows):
                for i in range(self.sources):
                    row.sources[i] = row_at(lanes[i], plane, line)
                for i in range(self.sources, count):
                    row.targets[i - self.sources] = row_at(lanes[i], plane, line)
                self.run_row(&row, scratch)

        for i in range(self.sources, count):
            if lanes[i].data != arrays[i].data:
                write(&self.ports[i], lanes[i], box, arrays[i], scratch, self.spare)

    cdef void run_row(self, const Row* row, char* scratch) noexcept nogil:
        (<RowFunction>self.kernel.function)(&self.kernel, row)


cdef inline bint is_one_row(Block rows, Box box, Py_ssize_t size) noexcept nogil:
    if box.rows > 1 and rows.row != size:
        return False
    return box.planes == 1 or rows.plane == size * box.rows
