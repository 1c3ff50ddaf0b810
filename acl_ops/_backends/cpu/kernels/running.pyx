"""Wide boxes of narrow integers. Their sums are exact, so they may add a row and drop another."""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Band, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch_lines
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, lanes, last_in_all, load, load_as, running_sums, splat, store, store_as
)

ctypedef fused Source:
    uint8_t
    int8_t
    uint16_t
    int16_t


cdef inline void add_row(int32_t* columns, Source* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t at = 0, full = lanes(columns)
    while at + full <= width:
        store(columns + at, load(columns + at) + load_as(columns, row + at, full))
        at += full
    if at < width:
        store(columns + at, load(columns + at) + load_as(columns, row + at, width - at))


cdef inline Vec[int32_t] move_down(
    int32_t* columns, Source* last, Source* first, int32_t* through, Py_ssize_t at,
    Py_ssize_t count, Vec[int32_t] total
) noexcept nogil:
    """Takes and returns the sum to the left. The windows' last or first row is NULL if padding."""
    cdef Vec[int32_t] sums = load(columns + at)
    if last:
        sums = sums + load_as(columns, last + at, count)
    store(columns + at, sums - load_as(columns, first + at, count) if first else sums)
    sums = running_sums(sums)
    store(through + at, sums + total)
    return total + last_in_all(sums)


cdef void running(const Band* given, Source* source) noexcept nogil:
    """Of one plane of one channel at stride 1, as int32. Nothing outside the rows is read.

    `lanes` holds each column's sum over the rows that the next window shares with the last, and
    then the sums of those up to each column, padding included. Those may wrap, unlike a window's.
    """
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0]
    cdef int32_t* columns = <int32_t*>band.lanes
    cdef Py_ssize_t full = lanes(columns), width = band.width, row, at
    cdef int32_t* before = columns + width + full
    cdef int32_t* through = before + 1 + band.left
    cdef int32_t* target
    cdef Source* last
    cdef Source* first
    cdef Vec[int32_t] total, sums
    if not band.follows:
        for at in range(width + full + 1 + band.left):
            columns[at] = 0
        for row in range(band.top, min(band.row_taps - 1, band.bottom)):
            add_row(columns, <Source*>row_at(band.source, 0, row), width)
    for row in range(band.rows):
        last = first = NULL
        if row + band.row_taps <= band.bottom:
            last = <Source*>row_at(band.source, 0, row + band.row_taps - 1)
        if row >= band.top:
            first = <Source*>row_at(band.source, 0, row)
        total, at = splat(<int32_t>0), 0
        while at + full <= width:
            fetch_lines(&reading, VECTOR_BYTES)
            total = move_down(columns, last, first, through, at, full, total)
            at += full
        if at < width:
            move_down(columns, last, first, through, at, width - at, total)
        total, at = splat(through[width - 1]), width
        while at + band.left + 1 < band.length + band.column_taps:
            store(through + at, total)
            at += full
        target, at = <int32_t*>row_at(band.target, 0, row), 0
        while at < band.length:
            sums = load(before + at + band.column_taps) - load(before + at)
            store_as(target + at, sums, min(full, band.length - at))
            at += full


KERNELS = {
    "running uint8": <size_t>running[uint8_t],
    "running int8": <size_t>running[int8_t],
    "running uint16": <size_t>running[uint16_t],
    "running int16": <size_t>running[int16_t],
}
