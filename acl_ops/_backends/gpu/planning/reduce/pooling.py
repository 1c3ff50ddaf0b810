"""Chooses the tuned kernel for a pooling, by the size of its windows."""

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import planes
from acl_ops._backends.gpu.planning.arrays.planes import PlaneOperands, Planes
from acl_ops._backends.gpu.planning.reduce import lines
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task

#: Colour images have no more channels than this.
_FEW_CHANNELS = 4


def pool(builder: Builder, task: Task[Pool], operands: PlaneOperands) -> None:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    op = task.op
    indices = op.index_dtype if op.indices else None
    accumulator = Accumulator(op.statistic, source, result, op.omit_nan, indices, op.count_padding)
    rows, columns = (w if w.size > 1 else w._replace(dilation=1) for w in task.windows)
    accumulator.check_cells(min(rows.size, rows.length) * min(columns.size, columns.length))
    windows = operands.ordered(rows, columns)
    weights = operands.ordered(*index_weights(task.windows, op.index_dtype))
    if tiles.fits(*windows) and not (rows.is_global and columns.is_global):
        in_tiles(builder, accumulator, operands, windows, weights)
    elif accumulator.is_plain_extreme and all(map(_slides_in_tiles, windows)):
        shape = operands.x.shape._replace(row=windows[0].outputs)
        between = planes.scratch(builder, shape, operands.x.itemsize, operands.channels)
        in_two_passes(builder, accumulator, operands, windows, between)
    else:
        lines.pool(builder, accumulator, operands, windows, weights)


def in_tiles(
    builder: Builder,
    accumulator: Accumulator,
    operands: PlaneOperands,
    windows: tuple[Window, Window],
    weights: tuple[int, int] = (0, 0),
    cross: bool = False,
) -> None:
    """Plan small windows in one pass. With `cross`, a 3 x 3 window lacks its corners."""
    name = "cross" if cross else "x".join(str(window.size) for window in windows)
    if accumulator.is_plain_extreme and windows[1].stride == 1 and _has_few_channels(operands):
        operands, windows = _as_one_channel(operands, windows)
    files = ["reduce/reduction.h", "reduce/slide.h", "reduce/pool_tile.cl"]
    defines = accumulator.defines(small=True) | {"CROSS": cross, "FILL": True, "MIRROR": False}
    defines["PACKED_TILE"] = "pool_tile"
    neighbours = operands.channels or windows[1].stride == 1
    pairs_lanes = operands.x.itemsize == 1 and accumulator.is_plain_extreme and neighbours
    if pairs_lanes:
        files.insert(-1, "reduce/byte_tile.cl")
        defines |= {"PACKED_TILE": "byte_tile", "BOOL": accumulator.source == "bool"}
        defines["SIGN_BITS"] = "0x80808080u" if accumulator.source == "int8" else 0
    tiles.launch(
        builder,
        f"{accumulator.statistic.name}_{name}",
        tuple(files),
        defines,
        operands,
        windows,
        accumulator.border(),
        weights,
        accumulator.count_padding,
        pairs_lanes,
    )


def in_two_passes(
    builder: Builder,
    accumulator: Accumulator,
    operands: PlaneOperands,
    windows: tuple[Window, Window],
    between: Planes,
) -> None:
    """Plan an extreme without indices: down the rows into `between`, and then along them."""
    rows, columns = windows
    between = between._replace(shape=operands.x.shape._replace(row=rows.outputs))
    each_column, each_row = (Window(n, n) for n in (columns.length, rows.outputs))
    in_tiles(builder, accumulator, operands._replace(outputs=(between,)), (rows, each_column))
    operands = operands._replace(x=between)
    if operands.channels and not _has_few_channels(operands):
        # With lanes along the channels, only a tile's rows share cells.
        in_tiles(builder, accumulator, operands.flipped(), (columns, each_row))
    else:
        in_tiles(builder, accumulator, operands, (each_row, columns))


def _slides_in_tiles(window: Window) -> bool:
    """Whether one axis suits a pass of `in_two_passes`.

    With more outputs than cells, what lies between the passes could outgrow both arrays.
    """
    fits = tiles.fits(window, span=tiles.LONGEST_1D_SPAN)
    return fits and window.stride == 1 and 1 < window.outputs <= window.length and window.size > 1


def _has_few_channels(operands: PlaneOperands) -> bool:
    count = operands.x.shape.inner
    gapless = all(x.strides[2:] == (count, 1) for x in (operands.x, *operands.outputs))
    return operands.channels and gapless and count <= _FEW_CHANNELS


def _as_one_channel(
    operands: PlaneOperands, windows: tuple[Window, Window]
) -> tuple[PlaneOperands, tuple[Window, Window]]:
    """See the channels of each row as more columns, with the taps further apart.

    A few channels fill no pack, but a row of all of them does.
    """
    count, (rows, columns) = operands.x.shape.inner, windows
    x, y = (
        each._replace(
            shape=each.shape._replace(column=each.shape.column * count, inner=1),
            strides=each.strides._replace(column=1, inner=0),
        )
        for each in (operands.x, *operands.outputs)
    )
    length, outputs, size, _, *distances = columns
    spread = Window(length * count, outputs * count, size, 1, *(n * count for n in distances))
    return operands._replace(x=x, outputs=(y,), channels=False), (rows, spread)
