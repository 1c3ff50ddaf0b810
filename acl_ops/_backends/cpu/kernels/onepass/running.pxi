"""Wide boxes of narrow integers. Their sums are exact, so they may add a row and drop another."""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Band, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch_lines
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, bits_as, converted, lanes, last_in_all, load, load_as, root, rounder,
    running_sums, splat, store, store_as
)

ctypedef fused Source:
    uint8_t
    int8_t
    uint16_t
    int16_t


cdef enum Result:
    SUM
    VARIANCE
    DEVIATION


# Of the cells, or of their squares.
cdef struct Sums:
    # Each column's, over the rows that the next window shares with the last.
    int32_t* columns
    # Of all columns up to each, padding included. These may wrap, unlike a window's.
    int32_t* through


cdef inline Vec[int32_t] terms(
    bint squared, Source* row, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    cdef Vec[int32_t] cells = load_as(<int32_t*>NULL, row + at, count)
    return cells * cells if squared else cells


cdef inline void add_row(
    bint squared, int32_t* columns, Source* row, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t at = 0, full = lanes(columns)
    while at + full <= width:
        store(columns + at, load(columns + at) + terms(squared, row, at, full))
        at += full
    if at < width:
        store(columns + at, load(columns + at) + terms(squared, row, at, width - at))


cdef inline Vec[int32_t] move_down_at(
    bint squared, Sums sums, Source* last, Source* first, Py_ssize_t at, Py_ssize_t count,
    Vec[int32_t] total
) noexcept nogil:
    """Takes and returns the sum to the left."""
    cdef Vec[int32_t] whole = load(sums.columns + at)
    if last:
        whole = whole + terms(squared, last, at, count)
    store(sums.columns + at, whole - terms(squared, first, at, count) if first else whole)
    whole = running_sums(whole)
    store(sums.through + at, whole + total)
    return total + last_in_all(whole)


cdef inline void move_totals_down(
    bint squared, const Band* band, Sums sums, Source* last, Source* first, Lookahead* reading
) noexcept nogil:
    """The windows' last or first row is NULL if it is padding."""
    cdef Py_ssize_t full = lanes(sums.columns), width = band.width, at = 0
    cdef Vec[int32_t] total = splat(<int32_t>0)
    while at + full <= width:
        if not squared:
            fetch_lines(reading, VECTOR_BYTES)
        total = move_down_at(squared, sums, last, first, at, full, total)
        at += full
    if at < width:
        move_down_at(squared, sums, last, first, at, width - at, total)
    total, at = splat(sums.through[width - 1]), width
    while at + band.left + 1 < band.length + band.column_taps:
        store(sums.through + at, total)
        at += full


cdef inline Vec[int32_t] windows_at(const Band* band, Sums sums, Py_ssize_t at) noexcept nogil:
    cdef int32_t* before = sums.through + at - band.left - 1
    return load(before + band.column_taps) - load(before)


cdef inline Vec[float] variance_of(
    Vec[int32_t] total, Vec[int32_t] squares, int32_t count
) noexcept nogil:
    """The sums are first moved, exactly, to the integer nearest the mean. One bit may cancel."""
    cdef float* real = NULL
    cdef int32_t* whole = NULL
    cdef Vec[float] lift = splat(rounder(real))
    cdef Vec[float] lifted = converted(real, total) * <float>(1.0 / count) + lift
    cdef Vec[int32_t] centre = bits_as(whole, lifted) - bits_as(whole, lift)
    cdef Vec[int32_t] rest = total - centre * count
    cdef Vec[float] excess = converted(real, rest)
    cdef Vec[float] about_centre = converted(real, squares - centre * (total + rest))
    return (about_centre * <float>count - excess * excess) * <float>(1.0 / count / count)


cdef inline void finish_at(
    Result result, const Band* band, Sums* sums, char* target, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    cdef Vec[int32_t] total = windows_at(band, sums[0], at)
    cdef Vec[float] variance
    if result == SUM:
        store_as(<int32_t*>target + at, total, count)
    else:
        variance = variance_of(
            total, windows_at(band, sums[1], at), band.row_taps * band.column_taps
        )
        store_as(<float*>target + at, root(variance) if result == DEVIATION else variance, count)


cdef inline void run_down(Result result, const Band* given, Source* first) noexcept nogil:
    """Of one plane of one channel at stride 1. Nothing outside the rows is read.

    `lanes` is shared evenly between the Sums.
    """
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0]
    cdef Py_ssize_t full = lanes(<int32_t*>NULL), powers = 1 + (result != SUM), power, row, at
    cdef Py_ssize_t start = ((band.width - 1) // full + band.left // full + 2) * full
    cdef Sums sums[2]
    cdef Source* last
    cdef char* target
    for power in range(powers):
        sums[power].columns = <int32_t*>(band.lanes + power * band.lanes_pitch // powers)
        sums[power].through = sums[power].columns + start
        if not band.follows:
            memset(sums[power].columns, 0, start * sizeof(int32_t))
            for row in range(band.top, min(band.row_taps - 1, band.bottom)):
                first = <Source*>row_at(band.source, 0, row)
                add_row(power == 1, sums[power].columns, first, band.width)
    for row in range(band.rows):
        last = first = NULL
        if row + band.row_taps <= band.bottom:
            last = <Source*>row_at(band.source, 0, row + band.row_taps - 1)
        if row >= band.top:
            first = <Source*>row_at(band.source, 0, row)
        move_totals_down(False, &band, sums[0], last, first, &reading)
        if result != SUM:
            move_totals_down(True, &band, sums[1], last, first, &reading)
        target, at = row_at(band.target, 0, row), 0
        while at + full <= band.length:
            finish_at(result, &band, sums, target, at, full)
            at += full
        if at < band.length:
            finish_at(result, &band, sums, target, at, band.length - at)


cdef void running(const Band* band, Source* source) noexcept nogil:
    """Sums, as int32."""
    run_down(SUM, band, source)


ctypedef fused Byte:
    uint8_t
    int8_t


cdef void variance(const Band* band, Byte* source) noexcept nogil:
    """As float32, of windows without padding."""
    run_down(VARIANCE, band, source)


cdef void deviation(const Band* band, Byte* source) noexcept nogil:
    run_down(DEVIATION, band, source)


KERNELS["running"] = {
    "running uint8": <size_t>running[uint8_t],
    "running int8": <size_t>running[int8_t],
    "running uint16": <size_t>running[uint16_t],
    "running int16": <size_t>running[int16_t],
    "running var uint8": <size_t>variance[uint8_t],
    "running var int8": <size_t>variance[int8_t],
    "running std uint8": <size_t>deviation[uint8_t],
    "running std int8": <size_t>deviation[int8_t],
}
