"""Launches in which each cell collects from the windows that hold it, which are its *holders*.

See kernels/adjoints/collect.cl, and monotone.cl for long lines.
"""

from collections.abc import Sequence
from itertools import product
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder, Divisor, divisor
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands, along_axes
from acl_ops._backends.gpu.planning.reduce import pooling
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._backends.gpu.planning.sobel import in_sobel_order
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.footprints import Footprint
from acl_ops._core.geometry import Window
from acl_ops._core.gradients.correlations import CorrelateAdjoint
from acl_ops._core.pipeline.adjoints import ChoiceAdjoint, SumAdjoint
from acl_ops._core.statistics import AVG, SUM
from acl_ops._core.task import Task

#: The values of the kernel's macro ADJOINT, which says what a cell gets from a window.
_ADJOINTS = ("CHOSEN", "WHOLE", "MEAN", "SOBEL")
#: The longest side that is unrolled. Larger windows are slow to compile, for little gain.
_LARGEST_UNROLLED = 5
#: The same under a footprint on a large input, where unrolling also drops the taps that it lacks.
_LARGEST_UNROLLED_FOOTPRINT = 11
#: The most lines of a footprint whose extents are compiled in. They take half of the 64 KiB of
#: constants that OpenCL promises.
_MOST_FOOTPRINT_LINES = 4096
#: Up to so many holders, a thread that visits them all for four cells at once needs about as many
#: loads as four bisections, and none of its loads waits for another.
_MOST_VISITED_IN_LINE = 32
#: The side of a thread's tile. With a pack of channels in each cell, half this side fills the
#: registers.
_TILE_SIDE = 4


class Spacing(NamedTuple):
    """How far apart the windows along one axis are."""

    stride: Divisor
    #: From one of a cell's holders to the next, in windows.
    holder_step: int


class _Parameters(NamedTuple):
    #: Its items are tiles, its `x` the gradients that are given, and its `y` the result.
    args: KernelArgs
    spacings: list[Spacing]


def choice(builder: Builder, task: Task[ChoiceAdjoint], operands: VolumeOperands) -> None:
    """Plan the gradient of an extreme or a rank, which goes to the cell that each window chose."""
    op = task.op
    if op.is_monotone and task.windows[0].most_holders > _MOST_VISITED_IN_LINE:
        wide = kernel_args.needs_wide(operands, CellRule())
        files = "adjoints/holders.h", "adjoints/monotone.cl"
        program = VolumeProgram("chosen", files, _dtype_defines(task), wide)
        program = program.knowing(volume_programs.layout_fields(operands))
        _launch(builder, program, "bisect", operands, CellRule(), 1, 1)
    else:
        # Small inputs share a program among all footprints. A tap outside one was never chosen.
        footprint = op.footprint if volume_programs.is_large(operands) else None
        _collect(builder, task, operands, {"ADJOINT": "CHOSEN"}, footprint=footprint)


def total(builder: Builder, task: Task[SumAdjoint], operands: VolumeOperands) -> None:
    """Plan the gradient of a sum or a mean, which goes to all the cells of each window."""
    op, dtype, windows = task.op, task.inputs[0].dtype, operands.windows
    has_one_divisor = not op.divides or all(
        w.reach <= w.length + w.after if op.count_padding else not w.is_padded for w in windows
    )
    # Tiles take no window that lies past the input, as that of a cell without holders would.
    slides = all(w.stride == 1 and w.reach >= w.length and not w.is_global for w in task.windows)
    if has_one_divisor and slides and len(task.windows) <= 2 and tiles.fits(*windows):
        # That is a pooling of the gradients, whose tiles share sums and take rows of any length.
        accumulator = Accumulator(AVG if op.divides else SUM, dtype, dtype)
        backward = operands.backward().with_windows([*map(_of_holders, windows)])
        pooling.in_tiles(builder, accumulator, backward, CellRule(counts_padding=op.divides))
    else:
        kind: Defines = {"ADJOINT": "MEAN" if op.divides else "WHOLE"}
        _collect(builder, task, operands, kind, count_padding=op.count_padding)


def _of_holders(window: Window) -> Window:
    """For windows of stride 1: a window for each cell, whose taps are that cell's holders."""
    before = window.span - 1 - window.before
    after = window.length + window.before - window.outputs
    dilation = window.dilation if window.size > 1 else 1
    return Window(window.outputs, window.length, window.size, 1, dilation, before, after)


def sobel(builder: Builder, task: Task[CorrelateAdjoint], operands: VolumeOperands) -> None:
    border = task.op.of.border
    kind: Defines = {
        "ADJOINT": "SOBEL",
        "MIRRORS": border.mode == "mirror",
        "COPIES": border.copies,
    }
    _collect(builder, task, in_sobel_order(operands), kind)


