"""Box filters: the sums, means and variances along the lines of column_sums.pxi."""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Band, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport FOLLOWS_STREAMS, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bits_as, converted, evens, in_order, lanes, last_in_all, load,
    multiply_add, root, rounder, running_sums, second_part, splat, store, store_as, tallied
)
from acl_ops._backends.cpu.records.constants cimport (
    ADDED_VECTORS, CACHE_LINE, CORRECTED, QUOTIENTS, ROUNDED, SUMS, Ending, RunningConstants
)


cdef inline void scan(const Band* band, const int32_t* columns, int32_t* through) noexcept nogil:
    """The sums of a line of one channel up to each place. These may wrap, unlike a window's."""
    cdef Py_ssize_t length = band.length + band.column_taps - 1, at = 0
    cdef Vec[int32_t] total = splat(<int32_t>0), sums
    columns -= band.left
    (through - 1)[0] = 0
    while at < length:
        sums = running_sums(load(columns + at))
        store(through + at, sums + total)
        total, at = total + last_in_all(sums), at + lanes(through)


cdef inline Vec[int32_t] scanned_at(int32_t* through, Py_ssize_t taps) noexcept nogil:
    return load(through + taps - 1) - load(through - 1)


cdef inline void make_levels(const Band* band, Total* columns, Addends* window) noexcept nogil:
    """Sum ever longer runs along the columns, a level in each line, and list a window's runs."""
    cdef Py_ssize_t radix = band.running.radix, runs = band.column_taps, run = band.channels
    cdef Py_ssize_t length = band.length + (runs - 1) * run, covered = 0, level, i
    cdef Total* line = columns - band.left * band.channels
    cdef Addends parts
    window.count = 0
    for level in range(band.running.levels):
        for i in range(runs % radix):
            append(window, line + covered)
            covered += run
        parts.count, length = 0, length - (radix - 1) * run
        for i in range(radix):
            append(&parts, line + i * run)
        line, runs, run = <Total*>line_at(band, level + 1), runs // radix, run * radix
        add_rows(&parts, line, length)
    for i in range(runs):
        append(window, line + covered + i * run)


cdef inline Vec[int32_t] rounded_mean(
    Ending ending, Vec[int32_t] total, int32_t divisor, float reciprocal
) noexcept nogil:
    cdef float* real = NULL
    cdef int32_t* whole = NULL
    cdef Vec[float] lift = splat(rounder(real))
    cdef Vec[int32_t] mean = bits_as(
        whole, multiply_add(converted(real, total), splat(reciprocal), lift)
    )
    if ending == ROUNDED:
        return mean  # The lift has no bits where a result has.
    mean = mean - bits_as(whole, lift)
    cdef Vec[int32_t] excess = (total - mean * divisor) << 1, odd = mean & <int32_t>1
    cdef Vec[int32_t] is_under = tallied(splat(<int32_t>0), excess - odd < -divisor)
    return tallied(mean, excess + odd > divisor) - is_under


cdef inline void store_means(
    Ending ending, Vec[int32_t]* totals, char* target, Py_ssize_t size, int32_t divisor
) noexcept nogil:
    """Of ADDED_VECTORS vectors of sums, as elements of `size` bytes."""
    cdef int16_t* word = NULL
    cdef Vec[int16_t] words[2]
    cdef Py_ssize_t v
    if ending == QUOTIENTS:
        for v in range(<int>ADDED_VECTORS):
            store(
                <float*>(target + v * VECTOR_BYTES),
                converted(<float*>NULL, totals[v]) / splat(<float>divisor)
            )
        return
    for v in range(<int>ADDED_VECTORS):
        totals[v] = rounded_mean(ending, totals[v], divisor, <float>1 / <float>divisor)
    for v in range(2):
        words[v] = in_order(evens(bits_as(word, totals[2 * v]), bits_as(word, totals[2 * v + 1])))
    if size == 1:
        store(<uint8_t*>target, in_order(
            evens(bits_as(<uint8_t*>NULL, words[0]), bits_as(<uint8_t*>NULL, words[1]))
        ))
    else:
        store(<int16_t*>target, words[0])
        store(<int16_t*>(target + VECTOR_BYTES), words[1])


