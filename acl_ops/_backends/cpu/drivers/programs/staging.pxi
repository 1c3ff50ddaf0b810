"""The one place that deals with strides, byte order and dtype conversion."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from acl_ops._backends.cpu.drivers.scratch cimport claim
from acl_ops._backends.cpu.kernels.calls cimport Block, Row, RowFunction, row_at
from acl_ops._backends.cpu.records.constants cimport Kernel
from acl_ops._backends.cpu.records.structs cimport Box, Buffer, Port, Strides


cdef extern from "simd/short_copy.h" nogil:
    void copy_up_to_32 "short_copy<16>"(void*, const void*, Py_ssize_t)


# For a `convert` that ranks: the first row's index, the step to the next, and each cell's offset.
cdef struct Numbering:
    int64_t first
    int64_t row_step
    char* offsets


cdef inline bint is_direct(const Port* port) noexcept nogil:
    """Whether a kernel can work in the array's own memory."""
    return port.packed and not port.convert.function and not port.adjust.function


cdef extern from * nogil:
    uint16_t __builtin_bswap16(uint16_t)
    uint32_t __builtin_bswap32(uint32_t)
    uint64_t __builtin_bswap64(uint64_t)


ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void move_words(
    Word word, char* target, Py_ssize_t target_step, char* source, Py_ssize_t source_step,
    Py_ssize_t count, bint swap
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&word, source + i * source_step, sizeof(Word))
        if Word is uint16_t:
            word = __builtin_bswap16(word) if swap else word
        elif Word is uint32_t:
            word = __builtin_bswap32(word) if swap else word
        elif Word is uint64_t:
            word = __builtin_bswap64(word) if swap else word
        memcpy(target + i * target_step, &word, sizeof(Word))


