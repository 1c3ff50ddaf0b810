"""The tile height and the tables of each one-pass kernel.

Each function is named for its kernel. Those that can return None do so if it does not fit.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.tiling.images import Image
from acl_ops._backends.cpu.planning.tiling.placement import even_step
from acl_ops._backends.cpu.planning.tiling.scratch import round_up
from acl_ops._backends.cpu.records.constants import (
    CACHE_LINE,
    MOST_FLAT_TAPS,
    OVERREAD_VECTORS,
    KernelConstants,
)
from acl_ops._core.geometry import Window

#: The size of a tile's input. Tiles at an array's ends are copied, so it is kept to an L1 cache.
_TILE_BYTES = 32 << 10
#: The buffer of `flat` is read straight back, beside the input and the result.
_FLAT_BYTES = 8 << 10
#: Rows of up to so many vectors leave enough lanes idle for `flat`'s second pass to pay. With
#: strides it computes every cell and keeps few, so it needs shorter rows.
_FLAT_VECTORS, _STRIDED_FLAT_VECTORS = 1.5, 0.9
#: The heights that `sliding` may walk down, best first: each reads some rows more than it makes.
_HEIGHTS = (24, 12, 6, 4)
#: Each of those heights but the lowest must keep its input within so many tiles.
_WALKED_TILES = 3
#: Addresses a page apart share one of L1's sets.
_CACHE_SETS = 64
_PAGE = _CACHE_SETS * CACHE_LINE
#: The input rows that may share a set, which leaves ways for the result and for fetching ahead.
_ROWS_PER_SET, _LONG_ROWS_PER_SET = 4, 2


class Choice(NamedTuple):
    """A one-pass kernel with its parameters. The tables and `lanes_pitch` are as in Band."""

    kernel: str
    #: The most rows of the result in a tile.
    height: int
    masks: bytes = b""
    picks: bytes = b""
    shuffles: bytes = b""
    lanes_pitch: int = 0
    constants: KernelConstants | None = None

    def most_planes(self, plane_bytes: int) -> int:
        """How many whole planes, with so many bytes of input each, a tile may take."""
        if self.kernel == "running":
            return 1
        return _FLAT_BYTES // self.lanes_pitch if self.lanes_pitch else _TILE_BYTES // plane_bytes


def has_shape(window: Window, size: int, stride: int) -> bool:
    return (window.size, window.stride, window.dilation) == (size, stride, 1)


def rounding(image: Image, row_bytes: int) -> Choice | None:
    """Rounded means of 2 x 2 blocks of integers, without padding."""
    channels, size = image.place.channels.length, image.place.arrays[0].itemsize
    pixels = isa.vector_bytes() // (channels * size)
    if (
        not all(has_shape(w, 2, 2) and not w.is_padded for w in (image.rows, image.columns))
        or not pixels
    ):
        return None
    kept = (np.arange(0, pixels, 2)[:, None] * channels + np.arange(channels)).ravel()
    picks, shuffles = _tables(kept, size)
    return Choice("rounding", _TILE_BYTES // (2 * row_bytes), picks=picks, shuffles=shuffles)


def halving(image: Image, row_bytes: int) -> Choice | None:
    """Windows of 2 x 2 or 3 x 3 at a stride of 2, with one channel."""
    size, windows = image.rows.size, (image.rows, image.columns)
    fit = all(
        has_shape(w, size, 2) and w.before <= size - 2 and w.reach <= w.length + 1 for w in windows
    )
    if size not in (2, 3) or not fit or image.place.channels.length > 1:
        return None
    return Choice("halving", _TILE_BYTES // (2 * row_bytes))


def sliding(image: Image, lanes: int, row_bytes: int) -> Choice | None:
    """Windows of 3 x 3 or 5 x 5 at a stride of 1."""
    size, channels = image.rows.size, image.place.channels.length
    windows = image.rows, image.columns
    fit = all(has_shape(w, size, 1) and max(w.before, w.after) <= size // 2 for w in windows)
    if size not in (3, 5) or not fit or not channels <= lanes <= image.columns.outputs * channels:
        return None
    # How far to walk down a column before its rows evict each other from a cache set.
    pitch = image.place.rows.strides[0]
    most_per_set = _ROWS_PER_SET if abs(pitch) < _PAGE else _LONG_ROWS_PER_SET
    for rows in _HEIGHTS:
        sets = Counter(row * pitch // CACHE_LINE % _CACHE_SETS for row in range(rows + size - 1))
        fits = rows == _HEIGHTS[-1] or rows * row_bytes <= _WALKED_TILES * _TILE_BYTES
        # Rows that share a line share its set too, but evict nothing.
        if fits and (max(sets.values()) <= most_per_set or abs(pitch) < CACHE_LINE):
            return Choice("sliding", max(rows, _TILE_BYTES // row_bytes))
    return None


def flat(image: Image, lane_size: int) -> Choice | None:
    """Small windows on planes whose rows would not fill vectors, so that each plane is one line."""
    place, rows, columns, _ = image
    channels, vector = place.channels.length, isa.vector_bytes()
    width, lanes = columns.length * channels, vector // lane_size
    is_strided = max(rows.stride, columns.stride) > 1
    reaches = columns.before, columns.span - 1 - columns.before
    if (
        width > lanes * (_STRIDED_FLAT_VECTORS if is_strided else _FLAT_VECTORS)
        or max(rows.span, columns.span) > MOST_FLAT_TAPS
        or max(reaches) * channels > (OVERREAD_VECTORS - 1) * lanes
        # Each window is computed at the cell that it would begin with if nothing were padded.
        or (columns.outputs - 1) * columns.stride >= columns.length
    ):
        return None
    height = even_step(rows.outputs, _FLAT_BYTES // (width * lane_size * rows.stride))
    cells = np.arange(width + lanes) % width // channels - columns.before
    cells = cells + np.arange(columns.size)[:, None] * columns.dilation
    masks = -((cells >= 0) & (cells < columns.length)).astype(f"i{lane_size}")
    picks = shuffles = b""
    if is_strided or columns.outputs != columns.length:
        starts = np.arange(height)[:, None] * rows.stride * columns.length
        starts = starts + np.arange(columns.outputs) * columns.stride
        picks, shuffles = _tables(
            (starts[..., None] * channels + np.arange(channels)).ravel(), lane_size
        )
    # The last stores of a plane may run a vector past it.
    lanes_pitch = (
        round_up(((height - 1) * rows.stride + rows.span) * width * lane_size, vector) + vector
    )
    return Choice("flat", height, masks.tobytes(), picks, shuffles, lanes_pitch)


def pixels(image: Image, row_bytes: int) -> Choice:
    """Extremes with indices, with a vector across each pixel's channels."""
    return Choice("pixels", _TILE_BYTES // (image.rows.stride * row_bytes))


def deriving(image: Image) -> Choice:
    """Sobel of bytes, which are widened as they are loaded."""
    return Choice("deriving", max(_TILE_BYTES // image.columns.length, _HEIGHTS[-1]))


def _tables(wanted: NDArray[np.int64], size: int) -> tuple[bytes, bytes]:
    """The Picks and the shuffles that pack the `wanted` elements, as many at a time as can be.

    `wanted` has their positions in rising order, and `size` is the bytes of each.
    """
    vector, picks, shuffles, done = isa.vector_bytes(), [], [], 0
    ends = np.searchsorted(wanted, wanted + vector // size).tolist()
    offsets = (wanted[:, None] * size + np.arange(size)).astype(np.uint8)
    while done < len(wanted):
        picks.append((wanted[done], ends[done] - done))
        shuffles.append(
            (offsets[done : ends[done]] - offsets[done, 0]).tobytes().ljust(vector, b"\0")
        )
        done = ends[done]
    return np.array(picks, np.int32).tobytes(), b"".join(shuffles)
