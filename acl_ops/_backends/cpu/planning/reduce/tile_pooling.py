"""Adds poolings between a tile's views, by the tuned planners. Only `pool` takes padding."""

from collections.abc import Sequence
from functools import partial

from acl_ops._backends.cpu.planning.reduce import footprints, lane_types, pooling
from acl_ops._backends.cpu.planning.reduce.engine import Engine
from acl_ops._backends.cpu.planning.reduce.lane_types import PAIRS, Reduction
from acl_ops._backends.cpu.planning.reduce.onepass import running
from acl_ops._backends.cpu.planning.tiling.builder import Merge, TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.images import image_of
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool, Reduce
from acl_ops._core.statistics import MAX, SUM, Spread, Statistic, Total
from acl_ops._core.task import Task

SQUARES = Total("squares", divides=False, squares=True)


def pool(tile: TileBuilder, statistic: Statistic, source: TileView, target: TileView) -> TileView:
    """Reduce the tile's own windows into the target, and return that.

    Partial results have the target's dtype too.
    """
    if tile.footprint:
        return footprints.pool(tile, statistic, source, target)

    def by(taken: Statistic) -> Merge:
        return lambda x, windows, y: pool_unchunked(tile, taken, x[0], windows, y[0])

    tile.merge(by(statistic), by(_merging(statistic)), [source], [target])
    return target


def pool_unchunked(
    tile: TileBuilder,
    statistic: Statistic,
    source: TileView,
    windows: Sequence[Window],
    target: TileView,
) -> TileView:
    """Reduce windows that lie in the source all at once into the target, and return that."""
    planes, rows, columns = windows
    if planes != Window(planes.length, planes.length):
        made = tile.new((planes.outputs, *source.shape[1:]), target.dtype, source.per_chunk)
        _pass(tile, statistic, source, {0: planes, 2: Window(columns.length, columns.length)}, made)
        source, statistic = made, _merging(statistic)
    _pass(tile, statistic, source, {1: rows, 2: columns}, target)
    return target


def _merging(statistic: Statistic) -> Statistic:
    """The statistic that merges partial results of this one."""
    return SUM if statistic is SQUARES else statistic


def _pass(
    tile: TileBuilder,
    statistic: Statistic,
    source: TileView,
    windows: dict[int, Window],
    target: TileView,
) -> None:
    op = Reduce(axes=tuple(windows), statistic=statistic, sliding=())
    task = Task(op, (source.operand,), (target.operand,), tuple(windows.values()))
    tile.run(partial(_of_pairs if source.dtype == PAIRS else pooling.pool, task), source, target)


def _of_pairs(task: Task[Pool], arrays: Sequence[Array]) -> list[Step]:
    how = lane_types.extreme(PAIRS, MAX, omit_nan=False)
    return [Engine(image_of(task, task.windows, arrays), how).step()]


def running_spread(
    tile: TileBuilder, statistic: Spread, source: TileView, target: TileView
) -> bool:
    """Add one kernel for the variance of bytes in full windows. Returns False if none suits."""
    op = Reduce(axes=(1, 2), statistic=statistic, sliding=())
    task = Task(op, (source.operand,), (target.operand,), tile.windows[1:])
    how = Reduction(statistic.name, "float32", bytes(4), [])

    def steps(arrays: list[Array]) -> list[Step]:
        step = running.plan(image_of(task, task.windows, arrays), how, None)
        return [step] if step else []

    return tile.is_planar and tile.run(steps, source, target)
