"""Which kernels pooling, dilation, erosion and Sobel take."""

from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu import lines, planes, tiles
from acl_ops._backends.gpu.launches import Builder, is_wide
from acl_ops._backends.gpu.planes import Axis, Frame, Grid, Place
from acl_ops._backends.gpu.programs import TAGS, Defines
from acl_ops._backends.gpu.reductions import Reduction, bits_of
from acl_ops._core import dtypes
from acl_ops._core.errors import BackendError
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Morphology, Pool, Sobel


class CrossParameters(NamedTuple):
    items: int
    grid: Grid
    x: Place
    y: Place
    rows: Axis
    columns: Axis
    border: planes.Border
    arm: int
    #: How far the output's first cell is from the input's, along both axes.
    crop: int


def pool(builder: Builder, task: Pool, frame: Frame) -> None:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    indices = len(task.outputs) == 2
    reduction = Reduction(task.mode, source, result, task.omit_nan, indices, task.count_padding)
    rows, columns = (w if w.size > 1 else w._replace(dilation=1) for w in (task.rows, task.columns))
    cells = min(rows.size, rows.length) * min(columns.size, columns.length)
    if task.mode == "avg" and result in ("int32", "uint32") and cells > 2**32:
        raise BackendError(
            f"on a GPU, an average of dtype {result} takes windows of up to 2**32 cells, "
            f"got {cells}; use dtype='float64'"
        )
    order = -1 if frame.transposed else 1
    windows, weights = (rows, columns)[::order], (columns.length, 1)[::order]
    if tiles.fits(*windows) and not lines.is_global(*windows):
        _pool_tiles(builder, reduction, frame, windows, weights)
    else:
        lines.pool(builder, reduction, frame, windows, weights)


def morphology(builder: Builder, task: Morphology, frame: Frame) -> None:
    dtype = task.inputs[0].dtype
    reduction = Reduction(task.mode, dtype, dtype, cval=task.cval)
    crop = task.iterations if task.border == "valid" else 0
    if task.footprint == "cross" and task.iterations > 1:
        _iterated_cross(builder, reduction, frame, task.cross_arms(), crop)
    elif tiles.fits(*(square := _square(frame, task.iterations))):
        _pool_tiles(builder, reduction, frame, square, cross=task.footprint == "cross")
    else:
        windows = task.windows()[:: -1 if frame.transposed else 1]
        lines.pool(builder, reduction, frame, windows, (0, 0))


def sobel(builder: Builder, task: Sobel, frame: Frame) -> None:
    source = task.inputs[0].dtype
    defines: Defines = {"X": TAGS[source], "Y": TAGS[task.outputs[0].dtype]}
    defines |= {"FILL": task.border == "constant", "MIRROR": task.border == "mirror"}
    if frame.transposed:
        frame = frame._replace(outputs=frame.outputs[::-1])
    border = planes.border(bits_of(task.cval or 0, source), source)
    tiles.launch(builder, "sobel", ("sobel.cl",), defines, frame, _square(frame, 1), border)


def _square(frame: Frame, radius: int) -> tuple[Window, Window]:
    """Windows that are padded unless the output is cropped."""
    x, y = frame.x.shape, frame.outputs[0].shape
    padding = radius if x == y else 0
    rows = Window(x.row, y.row, 2 * radius + 1, before=padding, after=padding)
    return rows, rows._replace(length=x.column, outputs=y.column)


def _pool_tiles(
    builder: Builder,
    reduction: Reduction,
    frame: Frame,
    windows: tuple[Window, Window],
    weights: tuple[int, int] = (0, 0),
    cross: bool = False,
) -> None:
    files = ["reduction.h", "pool_tile.cl"]
    defines = reduction.defines(small=True) | {"CROSS": cross, "FILL": True, "MIRROR": False}
    defines["PACKED_TILE"] = "pool_tile"
    neighbours = frame.channels or windows[1].stride == 1
    if frame.x.itemsize == 1 and reduction.is_extreme and not reduction.indices and neighbours:
        files.insert(1, "byte_tile.cl")
        defines |= {"PACKED_TILE": "byte_tile", "BOOL": reduction.source == "bool"}
        defines["SIGN_BITS"] = "0x80808080u" if reduction.source == "int8" else 0
    tiles.launch(
        builder,
        f"{reduction.mode}_{'cross' if cross else 'x'.join(str(w.size) for w in windows)}",
        tuple(files),
        defines,
        frame,
        windows,
        reduction.border(),
        weights,
        reduction.count_padding,
    )


def _iterated_cross(
    builder: Builder, reduction: Reduction, frame: Frame, arms: list[int], crop: int
) -> None:
    size = dtypes.ITEMSIZE[reduction.source]
    turns = [planes.scratch(builder, frame.x.shape, size, frame.channels) for _ in arms[1:3]]
    first = frame._replace(outputs=(turns[0],))
    windows = _square(first, 1)
    _pool_tiles(builder, reduction, first, windows, cross=True)

    wide = is_wide(2 * planes.largest_index(frame, *windows))
    for number, arm in enumerate(arms[1:]):
        is_last = number == len(arms) - 2
        source = turns[number % 2]
        target = frame.outputs[0] if is_last else turns[1 - number % 2]
        parameters = CrossParameters(
            prod(target.shape),
            planes.grid(target.shape, wide),
            source.strides,
            target.strides,
            planes.axis(windows[0], wide),
            planes.axis(windows[1], wide),
            reduction.border(),
            arm,
            crop if is_last else 0,
        )
        builder.launch(
            reduction.mode,
            ("planes.h", "reduction.h", "cross.cl"),
            reduction.defines(small=True) | {"CHANNELS": frame.channels},
            "arms",
            parameters.items,
            [source.start],
            [target.start],
            parameters,
            wide,
        )
