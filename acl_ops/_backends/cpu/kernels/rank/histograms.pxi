"""Medians and majorities of windows too large to copy, from a histogram of each window's keys.

Each kernel makes a Sampling, with keys, counts and targets as in selection.pxi. A row of histograms
holds one after another, each with an int64 for every key from the lowest on.
"""

from libc.stdint cimport int8_t, int16_t, int64_t, uint32_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Block, Sampling, row_at
from acl_ops._backends.cpu.kernels.sampled_windows cimport valid_at, window_at
from acl_ops._backends.cpu.kernels.vectors cimport lowest
from acl_ops._backends.cpu.records.constants cimport BINS

ctypedef fused Bin:
    int8_t
    int16_t


cdef enum:
    # An increment waits some five cycles for the last one of the same counter. Neighbouring cells
    # are often equal, so they take turns among so many tables.
    TABLES = 4
    # Fewer bytes than this do not repay clearing those tables and adding them up.
    LEAST_CELLS_FOR_TABLES = 4096


cdef inline Py_ssize_t bins_of(Bin* key) noexcept nogil:
    return 1 << 8 * sizeof(Bin)


cdef inline int64_t* histogram_at(
    Block histograms, Py_ssize_t row, Py_ssize_t at, Bin* key
) noexcept nogil:
    return <int64_t*>row_at(histograms, 0, row) + at * bins_of(key)


cdef inline void count_keys(const Sampling* work, Bin* window, int64_t* histogram) noexcept nogil:
    cdef Py_ssize_t length = work.run, step = work.run_step, run, i
    cdef char* cells
    for run in range(work.taps):
        cells = <char*>window + work.offsets[run]
        for i in range(length):
            histogram[(<Bin*>(cells + i * step))[0] - lowest(window)] += 1


cdef inline void count_bytes_in_tables(
    const Sampling* work, int8_t* window, int64_t* histogram
) noexcept nogil:
    cdef Py_ssize_t length = work.run, step = work.run_step, run, i, table
    cdef uint32_t tables[<int>TABLES][<int>BINS]
    cdef int8_t* cells
    memset(tables, 0, sizeof(tables))
    for run in range(work.taps):
        cells, i = window + work.offsets[run], 0
        while i + TABLES <= length:
            for table in range(<int>TABLES):
                tables[table][cells[(i + table) * step] + BINS // 2] += 1
            i += TABLES
        while i < length:
            tables[0][cells[i * step] + BINS // 2] += 1
            i += 1
    for table in range(<int>TABLES):
        for i in range(<int>BINS):
            histogram[i] += tables[table][i]


cdef void accumulate(const Sampling* work, Bin* window) noexcept nogil:
    """Add a chunk of each window to the window's histogram, in the one target."""
    cdef Py_ssize_t row, at
    cdef int64_t* histogram
    for row in range(work.rows):
        for at in range(work.length):
            window = <Bin*>window_at(work, row, at)
            histogram = histogram_at(work.targets[0], row, at, window)
            if Bin is int8_t and work.taps * work.run >= LEAST_CELLS_FOR_TABLES:
                count_bytes_in_tables(work, <int8_t*>window, histogram)
            else:
                count_keys(work, window, histogram)


cdef inline Py_ssize_t bin_of_rank(const int64_t* histogram, int64_t rank) noexcept nogil:
    """The bin of the cell that has so many before it in sorted order."""
    cdef Py_ssize_t place = 0
    while rank >= histogram[place]:
        rank, place = rank - histogram[place], place + 1
    return place


cdef inline Py_ssize_t fullest_bin(const int64_t* histogram, Py_ssize_t bins) noexcept nogil:
    """The first of the bins with the highest count."""
    cdef int64_t most = 0
    cdef Py_ssize_t place
    for place in range(bins):
        most = max(most, histogram[place])
    place = 0
    while histogram[place] != most:
        place += 1
    return place


cdef void summarise(const Sampling* work, Bin* key) noexcept nogil:
    """Turn each histogram of sources[0] into its majority, or its two middle keys."""
    cdef Py_ssize_t bins = bins_of(key), row, at, place, low, high
    cdef int64_t valid
    cdef int64_t* histogram
    for row in range(work.rows):
        for at in range(work.length):
            histogram, valid = histogram_at(work.sources[0], row, at, key), valid_at(work, row, at)
            # Missing cells were counted as the lowest key, whose true count is what others leave.
            histogram[0] = valid
            for place in range(1, bins):
                histogram[0] -= histogram[place]
            if work.targets[1].data:
                low = bin_of_rank(histogram, (valid - 1) // 2)
                high = bin_of_rank(histogram, valid // 2)
                (<Bin*>row_at(work.targets[1], 0, row))[at] = high + lowest(key)
            else:
                low = fullest_bin(histogram, bins)
            if work.has_nans and histogram[bins - 1]:
                low = bins - 1
            (<Bin*>row_at(work.targets[0], 0, row))[at] = low + lowest(key)


KERNELS["histograms"] = {
    "accumulate int8": <size_t>accumulate[int8_t],
    "accumulate int16": <size_t>accumulate[int16_t],
    "summarise int8": <size_t>summarise[int8_t],
    "summarise int16": <size_t>summarise[int16_t],
}
