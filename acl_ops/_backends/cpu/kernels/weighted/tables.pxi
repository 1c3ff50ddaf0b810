"""Sums, extremes and copies whose cells depend on the result's position."""

from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from acl_ops._backends.cpu.kernels.calls cimport row_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bfloat16, evens, first_lane, float16, lanes, load, load_as, odds,
    second_part, splat, store_as, store_bytes, write
)
from acl_ops._backends.cpu.kernels.weighing cimport RowSum, TabledRows
from acl_ops._backends.cpu.records.constants cimport STRIP_VECTORS, TERMS_IN_TURN, WIDEST_VECTOR

ctypedef fused Cell:
    uint8_t
    int8_t
    uint16_t
    int16_t
    float16
    bfloat16

# What a copy shuffles. Its weights are masks.
ctypedef fused Unit:
    uint8_t
    uint32_t

ctypedef fused Summed:
    uint8_t
    int8_t
    uint16_t
    int16_t
    float16
    bfloat16
    float
    double


cdef extern from "simd/packs.h" namespace "simd" nogil:
    const Py_ssize_t PACK_BYTES
    const Py_ssize_t SPAN_BYTES "SPAN_BYTES"
    Vec[T] load_pack[T](const T* source)
    Vec[T] load_packs[T](const T* source, const void* offsets)
    Vec[T] load_spans[T](const T* source, const void* offsets, Vec[uint8_t] table)
    void store_pack[T](T* target, Vec[T] v)


cdef enum:
    # About so many rows share the tables of each load. Hardware does not fetch ahead in more.
    ROWS_AT_ONCE = 12
    # The tables of so many loads fit in registers. Cubic interpolation has that many.
    LOADS_AT_ONCE = 4
    # So many rows share a pixel's terms, and their addresses stay in registers.
    PIXEL_ROWS = 4
    # So many pixels are copied in each turn of a loop, since a turn costs about as much as a copy.
    PIXELS_AT_ONCE = 4


cdef inline void join_vectors(
    int count, const RowSum* work, Py_ssize_t at, Py_ssize_t stored, Taken* taken, Summed* cells,
    Real* target
) noexcept nogil:
    cdef Py_ssize_t full = lanes(target), tap
    cdef Vec[Real] sums[STRIP_VECTORS]
    cdef Vec[Real] weight
    cdef int i
    for i in range(count):
        sums[i] = nothing(taken, target)
    for tap in range(work.count):
        weight, cells = splat((<Real*>work.weights)[tap]), <Summed*>work.rows[tap] + at
        for i in range(count):
            sums[i] = with_term(
                taken, target, sums[i], weight, load_as(target, cells + i * full, stored)
            )
    for i in range(count):
        store_as(target + at + i * full, sums[i], stored)


cdef inline void join_rows(
    const RowSum* work, Taken* taken, Summed* cells, Real* target
) noexcept nogil:
    """The target may be the first row."""
    cdef Py_ssize_t full = lanes(target), length = work.length, at = 0
    target = <Real*>work.target
    while at + STRIP_VECTORS * full <= length:
        join_vectors(STRIP_VECTORS, work, at, full, taken, cells, target)
        at += STRIP_VECTORS * full
    while at + full <= length:
        join_vectors(1, work, at, full, taken, cells, target)
        at += full
    if full <= at < length and work.target != work.rows[0]:
        join_vectors(1, work, length - full, full, taken, cells, target)
    elif at < length:
        join_vectors(1, work, at, length - at, taken, cells, target)


cdef void sum_as_floats(const RowSum* work, Cell* cells) noexcept nogil:
    join_rows(work, <Total*>NULL, cells, <float*>NULL)


cdef void join_lanes(const RowSum* work, Taken* taken, Real* lane) noexcept nogil:
    join_rows(work, taken, lane, lane)


