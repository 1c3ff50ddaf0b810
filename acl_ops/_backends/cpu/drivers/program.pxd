from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.structs cimport Advance, Box, Buffer, Port
from acl_ops._backends.cpu.kernels.calls cimport MOST_OPERANDS, Block
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead
from acl_ops._backends.cpu.kernels.watch cimport Watch


# An array's first element, and the bounds of its memory.
cdef struct Bounds:
    char* origin
    char* start
    char* end


# A part of the result that one thread makes while its data is in cache.
cdef struct Tile:
    Py_ssize_t row
    Py_ssize_t column
    Box box
    # Whether this thread's last tile was the one just above.
    bint follows
    # One for each Fetch.
    Lookahead* ahead
    # For a tile that may itself take long.
    Watch* watch
    # Each port's array, with its origin at the tile's first plane, row 0 and column 0.
    Bounds arrays[MOST_OPERANDS]


cdef class Program:
    cdef vector[Port] ports
    cdef vector[int] arrays
    cdef vector[Py_ssize_t] offsets
    cdef vector[Py_ssize_t] outer_lengths
    cdef vector[vector[Py_ssize_t]] outer_strides
    cdef Box whole
    cdef Box step
    cdef bint rows_first
    cdef Box counts
    cdef Py_ssize_t tiles
    cdef Advance advance
    cdef readonly Py_ssize_t cost
    cdef readonly Py_ssize_t scratch_bytes
    # What a subclass keeps from tile to tile at the start of scratch memory. It starts as zeros.
    cdef Py_ssize_t state_bytes
    # Filled in sanitized builds only.
    cdef vector[Buffer] reachable

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil


cdef void run_within(
    Program program, const Bounds* arrays, char* scratch, Py_ssize_t size, Watch* watch
) noexcept nogil


cdef inline Py_ssize_t pieces(Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    return (length + step - 1) // step


cdef inline Block part_of(
    const Port* port, char* origin, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef Block part
    part.data = origin + row * port.strides.row + column * port.strides.column
    part.row, part.plane = port.strides.row, port.strides.plane
    return part


cdef inline char* first_row(Block rows, Box box) noexcept nogil:
    """The row of a box that lies lowest in memory."""
    return rows.data + min(0, (box.planes - 1) * rows.plane) + min(0, (box.rows - 1) * rows.row)


cdef inline char* last_row(Block rows, Box box) noexcept nogil:
    return rows.data + max(0, (box.planes - 1) * rows.plane) + max(0, (box.rows - 1) * rows.row)
