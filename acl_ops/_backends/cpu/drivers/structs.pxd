# What planning tells the drivers. ../records.py has the same records for Python, and
# checks them against these. All sizes and strides are in bytes.
from libc.stdint cimport int64_t, uint8_t, uint64_t

from acl_ops._backends.cpu.kernels.constants cimport Kernel


cpdef enum:
    # The most that one kernel call reduces. A longer window is cut into QUARTERS.
    MOST_TAPS = 16
    QUARTERS = 4
    # Bounds a thread's state; 2 ** 20 windows then share one core.
    MOST_LEVELS = 20
    # The ways in which a pooling reads its input: values and counts, or high and low words.
    MOST_STREAMS = 2
    # A thread's scratch memory starts with this much room for its driver's own state.
    STATE_BYTES = 2048
    # Holds a whole number of any lane.
    FILLER_BYTES = 16
    # Those of a Box.
    AXES = 4
    # The arrays inside a chain. The most so far are a chunked 3-D variance's, at about 60.
    MOST_LINKS = 96


# The rows that passes read and write. Numbers below PASS_BUFFERS are buffers.
cpdef enum:
    REDUCED_ROWS = 0
    # That one, a pass's source and target, and the cells that its `base` reads.
    PASS_BUFFERS = 4
    RESULT_ROWS = PASS_BUFFERS


# Which of a tile's Lookaheads a kernel serves.
cpdef enum Fetch:
    FOR_INPUT
    FOR_RESULT
    FOR_NEITHER


# How the rows of the engine's buffer are reduced.
cpdef enum Across:
    # Each column is its own window.
    NOT_AT_ALL
    # By passes, with vectors along a row that is padded with the identity.
    IN_PASSES
    # As the rows were, with vectors across the channels of a pixel.
    BY_PIXEL


cpdef enum Edge:
    REPLICATE
    MIRROR
    CONSTANT
    # Only chains make these.
    REFLECT
    WRAP
    ABSENT


# What a Feed puts where a window has input.
cpdef enum Supply:
    CELLS
    INDICES
    ZEROS
    # A double for each output instead: how many cells its window has.
    COUNTS


# What a cell gets of the gradient of a window that it looks at.
cpdef enum Share:
    # All, if the window's index is the cell's own.
    IF_CHOSEN
    WHOLE
    # All, if it holds the cell. Not every column of a stretched row looks only at such windows.
    IF_HELD
    # So much of each source as `weights` says.
    WEIGHTED


# A part of a thread's scratch memory. Vectors may stray into the slack after `size`.
cdef struct Buffer:
    Py_ssize_t offset
    Py_ssize_t size


# `count` buffers like the first, `step` apart.
cdef struct BufferSeries:
    Buffer first
    Py_ssize_t count
    Py_ssize_t step


# Any array is seen as planes of rows of columns of channels.
cdef struct Box:
    Py_ssize_t planes
    Py_ssize_t rows
    Py_ssize_t columns
    Py_ssize_t channels


cdef struct Strides:
    Py_ssize_t plane
    Py_ssize_t row
    Py_ssize_t column
    Py_ssize_t channel


# How an array's elements become the packed lanes that a kernel works on, or the reverse.
cdef struct Port:
    Strides strides
    Py_ssize_t itemsize
    Py_ssize_t lane_size
    # Bytes are reversed in units of this size, unless it is 0.
    Py_ssize_t swap_size
    # Whether each row is native elements with no gap.
    bint packed
    # Whether a kernel that writes the array's own memory stores past the caches.
    bint streamed
    # Each of these may be absent. `adjust` follows `convert`, and only when reading.
    Kernel gather
    Kernel convert
    Kernel adjust


# Where the next tile's data lies, if the first and the last array go on in a straight line.
cdef struct Advance:
    # As in Lookahead; 0 not to fetch ahead.
    Py_ssize_t input_pace
    Py_ssize_t result_pace
    # Result row or column `i` first needs input `i * stride + offset`, beyond its neighbour's.
    Py_ssize_t row_stride
    Py_ssize_t row_offset
    Py_ssize_t column_stride


cdef struct ReducedAxis:
    # As in Window.
    Py_ssize_t length
    Py_ssize_t outputs
    Py_ssize_t size
    Py_ssize_t stride
    Py_ssize_t dilation
    Py_ssize_t before
    Py_ssize_t after
    # The windows from the first up to the stop hold no padding.
    Py_ssize_t inner_first
    Py_ssize_t inner_stop
    # 2 ** levels neighbouring windows share what they have in common.
    int levels


# One kernel call over the tile, along its rows.
cdef struct Pass:
    Kernel kernel
    # Numbers of rows, as above.
    int source
    int target
    # The taps lie `step` apart in the source, but for one at `base_offset` in `base`, if any.
    Py_ssize_t taps
    Py_ssize_t step
    bint has_base
    int base
    Py_ssize_t base_offset
    # It makes `first` pixels for the tile's first column, and `further` for each other.
    Py_ssize_t first
    Py_ssize_t further
    Fetch fetches