cdef inline void join_loads(
    int loads, bint is_first, Py_ssize_t count, const TabledRows* work, Py_ssize_t first,
    Py_ssize_t at, Taken* taken, Real* lane
) noexcept nogil:
    """Add some loads to so many results from `at` on, in all rows. They stay in registers."""
    cdef Py_ssize_t spans = VECTOR_BYTES // SPAN_BYTES, i, _row
    cdef Py_ssize_t offsets[WIDEST_VECTOR]
    cdef Vec[Real] weights[LOADS_AT_ONCE]
    cdef Vec[uint8_t] tables[LOADS_AT_ONCE]
    cdef Vec[Real] made
    cdef char* source = work.source.data
    cdef char* target = work.target.data + at * sizeof(Real)
    for i in range(loads * spans):
        offsets[i] = work.offsets[first * spans + i]
    for i in range(loads):
        weights[i] = load(<Real*>(work.weights + (first + i) * VECTOR_BYTES))
        tables[i] = load(<uint8_t*>work.shuffles + (first + i) * VECTOR_BYTES)
    for _row in range(work.rows):
        made = nothing(taken, lane) if is_first else load_as(lane, <Real*>target, count)
        for i in range(loads):
            made = with_weighed_lanes(
                taken, lane, made, weights[i],
                load_spans(<Real*>source, offsets + i * spans, tables[i])
            )
        store_as(<Real*>target, made, count)
        source, target = source + work.source.row, target + work.target.row


cdef inline void shuffle_vector(
    Py_ssize_t count, const TabledRows* work, const Py_ssize_t* bounds, Py_ssize_t at,
    Taken* taken, Real* lane
) noexcept nogil:
    cdef Py_ssize_t first = bounds[0], stop = bounds[1]
    if stop - first >= LOADS_AT_ONCE:
        join_loads(LOADS_AT_ONCE, True, count, work, first, at, taken, lane)
        first += LOADS_AT_ONCE
    elif stop - first >= 2:
        join_loads(2, True, count, work, first, at, taken, lane)
        first += 2
    elif stop > first:
        join_loads(1, True, count, work, first, at, taken, lane)
        first += 1
    else:
        join_loads(0, True, count, work, first, at, taken, lane)
    while first + 2 <= stop:
        join_loads(2, False, count, work, first, at, taken, lane)
        first += 2
    if first < stop:
        join_loads(1, False, count, work, first, at, taken, lane)


cdef void shuffle(const TabledRows* given, Taken* taken, Real* lane) noexcept nogil:
    """Make a vector of results at a time, for windows that are short and lie close together."""
    cdef TabledRows work = given[0]
    cdef Py_ssize_t full = lanes(lane), row = 0, at
    cdef const Py_ssize_t* bounds
    while row < given.rows:
        work.rows = given.rows - row if given.rows - row < 3 * ROWS_AT_ONCE // 2 else ROWS_AT_ONCE
        work.source.data = row_at(given.source, 0, row)
        work.target.data = row_at(given.target, 0, row)
        at, bounds, row = 0, work.bounds, row + work.rows
        while at + full <= work.length:
            shuffle_vector(full, &work, bounds, at, taken, lane)
            at, bounds = at + full, bounds + 1
        if at < work.length:
            shuffle_vector(work.length - at, &work, bounds, at, taken, lane)


