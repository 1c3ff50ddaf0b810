"""Medians and majorities. Each kernel makes a Sampling.

But for `filter`, cells are keys as in keys.pxi, and missing ones are the lowest key. sources[1]
counts the valid cells, unless it is NULL. A majority makes one target, and a median one for each
of the two middle cells.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.sampled_windows cimport valid_at, window_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    Signed as Key, Vec, lanes, larger, load, lowest, select, smaller, splat, store, store_as,
    tallied
)
from acl_ops._backends.cpu.kernels.watch cimport Watch, stops_before
from acl_ops._backends.cpu.records.constants cimport BINS, SWEPT_COLUMNS


cdef extern from "simd/networks.h" namespace "simd" nogil:
    cdef cppclass Middle[T]:
        Vec[T] low, high, greatest

    Middle[T] middle_of[T](
        int size, const T* source, const Py_ssize_t* offsets, Py_ssize_t taps, Vec[T] valid
    )
    void medians_down[T](
        int side, const char* source, Py_ssize_t pitch, Py_ssize_t step, T* target,
        Py_ssize_t down, Py_ssize_t rows, Py_ssize_t count
    )


cdef extern from "simd/sorting.h" namespace "simd" nogil:
    bint sort_watched[T](T* first, T* middle, T* last, Watch* watch)


ctypedef fused Cell:
    uint8_t
    uint16_t
    int16_t
    int32_t
    float
    double


cdef enum:
    # Besides the sizes of networks, the ways to rank a vector of windows.
    BY_BITS = 0
    BY_PAIRS = 1
    # `filter` walks down so many rows at a time, which keeps their lines in L1 for the next column.
    WALKED_ROWS = 24


cdef inline void walk(int side, const Sampling* work, Cell* cell) noexcept nogil:
    cdef Py_ssize_t full = lanes(cell), row = 0, at
    while row < work.rows:
        at = 0
        while at < work.length:
            medians_down(
                side, row_at(work.sources[0], 0, row) + at * sizeof(Cell), work.sources[0].row,
                work.run_step, <Cell*>row_at(work.targets[0], 0, row) + at, work.targets[0].row,
                min(work.rows - row, <Py_ssize_t>WALKED_ROWS), min(full, work.length - at)
            )
            at += full
        row += WALKED_ROWS


cdef void filter(const Sampling* work, Cell* cell) noexcept nogil:
    """The medians of 3x3 or 5x5 cells at stride 1, none of them missing. It makes one target."""
    if work.run == 3:
        walk(3, work, cell)
    else:
        walk(5, work, cell)


# ---- A vector of windows at a time. Each tap has an offset.


cdef inline Vec[Key] tap(const Sampling* work, Key* source, Py_ssize_t number) noexcept nogil:
    return load(<Key*>(<char*>source + work.offsets[number]))


cdef inline Vec[Key] count_below(
    const Sampling* work, Key* source, Vec[Key] bound, Vec[Key] start
) noexcept nogil:
    """Four sums hide the time that an addition takes."""
    cdef Vec[Key] a = start, b = splat(<Key>0), c = b, d = b
    cdef Py_ssize_t i = 0
    while i + 4 <= work.taps:
        a = tallied(a, bound > tap(work, source, i))
        b = tallied(b, bound > tap(work, source, i + 1))
        c = tallied(c, bound > tap(work, source, i + 2))
        d = tallied(d, bound > tap(work, source, i + 3))
        i += 4
    while i < work.taps:
        a, i = tallied(a, bound > tap(work, source, i)), i + 1
    return a + b + c + d


cdef inline Middle[Key] by_bits(const Sampling* work, Key* source, Vec[Key] valid) noexcept nogil:
    """The lower middle is the greatest key with no more cells below it than its rank.

    Counts start from the lowest key, so that they may use the sign bit too.
    """
    cdef Key least = lowest(source)
    cdef Vec[Key] start = splat(least), cell, trial, above = splat(<Key>~least)
    cdef Vec[Key] rank = splat(<Key>(least + work.taps - 1)) - ((valid >> 1) & <Key>~least)
    cdef Middle[Key] middle
    cdef Py_ssize_t bit, i
    middle.low = middle.greatest = start
    for bit in range(8 * sizeof(Key) - 1, -1, -1):
        trial = middle.low + <Key>(<int64_t>1 << bit)
        middle.low = select(count_below(work, source, trial, start) > rank, middle.low, trial)
    middle.high = middle.low
    if not (work.has_nans or work.sources[1].data or not work.taps & 1):
        return middle
    trial = splat(<Key>(least + work.taps - 1))
    for i in range(work.taps):
        cell = tap(work, source, i)
        middle.greatest = larger(middle.greatest, cell)
        above = select(cell > middle.low, smaller(above, cell), above)
        trial = trial - tallied(splat(<Key>0), cell > middle.low)
    # `trial` is now the rank of the last cell that equals the lower middle.
    middle.high = select((trial == rank) & ((valid & <Key>1) == <Key>0), above, middle.low)
    return middle


cdef inline Middle[Key] by_pairs(
    const Sampling* work, Key* source, Vec[Key] valid, Py_ssize_t taps
) noexcept nogil:
    """The majority. The first of equal cells counts them all."""
    cdef Vec[Key] zero = splat(<Key>0), most = splat(<Key>-1), cell, equals
    cdef Middle[Key] middle
    cdef Py_ssize_t i, later
    middle.low = middle.greatest = splat(lowest(source))
    for i in range(taps):
        cell = tap(work, source, i)
        equals = select(cell == lowest(source), valid - <Key>taps, zero)
        for later in range(i + 1, taps):
            equals = tallied(equals, cell == tap(work, source, later))
        middle.low = select(tallied(equals, middle.low > cell) > most, cell, middle.low)
        most, middle.greatest = larger(most, equals), larger(middle.greatest, cell)
    return middle


cdef inline void rank_rows(
    int way, Py_ssize_t taps, const Sampling* given, Key* source
) noexcept nogil:
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(source), row, at, count, unwatched = 0
    cdef Vec[Key] valid = splat(<Key>taps)
    cdef Key nan = ~lowest(source)
    cdef bint has_many_taps = way == BY_BITS or (way == BY_PAIRS and taps > 4)
    cdef Middle[Key] middle
    for row in range(work.rows):
        at = 0
        while at < work.length:
            if has_many_taps and stops_before(work.watch, taps, &unwatched):
                return
            source, count = <Key*>row_at(work.sources[0], 0, row) + at, min(full, work.length - at)
            if work.sources[1].data:
                valid = load(<Key*>row_at(work.sources[1], 0, row) + at)
            if way == BY_BITS:
                middle = by_bits(&work, source, valid)
            elif way == BY_PAIRS:
                middle = by_pairs(&work, source, valid, taps)
            else:
                middle = middle_of(way, source, work.offsets, taps, valid)
            if work.has_nans:
                middle.low = select(middle.greatest == nan, middle.greatest, middle.low)
            store_as(<Key*>row_at(work.targets[0], 0, row) + at, middle.low, count)
            if way != BY_PAIRS:
                store_as(<Key*>row_at(work.targets[1], 0, row) + at, middle.high, count)
            at += full


cdef void median(const Sampling* work, Key* key) noexcept nogil:
    if work.taps <= 4:
        rank_rows(4, work.taps, work, key)
    elif work.taps <= 9:
        rank_rows(9, work.taps, work, key)
    elif work.taps <= 27:
        rank_rows(27, work.taps, work, key)
    else:
        rank_rows(BY_BITS, work.taps, work, key)


cdef void majority(const Sampling* work, Key* key) noexcept nogil:
    if work.taps == 4:
        rank_rows(BY_PAIRS, 4, work, key)
    else:
        rank_rows(BY_PAIRS, work.taps, work, key)


# ---- One large window at a time. Each run of taps has an offset, and the counts are int64.


cdef void gathering(const Sampling* work, Key* cells) noexcept nogil:
    cdef Py_ssize_t total = work.taps * work.run, row, at, run, i, valid, most, first, unwatched = 0
    cdef Key low, high, greatest
    cdef char* source
    cells = <Key*>work.spare
    for row in range(work.rows):
        for at in range(work.length):
            source, greatest = window_at(work, row, at), lowest(cells)
            for run in range(work.taps):
                if stops_before(work.watch, work.run, &unwatched):
                    return
                for i in range(work.run):
                    low = (<Key*>(source + work.offsets[run] + i * work.run_step))[0]
                    cells[run * work.run + i], greatest = low, max(greatest, low)
            valid = valid_at(work, row, at)
            if work.targets[1].data:
                first = total - 1 - valid // 2
                if not sort_watched(cells, cells + first, cells + total, work.watch):
                    return
                low, high = cells[first], cells[first] if valid & 1 else greatest
                for i in range(first + 1, total):
                    high = min(high, cells[i])
                (<Key*>row_at(work.targets[1], 0, row))[at] = high
            else:
                if not sort_watched(cells, <Key*>NULL, cells + total, work.watch):
                    return
                first, most = total - valid, -1
                for i in range(first, total):
                    first = first if cells[i] == cells[first] else i
                    if i - first > most:
                        low, most = cells[i], i - first
            if work.has_nans and greatest == <Key>~lowest(cells):
                low = greatest
            (<Key*>row_at(work.targets[0], 0, row))[at] = low


cdef struct Histogram:
    int64_t counts[BINS]
    # A bin near the median, and the cells in those below it.
    Py_ssize_t pivot
    int64_t below


cdef inline void count_column(
    const Sampling* work, Histogram* histogram, char* source, int64_t change
) noexcept nogil:
    cdef Py_ssize_t pivot = histogram.pivot, lower = 0, run, place
    for run in range(work.taps):
        place = (<int8_t*>source)[work.offsets[run]] + BINS // 2
        histogram.counts[place] += change
        lower += place < pivot
    histogram.below += change * lower


cdef inline int8_t key_of_rank(Histogram* histogram, int64_t rank) noexcept nogil:
    while histogram.below > rank:
        histogram.pivot -= 1
        histogram.below -= histogram.counts[histogram.pivot]
    while histogram.below + histogram.counts[histogram.pivot] <= rank:
        histogram.below += histogram.counts[histogram.pivot]
        histogram.pivot += 1
    return histogram.pivot - BINS // 2


cdef inline int8_t most_frequent(const Histogram* histogram, int64_t missing) noexcept nogil:
    """A count is followed by its bin reversed, so that this is one maximum, which vectorises."""
    cdef int64_t best = (histogram.counts[0] - missing) * BINS + BINS - 1, place
    for place in range(1, BINS):
        best = max(best, histogram.counts[place] * BINS + BINS - 1 - place)
    return BINS // 2 - 1 - (best & (BINS - 1))


cdef void counting(const Sampling* given) noexcept nogil:
    """Of bytes. At stride 1 the histogram slides along a row, by a column at each end."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t total = work.taps * work.run, row, start, at, i, valid, unwatched = 0
    cdef Py_ssize_t step = work.run_step if work.window_step == work.channels else work.length
    cdef Histogram histogram
    cdef char* source
    for row in range(work.rows):
        for start in range(min(step, work.length)):
            memset(&histogram, 0, sizeof(Histogram))
            source, at = window_at(&work, row, start), start
            for i in range(work.run - 1):
                if stops_before(work.watch, work.taps, &unwatched):
                    return
                count_column(&work, &histogram, source + i * work.run_step, 1)
            while at < work.length:
                if stops_before(work.watch, work.taps, &unwatched):
                    return
                count_column(&work, &histogram, source + (work.run - 1) * work.run_step, 1)
                valid = valid_at(&work, row, at)
                if work.targets[1].data:
                    i = total - 1 - valid // 2
                    row_at(work.targets[0], 0, row)[at] = key_of_rank(&histogram, i)
                    row_at(work.targets[1], 0, row)[at] = key_of_rank(&histogram, i + (~valid & 1))
                else:
                    row_at(work.targets[0], 0, row)[at] = most_frequent(&histogram, total - valid)
                count_column(&work, &histogram, source, -1)
                source, at = source + step, at + step


