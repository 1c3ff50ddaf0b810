"""floor and the logical functions on plain contiguous arrays, at the least cost a call.

Each function returns None for arguments that it does not take. Those, bad ones
included, go the general way.
"""

cimport numpy as cnp

from acl_ops._backends.cpu.drivers.acl_ops_pool cimport share, threads_for
from acl_ops._backends.cpu.kernels.calls cimport Row, RowFunction
from acl_ops._backends.cpu.kernels.watch cimport Watch
from acl_ops._backends.cpu.records.constants cimport LEAST_PREFETCHED_BYTES, Kernel

cnp.import_array()


cdef enum:
    # Threads share the work in pieces of so many elements.
    PIECE = 4096
    LEAST_BYTES_WITHOUT_GIL = 1 << 14
    # Larger work may take long enough to be interrupted, which only the general way allows.
    MOST_BYTES = 1 << 26


cdef enum Function:
    FLOOR_FLOAT16
    FLOOR_FLOAT32
    FLOOR_FLOAT64
    OR
    AND
    NOT
    FUNCTIONS


KERNEL_NAMES = ("floor float16", "floor float32", "floor float64", "or", "and", "not")

cdef size_t addresses[<int>FUNCTIONS]
cdef list declining = []
cdef object is_streamed


def use(kernels, streaming_rule):
    """Take the addresses of KERNEL_NAMES, and planning's test of a result's bytes."""
    global is_streamed
    is_streamed = streaming_rule
    for number, address in enumerate(kernels):
        addresses[number] = address


def decline_while(list not_empty):
    global declining
    declining = not_empty


cdef struct Call:
    Kernel kernel
    Row row
    Py_ssize_t itemsize


cdef void run_pieces(
    void* context, int seat, Py_ssize_t first, Py_ssize_t stop, Watch* watch
) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef Py_ssize_t offset = first * PIECE * call.itemsize
    cdef Row row
    row.length = min(call.row.length, stop * PIECE) - first * PIECE
    row.prefetched, row.streamed = call.row.prefetched, call.row.streamed
    row.targets[0] = call.row.targets[0] + offset
    row.sources[0] = call.row.sources[0] + offset
    row.sources[1] = call.row.sources[1] + offset
    (<RowFunction>call.kernel.function)(&call.kernel, &row)


cdef inline bint matches(object array, cnp.ndarray model, int kind) noexcept:
    return (
        cnp.PyArray_CheckExact(array)
        and cnp.PyArray_TYPE(array) == kind
        and cnp.PyArray_IS_C_CONTIGUOUS(array)
        and cnp.PyArray_ISNOTSWAPPED(array)
        and cnp.PyArray_SAMESHAPE(array, model)
    )


cdef inline bint clobbers(char* target, char* source, Py_ssize_t size) noexcept:
    return target != source and target < source + size and source < target + size


cdef object run(Function function, cnp.ndarray x, object y, object out):
    cdef Call call
    cdef Py_ssize_t size, pieces
    cdef int kind = cnp.PyArray_TYPE(x), made = kind if function < OR else <int>cnp.NPY_BOOL
    if declining or x.ndim == 0 or not (matches(x, x, kind) and matches(y, x, kind)):
        return None
    call.row.length, call.itemsize = cnp.PyArray_SIZE(x), cnp.PyArray_ITEMSIZE(x)
    size = call.row.length * call.itemsize
    if not 0 < size <= MOST_BYTES:
        return None
    if out is None:
        out = cnp.PyArray_SimpleNew(x.ndim, x.shape, made)
    elif not (matches(out, x, made) and cnp.PyArray_ISWRITEABLE(out)):
        return None
    call.row.targets[0] = <char*>cnp.PyArray_DATA(out)
    call.row.sources[0] = <char*>cnp.PyArray_DATA(x)
    call.row.sources[1] = <char*>cnp.PyArray_DATA(y)
    if clobbers(call.row.targets[0], call.row.sources[0], size):
        return None
    if clobbers(call.row.targets[0], call.row.sources[1], size):
        return None
    call.kernel.function = addresses[<int>function]
    call.row.prefetched = size >= LEAST_PREFETCHED_BYTES
    call.row.streamed = call.row.prefetched and is_streamed(size)
    pieces = (call.row.length + PIECE - 1) // PIECE
    if size < LEAST_BYTES_WITHOUT_GIL:
        share(run_pieces, &call, pieces, 1)
    else:
        size *= 2 if y is x else 3
        with nogil:
            share(run_pieces, &call, pieces, threads_for(size, pieces, 0))
    return out


cdef inline int type_of(object x) noexcept:
    return cnp.PyArray_TYPE(x) if cnp.PyArray_CheckExact(x) else -1


cdef inline bint has_bytes(object x) noexcept:
    """The logical kernels take any byte but 0 as true, so these dtypes are alike to them."""
    return type_of(x) in (cnp.NPY_BOOL, cnp.NPY_UINT8, cnp.NPY_INT8)


def floor(x, out, /):
    cdef int kind = type_of(x)
    if kind == cnp.NPY_FLOAT:
        return run(FLOOR_FLOAT32, x, x, out)
    if kind == cnp.NPY_DOUBLE:
        return run(FLOOR_FLOAT64, x, x, out)
    return run(FLOOR_FLOAT16, x, x, out) if kind == cnp.NPY_FLOAT16 else None


def logical_or(x1, x2, out, /):
    return run(OR, x1, x2, out) if has_bytes(x1) else None


def logical_and(x1, x2, out, /):
    return run(AND, x1, x2, out) if has_bytes(x1) else None


def logical_not(x, out, /):
    return run(NOT, x, x, out) if has_bytes(x) else None
