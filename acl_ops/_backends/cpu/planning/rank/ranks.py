"""Adds the steps for a tile's quantiles and majorities, from its cells to its results."""

from collections.abc import Sequence

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.rank import locating, selection
from acl_ops._backends.cpu.planning.rank.selection import Selected
from acl_ops._backends.cpu.planning.reduce import lane_types, totals
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pooling import Pool, Rank
from acl_ops._core.positions import MIDDLE
from acl_ops._core.statistics import MAJORITY, MAX
from acl_ops._core.task import Task

#: Rows that lie a multiple of this apart evict each other from L1, as a kernel walks down them.
_CONFLICTING_STRIDE = 1024


def reads_in_place(task: Task[Pool], source: Array) -> bool:
    """Whether its kernel needs no copy of the tiles that have no border."""
    row_strides = (abs(source.strides[axis]) for axis in task.op.axes)
    return _is_small_median(task) and max(row_strides) % _CONFLICTING_STRIDE != 0


def _is_small_median(task: Task[Pool]) -> bool:
    """Whether it is a 3 x 3 or 5 x 5 median at stride 1, of cells that are all valid."""
    op, shapes = task.op, [(w.size, w.stride, w.dilation) for w in task.windows if w.size > 1]
    return (
        isinstance(op, Rank)
        and (op.statistic is not MAJORITY and op.position == MIDDLE)
        and shapes in ([(3, 1, 1)] * 2, [(5, 1, 1)] * 2)
        and not (op.footprint or op.has_missing_cells)
    )


def values_and_indices(
    validity: Validity, task: Task[Rank], target: TileView, others: Sequence[TileView]
) -> None:
    """Fill the target with the values, and any `others` with indices and then remainders."""
    tile, op = validity.tile, task.op
    if _is_small_median(task) and not others and _filter(validity, target):
        return
    keys = validity.keys(MAX)
    if not validity.is_complete:
        lowest = dtypes.integer_range(keys.dtype)[0]
        keys = mark(tile, keys, validity.valid, lowest, tile.like(keys, keys.dtype))
    selected = selection.select(validity, op, keys)
    if others:
        locating.locate(validity, task, keys, selected, others[: op.choices])
    if op.gives_remainders:
        assert selected.remainders
        tile.copy(selected.remainders, others[-1])
    if len(selected.keys) == 2:
        _interpolate(validity, op, selected, target)
    elif target.dtype == validity.dtype:
        _unkey(tile, selected.keys[0], target)
    else:
        _mix(validity, selected.keys * 2, {"denominator": 2, "remainder": 1}, target)


def _interpolate(validity: Validity, op: Rank, selected: Selected, target: TileView) -> None:
    """Fill the target with the points between each window's two cells."""
    tile, sources = validity.tile, [*selected.keys, *filter(None, [selected.remainders])]
    weights = {"denominator": op.position.denominator, "remainder": selected.remainder}
    is_own_integer = target.dtype not in dtypes.FLOATS
    if is_own_integer or (op.position == MIDDLE and validity.dtype in ("int64", "uint64")):
        nearest, nodata = tile.like(target, sources[0].dtype), _nodata_key(validity)
        constants = weights | {"avoids": nodata is not None, "nodata": nodata or 0}
        kernel = ports.kernel("positions", f"between {nearest.itemsize}", constants)
        tile.map("between", kernel, sources, [nearest])
        if is_own_integer:
            _unkey(tile, nearest, target)
            return
    _mix(validity, sources, weights, target)


def _mix(
    validity: Validity, sources: Sequence[TileView], weights: dict[str, int], target: TileView
) -> None:
    """As `_interpolate`, in floats. The sources are two keys and any remainders."""
    tile, dtype = validity.tile, validity.dtype
    lane = dtypes.working_float(dtypes.float_for(dtype), target.dtype)
    ends = [Converted(_unkey(tile, x, tile.like(x, dtype)), lane) for x in sources[:2]]
    constants = {**weights, "avoid": totals.avoiding(validity.op, target.dtype)}
    kernel = ports.kernel("positions", f"mix {lane}", constants)
    tile.map("mix", kernel, [*ends, *sources[2:]], [Converted(target, lane)])


def _nodata_key(validity: Validity) -> int | None:
    """The key that a quantile of integers must avoid.

    The keys of unsigned integers are shifted down into the signed range.
    """
    dtype, nodata = validity.dtype, validity.op.holes.nodata
    if nodata is None or dtype == "bool":
        return None
    return int(nodata) - (1 << 8 * dtypes.ITEMSIZE[dtype] - 1 if dtype in dtypes.UNSIGNED else 0)


def _filter(validity: Validity, target: TileView) -> bool:
    """Take a 3 x 3 or 5 x 5 median straight from the cells. Returns False if that does not suit."""
    tile, name = validity.tile, f"filter {validity.dtype}"
    side = tile.windows[2].size
    shapes = [(window.size, window.stride, window.dilation) for window in tile.windows]
    is_square = side in (3, 5) and shapes == [(1, 1, 1), (side, 1, 1), (side, 1, 1)]
    if not (is_square and validity.is_complete and isa.has("selection", name)):
        return False
    is_long = tile.shape[2] * tile.shape[3] * dtypes.ITEMSIZE[validity.dtype] >= isa.vector_bytes()
    cells = validity.filled(0, in_place=is_long)
    if not sampling.is_packed(cells) or cells.strides[1] % _CONFLICTING_STRIDE == 0:
        cells = tile.copy(cells, tile.like(cells, cells.dtype))
    firsts = sampling.first_cells(cells, tile.windows)
    made = target if target.dtype == cells.dtype else tile.like(target, cells.dtype)
    kernel, run = ports.kernel("selection", name), TapRun(side, cells.strides[2])
    sampling.sample(tile, name, kernel, [firsts], [made], [0] * side, run)
    if made is not target:
        tile.copy(made, target)
    return True


def _unkey(tile: TileBuilder, keys: TileView, target: TileView) -> TileView:
    """Turn keys back into cells in the target, and return that."""
    kernel = ports.kernel("keys", f"unkey {keys.itemsize}", lane_types.keying(target.dtype, MAX))
    tile.map("unkey", kernel, [keys], [target])
    return target
