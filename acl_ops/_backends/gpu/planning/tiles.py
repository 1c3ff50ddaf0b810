"""Launches for windows small enough to unroll: see kernels/common/tile.h.

A thread makes a *tile* of outputs, which is some rows of lanes. A *run* is the lanes of one row.
"""

from math import gcd
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.views import PACK
from acl_ops._core import layout
from acl_ops._core.geometry import Window

#: Thirteen terms along each axis, added in turn, keep a sum within 12 eps.
_LONGEST_SPAN = 13
#: A run loads every cell that it strides over, so its registers grow with the stride.
_LONGEST_STRIDE = 8
#: An extreme does not round. Along one axis alone, a tile's cells fill the registers at this span.
LONGEST_1D_SPAN = 33
#: The threads that pass words on, each to the next. On NVIDIA's GPUs that needs no memory.
_WARP = 32
#: A row's two ends are stored an element at a time, which rows shorter than this do not repay.
_SHORTEST_SHIFTED_ROW = 48
#: Sixteen lanes of bytes are no faster on wide images, and on narrow ones make the ends of a row
#: twice as long.
_MOST_SHIFTED_LANES = 8
#: Fewer lanes gain less than shifting costs.
_FEWEST_SHIFTED_LANES = 4
#: The taps of all of a row's lanes that the registers have room for.
_MOST_TAPS = 64


class _Variant(NamedTuple):
    """One of the kernels of kernels/common/tile.h, and the size of its tiles."""

    kernel: str
    rows: int
    lanes: int


class Bounds(NamedTuple):
    """The memory that loads may touch, in elements from the input's first."""

    lowest: int
    highest: int


class _Parameters(NamedTuple):
    #: Its items are tiles.
    args: KernelArgs
    bounds: Bounds


def fits(*windows: Window, span: int = _LONGEST_SPAN) -> bool:
    """Whether the windows are small enough for tiles."""
    return all(w.span <= span and w.stride <= _LONGEST_STRIDE for w in windows)


