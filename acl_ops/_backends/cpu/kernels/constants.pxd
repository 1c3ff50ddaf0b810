# What planning tells a kernel. ../records.py has the same records for Python.
from libc.stdint cimport int64_t, uint8_t


cdef enum:
    WIDEST_VECTOR = 64
    # Window kernels read at most so many vectors past their last tap.
    OVERREAD_VECTORS = 3
    # `fold` reads nothing past a window of more vectors than this.
    FOLD_SHORT_VECTORS = 17
    # The bytes of totals that `interleaved` keeps: so many that no load waits for a store.
    LINE_OF_TOTALS = 2048
    # Added in turn along each axis, so many keep a sum within its tolerance.
    MOST_FLAT_TAPS = 16
    # What `fold` counts as made for each window, in fetching ahead.
    FOLD_MADE_BYTES = 128
    # Of a histogram of bytes.
    BINS = 256
    # `sweeping` takes so many windows side by side, whose histograms fill half of a small L2.
    SWEPT_COLUMNS = 256
    # `moments sliding` takes so many windows side by side, to hide the latency of each update.
    SLIDING_LANES = 16


cdef struct AddConstants:
    double factor


cdef struct ArithmeticConstants:
    # One of that module's FUNCTIONS.
    int function
    # Such a source is one vector, which serves the whole row.
    bint first_is_number
    bint second_is_number


# The value that marks missing results, which a valid result must not round to. A result strictly
# between `below` and `above` becomes the first if it is less than `nodata`, else the second.
cdef struct AvoidConstants:
    double below
    double nodata
    double above


cdef struct BetweenConstants:
    # Whether a result must not be this key, as in AvoidConstants.
    bint avoids
    int64_t nodata


cdef struct BitFieldConstants:
    # The 32 bits from this one on.
    int64_t shift
    # Their sign bit, or 0 if they are unsigned.
    int64_t sign_bit


cdef struct CodesConstants:
    # The results that are wanted, which are the targets in this order.
    bint magnitude
    bint phase
    bint l1
    # Whether the phase covers a whole turn rather than half of one.
    bint whole_turn


cdef struct CopyConstants:
    Py_ssize_t itemsize


cdef struct DivideConstants:
    # Take the quotient's root, or else leave its nearest integer in the low bits.
    bint rooted
    bint rounded


cdef struct EnoughConstants:
    int64_t least


cdef struct FoldConstants:
    # A vector of the reduction's identity.
    uint8_t identity[WIDEST_VECTOR]
    # The bytes from one window to the next.
    Py_ssize_t source_step


cdef struct GatherConstants:
    # The byte shuffle that packs a `group` of pixels.
    uint8_t table[WIDEST_VECTOR]
    Py_ssize_t group
    # Where a group's lowest byte lies from its first pixel.
    Py_ssize_t lowest
    # The bytes from one pixel to the next.
    Py_ssize_t source_step
    Py_ssize_t target_step


cdef struct JointTruthConstants:
    # As in TruthConstants.
    int64_t bits
    # Whether both sources must be true, rather than either.
    bint both


cdef struct MarkConstants:
    # The bits of a missing result.
    int64_t filler


cdef struct MeanConstants:
    # Of every window, or 0 if a source has them.
    double divisor
    # As in DivideConstants.
    bint rooted
    bint rounded
    # A result is `filler` where that source has less than `least`.
    double least
    double filler
    AvoidConstants avoid


cdef struct MendConstants:
    # A result is suspect unless its size is finite, and at least this.
    double least_trusted
    # Together they undo the scaling of the cells. Their product may be beyond a double's range.
    double first_factor
    double second_factor
    AvoidConstants avoid


cdef struct MomentsConstants:
    # Whether the sources are the moments of sets rather than cells, and whether they have counts.
    bint merges
    bint counted
    # Whether the cells or the results are wider than float32.
    bint precise
    # Whether the one target is the variance, or its root. Otherwise the targets are moments.
    bint finishes
    bint rooted
    # Whether that one target is float32.
    bint narrows
    # With counts, it is NaN for a window with fewer cells than this.
    double least
    # For `sliding`: windows so many apart share their taps, and begin so many taps apart.
    Py_ssize_t windows_apart
    Py_ssize_t taps_apart


