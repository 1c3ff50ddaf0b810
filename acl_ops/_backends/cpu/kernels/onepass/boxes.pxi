"""Small windows, from the input's memory to the result's. Each kernel makes a Band."""

from libc.stdint cimport uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Band, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch_lines
from acl_ops._backends.cpu.kernels.recipes cimport (
    MaxBfloat16, MaxFloat16, MaxFloat32, MaxFloat64, MaxInt16, MaxInt32, MaxInt8, MaxUint16,
    MaxUint8, MinBfloat16, MinFloat16, MinFloat32, MinFloat64, MinInt16, MinInt32, MinInt8,
    MinUint16, MinUint8, Recipe, SumBfloat16, SumFloat16, SumFloat32, SumFloat64, SumUint16,
    SumUint8, blend, cells_before, cells_between, cells_in_vector, even_cells, joined, joined3,
    odd_cells, picked_cells, put, source_size, take, target_size
)
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, evens, in_order, lanes, load, misalignment_for, odds, permute, store,
    store_as
)
from acl_ops._backends.cpu.records.constants cimport MOST_FLAT_TAPS


cdef inline void put_spilling(
    Recipe* how, char* target, char* end, Vec[uint8_t] cells, double divisor
) noexcept nogil:
    """Lanes that are no results land on later ones, which have yet to be made."""
    if target + cells_in_vector(how) * target_size(how) <= end:
        put(how, target, cells, cells_in_vector(how), divisor)
    else:
        put(how, target, cells, (end - target) // target_size(how), divisor)


cdef inline char* source_row(const Band* band, Py_ssize_t plane, Py_ssize_t row) noexcept nogil:
    return row_at(band.source, plane, row) if band.top <= row < band.bottom else band.filler_row


# ---- Stride 2


cdef inline Vec[uint8_t] down_at(
    Recipe* how, int taps, char** rows, Py_ssize_t cell
) noexcept nogil:
    cdef Py_ssize_t at = cell * source_size(how)
    if taps == 2:
        return joined(how, take(how, rows[0] + at), take(how, rows[1] + at))
    return joined3(how, take(how, rows[0] + at), take(how, rows[1] + at), take(how, rows[2] + at))


cdef inline Vec[uint8_t] halved(
    Recipe* how, int taps, Vec[uint8_t] a, Vec[uint8_t] b, Vec[uint8_t] carry
) noexcept nogil:
    """A third tap is the odd cell before. `carry` ends in the cell before `a`."""
    cdef Vec[uint8_t] even = even_cells(how, a, b), odd = odd_cells(how, a, b)
    if taps == 2:
        return in_order(joined(how, even, odd))
    odd = in_order(odd)
    return joined3(how, cells_before(how, carry, odd), in_order(even), odd)


cdef inline void halve(Recipe* how, int taps, const Band* given) noexcept nogil:
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef Py_ssize_t full = cells_in_vector(how), last = (band.length - 1) // full * full
    # Without padding, windows of three are those with it, one cell on.
    cdef Py_ssize_t skip = taps == 3 and not band.left, plane, row, at, tap
    cdef Py_ssize_t rest = band.width - skip - 2 * last
    cdef Vec[uint8_t] filler = load(band.filler), a, b, carry
    cdef Vec[uint8_t] in_a = cells_between(how, 0, rest), in_b = cells_between(how, 0, rest - full)
    cdef char* target = band.target.data
    cdef char* end = row_at(band.target, band.planes - 1, band.rows)
    cdef char* rows[3]
    for plane in range(band.planes):
        for row in range(band.rows):
            for tap in range(taps):
                rows[tap] = source_row(&band, plane, 2 * row + tap) + skip * source_size(how)
            carry, at = down_at(how, taps, rows, -full) if skip else filler, 0
            while at < last:
                fetch_lines(&reading, 4 * VECTOR_BYTES)
                fetch_lines(&writing, VECTOR_BYTES)
                a, b = down_at(how, taps, rows, 2 * at), down_at(how, taps, rows, 2 * at + full)
                a, carry = halved(how, taps, a, b, carry), b
                put(how, target + at * target_size(how), a, full, band.divisor)
                at += full
            fetch_lines(&reading, 4 * VECTOR_BYTES)
            fetch_lines(&writing, VECTOR_BYTES)
            a, b = blend(in_a, down_at(how, taps, rows, 2 * last), filler), filler
            if rest > full:
                b = blend(in_b, down_at(how, taps, rows, 2 * last + full), filler)
            a = halved(how, taps, a, b, carry)
            put_spilling(how, target + last * target_size(how), end, a, band.divisor)
            target += band.target.row


cdef void halving(const Band* band, Recipe* how) noexcept nogil:
    """2x2 or 3x3 windows of one channel, with padding of less than a half before them."""
    if band.row_taps == 2:
        halve(how, 2, band)
    else:
        halve(how, 3, band)


ctypedef fused Unsigned:
    uint8_t
    uint16_t


cdef extern from "simd/midpoints.h" namespace "simd" nogil:
    Vec[T] mean_of_four[T](Vec[T] a, Vec[T] b, Vec[T] c, Vec[T] d)


cdef inline void round_blocks(bint is_grey, const Band* given, Unsigned* lane) noexcept nogil:
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef Py_ssize_t full = lanes(lane), pixel = band.channels, plane, row, at
    cdef Py_ssize_t step = full if is_grey else band.picks.count
    cdef Vec[uint8_t] shuffle = load(band.filler if is_grey else band.shuffles)
    cdef Unsigned* end = <Unsigned*>row_at(band.target, band.planes - 1, band.rows)
    cdef Unsigned* target
    cdef Unsigned* upper
    cdef Unsigned* lower
    cdef Vec[Unsigned] a, b, c, d
    for plane in range(band.planes):
        for row in range(band.rows):
            target, at = <Unsigned*>row_at(band.target, plane, row), 0
            upper = <Unsigned*>row_at(band.source, plane, 2 * row)
            lower = <Unsigned*>row_at(band.source, plane, 2 * row + 1)
            while at < band.length:
                fetch_lines(&reading, 4 * VECTOR_BYTES)
                fetch_lines(&writing, VECTOR_BYTES)
                a, c = load(upper + 2 * at), load(lower + 2 * at)
                if is_grey:
                    b, d = load(upper + 2 * at + full), load(lower + 2 * at + full)
                    a = in_order(mean_of_four(evens(a, b), odds(a, b), evens(c, d), odds(c, d)))
                else:
                    b, d = load(upper + 2 * at + pixel), load(lower + 2 * at + pixel)
                    a = permute(mean_of_four(a, b, c, d), shuffle)
                store_as(target + at, a, min(end - target - at, full))
                at += step


cdef void rounding(const Band* band, Unsigned* lane) noexcept nogil:
    """Means of 2x2 cells of the image. With channels, one pick and shuffle serve throughout."""
    if band.channels == 1:
        round_blocks(True, band, lane)
    else:
        round_blocks(False, band, lane)


# ---- Stride 1


cdef inline Vec[uint8_t] join_all(Recipe* how, int taps, Vec[uint8_t]* cells) noexcept nogil:
    cdef Vec[uint8_t] total = joined3(how, cells[0], cells[1], cells[2])
    return total if taps == 3 else joined3(how, cells[3], cells[4], total)


cdef inline Vec[uint8_t] along_at(
    Recipe* how, int taps, char* source, Py_ssize_t step, bint masked, Vec[uint8_t]* inside,
    Vec[uint8_t] filler
) noexcept nogil:
    cdef Vec[uint8_t] cells[5]
    cdef Py_ssize_t tap
    for tap in range(taps):
        cells[tap] = take(how, source + tap * step)
        # The middle tap is always in the image.
        if masked and tap != taps // 2:
            cells[tap] = blend(inside[tap], cells[tap], filler)
    return join_all(how, taps, cells)


cdef inline void move_down(
    Recipe* how, int taps, Vec[uint8_t]* held, Vec[uint8_t] row, char* target, double divisor
) noexcept nogil:
    cdef Py_ssize_t tap
    for tap in range(taps - 1):
        held[tap] = held[tap + 1]
    held[taps - 1] = row
    put(how, target, join_all(how, taps, held), cells_in_vector(how), divisor)


cdef inline void walk_down(
    Recipe* how, int taps, const Band* band, Py_ssize_t plane, Py_ssize_t at, bint masked,
    Vec[uint8_t]* inside, Lookahead* reading, Lookahead* writing
) noexcept nogil:
    """One column of vectors. A row's result stays in a register for all windows that hold it."""
    cdef Py_ssize_t step = band.channels * source_size(how), pitch = band.source.row
    cdef Py_ssize_t down = band.target.row, real = max(band.bottom - (taps - 1), 0), row
    cdef Py_ssize_t _turn, _row
    cdef Vec[uint8_t] filler = load(<uint8_t*>band.filler), cells
    cdef Vec[uint8_t] held[5]
    cdef char* source = row_at(band.source, plane, 0) + at * source_size(how) - band.left * step
    cdef char* target = row_at(band.target, plane, 0) + at * target_size(how)
    for row in range(taps - 1):
        held[row + 1] = filler
        if band.top <= row < band.bottom:
            held[row + 1] = along_at(how, taps, source, step, masked, inside, filler)
        source += pitch
    # Two rows a turn halve the cost of the loop, and of moving the others between registers.
    for _turn in range(real >> 1):
        fetch_lines(reading, 2 * VECTOR_BYTES)
        fetch_lines(writing, 2 * VECTOR_BYTES)
        for _row in range(2):
            cells = along_at(how, taps, source, step, masked, inside, filler)
            move_down(how, taps, held, cells, target, band.divisor)
            source, target = source + pitch, target + down
    if real & 1:
        cells = along_at(how, taps, source, step, masked, inside, filler)
        move_down(how, taps, held, cells, target, band.divisor)
        target += down
    for _turn in range(band.rows - real):
        move_down(how, taps, held, filler, target, band.divisor)
        target += down


cdef inline void slide(Recipe* how, int taps, const Band* given) noexcept nogil:
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef Py_ssize_t full = cells_in_vector(how), last = band.length - full
    cdef Py_ssize_t plane, at, following, first, tap
    cdef size_t misalignment = misalignment_for(band.target.row) & (full * target_size(how) - 1)
    cdef Vec[uint8_t] inside[5]
    for plane in range(band.planes):
        at = 0
        following = <size_t>row_at(band.target, plane, 0) & misalignment
        following = full - following // target_size(how)
        while at < band.length:
            at = min(at, last)
            first = at - band.left * band.channels
            if first < 0 or first + (taps - 1) * band.channels + full > band.width:
                for tap in range(taps):
                    inside[tap] = cells_between(how, -first, band.width - first)
                    first += band.channels
                walk_down(how, taps, &band, plane, at, True, inside, &reading, &writing)
            else:
                walk_down(how, taps, &band, plane, at, False, inside, &reading, &writing)
            at, following = band.length if at == last else following, following + full


cdef void sliding(const Band* band, Recipe* how) noexcept nogil:
    """3x3 or 5x5 windows, in rows of a vector or more. Half a window is at most two vectors."""
    if band.row_taps == 3:
        slide(how, 3, band)
    else:
        slide(how, 5, band)


# ---- Narrow planes


cdef inline Vec[uint8_t] masked_taps(
    Recipe* how, Py_ssize_t taps, char* source, Py_ssize_t step, Vec[uint8_t]* inside,
    Vec[uint8_t] filler
) noexcept nogil:
    cdef Vec[uint8_t] total = blend(inside[0], take(how, source), filler)
    cdef Py_ssize_t tap
    for tap in range(2, taps, 2):
        source += 2 * step
        total = joined3(
            how, blend(inside[tap - 1], take(how, source - step), filler),
            blend(inside[tap], take(how, source), filler), total
        )
    if taps & 1:
        return total
    return joined(how, total, blend(inside[taps - 1], take(how, source + step), filler))


cdef inline Vec[uint8_t] lane_taps(
    Recipe* how, Py_ssize_t taps, uint8_t* source, Py_ssize_t step
) noexcept nogil:
    cdef Vec[uint8_t] total = load(source)
    cdef Py_ssize_t _pair
    for _pair in range((taps - 1) >> 1):
        source += 2 * step
        total = joined3(how, load(source - step), load(source), total)
    return total if taps & 1 else joined(how, total, load(source + step))


cdef inline void fill(const Band* band, Py_ssize_t at, Py_ssize_t stop) noexcept nogil:
    """A part of each plane of `lanes`, and up to a vector more."""
    cdef Vec[uint8_t] filler = load(<uint8_t*>band.filler)
    cdef Py_ssize_t plane
    while at < stop:
        for plane in range(band.planes):
            store(<uint8_t*>band.lanes + plane * band.lanes_pitch + at, filler)
        at += VECTOR_BYTES


cdef inline void flat_along(Recipe* how, Py_ssize_t taps, const Band* given) noexcept nogil:
    """Into `lanes`, whose rows outside the image hold the filler."""
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0]
    cdef Py_ssize_t full = cells_in_vector(how), lane = VECTOR_BYTES // full
    cdef Py_ssize_t first = band.top * band.width * lane, stop = band.bottom * band.width * lane
    cdef Py_ssize_t step = band.column_dilation * band.channels * source_size(how)
    cdef Py_ssize_t plane, tap, at = first, phase = 0, advance = full % band.width
    cdef Vec[uint8_t] filler = load(<uint8_t*>band.filler)
    cdef Vec[uint8_t] inside[MOST_FLAT_TAPS]
    cdef uint8_t* target = <uint8_t*>band.lanes
    cdef char* source = row_at(band.source, 0, band.top)
    source -= band.left * band.channels * source_size(how)
    fill(&band, 0, first)
    # All planes take the same masks at the same place.
    while at < stop:
        for tap in range(taps):
            inside[tap] = load(band.masks + phase * lane + tap * band.mask_pitch)
        for plane in range(band.planes):
            fetch_lines(&reading, VECTOR_BYTES)
            store(target + plane * band.lanes_pitch + at, masked_taps(
                how, taps, source + plane * band.source.plane, step, inside, filler
            ))
        at, source, phase = at + VECTOR_BYTES, source + full * source_size(how), phase + advance
        phase -= band.width if phase >= band.width else 0
    fill(&band, stop, band.lanes_pitch - VECTOR_BYTES)


