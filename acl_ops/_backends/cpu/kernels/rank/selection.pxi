"""Quantiles and majorities of windows that share no work. Each kernel makes a Sampling.

But for `filter`, cells are keys as in keys.pxi, and missing ones are the lowest key. A majority
makes one target, and sources[1] counts the valid cells. A quantile makes one for its lower cell and
perhaps one for its upper cell, whose depths are in sources[1] and sources[2]. Those sources are
NULL if all windows are full. Every array but the cells is a buffer without gaps.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.sampled_windows cimport (
    lower_depth, upper_depth, valid_cells, window_at
)
from acl_ops._backends.cpu.kernels.vectors cimport (
    Signed as Key, Vec, lanes, larger, load, lowest, select, smaller, splat, store_as, tallied
)
from acl_ops._backends.cpu.kernels.watch cimport Watch, stops_before


cdef extern from "simd/networks.h" namespace "simd" nogil:
    cdef cppclass Chosen[T]:
        Vec[T] low, high, greatest

    Chosen[T] at_depths[T](
        int size, const T* source, const Py_ssize_t* offsets, Py_ssize_t taps, Vec[T] lower,
        Vec[T] upper, Py_ssize_t deepest, bint is_uniform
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
            at = max(min(at, work.length - full), 0)
            medians_down(
                side, row_at(work.sources[0], 0, row) + at * sizeof(Cell), work.sources[0].row,
                work.run_step, <Cell*>row_at(work.targets[0], 0, row) + at, work.targets[0].row,
                min(work.rows - row, <Py_ssize_t>WALKED_ROWS), min(full, work.length - at)
            )
            at += full
        row += WALKED_ROWS


cdef void filter(const Sampling* work, Cell* cell) noexcept nogil:
    """The medians of 3x3 or 5x5 cells at stride 1, none of them missing. It makes one target.

    Only a row that is shorter than a vector is read beyond.
    """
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


cdef inline Chosen[Key] by_bits(
    const Sampling* work, Key* source, Vec[Key] lower, Vec[Key] upper
) noexcept nogil:
    """The lower cell is the greatest key with no more cells below it than its rank.

    Counts start from the lowest key, so that they may use the sign bit too.
    """
    cdef Key least = lowest(source)
    cdef Vec[Key] start = splat(least), cell, trial, above = splat(<Key>~least)
    cdef Vec[Key] rank = splat(<Key>(least + work.taps - 1)) - lower, greater = splat(<Key>0)
    cdef Chosen[Key] chosen
    cdef Py_ssize_t bit, i
    chosen.low = chosen.greatest = start
    for bit in range(8 * sizeof(Key) - 1, -1, -1):
        trial = chosen.low + <Key>(<int64_t>1 << bit)
        chosen.low = select(count_below(work, source, trial, start) > rank, chosen.low, trial)
    if not (work.choice.has_nans or work.targets[1].data):
        return chosen
    for i in range(work.taps):
        cell = tap(work, source, i)
        chosen.greatest = larger(chosen.greatest, cell)
        above = select(cell > chosen.low, smaller(above, cell), above)
        greater = tallied(greater, cell > chosen.low)
    chosen.high = select((greater == lower) & (upper != lower), above, chosen.low)
    return chosen


cdef inline Chosen[Key] by_pairs(
    const Sampling* work, Key* source, Vec[Key] valid, Py_ssize_t taps
) noexcept nogil:
    """The majority. The first of equal cells counts them all."""
    cdef Vec[Key] zero = splat(<Key>0), most = splat(<Key>-1), cell, equals
    cdef Chosen[Key] chosen
    cdef Py_ssize_t i, later
    chosen.low = chosen.greatest = splat(lowest(source))
    for i in range(taps):
        cell = tap(work, source, i)
        equals = select(cell == lowest(source), valid - <Key>taps, zero)
        for later in range(i + 1, taps):
            equals = tallied(equals, cell == tap(work, source, later))
        chosen.low = select(tallied(equals, chosen.low > cell) > most, cell, chosen.low)
        most, chosen.greatest = larger(most, equals), larger(chosen.greatest, cell)
    return chosen


cdef inline void rank_rows(
    int way, Py_ssize_t taps, const Sampling* given, Key* source
) noexcept nogil:
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(source), row, at, count, unwatched = 0
    # These are the counts of a majority, or the depths of a quantile.
    cdef Vec[Key] first = splat(<Key>(taps if way == BY_PAIRS else work.choice.lower_depth))
    cdef Vec[Key] second = splat(<Key>work.choice.upper_depth)
    cdef Key nan = ~lowest(source)
    cdef bint has_many_taps = way == BY_BITS or (way == BY_PAIRS and taps > 4)
    cdef bint is_uniform = work.sources[1].data == NULL
    cdef Chosen[Key] chosen
    for row in range(work.rows):
        at = 0
        while at < work.length:
            if has_many_taps and stops_before(work.watch, taps, &unwatched):
                return
            source, count = <Key*>row_at(work.sources[0], 0, row) + at, min(full, work.length - at)
            if not is_uniform:
                first = load(<Key*>row_at(work.sources[1], 0, row) + at)
            if not is_uniform and way != BY_PAIRS:
                second = load(<Key*>row_at(work.sources[2], 0, row) + at)
            if way == BY_BITS:
                chosen = by_bits(&work, source, first, second)
            elif way == BY_PAIRS:
                chosen = by_pairs(&work, source, first, taps)
            else:
                chosen = at_depths(
                    way, source, work.offsets, taps, first, second, work.choice.lower_depth,
                    is_uniform
                )
            if work.choice.has_nans:
                chosen.low = select(chosen.greatest == nan, chosen.greatest, chosen.low)
            store_as(<Key*>row_at(work.targets[0], 0, row) + at, chosen.low, count)
            if way != BY_PAIRS and work.targets[1].data:
                store_as(<Key*>row_at(work.targets[1], 0, row) + at, chosen.high, count)
            at += full


cdef void quantile(const Sampling* work, Key* key) noexcept nogil:
    """No window's lower depth may exceed that of the Choice."""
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


