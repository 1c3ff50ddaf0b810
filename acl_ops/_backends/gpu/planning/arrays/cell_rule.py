"""An operator's border and missing cells, as the general kernels are told of them."""

from typing import NamedTuple

from acl_ops._backends.gpu.planning.arrays import structs
from acl_ops._backends.gpu.planning.arrays.structs import CellBits
from acl_ops._core.dtypes import bits_of
from acl_ops._core.op import Summary

#: The borders that kernels know by number. Those that copy cells come last.
BORDERS = ("no_border", "constant", "replicate", "reflect", "mirror", "wrap")


class CellRule(NamedTuple):
    """Which cells and results are valid."""

    #: Its position in `BORDERS`. A constant that is itself missing counts as no border.
    border: int
    cval: CellBits
    has_nodata: bool
    nodata: CellBits
    omits_nan: bool
    counts_padding: bool
    #: The valid cells that a window needs for a valid result.
    least_count: int
    #: Whether a result is missing wherever the input's own cell is.
    keeps_missing: bool
    #: The value of a missing result.
    filler: CellBits
    #: Whether a valid result can round to the filler, and what it then becomes on either side.
    avoids_filler: bool
    below: CellBits
    above: CellBits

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


def rule_of(op: Summary, source: str, result: str) -> CellRule:
    """The rule of an operator from the dtype `source` to the dtype `result`."""

    def bits(value: float | None, dtype: str) -> CellBits:
        return structs.cell_bits(bits_of(0 if value is None else value, dtype), dtype)

    mode, cval = op.border or ("", None)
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
        keeps_missing=op.holes.keep and op.has_missing_cells,
        filler=bits(op.filler(result), result),
        avoids_filler=neighbours is not None,
        below=bits(below, result),
        above=bits(above, result),
    )
