"""Finds a tile's missing cells, counts the valid ones, and marks the missing results."""

import math

from acl_ops._backends.cpu.planning.reduce import lane_types, tile_pooling
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.records.constants import EnoughConstants, MarkConstants, SiftConstants
from acl_ops._core import dtypes
from acl_ops._core.lazy import cached_property
from acl_ops._core.op import Summary
from acl_ops._core.statistics import MAX, MIN, SUM, Extreme


class Validity:
    """Tells a tile's valid cells from the others. Its first arrays are the input and any mask.

    Each view is made by adding steps to the tile, when it is first asked for. Unless they may be
    `in_place`, the cells always lie in a buffer.
    """

    def __init__(self, tile: TileBuilder, op: Summary, dtype: str, in_place: bool = True) -> None:
        self.tile, self.op, self.dtype, self._in_place = tile, op, dtype, in_place
        constant = tile.border.value if tile.border else None
        self._constant = 0 if constant is None else constant
        #: The most cells that a window has.
        self.most = math.prod(cut.local.size * cut.chunks for cut in tile.cuts)
        self.most = tile.footprint.taps if tile.footprint else self.most
        self._valid: TileView | None = None
        #: The count of each window, once it is known.
        self.counted: TileView | None = None

    def filled(self, filler: float, in_place: bool = True) -> TileView:
        """The cells, with `filler` for all that are not valid. It can be asked for once."""
        if not self.op.has_missing_cells:
            return self.tile.cells(0, filler, self._constant, in_place)
        cells = self.cells
        if in_place and filler == self.op.holes.nodata and not (self.op.masked or self.op.omit_nan):
            return cells
        filled = self.tile.like(cells, cells.dtype)
        self._valid = self.sift(cells, self.mask, filled, filler)
        return filled

    @cached_property
    def cells(self) -> TileView:
        """The cells as they are. A place without a cell holds a missing value, if there is one."""
        return self.tile.cells(0, self._missing_value or 0, self._constant, self._in_place)

    @property
    def is_complete(self) -> bool:
        """Whether every place is sure to hold a valid cell."""
        return not (self.op.has_missing_cells or self.tile.has_gaps)

    @property
    def valid(self) -> TileView:
        """A view with 1 for each valid cell, and 0 elsewhere."""
        self._valid = self._valid or self.sift(self.cells, self.mask)
        return self._valid

    @property
    def common_count(self) -> int | None:
        """The number of valid cells in a window, if all windows have as many."""
        tile = self.tile
        is_full = tile.is_inside_padding if tile.border else tile.is_inside
        return self.area if is_full and not self.op.has_missing_cells else None

    @property
    def area(self) -> int:
        """The taps of a window, padding included."""
        tile = self.tile
        return self.most if tile.footprint else math.prod(c.whole_window.size for c in tile.cuts)

    def keys(self, order: Extreme) -> TileView:
        """The cells as signed integers, of which the greatest is that extreme, or else NaN."""
        cells, constants = self.cells, lane_types.keying(self.dtype, order)
        keys = self.tile.like(cells, f"int{8 * cells.itemsize}")
        kernel = ports.kernel("keys", f"key {cells.itemsize}", constants)
        self.tile.map(
            "key", kernel, [Converted(cells, self.dtype.replace("bool", "uint8"))], [keys]
        )
        return keys

    def count_into(self, target: TileView) -> TileView:
        """Fill the target with the number of valid cells in each window, and return it."""
        tile = self.tile
        if self.op.has_missing_cells or tile.footprint or target.dtype not in dtypes.FLOATS:
            return tile_pooling.pool(tile, SUM, self.valid, target)
        return tile.copy(tile.counts(of_input=True, of_padding=tile.border is not None), target)

    def counts(self, dtype: str) -> TileView:
        """The number of valid cells in each window: in that dtype, unless known already."""
        self.counted = self.counted or self.count_into(self.tile.new(self.tile.shape, dtype))
        return self.counted

    def present(self) -> TileView:
        """A view with 0 for each window that has too few valid cells for a result."""
        tile, least, counts = self.tile, min(self.op.least_count, self.most + 1), self.counted
        present = tile.new(tile.shape, "uint8")
        needs_all = least == self.most and not tile.is_padded
        is_irregular = self.op.has_missing_cells or tile.footprint
        if counts is None and is_irregular and (least == 1 or needs_all):
            return tile_pooling.pool(tile, MAX if least == 1 else MIN, self.valid, present)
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
        tile.map("enough", kernel, [Converted(counts, lane)], [present])
        return present

    def sift(
        self,
        cells: TileView,
        mask: TileView | None,
        filled: TileView | None = None,
        filler: float = 0,
    ) -> TileView:
        """Returns a view with 1 for each valid cell.

        `filled`, if given, receives the cells with `filler` in place of the others.
        """
        dtype, nodata = cells.dtype, self.op.holes.nodata
        size = (1 << 8 * cells.itemsize - 1) - 1
        # 0.0 equals -0.0, and a bool is true whatever its byte.
        compared = size if nodata == 0 and dtype in dtypes.FLOATS else -1
        constants = SiftConstants(
            compared=0 if nodata is None else compared,
            nodata=1 if nodata is None else _signed_bits(nodata or 0, dtype),
            size=size if self.op.omit_nan else 0,
            infinity=dtypes.bits_of(math.inf, dtype) if self.op.omit_nan else 0,
            masked=mask is not None,
            fills=filled is not None,
            filler=_signed_bits(filler, dtype),
        )
        valid, source = (
            self.tile.like(cells, "uint8"),
            Converted(cells, dtype.replace("bool", "uint8")),
        )
        kernel = ports.kernel("holes", f"sift {cells.itemsize}", constants)
        self.tile.map(
            "sift", kernel, [source, *filter(None, [mask])], [valid, *filter(None, [filled])]
        )
        return valid

    @property
    def _missing_value(self) -> float | None:
        return math.nan if self.op.omit_nan else self.op.holes.nodata

    @cached_property
    def mask(self) -> TileView | None:
        """A view with 1 for each masked or empty place. None if the cells show those."""
        if self.op.masked:
            return self.tile.cells(1, nothing=1, constant=0)
        return self.tile.gaps() if self.tile.has_gaps and self._missing_value is None else None


def mark(
    tile: TileBuilder, values: TileView, present: TileView, filler: float, target: TileView
) -> TileView:
    """Copy the values to the target, and return that. Those not present become `filler`."""
    constants = MarkConstants(filler=_signed_bits(filler, target.dtype))
    kernel = ports.kernel("holes", f"mark {target.itemsize}", constants)
    tile.map("mark", kernel, [Converted(values, target.dtype), present], [target])
    return target


def _signed_bits(value: float, dtype: str) -> int:
    return (dtypes.bits_of(value, dtype) + (1 << 63)) % (1 << 64) - (1 << 63)