# ---- One large window at a time. Each run of taps has an offset.


cdef inline void put_keys(
    const Sampling* work, Py_ssize_t result, Key low, Key high, Key* key
) noexcept nogil:
    """Store the keys of the result with this row-major number. A majority has no `high`."""
    (<Key*>work.targets[0].data)[result] = low
    if work.targets[1].data:
        (<Key*>work.targets[1].data)[result] = high


cdef inline Key commonest(Key* cells, Py_ssize_t count) noexcept nogil:
    """The key of the first longest run among sorted ones."""
    cdef Py_ssize_t first = 0, most = -1, i
    cdef Key found = cells[0]
    for i in range(count):
        first = first if cells[i] == cells[first] else i
        if i - first > most:
            found, most = cells[i], i - first
    return found


cdef void gathering(const Sampling* work, Key* cells) noexcept nogil:
    """Copies each window to the spare memory, and selects or sorts there."""
    cdef Py_ssize_t total = work.taps * work.run, result, run, i, first, unwatched = 0
    cdef Key low, high, greatest
    cdef char* source
    cells = <Key*>work.spare
    for result in range(work.rows * work.length):
        source = window_at(work, result // work.length, result % work.length)
        greatest = lowest(cells)
        for run in range(work.taps):
            if stops_before(work.watch, work.run, &unwatched):
                return
            for i in range(work.run):
                low = (<Key*>(source + work.offsets[run] + i * work.run_step))[0]
                cells[run * work.run + i], greatest = low, max(greatest, low)
        if work.choice.is_majority:
            if not sort_watched(cells, <Key*>NULL, cells + total, work.watch):
                return
            first = total - valid_cells(work, result, total)
            low = high = commonest(cells + first, total - first)
        else:
            first = total - 1 - lower_depth(work, result)
            if not sort_watched(cells, cells + first, cells + total, work.watch):
                return
            low = high = cells[first]
            if upper_depth(work, result) != lower_depth(work, result):
                high = greatest
                for i in range(first + 1, total):
                    high = min(high, cells[i])
        if work.choice.has_nans and greatest == <Key>~lowest(cells):
            low = greatest
        put_keys(work, result, low, high, cells)


KERNELS["selection"] = {
    "filter uint8": <size_t>filter[uint8_t],
    "filter uint16": <size_t>filter[uint16_t],
    "filter int16": <size_t>filter[int16_t],
    "filter int32": <size_t>filter[int32_t],
    "filter float32": <size_t>filter[float],
    "filter float64": <size_t>filter[double],
}


cdef enter(str name, Key* key):
    cdef void (*typed)(const Sampling*, Key*) noexcept nogil
    typed = quantile
    register("selection", "quantile", name, <size_t>typed)
    typed = majority
    register("selection", "majority", name, <size_t>typed)
    typed = gathering
    register("selection", "gathering", name, <size_t>typed)


enter("int8", <int8_t*>NULL)
enter("int16", <int16_t*>NULL)
enter("int32", <int32_t*>NULL)
enter("int64", <int64_t*>NULL)
