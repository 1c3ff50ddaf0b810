"""The steps of a formula: arithmetic, comparisons, `where`, and the casts that staging lacks."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.reductions cimport Lane
from acl_ops._backends.cpu.kernels.vectors cimport (
    Mask, Vec, absolute, bits_as, lanes, load, load_as, maximum, minimum, read, root, select,
    store_as, write
)
from acl_ops._backends.cpu.records.constants cimport Kernel


cdef extern from "simd/truths.h" namespace "simd" nogil:
    Mask[T] load_truths[T](T* lane, const uint8_t* source, Py_ssize_t count)
    void store_truths[T](uint8_t* target, Mask[T] mask, Py_ssize_t count)


ctypedef fused Cast:
    int32_t
    int64_t
    float


cdef enum Function:
    # Of one source.
    ABS
    NEGATIVE
    SQRT
    # Of two.
    ABS_SUM
    ADD
    SUBTRACT
    DISTANCE
    MULTIPLY
    DIVIDE
    MAXIMUM
    MINIMUM
    BITWISE_AND
    BITWISE_OR
    BITWISE_XOR
    GREATER
    GREATER_EQUAL
    EQUAL
    NOT_EQUAL
    # Whether the first lies between the others, which are numbers and are included.
    WITHIN
    # The first where the third, a row of bools, is true. Elsewhere the second.
    WHERE


FUNCTIONS = {
    "abs": ABS,
    "negative": NEGATIVE,
    "sqrt": SQRT,
    "abs_sum": ABS_SUM,
    "add": ADD,
    "subtract": SUBTRACT,
    "distance": DISTANCE,
    "multiply": MULTIPLY,
    "divide": DIVIDE,
    "maximum": MAXIMUM,
    "minimum": MINIMUM,
    "bitwise_and": BITWISE_AND,
    "bitwise_or": BITWISE_OR,
    "bitwise_xor": BITWISE_XOR,
    "greater": GREATER,
    "greater_equal": GREATER_EQUAL,
    "equal": EQUAL,
    "not_equal": NOT_EQUAL,
    "within": WITHIN,
    "where": WHERE,
}


cdef inline Vec[Lane] of_numbers(
    Function function, Lane* lane, Vec[Lane] a, Vec[Lane] b
) noexcept nogil:
    cdef uint8_t* byte = NULL
    if function == ABS:
        return absolute(a)
    if function == NEGATIVE:
        # Unlike a difference, this turns a float's zero too.
        return a * <Lane>-1
    if function == SQRT:
        return root(a)
    if function == ABS_SUM:
        return absolute(a) + absolute(b)
    if function == ADD:
        return a + b
    if function == SUBTRACT:
        return a - b
    if function == DISTANCE:
        return maximum(a, b) - minimum(a, b)
    if function == MULTIPLY:
        return a * b
    if function == DIVIDE:
        return a / b
    if function == MAXIMUM:
        return maximum(a, b)
    if function == MINIMUM:
        return minimum(a, b)
    if function == BITWISE_AND:
        return bits_as(lane, bits_as(byte, a) & bits_as(byte, b))
    if function == BITWISE_OR:
        return bits_as(lane, bits_as(byte, a) | bits_as(byte, b))
    return bits_as(lane, bits_as(byte, a) ^ bits_as(byte, b))


cdef inline void apply(
    Function function, Lane* first, Lane* second, char* third, char* target, Py_ssize_t at,
    Py_ssize_t count
) noexcept nogil:
    """The first two sources are at their place already. The others are `at` elements behind."""
    cdef Vec[Lane] a = load_as(first, first, count), b = a
    cdef uint8_t* truths = <uint8_t*>target + at
    if function >= ABS_SUM:
        b = load_as(second, second, count)
    if function == GREATER:
        store_truths(truths, a > b, count)
    elif function == GREATER_EQUAL:
        store_truths(truths, a >= b, count)
    elif function == EQUAL:
        store_truths(truths, a == b, count)
    elif function == NOT_EQUAL:
        store_truths(truths, a != b, count)
    elif function == WITHIN:
        store_truths(truths, (a >= b) & (load(<Lane*>third) >= a), count)
    elif function == WHERE:
        a = select(load_truths(first, <uint8_t*>third + at, count), a, b)
        store_as(<Lane*>target + at, a, count)
    else:
        store_as(<Lane*>target + at, of_numbers(function, first, a, b), count)


cdef inline void apply_to_row(
    Function function, const Kernel* kernel, const Row* row, Lane* a
) noexcept nogil:
    cdef Lane* b = <Lane*>row.sources[1]
    cdef char* third = row.sources[2]
    cdef char* target = row.targets[0]
    cdef Py_ssize_t full = lanes(a), at = 0, last = row.length - 2 * full
    cdef Py_ssize_t a_step = 0 if kernel.constants.arithmetic.first_is_number else full
    cdef Py_ssize_t b_step = 0 if kernel.constants.arithmetic.second_is_number else full
    a = <Lane*>row.sources[0]
    while at <= last:
        apply(function, a, b, third, target, at, full)
        apply(function, a + a_step, b + b_step, third, target, at + full, full)
        a, b, at = a + 2 * a_step, b + 2 * b_step, at + 2 * full
    while at < row.length:
        apply(function, a, b, third, target, at, min(full, row.length - at))
        a, b, at = a + a_step, b + b_step, at + full


cdef void arithmetic(const Kernel* kernel, const Row* row, Lane* lane) noexcept nogil:
    """A literal function keeps that choice out of each loop."""
    cdef Function function = <Function>kernel.constants.arithmetic.function
    if function == ABS:
        apply_to_row(ABS, kernel, row, lane)
    elif function == NEGATIVE:
        apply_to_row(NEGATIVE, kernel, row, lane)
    elif function == ADD:
        apply_to_row(ADD, kernel, row, lane)
    elif function == SUBTRACT:
        apply_to_row(SUBTRACT, kernel, row, lane)
    elif function == MULTIPLY:
        apply_to_row(MULTIPLY, kernel, row, lane)
    elif function == MAXIMUM:
        apply_to_row(MAXIMUM, kernel, row, lane)
    elif function == MINIMUM:
        apply_to_row(MINIMUM, kernel, row, lane)
    elif function == GREATER:
        apply_to_row(GREATER, kernel, row, lane)
    elif function == GREATER_EQUAL:
        apply_to_row(GREATER_EQUAL, kernel, row, lane)
    elif function == EQUAL:
        apply_to_row(EQUAL, kernel, row, lane)
    elif function == NOT_EQUAL:
        apply_to_row(NOT_EQUAL, kernel, row, lane)
    elif function == WHERE:
        apply_to_row(WHERE, kernel, row, lane)
    elif Lane is float or Lane is double:
        if function == SQRT:
            apply_to_row(SQRT, kernel, row, lane)
        else:
            apply_to_row(DIVIDE, kernel, row, lane)
    elif function == ABS_SUM:
        apply_to_row(ABS_SUM, kernel, row, lane)
    elif function == DISTANCE:
        apply_to_row(DISTANCE, kernel, row, lane)
    elif function == BITWISE_AND:
        apply_to_row(BITWISE_AND, kernel, row, lane)
    elif function == BITWISE_OR:
        apply_to_row(BITWISE_OR, kernel, row, lane)
    elif function == BITWISE_XOR:
        apply_to_row(BITWISE_XOR, kernel, row, lane)
    else:
        apply_to_row(WITHIN, kernel, row, lane)


cdef void cast(const Kernel* kernel, const Row* row, Lane* source, Cast* target) noexcept nogil:
    """The compiler vectorises this loop wherever the instruction set has the conversion."""
    cdef Py_ssize_t i
    source, target = <Lane*>row.sources[0], <Cast*>row.targets[0]
    for i in range(row.length):
        write(target + i, <Cast>read(source + i))


cdef inline void squares_at(
    int16_t* x, int16_t* y, int32_t* target, Py_ssize_t count
) noexcept nogil:
    cdef Vec[int32_t] a = load_as(target, x, count), b = load_as(target, y, count)
    store_as(target, a * a + b * b, count)


cdef void squares(const Kernel* kernel, const Row* row) noexcept nogil:
    """The sum of those of two int16, as int32."""
    cdef int16_t* x = <int16_t*>row.sources[0]
    cdef int16_t* y = <int16_t*>row.sources[1]
    cdef int32_t* target = <int32_t*>row.targets[0]
    cdef Py_ssize_t full = lanes(target), length = row.length, at = 0
    while at + full <= length:
        squares_at(x + at, y + at, target + at, full)
        at += full
    if at < length:
        squares_at(x + at, y + at, target + at, length - at)


KERNELS["arithmetic"] = {
    "squares int16": <size_t>&squares,
    "arithmetic uint8": <size_t>arithmetic[uint8_t],
    "arithmetic int8": <size_t>arithmetic[int8_t],
    "arithmetic uint16": <size_t>arithmetic[uint16_t],
    "arithmetic int16": <size_t>arithmetic[int16_t],
    "arithmetic uint32": <size_t>arithmetic[uint32_t],
    "arithmetic int32": <size_t>arithmetic[int32_t],
    "arithmetic uint64": <size_t>arithmetic[uint64_t],
    "arithmetic int64": <size_t>arithmetic[int64_t],
    "arithmetic float32": <size_t>arithmetic[float],
    "arithmetic float64": <size_t>arithmetic[double],
    "cast float32 int32": <size_t>cast[float, int32_t],
    "cast float32 int64": <size_t>cast[float, int64_t],
    "cast float64 int32": <size_t>cast[double, int32_t],
    "cast float64 int64": <size_t>cast[double, int64_t],
    "cast int64 float32": <size_t>cast[int64_t, float],
    "cast uint64 float32": <size_t>cast[uint64_t, float],
}