cdef void move_elements(
    const Port* port, char* target, Py_ssize_t target_step, char* source, Py_ssize_t source_step,
    Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t size = port.swap_size or min(port.itemsize, 8), part = 0
    cdef bint swap = port.swap_size != 0
    while part < port.itemsize:
        if size == 1:
            move_words(<uint8_t>0, target, target_step, source, source_step, count, swap)
        elif size == 2:
            move_words(<uint16_t>0, target, target_step, source, source_step, count, swap)
        elif size == 4:
            move_words(<uint32_t>0, target, target_step, source, source_step, count, swap)
        else:
            move_words(<uint64_t>0, target, target_step, source, source_step, count, swap)
        part, target, source = part + size, target + size, source + size


cdef void move_row(
    const Port* port, Box box, char* target, Strides to, char* source, Strides of
) noexcept nogil:
    """Any strides at all, element by element, for what no kernel can gather."""
    cdef Py_ssize_t i
    if box.channels > 4 and to.channel == of.channel == port.itemsize and not port.swap_size:
        for i in range(box.columns):
            memcpy(target + i * to.column, source + i * of.column, box.channels * port.itemsize)
    elif box.channels > box.columns:
        for i in range(box.columns):
            move_elements(
                port, target + i * to.column, to.channel, source + i * of.column, of.channel,
                box.channels
            )
    else:
        for i in range(box.channels):
            move_elements(
                port, target + i * to.channel, to.column, source + i * of.channel, of.column,
                box.columns
            )


cdef inline Strides packed_strides(const Port* port, Box box) noexcept nogil:
    cdef Strides strides = port.strides
    strides.column, strides.channel = box.channels * port.itemsize, port.itemsize
    return strides


cdef inline void run_on_row(
    const Kernel* kernel, Row* row, char* target, char* source
) noexcept nogil:
    row.targets[0], row.sources[0] = target, source
    (<RowFunction>kernel.function)(kernel, row)


cdef inline void join_rows(
    const Port* port, Box* box, Block array, Block lanes
) noexcept nogil:
    """Make one long row of those that follow each other on both sides."""
    if box.rows > 1 and (
        array.row != box.columns * port.strides.column
        or lanes.row != box.columns * box.channels * port.lane_size
    ):
        return
    box.columns, box.rows = box.columns * box.rows, 1
    if (
        array.plane == box.columns * port.strides.column
        and lanes.plane == box.columns * box.channels * port.lane_size
    ):
        box.columns, box.planes = box.columns * box.planes, 1


cdef void copy_column(const Port* port, Block source, Box box, Block target) noexcept nogil:
    """Walking down a border's column takes a fifth of the time of a call for each row."""
    cdef Strides to = packed_strides(port, box), of = port.strides
    cdef Py_ssize_t plane
    box.columns, to.column, of.column = box.rows, target.row, source.row
    for plane in range(box.planes):
        move_row(port, box, row_at(target, plane, 0), to, row_at(source, plane, 0), of)


cdef void read(
    const Port* port, Block source, char* end, Box box, Block target, char* scratch, Buffer spare,
    const Numbering* numbering
) noexcept nogil:
    """Bring a box of an array that ends at `end` into lanes.

    A vector's worth after each row of the target may be overwritten.
    """
    cdef bint converts = port.convert.function or port.adjust.function
    cdef Py_ssize_t plane, line
    cdef Row row
    cdef char* cells
    cdef char* lanes
    cdef char* packed
    if not numbering:
        join_rows(port, &box, source, target)
    if box.columns == 1 and not converts:
        copy_column(port, source, box, target)
        return
    # Converting on to the end of a vector is quicker than stopping short of it.
    cdef Py_ssize_t rounded = box.columns * box.channels
    rounded += (-rounded * port.lane_size & 31) // port.lane_size
    for plane in range(box.planes):
        for line in range(box.rows):
            cells, lanes = row_at(source, plane, line), row_at(target, plane, line)
            if not port.packed:
                packed = lanes
                if converts:
                    packed = claim(scratch, spare, box.columns * box.channels * port.itemsize)
                if port.gather.function and box.columns >= port.gather.constants.gather.group:
                    row.length, row.source_end = box.columns, end
                    run_on_row(&port.gather, &row, packed, cells)
                else:
                    move_row(port, box, packed, packed_strides(port, box), cells, port.strides)
                cells = packed
            elif not converts:
                memcpy(lanes, cells, box.columns * box.channels * port.itemsize)
            row.length = box.columns * box.channels
            if port.packed and not numbering and end - cells >= rounded * port.itemsize:
                row.length = rounded
            if numbering:
                row.first_index = numbering.first + line * numbering.row_step
                row.index_offsets = numbering.offsets
            if port.convert.function:
                run_on_row(&port.convert, &row, lanes, cells)
                cells = lanes
            if port.adjust.function:
                run_on_row(&port.adjust, &row, lanes, cells)


cdef void write(
    const Port* port, Block source, Box box, Block target, char* scratch, Buffer spare
) noexcept nogil:
    """Put lanes into a box of an array."""
    cdef Py_ssize_t plane, line
    cdef Row row
    cdef char* cells
    cdef char* lanes
    cdef char* packed
    join_rows(port, &box, target, source)
    row.length = box.columns * box.channels
    for plane in range(box.planes):
        for line in range(box.rows):
            lanes, cells = row_at(source, plane, line), row_at(target, plane, line)
            if port.convert.function:
                packed = cells if port.packed else claim(scratch, spare, row.length * port.itemsize)
                run_on_row(&port.convert, &row, packed, lanes)
                lanes = packed
            if not port.packed:
                move_row(port, box, cells, port.strides, lanes, packed_strides(port, box))
            elif not port.convert.function:
                memcpy(cells, lanes, row.length * port.itemsize)


cdef void number_columns(
    char* offsets, Py_ssize_t word, Py_ssize_t first, Box box, int64_t weight
) noexcept nogil:
    """Give each element of a row its column's number times `weight`, in 4 bytes or else 8."""
    cdef Py_ssize_t column, at
    for column in range(box.columns):
        for at in range(column * box.channels, (column + 1) * box.channels):
            if word == 4:
                (<uint32_t*>offsets)[at] = <uint32_t>((first + column) * weight)
            else:
                (<int64_t*>offsets)[at] = (first + column) * weight


cdef void repeat(
    char* target, const void* unit, Py_ssize_t unit_size, Py_ssize_t count
) noexcept nogil:
    """Write `count` copies of a unit, doubling what is there."""
    cdef Py_ssize_t done = unit_size, size = unit_size * count
    if count < 1:
        return
    memcpy(target, unit, unit_size)
    while done < size:
        memcpy(target + done, target, min(done, size - done))
        done *= 2