def launch(
    builder: Builder,
    name: str,
    files: tuple[str, ...],
    defines: Defines,
    operands: VolumeOperands,
    rule: CellRule,
    pairs_lanes: bool = False,
) -> None:
    """Launch the variant of a tile kernel that suits the arrays: packed, shifted or strided.

    Only the last two axes may have windows. `pairs_lanes` says that the kernel keeps two lanes
    in a register.
    """
    x, (_, rows, columns) = operands.x.values, operands.windows
    packed, shifted, strided = variants = _variants(operands, rows, _lanes(operands, pairs_lanes))
    pack = gcd(packed.lanes * (1 if operands.channels else columns.stride), PACK // x.itemsize)
    halo = _halo_bytes(columns, x.itemsize, pack)
    shifts = not operands.channels and shifted.lanes >= _FEWEST_SHIFTED_LANES
    shifts &= builder.group >= _WARP
    if _is_aligned(operands, columns, packed.lanes, pack, halo):
        variant, runs = packed, _outputs_along_lanes(operands) // packed.lanes
    elif shifts and _can_shift(operands, columns, shifted.lanes):
        # Aligning a row's stores may move its end on by all lanes but one.
        variant, runs = shifted, -(-(columns.outputs + shifted.lanes - 1) // shifted.lanes)
    else:
        variant, runs = strided, _outputs_along_lanes(operands)
    inner, across = (runs, columns.outputs) if operands.channels else (operands.inner, runs)
    lengths = 1, -(-rows.outputs // variant.rows), across
    count = operands.outer * inner * lengths[1] * across
    threads = -(-count // (_WARP - 1)) * _WARP if variant is shifted else count

    geometry: Defines = {f"{each.kernel.upper()}_ROWS": each.rows for each in variants}
    geometry |= {
        "TILE_ROWS": max(each.rows for each in variants),
        "CHANNELS": operands.channels,
        "GAPLESS": x.strides.cells[2] == 1,
        "LANES": packed.lanes,
        "PACK_BYTES": pack * x.itemsize,
        "HALO_BYTES": halo,
        "LEFT": columns.before,
        "SHIFTS": shifts,
        "SHIFTED_LANES": shifted.lanes,
        "WARP": _WARP,
    }
    for prefix, window in ("ROW", rows), ("COLUMN", columns):
        geometry[f"{prefix}_SIZE"] = window.size
        geometry[f"{prefix}_STRIDE"] = window.stride
        geometry[f"{prefix}_DILATION"] = window.dilation
    # The threads that only pass words on are counted too.
    wide = kernel_args.needs_wide(operands, rule, threads)
    args = kernel_args.args_of(operands._replace(inner=inner), rule, wide, lengths=lengths)
    files = "common/shifts.h", "common/tile.h", *files
    known = volume_programs.window_fields(operands) | volume_programs.rule_fields(args.rule)
    program = VolumeProgram(name, files, defines | geometry, wide).knowing(known)
    parameters = _Parameters(args, _bounds(operands))
    volume_programs.launch(builder, program, variant.kernel, operands, parameters, threads)


def _outputs_along_lanes(operands: VolumeOperands) -> int:
    return operands.inner if operands.channels else operands.windows[2].outputs


def _is_aligned(
    operands: VolumeOperands, columns: Window, lanes: int, pack: int, halo: int
) -> bool:
    """Whether the arrays suit the packed variant."""
    channels = operands.channels
    return (
        _outputs_along_lanes(operands) % lanes == 0
        and operands.x.values.has_packs(pack, channels)
        and all(y.has_packs(min(lanes, PACK // y.itemsize), channels) for y in operands.outputs)
        # A run's body lies inside the row, and each load around it wholly inside or outside.
        and (channels or columns.outputs * columns.stride <= columns.length)
        and (channels or columns.length * operands.x.values.itemsize % halo == 0)
    )


def _can_shift(operands: VolumeOperands, columns: Window, lanes: int) -> bool:
    """Whether the arrays suit the shifted variant."""
    overrun = 2 * lanes * columns.stride + columns.span + PACK
    return (
        operands.x.values.strides.cells[2] == operands.y.values.strides.cells[2] == 1
        and columns.outputs >= _SHORTEST_SHIFTED_ROW
        # No run then reaches past the rows beside its own, or comes to both of the array's ends.
        and abs(operands.x.values.strides.cells[1]) >= columns.length > overrun
    )


def _lanes(operands: VolumeOperands, pairs_lanes: bool) -> int:
    """The lanes of a packed tile: enough to fill a load or a store, if the registers allow."""
    _, rows, columns = operands.windows
    size = operands.x.values.itemsize
    lanes = PACK // size
    if not operands.channels:
        lanes //= gcd(lanes, columns.stride)
    lanes = min(
        lanes, PACK // operands.outputs[0].itemsize, 2 * PACK // operands.outputs[-1].itemsize
    )
    # Lanes that share their cells need few registers, unless they keep them for many rows.
    needs_few_registers = (
        not operands.channels and columns.stride == 1 and (pairs_lanes or rows.size == 1)
    )
    while lanes > 1 and lanes * columns.size > _MOST_TAPS and not needs_few_registers:
        lanes //= 2
    return max(lanes, 4 // size)


def _variants(
    operands: VolumeOperands, rows: Window, lanes: int
) -> tuple[_Variant, _Variant, _Variant]:
    """The packed, shifted and strided variants, with the size of each one's tiles.

    Taller tiles share more rows between their windows, and take more registers. Sharing counts most
    where a row is dear to load: as lone bytes, or shifted.
    """
    packed = 2 if rows.stride > 1 else 4 if rows.span < 7 else 8
    strided = 8 if operands.x.values.itemsize == 1 and rows.stride == 1 else packed
    shifted, shifted_lanes = packed, min(lanes, _MOST_SHIFTED_LANES)
    if rows.stride == 1 and shifted_lanes * sum(y.itemsize for y in operands.outputs) <= PACK:
        shifted = 8 if rows.span <= _LONGEST_SPAN else 16
    return (
        _Variant("packed", packed, lanes),
        _Variant("shifted", shifted, shifted_lanes),
        _Variant("strided", strided, 1),
    )


def _halo_bytes(columns: Window, itemsize: int, pack: int) -> int:
    """The bytes of one load beside a run: enough for all the cells there, or else a pack."""
    cells = max(columns.before, columns.span - columns.stride - columns.before, 1)
    return max(min(1 << (cells - 1).bit_length(), pack) * itemsize, 4)


def _bounds(operands: VolumeOperands) -> Bounds:
    shape = operands.outer, *(window.length for window in operands.windows), operands.inner
    outer, cells, inner = operands.x.values.strides
    lowest, end = layout.byte_range(shape, (outer, *cells, inner), 1)  # The strides count elements.
    return Bounds(lowest, end - 1)
