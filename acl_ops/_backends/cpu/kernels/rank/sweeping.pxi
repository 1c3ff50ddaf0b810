"""Ranks a block whose codes fit a byte, in a time that does not grow with a plane's windows.

The windows are boxes at stride 1, of under 2 ** 16 cells. Each column of the block has a histogram
that moves down, and a window adds one of those and drops another (Perreault and Hébert, 2007).

For a quantile a bin counts all cells up to it within its group, and a column's first group does
the same for whole groups. A window then needs only that first one, and the group that it points to.
"""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from acl_ops._backends.cpu.kernels.calls cimport Sampling
from acl_ops._backends.cpu.kernels.sampled_windows cimport lower_depth, upper_depth, valid_cells
from acl_ops._backends.cpu.kernels.vectors cimport Signed as Key
from acl_ops._backends.cpu.kernels.watch cimport stops_before
from acl_ops._backends.cpu.records.constants cimport BINS, GROUPED_BINS, BlockAxis


cdef extern from "simd/bins.h" namespace "simd" nogil:
    cdef cppclass Bins:
        Bins operator+(Bins)
        Bins operator-(Bins)

    Bins load_bins(const uint16_t* source)
    void store_bins(uint16_t* target, Bins bins)
    Bins no_bins()
    Bins fuller(Bins a, Bins b)
    Bins first_bin(uint16_t count)
    uint16_t highest_count(Bins bins)
    int first_reaching(Bins bins, uint16_t count)


cdef enum:
    GROUPS = BINS // GROUPED_BINS


cdef struct Sweep:
    # The block's codes, and how many groups of bins they need.
    const uint8_t* codes
    Py_ssize_t groups
    # For each group of bins, a line with that group of each column. Lines are `pitch` counts apart.
    uint16_t* columns
    Py_ssize_t pitch
    # A window's columns, and its cells.
    Py_ssize_t width
    Py_ssize_t taps
    # From place `GROUPED_BINS - n` on, what a cell of bin `n` adds to a group of running counts.
    uint16_t steps[2 * <int>GROUPED_BINS]


cdef inline uint16_t* group_at(
    const Sweep* sweep, Py_ssize_t line, Py_ssize_t column
) noexcept nogil:
    return sweep.columns + line * sweep.pitch + column * GROUPED_BINS


cdef inline Bins step_of(const Sweep* sweep, Py_ssize_t place) noexcept nogil:
    return load_bins(&sweep.steps[GROUPED_BINS - place])


cdef inline void count_row(
    const Sweep* sweep, bint is_majority, bint enters, const uint8_t* codes, Py_ssize_t length
) noexcept nogil:
    """Add a row of cells to their columns, or else take it out."""
    cdef Py_ssize_t column, group, place
    cdef uint16_t* coarse
    cdef uint16_t* fine
    for column in range(length):
        group, place = codes[column] // GROUPED_BINS, codes[column] % GROUPED_BINS
        coarse, fine = group_at(sweep, 0, column), group_at(sweep, 1 + group, column)
        if is_majority:
            fine[place] += 1 if enters else -1
        elif enters:
            store_bins(coarse, load_bins(coarse) + step_of(sweep, group))
            store_bins(fine, load_bins(fine) + step_of(sweep, place))
        else:
            store_bins(coarse, load_bins(coarse) - step_of(sweep, group))
            store_bins(fine, load_bins(fine) - step_of(sweep, place))


cdef inline Bins window_bins(const Sweep* sweep, Py_ssize_t line, Py_ssize_t first) noexcept nogil:
    """One group of the window that begins at this column."""
    cdef Bins bins = no_bins()
    cdef Py_ssize_t column
    for column in range(first, first + sweep.width):
        bins = bins + load_bins(group_at(sweep, line, column))
    return bins


cdef inline Bins moved_on(
    const Sweep* sweep, Bins bins, Py_ssize_t line, Py_ssize_t first
) noexcept nogil:
    """One group of the window that begins at this column, from that of the window before."""
    cdef const uint16_t* leaving = group_at(sweep, line, first - 1)
    return bins + (load_bins(leaving + sweep.width * GROUPED_BINS) - load_bins(leaving))


# The groups of a window's histogram. Each is brought up to date only when it is needed.
cdef struct LazyGroups:
    uint16_t counts[<int>BINS]
    # The column at which each one's window begins.
    Py_ssize_t firsts[<int>GROUPS]
    # The running counts of whole groups, after a 0.
    uint16_t before[1 + <int>GROUPS]


cdef inline Py_ssize_t code_reaching(
    const Sweep* sweep, LazyGroups* window, Bins coarse, Py_ssize_t first, uint16_t count
) noexcept nogil:
    """The least code up to which the window at this column has so many cells."""
    cdef Py_ssize_t group = first_reaching(coarse, count), column = window.firsts[group]
    cdef Bins fine = load_bins(&window.counts[group * GROUPED_BINS])
    if 2 * (first - column) > sweep.width:
        fine, column = window_bins(sweep, 1 + group, first), first
    while column < first:
        fine, column = moved_on(sweep, fine, 1 + group, column + 1), column + 1
    store_bins(&window.counts[group * GROUPED_BINS], fine)
    window.firsts[group] = first
    return group * GROUPED_BINS + first_reaching(fine, count - window.before[group])


