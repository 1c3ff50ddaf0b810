"""Sums that find the missing cells as they load, for windows that read each cell about once."""

import math
from collections.abc import Sequence

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.reduce import tile_pooling
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileView
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun
from acl_ops._backends.cpu.records.constants import ValidConstants
from acl_ops._backends.cpu.records.structs import MOST_TAPS
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import AVG, SUM
from acl_ops._core.task import Task

#: If windows read each row more often than this, sifting the cells once is quicker.
_MOST_REREADS = 2


def beats_engine(task: Task[Pool], arrays: Sequence[Array]) -> bool:
    """Whether the task is a mean of blocks that omits NaN, which the engine reads twice."""
    op, source = task.op, arrays[0]
    return (
        op.statistic == AVG
        and op.omit_nan
        and {array.dtype for array in arrays} == {"float32"}
        and all(1 < w.span == w.stride <= MOST_TAPS and not w.is_padded for w in task.windows)
        and source.native
        and source.strides[-1] == source.itemsize
        and task.inputs[0].shape[-1] * source.itemsize >= isa.vector_bytes()
    )


def suits(validity: Validity) -> bool:
    """Whether `sums` can take this tile, and is quicker than sifting its cells first."""
    tile, (planes, rows, _) = validity.tile, validity.tile.windows
    taps, step = planes.size * rows.size, math.prod(cut.window.stride for cut in tile.cuts[:2])
    return (
        isa.has("sampled", f"valid {validity.dtype}")
        and (validity.op.has_missing_cells or validity.is_complete)
        and not (tile.has_chunks or tile.is_padded or tile.footprint)
        and 1 < taps <= min(MOST_TAPS, _MOST_REREADS * step)
        and all(map(sampling.is_packed, _sources(validity)))
    )


def sums(validity: Validity, with_counts: bool) -> TileView:
    """Returns the sums of each window's valid cells, as float32.

    Any counts are left in `validity.counted`.
    """
    tile, (planes, rows, columns), sources = (
        validity.tile,
        validity.tile.windows,
        _sources(validity),
    )
    # The kernel can add pairs of neighbours too, where no window parts one.
    is_even = columns.size % 2 == columns.stride % 2 == 0 and columns.dilation == 1
    run = 2 if is_even and tile.shape[3] == 1 else 1
    width = columns.length // run
    rest = Window(
        width, columns.outputs, columns.size // run, columns.stride // run, columns.dilation
    )

    taken = planes, rows, Window(columns.length, width, run, run)
    firsts = [sampling.first_cells(source, taken) for source in sources]
    pairs = zip(*(sampling.offsets(x, taken[:2]) for x in (sources[0], sources[-1])), strict=True)
    nodata = validity.op.holes.nodata
    constants = ValidConstants(
        nodata=math.nan if nodata is None else nodata, omit_nan=validity.op.omit_nan
    )
    made = [tile.new(firsts[0].shape, "float32") for _ in range(2 if with_counts else 1)]
    name, taps = f"valid {validity.dtype}", [offset for pair in pairs for offset in pair]
    sampling.sample(
        tile, name, ports.kernel("sampled", name, constants), firsts, made, taps, TapRun(run)
    )

    if rest != Window(width, width):
        along = *(Window(length, length) for length in tile.shape[:2]), rest
        made = [
            tile_pooling.pool_unchunked(tile, SUM, part, along, tile.new(tile.shape, "float32"))
            for part in made
        ]
    validity.counted = made[1] if with_counts else None
    return made[0]


def _sources(validity: Validity) -> list[TileView]:
    return [validity.cells, *filter(None, [validity.mask])]
