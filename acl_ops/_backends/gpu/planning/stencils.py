"""Launches of dilation, erosion and Sobel."""

from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder, is_wide
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import planes, structs
from acl_ops._backends.gpu.planning.arrays.planes import Dims4, Grid, PlaneOperands, Planes
from acl_ops._backends.gpu.planning.arrays.structs import KernelWindow
from acl_ops._backends.gpu.planning.reduce import lines, pooling
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._core.dtypes import bits_of
from acl_ops._core.footprints import CROSS
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.task import Task

#: The largest radius of a square that one step, of two passes in tiles, can take.
_STEP_RADIUS = tiles.LONGEST_1D_SPAN // 2
#: The most steps that beat the kernels for windows of any size. A step takes two passes of little
#: more than a copy each. Those kernels cost about as much as one step on elements of 4 bytes, and
#: no less on narrower ones.
_MOST_STEPS_ON_BYTES = 4


class CrossParameters(NamedTuple):
    items: int
    grid: Grid
    x: Dims4
    y: Dims4
    rows: KernelWindow
    columns: KernelWindow
    border: structs.CellBits
    #: The distance from a cell to the four others that it is compared with.
    arm: int
    #: How far the output's first cell is from the input's, along both axes.
    crop: int


def morphology(builder: Builder, task: Task[Morphology], operands: PlaneOperands) -> None:
    """Plan the iterations of a 3 x 3 square or cross."""
    dtype = task.inputs[0].dtype
    accumulator = Accumulator(task.op.statistic, dtype, dtype, cval=task.op.border.value)
    crop = task.op.iterations if task.op.border.mode == "valid" else 0
    if task.op.footprint == CROSS and task.op.iterations > 1:
        _iterated_cross(builder, accumulator, operands, task.op.cross_arms(task.windows), crop)
    elif tiles.fits(*(square := _square(operands, task.op.iterations))):
        pooling.in_tiles(builder, accumulator, operands, square, cross=task.op.footprint == CROSS)
    elif task.op.iterations <= _STEP_RADIUS * max(_MOST_STEPS_ON_BYTES // operands.x.itemsize, 1):
        _iterated_square(builder, accumulator, operands, task.op.iterations, bool(crop))
    else:
        windows = operands.ordered(*task.op.square(task.windows))
        lines.pool(builder, accumulator, operands, windows, (0, 0))


def sobel(builder: Builder, task: Task[Sobel], operands: PlaneOperands) -> None:
    source = task.inputs[0].dtype
    defines: Defines = {"X": TAGS[source], "Y": TAGS[task.outputs[0].dtype]}
    defines |= {
        "FILL": task.op.border.mode == "constant",
        "MIRROR": task.op.border.mode == "mirror",
    }
    operands = operands._replace(outputs=operands.ordered(*operands.outputs))
    border = structs.cell_bits(bits_of(task.op.border.cell, source), source)
    tiles.launch(
        builder,
        "sobel",
        ("stencils/sobel.h", "stencils/sobel.cl"),
        defines,
        operands,
        _square(operands, 1),
        border,
    )


def _square(operands: PlaneOperands, radius: int) -> tuple[Window, Window]:
    """The windows of a square of some radius, which are padded unless the output is cropped."""
    x, y = operands.x.shape, operands.outputs[0].shape
    padding = radius if x == y else 0
    rows = Window(x.row, y.row, 2 * radius + 1, before=padding, after=padding)
    return rows, rows._replace(length=x.column, outputs=y.column)


def _scratch_like_input(builder: Builder, operands: PlaneOperands, count: int) -> list[Planes]:
    """Reserve `count` buffers like the input, which passes write in turn."""
    x = operands.x
    return [planes.scratch(builder, x.shape, x.itemsize, operands.channels) for _ in range(count)]


def _iterated_square(
    builder: Builder,
    accumulator: Accumulator,
    operands: PlaneOperands,
    iterations: int,
    crops: bool,
) -> None:
    """Plan a large square as a few smaller ones, whose radii add up to `iterations`."""
    steps = -(-iterations // _STEP_RADIUS)
    between, *others = _scratch_like_input(builder, operands, min(steps, 2))
    source = operands.x
    for number in range(steps):
        radius = (iterations + number) // steps
        outer, rows, columns, inner = source.shape
        lost = 2 * radius if crops else 0
        shape = Dims4(outer, rows - lost, columns - lost, inner)
        target = operands.outputs[0] if number == steps - 1 else others[0]._replace(shape=shape)
        step = operands._replace(x=source, outputs=(target,))
        pooling.in_two_passes(builder, accumulator, step, _square(step, radius), between)
        source = target


def _iterated_cross(
    builder: Builder, accumulator: Accumulator, operands: PlaneOperands, arms: list[int], crop: int
) -> None:
    """Plan the 3 x 3 cross, and then a pass for each of the further `arms`."""
    ping_pong = _scratch_like_input(builder, operands, min(len(arms) - 1, 2))
    first = operands._replace(outputs=(ping_pong[0],))
    pooling.in_tiles(builder, accumulator, first, _square(first, 1), cross=True)
    for number, arm in enumerate(arms[1:]):
        is_last = number == len(arms) - 2
        targets = operands.outputs if is_last else (ping_pong[1 - number % 2],)
        step = operands._replace(x=ping_pong[number % 2], outputs=targets)
        _cross_pass(builder, accumulator, step, arm, crop if is_last else 0)


def cross(builder: Builder, task: Task[Cross], operands: PlaneOperands) -> None:
    """Plan one pass of an iterated cross as an operator of its own."""
    op, dtype = task.op, task.inputs[0].dtype
    indices = op.index_dtype if op.indices else None
    weights = operands.ordered(*index_weights(task.windows, op.index_dtype))
    accumulator = Accumulator(op.statistic, dtype, dtype, indices=indices)
    _cross_pass(builder, accumulator, operands, op.arm, op.arm, weights)


def _cross_pass(
    builder: Builder,
    accumulator: Accumulator,
    operands: PlaneOperands,
    arm: int,
    crop: int,
    weights: tuple[int, int] = (0, 0),
) -> None:
    source, target, windows = operands.x, operands.outputs[0], _square(operands, 1)
    wide = is_wide(2 * planes.largest_index(operands, windows, weights))
    parameters = CrossParameters(
        prod(target.shape),
        planes.grid(target.shape, wide),
        source.strides,
        target.strides,
        structs.kernel_window(windows[0], wide, weights[0]),
        structs.kernel_window(windows[1], wide, weights[1]),
        accumulator.border(),
        arm,
        crop,
    )
    builder.launch(
        accumulator.statistic.name,
        ("common/windows.h", "common/planes.h", "reduce/reduction.h", "reduce/cross.cl"),
        accumulator.defines(small=True) | {"CHANNELS": operands.channels},
        "arms",
        parameters.items,
        [source.start],
        [output.start for output in operands.outputs],
        parameters,
        wide,
    )