cdef inline void store_totals(
    Ending ending, Total* lane, Vec[Total]* totals, char* target, Py_ssize_t size, double divisor
) noexcept nogil:
    cdef Vec[int32_t] wide[<int>ADDED_VECTORS]
    cdef Py_ssize_t v, half
    if ending == SUMS:
        for v in range(<int>ADDED_VECTORS):
            store(<Total*>target + v * lanes(lane), totals[v])
    elif Total is int32_t:
        store_means(ending, totals, target, size, <int32_t>divisor)
    elif Total is int16_t:
        for half in range(2):
            for v in range(2):
                wide[2 * v] = converted(<int32_t*>NULL, totals[2 * half + v])
                wide[2 * v + 1] = converted(
                    <int32_t*>NULL, second_part(totals[2 * half + v], VECTOR_BYTES // 2)
                )
            store_means(ending, wide, target + half * size * VECTOR_BYTES, size, <int32_t>divisor)
    else:
        for v in range(<int>ADDED_VECTORS):
            store(<Total*>target + v * lanes(lane), totals[v] / splat(<Total>divisor))


cdef inline void fetch_run(const char* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t at = 0
    while at < size:
        prefetch(start + at)
        at += CACHE_LINE


cdef inline void finish_row(
    Ending ending, Py_ssize_t size, const Band* band, Py_ssize_t row, const Addends* window,
    Total* lane
) noexcept nogil:
    """Make elements of `size` bytes. Meanwhile fetch the next row's cells, and where it goes."""
    cdef Py_ssize_t step = ADDED_VECTORS * lanes(lane), last = band.length - step, at = 0, v
    cdef Py_ssize_t cell = size if ending == ROUNDED else band.running.cell_size
    cdef Py_ssize_t taps = band.column_taps, pitch = band.target.row
    cdef char* target = row_at(band.target, 0, row)
    cdef char* coming = row_at(band.source, 0, row + band.row_taps)
    cdef int32_t* through = <int32_t*>line_at(band, 1)
    cdef bint scans = band.running.scans
    cdef double divisor = band.divisor
    cdef Vec[Total] totals[<int>ADDED_VECTORS]
    while True:
        if not FOLLOWS_STREAMS:
            fetch_run(coming + at * cell, step * cell)
            fetch_run(target + pitch + at * size, step * size)
        if Total is int32_t and scans:
            for v in range(<int>ADDED_VECTORS):
                totals[v] = scanned_at(through + at + v * lanes(through), taps)
        else:
            add_at(<char**>window.rows, window.count, at, totals)
        store_totals(ending, lane, totals, target + at * size, size, divisor)
        if at == last:
            return
        at = min(at + step, last)


cdef inline void round_row(
    Py_ssize_t size, const Band* band, Py_ssize_t row, const Addends* window, Total* lane
) noexcept nogil:
    if band.running.ending == ROUNDED:
        finish_row(ROUNDED, size, band, row, window, lane)
    else:
        finish_row(CORRECTED, size, band, row, window, lane)


cdef void sum_along(const Band* band, Py_ssize_t row, Total* lane) noexcept nogil:
    """From a line of column sums, at `lane`, to a row of the target."""
    cdef Addends window
    if Total is int32_t and band.running.scans:
        scan(band, <int32_t*>lane, <int32_t*>line_at(band, 1))
    else:
        make_levels(band, lane, &window)
    if band.running.ending == SUMS:
        finish_row(SUMS, sizeof(Total), band, row, &window, lane)
    elif Total is float or Total is double:
        finish_row(QUOTIENTS, sizeof(Total), band, row, &window, lane)
    elif band.running.ending == QUOTIENTS:
        finish_row(QUOTIENTS, sizeof(float), band, row, &window, lane)
    elif Total is int32_t and band.running.cell_size == 2:
        round_row(2, band, row, &window, lane)
    else:
        round_row(1, band, row, &window, lane)


cdef void of_integers(const Band* band, Narrow* cells, Exact* lane) noexcept nogil:
    """The sums or means of one plane."""
    cdef Py_ssize_t row
    for row in range(band.rows):
        sum_integers_down(False, band, row, <Exact*>line_at(band, 0), cells)
        sum_along(band, row, <Exact*>line_at(band, 0))


cdef void of_floats(const Band* band, Real* real) noexcept nogil:
    """The sums or means of one plane."""
    cdef Py_ssize_t row
    for row in range(band.rows):
        sum_along(band, row, sum_floats_down(band, row, real))


ctypedef fused Byte:
    uint8_t
    int8_t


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


cdef inline void spread_of_bytes(bint rooted, const Band* band, Byte* cells) noexcept nogil:
    """Lines 0 and 1 have the cells' column sums and their scan, and 2 and 3 the squares'."""
    cdef Py_ssize_t taps = band.column_taps, length = band.length, row, at
    cdef int32_t count = band.row_taps * taps
    cdef int32_t* totals = <int32_t*>line_at(band, 1)
    cdef int32_t* squares = <int32_t*>line_at(band, 3)
    cdef float* target
    cdef Vec[float] spread
    for row in range(band.rows):
        sum_integers_down(False, band, row, <int32_t*>line_at(band, 0), cells)
        sum_integers_down(True, band, row, <int32_t*>line_at(band, 2), cells)
        scan(band, <int32_t*>line_at(band, 0), totals)
        scan(band, <int32_t*>line_at(band, 2), squares)
        target, at = <float*>row_at(band.target, 0, row), 0
        while at < length:
            at = min(at, length - lanes(target))
            spread = variance_of(
                scanned_at(totals + at, taps), scanned_at(squares + at, taps), count
            )
            store(target + at, root(spread) if rooted else spread)
            at += lanes(target)


cdef void variance(const Band* band, Byte* cells) noexcept nogil:
    """As float32, of full windows in one plane of one channel."""
    spread_of_bytes(False, band, cells)


cdef void deviation(const Band* band, Byte* cells) noexcept nogil:
    spread_of_bytes(True, band, cells)


KERNELS["running"] = {
    "running sum uint8 int16": <size_t>of_integers[uint8_t, int16_t],
    "running sum int8 int16": <size_t>of_integers[int8_t, int16_t],
    "running sum uint8 int32": <size_t>of_integers[uint8_t, int32_t],
    "running sum int8 int32": <size_t>of_integers[int8_t, int32_t],
    "running sum uint16 int32": <size_t>of_integers[uint16_t, int32_t],
    "running sum int16 int32": <size_t>of_integers[int16_t, int32_t],
    "running sum float32 float32": <size_t>of_floats[float],
    "running sum float64 float64": <size_t>of_floats[double],
    "running var uint8 float32": <size_t>variance[uint8_t],
    "running var int8 float32": <size_t>variance[int8_t],
    "running std uint8 float32": <size_t>deviation[uint8_t],
    "running std int8 float32": <size_t>deviation[int8_t],
}