cdef struct OrderConstants:
    # Added to each integer, with wrapping, which brings the NaNs of both signs to one end.
    int turn
    bint back


cdef struct PickConstants:
    # The byte shuffle that keeps `target_step` bytes of a vector, taken every `source_step`.
    uint8_t table[WIDEST_VECTOR]
    Py_ssize_t source_step
    Py_ssize_t target_step


cdef struct PolarConstants:
    # As in CodesConstants.
    bint magnitude
    bint phase
    bint l1
    # In the phase's units: a turn, the period of its range, and the least angle that is 0 again.
    double turn
    double period
    double least_wrapped


cdef struct SlopesConstants:
    # As in CodesConstants, of the results whose gradients are the first sources.
    bint magnitude
    bint phase
    bint l1
    # The phase's units in a radian.
    double per_radian


cdef struct SparseConstants:
    # Sobel's results are NaN around a cell that is this, or is NaN.
    double nodata


cdef struct StretchConstants:
    # A vector from the source is shuffled by `table`, and stored every `store_step` bytes until
    # `target_step` are made. The next one is `source_step` on.
    uint8_t table[WIDEST_VECTOR]
    Py_ssize_t store_step
    Py_ssize_t target_step
    Py_ssize_t source_step


cdef struct RankConstants:
    # Whether a rank is a pair of 64-bit words.
    bint paired
    # The bits to flip in each key, so that the wanted extreme is the greatest.
    int64_t flip
    bint is_float
    # For floats: the bits of infinity, and the key of NaN.
    int64_t infinity
    int64_t nan_key


cdef struct IndexConstants:
    # As in RankConstants.
    bint paired


cdef struct ShiftConstants:
    # The divisor is 2 ** bits.
    int bits


cdef struct SiftConstants:
    # A cell is missing if its `compared` bits are `nodata`, or its `size` bits exceed `infinity`.
    int64_t compared
    int64_t nodata
    int64_t size
    int64_t infinity
    # Whether there is a second source, and a second target with this in the missing cells.
    bint masked
    bint fills
    int64_t filler


cdef struct TermConstants:
    # 0, 1 or 2.
    int power
    # Whether the term of NaN is 0.
    bint omit_nan


cdef struct ExtremeConstants:
    # The first `shared` taps are cells of the window below too. That window has others of its
    # own, as many as are left here, and its taps to those begin with number `lower_first`.
    Py_ssize_t shared
    Py_ssize_t lower_first


cdef struct ValidConstants:
    # Cells that equal it are left out, so it is NaN if none are.
    float nodata
    bint omit_nan


cdef struct TruthConstants:
    # A word is true if it has any of these.
    int64_t bits


# A kernel reads the member that has the first word of its name, if there is one.
cdef union Constants:
    char none
    AddConstants add
    ArithmeticConstants arithmetic
    BetweenConstants between
    BitFieldConstants bit_field
    CodesConstants codes
    CopyConstants copy
    DivideConstants divide
    EnoughConstants enough
    ExtremeConstants extreme
    FoldConstants fold
    GatherConstants gather
    AvoidConstants halfway
    IndexConstants index
    JointTruthConstants joint_truth
    RankConstants key
    MarkConstants mark
    MeanConstants mean
    MendConstants mend
    MomentsConstants moments
    OrderConstants order
    PickConstants pick
    PolarConstants polar
    RankConstants rank
    AddConstants scale
    ShiftConstants shift
    SiftConstants sift
    SlopesConstants slopes
    SparseConstants sparse
    MeanConstants spread
    StretchConstants stretch
    MendConstants suspect
    TermConstants term
    TermConstants terms
    TruthConstants truth
    RankConstants unkey
    ValidConstants valid
    FoldConstants whole
    FoldConstants interleaved


cdef struct Kernel:
    # The address of a RowFunction or a BlockFunction; 0 if the kernel is absent.
    size_t function
    Constants constants
