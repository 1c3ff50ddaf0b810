"""What planning tells the drivers. All sizes and strides are in bytes."""

from enum import IntEnum
from typing import Annotated, NamedTuple, TypedDict

from acl_ops._backends.cpu.records import CInt, Int64, UInt64
from acl_ops._backends.cpu.records.constants import Choice, Kernel

#: The most that one kernel call reduces. A longer window is cut into QUARTERS.
MOST_TAPS = 16
QUARTERS = 4
#: Bounds a thread's state; 2 ** 20 windows then share one core.
MOST_LEVELS = 20
#: The ways in which a pooling reads its input: values and counts, or high and low words.
MOST_STREAMS = 2
#: A thread's scratch memory starts with this much room for its driver's own state.
STATE_BYTES = 2048
#: The bytes of a filler, which hold a whole number of any lane.
FILLER_BYTES = 16
#: The axes of a Box.
AXES = 4
#: Those of them that can have windows: all but the channels.
WINDOW_AXES = 3
BYTE_VALUES = 256
#: The arrays inside a TileProgram. The most so far are a chunked 3-D variance's, at about 60.
MOST_BINDINGS = 96


# The rows that passes read and write. Numbers below PASS_BUFFERS are buffers.
REDUCED_ROWS = 0
#: The buffers are that one, a pass's source and target, and the cells that its `base` reads.
PASS_BUFFERS = 4
RESULT_ROWS = PASS_BUFFERS


class Fetch(IntEnum):
    """Which of a tile's Lookaheads a kernel serves."""

    FOR_INPUT = 0
    FOR_RESULT = 1
    FOR_NEITHER = 2


class Across(IntEnum):
    """How the rows of the engine's buffer are reduced."""

    #: Each column is its own window.
    NOT_AT_ALL = 0
    #: By passes, with vectors along a row that is padded with the identity.
    IN_PASSES = 1
    #: As the rows were, with vectors across the channels of a pixel.
    BY_PIXEL = 2


class Edge(IntEnum):
    REPLICATE = 0
    MIRROR = 1
    CONSTANT = 2
    #: Only a TileProgram makes these.
    REFLECT = 3
    WRAP = 4
    ABSENT = 5


class Supply(IntEnum):
    """What a Feed puts where a window has input."""

    CELLS = 0
    INDICES = 1
    ZEROS = 2
    #: A double for each output instead: how many cells its window has.
    COUNTS = 3
    #: The other way round: when the tile is done, the buffer's outputs are copied to the array.
    RESULTS = 4


class Share(IntEnum):
    """What a cell gets of the gradient of a window that it looks at."""

    #: All, if the window's index is the cell's own.
    IF_CHOSEN = 0
    WHOLE = 1
    #: All, if it holds the cell. Not every column of a stretched row looks only at such windows.
    IF_HELD = 2
    #: So much of each source as `weights` says.
    WEIGHTED = 3


class Buffer(TypedDict):
    """A part of a thread's scratch memory. Vectors may stray into the slack after `size`."""

    offset: int
    size: int


class BufferSeries(TypedDict):
    """`count` buffers like the first, `step` apart."""

    first: Buffer
    count: int
    step: int


class Box(NamedTuple):
    """Any array is seen as planes of rows of columns of channels."""

    planes: int
    rows: int
    columns: int
    channels: int


class Strides(TypedDict):
    plane: int
    row: int
    column: int
    channel: int


class Port(TypedDict):
    """How an array's elements become the packed lanes that a kernel works on, or the reverse."""

    strides: Strides
    itemsize: int
    lane_size: int
    #: Bytes are reversed in units of this size, unless it is 0.
    swap_size: int
    #: Whether each row is native elements with no gap.
    packed: bool
    #: Whether a kernel that writes the array's own memory stores past the caches.
    streamed: bool
    #: Each of these may be absent. `adjust` follows `convert`, and only when reading.
    gather: Kernel
    convert: Kernel
    adjust: Kernel


class Advance(TypedDict):
    """Where the next tile's data lies, if the first and the last array go on in a straight line."""

    #: As in Lookahead; 0 not to fetch ahead.
    input_pace: int
    result_pace: int
    #: Result row or column `i` first needs input `i * stride + offset`, beyond its neighbour's.
    row_stride: int
    row_offset: int
    column_stride: int


class ReducedAxis(TypedDict):
    #: As in Window.
    length: int
    outputs: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int
    #: The windows from the first up to the stop hold no padding.
    inner_first: int
    inner_stop: int
    #: 2 ** levels neighbouring windows share what they have in common.
    levels: CInt


