"""The driver of element-wise kernels."""

from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.program cimport MOST_ARRAYS, Program, Tile, part_of
from acl_ops._backends.cpu.drivers.staging cimport Box, Port, is_direct, read, write
from acl_ops._backends.cpu.kernels.calls cimport Block, Kernel, Row, RowFunction, block, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport LEAST_PREFETCHED_BYTES

PREFETCHED_BYTES = LEAST_PREFETCHED_BYTES


cdef class MapProgram(Program):
    """The first `sources` ports are read; the others fill the targets from `first_target` on.

    `buffers` and `spare` are offsets in scratch memory. With `flat`, every port is staged
    unless its rows follow each other, and a tile is one row to the kernel.
    """

    cdef Kernel kernel
    cdef int sources
    cdef int first_target
    cdef bint flat
    cdef bint prefetched
    cdef vector[Py_ssize_t] buffers
    cdef Py_ssize_t spare

    def __init__(self, *, kernel, sources, first_target, flat, prefetched, buffers, spare, **tiling):
        super().__init__(**tiling)
        self.kernel = kernel
        self.sources = sources
        self.first_target = first_target
        self.flat = flat
        self.prefetched = prefetched
        self.buffers = buffers
        self.spare = spare

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef Box box = tile.box
        cdef Block arrays[MOST_ARRAYS]
        cdef Block lanes[MOST_ARRAYS]
        cdef Py_ssize_t length = box.columns * box.channels, size, plane, line
        cdef int count = self.ports.size(), to_target = self.first_target - self.sources, i
        cdef const Port* port
        cdef Row row
        for i in range(count):
            port = &self.ports[i]
            arrays[i] = lanes[i] = part_of(port, tile.origins[i], tile.row, tile.column)
            size = length * port.lane_size
            if not is_direct(port) or (self.flat and not is_one_row(arrays[i], box, size)):
                lanes[i] = block(scratch + self.buffers[i], size, size * box.rows)
                if i < self.sources:
                    read(port, arrays[i], tile.ends[i], box, lanes[i], scratch + self.spare, NULL)

        row.targets[0] = row.targets[1] = NULL
        row.prefetched = self.prefetched
        row.streamed = port.streamed and lanes[count - 1].data == arrays[count - 1].data
        row.length = length * box.rows * box.planes if self.flat else length
        for plane in range(1 if self.flat else box.planes):
            for line in range(1 if self.flat else box.rows):
                for i in range(self.sources):
                    row.sources[i] = row_at(lanes[i], plane, line)
                for i in range(self.sources, count):
                    row.targets[i + to_target] = row_at(lanes[i], plane, line)
                (<RowFunction>self.kernel.function)(&self.kernel, &row)

        for i in range(self.sources, count):
            if lanes[i].data != arrays[i].data:
                write(&self.ports[i], lanes[i], box, arrays[i], scratch + self.spare)


cdef inline bint is_one_row(Block rows, Box box, Py_ssize_t size) noexcept nogil:
    if box.rows > 1 and rows.row != size:
        return False
    return box.planes == 1 or rows.plane == size * box.rows
