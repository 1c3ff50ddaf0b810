"""The records that planning fills, and that Cython turns into the structs of the same names.

kernels/constants.pxd and drivers/structs.pxd say what each field means. Importing this
module fails unless both sides have the same fields.
"""

from typing import NamedTuple, TypedDict

from acl_ops._backends.cpu.drivers.structs import FIELDS, Across, Edge, Fetch, Share, Supply
from acl_ops._core.planes import Extent


class AddConstants(TypedDict):
    factor: float


class ArithmeticConstants(TypedDict):
    function: int
    first_is_number: bool
    second_is_number: bool


class AvoidConstants(TypedDict):
    below: float
    nodata: float
    above: float


class BetweenConstants(TypedDict):
    avoids: bool
    nodata: int


class BitFieldConstants(TypedDict):
    shift: int
    sign_bit: int


class CodesConstants(TypedDict):
    magnitude: bool
    phase: bool
    l1: bool
    whole_turn: bool


class CopyConstants(TypedDict):
    itemsize: int


class DivideConstants(TypedDict):
    rooted: bool
    rounded: bool


class EnoughConstants(TypedDict):
    least: int


class ExtremeConstants(TypedDict):
    shared: int
    lower_first: int


class FoldConstants(TypedDict):
    identity: bytes
    source_step: int


class GatherConstants(TypedDict):
    table: bytes
    group: int
    lowest: int
    source_step: int
    target_step: int


class JointTruthConstants(TypedDict):
    bits: int
    both: bool


class MarkConstants(TypedDict):
    filler: int


class MeanConstants(TypedDict):
    divisor: float
    rooted: bool
    rounded: bool
    least: float
    filler: float
    avoid: AvoidConstants


class MendConstants(TypedDict):
    least_trusted: float
    first_factor: float
    second_factor: float
    avoid: AvoidConstants


class MomentsConstants(TypedDict):
    merges: bool
    counted: bool
    precise: bool
    finishes: bool
    rooted: bool
    narrows: bool
    least: float
    windows_apart: int
    taps_apart: int


class OrderConstants(TypedDict):
    turn: int
    back: bool


class PickConstants(TypedDict):
    table: bytes
    source_step: int
    target_step: int


class PolarConstants(TypedDict):
    magnitude: bool
    phase: bool
    l1: bool
    turn: float
    period: float
    least_wrapped: float


class RankConstants(TypedDict):
    paired: bool
    flip: int
    is_float: bool
    infinity: int
    nan_key: int


class IndexConstants(TypedDict):
    paired: bool


class ShiftConstants(TypedDict):
    bits: int


class SiftConstants(TypedDict):
    compared: int
    nodata: int
    size: int
    infinity: int
    masked: bool
    fills: bool
    filler: int


class SlopesConstants(TypedDict):
    magnitude: bool
    phase: bool
    l1: bool
    per_radian: float


class SparseConstants(TypedDict):
    nodata: float


class StretchConstants(TypedDict):
    table: bytes
    store_step: int
    target_step: int
    source_step: int


class TermConstants(TypedDict):
    power: int
    omit_nan: bool


class TruthConstants(TypedDict):
    bits: int


class ValidConstants(TypedDict):
    nodata: float
    omit_nan: bool


KernelConstants = (
    AddConstants
    | ArithmeticConstants
    | AvoidConstants
    | BetweenConstants
    | BitFieldConstants
    | CodesConstants
    | CopyConstants
    | DivideConstants
    | EnoughConstants
    | ExtremeConstants
    | FoldConstants
    | GatherConstants
    | JointTruthConstants
    | MarkConstants
    | MeanConstants
    | MendConstants
    | MomentsConstants
    | OrderConstants
    | PickConstants
    | PolarConstants
    | RankConstants
    | IndexConstants
    | ShiftConstants
    | SiftConstants
    | SlopesConstants
    | SparseConstants
    | StretchConstants
    | TermConstants
    | TruthConstants
    | ValidConstants
)


class Kernel(TypedDict):
    function: int
    #: The one member of the union that is in use.
    constants: dict[str, KernelConstants | int]


class Buffer(TypedDict):
    offset: int
    size: int


class BufferSeries(TypedDict):
    first: Buffer
    count: int
    step: int


class Box(NamedTuple):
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
    strides: Strides
    itemsize: int
    lane_size: int
    swap_size: int
    packed: bool
    streamed: bool
    gather: Kernel
    convert: Kernel
    adjust: Kernel


class Advance(TypedDict):
    input_pace: int
    result_pace: int
    row_stride: int
    row_offset: int
    column_stride: int


class ReducedAxis(TypedDict):
    length: int
    outputs: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int
    inner_first: int
    inner_stop: int
    levels: int


class Pass(TypedDict):
    kernel: Kernel
    source: int
    target: int
    taps: int
    step: int
    has_base: bool
    base: int
    base_offset: int
    first: int
    further: int
    fetches: Fetch


class PoolingBuffers(TypedDict):
    passes: list[Buffer]
    sums: list[Buffer]
    means: Buffer
    row_cores: list[BufferSeries]
    column_cores: BufferSeries
    parts: BufferSeries
    constants: Buffer
    offsets: Buffer
    stage: Buffer
    spare: Buffer


