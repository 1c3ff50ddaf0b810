"""Sums down the columns of a box at stride 1, a row of windows at a time, with their border.

They are kept in *lines*, which are equal parts of a Band's `lanes`. The input is read where it
lies, and nothing outside its rows is read.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Band, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport prefetch
from acl_ops._backends.cpu.kernels.vectors cimport Real, Vec, lanes, load, load_as, splat, store
from acl_ops._backends.cpu.records.constants cimport (
    ADDED_VECTORS, CACHE_LINE, MOST_ADDENDS, MOST_DIRECT_ROWS, TERMS_IN_TURN, RunningConstants
)

ctypedef fused Narrow:
    uint8_t
    int8_t
    uint16_t
    int16_t

ctypedef fused Exact:
    int16_t
    int32_t

ctypedef fused Total:
    int16_t
    int32_t
    float
    double


# Rows that are added element by element.
cdef struct Addends:
    Py_ssize_t count
    char* rows[<int>MOST_ADDENDS]


cdef inline void append(Addends* addends, const void* row) noexcept nogil:
    addends.rows[addends.count] = <char*>row
    addends.count += 1


cdef inline void add_at(
    char** rows, Py_ssize_t count, Py_ssize_t at, Vec[Total]* totals
) noexcept nogil:
    cdef Total* row = <Total*>rows[0] + at
    cdef Py_ssize_t number, v
    for v in range(<int>ADDED_VECTORS):
        totals[v] = load(row + v * lanes(row))
    for number in range(1, count):
        row = <Total*>rows[number] + at
        for v in range(<int>ADDED_VECTORS):
            totals[v] = totals[v] + load(row + v * lanes(row))


cdef inline void add_some(
    char** rows, Py_ssize_t count, Total* target, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t step = ADDED_VECTORS * lanes(target), at = 0, v
    cdef Vec[Total] totals[<int>ADDED_VECTORS]
    while at < length:
        at = min(at, length - step)
        add_at(rows, count, at, totals)
        for v in range(<int>ADDED_VECTORS):
            store(target + at + v * lanes(target), totals[v])
        at += step


cdef void add_rows(const Addends* addends, Total* target, Py_ssize_t length) noexcept nogil:
    """The last vectors overlap those before them, so the target must be none of the addends."""
    cdef char* three[3]
    if addends.count == 3:  # The commonest number, whose addresses then stay in registers.
        three[0], three[1], three[2] = addends.rows[0], addends.rows[1], addends.rows[2]
        add_some(three, 3, target, length)
    else:
        add_some(<char**>addends.rows, addends.count, target, length)


cdef inline char* line_at(const Band* band, Py_ssize_t number) noexcept nogil:
    """A line's aligned place for the image's first column. The left padding fits before that."""
    return band.lanes + band.running.line_start + number * band.running.line_pitch


cdef inline char* bordered_row(const Band* band, Py_ssize_t row) noexcept nogil:
    """The row that lies so far below the band's first, or that the border copies there."""
    cdef const RunningConstants* asked = band.running
    row += band.first_row
    if not 0 <= row < asked.height:
        if not band.originals:
            return band.filler_row
        row = band.originals[asked.above + (row if row < 0 else row - asked.height)]
    return row_at(band.source, 0, row - band.first_row)


cdef inline void pad(const Band* band, Total* columns, Total constant) noexcept nogil:
    """Put the border's sums on both sides of a line. `constant` is that of a column of filler."""
    cdef Py_ssize_t left = band.left * band.channels, i
    cdef Py_ssize_t right = band.length + (band.column_taps - 1) * band.channels - band.width - left
    cdef Total* after = columns + band.width
    cdef const int32_t* originals
    if not band.originals:
        for i in range(-left, 0):
            columns[i] = constant
        for i in range(right):
            after[i] = constant
        return
    originals = band.originals + band.running.above + band.running.below + left
    for i in range(-left, 0):
        columns[i] = columns[originals[i]]
    for i in range(right):
        after[i] = columns[originals[i]]


# ---- Integers. Their sums are exact, so they may add a row and drop another.


cdef inline Vec[Exact] terms(
    bint squared, Exact* lane, Narrow* cells, Py_ssize_t count
) noexcept nogil:
    cdef Vec[Exact] wide = load_as(lane, cells, count)
    return wide * wide if squared else wide


cdef inline void exchange_at(
    bint squared, Exact* columns, Narrow* entering, Narrow* leaving, bint drops, Py_ssize_t at,
    Py_ssize_t count
) noexcept nogil:
    cdef Vec[Exact] sums = load(columns + at) + terms(squared, columns, entering + at, count)
    store(columns + at, sums - terms(squared, columns, leaving + at, count) if drops else sums)