class Pass(TypedDict):
    """One kernel call over the tile, along its rows."""

    kernel: Kernel
    #: Numbers of rows, as above.
    source: CInt
    target: CInt
    #: The taps lie `step` apart in the source, but for one at `base_offset` in `base`, if any.
    taps: int
    step: int
    has_base: bool
    base: CInt
    base_offset: int
    #: It makes `first` pixels for the tile's first column, and `further` for each other.
    first: int
    further: int
    fetches: Fetch


class PoolingBuffers(TypedDict):
    #: The rows of the passes, by the numbers in Pass.
    passes: Annotated[list[Buffer], PASS_BUFFERS]
    #: Each stream's finished windows, unless they go straight to the result; then their means.
    sums: Annotated[list[Buffer], MOST_STREAMS]
    means: Buffer
    #: What neighbouring windows share, one buffer a level: down each stream, and along a row.
    row_cores: Annotated[list[BufferSeries], MOST_STREAMS]
    column_cores: BufferSeries
    #: QUARTERS buffers for each time that a long window is cut.
    parts: BufferSeries
    #: A row of the constant border.
    constants: Buffer
    #: What each cell of a row adds to its index.
    offsets: Buffer
    #: The input as lanes, and elements between being gathered and converted.
    stage: Buffer
    spare: Buffer


class Pooling(TypedDict):
    reduce: Kernel
    #: Unless absent, sums the input where it lies, instead of converting it first.
    accumulate: Kernel
    rows: ReducedAxis
    columns: ReducedAxis
    across: Across
    #: What pads a row: the reduction's identity, unless there is a constant border.
    filler: Annotated[bytes, FILLER_BYTES]
    constant_border: bool
    #: Whether the windows along a row tile it exactly, so that rows can be joined.
    seamless: bool
    #: Whether the rows need no reducing or padding, so that they can be used where they lie.
    rows_ready: bool
    #: Whether staging takes a whole tile's input at once, rather than a few taps at a time.
    stage_whole: bool
    #: Whether staging goes on to each row's end, past the last window, so that the rows join up.
    stage_row_ends: bool
    #: Rows shorter than a vector, and ready rows, are read this far past their end.
    vector_bytes: int
    overread: int
    #: Whether cells are ranked with their index, and what a row and a column add to that.
    indexed: bool
    row_weight: Int64
    column_weight: Int64
    #: From one row of a pass's buffer to the next.
    pitch: int
    buffers: PoolingBuffers


class CellCounts(TypedDict):
    """A number for each row of a tile, and for each element of a row. Their product counts a
    window.
    """

    rows: Buffer
    columns: Buffer


class Averaging(TypedDict):
    #: Unless absent, joins the two streams: the sums of high and of low words.
    join_words: Kernel
    #: Unless absent, adds each window's padding to the second stream.
    add_padding: Kernel
    divide: Kernel
    #: The bytes of one sum, of one mean and of one divisor.
    sum_size: int
    mean_size: int
    divisor_size: int
    #: Whether the second stream holds the divisors.
    counted: bool
    #: Whether `divisors` would hold the same for every window, and what.
    uniform: bool
    divisor: float
    count_padding: bool
    #: The windows before trimming.
    rows: ReducedAxis
    columns: ReducedAxis
    divisors: CellCounts
    #: The same without padding, for `add_padding`.
    inside: CellCounts
    #: The number 1, as the factor of every row if `counted`.
    one: Buffer


class Stencil(TypedDict):
    kernel: Kernel
    #: The input's size in pixels.
    height: int
    width: int
    #: The sum of the arms, and where result (0, 0) lies in the input.
    radius: int
    first_row: int
    first_column: int
    #: The first pass's border, and one lane of its constant. The others replicate.
    border: Edge
    constant: Annotated[bytes, FILLER_BYTES]
    #: The bytes before the first pixel of a staged row, and from one such row to the next.
    margin: int
    pitch: int
    #: The tile with its halo. Several passes go back and forth between the two.
    region: Buffer
    other_region: Buffer
    constant_row: Buffer
    #: Elements between being gathered and converted.
    spare: Buffer


