"""Chooses the kernel for a pooling, by its statistic and the size of its windows."""

from math import prod

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import cell_rule
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.volumes import MaskedVolume, Volume, VolumeOperands
from acl_ops._backends.gpu.planning.rank import ranks
from acl_ops._backends.gpu.planning.reduce import boxes, footprints, lines
from acl_ops._backends.gpu.planning.reduce.accumulators import STATE_HEADERS, Accumulator
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import Ranked
from acl_ops._core.task import Task

#: Colour images have no more channels than this.
_FEW_CHANNELS = 4


def pool(builder: Builder, task: Task[Pool], operands: VolumeOperands) -> None:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    rule = cell_rule.rule_of(op, source, result)
    indices = task.outputs[1].dtype if op.indices else None
    accumulator = Accumulator(op.statistic, source, result, indices)
    accumulator.check_cells(prod(window.most_taps(rule.pads) for window in task.windows))
    if isinstance(op.statistic, Ranked):
        ranks.pool(builder, op.statistic, source, result, operands, rule)
    elif op.footprint:
        footprints.pool(builder, accumulator, operands, rule, op.footprint)
        if rule.keeps_missing:
            footprints.keep_missing(builder, accumulator, operands, rule)
    elif op.is_basic:
        _basic(builder, accumulator._replace(omit_nan=op.omit_nan), operands, rule)
    elif boxes.suit(operands.windows):
        boxes.pool(builder, accumulator, operands, rule)
    else:
        lines.pool(builder, accumulator, operands, rule)


def _basic(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule
) -> None:
    """Plan a basic pooling, in tiles if its windows are small enough."""
    windows = [w if w.size > 1 else w._replace(dilation=1) for w in operands.windows]
    operands, (_, rows, columns) = operands.with_windows(windows), windows
    if tiles.fits(rows, columns) and not (rows.is_global and columns.is_global):
        in_tiles(builder, accumulator, operands, rule)
    elif accumulator.is_plain_extreme and _slides_in_tiles(rows) and _slides_in_tiles(columns):
        lengths = 1, rows.outputs, columns.length
        between = operands.scratch(builder, lengths, operands.x.values.itemsize)
        in_two_passes(builder, accumulator, operands, rule, between)
    else:
        lines.pool(builder, accumulator, operands, rule)


def in_tiles(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    cross: bool = False,
) -> None:
    """Plan small windows in one pass. With `cross`, a 3 x 3 window lacks its corners.

    The rule has no border, or for an extreme without indices a constant one.
    """
    _, rows, columns = operands.windows
    name = "cross" if cross else f"{rows.size}x{columns.size}"
    if accumulator.is_plain_extreme and columns.stride == 1 and _has_few_channels(operands):
        operands = _as_one_channel(operands)
    if not rule.pads:
        rule = rule._replace(cval=cell_rule.cell_bits(accumulator.neutral(), accumulator.source))
    files = [*STATE_HEADERS, "reduce/slide.h", "reduce/pool_tile.cl"]
    defines = accumulator.defines(small=True)
    defines |= {"CROSS": cross, "PACKED_TILE": "pool_tile"}
    neighbours = operands.channels or columns.stride == 1
    pairs_lanes = operands.x.values.itemsize == 1 and accumulator.is_plain_extreme and neighbours
    if pairs_lanes:
        files.insert(-1, "reduce/byte_tile.cl")
        defines |= {"PACKED_TILE": "byte_tile", "BOOL": accumulator.source == "bool"}
        defines["SIGN_BITS"] = "0x80808080u" if accumulator.source == "int8" else 0
    name = f"{accumulator.statistic.name}_{name}"
    tiles.launch(builder, name, tuple(files), defines, operands, rule, pairs_lanes)


def in_two_passes(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    between: Volume,
) -> None:
    """Plan an extreme without indices: down the rows into `between`, and then along them."""
    plane, rows, columns = operands.windows
    each_column, each_row = (Window(n, n) for n in (columns.length, rows.outputs))
    down = operands._replace(y=MaskedVolume(between)).with_windows([plane, rows, each_column])
    along = operands._replace(x=MaskedVolume(between)).with_windows([plane, each_row, columns])
    if along.channels and not _has_few_channels(along):
        # With lanes along the channels, only a tile's rows share cells.
        along = along.with_ranks_exchanged(1, 2).reordered((0, 2, 1))
    in_tiles(builder, accumulator, down, rule)
    in_tiles(builder, accumulator, along, rule)


def _slides_in_tiles(window: Window) -> bool:
    """Whether one axis suits a pass of `in_two_passes`.

    With more outputs than cells, what lies between the passes could outgrow both arrays.
    """
    fits = tiles.fits(window, span=tiles.LONGEST_1D_SPAN)
    return fits and window.stride == 1 and 1 < window.outputs <= window.length and window.size > 1


def _has_few_channels(operands: VolumeOperands) -> bool:
    strides = operands.x.values.strides, operands.y.values.strides
    gapless = all((each.cells[2], each.inner) == (operands.inner, 1) for each in strides)
    return operands.channels and gapless and operands.inner <= _FEW_CHANNELS


def _as_one_channel(operands: VolumeOperands) -> VolumeOperands:
    """See the channels of each row as more columns, with the taps further apart.

    A few channels fill no pack, but a row of all of them does.
    """
    count, (*others, columns) = operands.inner, operands.windows
    x, y = (
        MaskedVolume(
            v._replace(strides=v.strides._replace(cells=[*v.strides.cells[:2], 1], inner=0))
        )
        for v in (operands.x.values, operands.y.values)
    )
    length, outputs, size, _, *distances = columns
    spread = Window(length * count, outputs * count, size, 1, *(n * count for n in distances))
    return operands._replace(x=x, y=y, inner=1, channels=False).with_windows([*others, spread])
