"""Kernels that reduce each row of sources[0] to one number of the target, or search it.

A row has `taps` elements, and nothing past them is read. For `interleaved` they are pixels of
`size` channels, and the target gets one of those.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from acl_ops._backends.cpu.kernels.calls cimport Rows, copy_work, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport fetch_after
from acl_ops._backends.cpu.kernels.reductions cimport (
    Lane, Max, Min, NanMax, NanMin, Reducer, Sum, join, join3
)
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Mask, Vec, any_of, bfloat16, bits_as, first_lane, first_lanes, float16, lanes,
    load, load_as, multiply_add, paired_squares, paired_sums, read, second_part, select, splat,
    store, write
)
from acl_ops._backends.cpu.records.constants cimport LINE_OF_TOTALS, WIDEST_VECTOR, Kernel

include "registry.pxi"


cdef enum:
    # Independent totals, which hide the time that an addition takes.
    UNROLL = 4
    # A float total takes so many vectors in turn. Halving keeps the error logarithmic in the rest.
    MOST_IN_TURN = 128
    # So many pairs of bytes add up within 16 bits.
    MOST_PAIRS = 128
    # Of the narrowest vectors.
    LINE_VECTORS = LINE_OF_TOTALS >> 4


cdef inline Lane across_lanes(Reducer* how, Lane* lane, Vec[Lane] v) noexcept nogil:
    cdef Py_ssize_t halving
    for halving in range(1, 7):
        if VECTOR_BYTES >> halving >= <Py_ssize_t>sizeof(Lane):
            v = join(how, lane, v, second_part(v, VECTOR_BYTES >> halving))
    return first_lane(v)


cdef Vec[Lane] many_vectors(Reducer* how, Lane* source, Py_ssize_t vectors) noexcept nogil:
    """Of at least UNROLL."""
    cdef Py_ssize_t full = lanes(source), half = (vectors >> 1) & -2 * UNROLL, k
    cdef Vec[Lane] totals[UNROLL]
    if Reducer is Sum and (Lane is float or Lane is double) and vectors > MOST_IN_TURN:
        totals[0] = many_vectors(how, source, half)
        return totals[0] + many_vectors(how, source + half * full, vectors - half)
    for k in range(UNROLL):
        totals[k] = load(source + k * full)
    source, vectors = source + UNROLL * full, vectors - UNROLL
    while vectors >= 2 * UNROLL:
        for k in range(UNROLL):
            fetch_after(source, 2 * VECTOR_BYTES)
            totals[k] = join3(how, source, load(source), load(source + full), totals[k])
            source += 2 * full
        vectors -= 2 * UNROLL
    for k in range(vectors):
        totals[0] = join(how, source, totals[0], load(source + k * full))
    return join3(how, source, totals[0], totals[1], join(how, source, totals[2], totals[3]))


cdef void whole(const Kernel* kernel, const Rows* given, Reducer* how, Lane* lane) noexcept nogil:
    cdef Rows work
    copy_work(&work, given, 1, 1)
    cdef Py_ssize_t full = lanes(lane), vectors = (work.taps - 1) // full, row, i
    cdef Py_ssize_t rest = work.taps - vectors * full
    cdef Vec[Lane] identity = load(<Lane*>kernel.constants.whole.identity), total
    # The last vector overlaps the one before, if there is one.
    cdef Mask[Lane] inside = first_lanes(lane, rest), counted = first_lanes(lane, full - rest)
    cdef Lane* source
    for row in range(work.rows):
        source = <Lane*>row_at(work.sources[0], 0, row)
        if vectors:
            total = select(counted, identity, load(source + work.taps - full))
        else:
            total = select(inside, load_as(lane, source, rest), identity)
        # Short rows overlap with each other in time, which spares them the unrolling.
        if vectors >= 4 * UNROLL:
            total = join(how, lane, total, many_vectors(how, source, vectors))
        else:
            for i in range(vectors):
                total = join(how, lane, total, load(source + i * full))
        write(<Lane*>row_at(work.targets[0], 0, row), across_lanes(how, lane, total))


cdef inline void join_into(
    Reducer* how, Lane* totals, Lane* source, Py_ssize_t count, Vec[Lane] identity
) noexcept nogil:
    cdef Py_ssize_t full = lanes(source), at = 0
    cdef Vec[Lane] rest
    while at + full <= count:
        fetch_after(source + at, VECTOR_BYTES)
        store(totals + at, join(how, source, load(totals + at), load(source + at)))
        at += full
    if at < count:
        rest = load_as(source, source + at, count - at)
        rest = select(first_lanes(source, count - at), rest, identity)
        store(totals + at, join(how, source, load(totals + at), rest))


cdef void join_lines(
    Reducer* how, Lane* totals, Lane* source, Py_ssize_t count, Py_ssize_t width, Lane* identity
) noexcept nogil:
    """Sets `width` totals, and spoils the rest of their last vector."""
    cdef Py_ssize_t full = lanes(source), half = count // width // 2 * width, at
    cdef Py_ssize_t whole_vectors = (width + full - 1) // full * full
    cdef Vec[Lane] nothing = load(identity)
    cdef Vec[Lane] later[LINE_VECTORS]
    cdef bint is_long = count > MOST_IN_TURN // UNROLL * width
    if Reducer is Sum and (Lane is float or Lane is double) and is_long:
        join_lines(how, totals, source, half, width, identity)
        join_lines(how, <Lane*><void*>later, source + half, count - half, width, identity)
        join_into(how, totals, <Lane*><void*>later, whole_vectors, nothing)
        return
    for at in range(whole_vectors // full):
        store(totals + at * full, nothing)
    while count > 0:
        join_into(
            how, totals, source, whole_vectors if count >= whole_vectors else min(count, width),
            nothing
        )
        source, count = source + width, count - width


cdef void interleaved(
    const Kernel* kernel, const Rows* work, Reducer* how, Lane* lane
) noexcept nogil:
    """Reads each row once in order, as lines of 2**n pixels, and then halves the line of totals."""
    cdef Vec[Lane] vectors[LINE_VECTORS]
    cdef Lane* totals = <Lane*><void*>vectors
    cdef Lane* identity = <Lane*>kernel.constants.interleaved.identity
    cdef Py_ssize_t row, width = work.size, left
    while 2 * width * <Py_ssize_t>sizeof(Lane) <= LINE_OF_TOTALS and 8 * width <= work.taps:
        width *= 2
    for row in range(work.rows):
        join_lines(how, totals, <Lane*>row_at(work.sources[0], 0, row), work.taps, width, identity)
        left = width
        while left > work.size:
            left //= 2
            join_into(how, totals, totals + left, left, load(identity))
        memcpy(row_at(work.targets[0], 0, row), totals, work.size * sizeof(Lane))


ctypedef fused Narrow:
    uint8_t
    int8_t
    uint16_t
    int16_t


cdef inline Vec[int32_t] word_sums(Narrow* source, Py_ssize_t vectors) noexcept nogil:
    """Of up to MOST_PAIRS vectors. Neighbours are added where they lie, with no shuffle."""
    cdef Vec[uint16_t] pairs = splat(<uint16_t>0), unsigned_bytes
    cdef Vec[int16_t] signed_pairs = splat(<int16_t>0), signed_bytes
    cdef Vec[int32_t] words = splat(<int32_t>0)
    cdef Py_ssize_t i
    for i in range(vectors):
        fetch_after(source + i * lanes(source), VECTOR_BYTES)
        if Narrow is uint8_t:
            unsigned_bytes = load(<uint16_t*>(source + i * lanes(source)))
            pairs = pairs + ((unsigned_bytes & <uint16_t>0xFF) + (unsigned_bytes >> 8))
        elif Narrow is int8_t:
            signed_bytes = load(<int16_t*>(source + i * lanes(source)))
            signed_pairs = signed_pairs + (((signed_bytes << 8) >> 8) + (signed_bytes >> 8))
        else:
            words = words + paired_sums(
                load(<int16_t*>source + i * lanes(source)), Narrow is int16_t
            )
    if Narrow is uint8_t:
        return paired_sums(bits_as(<int16_t*>NULL, pairs), False)
    elif Narrow is int8_t:
        return paired_sums(signed_pairs, True)
    else:
        return words


cdef inline Vec[int32_t] square_sums(Narrow* source, Py_ssize_t vectors) noexcept nogil:
    """The same of the squares, for bytes."""
    cdef Vec[int32_t] words = splat(<int32_t>0)
    cdef Vec[int16_t] pairs, even, odd
    cdef Py_ssize_t i
    for i in range(vectors):
        fetch_after(source + i * lanes(source), VECTOR_BYTES)
        pairs = load(<int16_t*>(source + i * lanes(source)))
        if Narrow is uint8_t:
            even = pairs & <int16_t>0xFF
            odd = bits_as(<int16_t*>NULL, bits_as(<uint16_t*>NULL, pairs) >> 8)
        else:
            even, odd = (pairs << 8) >> 8, pairs >> 8
        words = words + (paired_squares(even) + paired_squares(odd))
    return words


cdef inline int32_t sum_of(bint squares, Narrow* source, Py_ssize_t vectors) noexcept nogil:
    cdef Vec[int32_t] words
    words = square_sums(source, vectors) if squares else word_sums(source, vectors)
    return across_lanes(<Sum*>NULL, <int32_t*>NULL, words)


cdef inline void sum_exactly(bint squares, const Rows* work, Narrow* source) noexcept nogil:
    """As int64."""
    cdef Py_ssize_t full = lanes(source), row, left, count
    cdef Narrow rest[WIDEST_VECTOR]
    cdef int64_t total
    for row in range(work.rows):
        source, left, total = <Narrow*>row_at(work.sources[0], 0, row), work.taps, 0
        while left >= full:
            count = min(left // full, <Py_ssize_t>MOST_PAIRS)
            total += sum_of(squares, source, count)
            source, left = source + count * full, left - count * full
        if left:
            store(&rest[0], load_as(source, source, left))
            total += sum_of(squares, &rest[0], 1)
        write(<int64_t*>row_at(work.targets[0], 0, row), total)


cdef void widening(const Kernel* kernel, const Rows* work, Narrow* source) noexcept nogil:
    sum_exactly(False, work, source)


cdef void squaring(const Kernel* kernel, const Rows* work, Narrow* source) noexcept nogil:
    sum_exactly(True, work, source)


ctypedef fused Word:
    uint32_t
    int32_t


cdef void widening_words(const Kernel* kernel, const Rows* work, Word* source) noexcept nogil:
    cdef int64_t* lane = NULL
    cdef Py_ssize_t full = lanes(lane), row, left
    cdef Vec[int64_t] total
    for row in range(work.rows):
        source, left, total = <Word*>row_at(work.sources[0], 0, row), work.taps, splat(<int64_t>0)
        while left >= 2 * full:
            fetch_after(source, VECTOR_BYTES)
            total = total + (load_as(lane, source, full) + load_as(lane, source + full, full))
            source, left = source + 2 * full, left - 2 * full
        while left > 0:
            total = total + load_as(lane, source, min(left, full))
            source, left = source + full, left - full
        write(<int64_t*>row_at(work.targets[0], 0, row), across_lanes(<Sum*>NULL, lane, total))


ctypedef fused Short:
    uint16_t
    int16_t
    float16
    bfloat16
    float


cdef Vec[float] terms_of(Short* source, Py_ssize_t count, bint squares) noexcept nogil:
    cdef float* lane = NULL
    cdef Py_ssize_t full = lanes(lane), half = (count >> 1) & -UNROLL * full, k
    cdef Vec[float] totals[UNROLL]
    cdef Vec[float] term, one = splat(<float>1)
    if count > MOST_IN_TURN * full:
        term = terms_of(source, half, squares)
        return term + terms_of(source + half, count - half, squares)
    for k in range(UNROLL):
        totals[k] = splat(<float>0)
    while count >= UNROLL * full:
        fetch_after(source, UNROLL * full * sizeof(Short))
        for k in range(UNROLL):
            term = load_as(lane, source + k * full, full)
            totals[k] = multiply_add(term, term if squares else one, totals[k])
        source, count = source + UNROLL * full, count - UNROLL * full
    while count > 0:
        term = load_as(lane, source, min(count, full))
        totals[0] = multiply_add(term, term if squares else one, totals[0])
        source, count = source + full, count - full
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef void terms(const Kernel* kernel, const Rows* work, Short* source) noexcept nogil:
    """Sums of the values or their squares, as float32."""
    cdef Py_ssize_t row
    cdef Vec[float] total
    cdef float* target
    for row in range(work.rows):
        source = <Short*>row_at(work.sources[0], 0, row)
        total = terms_of(source, work.taps, kernel.constants.terms.power == 2)
        target = <float*>row_at(work.targets[0], 0, row)
        write(target, across_lanes(<Sum*>NULL, target, total))


cdef inline Mask[Lane] is_sought(Lane* lane, Vec[Lane] cells, Lane value) noexcept nogil:
    return cells == value if value == value else cells != cells


cdef void find(const Kernel* kernel, const Rows* work, Lane* lane) noexcept nogil:
    """The place, as int64, of the first element that is the row's number in sources[1]."""
    cdef Py_ssize_t full = lanes(lane), row, at
    cdef Lane* source
    cdef Lane value, cell
    for row in range(work.rows):
        source, at = <Lane*>row_at(work.sources[0], 0, row), 0
        value = read(<Lane*>row_at(work.sources[1], 0, row))
        while at + full <= work.taps and not any_of(is_sought(lane, load(source + at), value)):
            at += full
        while at + 1 < work.taps:
            cell = read(source + at)
            if cell == value or (cell != cell and value != value):
                break
            at += 1
        write(<int64_t*>row_at(work.targets[0], 0, row), <int64_t>at)