class OnePass(TypedDict):
    kernel: Kernel
    rows: ReducedAxis
    columns: ReducedAxis
    #: What lies outside the image, as the input would hold it.
    stored_filler: Annotated[bytes, FILLER_BYTES]
    divisor: float
    edge: Edge
    #: The bytes of each element that the kernel makes.
    made_size: int
    #: As in Pooling, if there are indices.
    row_weight: Int64
    column_weight: Int64
    #: The bytes that the kernel may read on either side of a row.
    overread: int
    #: Whether it needs rows that follow each other without a gap.
    joins_rows: bool
    #: These four are as in Band.
    lanes_pitch: int
    mask_pitch: int
    filler_row: Buffer
    lanes: Buffer
    #: The input, where the kernel cannot read it in place.
    stage: Buffer
    #: What it makes, unless that goes straight to the result; then the means of that.
    made: Buffer
    means: Buffer
    #: Elements between being converted and scattered.
    spare: Buffer


class WholePlanes(TypedDict):
    #: Reduces a chunk as its port gives it, and reduces the results of that.
    reduce: Kernel
    merge: Kernel
    #: Absent unless indices are wanted.
    find: Kernel
    #: The bytes of each number that `reduce` and `merge` make.
    lane_size: int
    streams: CInt
    #: A plane's cells, and those of each of its chunks but the last. Chunks go in row-major order.
    #: Short rows with gaps between them are the pixels of one row, which a shuffle can gather.
    plane: Annotated[dict[str, int], "Box"]
    chunk: Annotated[dict[str, int], "Box"]
    #: A chunk of each of a tile's planes, where it cannot be reduced in place.
    stage: Buffer
    #: A pixel for each of those planes: for each stream, then the means and the indices.
    totals: BufferSeries
    means: Buffer
    indices: Buffer
    #: Elements between being gathered and converted.
    spare: Buffer


class Collecting(TypedDict):
    collect: Kernel
    copy: Kernel
    #: Repeats each pixel of a row for its stride. Absent for pixels wider than a vector.
    stretch: Kernel
    share: Share
    rows: ReducedAxis
    columns: ReducedAxis
    #: Whether kernels take a column at a time, so that strided rows need no stretching.
    by_pixel: bool
    #: A cell's own index is the weighted sum of its row and its column, under the mask.
    row_weight: Int64
    column_weight: Int64
    index_mask: Int64
    #: Sobel's weights, by source, then row tap, then column tap.
    weights: Annotated[list[float], MOST_STREAMS * 3 * 3]
    #: Unless CONSTANT, the cells one outside the image are made too, and added to their originals.
    edge: Edge
    vector_bytes: int
    #: From one row of `padded` to the next, and likewise of `stretched`.
    pitch: int
    stretched_pitch: int
    #: The windows that a tile looks at: as lanes, and for each source among zeros and stretched.
    dense: Buffer
    padded: BufferSeries
    stretched: BufferSeries
    #: A row each: what each element's column adds to its index, or a mask for each look back.
    keys: BufferSeries
    taps: Buffer
    #: The tile, unless it goes straight to the result.
    sums: Buffer
    #: Elements between being gathered and converted.
    spare: Buffer


class Scattering(TypedDict):
    axes: Annotated[list[ReducedAxis], WINDOW_AXES]
    #: What a step along each axis adds to an index, or 0 for planes without windows.
    weights: Annotated[list[UInt64], WINDOW_AXES]
    #: The axes in the order of an index's digits, from the most significant.
    digit_axes: Annotated[list[CInt], WINDOW_AXES]
    #: If indices are bytes, the element that each names: from its window's first, and by the
    #: difference of their indices.
    has_byte_indices: bool
    taps: Annotated[list[CInt], BYTE_VALUES]
    #: The tile's sums with a margin; and in elements, its first cell and a step along each axis.
    sums: Buffer
    corner: int
    steps: Annotated[list[int], WINDOW_AXES]
    #: A row of the gradients, and one of their indices.
    staged: BufferSeries
    #: Elements between being gathered and converted.
    spare: Buffer


class Folding(TypedDict):
    #: Windows of one tap: one for each cell, and for each cell of the border.
    axes: Annotated[list[ReducedAxis], WINDOW_AXES]
    edge: Edge


class Sampled(TypedDict):
    """The parts of a Sampling (kernels/calls.pxd) that the ports and the taps do not give."""

    kernel: Kernel
    sources: CInt
    run: int
    run_step: int
    choice: Choice
    spare: Buffer


