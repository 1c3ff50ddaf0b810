"""Adds the steps for the indices of a tile's extremes.

Each cell gets a rank, which is its key and then its index reversed, so the greatest has the answer.
"""

from acl_ops._backends.cpu.planning.reduce import tile_pooling
from acl_ops._backends.cpu.planning.reduce.lane_types import PAIRS
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileView
from acl_ops._backends.cpu.records.constants import IndexConstants
from acl_ops._core.geometry import index_weights
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import MAX, MIN, Extreme
from acl_ops._core.task import Task


def of_extremes(
    validity: Validity, task: Task[Pool], present: TileView | None, target: TileView
) -> None:
    """Fill the target with the index of each window's extreme.

    A result that is not present has the index of its window's first input cell.
    """
    tile, op = validity.tile, task.op
    assert isinstance(op.statistic, Extreme)
    keys, weights = validity.keys(op.statistic), index_weights(task.windows, target.dtype)
    # A rank is one word if half of it holds the key, and half any index.
    constants = IndexConstants(
        paired=keys.itemsize > 4 or task.windows[0].length * weights[0] >= 2**32
    )
    numbers, ranks = (
        tile.indices(weights),
        tile.like(keys, PAIRS if constants["paired"] else "int64"),
    )
    sources: list[TileView | Converted] = [Converted(keys, "int64"), numbers, validity.valid]
    tile.map("pair", ports.kernel("keys", "pair", constants), sources, [ranks])
    best = tile.new(tile.shape, ranks.dtype)
    tile_pooling.pool(tile, MAX, ranks, best)
    # Only a gradient asks for bytes or has a footprint, and it reads no index of a missing result.
    if present is None or target.dtype == "uint8" or op.footprint:
        tile.copy(best, target, ports.kernel("keys", f"index int64 {target.dtype}", constants))
        return
    unpair = ports.kernel("keys", "index int64 int64", constants)
    found = tile.copy(best, tile.like(best, "int64"), unpair)
    sources = [found, present, tile_pooling.pool(tile, MIN, numbers, tile.like(found, "int64"))]
    tile.map("choose", ports.kernel("holes", "choose"), sources, [Converted(target, "int64")])