cdef inline Vec[Unit] picked(const TabledRows* work, Py_ssize_t number, Unit* row) noexcept nogil:
    """The cells that one load brings to its vector of results, and zeros."""
    cdef const Py_ssize_t* offsets = work.offsets + number * (VECTOR_BYTES // SPAN_BYTES)
    cdef Vec[uint8_t] table = load(<uint8_t*>work.shuffles + number * VECTOR_BYTES)
    cdef Vec[Unit] cells = load_spans(row, offsets, table)
    return cells & load(<Unit*>(work.weights + number * VECTOR_BYTES))


cdef inline Vec[Unit] copied(
    const TabledRows* work, const Py_ssize_t* bounds, Unit* row
) noexcept nogil:
    """A vector of results, from the loads between the first two `bounds`."""
    cdef Vec[Unit] made = picked(work, bounds[0], row)
    cdef Py_ssize_t number
    for number in range(bounds[0] + 1, bounds[1]):
        made = made | picked(work, number, row)
    return made


cdef void copy_shuffled(const TabledRows* given, Unit* row) noexcept nogil:
    """Copy the cells of one row, a vector of results at a time."""
    cdef TabledRows work = given[0]
    cdef Py_ssize_t full = lanes(row), at = 0
    cdef const Py_ssize_t* bounds = work.bounds
    cdef Unit* target = <Unit*>work.target.data
    row = <Unit*>work.source.data
    while at + full <= work.length:
        store_as(target + at, copied(&work, bounds, row), full)
        at, bounds = at + full, bounds + 1
    if at < work.length:
        store_as(target + at, copied(&work, bounds, row), work.length - at)


cdef inline void add_taps(
    int count, Py_ssize_t taps, bint is_pack, const TabledRows* work, Py_ssize_t row,
    Py_ssize_t first, Vec[Real]* sums, Taken* taken, Real* lane
) noexcept nogil:
    """Add so many terms, from the `first` on, to a pixel of so many rows."""
    cdef Vec[Real] weight, cells
    cdef Py_ssize_t tap
    cdef int i
    for tap in range(taps):
        weight = splat((<Real*>work.weights)[first + tap])
        for i in range(count):
            lane = <Real*>(row_at(work.source, 0, row + i) + work.offsets[first + tap])
            cells = load_pack(lane) if is_pack else load(lane)
            sums[i] = with_term(taken, lane, sums[i], weight, cells)


cdef inline void join_pixel(
    int count, Py_ssize_t width, const TabledRows* work, Py_ssize_t row, Py_ssize_t number,
    Taken* taken, Real* lane
) noexcept nogil:
    """Make one pixel of so many rows. `width` lanes are stored: a pack, a vector or its own."""
    cdef bint is_pack = width * <Py_ssize_t>sizeof(Real) == PACK_BYTES
    cdef Vec[Real] sums[PIXEL_ROWS]
    cdef Py_ssize_t first = work.bounds[number], taps = work.bounds[number + 1] - first
    cdef int i
    for i in range(count):
        sums[i] = nothing(taken, lane)
    # A loop would take as long as the two taps of linear interpolation.
    if taps == 2:
        add_taps(count, 2, is_pack, work, row, first, sums, taken, lane)
    else:
        add_taps(count, taps, is_pack, work, row, first, sums, taken, lane)
    for i in range(count):
        lane = <Real*>row_at(work.target, 0, row + i) + number * work.channels
        if is_pack:
            store_pack(lane, sums[i])
        else:
            store_as(lane, sums[i], width)


cdef inline void join_pixels(
    Py_ssize_t width, const TabledRows* work, Taken* taken, Real* lane
) noexcept nogil:
    """The next pixel overwrites the lanes beyond each, so only a row's last ones take care."""
    cdef Py_ssize_t pixels = work.length // work.channels, row = 0, number
    cdef Py_ssize_t early = max(pixels - (width - 1) // work.channels, 0)
    while row + PIXEL_ROWS <= work.rows:
        for number in range(early):
            join_pixel(PIXEL_ROWS, width, work, row, number, taken, lane)
        row += PIXEL_ROWS
    for row in range(work.rows):
        for number in range(early if row < work.rows // PIXEL_ROWS * PIXEL_ROWS else 0, early):
            join_pixel(1, width, work, row, number, taken, lane)
        for number in range(early, pixels):
            join_pixel(1, work.channels, work, row, number, taken, lane)


cdef void pixel(const TabledRows* given, Taken* taken, Real* lane) noexcept nogil:
    """Make a pixel at a time, whose channels fit in a vector. Its terms are lines."""
    cdef TabledRows work = given[0]
    if work.channels * <Py_ssize_t>sizeof(Real) <= PACK_BYTES:
        join_pixels(PACK_BYTES // sizeof(Real), &work, taken, lane)
    else:
        join_pixels(lanes(lane), &work, taken, lane)


cdef inline void move_pixels(Py_ssize_t moved, const TabledRows* work) noexcept nogil:
    """Each move of so many bytes, a constant, may overwrite the start of the next pixel."""
    cdef const Py_ssize_t* offset = work.offsets + work.bounds[0]
    cdef Py_ssize_t at = 0, size = work.channels, length = work.length, i
    cdef uint8_t* source = <uint8_t*>work.source.data
    cdef uint8_t* target = <uint8_t*>work.target.data
    while at + (PIXELS_AT_ONCE - 1) * size + moved <= length:
        for i in range(PIXELS_AT_ONCE):
            memcpy(target + at + i * size, source + offset[i], moved)
        at, offset = at + PIXELS_AT_ONCE * size, offset + <int>PIXELS_AT_ONCE
    while at + moved <= length:
        memcpy(target + at, source + offset[0], moved)
        at, offset = at + size, offset + 1
    while at < length:
        store_bytes(target + at, load(source + offset[0]), size)
        at, offset = at + size, offset + 1


cdef void copy_pixels(const TabledRows* work) noexcept nogil:
    """Copy the pixels of one row, whose bytes fit in a vector. Each has one term."""
    if work.channels <= 4:
        move_pixels(4, work)
    elif work.channels <= 8:
        move_pixels(8, work)
    elif work.channels <= PACK_BYTES:
        move_pixels(PACK_BYTES, work)
    else:
        move_pixels(VECTOR_BYTES, work)


cdef inline Vec[Real] of_pairs(Taken* taken, Real* lane, Vec[Real] a, Vec[Real] b) noexcept nogil:
    """Join each two neighbours. Those of `a` and then those of `b` stay within their pack."""
    return joined(taken, lane, evens(a, b), odds(a, b))


cdef inline void join_packs(
    bint is_first, Py_ssize_t count, const TabledRows* work, Py_ssize_t term, Py_ssize_t at,
    Taken* taken, Real* lane
) noexcept nogil:
    """Add a term to so many results from `at` on, in all rows. It stays in registers meanwhile."""
    cdef Py_ssize_t full = lanes(lane), taps = PACK_BYTES // sizeof(Real), row, i
    cdef Py_ssize_t offsets[WIDEST_VECTOR]
    cdef Vec[Real] weights[4]
    cdef Vec[Real] parts[4]
    cdef Vec[Real] made
    for i in range(full):
        offsets[i] = work.offsets[term * full + i]
    for i in range(taps):
        weights[i] = load(<Real*>work.weights + (term * taps + i) * full)
    for row in range(work.rows):
        for i in range(taps):
            made = load_packs(<Real*>row_at(work.source, 0, row), offsets + i * (full // taps))
            parts[i] = with_weighed_lanes(taken, lane, nothing(taken, lane), weights[i], made)
        made = of_pairs(taken, lane, parts[0], parts[1])
        if Real is float:
            made = of_pairs(taken, lane, made, of_pairs(taken, lane, parts[2], parts[3]))
        lane = <Real*>row_at(work.target, 0, row) + at
        if not is_first:
            made = joined(taken, lane, load_as(lane, lane, count), made)
        store_as(lane, made, count)


cdef void packs(const TabledRows* given, Taken* taken, Real* lane) noexcept nogil:
    """Make a vector of grey results at a time, each from packs of its neighbouring taps."""
    cdef TabledRows work = given[0]
    cdef Py_ssize_t full = lanes(lane), at = 0, term
    cdef const Py_ssize_t* bounds = work.bounds
    while at + full <= work.length:
        join_packs(True, full, &work, bounds[0], at, taken, lane)
        for term in range(bounds[0] + 1, bounds[1]):
            join_packs(False, full, &work, term, at, taken, lane)
        at, bounds = at + full, bounds + 1
    if at < work.length:
        for term in range(bounds[0], bounds[1]):
            join_packs(term == bounds[0], work.length - at, &work, term, at, taken, lane)


cdef Vec[Real] of_loads(
    const TabledRows* work, const char* source, Py_ssize_t first, Py_ssize_t stop, Taken* taken,
    Real* lane
) noexcept nogil:
    """Join some loads, lane by lane. A long sum is that of its halves."""
    cdef Vec[Real] sums = nothing(taken, lane), weights, cells
    cdef Py_ssize_t number = (first + stop) // 2
    if stop - first > TERMS_IN_TURN:
        sums = of_loads(work, source, first, number, taken, lane)
        return joined(taken, lane, sums, of_loads(work, source, number, stop, taken, lane))
    for number in range(first, stop):
        weights = load(<Real*>(work.weights + number * VECTOR_BYTES))
        cells = load(<Real*>(source + work.offsets[number]))
        sums = with_weighed_lanes(taken, lane, sums, weights, cells)
    return sums


cdef void dot(const TabledRows* work, Taken* taken, Real* target) noexcept nogil:
    """Make one result at a time, with vectors along its long window."""
    cdef Py_ssize_t row, at
    cdef Vec[Real] sums
    cdef char* source
    cdef int halving
    for row in range(work.rows):
        source, target = row_at(work.source, 0, row), <Real*>row_at(work.target, 0, row)
        for at in range(work.length):
            sums = of_loads(work, source, work.bounds[at], work.bounds[at + 1], taken, target)
            for halving in range(1, 5):
                if VECTOR_BYTES >> halving >= <Py_ssize_t>sizeof(Real):
                    sums = joined(taken, target, sums, second_part(sums, VECTOR_BYTES >> halving))
            write(target + at, first_lane(sums))


KERNELS["tables"] = {
    "rows sum uint8 float32": <size_t>sum_as_floats[uint8_t],
    "rows sum int8 float32": <size_t>sum_as_floats[int8_t],
    "rows sum uint16 float32": <size_t>sum_as_floats[uint16_t],
    "rows sum int16 float32": <size_t>sum_as_floats[int16_t],
    "rows sum float16 float32": <size_t>sum_as_floats[float16],
    "rows sum bfloat16 float32": <size_t>sum_as_floats[bfloat16],
    "shuffle uint8": <size_t>copy_shuffled[uint8_t],
    "shuffle uint32": <size_t>copy_shuffled[uint32_t],
    "pixel uint8": <size_t>&copy_pixels,
}


cdef enter_tabled(str statistic, str dtype, Taken* taken, Real* lane):
    cdef void (*of_rows)(const RowSum*, Taken*, Real*) noexcept nogil
    cdef void (*along)(const TabledRows*, Taken*, Real*) noexcept nogil
    of_rows = join_lanes
    register("tables", "rows", f"{statistic} {dtype} {dtype}", <size_t>of_rows)
    along = shuffle
    register("tables", "shuffle", f"{statistic} {dtype}", <size_t>along)
    along = pixel
    register("tables", "pixel", f"{statistic} {dtype}", <size_t>along)
    along = packs
    register("tables", "packs", f"{statistic} {dtype}", <size_t>along)
    along = dot
    register("tables", "dot", f"{statistic} {dtype}", <size_t>along)


enter_tabled("sum", "float32", <Total*>NULL, <float*>NULL)
enter_tabled("sum", "float64", <Total*>NULL, <double*>NULL)
enter_tabled("max", "float32", <Greatest*>NULL, <float*>NULL)
enter_tabled("max", "float64", <Greatest*>NULL, <double*>NULL)
enter_tabled("min", "float32", <Least*>NULL, <float*>NULL)
enter_tabled("min", "float64", <Least*>NULL, <double*>NULL)