class SeriesPlan(TypedDict):
    """The kernel, windows and buffers of a SeriesProgram."""

    kernel: Kernel
    line: ReducedAxis
    edge: Edge
    #: What a constant edge holds.
    constant: float
    #: For a tile's cells and its results, where they do not lie as the kernel needs them.
    stage: Buffer
    made: Buffer
    #: The kernel's own.
    spare: Buffer


class Resampling(TypedDict):
    """The kernels and buffers of a ResamplingProgram. Without any sum, it copies."""

    #: Add up rows of lanes, and the input's rows where they lie. Else those are `staged`.
    sum_of_lanes: Kernel
    sum_of_cells: Kernel
    #: Goes along the summed rows, in elements of `unit` bytes. Without it, whole pixels are taken
    #: as the rows were.
    along: Kernel
    unit: int
    #: The bytes of a row of results for which that kernel's table has one bound.
    bytes_per_bound: int
    staged: BufferSeries
    #: One for each halving of the longest sum.
    halves: BufferSeries
    #: The rows that the kernel goes along. A copy stages one there if it has to.
    summed: Buffer
    summed_pitch: int
    #: Present if it goes along the input's rows first, and holds what it makes of them.
    interpolated: Buffer
    interpolated_pitch: int
    #: Absent if kernels can write the result's own memory, where a tile's rows are evenly spaced.
    results: Buffer
    spare: Buffer


class FedAxis(TypedDict):
    """One axis of a TileProgram's tiles."""

    #: The windows with and without the taps that none of them has in the input.
    whole_window: ReducedAxis
    window: ReducedAxis
    #: There are `tiles` of so many outputs, from the `first` on.
    first: int
    outputs: int
    tiles: int
    #: A buffer has so many places. They are the cells from the first window's start on, unless
    #: there are `taps`: then each window has so many of its own, in each of its `chunks`.
    places: int
    taps: int
    chunks: int


class TilePlan(TypedDict):
    """The tiles of a TileProgram, and the border around their input."""

    axes: Annotated[list[FedAxis], AXES]
    edge: Edge
    #: The scratch memory of the inner programs.
    inner: Buffer
    #: Unless it has no size, a tile ends after its guards if they leave no byte of 1 here.
    wanted: Buffer


class TileBinding(TypedDict):
    """Where an array of a TileProgram lies: in a buffer, or if that has no size, behind a port."""

    buffer: Buffer
    port: CInt
    #: Its first element, and how far that moves with the tile and with the chunk.
    offset: int
    per_output: Strides
    per_chunk: Strides


class Feed(TypedDict):
    """Fills the buffer of that `binding` from the array behind the TileProgram's port `source`."""

    supply: Supply
    source: CInt
    binding: CInt
    #: Its strides go from place to place. For INDICES, these and `cell` count indices.
    port: Port
    #: The steps from cell to cell of the source, and from place to place of the buffer.
    cell: Strides
    place: Strides
    #: The bits of a constant border, and of a place that has no cell.
    border: UInt64
    nothing: UInt64
    #: Which cells COUNTS counts.
    counts_input: bool
    counts_padding: bool


class Instruction(TypedDict):
    """One call of a row kernel in a formula."""

    kernel: Kernel
    sources: CInt
    targets: CInt


class Argument(TypedDict):
    """An operand of an Instruction.

    It is a buffer, or if that has no size, a port's row from `offset` on.
    """

    buffer: Buffer
    port: CInt
    offset: int
    #: 0 for a number, which is one vector for the whole row.
    itemsize: int


class BufferBinding(TypedDict):
    """Where a value of a pipeline lies: in a line buffer, or if that has no size, behind a port."""

    buffer: Buffer
    port: CInt
    #: Where its row 0 would lie at tick 0.
    offset: int
    #: Every 2 ** doublings ticks, a line buffer drops its first `advance` bytes.
    doublings: CInt
    advance: int


class Move(TypedDict):
    """A copy of the rows that a line buffer keeps, in the last of every 2 ** doublings ticks.

    They are so many lines of `size` bytes. The source and the target are offsets in a thread's
    scratch memory.
    """

    doublings: CInt
    lines: int
    size: int
    source: int
    source_step: int
    target: int
    target_step: int


class Turns(TypedDict):
    """The turns of a stage that one program serves. Each ends a period of 2 ** doublings ticks."""

    first: int
    stop: int
    doublings: CInt
    #: A thread that starts amid the rows takes the turns of so many ticks before its own too.
    warming: int


class Access(TypedDict):
    """Where an array of a stage's program begins in turn 0, from its value's row 0."""

    binding: CInt
    offset: int
    per_turn: int
