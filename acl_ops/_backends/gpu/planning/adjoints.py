"""Launches of the backward passes of window operators: see kernels/adjoints/collect.cl."""

from typing import Any, NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder, Divisor, divisor
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.correlate import in_sobel_order
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window
from acl_ops._core.gradients.correlations import CorrelateAdjoint
from acl_ops._core.pipeline.adjoints import ChoiceAdjoint, SumAdjoint
from acl_ops._core.task import Task

#: The values of the kernel's macro ADJOINT, which says what a cell gets from a window.
_ADJOINTS = ("CHOSEN", "WHOLE", "MEAN", "SOBEL")
#: The longest side that is unrolled. Larger windows are slow to compile, for little gain.
_LARGEST_UNROLLED = 5
#: The side of a thread's tile. With a pack of channels in each cell, half this side fills the
#: registers.
_TILE_SIDE = 4


class _Parameters(NamedTuple):
    #: Its items are tiles, its `x` the gradients that are given, and its `y` the result.
    args: KernelArgs
    row_stride: Divisor
    column_stride: Divisor


def choice(builder: Builder, task: Task[ChoiceAdjoint], operands: VolumeOperands) -> None:
    """Plan the gradient of an extreme, which goes to the cell that each window chose."""
    _launch(builder, task, operands, {"ADJOINT": "CHOSEN"})


def total(builder: Builder, task: Task[SumAdjoint], operands: VolumeOperands) -> None:
    """Plan the gradient of a sum or a mean, which goes to all the cells of each window."""
    kind: Defines = {"ADJOINT": "MEAN" if task.op.divides else "WHOLE"}
    _launch(builder, task, operands, kind, count_padding=task.op.count_padding)


def sobel(builder: Builder, task: Task[CorrelateAdjoint], operands: VolumeOperands) -> None:
    border = task.op.of.border
    kind: Defines = {
        "ADJOINT": "SOBEL",
        "MIRRORS": border.mode == "mirror",
        "COPIES": border.copies,
    }
    _launch(builder, task, in_sobel_order(operands), kind)


def _launch(
    builder: Builder,
    task: Task[Any],
    operands: VolumeOperands,
    kind: Defines,
    count_padding: bool = False,
) -> None:
    """Launch the kernel. `operands` are those of the forward pass, whose outputs are read here."""
    result, sources, windows = operands.x.values, operands.outputs, operands.windows[1:]
    unrolls = all(
        w.size <= _LARGEST_UNROLLED and w.stride <= 2 and w.dilation == 1 and not w.is_global
        for w in windows
    )
    pack = PACK // result.itemsize
    lanes, packed_columns = 1, False
    if operands.channels:
        fit = (x.has_packs(min(pack, PACK // x.itemsize), of_channels=True) for x in sources)
        if operands.inner % pack == 0 and result.has_packs(pack, of_channels=True) and all(fit):
            lanes = pack
        height = width = _TILE_SIDE // 2 if unrolls else 1
    else:
        # Four columns fill a load of float32, and more would only take more registers.
        pack = min(pack, _TILE_SIDE)
        packed_columns = windows[1].length % pack == 0 and result.has_packs(pack)
        height = _TILE_SIDE if unrolls else 1
        width = pack if packed_columns else windows[1].stride if unrolls else 1

    defines: Defines = {name: number for number, name in enumerate(_ADJOINTS)} | kind
    defines |= {"X": TAGS[task.inputs[0].dtype], "Y": "X", "SECOND": TAGS[task.inputs[-1].dtype]}
    defines |= {"LANES": lanes, "PACKED_COLUMNS": packed_columns}
    defines |= {"TILE_ROWS": height, "TILE_COLUMNS": width, "UNROLL": unrolls}
    if unrolls:
        defines |= _geometry("ROW", windows[0], height) | _geometry("COLUMN", windows[1], width)
    rule = CellRule(counts_padding=count_padding)
    wide = kernel_args.needs_wide(operands, rule)
    backward = operands._replace(
        x=operands.y, y=operands.x, extra_results=(), inner=operands.inner // lanes
    )
    tiles = 1, -(-windows[0].length // height), -(-windows[1].length // width)
    args = kernel_args.args_of(backward, rule, wide, lengths=tiles)
    parameters = _Parameters(args, *(divisor(window.stride, wide) for window in windows))
    program = VolumeProgram(str(kind["ADJOINT"]).lower(), ("adjoints/collect.cl",), defines, wide)
    known = volume_programs.window_fields if unrolls else volume_programs.layout_fields
    program = program.knowing(known(operands))
    second = [x.start for x in sources[1:]]
    volume_programs.launch(builder, program, "collect", backward, parameters, more_inputs=second)


def _geometry(axis: str, window: Window, cells: int) -> Defines:
    """The macros that say which windows touch a tile of so many `cells` along one axis.

    Windows are counted from the one that would begin at the tile, if nothing were padded.
    """
    first = -((window.size - 1 - window.before) // window.stride)
    last = (cells - 1 + window.before) // window.stride
    return {
        f"{axis}_BEFORE": window.before,
        f"FIRST_{axis}_WINDOW": f"({first})",
        f"{axis}_WINDOWS": last - first + 1,
    }
