"""Launches for windows small enough to unroll: see kernels/tile.h."""

from math import gcd, prod
from typing import NamedTuple

from acl_ops._backends.gpu import planes
from acl_ops._backends.gpu.launches import Builder, is_wide
from acl_ops._backends.gpu.planes import (
    COLUMNS,
    INNER,
    BorderBits,
    Frame,
    Grid,
    KernelWindow,
    Place,
)
from acl_ops._backends.gpu.programs import Defines
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window

#: Thirteen terms along each axis, added in turn, keep a sum within 12 eps.
_LONGEST_SPAN = 13
_LONGEST_STRIDE = 8


class _Parameters(NamedTuple):
    items: int
    grid: Grid
    x: Place
    y: Place
    rows: KernelWindow
    columns: KernelWindow
    border: BorderBits


def fits(*windows: Window) -> bool:
    return all(w.span <= _LONGEST_SPAN and w.stride <= _LONGEST_STRIDE for w in windows)


def launch(
    builder: Builder,
    name: str,
    files: tuple[str, ...],
    defines: Defines,
    frame: Frame,
    windows: tuple[Window, Window],
    border: BorderBits,
    weights: tuple[int, int] = (0, 0),
    count_padding: bool = False,
) -> None:
    x, y = frame.x, frame.outputs[0]
    rows, columns = windows
    lanes = _lanes(frame, columns)
    # Taller tiles share more rows between their windows, which counts most for lone bytes.
    packed_rows = 2 if rows.stride > 1 else 4 if rows.span < 7 else 8
    tile_rows = 8 if x.itemsize == 1 and rows.stride == 1 else packed_rows
    along = INNER if frame.channels else COLUMNS
    pack = lanes if frame.channels else gcd(lanes * columns.stride, PACK // x.itemsize)
    packed = (
        y.shape[along] % lanes == 0
        and x.has_packs(along, pack)
        and all(out.has_packs(along, min(lanes, PACK // out.itemsize)) for out in frame.outputs)
        # A run's body lies inside the row, and each word around it wholly inside or outside.
        and (frame.channels or columns.outputs * columns.stride <= columns.length)
        and (frame.channels or columns.length * x.itemsize % 4 == 0)
    )
    shape = y.shape._replace(row=-(-rows.outputs // (packed_rows if packed else tile_rows)))
    if packed:
        shape = shape.with_axis(along, shape[along] // lanes)

    geometry: Defines = {"CHANNELS": frame.channels, "LANES": lanes, "TILE_ROWS": tile_rows}
    geometry |= {
        "PACKED_ROWS": packed_rows,
        "PACK_BYTES": pack * x.itemsize,
        "LEFT": columns.before,
    }
    for prefix, window in ("ROW", rows), ("COLUMN", columns):
        geometry[f"{prefix}_SIZE"] = window.size
        geometry[f"{prefix}_STRIDE"] = window.stride
        geometry[f"{prefix}_DILATION"] = window.dilation
    wide = is_wide(planes.largest_index(frame, windows, weights))
    parameters = _Parameters(
        prod(shape),
        planes.grid(shape, wide),
        x.strides,
        y.strides,
        planes.kernel_window(rows, wide, weights[0], count_padding),
        planes.kernel_window(columns, wide, weights[1], count_padding),
        border,
    )
    builder.launch(
        name,
        ("planes.h", "tile.h", *files),
        defines | geometry,
        "packed" if packed else "strided",
        parameters.items,
        [x.start],
        [out.start for out in frame.outputs],
        parameters,
        wide,
    )


def _lanes(frame: Frame, columns: Window) -> int:
    """As many as fill one load or one store, short of running out of registers."""
    size = frame.x.itemsize
    lanes = PACK // size
    if not frame.channels:
        lanes //= gcd(lanes, columns.stride)
    lanes = min(lanes, PACK // frame.outputs[0].itemsize, 2 * PACK // frame.outputs[-1].itemsize)
    while lanes > 1 and lanes * columns.size > 64:
        lanes //= 2
    return max(lanes, 4 // size)
