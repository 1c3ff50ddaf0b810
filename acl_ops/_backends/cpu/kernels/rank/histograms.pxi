"""Quantiles and majorities of narrow keys, from a histogram of each window.

Each kernel makes a Sampling, with sources and targets as in selection.pxi. A row of histograms
holds one after another, each with an int64 for every key from the lowest on.
"""

from libc.stdint cimport int8_t, int16_t, int64_t, uint32_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Block, Sampling, row_at
from acl_ops._backends.cpu.kernels.sampled_windows cimport (
    lower_depth, upper_depth, valid_cells, window_at
)
from acl_ops._backends.cpu.kernels.vectors cimport lowest
from acl_ops._backends.cpu.kernels.watch cimport stops_before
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


cdef inline void count_window(const Sampling* work, Bin* window, int64_t* histogram) noexcept nogil:
    if Bin is int8_t and work.taps * work.run >= LEAST_CELLS_FOR_TABLES:
        count_bytes_in_tables(work, <int8_t*>window, histogram)
    else:
        count_keys(work, window, histogram)


cdef void tally(const Sampling* work, Bin* window) noexcept nogil:
    """Add a chunk of each window to the window's histogram, in the one target."""
    cdef Py_ssize_t row, at
    for row in range(work.rows):
        for at in range(work.length):
            window = <Bin*>window_at(work, row, at)
            count_window(work, window, histogram_at(work.targets[0], row, at, window))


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


cdef inline void choose_bins(
    const Sampling* work, Py_ssize_t result, int64_t* histogram, Py_ssize_t taps, Bin* key
) noexcept nogil:
    """Store the keys of a window, which has so many taps if it is full."""
    cdef Py_ssize_t last = bins_of(key) - 1, low = last, high, place
    cdef int64_t passed = histogram[last], depth
    if work.choice.is_majority:
        # Missing cells were counted as the lowest key, whose true count is what others leave.
        histogram[0] = valid_cells(work, result, taps)
        for place in range(1, last + 1):
            histogram[0] -= histogram[place]
        low = high = fullest_bin(histogram, last + 1)
    else:
        depth = upper_depth(work, result)
        while passed <= depth:
            low, passed = low - 1, passed + histogram[low - 1]
        high, depth = low, lower_depth(work, result)
        while passed <= depth:
            low, passed = low - 1, passed + histogram[low - 1]
    if work.choice.has_nans and histogram[last]:
        low = last
    put_keys(work, result, <Bin>(low + lowest(key)), <Bin>(high + lowest(key)), key)


cdef void summarise(const Sampling* work, Bin* key) noexcept nogil:
    """Turn each histogram of sources[0] into its window's keys. A full window has `run` cells."""
    cdef Py_ssize_t row, at
    cdef int64_t* histogram
    for row in range(work.rows):
        for at in range(work.length):
            histogram = histogram_at(work.sources[0], row, at, key)
            choose_bins(work, row * work.length + at, histogram, work.run, key)


cdef void counting(const Sampling* work) noexcept nogil:
    """Both of those at once, for windows of bytes that a tile holds whole."""
    cdef Py_ssize_t taps = work.taps * work.run, row, at, unwatched = 0
    cdef int64_t histogram[<int>BINS]
    for row in range(work.rows):
        for at in range(work.length):
            if stops_before(work.watch, taps, &unwatched):
                return
            memset(histogram, 0, sizeof(histogram))
            count_window(work, <int8_t*>window_at(work, row, at), histogram)
            choose_bins(work, row * work.length + at, histogram, taps, <int8_t*>NULL)


KERNELS["histograms"] = {
    "tally int8": <size_t>tally[int8_t],
    "tally int16": <size_t>tally[int16_t],
    "summarise int8": <size_t>summarise[int8_t],
    "summarise int16": <size_t>summarise[int16_t],
    "counting": <size_t>&counting,
}
