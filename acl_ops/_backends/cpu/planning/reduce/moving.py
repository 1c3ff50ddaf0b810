"""Adds the one kernel for the sums or means of a window along a series of floats."""

from collections.abc import Sequence

from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileView
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun
from acl_ops._backends.cpu.records.constants import WIDEST_VECTOR, MovingConstants
from acl_ops._core.geometry import Window
from acl_ops._core.op import Summary
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import AVG, SUM
from acl_ops._core.task import Task

#: The kernel beats a tree of sums at any size, unless that has no NaN to leave out and can add
#: float32 in twice as many lanes.
_LEAST_TAPS_OF_PLAIN_FLOAT32 = 400
#: A shorter row would take longer to start than to sum.
_LEAST_OUTPUTS = 16
#: The spare bytes for each cell of a window: a sum and a count.
_HEAD_BYTES = 16


def _takes(op: Summary, dtype: str, windows: Sequence[Window]) -> bool:
    *others, line = windows
    least = 2 if op.omit_nan or dtype == "float64" else _LEAST_TAPS_OF_PLAIN_FLOAT32
    return (
        op.statistic in (SUM, AVG)
        and dtype in ("float32", "float64")
        and not (op.masked or op.holes.keep or op.holes.nodata is not None)
        and not (op.count_padding and op.omit_nan)
        and all(window.size == window.stride == 1 for window in others)
        and line.stride == line.dilation == 1
        and op.least_count <= line.size
        and line.size >= least
        and line.outputs >= _LEAST_OUTPUTS
    )


def beats_engine(task: Task[Pool], arrays: Sequence[Array]) -> bool:
    source = arrays[0]
    is_gapless = source.strides[task.op.axes[-1]] == source.itemsize
    return is_gapless and _takes(task.op, source.dtype, task.windows)


def suits(validity: Validity, target: TileView) -> bool:
    tile, op = validity.tile, validity.op
    return (
        _takes(op, validity.dtype, tile.windows)
        and (op.omit_nan or validity.is_complete)
        and not (tile.has_chunks or tile.is_padded or tile.footprint)
        and tile.shape[3] == 1
        and target.dtype == validity.dtype
    )


def total(validity: Validity, target: TileView) -> None:
    """Fill the target, in which missing results are marked too."""
    tile, op, cells = validity.tile, validity.op, validity.cells
    if not sampling.is_packed(cells):
        cells = tile.copy(cells, tile.like(cells, cells.dtype))
    name, size = f"moving {cells.dtype}", tile.windows[2].size
    constants = MovingConstants(
        divides=op.statistic.divides, omit_nan=op.omit_nan, least=op.least_count
    )
    sampling.sample(
        tile,
        name,
        ports.kernel("moving", name, constants),
        [sampling.first_cells(cells, tile.windows)],
        [target],
        taps=[0],
        run=TapRun(size),
        spare_bytes=size * _HEAD_BYTES + 2 * WIDEST_VECTOR,
        reads=2,
    )