cdef inline void quantiles_along(
    const Sampling* work, const Sweep* sweep, BlockSpan span, Py_ssize_t result, const Key* keys
) noexcept nogil:
    cdef Bins coarse = window_bins(sweep, 0, 0)
    cdef LazyGroups window
    cdef Py_ssize_t first, lower, upper, low, high
    window.before[0] = 0
    for first in range(<int>GROUPS):
        window.firsts[first] = -sweep.width
    for first in range(span.outputs):
        coarse = moved_on(sweep, coarse, 0, first) if first else coarse
        store_bins(&window.before[1], coarse)
        lower, upper = lower_depth(work, result), upper_depth(work, result)
        low = high = code_reaching(sweep, &window, coarse, first, sweep.taps - lower)
        if upper != lower:
            high = code_reaching(sweep, &window, coarse, first, sweep.taps - upper)
        put_keys(work, result, keys[low], keys[high], <Key*>NULL)
        result += span.result_step


cdef inline void majorities_along(
    const Sampling* work, const Sweep* sweep, Py_ssize_t groups, BlockSpan span, Py_ssize_t result,
    const Key* keys
) noexcept nogil:
    cdef Bins window[<int>GROUPS]
    cdef Bins valid, fullest
    cdef Py_ssize_t first, group, code
    cdef uint16_t most
    for group in range(groups):
        window[group] = window_bins(sweep, 1 + group, 0)
    for first in range(span.outputs):
        for group in range(groups if first else 0):
            window[group] = moved_on(sweep, window[group], 1 + group, first)
        fullest = valid = window[0] - first_bin(sweep.taps - valid_cells(work, result, sweep.taps))
        for group in range(1, groups):
            fullest = fuller(fullest, window[group])
        most, group = highest_count(fullest), 1
        code = first_reaching(valid, most)
        while group < groups and code == group * GROUPED_BINS:
            code, group = code + first_reaching(window[group], most), group + 1
        put_keys(work, result, keys[code], keys[code], <Key*>NULL)
        result += span.result_step


cdef inline void sweep_plane(
    const Sampling* work, const KeyBlock* block, const Sweep* sweep, bint is_majority,
    Py_ssize_t plane, const Key* keys
) noexcept nogil:
    cdef const BlockAxis* axes = &work.kernel.constants.ordinals.axes[0]
    cdef const BlockSpan* spans = &block.spans[0]
    cdef Py_ssize_t height = axes[1].size, length = spans[2].cells, row, layer, result
    cdef Py_ssize_t unwatched = 0
    cdef const uint8_t* codes
    memset(sweep.columns, 0, (1 + sweep.groups) * sweep.pitch * sizeof(uint16_t))
    for row in range(spans[1].cells):
        if stops_before(work.watch, length * axes[0].size, &unwatched):
            return
        for layer in range(plane, plane + axes[0].size):
            codes = sweep.codes + layer * spans[0].pitch + row * spans[1].pitch
            count_row(sweep, is_majority, True, codes, length)
            if row >= height:
                count_row(sweep, is_majority, False, codes - height * spans[1].pitch, length)
        if row + 1 < height:
            continue
        result = block.first_result + plane * spans[0].result_step
        result += (row + 1 - height) * spans[1].result_step
        if not is_majority:
            quantiles_along(work, sweep, spans[2], result, keys)
        elif sweep.groups == 1:
            majorities_along(work, sweep, 1, spans[2], result, keys)
        else:
            majorities_along(work, sweep, sweep.groups, spans[2], result, keys)


cdef void sweep_block(
    const Sampling* given, const KeyBlock* block, const uint8_t* codes, Py_ssize_t code_count,
    const Key* keys, uint16_t* columns
) noexcept nogil:
    """`keys` has the key of each code. `columns` has room for the block's, and one more."""
    cdef Sampling work = given[0]
    cdef const BlockAxis* axes = &work.kernel.constants.ordinals.axes[0]
    cdef Sweep sweep
    cdef Py_ssize_t i
    sweep.codes, sweep.groups = codes, (code_count + GROUPED_BINS - 1) // GROUPED_BINS
    # An odd number of columns keeps the groups of one from evicting each other.
    sweep.columns, sweep.pitch = columns, (block.spans[2].cells | 1) * GROUPED_BINS
    sweep.width, sweep.taps = axes[2].size, work.run
    for i in range(2 * GROUPED_BINS):
        sweep.steps[i] = i >= GROUPED_BINS
    for i in range(block.spans[0].outputs):
        if work.choice.is_majority:
            sweep_plane(&work, block, &sweep, True, i, keys)
        else:
            sweep_plane(&work, block, &sweep, False, i, keys)
