"""A chain's missing cells, the counts of the others, and its missing results."""

import math

from acl_ops._backends.cpu.planning import ports, reducing
from acl_ops._backends.cpu.planning.chain import Chain, Converted, Strip
from acl_ops._backends.cpu.records.constants import EnoughConstants, MarkConstants, SiftConstants
from acl_ops._core import dtypes
from acl_ops._core.lazy import cached_property
from acl_ops._core.op import Summary
from acl_ops._core.statistics import MAX, MIN, SUM


class Census:
    """Tells valid cells from others. The chain's first arrays are the input and any mask."""

    def __init__(self, chain: Chain, op: Summary, dtype: str) -> None:
        self.chain, self.op, self.dtype = chain, op, dtype
        constant = chain.border.value if chain.border else None
        self._constant = 0 if constant is None else constant
        #: The most cells that a window has.
        self.most = math.prod(cut.local.size * cut.chunks for cut in chain.cuts)
        self._valid: Strip | None = None
        #: Unless None, what is known of each window: its count, and whether that is above 0.
        self.counted: Strip | None = None
        self.any_valid: Strip | None = None

    def filled(self, filler: float, in_place: bool = True) -> Strip:
        """The cells, with `filler` for all that are not valid. It can be asked for once."""
        if not self.op.has_missing_cells:
            return self.chain.cells(0, filler, self._constant, in_place)
        cells = self.cells
        if in_place and filler == self.op.holes.nodata and not (self.op.masked or self.op.omit_nan):
            return cells
        filled = self.chain.like(cells, cells.dtype)
        self._valid = self.sift(cells, self.mask, filled, filler)
        return filled

    @cached_property
    def cells(self) -> Strip:
        """As they are. Where a place has no cell it holds a missing value, if there is one."""
        return self.chain.cells(0, self._missing_value or 0, self._constant)

    @property
    def is_complete(self) -> bool:
        return not (self.op.has_missing_cells or self.chain.has_gaps)

    @property
    def valid(self) -> Strip:
        """1 for each valid cell."""
        self._valid = self._valid or self.sift(self.cells, self.mask)
        return self._valid

    @property
    def common_count(self) -> int | None:
        """Of the valid cells, if all windows have as many."""
        chain = self.chain
        is_full = chain.is_inside_padding if chain.border else chain.is_inside
        return self.area if is_full and not self.op.has_missing_cells else None

    @property
    def area(self) -> int:
        return math.prod(cut.whole_window.size for cut in self.chain.cuts)

    def count_into(self, target: Strip) -> Strip:
        """The valid cells of each window."""
        chain = self.chain
        if self.op.has_missing_cells or target.dtype not in dtypes.FLOATS:
            return reducing.pool(chain, SUM, self.valid, target)
        return chain.copy(chain.counts(True, of_padding=chain.border is not None), target)

    def counts(self, dtype: str) -> Strip:
        """The same in that dtype, unless they are known already."""
        self.counted = self.counted or self.count_into(self.chain.new(self.chain.shape, dtype))
        return self.counted

    def present(self) -> Strip:
        """0 for each window that has too few valid cells."""
        chain, least, counts = self.chain, min(self.op.least_count, self.most + 1), self.counted
        if self.any_valid:
            return self.any_valid
        present = chain.new(chain.shape, "uint8")
        needs_all = least == self.most and not chain.is_padded
        if counts is None and self.op.has_missing_cells and (least == 1 or needs_all):
            return reducing.pool(chain, MAX if least == 1 else MIN, self.valid, present)
        counts = counts or self.counts("float32" if self.most < 1 << 24 else "float64")
        # The bits of floats that are not negative rise with them.
        lane = counts.dtype
        if (
            lane in dtypes.INTEGERS
            and least > dtypes.integer_range(lane.removeprefix("u"))[1] - self.most
        ):
            lane = "int64"
        constants = EnoughConstants(least=dtypes.bits_of(least, lane))
        kernel = ports.kernel("holes", f"enough {dtypes.ITEMSIZE[lane]}", constants)
        chain.map("enough", kernel, [Converted(counts, lane)], [present])
        return present

    def sift(
        self, cells: Strip, mask: Strip | None, filled: Strip | None = None, filler: float = 0
    ) -> Strip:
        """Returns 1 for each valid cell."""
        dtype, nodata = cells.dtype, self.op.holes.nodata
        size = (1 << 8 * cells.itemsize - 1) - 1
        # 0.0 equals -0.0, and a bool is true whatever its byte.
        compared = size if nodata == 0 and dtype in dtypes.FLOATS else -1
        constants = SiftConstants(
            compared=0 if nodata is None else compared,
            nodata=1 if nodata is None else _signed_bits(nodata or 0, dtype),
            size=size * self.op.omit_nan,
            infinity=dtypes.bits_of(math.inf, dtype) if self.op.omit_nan else 0,
            masked=mask is not None,
            fills=filled is not None,
            filler=_signed_bits(filler, dtype),
        )
        valid, source = (
            self.chain.like(cells, "uint8"),
            Converted(cells, dtype.replace("bool", "uint8")),
        )
        kernel = ports.kernel("holes", f"sift {cells.itemsize}", constants)
        self.chain.map(
            "sift", kernel, [source, *filter(None, [mask])], [valid, *filter(None, [filled])]
        )
        return valid

    @property
    def _missing_value(self) -> float | None:
        return math.nan if self.op.omit_nan else self.op.holes.nodata

    @cached_property
    def mask(self) -> Strip | None:
        if self.op.masked:
            return self.chain.cells(1, nothing=1, constant=0)
        return self.chain.gaps() if self.chain.has_gaps and self._missing_value is None else None


def mark(chain: Chain, values: Strip, present: Strip, filler: float, target: Strip) -> Strip:
    """Returns the target: the values in its dtype, with `filler` where they are not present."""
    constants = MarkConstants(filler=_signed_bits(filler, target.dtype))
    kernel = ports.kernel("holes", f"mark {target.itemsize}", constants)
    chain.map("mark", kernel, [Converted(values, target.dtype), present], [target])
    return target


def _signed_bits(value: float, dtype: str) -> int:
    return (dtypes.bits_of(value, dtype) + (1 << 63)) % (1 << 64) - (1 << 63)