def _dtype_defines(task: Task[Any]) -> Defines:
    return {"X": TAGS[task.inputs[0].dtype], "Y": "X", "SECOND": TAGS[task.inputs[-1].dtype]}


def _collect(
    builder: Builder,
    task: Task[Any],
    operands: VolumeOperands,
    kind: Defines,
    count_padding: bool = False,
    footprint: Footprint | None = None,
) -> None:
    """Choose the tiles of kernels/adjoints/collect.cl, and launch it."""
    result, sources, windows = operands.x.values, operands.outputs, operands.windows[1:]
    longest_unrolled = _LARGEST_UNROLLED_FOOTPRINT if footprint else _LARGEST_UNROLLED
    unrolls = all(
        w.size <= longest_unrolled and w.stride <= 2 and w.dilation == 1 and not w.is_global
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
        # Under dilated windows, neighbouring cells have different holders.
        packed_columns &= windows[1].dilation == 1
        height = _TILE_SIDE if unrolls else 1
        width = pack if packed_columns else windows[1].stride if unrolls else 1
    if len(task.windows) == 1:
        height = 1

    defines: Defines = {name: number for number, name in enumerate(_ADJOINTS)} | kind
    defines |= _dtype_defines(task) | {"LANES": lanes, "PACKED_COLUMNS": packed_columns}
    defines |= {"TILE_ROWS": height, "TILE_COLUMNS": width, "UNROLL": unrolls}
    defines["THREE_AXES"] = len(task.windows) == 3
    taps = footprint and along_axes(footprint.cells, operands.numbers)
    if unrolls:
        defines |= _listed_windows(windows, height, width, taps)
    elif taps is not None and prod(taps.shape[:2]) <= _MOST_FOOTPRINT_LINES:
        defines |= _extents(taps)
    files = "adjoints/holders.h", "adjoints/collect.cl"
    rule = CellRule(counts_padding=count_padding)
    wide = kernel_args.needs_wide(operands, rule)
    program = VolumeProgram(str(kind["ADJOINT"]).lower(), files, defines, wide)
    known = volume_programs.window_fields if unrolls else volume_programs.layout_fields
    program = program.knowing(known(operands))
    packs = operands._replace(inner=operands.inner // lanes)
    _launch(builder, program, "collect", packs, rule, height, width)


def _launch(
    builder: Builder,
    program: VolumeProgram,
    kernel: str,
    operands: VolumeOperands,
    rule: CellRule,
    height: int,
    width: int,
) -> None:
    """Launch a thread for each tile of `height` by `width` cells."""
    backward, (planes, rows, columns) = operands.backward(), operands.windows
    lengths = planes.length, -(-rows.length // height), -(-columns.length // width)
    spacings = [
        Spacing(divisor(w.stride, program.wide), w.dilation // gcd(w.stride, w.dilation))
        for w in operands.windows
    ]
    args = kernel_args.args_of(backward, rule, program.wide, lengths=lengths)
    second = [volume.start for volume in operands.extra_results]
    volume_programs.launch(
        builder, program, kernel, backward, _Parameters(args, spacings), more_inputs=second
    )


def _listed_windows(
    windows: Sequence[Window], height: int, width: int, taps: NDArray[np.bool_] | None
) -> Defines:
    """The macros that list the windows on a tile, each with a bit for every cell that it holds."""
    rows, columns = windows
    in_any_plane = np.ones((rows.size, columns.size)) if taps is None else taps.any(axis=0)
    held = {(row, column) for row, column in np.argwhere(in_any_plane).tolist()}
    listed = []
    for r, c in product(_windows_on_tile(rows, height), _windows_on_tile(columns, width)):
        top, left = -rows.start(r), -columns.start(c)
        cells = product(range(top, top + height), range(left, left + width))
        if bits := sum(1 << place for place, tap in enumerate(cells) if tap in held):
            listed.append(f"DO({r}, {c}, {bits})")
    return {
        "EACH_WINDOW(DO)": " ".join(listed),
        "ROW_BEFORE": rows.before,
        "COLUMN_BEFORE": columns.before,
    }


def _extents(taps: NDArray[np.bool_]) -> Defines:
    """The macro that says where each line of a footprint begins, and how far it goes."""
    lines = (line.nonzero()[0] for line in taps.reshape(-1, taps.shape[2]))
    extents = ((own[0], own[-1] - own[0] + 1) if own.size else (0, 0) for own in lines)
    return {"FOOTPRINT_EXTENTS": ", ".join(f"{{{first}, {count}}}" for first, count in extents)}


def _windows_on_tile(window: Window, cells: int) -> range:
    """The windows that touch a tile of so many `cells` along one axis.

    They are counted from the one that would begin at the tile, if nothing were padded.
    """
    first = -((window.size - 1 - window.before) // window.stride)
    return range(first, (cells - 1 + window.before) // window.stride + 1)
