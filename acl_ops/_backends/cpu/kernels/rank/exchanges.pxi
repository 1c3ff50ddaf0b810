"""Quantiles of full windows, by a listed network that some rows of windows share: a Sampling.

The keys and the targets are as in selection.pxi. The spare memory is *slots*, each with room for
SLOT_VECTORS. The cell at each of `offsets` is loaded into the slot of its number. `weights` has the
number of rows, then `run` Exchanges, and then ChosenSlots for each row. planning/rank/exchanges.py
writes them.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint32_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    Signed as Key, Vec, lanes, larger, load, lowest, select, smaller, store, store_as
)
from acl_ops._backends.cpu.kernels.watch cimport stops_before


cdef enum:
    # So many vectors share the reading of an Exchange, and hide the time from a store to its load.
    SLOT_VECTORS = 4


# The fields of these two are the offsets of slots, in bytes.
cdef struct Exchange:
    uint32_t first
    uint32_t second
    uint32_t lesser
    uint32_t greater


cdef struct ChosenSlots:
    uint32_t lower
    uint32_t upper
    uint32_t greatest


cdef inline void exchange_all(
    int vectors, const Sampling* work, Py_ssize_t row, Py_ssize_t at, Py_ssize_t used, Key* key
) noexcept nogil:
    """So many vectors of each of the network's rows, of which `used` lanes are results."""
    cdef const Exchange* steps = <const Exchange*>(work.weights + sizeof(uint32_t))
    cdef const ChosenSlots* chosen = <const ChosenSlots*>(steps + work.run)
    cdef char* source = row_at(work.sources[0], 0, row) + at * sizeof(Key)
    cdef char* slots = work.spare
    cdef Py_ssize_t full = lanes(key), number, v
    cdef Exchange step
    cdef Vec[Key] a, b
    for number in range(work.taps):
        for v in range(vectors):
            a = load(<Key*>(source + work.offsets[number]) + v * full)
            store(<Key*>slots + (number * SLOT_VECTORS + v) * full, a)
    for number in range(work.run):
        step = steps[number]
        for v in range(vectors):
            a = load(<Key*>(slots + step.first) + v * full)
            b = load(<Key*>(slots + step.second) + v * full)
            store(<Key*>(slots + step.lesser) + v * full, smaller(a, b))
            store(<Key*>(slots + step.greater) + v * full, larger(a, b))
    for number in range((<const uint32_t*>work.weights)[0]):
        for v in range(vectors):
            a = load(<Key*>(slots + chosen[number].lower) + v * full)
            if work.choice.has_nans:
                b = load(<Key*>(slots + chosen[number].greatest) + v * full)
                a = select(b == <Key>~lowest(key), b, a)
            store_as(<Key*>row_at(work.targets[0], 0, row + number) + at + v * full, a, used)
            if work.targets[1].data:
                b = load(<Key*>(slots + chosen[number].upper) + v * full)
                store_as(<Key*>row_at(work.targets[1], 0, row + number) + at + v * full, b, used)


cdef void exchanges(const Sampling* given, Key* key) noexcept nogil:
    """The last rows move back, so as to be as many as the network has."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t rows = (<const uint32_t*>work.weights)[0], full = lanes(key)
    cdef Py_ssize_t done = 0, row, at, unwatched = 0
    while done < work.rows:
        row, at = min(done, work.rows - rows), 0
        while at < work.length:
            if stops_before(work.watch, work.run * SLOT_VECTORS, &unwatched):
                return
            if at + SLOT_VECTORS * full <= work.length:
                exchange_all(SLOT_VECTORS, &work, row, at, full, key)
                at += SLOT_VECTORS * full
            else:
                exchange_all(1, &work, row, at, min(full, work.length - at), key)
                at += full
        done = row + rows


KERNELS["exchanges"] = {
    "exchanges int8": <size_t>exchanges[int8_t],
    "exchanges int16": <size_t>exchanges[int16_t],
    "exchanges int32": <size_t>exchanges[int32_t],
    "exchanges int64": <size_t>exchanges[int64_t],
}
