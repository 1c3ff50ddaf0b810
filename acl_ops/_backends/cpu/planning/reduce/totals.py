"""Adds the steps for a tile's sums, means and counts. Each public function fills its target."""

import math

from acl_ops._backends.cpu.planning.reduce import lane_types, tile_pooling, valid_sums
from acl_ops._backends.cpu.planning.reduce.means import FLOAT32_BITS, FLOAT64_BITS
from acl_ops._backends.cpu.planning.reduce.tile_pooling import SQUARES
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.records.constants import AddConstants, AvoidConstants, MeanConstants
from acl_ops._core import dtypes
from acl_ops._core.op import Summary
from acl_ops._core.statistics import SUM, Count, Total

AVOID_NOTHING = AvoidConstants(below=0, nodata=0, above=0)


def count(validity: Validity, statistic: Count, target: TileView) -> None:
    validity.count_into(target)


def marks_missing_results(op: Summary) -> bool:
    """Whether `total` marks them itself, which it can if it divides by the valid cells' counts."""
    divides = isinstance(op.statistic, Total) and op.statistic.divides
    return divides and op.has_missing_cells and not (op.count_padding or op.holes.keep)


def total(validity: Validity, statistic: Total, target: TileView) -> None:
    tile, op, result = validity.tile, validity.op, target.dtype
    is_full = _common_divisor(validity) == validity.most and not tile.is_padded
    is_uniform = is_full or not statistic.divides
    if (is_uniform and tile.is_planar) or (result in dtypes.INTEGERS and not statistic.divides):
        tile_pooling.pool(tile, statistic, validity.filled(0), target)
        return
    lane = _lane_of_sums(validity, statistic, result)
    if lane == "float32" and not statistic.squares and valid_sums.suits(validity):
        sums = valid_sums.sums(validity, with_counts=op.has_missing_cells)
    elif lane == "words":
        sums = _sums_of_words(tile, validity.filled(0))
    else:
        adding = SQUARES if statistic.squares else SUM
        sums = tile_pooling.pool(tile, adding, validity.filled(0), tile.new(tile.shape, lane))
    if statistic.divides:
        divide(validity, sums, statistic.squares, target, avoiding(op, result))
    else:
        tile.copy(sums, target)


def _lane_of_sums(validity: Validity, statistic: Total, result: str) -> str:
    """The dtype to sum in, or "words" for `_sums_of_words`. Integers take a float that is exact."""
    source = validity.dtype
    if source in dtypes.FLOATS or statistic.squares:
        return dtypes.working_float(dtypes.float_for(source), result)
    if dtypes.ITEMSIZE[source] == 8:
        return "words"
    bits = (validity.most * max(map(abs, dtypes.integer_range(source)))).bit_length()
    return "float32" if bits <= FLOAT32_BITS else "float64" if bits <= FLOAT64_BITS else "int64"


def _sums_of_words(tile: TileBuilder, cells: TileView) -> TileView:
    """Sum 64-bit integers as two halves, which add up exactly, and join those as doubles."""
    kernels = lane_types.word_kernels(cells.dtype)
    words = [tile.copy(cells, tile.like(cells, "int64"), kernel) for kernel in kernels]
    sums = [tile_pooling.pool(tile, SUM, word, tile.new(tile.shape, "int64")) for word in words]
    return _add(tile, sums[0], 2**32, sums[1])


def _add(tile: TileBuilder, first: TileView, factor: float, second: TileView) -> TileView:
    """A new view of `first * factor + second`, in doubles."""
    made = tile.like(first, "float64")
    kernel = ports.kernel("finishing", "add", AddConstants(factor=factor))
    tile.map("add", kernel, [Converted(x, "float64") for x in (first, second)], [made])
    return made


def _common_divisor(validity: Validity) -> int | None:
    op = validity.op
    is_full = op.count_padding and validity.tile.is_inside_padding and not op.has_missing_cells
    return validity.area if is_full else validity.common_count


def avoiding(op: Summary, result: str) -> AvoidConstants:
    """The constants that keep valid results of this dtype from rounding to `nodata`."""
    if (neighbours := op.neighbours_of_filler(result)) is None:
        return AVOID_NOTHING
    below, above = neighbours
    if below != above:
        return AvoidConstants(below=below, nodata=op.holes.filler, above=above)
    # At an end of the dtype's range, all results between the one neighbour and infinity take that.
    beyond = math.copysign(math.inf, op.holes.filler - below)
    return AvoidConstants(below=min(below, beyond), nodata=beyond, above=max(above, beyond))


def ending(divisor: int | None, rooted: bool, ddof: int = 0) -> MeanConstants:
    """The constants of a kernel that only divides: by `divisor`, or else by a source's counts."""
    return MeanConstants(
        divisor=divisor or 0,
        ddof=ddof,
        rooted=rooted,
        rounded=False,
        least=0,
        filler=0,
        avoid=AVOID_NOTHING,
    )


def divide(
    validity: Validity, sums: TileView, rooted: bool, target: TileView, avoid: AvoidConstants
) -> None:
    """Fill the target with the means of these sums, or with their roots."""
    tile, op, rounded = validity.tile, validity.op, target.dtype in dtypes.INTEGERS
    most = validity.area if op.count_padding else validity.most
    # A quotient that is no tie lies 1 / (2 * most) or more from one: the float must resolve that.
    bits = (8 * target.itemsize + 1 if rounded else 0) + (most - 1).bit_length()
    is_narrow = sums.dtype == "float32" and target.dtype != "float64" and bits <= FLOAT32_BITS
    is_exact = rounded and bits > FLOAT64_BITS and sums.dtype == "int64"
    lane, common = "float32" if is_narrow else "float64", _common_divisor(validity)

    sources = [Converted(sums, "int64" if is_exact else lane)]
    if op.has_missing_cells or (tile.footprint and (is_exact or not common)):
        divisors = validity.counts(lane)
        if op.count_padding and not tile.is_inside:
            divisors = _add(tile, divisors, 1, tile.counts(of_input=False, of_padding=True))
        sources.append(Converted(divisors, lane))
    elif is_exact or not common:
        divisors = tile.counts(
            of_input=True, of_padding=op.count_padding or tile.border is not None
        )
        sources.append(Converted(divisors, lane))

    least = min(op.least_count, validity.most + 1) if marks_missing_results(op) else 0
    constants = ending(None if sources[1:] else common, rooted)
    constants |= {"rounded": rounded, "least": least, "filler": op.filler(target.dtype)}
    constants["avoid"] = avoid
    name = "mean int64" if is_exact else f"mean {lane}"
    made = Converted(target, lane.replace("float", "int") if rounded else lane)
    tile.map(name, ports.kernel("finishing", name, constants), sources, [made])
