"""Kernels that bring a row into the form that others work on, or out of it."""

from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)

from acl_ops._backends.cpu.kernels.calls cimport Kernel, Row
from acl_ops._backends.cpu.kernels.lookahead cimport DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bits_as, boolean, byte_pair, half, lanes, load, load_as, or_zero,
    permute, read, splat, store, store_as, write
)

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
    half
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
    half
    float

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef void widen(const Kernel* kernel, const Row* row, Source* source, Wide* target) noexcept nogil:
    cdef Py_ssize_t left = row.length, full = lanes(target)
    source, target = <Source*>row.sources[0], <Wide*>row.targets[0]
    while left >= full:
        prefetch(<char*>source + DISTANCE)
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


cdef inline Vec[Real] term_of(Real* source, Py_ssize_t count, const Kernel* kernel) noexcept nogil:
    cdef Vec[Real] value = load_as(source, source, count), term = value
    if kernel.integers[0] == 0:
        term = splat(<Real>1)
    elif kernel.integers[0] == 2:
        term = value * value
    return or_zero(value == value, term) if kernel.integers[1] else term


cdef void term(const Kernel* given, const Row* row, Real* source) noexcept nogil:
    """Each value to the power integers[0], which is 0, 1 or 2; if integers[1], 0 for NaN."""
    cdef Kernel kernel = given[0]
    cdef Py_ssize_t left = row.length, full = lanes(source)
    cdef Real* target = <Real*>row.targets[0]
    source = <Real*>row.sources[0]
    while left >= full:
        store(target, term_of(source, full, &kernel))
        source, target, left = source + full, target + full, left - full
    if left:
        store_as(target, term_of(source, left, &kernel), left)


cdef void gather(const Kernel* kernel, const Row* row, Word* unit) noexcept nogil:
    """Pack `length` strided pixels, integers[0] at a time, by a `table` that moves whole units.

    The steps are those of one pixel, and a group's first byte lies integers[1] from its
    first pixel. sources[1] is the array's end. A vector past the target is overwritten.
    """
    cdef Vec[uint8_t] table = load(<uint8_t*>kernel.table)
    cdef Py_ssize_t group = kernel.integers[0], last = row.length - group, pixel = 0
    cdef Py_ssize_t source_step = kernel.source_step, target_step = kernel.target_step
    cdef char* start = row.sources[0] + kernel.integers[1]
    cdef char* end = row.sources[1]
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
    """1 where a word has a bit of integers[0]."""
    cdef Word bits = <Word>kernel.integers[0]
    cdef uint8_t* target = <uint8_t*>row.targets[0]
    cdef Py_ssize_t i
    source = <Word*>row.sources[0]
    for i in range(row.length):
        target[i] = <Word>(read(source + i) & bits) != 0


cdef void joint_truth(const Kernel* kernel, const Row* row, Word* first) noexcept nogil:
    """`truth` of either source, or of both if integers[1]."""
    cdef Word bits = <Word>kernel.integers[0]
    cdef Word* second = <Word*>row.sources[1]
    cdef uint8_t* target = <uint8_t*>row.targets[0]
    cdef Py_ssize_t i
    first = <Word*>row.sources[0]
    if kernel.integers[1]:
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
    """The 32 bits from integers[0] on, sign-extended if integers[1] is their sign bit."""
    cdef uint64_t* source = <uint64_t*>row.sources[0]
    cdef int64_t* target = <int64_t*>row.targets[0]
    cdef int64_t shift = kernel.integers[0], sign = kernel.integers[1]
    cdef Py_ssize_t i
    for i in range(row.length):
        write(target + i, (<int64_t><uint32_t>(read(source + i) >> shift) ^ sign) - sign)


KERNELS = {
    "gather 1": <size_t>gather[uint8_t],
    "gather 4": <size_t>gather[uint32_t],
    "truth 16": <size_t>&truth_of_pairs,
    "bit_field": <size_t>&bit_field,
}


cdef enter_widening(str name, Source* source, Wide* target):
    cdef void (*typed)(const Kernel*, const Row*, Source*, Wide*) noexcept nogil
    typed = widen
    KERNELS["convert " + name] = <size_t>typed


cdef enter_narrowing(str name, Wide* source, Narrow* target):
    cdef void (*typed)(const Kernel*, const Row*, Wide*, Narrow*) noexcept nogil
    typed = narrow
    KERNELS["convert " + name] = <size_t>typed


cdef enter_source(str name, Source* source):
    if Source is not half and Source is not float and Source is not double:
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
enter_source("float16", <half*>NULL)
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
enter_narrowing("float32 float16", <float*>NULL, <half*>NULL)
enter_narrowing("float64 float32", <double*>NULL, <float*>NULL)
KERNELS["term float32"] = <size_t>term[float]
KERNELS["term float64"] = <size_t>term[double]
KERNELS["truth 2"] = <size_t>truth[uint16_t]
KERNELS["truth 4"] = <size_t>truth[uint32_t]
KERNELS["truth 8"] = <size_t>truth[uint64_t]
KERNELS["joint_truth 2"] = <size_t>joint_truth[uint16_t]
KERNELS["joint_truth 4"] = <size_t>joint_truth[uint32_t]
KERNELS["joint_truth 8"] = <size_t>joint_truth[uint64_t]