# ---- Wide filters of bytes, in a time that does not grow with the window.


cdef inline uint16_t* shape_of(uint16_t* shapes, char* cell) noexcept nogil:
    """What a cell adds to each bin."""
    return shapes + BINS // 2 - (<int8_t*>cell)[0]


cdef inline void exchange(uint16_t* bins, uint16_t* entering, uint16_t* leaving) noexcept nogil:
    cdef Py_ssize_t _vector
    for _vector in range(BINS // lanes(bins)):
        store(bins, load(bins) + load(entering) - load(leaving))
        bins, entering, leaving = bins + lanes(bins), entering + lanes(bins), leaving + lanes(bins)


cdef inline int8_t key_above(uint16_t* bins, uint16_t rank) noexcept nogil:
    """The first bin whose running count exceeds the rank. The compiler vectorises these loops."""
    cdef uint16_t above = 0
    cdef Py_ssize_t i
    for i in range(BINS):
        above += bins[i] > rank
    return BINS // 2 - above


cdef inline int8_t fullest(uint16_t* bins, uint16_t missing) noexcept nogil:
    cdef uint16_t most = 0, first = BINS, i
    bins[0] -= missing
    for i in range(BINS):
        most = max(most, bins[i])
    for i in range(BINS):
        first = min(first, i if bins[i] == most else <uint16_t>BINS)
    bins[0] += missing
    return first - BINS // 2


cdef void sweeping(const Sampling* given) noexcept nogil:
    """Of undilated windows in a plane, at stride 1 and of under 2 ** 16 cells.

    Each column has a histogram that moves down, and a window adds one of those and drops another
    (Perreault and Hébert, 2007). For a median a bin counts all cells up to it. `spare` has room
    for the columns of SWEPT_COLUMNS windows, and one more.
    """
    cdef Sampling work = given[0]
    cdef Py_ssize_t total = work.taps * work.run, first = 0, width, row, at, valid, i
    cdef Py_ssize_t unwatched = 0
    cdef Py_ssize_t pitch = work.sources[0].row, step = work.channels
    cdef uint16_t* nothing = <uint16_t*>work.spare
    cdef uint16_t* column
    cdef uint16_t shapes[2 * BINS]
    cdef uint16_t window[BINS]
    cdef char* cell
    for i in range(2 * BINS):
        shapes[i] = i == BINS or (i > BINS and work.targets[1].data != NULL)
    while first < work.length:
        width = min((work.length - first + step - 1) // step, <Py_ssize_t>SWEPT_COLUMNS)
        memset(nothing, 0, (width + work.run) * sizeof(window))
        for row in range(1 - work.taps, work.rows):
            if stops_before(work.watch, (width + work.run) * BINS, &unwatched):
                return
            memset(window, 0, sizeof(window))
            for i in range(width + work.run - 1):
                column, at = nothing + (i + 1) * BINS, first + (i - work.run + 1) * step
                cell = row_at(work.sources[0], 0, row - 1) + first + i * step
                exchange(
                    column, shape_of(shapes, cell + work.taps * pitch),
                    shape_of(shapes, cell) if row > 0 else nothing
                )
                if row < 0:
                    continue
                exchange(window, column, column - work.run * BINS if i >= work.run else nothing)
                if at < first:
                    continue
                valid, cell = valid_at(&work, row, at), row_at(work.targets[0], 0, row) + at
                if not work.targets[1].data:
                    cell[0] = fullest(window, total - valid)
                    continue
                cell[0] = key_above(window, total - 1 - valid // 2)
                row_at(work.targets[1], 0, row)[at] = (
                    cell[0] if valid & 1 else key_above(window, total - valid // 2)
                )
        # On to the next channel, or else to the first of the next columns.
        first += 1 if (first + 1) % step else 1 + (SWEPT_COLUMNS - 1) * step


KERNELS["selection"] = {
    "sweeping": <size_t>&sweeping,
    "filter uint8": <size_t>filter[uint8_t],
    "filter uint16": <size_t>filter[uint16_t],
    "filter int16": <size_t>filter[int16_t],
    "filter int32": <size_t>filter[int32_t],
    "filter float32": <size_t>filter[float],
    "filter float64": <size_t>filter[double],
    "counting": <size_t>&counting,
}


cdef enter(str name, Key* key):
    cdef void (*typed)(const Sampling*, Key*) noexcept nogil
    typed = median
    register("selection", "median", name, <size_t>typed)
    typed = majority
    register("selection", "majority", name, <size_t>typed)
    typed = gathering
    register("selection", "gathering", name, <size_t>typed)


enter("int8", <int8_t*>NULL)
enter("int16", <int16_t*>NULL)
enter("int32", <int32_t*>NULL)
enter("int64", <int64_t*>NULL)
