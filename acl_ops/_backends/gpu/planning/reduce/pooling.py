"""Chooses the kernel for a Reduce, by its statistic and the size of its windows."""

from math import prod

from acl_ops._backends import matching
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import MaskedVolume, VolumeOperands
from acl_ops._backends.gpu.planning.reduce import boxes, footprint_states, footprints, lines
from acl_ops._backends.gpu.planning.reduce.accumulators import STATE_HEADERS, Accumulator
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Reduce
from acl_ops._core.statistics import Extreme
from acl_ops._core.task import Task

#: Colour images have no more channels than this.
_FEW_CHANNELS = 4
#: The most steps of `_in_steps` that beat the kernels for windows of any size. A step takes two
#: passes of little more than a copy each. Those kernels cost about as much as one step on elements
#: of 4 bytes, and no less on narrower ones.
_MOST_STEPS_ON_BYTES = 4


def pool(builder: Builder, task: Task[Reduce], operands: VolumeOperands) -> None:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    rule = cell_rule.rule_of(op, source, result)
    indices = task.outputs[1].dtype if op.indices else None
    accumulator = Accumulator(op.statistic, source, result, indices)
    accumulator.check_cells(prod(window.most_taps(rule.pads) for window in task.windows))
    if op.footprint and not (op.has_missing_cells or op.can_mark(result)):
        rule = rule._replace(least_count=0)  # The Op has checked that no window is empty.
    if op.footprint and _needs_counts(op, rule):
        footprint_states.pool(builder, accumulator, operands, rule, op.footprint)
    elif border := matching.border_of_cross(op):
        _cross(builder, accumulator, operands, CellRule() if border.value is None else rule)
    elif op.footprint:
        footprints.pool(builder, accumulator, operands, rule, op.footprint)
    elif matching.is_plain_box(op) or matching.is_box_on_constant(op):
        _plain_box(builder, accumulator._replace(omit_nan=op.omit_nan), operands, rule)
    elif boxes.suit(operands.windows):
        boxes.pool(builder, accumulator, operands, rule)
    else:
        lines.pool(builder, accumulator, operands, rule)


def _needs_counts(op: Reduce, rule: CellRule) -> bool:
    """Whether a footprint's cells must each be taken once.

    Other extremes may read a cell twice, and mark a part without cells as the input marks a hole.
    """
    return not isinstance(op.statistic, Extreme) or rule.least_count > op.has_missing_cells


def _cross(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule
) -> None:
    """Plan an extreme under the cross. Its border is replicated, unless the rule has a constant."""
    if all(window.dilation == 1 for window in operands.windows):
        in_tiles(builder, accumulator, operands, rule, cross=True)
        return
    files, wide = ("reduce/reduction.h", "reduce/cross.cl"), kernel_args.needs_wide(operands, rule)
    program = VolumeProgram(
        accumulator.statistic.name, files, accumulator.defines(small=True), wide
    )
    program = program.knowing(volume_programs.layout_fields(operands))
    parameters = PlainParameters(kernel_args.args_of(operands, rule, wide))
    volume_programs.launch(builder, program, "arms", operands, parameters)


def _plain_box(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule
) -> None:
    """Plan boxes along one or two axes, in tiles if they are small enough."""
    windows = [w if w.size > 1 else w._replace(dilation=1) for w in operands.windows]
    operands, (_, rows, columns) = operands.with_windows(windows), windows
    if tiles.fits(rows, columns) and not (rows.is_global and columns.is_global):
        in_tiles(builder, accumulator, operands, rule)
    elif accumulator.is_plain_extreme and (steps := _steps_for(operands)):
        _in_steps(builder, accumulator, operands, rule, steps)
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


def _steps_for(operands: VolumeOperands) -> int:
    """How many steps `_in_steps` takes for these windows, or 0 if it does not suit them."""
    _, *windows = operands.windows
    # With more outputs than cells, what lies between the passes could outgrow both arrays.
    if not all(w.stride == 1 and w.size > 1 and 1 < w.outputs <= w.length for w in windows):
        return 0
    steps = max(-(-(w.span - 1) // (tiles.LONGEST_1D_SPAN - 1)) for w in windows)
    most_steps = _MOST_STEPS_ON_BYTES // operands.x.values.itemsize
    is_filter = all(w == _centred(w.length, w.size // 2, w.is_padded) for w in windows)
    return steps if steps == 1 or (is_filter and steps <= most_steps) else 0


def _centred(length: int, radius: int, is_padded: bool) -> Window:
    """The windows of a filter that reaches `radius` cells either way."""
    padding = radius if is_padded else 0
    return Window(length, length + 2 * (padding - radius), 2 * radius + 1, 1, 1, padding, padding)


def _in_steps(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule, steps: int
) -> None:
    """Plan an extreme without indices as that of smaller boxes, whose radii add up.

    Each step is a pass in tiles down the rows, and then one along them.
    """
    plane, *windows = operands.windows
    x, lengths = operands.x, [window.length for window in windows]
    between, *others = (
        MaskedVolume(operands.scratch(builder, [1, *lengths], x.values.itemsize))
        for _ in range(min(steps, 2))
    )
    for step in range(steps):
        rows, columns = (
            _centred(length, (w.size // 2 + step) // steps, w.is_padded) if steps > 1 else w
            for w, length in zip(windows, lengths, strict=True)
        )
        y = operands.y if step == steps - 1 else others[0]
        each_column, each_row = (Window(n, n) for n in (columns.length, rows.outputs))
        down = operands._replace(x=x, y=between).with_windows([plane, rows, each_column])
        along = operands._replace(x=between, y=y).with_windows([plane, each_row, columns])
        if along.channels and not _has_few_channels(along):
            # With lanes along the channels, only a tile's rows share cells.
            along = along.with_ranks_exchanged(1, 2).reordered((0, 2, 1))
        in_tiles(builder, accumulator, down, rule)
        in_tiles(builder, accumulator, along, rule)
        x, lengths = y, [rows.outputs, columns.outputs]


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
    length, outputs, size, *_ = columns
    dilation, before, after = (n * count for n in (columns.dilation, columns.before, columns.after))
    spread = Window(length * count, outputs * count, size, 1, dilation, before, after)
    return operands._replace(x=x, y=y, inner=1, channels=False).with_windows([*others, spread])
