# How drivers call kernels. All strides and steps are in bytes.
from libc.stdint cimport int32_t, int64_t, uint8_t

from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead
from acl_ops._backends.cpu.kernels.watch cimport Watch
from acl_ops._backends.cpu.records.constants cimport MOST_OPERANDS, Choice, Kernel, RunningConstants


cdef enum:
    # Sources or targets of a Sampling.
    MOST_SAMPLED = 4


cdef struct Block:
    char* data
    Py_ssize_t row
    Py_ssize_t plane


# The work of a row function: `length` elements of each operand, none touched beyond that.
cdef struct Row:
    Py_ssize_t length
    # For kernels/elementwise.pyx: whether to fetch ahead, and to store past the caches.
    bint prefetched
    bint streamed
    # For `gather`: the end of the source's memory.
    char* source_end
    # For `rank`: a cell's index is the first plus its own offset, a word of a rank.
    int64_t first_index
    char* index_offsets
    char* targets[MOST_OPERANDS]
    char* sources[MOST_OPERANDS]


# The work of a block function: `size` bytes of each target row. A window's first tap is
# in sources[0], and its others lie `step` apart from sources[1] on.
cdef struct Rows:
    Py_ssize_t planes
    Py_ssize_t rows
    Py_ssize_t size
    Py_ssize_t taps
    Py_ssize_t step
    # For the sources, and for the targets. A kernel with only one to serve takes the first.
    Lookahead* ahead
    Block targets[MOST_OPERANDS]
    Block sources[MOST_OPERANDS]


# A vector of a flat plane that holds results: where it starts, and how many it has.
cdef struct Pick:
    int32_t first
    int32_t count


# The work of a one-pass kernel, which makes whole rows. Lengths count elements, and a pixel has
# `channels` of them. Up to OVERREAD_VECTORS of lanes may be read on either side of each row.
cdef struct Band:
    Py_ssize_t planes
    Py_ssize_t channels
    # Row 0 is the first window's first. Those from `top` up to `bottom` are the image's.
    Block source
    Py_ssize_t top
    Py_ssize_t bottom
    Py_ssize_t width
    # Gapless.
    Block target
    Py_ssize_t rows
    Py_ssize_t length
    # A window's taps and the pixels between them, down and along, and the padding on the left.
    Py_ssize_t row_taps
    Py_ssize_t row_dilation
    Py_ssize_t column_taps
    Py_ssize_t column_dilation
    Py_ssize_t left
    # What lies outside the image: a vector of lanes, and a row of the source's dtype.
    uint8_t* filler
    char* filler_row
    double divisor
    # A second gapless result, if there is one.
    char* second
    # For Sobel: whether the border copies the edge, or the cell next to it. Else it is the filler.
    bint replicates
    bint mirrors
    # For `running`: its constants, whether `lanes` is as the band above left it, and which of the
    # image's rows is row 0.
    const RunningConstants* running
    bint follows
    Py_ssize_t first_row
    # Unless NULL, the border copies: the row for each of the padding's above and below, and then
    # the element of a row for each of those on the left and on the right.
    const int32_t* originals
    # For onepass/indices.pxi: indices have `index_size` bytes, and are the weighted sums of a
    # cell's row and column, plus the first. Then the windows' strides.
    Py_ssize_t index_size
    int64_t first_index
    int64_t row_weight
    int64_t column_weight
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    # For the source, then for the target.
    Lookahead* ahead
    # For `flat`: its buffer, with the bytes of a plane there; a row of masks for each column tap,
    # `mask_pitch` apart; and unless every cell is a result, the picks and a shuffle for each.
    char* lanes
    Py_ssize_t lanes_pitch
    uint8_t* masks
    Py_ssize_t mask_pitch
    const Pick* picks
    uint8_t* shuffles


# Where a target's element finds one of its terms, from its own place in `values` and `keys`.
cdef struct Tap:
    Py_ssize_t value
    Py_ssize_t key
    double weight


