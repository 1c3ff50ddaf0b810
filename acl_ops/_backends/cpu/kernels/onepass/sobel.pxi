"""The Sobel kernels: one for staged tiles, and one that widens bytes as it loads them."""

from libc.math cimport NAN
from libc.stdint cimport int8_t, int16_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Band, Block, Rows, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch, fetch_lines, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Real, Vec, absolute, first_lanes, lanes, larger, load, load_as,
    misalignment_for, select, splat, store_as
)
from acl_ops._backends.cpu.records.constants cimport WIDEST_VECTOR, Kernel

ctypedef fused Lane:
    int16_t
    float
    double


cdef enum Variant:
    PLAIN
    # One result, |gx| + |gy|.
    SUMMED
    # Both results are NaN where a window holds NaN or `nodata`.
    SPARSE


cdef inline Mask[Lane] is_valid(Lane nodata, Vec[Lane] cells) noexcept nogil:
    return (cells == cells) & (cells != splat(nodata))


cdef inline void sobel_at(
    Variant variant, Lane nodata, Block* rows, Py_ssize_t lines, Py_ssize_t at, Py_ssize_t step,
    Py_ssize_t count
) noexcept nogil:
    """`rows` is gx, gy, above, centre and below. A second line reuses the first one's loads."""
    cdef Vec[Lane] left[4]
    cdef Vec[Lane] middle[4]
    cdef Vec[Lane] right[4]
    # NaN where a row's three cells have a hole, and else 0. GCC takes an array of masks apart.
    cdef Vec[Lane] holes[4]
    cdef Vec[Lane] across, down, marks
    cdef char* source
    cdef Py_ssize_t i
    for i in range(lines + 2):
        source = at + (rows[2 + i].data if i < 3 else rows[4].data + rows[4].row)
        left[i], right[i] = load(<Lane*>(source - step)), load(<Lane*>(source + step))
        middle[i] = load(<Lane*>source)
        if Lane is not int16_t and variant == SPARSE:
            holes[i] = select(
                is_valid(nodata, left[i]) & is_valid(nodata, middle[i])
                & is_valid(nodata, right[i]),
                splat(<Lane>0), splat(<Lane>NAN)
            )
    for i in range(lines):
        across, down = right[i + 1] - left[i + 1], middle[i + 2] - middle[i]
        across = (right[i] - left[i]) + (right[i + 2] - left[i + 2]) + (across + across)
        down = (left[i + 2] - left[i]) + (right[i + 2] - right[i]) + (down + down)
        if variant == SUMMED:
            across = absolute(across) + absolute(down)
        if Lane is not int16_t and variant == SPARSE:
            # Subtracting 0 keeps the sign of a zero.
            marks = holes[i] + holes[i + 1] + holes[i + 2]
            across, down = across - marks, down - marks
        store_as(<Lane*>(rows[0].data + i * rows[0].row + at), across, count)
        if variant != SUMMED:
            store_as(<Lane*>(rows[1].data + i * rows[1].row + at), down, count)


