"""Launches of the backward passes of window operators: see kernels/adjoints/collect.cl."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder, Divisor, divisor, is_wide
from acl_ops._backends.gpu.planning.arrays import planes, structs
from acl_ops._backends.gpu.planning.arrays.planes import COLUMNS, INNER, Dims4, Grid, PlaneOperands
from acl_ops._backends.gpu.planning.arrays.structs import KernelWindow
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.ops.adjoints import ChoiceAdjoint, SobelAdjoint, SumAdjoint
from acl_ops._core.task import Task

#: The values of the kernel's macro ADJOINT, which says what a cell gets from a window.
_ADJOINTS = ("CHOSEN", "WHOLE", "MEAN", "SOBEL")
#: The longest side that is unrolled. Larger windows are slow to compile, for little gain.
_LARGEST_UNROLLED = 5
#: The side of a thread's tile. With a pack of channels in each cell, half this side fills the
#: registers.
_TILE_SIDE = 4


class _Parameters(NamedTuple):
    items: int
    grid: Grid
    #: The strides of the gradients that are given, and of the result.
    x: Dims4
    y: Dims4
    rows: KernelWindow
    columns: KernelWindow
    row_stride: Divisor
    column_stride: Divisor


def choice(builder: Builder, task: Task[ChoiceAdjoint], operands: PlaneOperands) -> None:
    """Plan the gradient of an extreme, which goes to the cell that each window chose."""
    weights = index_weights(task.windows, task.inputs[1].dtype)
    _launch(builder, task, operands, {"ADJOINT": "CHOSEN"}, weights)


def total(builder: Builder, task: Task[SumAdjoint], operands: PlaneOperands) -> None:
    """Plan the gradient of a sum or a mean, which goes to all the cells of each window."""
    kind: Defines = {"ADJOINT": "MEAN" if task.op.divides else "WHOLE"}
    _launch(builder, task, operands, kind, count_padding=task.op.count_padding)


def sobel(builder: Builder, task: Task[SobelAdjoint], operands: PlaneOperands) -> None:
    mode = task.op.border.mode
    kind: Defines = {"ADJOINT": "SOBEL", "MIRROR": mode == "mirror"}
    kind["COPIES"] = mode in ("replicate", "mirror")
    _launch(builder, task, operands._replace(outputs=operands.ordered(*operands.outputs)), kind)


def _launch(
    builder: Builder,
    task: Task[Any],
    operands: PlaneOperands,
    kind: Defines,
    weights: Sequence[int] = (0, 0),
    count_padding: bool = False,
) -> None:
    """Launch the kernel. `operands` are those of the forward pass, whose outputs are read here."""
    result, sources = operands.x, operands.outputs
    windows, weights = operands.ordered(*task.windows), operands.ordered(*weights)
    unrolls = all(
        w.size <= _LARGEST_UNROLLED and w.stride <= 2 and w.dilation == 1 and not w.is_global
        for w in windows
    )
    pack = PACK // result.itemsize
    lanes, packed_columns = 1, False
    if operands.channels:
        fit = (x.has_packs(INNER, min(pack, PACK // x.itemsize)) for x in sources)
        if result.shape.inner % pack == 0 and result.has_packs(INNER, pack) and all(fit):
            lanes = pack
        height = width = _TILE_SIDE // 2 if unrolls else 1
    else:
        # Four columns fill a load of float32, and more would only take more registers.
        pack = min(pack, _TILE_SIDE)
        packed_columns = result.shape.column % pack == 0 and result.has_packs(COLUMNS, pack)
        height = _TILE_SIDE if unrolls else 1
        width = pack if packed_columns else windows[1].stride if unrolls else 1

    defines: Defines = {name: number for number, name in enumerate(_ADJOINTS)} | kind
    defines |= {"X": TAGS[task.inputs[0].dtype], "SECOND": TAGS[task.inputs[-1].dtype]}
    defines |= {"CHANNELS": operands.channels, "LANES": lanes, "PACKED_COLUMNS": packed_columns}
    defines |= {"TILE_ROWS": height, "TILE_COLUMNS": width, "UNROLL": unrolls}
    if unrolls:
        defines |= _geometry("ROW", windows[0], height) | _geometry("COLUMN", windows[1], width)
    outer, rows, columns, inner = result.shape
    tiles = Dims4(outer, -(-rows // height), -(-columns // width), inner // lanes)
    wide = is_wide(planes.largest_index(operands, windows, weights))
    parameters = _Parameters(
        prod(tiles),
        planes.grid(tiles, wide),
        sources[0].strides,
        result.strides,
        structs.kernel_window(windows[0], wide, weights[0], count_padding),
        structs.kernel_window(windows[1], wide, weights[1], count_padding),
        divisor(windows[0].stride, wide),
        divisor(windows[1].stride, wide),
    )
    builder.launch(
        str(kind["ADJOINT"]).lower(),
        ("common/windows.h", "common/planes.h", "adjoints/collect.cl"),
        defines,
        "collect",
        parameters.items,
        [x.start for x in sources],
        [result.start],
        parameters,
        wide,
    )


def _geometry(axis: str, window: Window, cells: int) -> Defines:
    """The macros that say which windows touch a tile of so many `cells` along one axis.

    Windows are counted from the one that would begin at the tile, if nothing were padded.
    """
    first = -((window.size - 1 - window.before) // window.stride)
    last = (cells - 1 + window.before) // window.stride
    return {
        f"{axis}_SIZE": window.size,
        f"{axis}_STRIDE": window.stride,
        f"{axis}_BEFORE": window.before,
        f"FIRST_{axis}_WINDOW": f"({first})",
        f"{axis}_WINDOWS": last - first + 1,
    }
