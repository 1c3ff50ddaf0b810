# How the driver of resampling calls its kernels.
from libc.stdint cimport uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Block
from acl_ops._backends.cpu.records.constants cimport TERMS_IN_TURN


# A weighted sum of whole rows, of which `length` elements are read and no more.
cdef struct RowSum:
    char* target
    Py_ssize_t length
    Py_ssize_t count
    # In the dtype of the target.
    const char* weights
    const char* rows[<int>TERMS_IN_TURN]


# Rows whose elements each weigh their own cells. Vectors may be read past a source's row.
cdef struct TabledRows:
    Py_ssize_t rows
    Py_ssize_t length
    # The elements of a pixel.
    Py_ssize_t channels
    Block source
    Block target
    # A *load* is a vector of cells from an offset in the row, with a vector of weights. Each vector
    # of results, or for `dot` each result, takes the loads from its bound up to the next. planning/
    # weighted/terms.py says what the other kernels take instead.
    const Py_ssize_t* bounds
    const Py_ssize_t* offsets
    const char* weights
    # For each load, the shuffle that brings cells to the lanes of their results.
    const uint8_t* shuffles


ctypedef void (*RowSumFunction)(const RowSum*) noexcept nogil
ctypedef void (*TabledRowsFunction)(const TabledRows*) noexcept nogil