cdef struct PoolingBuffers:
    # By the numbers that passes use.
    Buffer passes[<int>PASS_BUFFERS]
    # Each stream's finished windows, unless they go straight to the result; then their means.
    Buffer sums[<int>MOST_STREAMS]
    Buffer means
    # What neighbouring windows share, one buffer a level: down each stream, and along a row.
    BufferSeries row_cores[<int>MOST_STREAMS]
    BufferSeries column_cores
    # QUARTERS buffers for each time that a long window is cut.
    BufferSeries parts
    # A row of the constant border.
    Buffer constants
    # What each cell of a row adds to its index.
    Buffer offsets
    # The input as lanes, and elements between being gathered and converted.
    Buffer stage
    Buffer spare


cdef struct Pooling:
    Kernel reduce
    # Unless absent, sums the input where it lies, instead of converting it first.
    Kernel accumulate
    ReducedAxis rows
    ReducedAxis columns
    Across across
    # What pads a row: the reduction's identity, unless there is a constant border.
    uint8_t filler[<int>FILLER_BYTES]
    bint constant_border
    # Whether the windows along a row tile it exactly, so that rows can be joined.
    bint seamless
    # Whether the rows need no reducing or padding, so that they can be used where they lie.
    bint rows_ready
    # Whether staging takes a whole tile's input at once, rather than a few taps at a time.
    bint stage_whole
    # Rows shorter than a vector, and ready rows, are read this far past their end.
    Py_ssize_t vector_bytes
    Py_ssize_t overread
    # Whether cells are ranked with their index, and what a row and a column add to that.
    bint indexed
    int64_t row_weight
    int64_t column_weight
    # From one row of a pass's buffer to the next.
    Py_ssize_t pitch
    PoolingBuffers buffers


# A number for each row of a tile, and for each element of a row. Their product counts a window.
cdef struct CellCounts:
    Buffer rows
    Buffer columns


cdef struct Averaging:
    # Unless absent, joins the two streams: the sums of high and of low words.
    Kernel join_words
    # Unless absent, adds each window's padding to the second stream.
    Kernel add_padding
    Kernel divide
    # Of one element.
    Py_ssize_t sum_size
    Py_ssize_t mean_size
    Py_ssize_t divisor_size
    # Whether the second stream holds the divisors.
    bint counted
    # Whether `divisors` would hold the same for every window, and what.
    bint uniform
    double divisor
    bint count_padding
    # The windows before trimming.
    ReducedAxis rows
    ReducedAxis columns
    CellCounts divisors
    # The same without padding, for `add_padding`.
    CellCounts inside
    # The number 1, as the factor of every row if `counted`.
    Buffer one


cdef struct Stencil:
    Kernel kernel
    # Of the input, in pixels.
    Py_ssize_t height
    Py_ssize_t width
    # The sum of the arms, and where result (0, 0) lies in the input.
    Py_ssize_t radius
    Py_ssize_t first_row
    Py_ssize_t first_column
    # The first pass's border, and one lane of its constant. The others replicate.
    Edge border
    uint8_t constant[<int>FILLER_BYTES]
    # The bytes before the first pixel of a staged row, and from one such row to the next.
    Py_ssize_t margin
    Py_ssize_t pitch
    # The tile with its halo. Several passes go back and forth between the two.
    Buffer region
    Buffer other_region
    Buffer constant_row
    # As in Pooling and its buffers. There are offsets only if cells are ranked.
    int64_t row_weight
    int64_t column_weight
    Buffer offsets
    # Elements between being gathered and converted.
    Buffer spare


cdef struct OnePass:
    Kernel kernel
    ReducedAxis rows
    ReducedAxis columns
    # What lies outside the image, as the input would hold it.
    uint8_t stored_filler[<int>FILLER_BYTES]
    double divisor
    Edge edge
    # Of each element that the kernel makes.
    Py_ssize_t made_size
    # As in Pooling, if there are indices.
    int64_t row_weight
    int64_t column_weight
    # The bytes that the kernel may read on either side of a row.
    Py_ssize_t overread
    # Whether it needs rows that follow each other without a gap.
    bint joins_rows
    # These four are as in Band.
    Py_ssize_t lanes_pitch
    Py_ssize_t mask_pitch
    Buffer filler_row
    Buffer lanes
    # The input, where the kernel cannot read it in place.
    Buffer stage
    # What it makes, unless that goes straight to the result; then the means of that.
    Buffer made
    Buffer means
    # Elements between being converted and scattered.
    Buffer spare


