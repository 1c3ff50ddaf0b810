"""Kernels that bring a row into the form that others work on, or out of it."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bfloat16, bits_as, boolean, byte_pair, float16, lanes, load, load_as,
    or_zero, ordered, permute, read, splat, store, store_as, unordered, write
)
from acl_ops._backends.cpu.records.constants cimport GatherConstants, Kernel, TermConstants

ctypedef fused Source:
    boolean
    byte_pair
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t
    float16
    bfloat16
    float
    double

ctypedef fused Wide:
    uint8_t
    int16_t
    int32_t
    int64_t
    float
    double

ctypedef fused Narrow:
    uint8_t
    uint16_t
    uint32_t
    float16
    bfloat16
    float

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef void widen(const Kernel* kernel, const Row* row, Source* source, Wide* target) noexcept nogil:
    cdef Py_ssize_t left = row.length, full = lanes(target), v
    source, target = <Source*>row.sources[0], <Wide*>row.targets[0]
    while left >= 4 * full:
        prefetch(<char*>source + FETCH_DISTANCE)
        for v in range(4):
            store(target + v * full, load_as(target, source + v * full, full))
        source, target, left = source + 4 * full, target + 4 * full, left - 4 * full
    while left >= full:
        store(target, load_as(target, source, full))
        source, target, left = source + full, target + full, left - full
    if left:
        store_as(target, load_as(target, source, left), left)


cdef void narrow(const Kernel* kernel, const Row* row, Wide* source, Narrow* target) noexcept nogil:
    cdef Py_ssize_t left = row.length, full = lanes(source)
    source, target = <Wide*>row.sources[0], <Narrow*>row.targets[0]
    while left >= full:
        store_as(target, load(source), full)
        source, target, left = source + full, target + full, left - full
    if left:
        store_as(target, load_as(source, source, left), left)


cdef inline Vec[Real] term_of(
    Real* source, Py_ssize_t count, int power, bint omit_nan
) noexcept nogil:
    cdef Vec[Real] value = load_as(source, source, count), term = value
    if power == 0:
        term = splat(<Real>1)
    elif power == 2:
        term = value * value
    return or_zero(value == value, term) if omit_nan else term


cdef inline void term_row(const Row* row, Real* source, int power, bint omit_nan) noexcept nogil:
    cdef Py_ssize_t left = row.length, full = lanes(source)
    cdef Real* target = <Real*>row.targets[0]
    source = <Real*>row.sources[0]
    while left >= full:
        store(target, term_of(source, full, power, omit_nan))
        source, target, left = source + full, target + full, left - full
    if left:
        store_as(target, term_of(source, left, power, omit_nan), left)


cdef void term(const Kernel* kernel, const Row* row, Real* source) noexcept nogil:
    """Each value to a power. Literal powers keep that choice out of the loop."""
    cdef TermConstants asked = kernel.constants.term
    if asked.power == 0:
        term_row(row, source, 0, asked.omit_nan)
    elif asked.power == 1:
        term_row(row, source, 1, asked.omit_nan)
    else:
        term_row(row, source, 2, asked.omit_nan)


cdef inline Vec[int16_t] reordered(
    int16_t* source, Py_ssize_t count, int16_t turn, bint back
) noexcept nogil:
    cdef Vec[int16_t] bits = load_as(source, source, count)
    return unordered(bits, turn) if back else ordered(bits, turn)


cdef inline void reorder_row(const Row* row, int16_t turn, bint back) noexcept nogil:
    cdef int16_t* source = <int16_t*>row.sources[0]
    cdef int16_t* target = <int16_t*>row.targets[0]
    cdef Py_ssize_t left = row.length, full = lanes(source)
    while left >= full:
        prefetch(<char*>(target if back else source) + FETCH_DISTANCE)
        store(target, reordered(source, full, turn, back))
        source, target, left = source + full, target + full, left - full
    if left:
        store_as(target, reordered(source, left, turn, back), left)


cdef void order(const Kernel* kernel, const Row* row) noexcept nogil:
    """16-bit floats to integers in the same order, or back."""
    if kernel.constants.order.back:
        reorder_row(row, kernel.constants.order.turn, True)
    else:
        reorder_row(row, kernel.constants.order.turn, False)


cdef void gather(const Kernel* kernel, const Row* row, Word* unit) noexcept nogil:
    """Pack `length` strided pixels by whole units. A vector past the target is overwritten."""
    cdef const GatherConstants* asked = &kernel.constants.gather
    cdef Vec[uint8_t] table = load(<uint8_t*>asked.table)
    cdef Py_ssize_t group = asked.group, last = row.length - group, pixel = 0
    cdef Py_ssize_t source_step = asked.source_step, target_step = asked.target_step
    cdef char* start = row.sources[0] + asked.lowest
    cdef char* end = row.source_end
    cdef char* target = row.targets[0]
    cdef Vec[Word] cells = permute(load_before(unit, start, end), table)
    while pixel < last:
        store(<Word*>(target + pixel * target_step), cells)
        pixel += group
        if source_step:
            cells = permute(load_before(unit, start + min(pixel, last) * source_step, end), table)
    store(<Word*>(target + last * target_step), cells)


cdef inline Vec[Word] load_before(Word* unit, char* source, char* end) noexcept nogil:
    if end - source >= VECTOR_BYTES:
        return load(<Word*>source)
    return bits_as(unit, load_as(<uint8_t*>NULL, <uint8_t*>source, end - source))


# The compiler vectorises the loops below better than one lane width at a time would.

cdef void truth(const Kernel* kernel, const Row* row, Word* source) noexcept nogil:
    """1 where a word has any of some bits."""
    cdef Word bits = <Word>kernel.constants.truth.bits
    cdef uint8_t* target = <uint8_t*>row.targets[0]
    cdef Py_ssize_t i
    source = <Word*>row.sources[0]
    for i in range(row.length):
        target[i] = <Word>(read(source + i) & bits) != 0


cdef void joint_truth(const Kernel* kernel, const Row* row, Word* first) noexcept nogil:
    """`truth` of either source, or of both."""
    cdef Word bits = <Word>kernel.constants.joint_truth.bits
    cdef Word* second = <Word*>row.sources[1]
    cdef uint8_t* target = <uint8_t*>row.targets[0]
    cdef Py_ssize_t i
    first = <Word*>row.sources[0]
    if kernel.constants.joint_truth.both:
        for i in range(row.length):
            target[i] = (
                (<Word>(read(first + i) & bits) != 0) & (<Word>(read(second + i) & bits) != 0)
            )
    else:
        for i in range(row.length):
            target[i] = <Word>((read(first + i) | read(second + i)) & bits) != 0


cdef void truth_of_pairs(const Kernel* kernel, const Row* row) noexcept nogil:
    cdef uint64_t* source = <uint64_t*>row.sources[0]
    cdef uint8_t* target = <uint8_t*>row.targets[0]
    cdef Py_ssize_t i
    for i in range(row.length):
        target[i] = (read(source + 2 * i) | read(source + 2 * i + 1)) << 1 != 0


cdef void bit_field(const Kernel* kernel, const Row* row) noexcept nogil:
    """The high or the low word of each 64-bit integer."""
    cdef uint64_t* source = <uint64_t*>row.sources[0]
    cdef int64_t* target = <int64_t*>row.targets[0]
    cdef int64_t shift = kernel.constants.bit_field.shift
    cdef int64_t sign = kernel.constants.bit_field.sign_bit
    cdef Py_ssize_t i
    for i in range(row.length):
        write(target + i, (<int64_t><uint32_t>(read(source + i) >> shift) ^ sign) - sign)


KERNELS["convert"] = {
    "gather 1": <size_t>gather[uint8_t],
    "gather 4": <size_t>gather[uint32_t],
    "term float32": <size_t>term[float],
    "term float64": <size_t>term[double],
    "truth 2": <size_t>truth[uint16_t],
    "truth 4": <size_t>truth[uint32_t],
    "truth 8": <size_t>truth[uint64_t],
    "joint_truth 2": <size_t>joint_truth[uint16_t],
    "joint_truth 4": <size_t>joint_truth[uint32_t],
    "joint_truth 8": <size_t>joint_truth[uint64_t],
    "truth 16": <size_t>&truth_of_pairs,
    "order": <size_t>&order,
    "bit_field": <size_t>&bit_field,
}


cdef enter_widening(str name, Source* source, Wide* target):
    cdef void (*typed)(const Kernel*, const Row*, Source*, Wide*) noexcept nogil
    typed = widen
    register("convert", "convert", name, <size_t>typed)


cdef enter_narrowing(str name, Wide* source, Narrow* target):
    cdef void (*typed)(const Kernel*, const Row*, Wide*, Narrow*) noexcept nogil
    typed = narrow
    register("convert", "convert", name, <size_t>typed)


cdef enter_source(str name, Source* source):
    if not (Source is float16 or Source is bfloat16 or Source is float or Source is double):
        if sizeof(Source) < 2:
            enter_widening(name + " int16", source, <int16_t*>NULL)
        if sizeof(Source) < 4:
            enter_widening(name + " int32", source, <int32_t*>NULL)
        if sizeof(Source) < 8:
            enter_widening(name + " int64", source, <int64_t*>NULL)
    if Source is not float and sizeof(Source) <= 4:
        enter_widening(name + " float32", source, <float*>NULL)
    enter_widening(name + " float64", source, <double*>NULL)


enter_source("bool", <boolean*>NULL)
enter_source("uint8", <uint8_t*>NULL)
enter_source("int8", <int8_t*>NULL)
enter_source("uint16", <uint16_t*>NULL)
enter_source("int16", <int16_t*>NULL)
enter_source("uint32", <uint32_t*>NULL)
enter_source("int32", <int32_t*>NULL)
enter_source("uint64", <uint64_t*>NULL)
enter_source("int64", <int64_t*>NULL)
enter_source("float16", <float16*>NULL)
enter_source("bfloat16", <bfloat16*>NULL)
enter_source("float32", <float*>NULL)
enter_widening("byte_pair int16", <byte_pair*>NULL, <int16_t*>NULL)
enter_widening("byte_pair int32", <byte_pair*>NULL, <int32_t*>NULL)
enter_widening("bool uint8", <boolean*>NULL, <uint8_t*>NULL)
enter_narrowing("int16 int8", <int16_t*>NULL, <uint8_t*>NULL)
enter_narrowing("int32 int8", <int32_t*>NULL, <uint8_t*>NULL)
enter_narrowing("int32 int16", <int32_t*>NULL, <uint16_t*>NULL)
enter_narrowing("int64 int8", <int64_t*>NULL, <uint8_t*>NULL)
enter_narrowing("int64 int16", <int64_t*>NULL, <uint16_t*>NULL)
enter_narrowing("int64 int32", <int64_t*>NULL, <uint32_t*>NULL)
enter_narrowing("float32 float16", <float*>NULL, <float16*>NULL)
enter_narrowing("float32 bfloat16", <float*>NULL, <bfloat16*>NULL)
enter_narrowing("float64 float32", <double*>NULL, <float*>NULL)