class Pooling(TypedDict):
    reduce: Kernel
    accumulate: Kernel
    rows: ReducedAxis
    columns: ReducedAxis
    across: Across
    filler: bytes
    constant_border: bool
    seamless: bool
    rows_ready: bool
    stage_whole: bool
    vector_bytes: int
    overread: int
    indexed: bool
    row_weight: int
    column_weight: int
    pitch: int
    buffers: PoolingBuffers


class CellCounts(TypedDict):
    rows: Buffer
    columns: Buffer


class Averaging(TypedDict):
    join_words: Kernel
    add_padding: Kernel
    divide: Kernel
    sum_size: int
    mean_size: int
    divisor_size: int
    counted: bool
    uniform: bool
    divisor: float
    count_padding: bool
    rows: ReducedAxis
    columns: ReducedAxis
    divisors: CellCounts
    inside: CellCounts
    one: Buffer


class Stencil(TypedDict):
    kernel: Kernel
    height: int
    width: int
    radius: int
    first_row: int
    first_column: int
    border: Edge
    constant: bytes
    margin: int
    pitch: int
    region: Buffer
    other_region: Buffer
    constant_row: Buffer
    row_weight: int
    column_weight: int
    offsets: Buffer
    spare: Buffer


class OnePass(TypedDict):
    kernel: Kernel
    rows: ReducedAxis
    columns: ReducedAxis
    stored_filler: bytes
    divisor: float
    edge: Edge
    made_size: int
    row_weight: int
    column_weight: int
    overread: int
    joins_rows: bool
    lanes_pitch: int
    mask_pitch: int
    filler_row: Buffer
    lanes: Buffer
    stage: Buffer
    made: Buffer
    means: Buffer
    spare: Buffer


class WholePlanes(TypedDict):
    reduce: Kernel
    merge: Kernel
    find: Kernel
    lane_size: int
    streams: int
    plane: dict[str, int]
    chunk: dict[str, int]
    stage: Buffer
    totals: BufferSeries
    means: Buffer
    indices: Buffer
    spare: Buffer


class Collecting(TypedDict):
    collect: Kernel
    copy: Kernel
    stretch: Kernel
    share: Share
    rows: ReducedAxis
    columns: ReducedAxis
    by_pixel: bool
    row_weight: int
    column_weight: int
    index_mask: int
    weights: list[float]
    edge: Edge
    vector_bytes: int
    pitch: int
    stretched_pitch: int
    dense: Buffer
    padded: BufferSeries
    stretched: BufferSeries
    keys: BufferSeries
    taps: Buffer
    sums: Buffer
    spare: Buffer


class Sampled(TypedDict):
    kernel: Kernel
    sources: int
    run: int
    run_step: int
    has_nans: bool
    spare: Buffer


class FedAxis(TypedDict):
    whole_window: ReducedAxis
    window: ReducedAxis
    first: int
    outputs: int
    tiles: int
    places: int
    taps: int
    chunks: int


class Chained(TypedDict):
    axes: list[FedAxis]
    edge: Edge
    inner: Buffer
    wanted: Buffer


class Link(TypedDict):
    buffer: Buffer
    port: int
    offset: int
    per_output: Strides
    per_chunk: Strides


class Feed(TypedDict):
    supply: Supply
    source: int
    link: int
    port: Port
    cell: Strides
    place: Strides
    border: int
    nothing: int
    counts_input: bool
    counts_padding: bool


class Instruction(TypedDict):
    kernel: Kernel
    sources: int
    targets: int


class Argument(TypedDict):
    buffer: Buffer
    port: int
    offset: int
    itemsize: int


class Lodging(TypedDict):
    buffer: Buffer
    port: int
    offset: int
    doublings: int
    advance: int


class Move(TypedDict):
    doublings: int
    lines: int
    size: int
    source: int
    source_step: int
    target: int
    target_step: int


class Turns(TypedDict):
    first: int
    stop: int
    doublings: int
    warming: int


class Access(TypedDict):
    lodging: int
    offset: int
    per_turn: int


class Tiling(TypedDict):
    """The arguments of every Program."""

    ports: list[Port]
    #: The number of the job's array behind each port, and where in that the port begins.
    arrays: list[int]
    offsets: list[int]
    #: What repeats the result's `whole` box, from fastest to slowest.
    outer: list[Extent]
    whole: Box
    #: A full tile.
    step: Box
    #: Whether tiles go down the rows before they go along them.
    rows_first: bool
    advance: Advance
    #: The bytes that a copy would move in the same time.
    cost: int
    #: For one thread; and the parts of that which it may touch, slack included.
    scratch_bytes: int
    reachable: list[Buffer]


def _check_fields() -> None:
    """Cython refuses a record that lacks a field, but would ignore one too many."""
    for name, fields in FIELDS.items():
        if differing := set(fields) ^ set(globals()[name].__annotations__):
            raise ImportError(f"the record {name} and its struct differ in {sorted(differing)}")


_check_fields()