cdef inline void exchange(
    bint squared, Exact* columns, Narrow* entering, Narrow* leaving, bint drops, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t at = 0, full = lanes(columns)
    while at + 2 * full <= width:
        exchange_at(squared, columns, entering, leaving, drops, at, full)
        exchange_at(squared, columns, entering, leaving, drops, at + full, full)
        at += 2 * full
    if width & full:
        exchange_at(squared, columns, entering, leaving, drops, at, full)
        at += full
    if at < width:
        exchange_at(squared, columns, entering, leaving, drops, at, width & (full - 1))


cdef inline void sum_integers_down(
    bint squared, const Band* band, Py_ssize_t row, Exact* columns, Narrow* cells
) noexcept nogil:
    """Make the sums of the cells, or of their squares, from those for the row above."""
    cdef Exact filler = (<Exact*>band.filler)[0]
    cdef Py_ssize_t tap
    if row or band.follows:
        cells = <Narrow*>bordered_row(band, row + band.row_taps - 1)
        exchange(squared, columns, cells, <Narrow*>bordered_row(band, row - 1), True, band.width)
    else:
        memset(columns, 0, band.width * sizeof(Exact))
        for tap in range(band.row_taps):
            cells = <Narrow*>bordered_row(band, tap)
            exchange(squared, columns, cells, cells, False, band.width)
    pad(band, columns, <Exact>(band.row_taps * filler * (filler if squared else 1)))


# ---- Floats. Nothing is subtracted, which would drift and spread NaN.
#
# All the windows of a band of tall ones hold its *core* of rows. Each adds a *head* above that,
# and a *tail* below. The core's line, and one for each row, follow those of the levels.


cdef inline char* shared_line(const Band* band, Py_ssize_t number) noexcept nogil:
    """The core has number -1."""
    return line_at(band, 2 + band.running.levels + number)


cdef inline void make_core(const Band* band, Real* real) noexcept nogil:
    cdef Py_ssize_t first = band.rows - 1, step = MOST_ADDENDS - 1, row
    cdef Py_ssize_t parts = (band.row_taps - first + step - 1) // step
    cdef Addends addends
    cdef char* so_far = NULL
    while parts:
        addends.count, parts = 0, parts - 1
        for row in range(first, min(first + step, band.row_taps)):
            append(&addends, bordered_row(band, row))
        if so_far:
            append(&addends, so_far)
        so_far, first = line_at(band, 0) if parts & 1 else shared_line(band, -1), first + step
        add_rows(&addends, <Real*>so_far, band.width)


cdef void share_rows(const Band* band, Real* line) noexcept nogil:
    """Make the sums for all rows of a band, which has no more of them than a window.

    A few columns go up the heads and then down the tails, so that their sums stay in registers.
    """
    cdef Py_ssize_t full = lanes(line), rows = band.rows, width = band.width, at = 0, row, v
    cdef Py_ssize_t pitch = band.running.line_pitch // sizeof(Real)
    cdef Real* heads[<int>TERMS_IN_TURN]
    cdef Real* tails[<int>TERMS_IN_TURN]
    cdef Real* core = <Real*>shared_line(band, -1)
    cdef Vec[Real] sums[<int>ADDED_VECTORS]
    cdef Vec[Real] cores[<int>ADDED_VECTORS]
    make_core(band, line)
    for row in range(rows - 1):
        heads[row] = <Real*>bordered_row(band, row)
        tails[row] = <Real*>bordered_row(band, row + band.row_taps)
    while at < width:
        at = min(at, width - ADDED_VECTORS * full)
        line = core + rows * pitch + at
        for v in range(<int>ADDED_VECTORS):
            cores[v], sums[v] = load(core + at + v * full), splat(<Real>-0.0)
            store(line + v * full, cores[v])
        for row in range(rows - 2, -1, -1):
            line -= pitch
            for v in range(<int>ADDED_VECTORS):
                sums[v] = sums[v] + load(heads[row] + at + v * full)
                store(line + v * full, cores[v] + sums[v])
        for v in range(<int>ADDED_VECTORS):
            sums[v] = splat(<Real>-0.0)
        for row in range(rows - 1):
            line += pitch
            prefetch(<char*>(tails[row] + at) + 4 * CACHE_LINE)
            prefetch(<char*>(tails[row] + at) + 5 * CACHE_LINE)
            for v in range(<int>ADDED_VECTORS):
                sums[v] = sums[v] + load(tails[row] + at + v * full)
                store(line + v * full, load(line + v * full) + sums[v])
        at += ADDED_VECTORS * full


cdef inline Real* sum_floats_down(const Band* band, Py_ssize_t row, Real* columns) noexcept nogil:
    """Returns the line with the sums for a row of the band."""
    cdef Addends addends
    cdef Py_ssize_t tap
    if band.row_taps <= MOST_DIRECT_ROWS:
        addends.count, columns = 0, <Real*>line_at(band, 0)
        for tap in range(band.row_taps):
            append(&addends, bordered_row(band, row + tap))
        add_rows(&addends, columns, band.width)
    else:
        if row == 0:
            share_rows(band, columns)
        columns = <Real*>shared_line(band, row)
    pad(band, columns, <Real>(band.row_taps * (<Real*>band.filler)[0]))
    return columns
