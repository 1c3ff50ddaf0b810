"""What planning tells a kernel, and the limits that it must keep to."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Annotated, TypedDict

from acl_ops._backends.cpu.records import Address, CInt, Float32, Int64

CACHE_LINE = 64
#: A Lookahead moves on by its pace for every so many bytes that a kernel makes.
PACE_UNIT = 32
#: Fetching ahead in a row kernel pays once a result is too large for the nearest caches.
LEAST_PREFETCHED_BYTES = 1 << 20
#: The arrays of a job, and so of a kernel. Only those in use are touched, so room costs no time.
MOST_OPERANDS = 16
#: The bytes of an AVX-512 vector.
WIDEST_VECTOR = 64
#: Window kernels read at most so many vectors past their last tap.
OVERREAD_VECTORS = 3

#: So many equal terms of a weighted sum, added one after the other, can be off by 5 eps. Others are
#: off by about 1.
TERMS_IN_TURN = 32
#: The weighted sums that a kernel makes at once. Two multipliers that take four cycles need them.
STRIP_VECTORS = 8
#: The weights of so many taps, a strip's sums and one load fit the 16 registers of AVX2.
LONGEST_RUN = 5
#: `fold` reads nothing past a window of more vectors than this.
FOLD_SHORT_VECTORS = 17
#: The bytes of totals that `interleaved` keeps: so many that no load waits for a store.
LINE_OF_TOTALS = 2048
#: Added in turn along each axis, so many keep a sum within its tolerance.
MOST_FLAT_TAPS = 16
#: What `fold` counts as made for each window, in fetching ahead.
FOLD_MADE_BYTES = 128
#: The bins of a histogram of bytes.
BINS = 256
#: A sweep keeps its bins in groups of so many, whose 16-bit counts fill a vector of AVX2.
GROUPED_BINS = 16
#: The spare bytes of `ordinals` for each cell of a block, besides its key. It needs the second
#: number more in any case, and the third for each column that it may sweep.
ORDINAL_BYTES = 21
LEAST_ORDINAL_BYTES = 1 << 15
SWEPT_COLUMN_BYTES = 2 * (BINS + GROUPED_BINS)
#: `moments sliding` takes so many windows side by side, to hide the latency of each update.
SLIDING_LANES = 16
#: It updates a running set twice for each cell. Without counts, that takes as long as to read each
#: cell so often directly.
MOST_TAPS_UNSHARED = 10
#: `running` adds so many vectors at once, whose int32 means then fill one vector of bytes.
ADDED_VECTORS = 4
#: The rows that it adds in one go. So many keep a sum within its tolerance.
MOST_ADDENDS = 16
#: Beyond so many rows of floats, its windows do better to share their common rows.
MOST_DIRECT_ROWS = 4


class AddConstants(TypedDict):
    factor: float


class ArithmeticConstants(TypedDict):
    #: One of FUNCTIONS in kernels/pointwise/arithmetic.pxi.
    function: CInt
    #: Such a source is one vector, which serves the whole row.
    first_is_number: bool
    second_is_number: bool


class AvoidConstants(TypedDict):
    """The value that marks missing results, which a valid result must not round to.

    A result strictly between `below` and `above` becomes the first if it is less than `nodata`,
    else the second.
    """

    below: float
    nodata: float
    above: float


class BetweenConstants(TypedDict):
    #: The upper key weighs `remainder` parts in so many. If that is 0, a source has the remainders.
    denominator: CInt
    remainder: CInt
    #: Whether a result must not be this key, as in AvoidConstants.
    avoids: bool
    nodata: Int64


class BitFieldConstants(TypedDict):
    #: The 32 bits from this one on.
    shift: Int64
    #: Their sign bit, or 0 if they are unsigned.
    sign_bit: Int64


class BlockAxis(TypedDict):
    """One axis of the windows of `ordinals`."""

    #: How many windows the tile has, how many of those a block takes, and their taps.
    outputs: CInt
    per_block: CInt
    size: CInt
    #: Windows so many apart share their taps, and begin so many taps apart.
    windows_apart: CInt
    taps_apart: CInt
    #: How many cells leave a window as it moves on to the next in its block.
    edge: CInt


class Choice(TypedDict):
    """Which of a window's keys is wanted.

    A cell's *depth* is the number of cells after it in sorted order. Missing cells have the lowest
    key, so they change no depth.
    """

    #: The least of the most frequent keys. Otherwise, those of a quantile's lower and upper cells.
    is_majority: bool
    #: Whether the greatest key is NaN, which is then chosen wherever a window has it.
    has_nans: bool
    #: The depths of those two cells, unless sources have them for each window.
    lower_depth: Int64
    upper_depth: Int64


class CodesConstants(TypedDict):
    #: The results that are wanted, which are the targets in this order.
    magnitude: bool
    phase: bool
    l1: bool
    #: Whether the phase covers a whole turn rather than half of one.
    whole_turn: bool


class CopyConstants(TypedDict):
    itemsize: int


class DivideConstants(TypedDict):
    #: Take the quotient's root, or else leave its nearest integer in the low bits.
    rooted: bool
    rounded: bool


class EnoughConstants(TypedDict):
    least: Int64


class FoldConstants(TypedDict):
    #: A vector of the reduction's identity.
    identity: Annotated[bytes, WIDEST_VECTOR]
    #: The bytes from one window to the next.
    source_step: int


class GatherConstants(TypedDict):
    #: The byte shuffle that packs a `group` of pixels.
    table: Annotated[bytes, WIDEST_VECTOR]
    group: int
    #: Where a group's lowest byte lies from its first pixel.
    lowest: int
    #: The bytes from one pixel to the next.
    source_step: int
    target_step: int


class JointTruthConstants(TypedDict):
    #: As in TruthConstants.
    bits: Int64
    #: Whether both sources must be true, rather than either.
    both: bool


class MarkConstants(TypedDict):
    #: The bits of a missing result.
    filler: Int64


class MeanConstants(TypedDict):
    #: The divisor of every window, or 0 if a source has them.
    divisor: float
    #: For `spread`: what a variance takes off that.
    ddof: float
    #: As in DivideConstants.
    rooted: bool
    rounded: bool
    #: A result is `filler` where that source has less than `least`.
    least: float
    filler: float
    avoid: AvoidConstants


class MendConstants(TypedDict):
    #: A result is suspect unless its size is finite, and at least this.
    least_trusted: float
    #: Together they undo the scaling of the cells. Their product may be beyond a double's range.
    first_factor: float
    second_factor: float
    avoid: AvoidConstants


class MixConstants(TypedDict):
    #: As in BetweenConstants.
    denominator: CInt
    remainder: CInt
    avoid: AvoidConstants


class MomentsConstants(TypedDict):
    #: Whether the sources are the moments of sets rather than cells, and whether they have counts.
    merges: bool
    counted: bool
    #: For a `sliding` that finishes: whether the cells have no counts, since NaN marks the missing.
    sifts: bool
    #: Whether the cells or the results are wider than float32.
    precise: bool
    #: Whether the one target is the variance, or its root. Otherwise the targets are moments.
    finishes: bool
    rooted: bool
    #: Whether that one target is float32.
    narrows: bool
    #: With counts, it is NaN for a window with fewer cells than this.
    least: float
    #: Its divisor is so much less than the window's cells. Without counts, that is by this factor.
    ddof: float
    correction: float
    #: For `sliding`: windows so many apart share their taps, and begin so many taps apart.
    windows_apart: int
    taps_apart: int


class MovingConstants(TypedDict):
    #: Whether the results are means rather than sums.
    divides: bool
    omit_nan: bool
    #: A result is NaN if its window has fewer valid cells than this.
    least: float


class OrderConstants(TypedDict):
    #: Added to each integer, with wrapping, which brings the NaNs of both signs to one end.
    turn: CInt
    back: bool


class OrdinalsConstants(TypedDict):
    #: In memory order.
    axes: Annotated[list[BlockAxis], 3]
    #: The numbers of those axes, from the one along which a window moves most often.
    travel: Annotated[list[CInt], 3]
    #: Whether a block with few different keys may be swept: see kernels/rank/sweeping.pxi.
    may_sweep: bool


class PickConstants(TypedDict):
    #: The byte shuffle that keeps `target_step` bytes of a vector, taken every `source_step`.
    table: Annotated[bytes, WIDEST_VECTOR]
    source_step: int
    target_step: int


class PolarConstants(TypedDict):
    #: As in CodesConstants.
    magnitude: bool
    phase: bool
    l1: bool
    #: In the phase's units: a turn, the period of its range, and the least angle that is 0 again.
    turn: float
    period: float
    least_wrapped: float


class PositionConstants(TypedDict):
    #: As in Position.
    numerator: CInt
    denominator: CInt


class SlopesConstants(TypedDict):
    #: As in CodesConstants, of the results whose gradients are the first sources.
    magnitude: bool
    phase: bool
    l1: bool
    #: The phase's units in a radian.
    per_radian: float


class SparseConstants(TypedDict):
    #: Sobel's results are NaN around a cell that is this, or is NaN.
    nodata: float


class StretchConstants(TypedDict):
    #: A vector from the source is shuffled by `table`, and stored every `store_step` bytes until
    #: `target_step` are made. The next one is `source_step` on.
    table: Annotated[bytes, WIDEST_VECTOR]
    store_step: int
    target_step: int
    source_step: int


class RankConstants(TypedDict):
    #: Whether a rank is a pair of 64-bit words.
    paired: bool
    #: The bits to flip in each key, so that the wanted extreme is the greatest.
    flip: Int64
    is_float: bool
    #: For floats: the bits of infinity, and the key of NaN.
    infinity: Int64
    nan_key: Int64


class IndexConstants(TypedDict):
    #: As in RankConstants.
    paired: bool


class Ending(IntEnum):
    """What `running` makes of a window's sum."""

    SUMS = 0
    #: Means, as floats.
    QUOTIENTS = 1
    #: Means as integers: from a float that is sure to round right, or put right by the remainder.
    ROUNDED = 2
    CORRECTED = 3