cdef inline void flat_down(Recipe* how, Py_ssize_t taps, const Band* given) noexcept nogil:
    cdef Band band = given[0]
    cdef Lookahead writing = band.ahead[1]
    cdef Py_ssize_t full = cells_in_vector(how), lane = VECTOR_BYTES // full
    cdef Py_ssize_t step = band.row_dilation * band.width * lane, plane, number
    cdef char* end = row_at(band.target, band.planes - 1, band.rows)
    cdef uint8_t* source
    cdef char* target
    cdef char* stop
    cdef Vec[uint8_t] cells
    for plane in range(band.planes):
        source, number = <uint8_t*>band.lanes + plane * band.lanes_pitch, 0
        target, stop = row_at(band.target, plane, 0), row_at(band.target, plane, band.rows)
        if band.picks:
            while target < stop:
                cells = lane_taps(how, taps, source + band.picks[number].first * lane, step)
                cells = picked_cells(how, cells, load(band.shuffles + number * VECTOR_BYTES))
                put_spilling(how, target, end, cells, band.divisor)
                target, number = target + band.picks[number].count * target_size(how), number + 1
        while target < stop:
            fetch_lines(&writing, VECTOR_BYTES)
            put_spilling(how, target, end, lane_taps(how, taps, source, step), band.divisor)
            source, target = source + VECTOR_BYTES, target + full * target_size(how)


