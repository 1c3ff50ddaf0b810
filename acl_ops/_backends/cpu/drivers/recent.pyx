"""Finds what was prepared for a recent call on plain NumPy arrays, without making a key.

To build, hash and compare a key in Python takes longer than many a small call's kernels. Each call
has one place in this table, which it takes from whichever had it before.
"""

cimport cython
cimport numpy as cnp
from libc.string cimport memcmp
from libcpp.vector cimport vector

cnp.import_array()


cdef enum:
    # The calls of one loop seldom share a place among so many.
    PLACES = 509
    # Options are told apart by so many of a sequence's items, as sizes have at most that.
    HASHED_ITEMS = 3


@cython.final
cdef class RecentCall:
    cdef object subject, value
    cdef tuple dtypes, options
    # Each array's number of axes, shape and strides.
    cdef vector[cnp.npy_intp] numbers


cdef list table = [None] * PLACES


def find(subject, tuple arrays, tuple options, /):
    """The value that was kept for this subject with arrays and options like these, or None."""
    cdef Py_ssize_t place = place_of(subject, arrays, options)
    cdef RecentCall call = table[place] if place >= 0 else None
    if call is None or call.subject is not subject or not has_arrays(call, arrays):
        return None
    return call.value if has_items(options, call.options) else None


def keep(subject, tuple arrays, tuple options, value, /):
    """Options must be immutable, but for NumPy arrays, lists and dicts, which are copied."""
    cdef Py_ssize_t place = place_of(subject, arrays, options)
    cdef cnp.ndarray x
    if place < 0:
        return
    cdef RecentCall call = RecentCall.__new__(RecentCall)
    call.subject, call.value, call.options = subject, value, copied(options)
    call.dtypes = tuple([x.descr for x in arrays])
    for x in arrays:
        call.numbers.push_back(x.ndim)
        call.numbers.insert(call.numbers.end(), x.shape, x.shape + x.ndim)
        call.numbers.insert(call.numbers.end(), x.strides, x.strides + x.ndim)
    table[place] = call


def clear():
    table[:] = [None] * PLACES


cdef inline bint is_sequence(option) noexcept:
    return type(option) is tuple or type(option) is list


cdef inline size_t mixed(size_t code, size_t more) noexcept:
    return code * 1000003 + more


cdef Py_ssize_t place_of(subject, tuple arrays, tuple options) except -2:
    """-1 for other kinds of array."""
    cdef size_t code = <size_t><void*>subject
    cdef int axis
    for x in arrays:
        if not cnp.PyArray_CheckExact(x):
            return -1
        code = mixed(code, cnp.PyArray_TYPE(x))
        for axis in range(cnp.PyArray_NDIM(x)):
            code = mixed(mixed(code, cnp.PyArray_DIM(x, axis)), cnp.PyArray_STRIDE(x, axis))
    for option in options:
        if is_sequence(option):
            for item in option[:HASHED_ITEMS]:
                code = mixed(code, code_of(item))
        elif option is not None:
            code = mixed(code, code_of(option))
    return code % PLACES


cdef inline size_t code_of(option) except? 0:
    """Equal for options that are the same."""
    if type(option) is int or type(option) is float or type(option) is str:
        return hash(option)
    if cnp.PyArray_CheckExact(option):
        return cnp.PyArray_SIZE(option)
    return 0 if is_sequence(option) else <size_t><void*>option


cdef bint has_arrays(RecentCall call, tuple arrays) except -1:
    cdef const cnp.npy_intp* known = call.numbers.data()
    cdef cnp.ndarray x
    cdef Py_ssize_t number, axis
    if len(arrays) != len(call.dtypes):
        return False
    for number in range(len(arrays)):
        x = <cnp.ndarray>arrays[number]
        if x.descr is not call.dtypes[number] or x.ndim != known[0]:
            return False
        for axis in range(x.ndim):
            if x.shape[axis] != known[1 + axis] or x.strides[axis] != known[1 + x.ndim + axis]:
                return False
        known += 1 + 2 * x.ndim
    return True


cdef copied(option):
    if is_sequence(option):
        return tuple([copied(item) for item in option])
    return option.copy() if cnp.PyArray_CheckExact(option) or type(option) is dict else option


cdef bint is_same(given, known) except -1:
    """Whether an option surely means what a copied one does. 3.0 is not 3, nor -0.0 0.0."""
    cdef double first, second
    if given is known:
        return True
    if type(known) is tuple:
        return is_sequence(given) and has_items(tuple(given), known)
    if type(given) is not type(known):
        return False
    if type(known) is float:
        first, second = given, known
        return memcmp(&first, &second, sizeof(double)) == 0
    if cnp.PyArray_CheckExact(known):
        return has_cells(given, known)
    return (type(known) is int or type(known) is str) and given == known


cdef bint has_items(tuple given, tuple known) except -1:
    cdef Py_ssize_t number
    if len(given) != len(known):
        return False
    for number in range(len(known)):
        if not is_same(given[number], known[number]):
            return False
    return True


cdef inline bint has_cells(cnp.ndarray given, cnp.ndarray known) except -1:
    return (
        given.descr is known.descr
        and cnp.PyArray_SAMESHAPE(given, known)
        and cnp.PyArray_IS_C_CONTIGUOUS(given)
        and memcmp(given.data, known.data, cnp.PyArray_NBYTES(known)) == 0
    )