cdef struct WholePlanes:
    # Reduces a chunk as its port gives it, and reduces the results of that.
    Kernel reduce
    Kernel merge
    # Absent unless indices are wanted.
    Kernel find
    # Of what those two kernels make.
    Py_ssize_t lane_size
    int streams
    # A plane's cells, and those of each of its chunks but the last. Chunks go in row-major order.
    # Short rows with gaps between them are the pixels of one row, which a shuffle can gather.
    Box plane
    Box chunk
    # A chunk of each of a tile's planes, where it cannot be reduced in place.
    Buffer stage
    # A pixel for each of those planes: for each stream, then the means and the indices.
    BufferSeries totals
    Buffer means
    Buffer indices
    # Elements between being gathered and converted.
    Buffer spare


cdef struct Collecting:
    Kernel collect
    Kernel copy
    # Repeats each pixel of a row for its stride. Absent for pixels wider than a vector.
    Kernel stretch
    Share share
    ReducedAxis rows
    ReducedAxis columns
    # Whether kernels take a column at a time, so that strided rows need no stretching.
    bint by_pixel
    # A cell's own index is the weighted sum of its row and its column, under the mask.
    int64_t row_weight
    int64_t column_weight
    int64_t index_mask
    # By source, then row tap, then column tap.
    double weights[<int>MOST_STREAMS * 3 * 3]
    # Unless CONSTANT, the cells one outside the image are made too, and added to their originals.
    Edge edge
    Py_ssize_t vector_bytes
    # From one row of `padded` to the next, and likewise of `stretched`.
    Py_ssize_t pitch
    Py_ssize_t stretched_pitch
    # The windows that a tile looks at: as lanes, and for each source among zeros and stretched.
    Buffer dense
    BufferSeries padded
    BufferSeries stretched
    # A row each: what each element's column adds to its index, or a mask for each look back.
    BufferSeries keys
    Buffer taps
    # The tile, unless it goes straight to the result.
    Buffer sums
    # Elements between being gathered and converted.
    Buffer spare


# The rest of a Sampling.
cdef struct Sampled:
    Kernel kernel
    int sources
    Py_ssize_t run
    Py_ssize_t run_step
    bint has_nans
    Buffer spare


# One axis of a chain's tiles.
cdef struct FedAxis:
    # With and without the taps that no window has in the input.
    ReducedAxis whole_window
    ReducedAxis window
    # There are `tiles` of so many outputs, from the `first` on.
    Py_ssize_t first
    Py_ssize_t outputs
    Py_ssize_t tiles
    # A buffer has so many places. They are the cells from the first window's start on, unless
    # there are `taps`: then each window has so many of its own, in each of its `chunks`.
    Py_ssize_t places
    Py_ssize_t taps
    Py_ssize_t chunks


cdef struct Chained:
    FedAxis axes[<int>AXES]
    Edge edge
    # The scratch memory of the inner programs.
    Buffer inner
    # Unless it has no size, a tile ends after its guards if they leave no byte of 1 here.
    Buffer wanted


# An array inside a chain: a buffer, or if that has no size, part of the array behind a port.
cdef struct Link:
    Buffer buffer
    int port
    # Its first element, and how far that moves with the tile and with the chunk.
    Py_ssize_t offset
    Strides per_output
    Strides per_chunk


# Fills the link of that number from the array behind the chain's port `source`.
cdef struct Feed:
    Supply supply
    int source
    int link
    # Its strides go from place to place. For INDICES, these and `cell` count indices.
    Port port
    # From cell to cell of the source, and from place to place of the link.
    Strides cell
    Strides place
    # The bits of a constant border, and of a place that has no cell.
    uint64_t border
    uint64_t nothing
    # For COUNTS.
    bint counts_input
    bint counts_padding


# One call of a row kernel in a formula.
cdef struct Instruction:
    Kernel kernel
    int sources
    int targets


# A source or target of that: a buffer, or if that has no size, a port's row from `offset` on.
cdef struct Argument:
    Buffer buffer
    int port
    Py_ssize_t offset
    # 0 for a number, which is one vector for the whole row.
    Py_ssize_t itemsize


# Where a value of a pipeline lies: in a strip, or if `buffer` has no size, behind a port.
cdef struct Lodging:
    Buffer buffer
    int port
    # Where its row 0 would lie at tick 0.
    Py_ssize_t offset
    # Every 2 ** doublings ticks, a strip drops its first `advance` bytes.
    int doublings
    Py_ssize_t advance


# Of the rows that a strip keeps, in the last of every 2 ** doublings ticks. They are so many lines
# of `size` bytes. The source and the target are offsets in a thread's scratch memory.
cdef struct Move:
    int doublings
    Py_ssize_t lines
    Py_ssize_t size
    Py_ssize_t source
    Py_ssize_t source_step
    Py_ssize_t target
    Py_ssize_t target_step


# The turns of a stage that one program serves. Each ends a period of 2 ** doublings ticks.
cdef struct Turns:
    Py_ssize_t first
    Py_ssize_t stop
    int doublings
    # A thread that starts amid the rows takes the turns of so many ticks before its own too.
    Py_ssize_t warming


# Where an array of that program begins in turn 0, from its value's row 0.
cdef struct Access:
    int lodging
    Py_ssize_t offset
    Py_ssize_t per_turn
