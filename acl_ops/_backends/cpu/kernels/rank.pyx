"""Kernels that make finding an index a plain maximum.

A cell's rank is its key, an integer that orders as its value should, followed by its
index reversed, so that the first of equal cells ranks highest. That is one 64-bit word
if key and index fit 32 bits each, and else a pair. The compiler vectorises these loops.
"""

from libc.stdint cimport INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t, uint64_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.constants cimport Kernel, RankConstants
from acl_ops._backends.cpu.kernels.vectors cimport read, write

ctypedef fused Bits:
    int8_t
    int16_t
    int32_t
    int64_t


cdef enum Kind:
    BOOL
    INTEGER
    FLOAT


cdef inline Bits key_of(Kind kind, Bits bits, Bits flip, Bits infinity, Bits nan) noexcept nogil:
    cdef Bits size = bits & <Bits>(INT64_MAX >> (64 - 8 * sizeof(Bits)))
    if kind == BOOL:
        return (bits != 0) ^ flip
    if kind == INTEGER:
        return bits ^ flip
    return nan if size > infinity else (<Bits>-size if bits < 0 else size) ^ flip


cdef inline void rank_row(
    Kind kind, const Kernel* kernel, const Row* row, Bits* source
) noexcept nogil:
    cdef const RankConstants* asked = &kernel.constants.rank
    cdef Bits flip = <Bits>asked.flip, infinity = <Bits>asked.infinity, nan = <Bits>asked.nan_key
    cdef int64_t* target = <int64_t*>row.targets[0]
    cdef int64_t* offsets = row.index_offsets
    cdef int64_t first = row.first_index, key
    cdef Py_ssize_t i
    source = <Bits*>row.sources[0]
    if not asked.paired:
        for i in range(row.length):
            key = key_of(kind, read(source + i), flip, infinity, nan)
            target[i] = (<uint64_t>key << 32) + (0xFFFFFFFFLL - first - offsets[i])
    else:
        for i in range(row.length):
            target[2 * i] = INT64_MAX - first - offsets[i]
            target[2 * i + 1] = key_of(kind, read(source + i), flip, infinity, nan)


cdef void rank(const Kernel* kernel, const Row* row, Bits* source) noexcept nogil:
    if kernel.constants.rank.is_float:
        rank_row(FLOAT, kernel, row, source)
    else:
        rank_row(INTEGER, kernel, row, source)


cdef void rank_bool(const Kernel* kernel, const Row* row) noexcept nogil:
    rank_row(BOOL, kernel, row, <int8_t*>NULL)


ctypedef fused Index:
    int32_t
    int64_t


cdef void index_of(const Kernel* kernel, const Row* row, Index* target) noexcept nogil:
    cdef int64_t* source = <int64_t*>row.sources[0]
    cdef Py_ssize_t i
    target = <Index*>row.targets[0]
    if not kernel.constants.index.paired:
        for i in range(row.length):
            write(target + i, <Index><uint32_t>~source[i])
    else:
        for i in range(row.length):
            write(target + i, <Index>(INT64_MAX - source[2 * i]))


KERNELS = {
    "rank bool": <size_t>&rank_bool,
    "rank 1": <size_t>rank[int8_t],
    "rank 2": <size_t>rank[int16_t],
    "rank 4": <size_t>rank[int32_t],
    "rank 8": <size_t>rank[int64_t],
    "index int32": <size_t>index_of[int32_t],
    "index int64": <size_t>index_of[int64_t],
}