class RunningConstants(TypedDict):
    #: The image's rows, and those of its padding on either side.
    height: int
    above: int
    below: int
    #: The bytes from `lanes` to the image's first column in line 0, and on to the next line.
    line_start: int
    line_pitch: int
    #: Along a line, a window is the difference of two sums up to a place. Or else it is some runs
    #: from each of so many levels, where a run is `radix` runs of the level below.
    scans: bool
    levels: CInt
    radix: CInt
    ending: Ending
    #: The bytes of a cell, and of what is made for a window.
    cell_size: CInt
    made_size: CInt


class ShiftConstants(TypedDict):
    #: The divisor is 2 ** bits.
    bits: CInt


class SiftConstants(TypedDict):
    #: A cell is missing if its `compared` bits are `nodata`, or its `size` bits exceed `infinity`.
    compared: Int64
    nodata: Int64
    size: Int64
    infinity: Int64
    #: Whether there is a second source, and a second target with this in the missing cells.
    masked: bool
    fills: bool
    filler: Int64


class TermConstants(TypedDict):
    #: 0, 1 or 2.
    power: CInt
    #: Whether the term of NaN is 0.
    omit_nan: bool


class ExtremeConstants(TypedDict):
    #: The first `shared` taps are cells of the window below too. That window has others of its
    #: own, as many as are left here, and its taps to those begin with number `lower_first`.
    shared: int
    lower_first: int


