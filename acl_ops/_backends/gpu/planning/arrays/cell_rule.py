"""An operator's border and missing cells, as kernels are told of them."""

from typing import NamedTuple, TypeAlias

from acl_ops._core.dtypes import ITEMSIZE, bits_of
from acl_ops._core.op import Summary
from acl_ops._core.pipeline.pooling import Pool

#: One value of a dtype, repeated to fill eight bytes. Kernels see two words of 32 bits.
CellBits: TypeAlias = bytes
#: The borders that kernels know by number. Those that copy cells come last.
BORDERS = ("no_border", "constant", "replicate", "reflect", "mirror", "wrap")


class CellRule(NamedTuple):
    """Which cells and results are valid. By default all are, and there is no border."""

    #: Its position in `BORDERS`. A constant that is itself missing counts as no border.
    border: int = 0
    cval: CellBits = bytes(8)
    has_nodata: bool = False
    nodata: CellBits = bytes(8)
    omits_nan: bool = False
    counts_padding: bool = False
    #: The valid cells that a window needs for a valid result.
    least_count: int = 0
    #: What a variance takes off its divisor.
    ddof: int = 0
    #: Whether a result is missing wherever the input's own cell is.
    keeps_missing: bool = False
    #: The value of a missing result.
    filler: CellBits = bytes(8)
    #: Whether a valid result can round to the filler, and what it then becomes on either side.
    avoids_filler: bool = False
    below: CellBits = bytes(8)
    above: CellBits = bytes(8)

    @property
    def pads(self) -> bool:
        """Whether padding has values."""
        return self.border > 0

    @property
    def copies(self) -> bool:
        """Whether the padding holds copies of the input's cells."""
        return self.border >= BORDERS.index("replicate")

    def period(self, length: int) -> int:
        """After how many cells the border of an axis repeats itself; 1 if it does not."""
        periods = {"wrap": length, "reflect": 2 * length, "mirror": max(2 * length - 2, 1)}
        return periods.get(BORDERS[self.border], 1)


def cell_bits(bits: int, dtype: str) -> CellBits:
    return bits.to_bytes(ITEMSIZE[dtype], "little") * (8 // ITEMSIZE[dtype])


def rule_of(op: Summary, source: str, result: str) -> CellRule:
    """The rule of an operator from the dtype `source` to the dtype `result`."""

    def bits(value: float | None, dtype: str) -> CellBits:
        return cell_bits(bits_of(0 if value is None else value, dtype), dtype)

    mode, cval, _ = op.border or ("", None, ())
    is_border = mode in BORDERS and not (cval is not None and op.is_missing(cval))
    neighbours = op.neighbours_of_filler(result)
    below, above = neighbours or (None, None)
    return CellRule(
        border=BORDERS.index(mode) if is_border else 0,
        cval=bits(cval, source),
        has_nodata=op.holes.nodata is not None,
        nodata=bits(op.holes.nodata, source),
        omits_nan=op.omit_nan,
        counts_padding=op.count_padding,
        least_count=op.least_count,
        ddof=op.ddof if isinstance(op, Pool) else 0,
        keeps_missing=op.holes.keep and op.has_missing_cells,
        filler=bits(op.filler(result), result),
        avoids_filler=neighbours is not None,
        below=bits(below, result),
        above=bits(above, result),
    )
