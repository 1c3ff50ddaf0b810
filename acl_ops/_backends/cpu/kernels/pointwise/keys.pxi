"""Kernels that turn cells into keys, and make finding an index a plain maximum.

A cell's rank is its key, an integer that orders as its value should, followed by its
index reversed, so that the first of equal cells ranks highest. They take half of a
word each if they fit, and else a pair of words. The compiler vectorises these loops.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.vectors cimport Signed as Bits, read, write
from acl_ops._backends.cpu.records.constants cimport Kernel, RankConstants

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


cdef inline void key_row(
    Kind kind, bint back, const RankConstants* asked, const Row* row, Bits* source
) noexcept nogil:
    cdef Bits flip = <Bits>asked.flip, infinity = <Bits>asked.infinity, nan = <Bits>asked.nan_key
    cdef Bits sign = <Bits>(INT64_MIN >> (64 - 8 * sizeof(Bits))), bits
    cdef Bits* target = <Bits*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    source = <Bits*>row.sources[0]
    for i in range(length):
        bits = read(source + i)
        if back:
            write(target + i, <Bits>(-bits | sign) if bits < 0 else bits)
        else:
            write(target + i, key_of(kind, bits, flip, infinity, nan))


cdef void key(const Kernel* kernel, const Row* row, Bits* source) noexcept nogil:
    if kernel.constants.key.is_float:
        key_row(FLOAT, False, &kernel.constants.key, row, source)
    else:
        key_row(INTEGER, False, &kernel.constants.key, row, source)


cdef void unkey(const Kernel* kernel, const Row* row, Bits* source) noexcept nogil:
    """Of keys in the cells' own order."""
    if kernel.constants.unkey.is_float:
        key_row(FLOAT, True, &kernel.constants.unkey, row, source)
    else:
        key_row(INTEGER, False, &kernel.constants.unkey, row, source)


cdef void pair(const Kernel* kernel, const Row* row) noexcept nogil:
    """Ranks, from int64 keys and indices, and a byte that is 0 for missing cells."""
    cdef int64_t* keys = <int64_t*>row.sources[0]
    cdef int64_t* indices = <int64_t*>row.sources[1]
    cdef uint8_t* valid = <uint8_t*>row.sources[2]
    cdef int64_t* target = <int64_t*>row.targets[0]
    cdef int64_t key, index
    cdef int64_t unit = <int64_t>1 << 32
    cdef Py_ssize_t length = row.length, i
    if not kernel.constants.pair.paired:
        for i in range(length):
            key = keys[i] * unit + (~indices[i] & (unit - 1))
            target[i] = key if valid[i] else INT64_MIN
        return
    for i in range(length):
        key, index = keys[i], INT64_MAX - indices[i]
        target[2 * i] = index if valid[i] else 0
        target[2 * i + 1] = key if valid[i] else INT64_MIN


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


KERNELS["keys"] = {
    "key 1": <size_t>key[int8_t],
    "key 2": <size_t>key[int16_t],
    "key 4": <size_t>key[int32_t],
    "key 8": <size_t>key[int64_t],
    "unkey 1": <size_t>unkey[int8_t],
    "unkey 2": <size_t>unkey[int16_t],
    "unkey 4": <size_t>unkey[int32_t],
    "unkey 8": <size_t>unkey[int64_t],
    "pair": <size_t>&pair,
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