class ValidConstants(TypedDict):
    #: Cells that equal it are left out, so it is NaN if none are.
    nodata: Float32
    omit_nan: bool


class TruthConstants(TypedDict):
    #: A word is true if it has any of these.
    bits: Int64


class Constants(TypedDict, total=False):
    """A union. A kernel reads the member that has the first word of its name, if any."""

    none: CInt
    add: AddConstants
    arithmetic: ArithmeticConstants
    between: BetweenConstants
    bit_field: BitFieldConstants
    codes: CodesConstants
    copy: CopyConstants
    divide: DivideConstants
    enough: EnoughConstants
    extreme: ExtremeConstants
    fold: FoldConstants
    gather: GatherConstants
    index: IndexConstants
    joint_truth: JointTruthConstants
    key: RankConstants
    mark: MarkConstants
    mean: MeanConstants
    mend: MendConstants
    mix: MixConstants
    moments: MomentsConstants
    moving: MovingConstants
    order: OrderConstants
    ordinals: OrdinalsConstants
    pair: IndexConstants
    pick: PickConstants
    polar: PolarConstants
    position: PositionConstants
    rank: RankConstants
    running: RunningConstants
    scale: AddConstants
    shift: ShiftConstants
    sift: SiftConstants
    slopes: SlopesConstants
    sparse: SparseConstants
    spread: MeanConstants
    stretch: StretchConstants
    suspect: MendConstants
    term: TermConstants
    terms: TermConstants
    truth: TruthConstants
    unkey: RankConstants
    valid: ValidConstants
    whole: FoldConstants
    interleaved: FoldConstants


class Kernel(TypedDict):
    #: The address of a RowFunction or a BlockFunction; 0 if the kernel is absent.
    function: Address
    constants: Annotated[dict[str, object], "Constants"]


#: Any of the records above.
KernelConstants = Mapping[str, object]
