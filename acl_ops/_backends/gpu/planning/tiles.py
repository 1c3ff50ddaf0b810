"""Launches for windows small enough to unroll: see kernels/common/tile.h.

A thread makes a *tile* of outputs, which is some rows of lanes. A *run* is the lanes of one row.
"""

from math import gcd, prod
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder, is_wide
from acl_ops._backends.gpu.planning.arrays import planes, structs
from acl_ops._backends.gpu.planning.arrays.planes import (
    COLUMNS,
    INNER,
    Dims4,
    Grid,
    PlaneOperands,
    Planes,
)
from acl_ops._backends.gpu.planning.arrays.structs import CellBits, KernelWindow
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
    items: int
    grid: Grid
    x: Dims4
    y: Dims4
    rows: KernelWindow
    columns: KernelWindow
    border: CellBits
    bounds: Bounds


def fits(*windows: Window, span: int = _LONGEST_SPAN) -> bool:
    """Whether the windows are small enough for tiles."""
    return all(w.span <= span and w.stride <= _LONGEST_STRIDE for w in windows)


def launch(
    builder: Builder,
    name: str,
    files: tuple[str, ...],
    defines: Defines,
    operands: PlaneOperands,
    windows: tuple[Window, Window],
    border: CellBits,
    weights: tuple[int, int] = (0, 0),
    count_padding: bool = False,
    pairs_lanes: bool = False,
) -> None:
    """Launch the variant of a tile kernel that suits the arrays: packed, shifted or strided.

    `pairs_lanes` says that the kernel keeps two lanes in a register.
    """
    x, y = operands.x, operands.outputs[0]
    rows, columns = windows
    packed, shifted, strided = variants = _variants(
        operands, rows, _lanes(operands, windows, pairs_lanes)
    )
    along = INNER if operands.channels else COLUMNS
    pack = gcd(packed.lanes * (1 if operands.channels else columns.stride), PACK // x.itemsize)
    halo = _halo_bytes(columns, x.itemsize, pack)
    shifts = not operands.channels and shifted.lanes >= _FEWEST_SHIFTED_LANES
    shifts &= builder.group >= _WARP
    if _is_aligned(operands, columns, packed.lanes, pack, halo):
        variant, runs = packed, y.shape[along] // packed.lanes
    elif shifts and _can_shift(operands, columns, shifted.lanes):
        # Aligning a row's stores may move its end on by all lanes but one.
        variant, runs = shifted, -(-(columns.outputs + shifted.lanes - 1) // shifted.lanes)
    else:
        variant, runs = strided, y.shape[along]
    shape = y.shape._replace(row=-(-rows.outputs // variant.rows)).with_axis(along, runs)
    threads = -(-prod(shape) // (_WARP - 1)) * _WARP if variant is shifted else prod(shape)

    geometry: Defines = {f"{each.kernel.upper()}_ROWS": each.rows for each in variants}
    geometry |= {
        "TILE_ROWS": max(each.rows for each in variants),
        "CHANNELS": operands.channels,
        "GAPLESS": x.strides.column == 1,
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
    wide = is_wide(max(planes.largest_index(operands, windows, weights), threads))
    parameters = _Parameters(
        prod(shape),
        planes.grid(shape, wide),
        x.strides,
        y.strides,
        structs.kernel_window(rows, wide, weights[0], count_padding),
        structs.kernel_window(columns, wide, weights[1], count_padding),
        border,
        _bounds(x),
    )
    builder.launch(
        name,
        ("common/windows.h", "common/planes.h", "common/shifts.h", "common/tile.h", *files),
        defines | geometry,
        variant.kernel,
        threads,
        [x.start],
        [out.start for out in operands.outputs],
        parameters,
        wide,
    )


def _is_aligned(operands: PlaneOperands, columns: Window, lanes: int, pack: int, halo: int) -> bool:
    """Whether the arrays suit the packed variant."""
    along = INNER if operands.channels else COLUMNS
    return (
        operands.outputs[0].shape[along] % lanes == 0
        and operands.x.has_packs(along, pack)
        and all(y.has_packs(along, min(lanes, PACK // y.itemsize)) for y in operands.outputs)
        # A run's body lies inside the row, and each load around it wholly inside or outside.
        and (operands.channels or columns.outputs * columns.stride <= columns.length)
        and (operands.channels or columns.length * operands.x.itemsize % halo == 0)
    )


def _can_shift(operands: PlaneOperands, columns: Window, lanes: int) -> bool:
    """Whether the arrays suit the shifted variant."""
    overrun = 2 * lanes * columns.stride + columns.span + PACK
    return (
        operands.x.strides.column == operands.outputs[0].strides.column == 1
        and columns.outputs >= _SHORTEST_SHIFTED_ROW
        # No run then reaches past the rows beside its own, or comes to both of the array's ends.
        and abs(operands.x.strides.row) >= columns.length > overrun
    )


def _lanes(operands: PlaneOperands, windows: tuple[Window, Window], pairs_lanes: bool) -> int:
    """The lanes of a packed tile: enough to fill a load or a store, if the registers allow."""
    rows, columns = windows
    size = operands.x.itemsize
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
    operands: PlaneOperands, rows: Window, lanes: int
) -> tuple[_Variant, _Variant, _Variant]:
    """The packed, shifted and strided variants, with the size of each one's tiles.

    Taller tiles share more rows between their windows, and take more registers. Sharing counts most
    where a row is dear to load: as lone bytes, or shifted.
    """
    packed = 2 if rows.stride > 1 else 4 if rows.span < 7 else 8
    strided = 8 if operands.x.itemsize == 1 and rows.stride == 1 else packed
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


def _bounds(x: Planes) -> Bounds:
    lowest, end = layout.byte_range(x.shape, x.strides, 1)  # The strides count elements.
    return Bounds(lowest, end - 1)
