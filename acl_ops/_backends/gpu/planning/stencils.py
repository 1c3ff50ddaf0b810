"""Launches of dilation, erosion and Sobel."""

from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import MaskedVolume, Volume, VolumeOperands
from acl_ops._backends.gpu.planning.reduce import lines, pooling
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._core.footprints import CROSS
from acl_ops._core.geometry import Window
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.task import Task

#: The largest radius of a square that one step, of two passes in tiles, can take.
_STEP_RADIUS = tiles.LONGEST_1D_SPAN // 2
#: The most steps that beat the kernels for windows of any size. A step takes two passes of little
#: more than a copy each. Those kernels cost about as much as one step on elements of 4 bytes, and
#: no less on narrower ones.
_MOST_STEPS_ON_BYTES = 4


class CrossParameters(NamedTuple):
    args: KernelArgs
    #: The distance from a cell to the four others that it is compared with.
    arm: int
    #: How far the output's first cell is from the input's, along both axes.
    crop: int


def morphology(builder: Builder, task: Task[Morphology], operands: VolumeOperands) -> None:
    """Plan the iterations of a 3 x 3 square or cross."""
    op, dtype = task.op, task.inputs[0].dtype
    accumulator = Accumulator(op.statistic, dtype, dtype)
    # A replicated or mirrored cell repeats one that the window holds already.
    rule = cell_rule.rule_of(op, dtype, dtype)
    rule = rule._replace(border=0) if rule.copies else rule
    crops = op.border.mode == "valid"
    square = _with_square(operands, op.iterations, crops)
    most_steps = max(_MOST_STEPS_ON_BYTES // operands.x.values.itemsize, 1)
    if op.footprint == CROSS and op.iterations > 1:
        arms, crop = op.cross_arms(task.windows), op.iterations if crops else 0
        _iterated_cross(builder, accumulator, operands, rule, arms, crop)
    elif tiles.fits(*square.windows):
        pooling.in_tiles(builder, accumulator, square, rule, cross=op.footprint == CROSS)
    elif op.iterations <= _STEP_RADIUS * most_steps:
        _iterated_square(builder, accumulator, operands, rule, op.iterations, crops)
    else:
        windows = [operands.windows[0], *op.square(operands.windows[1:])]
        lines.pool(builder, accumulator, operands.with_windows(windows), rule)


def sobel(builder: Builder, task: Task[Sobel], operands: VolumeOperands) -> None:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    defines: Defines = {"X": TAGS[source], "Y": TAGS[result]}
    operands = _with_square(in_sobel_order(operands), 1, crops=task.op.border.mode == "valid")
    files = "stencils/sobel.h", "stencils/sobel.cl"
    rule = cell_rule.rule_of(task.op.cell_rule, source, result)
    tiles.launch(builder, "sobel", files, defines, operands, rule)


def in_sobel_order(operands: VolumeOperands) -> VolumeOperands:
    """Sobel's operands in its kernels' order: the differences along the last axis come first."""
    if operands.axes[2].number == 1:
        return operands
    along_rows, down_columns = operands.outputs
    return operands._replace(y=MaskedVolume(down_columns), second=along_rows)


def _with_square(operands: VolumeOperands, radius: int, crops: bool) -> VolumeOperands:
    """The operands with the windows of a square, which are padded unless it `crops` the image."""
    plane, *sides = operands.windows
    padding, size = 0 if crops else radius, 2 * radius + 1
    square = (
        Window(w.length, w.length + 2 * (padding - radius), size, before=padding, after=padding)
        for w in sides
    )
    return operands.with_windows([plane, *square])


def _scratch_like_input(builder: Builder, operands: VolumeOperands, count: int) -> list[Volume]:
    """Reserve `count` buffers like the input, which passes write in turn."""
    lengths = [window.length for window in operands.windows]
    return [operands.scratch(builder, lengths, operands.x.values.itemsize) for _ in range(count)]


def _iterated_square(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    iterations: int,
    crops: bool,
) -> None:
    """Plan a large square as a few smaller ones, whose radii add up to `iterations`."""
    steps = -(-iterations // _STEP_RADIUS)
    between, *others = _scratch_like_input(builder, operands, min(steps, 2))
    step = operands
    for number in range(steps):
        target = operands.y if number == steps - 1 else MaskedVolume(others[0])
        step = _with_square(step._replace(y=target), (iterations + number) // steps, crops)
        pooling.in_two_passes(builder, accumulator, step, rule, between)
        step = step._replace(x=target).with_windows([Window(w.outputs, 1) for w in step.windows])


def _iterated_cross(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    arms: list[int],
    crop: int,
) -> None:
    """Plan the 3 x 3 cross, and then a pass for each of the further `arms`."""
    ping_pong = [*map(MaskedVolume, _scratch_like_input(builder, operands, min(len(arms) - 1, 2)))]
    whole = _with_square(operands, 1, crops=False)
    pooling.in_tiles(builder, accumulator, whole._replace(y=ping_pong[0]), rule, cross=True)
    for number, arm in enumerate(arms[1:]):
        is_last = number == len(arms) - 2
        step = operands if is_last else whole._replace(y=ping_pong[1 - number % 2])
        step = step._replace(x=ping_pong[number % 2])
        _cross_pass(builder, accumulator, step, arm, crop if is_last else 0)


def cross(builder: Builder, task: Task[Cross], operands: VolumeOperands) -> None:
    """Plan one pass of an iterated cross as an operator of its own."""
    op, dtype = task.op, task.inputs[0].dtype
    accumulator = Accumulator(op.statistic, dtype, dtype, op.index_dtype if op.indices else None)
    _cross_pass(builder, accumulator, operands, op.arm, op.arm)


def _cross_pass(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, arm: int, crop: int
) -> None:
    # The kernel needs only the lengths, and a window of many iterations could outgrow its indices.
    operands = operands.with_windows([Window(w.length, w.outputs) for w in operands.windows])
    wide = kernel_args.needs_wide(operands, CellRule(), *(w.length + arm for w in operands.windows))
    files, name = ("reduce/reduction.h", "reduce/cross.cl"), accumulator.statistic.name
    program = VolumeProgram(name, files, accumulator.defines(small=True), wide)
    program = program.knowing(volume_programs.layout_fields(operands))
    parameters = CrossParameters(kernel_args.args_of(operands, CellRule(), wide), arm, crop)
    volume_programs.launch(builder, program, "arms", operands, parameters)
