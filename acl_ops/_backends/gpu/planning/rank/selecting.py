"""Launches of a network that neighbouring windows share: see kernels/rank/selection.cl."""

import numpy as np

from acl_ops._backends import networks
from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.rank.programs import Ranking, RankParameters
from acl_ops._core import dtypes
from acl_ops._core.footprints import box

#: The most bits of a window's keys. With 11 x 11 of 32, a thread takes 190 of its 255 registers.
_MOST_BITS = 121 * 32
#: The most windows of a tile, and the most rows if it has several columns. For 7 x 7, twice as many
#: windows would save a tenth of the steps, and nearly double the code.
_TILE_WINDOWS, _TILE_SIDE = 8, 4


def tile_for(ranking: Ranking) -> tuple[int, int] | None:
    """The rows and columns of a thread's windows, or None if no shared network suits the call.

    It takes only the windows that lack no cell.
    """
    op, operands = ranking.task.op, ranking.operands
    bits = op.cells_in(operands.windows) * 8 * max(dtypes.ITEMSIZE[ranking.source], 4)
    if not ranking.is_quantile or op.indices or op.has_missing_cells or bits > _MOST_BITS:
        return None
    # A tile is no longer than the windows that have a cell in common.
    _, rows, columns = (
        1 << min(-(-w.size // w.stride), w.outputs).bit_length() - 1 if w.dilation == 1 else 1
        for w in operands.windows
    )
    rows = min(rows, _TILE_SIDE if columns > 1 else _TILE_WINDOWS)
    columns = min(columns, _TILE_WINDOWS // rows)
    return (rows, columns) if rows * columns > 1 and volume_programs.is_large(operands) else None


def pool(builder: Builder, ranking: Ranking, tile: tuple[int, int]) -> None:
    operands, (rows, columns) = ranking.operands, tile
    _, *windows = operands.windows
    footprint = ranking.footprint or box(tuple(window.size for window in operands.windows))
    distances = np.argwhere(footprint.cells) * [window.dilation for window in operands.windows]
    taps = tuple(map(tuple, distances.tolist()))
    lower, remainder = ranking.task.op.position.among(len(taps))
    strides = windows[0].stride, windows[1].stride
    network = networks.selection(taps, strides, tile, lower, lower + bool(remainder))
    takes_halves = dtypes.ITEMSIZE[ranking.source] <= 2 and windows[0].outputs >= 2 * rows
    run = 2 * rows if takes_halves else rows
    defines: Defines = {"TILE_ROWS": rows, "TILE_COLUMNS": columns, "RUN": run, "TAPS": len(taps)}
    defines["EACH_STEP"] = _spelled(network)
    program = ranking.program(("rank/selection.cl",), defines)
    planes = operands.windows[0].outputs
    lengths = planes, windows[0].outputs, -(-windows[1].outputs // columns)
    args = kernel_args.args_of(operands, ranking.rule, program.wide, run, lengths)
    program = volume_programs.specialised(program, operands, args, unrolls=True)
    parameters = RankParameters(args, ranking.position)
    volume_programs.launch(builder, program, "selection", operands, parameters)


def _spelled(network: networks.Selection) -> str:
    """The network as calls of the kernel's macros."""
    calls = []
    for node, (operation, operands) in network.steps.items():
        names = map(str, operands) if operation == "LOAD" else (f"k{each}" for each in operands)
        calls.append(f"{operation}(k{node}, {', '.join(names)})")
    for (row, column), (lower, upper, greatest) in network.choices.items():
        calls.append(f"CHOOSE({row}, {column}, k{lower}, k{upper}, k{greatest})")
    return " ".join(calls)
