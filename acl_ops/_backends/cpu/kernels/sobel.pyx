"""The Sobel kernels: one for staged tiles, and one that widens bytes as it loads them."""

from libc.stdint cimport int8_t, int16_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Band, Block, Rows, row_at
from acl_ops._backends.cpu.kernels.constants cimport WIDEST_VECTOR, Kernel
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch, fetch_lines, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Vec, first_lanes, lanes, load, load_as, misalignment_for, select, store_as
)

ctypedef fused Lane:
    int16_t
    float
    double


cdef inline void sobel_at(
    Lane* lane, Block* rows, Py_ssize_t lines, Py_ssize_t at, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    """`rows` is gx, gy, above, centre and below. A second line reuses the first one's loads."""
    cdef Vec[Lane] left[4]
    cdef Vec[Lane] middle[4]
    cdef Vec[Lane] right[4]
    cdef Vec[Lane] across, down
    cdef char* source
    cdef Py_ssize_t i
    for i in range(lines + 2):
        source = at + (rows[2 + i].data if i < 3 else rows[4].data + rows[4].row)
        left[i], right[i] = load(<Lane*>(source - step)), load(<Lane*>(source + step))
        middle[i] = load(<Lane*>source)
    for i in range(lines):
        across, down = right[i + 1] - left[i + 1], middle[i + 2] - middle[i]
        across = (right[i] - left[i]) + (right[i + 2] - left[i + 2]) + (across + across)
        down = (left[i + 2] - left[i]) + (right[i + 2] - right[i]) + (down + down)
        store_as(<Lane*>(rows[0].data + i * rows[0].row + at), across, count)
        store_as(<Lane*>(rows[1].data + i * rows[1].row + at), down, count)


cdef inline void sobel_lines(
    Lane* lane, const Rows* work, Py_ssize_t plane, Py_ssize_t row, Py_ssize_t lines
) noexcept nogil:
    cdef Py_ssize_t last = work.size - VECTOR_BYTES, step = work.step, at = 0, following, i
    cdef Lookahead reading = work.ahead[0], writing = work.ahead[1]
    cdef Block rows[5]
    for i in range(5):
        rows[i] = work.targets[i] if i < 2 else work.sources[i - 2]
        rows[i].data = row_at(rows[i], plane, row)
    cdef Py_ssize_t apart = rows[0].data - rows[1].data if writing.pace else 0
    following = VECTOR_BYTES - (<size_t>rows[0].data & misalignment_for(work.size))
    while at < last:
        fetch(&reading, lines * VECTOR_BYTES)
        # The driver aims at one result; the other lies as far on.
        prefetch(writing.next + apart)
        fetch(&writing, lines * VECTOR_BYTES)
        sobel_at(lane, rows, lines, at, step, lanes(lane))
        at, following = following, following + VECTOR_BYTES
    at = max(last, 0)
    sobel_at(lane, rows, lines, at, step, (work.size - at) // sizeof(Lane))
    work.ahead[0], work.ahead[1] = reading, writing


cdef void sobel(const Kernel* kernel, const Rows* work, Lane* lane) noexcept nogil:
    """The sources are the rows above, at and below; left and right lie `step` away."""
    cdef Py_ssize_t plane, row
    for plane in range(work.planes):
        for row in range(0, work.rows - 1, 2):
            sobel_lines(lane, work, plane, row, 2)
        if work.rows % 2:
            sobel_lines(lane, work, plane, work.rows - 1, 1)


ctypedef fused Byte:
    uint8_t
    int8_t


cdef enum:
    # In rows of up to so many vectors every one is at an edge, and the last is partly idle.
    JOINED_VECTORS = 2


# Which lanes have a neighbour in the image.
cdef struct Edges:
    Mask[int16_t] no_left
    Mask[int16_t] has_right


cdef inline Byte* neighbour(
    const Band* band, Byte* centre, Py_ssize_t plane, Py_ssize_t row, Py_ssize_t opposite
) noexcept nogil:
    if band.top <= row < band.bottom:
        return <Byte*>row_at(band.source, plane, row)
    if band.mirrors and band.top <= opposite < band.bottom:
        return <Byte*>row_at(band.source, plane, opposite)
    return centre if band.mirrors or band.replicates else <Byte*>band.filler_row


cdef inline void derive_at(
    const Band* band, Byte* above, Byte* centre, Byte* below, Py_ssize_t at, Edges* edges,
    int16_t* gx, int16_t* gy, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t full = lanes(gx), i
    cdef Vec[int16_t] left[3]
    cdef Vec[int16_t] middle[3]
    cdef Vec[int16_t] right[3]
    cdef Vec[int16_t] across, down, for_left, for_right
    cdef Byte* source
    for i in range(3):
        source = at + (above if i == 0 else centre if i == 1 else below)
        left[i], right[i] = load_as(gx, source - 1, full), load_as(gx, source + 1, full)
        middle[i] = load_as(gx, source, full)
        if edges:
            for_left = for_right = load(<int16_t*>band.filler)
            if band.mirrors and band.width > 1:
                for_left, for_right = right[i], left[i]
            elif band.mirrors or band.replicates:
                for_left = for_right = middle[i]
            left[i] = select(edges.no_left, for_left, left[i])
            right[i] = select(edges.has_right, right[i], for_right)
    across, down = right[1] - left[1], middle[2] - middle[0]
    store_as(gx, (right[0] - left[0]) + (right[2] - left[2]) + (across + across), count)
    store_as(gy, (left[2] - left[0]) + (right[2] - right[0]) + (down + down), count)


cdef inline void derive_joined(
    const Band* band, Byte* source, Py_ssize_t cells, Vec[int16_t] column, int16_t* gx, int16_t* gy
) noexcept nogil:
    """Gapless rows as one line. `column` is that of each lane of the first vector."""
    cdef Py_ssize_t full = lanes(gx), at = 0
    cdef int16_t width = band.width, advance = full % band.width
    cdef Edges edges
    while at < cells:
        edges.no_left, edges.has_right = column == <int16_t>0, column < <int16_t>(width - 1)
        derive_at(
            band, source - width, source, source + width, at, &edges, gx + at, gy + at,
            min(cells - at, full)
        )
        column, at = column + advance, at + full
        column = select(column < width, column, column - width)


cdef void deriving(const Band* given, Byte* source) noexcept nogil:
    """Of one channel. Lanes that are no results land on later ones, which have yet to be made."""
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef int16_t* gx = <int16_t*>band.target.data
    cdef int16_t* gy = <int16_t*>band.second
    cdef Py_ssize_t full = lanes(gx), apart = band.second - band.target.data, plane, row, at, rows
    cdef Py_ssize_t skip = 1 - band.left, remaining = band.planes * band.rows * band.length
    cdef bint joins = band.source.row == band.length == band.width <= JOINED_VECTORS * full
    cdef int16_t columns[WIDEST_VECTOR]
    cdef Edges edges
    cdef Byte* above
    cdef Byte* below
    for at in range(full if joins else 0):
        columns[at] = at % band.width
    for plane in range(band.planes):
        row = 0
        while row < band.rows:
            source, at, rows = <Byte*>row_at(band.source, plane, row + 1), 0, 1
            above = neighbour(&band, source, plane, row, row + 2)
            below = neighbour(&band, source, plane, row + 2, row)
            if joins and band.top <= row < band.bottom - 2:
                at, rows = band.length, band.bottom - 2 - row
                derive_joined(&band, source, rows * band.width, load(&columns[0]), gx, gy)
            while at < band.length:
                while 0 < at < band.length - full:
                    fetch_lines(&reading, VECTOR_BYTES)
                    if writing.pace:
                        prefetch(writing.next + apart)
                    fetch_lines(&writing, VECTOR_BYTES)
                    derive_at(&band, above, source, below, at + skip, NULL, gx + at, gy + at, full)
                    at += full
                edges.no_left = first_lanes(gx, at + skip == 0)
                edges.has_right = first_lanes(gx, min(band.width - 1 - at - skip, full))
                derive_at(
                    &band, above, source, below, at + skip, &edges, gx + at, gy + at,
                    min(remaining - at, full)
                )
                at += full
            row, remaining = row + rows, remaining - rows * band.length
            gx, gy = gx + rows * band.length, gy + rows * band.length


KERNELS = {
    "deriving uint8": <size_t>deriving[uint8_t],
    "deriving int8": <size_t>deriving[int8_t],
    "sobel int16": <size_t>sobel[int16_t],
    "sobel float32": <size_t>sobel[float],
    "sobel float64": <size_t>sobel[double],
}