cdef inline void sobel_lines(
    Variant variant, Lane nodata, const Rows* work, Py_ssize_t plane, Py_ssize_t row,
    Py_ssize_t lines
) noexcept nogil:
    cdef Py_ssize_t last = work.size - VECTOR_BYTES, step = work.step, at = 0, following, i
    cdef Lookahead reading = work.ahead[0], writing = work.ahead[1]
    cdef Block rows[5]
    for i in range(5):
        rows[i] = work.targets[0 if variant == SUMMED else i] if i < 2 else work.sources[i - 2]
        rows[i].data = row_at(rows[i], plane, row)
    cdef Py_ssize_t apart = rows[0].data - rows[1].data if writing.pace else 0
    following = VECTOR_BYTES - (<size_t>rows[0].data & misalignment_for(work.size))
    while at < last:
        fetch(&reading, lines * VECTOR_BYTES)
        # The driver aims at one result; the other lies as far on.
        prefetch(writing.next + apart)
        fetch(&writing, lines * VECTOR_BYTES)
        sobel_at(variant, nodata, rows, lines, at, step, lanes(&nodata))
        at, following = following, following + VECTOR_BYTES
    at = max(last, 0)
    sobel_at(variant, nodata, rows, lines, at, step, (work.size - at) // sizeof(Lane))
    work.ahead[0], work.ahead[1] = reading, writing


cdef inline void sobel_rows(Variant variant, Lane nodata, const Rows* work) noexcept nogil:
    """The sources are the rows above, at and below; left and right lie `step` away."""
    cdef Py_ssize_t plane, row
    for plane in range(work.planes):
        for row in range(0, work.rows - 1, 2):
            sobel_lines(variant, nodata, work, plane, row, 2)
        if work.rows % 2:
            sobel_lines(variant, nodata, work, plane, work.rows - 1, 1)


cdef void sobel(const Kernel* kernel, const Rows* work, Lane* lane) noexcept nogil:
    sobel_rows(PLAIN, <Lane>0, work)


cdef void strength(const Kernel* kernel, const Rows* work) noexcept nogil:
    sobel_rows[int16_t](SUMMED, 0, work)


cdef void sparse(const Kernel* kernel, const Rows* work, Real* lane) noexcept nogil:
    sobel_rows(SPARSE, <Real>kernel.constants.sparse.nodata, work)


ctypedef fused Octet:
    uint8_t
    int8_t


cdef enum:
    # In rows of up to so many vectors every one is at an edge, and the last is partly idle.
    JOINED_VECTORS = 2
    # Rows made together share half their work. More gain little, and spill registers.
    LINES = 4


# Which lanes have a neighbour in the image.
cdef struct Edges:
    Mask[int16_t] no_left
    Mask[int16_t] has_right


cdef inline Octet* neighbour(
    const Band* band, Octet* centre, Py_ssize_t plane, Py_ssize_t row, Py_ssize_t opposite
) noexcept nogil:
    if band.top <= row < band.bottom:
        return <Octet*>row_at(band.source, plane, row)
    if band.mirrors and band.top <= opposite < band.bottom:
        return <Octet*>row_at(band.source, plane, opposite)
    return centre if band.mirrors or band.replicates else <Octet*>band.filler_row


# Each cell's sum with its left neighbour, and with its right one.
cdef struct Pairs:
    Vec[int16_t] west
    Vec[int16_t] east


cdef inline Pairs pairs_at(const Band* band, Octet* source, Edges* edges) noexcept nogil:
    cdef int16_t* lane = NULL
    cdef Py_ssize_t full = lanes(lane)
    cdef Vec[int16_t] left = load_as(lane, source - 1, full), middle = load_as(lane, source, full)
    cdef Vec[int16_t] right = load_as(lane, source + 1, full), for_left, for_right
    cdef Pairs pairs
    if edges:
        for_left = for_right = load(<int16_t*>band.filler)
        if band.mirrors and band.width > 1:
            for_left, for_right = right, left
        elif band.mirrors or band.replicates:
            for_left = for_right = middle
        left = select(edges.no_left, for_left, left)
        right = select(edges.has_right, right, for_right)
    pairs.west, pairs.east = left + middle, middle + right
    return pairs


cdef inline void derive_at(
    bint summed, const Band* band, Octet** sources, Py_ssize_t lines, Py_ssize_t at, Edges* edges,
    int16_t* gx, int16_t* gy, Py_ssize_t count
) noexcept nogil:
    """Of `lines` rows, from two more of `sources`.

    Half of gx + gy, and of gx - gy, is the difference of two opposite 2x2 corners of the window.
    """
    cdef Pairs above = pairs_at(band, sources[0] + at, edges), below
    cdef Pairs centre = pairs_at(band, sources[1] + at, edges)
    cdef Vec[int16_t] falling, rising
    cdef Py_ssize_t line
    for line in range(lines):
        below = pairs_at(band, sources[line + 2] + at, edges)
        falling = (centre.east + below.east) - (above.west + centre.west)
        rising = (above.east + centre.east) - (centre.west + below.west)
        if summed:
            store_as(gx, larger(absolute(falling), absolute(rising)) << 1, count)
        else:
            store_as(gx, falling + rising, count)
            store_as(gy, falling - rising, count)
        above, centre, gx, gy = centre, below, gx + band.length, gy + band.length


cdef inline void derive_joined(
    bint summed, const Band* band, Octet* source, Py_ssize_t cells, Vec[int16_t] column,
    int16_t* gx, int16_t* gy
) noexcept nogil:
    """Gapless rows as one line. `column` is that of each lane of the first vector."""
    cdef Py_ssize_t full = lanes(gx), at = 0
    cdef int16_t width = band.width, advance = full % band.width
    cdef Edges edges
    cdef Octet* sources[3]
    sources[0], sources[1], sources[2] = source - width, source, source + width
    while at < cells:
        edges.no_left, edges.has_right = column == <int16_t>0, column < <int16_t>(width - 1)
        derive_at(summed, band, sources, 1, at, &edges, gx + at, gy + at, min(cells - at, full))
        column, at = column + advance, at + full
        column = select(column < width, column, column - width)


cdef inline void derive_lines(
    bint summed, const Band* band, Octet** sources, Py_ssize_t lines, int16_t* gx, int16_t* gy
) noexcept nogil:
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef Py_ssize_t full = lanes(gx), at = 0, skip = 1 - band.left, apart = <char*>gy - <char*>gx
    cdef Py_ssize_t last = max(band.length - full, 0), _line
    cdef Edges edges
    while at < band.length:
        while 0 < at < last:
            for _line in range(lines):
                fetch_lines(&reading, VECTOR_BYTES)
                if writing.pace and not summed:
                    prefetch(writing.next + apart)
                fetch_lines(&writing, VECTOR_BYTES)
            derive_at(summed, band, sources, lines, at + skip, NULL, gx + at, gy + at, full)
            at += full
        at = min(at, last)
        edges.no_left = first_lanes(gx, at + skip == 0)
        edges.has_right = first_lanes(gx, min(band.width - 1 - at - skip, full))
        derive_at(
            summed, band, sources, lines, at + skip, &edges, gx + at, gy + at,
            min(band.length, full)
        )
        at += full
    band.ahead[0], band.ahead[1] = reading, writing


cdef inline void derive(bint summed, const Band* given, Octet* centre) noexcept nogil:
    cdef Band band = given[0]
    cdef int16_t* gx = <int16_t*>band.target.data
    cdef int16_t* gy = gx if summed else <int16_t*>band.second
    cdef Py_ssize_t full = lanes(gx), plane, row, rows, i
    cdef bint joins = band.source.row == band.length == band.width <= JOINED_VECTORS * full
    # Two results beyond the cache stream a quarter slower in several rows at once.
    cdef bint shares = not joins and (summed or not band.ahead[1].pace)
    cdef int16_t columns[WIDEST_VECTOR]
    cdef Octet* sources[<int>LINES + 2]
    for i in range(full if joins else 0):
        columns[i] = i % band.width
    for plane in range(band.planes):
        row = 0
        while row < band.rows:
            rows = LINES if shares and row + LINES <= band.rows else 1
            for i in range(1, rows + 1):
                sources[i] = <Octet*>row_at(band.source, plane, row + i)
            sources[0] = neighbour(&band, sources[1], plane, row, row + 2)
            sources[rows + 1] = neighbour(
                &band, sources[rows], plane, row + rows + 1, row + rows - 1
            )
            if joins and band.top <= row < band.bottom - 2:
                rows = band.bottom - 2 - row
                derive_joined(
                    summed, &band, sources[1], rows * band.width, load(&columns[0]), gx, gy
                )
            elif rows == LINES:
                derive_lines(summed, &band, sources, LINES, gx, gy)
            else:
                derive_lines(summed, &band, sources, 1, gx, gy)
            row, gx, gy = row + rows, gx + rows * band.length, gy + rows * band.length


cdef void deriving(const Band* band, Octet* source) noexcept nogil:
    """Of one channel. A lone result is |gx| + |gy|."""
    if band.second:
        derive(False, band, source)
    else:
        derive(True, band, source)


KERNELS["sobel"] = {
    "deriving uint8": <size_t>deriving[uint8_t],
    "deriving int8": <size_t>deriving[int8_t],
    "sobel int16": <size_t>sobel[int16_t],
    "sobel float32": <size_t>sobel[float],
    "sobel float64": <size_t>sobel[double],
    "sparse float32": <size_t>sparse[float],
    "sparse float64": <size_t>sparse[double],
    "strength int16": <size_t>&strength,
}