cdef void flat(const Band* band, Recipe* how) noexcept nogil:
    """Any windows, on planes whose rows would not fill vectors. Each gapless plane is one line."""
    if band.column_taps == 3:
        flat_along(how, 3, band)
    elif band.column_taps == 5:
        flat_along(how, 5, band)
    else:
        flat_along(how, band.column_taps, band)
    if band.row_taps == 3:
        flat_down(how, 3, band)
    elif band.row_taps == 5:
        flat_down(how, 5, band)
    else:
        flat_down(how, band.row_taps, band)


KERNELS["boxes"] = {
    "rounding uint8": <size_t>rounding[uint8_t],
    "rounding uint16": <size_t>rounding[uint16_t],
}


cdef enter(str name, Recipe* how):
    cdef void (*typed)(const Band*, Recipe*) noexcept nogil
    typed = halving
    register("boxes", "halving", name, <size_t>typed)
    typed = sliding
    register("boxes", "sliding", name, <size_t>typed)
    typed = flat
    register("boxes", "flat", name, <size_t>typed)


enter("max uint8 uint8", <MaxUint8*>NULL)
enter("max int8 int8", <MaxInt8*>NULL)
enter("max uint16 uint16", <MaxUint16*>NULL)
enter("max int16 int16", <MaxInt16*>NULL)
enter("max int32 int32", <MaxInt32*>NULL)
enter("max float16 float16", <MaxFloat16*>NULL)
enter("max bfloat16 bfloat16", <MaxBfloat16*>NULL)
enter("max float32 float32", <MaxFloat32*>NULL)
enter("max float64 float64", <MaxFloat64*>NULL)
enter("min uint8 uint8", <MinUint8*>NULL)
enter("min int8 int8", <MinInt8*>NULL)
enter("min uint16 uint16", <MinUint16*>NULL)
enter("min int16 int16", <MinInt16*>NULL)
enter("min int32 int32", <MinInt32*>NULL)
enter("min float16 float16", <MinFloat16*>NULL)
enter("min bfloat16 bfloat16", <MinBfloat16*>NULL)
enter("min float32 float32", <MinFloat32*>NULL)
enter("min float64 float64", <MinFloat64*>NULL)
enter("sum float16 float16", <SumFloat16*>NULL)
enter("sum bfloat16 bfloat16", <SumBfloat16*>NULL)
enter("sum float32 float32", <SumFloat32*>NULL)
enter("sum float64 float64", <SumFloat64*>NULL)
enter("sum uint8 float32", <SumUint8*>NULL)
enter("sum uint16 float32", <SumUint16*>NULL)