# The work of taps/collect.pxi: `size` bytes of each target row.
cdef struct Terms:
    Py_ssize_t planes
    Py_ssize_t rows
    Py_ssize_t size
    Block target
    Block values
    Block keys
    const Tap* taps
    Py_ssize_t count
    # An element's own index is the sum of its entry in `index_offsets`, `first_index`, and a step
    # for each plane and row before it, under the mask.
    char* index_offsets
    int64_t first_index
    int64_t plane_step
    int64_t row_step
    int64_t index_mask


# The work of a kernel that finds a window's taps in a table: `length` elements of each target row.
# The windows hold no padding, and a vector may be read past any row.
cdef struct Sampling:
    const Kernel* kernel
    Py_ssize_t rows
    Py_ssize_t length
    Py_ssize_t channels
    Py_ssize_t itemsize
    # From a window's first cell to each tap, or to each run of so many taps, `run_step` apart.
    const Py_ssize_t* offsets
    Py_ssize_t taps
    Py_ssize_t run
    Py_ssize_t run_step
    # For weighted/filters.pxi: a weight for each tap, in the dtype of the cells. For
    # rank/ordinals.pxi: its lists of cells.
    const char* weights
    # From one pixel's window to the next. Kernels that take a vector of windows need them gapless.
    Py_ssize_t window_step
    # For the kernels of rank.pyx.
    Choice choice
    # Room for a window's cells, if the kernel gathers them.
    char* spare
    # Large windows make one call take seconds.
    Watch* watch
    Block sources[MOST_SAMPLED]
    Block targets[MOST_SAMPLED]


# The work of a kernel that moves a window of `size` neighbouring floats along one row, a place at
# a time. Of the places that its `outputs` windows cover, so many `before` the cells are absent, and
# so are any after them. Nothing else is read.
cdef struct Series:
    const Kernel* kernel
    Py_ssize_t size
    Py_ssize_t outputs
    Py_ssize_t before
    Py_ssize_t length
    const char* cells
    char* target
    char* spare
    Watch* watch


# Fused kernels have further pointer arguments, which select their types and are never read.
ctypedef void (*RowFunction)(const Kernel*, const Row*) noexcept nogil
ctypedef void (*BlockFunction)(const Kernel*, const Rows*) noexcept nogil
ctypedef void (*BandFunction)(const Band*) noexcept nogil
ctypedef void (*SamplingFunction)(const Sampling*) noexcept nogil
ctypedef void (*SeriesFunction)(const Series*) noexcept nogil
ctypedef void (*TermsFunction)(const Terms*) noexcept nogil


cdef inline Block block(char* data, Py_ssize_t row, Py_ssize_t plane) noexcept nogil:
    cdef Block made
    made.data, made.row, made.plane = data, row, plane
    return made


cdef inline Block moved(Block rows, Py_ssize_t offset) noexcept nogil:
    return block(rows.data + offset, rows.row, rows.plane)


cdef inline void copy_work(Rows* copy, const Rows* work, int targets, int sources) noexcept nogil:
    """Of the operands in use. A local copy stays in registers, which no store can alias."""
    cdef int i
    copy.planes, copy.rows, copy.size = work.planes, work.rows, work.size
    copy.taps, copy.step, copy.ahead = work.taps, work.step, work.ahead
    for i in range(targets):
        copy.targets[i] = work.targets[i]
    for i in range(sources):
        copy.sources[i] = work.sources[i]


cdef inline void join_planes(Rows* work) noexcept nogil:
    """See a window kernel's planes as further rows where they can be: that loop is tighter."""
    if work.rows == 1:
        work.targets[0].row = work.targets[0].plane
        work.sources[0].row, work.sources[1].row = work.sources[0].plane, work.sources[1].plane
    elif (
        work.targets[0].plane != work.rows * work.targets[0].row
        or work.sources[0].plane != work.rows * work.sources[0].row
        or work.sources[1].plane != work.rows * work.sources[1].row
    ):
        return
    work.planes, work.rows = 1, work.planes * work.rows


cdef inline char* row_at(Block rows, Py_ssize_t plane, Py_ssize_t row) noexcept nogil:
    return rows.data + plane * rows.plane + row * rows.row