KERNELS["whole"] = {
    "widening uint8": <size_t>widening[uint8_t],
    "widening int8": <size_t>widening[int8_t],
    "widening uint16": <size_t>widening[uint16_t],
    "widening int16": <size_t>widening[int16_t],
    "widening uint32": <size_t>widening_words[uint32_t],
    "widening int32": <size_t>widening_words[int32_t],
    "squaring uint8": <size_t>squaring[uint8_t],
    "squaring int8": <size_t>squaring[int8_t],
    "terms uint16": <size_t>terms[uint16_t],
    "terms int16": <size_t>terms[int16_t],
    "terms float16": <size_t>terms[float16],
    "terms bfloat16": <size_t>terms[bfloat16],
    "terms float32": <size_t>terms[float],
}


cdef enter(str name, Reducer* how, Lane* lane):
    cdef void (*typed)(const Kernel*, const Rows*, Reducer*, Lane*) noexcept nogil
    typed = whole
    register("whole", "whole", name, <size_t>typed)
    typed = interleaved
    register("whole", "interleaved", name, <size_t>typed)


cdef enter_lane(str name, Lane* lane):
    cdef void (*typed)(const Kernel*, const Rows*, Lane*) noexcept nogil
    typed = find
    register("whole", "find", name, <size_t>typed)
    enter("max " + name, <Max*>NULL, lane)
    enter("min " + name, <Min*>NULL, lane)
    if Lane is float or Lane is double:
        enter("nanmax " + name, <NanMax*>NULL, lane)
        enter("nanmin " + name, <NanMin*>NULL, lane)
    if Lane is float or Lane is double or Lane is int64_t:
        enter("sum " + name, <Sum*>NULL, lane)


include "every_lane.pxi"
