"""Kernels that make finding an index a plain maximum.

A cell's rank is its key, an integer that orders as its value should, followed by its
index reversed, so that the first of equal cells ranks highest. They take half of a
word each if they fit, and else a pair of words. The compiler vectorises these loops.
"""

from libc.stdint cimport INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.constants cimport Kernel, RankConstants
from acl_ops._backends.cpu.kernels.vectors cimport read, write

ctypedef fused Bits:
    int8_t
    int16_t
    int32_t
    int64_t


ctypedef fused Rank:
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
    Kind kind, const Kernel* kernel, const Row* row, Bits* source, Rank* target
) noexcept nogil:
    cdef const RankConstants* asked = &kernel.constants.rank
    cdef Bits flip = <Bits>asked.flip, infinity = <Bits>asked.infinity, nan = <Bits>asked.nan_key
    cdef Rank* offsets = <Rank*>row.index_offsets
    cdef Rank unit = <Rank>1 << 4 * sizeof(Rank), first = <Rank>row.first_index, key
    cdef Py_ssize_t i
    source, target = <Bits*>row.sources[0], <Rank*>row.targets[0]
    if Rank is int32_t or not asked.paired:
        for i in range(row.length):
            key = key_of(kind, read(source + i), flip, infinity, nan)
            target[i] = key * unit + (unit - 1 - first - offsets[i])
    else:
        for i in range(row.length):
            target[2 * i] = INT64_MAX - first - offsets[i]
            target[2 * i + 1] = key_of(kind, read(source + i), flip, infinity, nan)


cdef void rank(const Kernel* kernel, const Row* row, Bits* source, Rank* target) noexcept nogil:
    if kernel.constants.rank.is_float:
        rank_row(FLOAT, kernel, row, source, target)
    else:
        rank_row(INTEGER, kernel, row, source, target)


cdef void rank_bool(const Kernel* kernel, const Row* row, Rank* target) noexcept nogil:
    rank_row(BOOL, kernel, row, <int8_t*>NULL, target)


ctypedef fused Index:
    uint8_t
    int32_t
    int64_t


cdef void index_of(
    const Kernel* kernel, const Row* row, Rank* source, Index* target
) noexcept nogil:
    cdef Rank lower_half = (<Rank>1 << 4 * sizeof(Rank)) - 1
    cdef Py_ssize_t length = row.length, i
    source, target = <Rank*>row.sources[0], <Index*>row.targets[0]
    if Rank is int32_t or not kernel.constants.index.paired:
        for i in range(length):
            write(target + i, <Index>(~source[i] & lower_half))
    else:
        for i in range(length):
            write(target + i, <Index>(INT64_MAX - source[2 * i]))


KERNELS = {
    "rank bool int32": <size_t>rank_bool[int32_t],
    "rank 1 int32": <size_t>rank[int8_t, int32_t],
    "rank 2 int32": <size_t>rank[int16_t, int32_t],
    "rank bool int64": <size_t>rank_bool[int64_t],
    "rank 1 int64": <size_t>rank[int8_t, int64_t],
    "rank 2 int64": <size_t>rank[int16_t, int64_t],
    "rank 4 int64": <size_t>rank[int32_t, int64_t],
    "rank 8 int64": <size_t>rank[int64_t, int64_t],
    "index int32 uint8": <size_t>index_of[int32_t, uint8_t],
    "index int32 int32": <size_t>index_of[int32_t, int32_t],
    "index int32 int64": <size_t>index_of[int32_t, int64_t],
    "index int64 uint8": <size_t>index_of[int64_t, uint8_t],
    "index int64 int32": <size_t>index_of[int64_t, int32_t],
    "index int64 int64": <size_t>index_of[int64_t, int64_t],
}
