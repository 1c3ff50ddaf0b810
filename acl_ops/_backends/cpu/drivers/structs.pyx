"""Shows Python the limits of drivers and kernels, and the fields of their structs."""

from acl_ops._backends.cpu.drivers.scratch cimport SANITIZED
from acl_ops._backends.cpu.kernels cimport calls, constants, lookahead
from acl_ops._backends.cpu.kernels.constants cimport (
    AddConstants, ArithmeticConstants, AvoidConstants, BetweenConstants, BitFieldConstants,
    CodesConstants, Constants, CopyConstants, DivideConstants, EnoughConstants, ExtremeConstants,
    FoldConstants, GatherConstants, IndexConstants, JointTruthConstants, MarkConstants,
    MeanConstants, MendConstants, MomentsConstants, OrderConstants, PickConstants, PolarConstants,
    RankConstants, ShiftConstants, SiftConstants, SlopesConstants, SparseConstants,
    StretchConstants, TermConstants, TruthConstants, ValidConstants
)


cdef extern from *:
    """
    template <class T> static T blank() { return T{}; }
    """
    T blank[T]()


BINS = constants.BINS
CACHE_LINE = lookahead.CACHE_LINE
FOLD_MADE_BYTES = constants.FOLD_MADE_BYTES
FOLD_SHORT_VECTORS = constants.FOLD_SHORT_VECTORS
LEAST_PREFETCHED_BYTES = lookahead.LEAST_PREFETCHED_BYTES
LINE_OF_TOTALS = constants.LINE_OF_TOTALS
MOST_FLAT_TAPS = constants.MOST_FLAT_TAPS
MOST_OPERANDS = calls.MOST_OPERANDS
OVERREAD_VECTORS = constants.OVERREAD_VECTORS
PACE_UNIT = lookahead.PACE_UNIT
SLIDING_LANES = constants.SLIDING_LANES
SWEPT_COLUMNS = constants.SWEPT_COLUMNS
TAP_BYTES = sizeof(calls.Tap)
WIDEST_VECTOR = constants.WIDEST_VECTOR
# Poisoned bytes between scratch buffers, beyond what their alignment leaves.
GUARD_BYTES = 1024 if SANITIZED else 0

# A struct turns into a dict, whose keys are its fields.
FIELDS = {
    "Access": tuple(<object>blank[Access]()),
    "Advance": tuple(<object>blank[Advance]()),
    "Argument": tuple(<object>blank[Argument]()),
    "Averaging": tuple(<object>blank[Averaging]()),
    "Box": tuple(<object>blank[Box]()),
    "Buffer": tuple(<object>blank[Buffer]()),
    "BufferSeries": tuple(<object>blank[BufferSeries]()),
    "CellCounts": tuple(<object>blank[CellCounts]()),
    "Chained": tuple(<object>blank[Chained]()),
    "Collecting": tuple(<object>blank[Collecting]()),
    "FedAxis": tuple(<object>blank[FedAxis]()),
    "Feed": tuple(<object>blank[Feed]()),
    "Instruction": tuple(<object>blank[Instruction]()),
    "Link": tuple(<object>blank[Link]()),
    "Lodging": tuple(<object>blank[Lodging]()),
    "Move": tuple(<object>blank[Move]()),
    "OnePass": tuple(<object>blank[OnePass]()),
    "Pass": tuple(<object>blank[Pass]()),
    "Pooling": tuple(<object>blank[Pooling]()),
    "PoolingBuffers": tuple(<object>blank[PoolingBuffers]()),
    "Port": tuple(<object>blank[Port]()),
    "ReducedAxis": tuple(<object>blank[ReducedAxis]()),
    "Sampled": tuple(<object>blank[Sampled]()),
    "Stencil": tuple(<object>blank[Stencil]()),
    "Strides": tuple(<object>blank[Strides]()),
    "Turns": tuple(<object>blank[Turns]()),
    "WholePlanes": tuple(<object>blank[WholePlanes]()),
    "AddConstants": tuple(<object>blank[AddConstants]()),
    "ArithmeticConstants": tuple(<object>blank[ArithmeticConstants]()),
    "AvoidConstants": tuple(<object>blank[AvoidConstants]()),
    "BetweenConstants": tuple(<object>blank[BetweenConstants]()),
    "BitFieldConstants": tuple(<object>blank[BitFieldConstants]()),
    "CodesConstants": tuple(<object>blank[CodesConstants]()),
    "CopyConstants": tuple(<object>blank[CopyConstants]()),
    "DivideConstants": tuple(<object>blank[DivideConstants]()),
    "EnoughConstants": tuple(<object>blank[EnoughConstants]()),
    "ExtremeConstants": tuple(<object>blank[ExtremeConstants]()),
    "FoldConstants": tuple(<object>blank[FoldConstants]()),
    "GatherConstants": tuple(<object>blank[GatherConstants]()),
    "IndexConstants": tuple(<object>blank[IndexConstants]()),
    "JointTruthConstants": tuple(<object>blank[JointTruthConstants]()),
    "Kernel": tuple(<object>blank[Kernel]()),
    "MarkConstants": tuple(<object>blank[MarkConstants]()),
    "MeanConstants": tuple(<object>blank[MeanConstants]()),
    "MendConstants": tuple(<object>blank[MendConstants]()),
    "MomentsConstants": tuple(<object>blank[MomentsConstants]()),
    "OrderConstants": tuple(<object>blank[OrderConstants]()),
    "PickConstants": tuple(<object>blank[PickConstants]()),
    "PolarConstants": tuple(<object>blank[PolarConstants]()),
    "RankConstants": tuple(<object>blank[RankConstants]()),
    "ShiftConstants": tuple(<object>blank[ShiftConstants]()),
    "SiftConstants": tuple(<object>blank[SiftConstants]()),
    "SlopesConstants": tuple(<object>blank[SlopesConstants]()),
    "SparseConstants": tuple(<object>blank[SparseConstants]()),
    "StretchConstants": tuple(<object>blank[StretchConstants]()),
    "TermConstants": tuple(<object>blank[TermConstants]()),
    "TruthConstants": tuple(<object>blank[TruthConstants]()),
    "ValidConstants": tuple(<object>blank[ValidConstants]()),
}
KERNELS_WITH_CONSTANTS = frozenset(<object>blank[Constants]()) - {"none"}
