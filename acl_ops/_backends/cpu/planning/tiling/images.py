"""Sees a pooling in memory order, in the shape that suits the window engine best."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.tiling.placement import (
    Array,
    Placement,
    place_image,
    unit_extent,
)
from acl_ops._core.geometry import Window
from acl_ops._core.planes import Extent
from acl_ops._core.task import Task

#: The longest row that a whole plane is reshaped to: a kernel reads 16 such rows side by side, and
#: if they were a page apart they would evict each other.
_FOLDED_BYTES = 1 << 10
#: A pixel of so many vectors needs no neighbours beside it to keep a kernel busy.
_WIDE_PIXEL_VECTORS = 16
#: A reshaped plane keeps so many rows, so that most of the work goes down them.
_LEAST_FOLDED_ROWS = 8
#: A width that divides the plane is sought down to this fraction of the longest.
_NARROWEST_FOLD = 8


class Weights(NamedTuple):
    """What a step down a column and a step along a row add to a cell's index."""

    row: int
    column: int


class Image(NamedTuple):
    """A placement, with the windows down its rows and along its columns."""

    place: Placement
    rows: Window
    columns: Window
    #: The weights of an index, or None if no index is wanted.
    weights: Weights | None

    @property
    def is_one_line(self) -> bool:
        """Whether each row of the first array goes on from the one before, and its indices too."""
        place, weights, width = self.place, self.weights, self.columns.length
        return self.rows.length == 1 or (
            place.rows.strides[0] == width * place.columns.strides[0]
            and (weights is None or weights.row == width * weights.column)
        )

    @property
    def is_indexed_in_order(self) -> bool:
        """Whether a cell's index, if any is wanted, is the number of cells before it in memory."""
        if self.weights is None:
            return True
        row, column = self.weights
        return column == 1 and (self.rows.length == 1 or row == self.columns.length)


def oriented(
    task: Task[Any], windows: Sequence[Window], arrays: Sequence[Array], weights: Weights | None
) -> tuple[Image, bool]:
    """Returns the task's image in memory order, and whether rows and columns changed places."""
    place, swapped = place_image(task, arrays)
    if swapped:
        windows, weights = windows[::-1], weights and Weights(weights.column, weights.row)
    return Image(place, windows[0], windows[1], weights), swapped


def image_of(
    task: Task[Any],
    windows: Sequence[Window],
    arrays: Sequence[Array],
    weights: Weights | None = None,
) -> Image:
    """The task's image in memory order, reshaped where that fills vectors better."""
    image, _ = oriented(task, windows, arrays, weights)
    image = _reshaped_whole_plane(image)
    return image if weights else _rows_as_columns(_channels_as_columns(_columns_as_rows(image)))


def _reshaped_whole_plane(image: Image) -> Image:
    """Reshape a window that is a whole gapless plane, so that its rows fill vectors."""
    place, rows, columns, weights = image
    pixel = place.columns.strides[0]
    whole = all(
        w == Window(w.length, 1, w.length)._replace(stride=w.stride) for w in (rows, columns)
    )
    if not whole or not image.is_one_line:
        return image
    cells, channels = rows.length * columns.length, place.channels.length
    most = _FOLDED_BYTES // (channels * place.arrays[0].itemsize)
    if _has_wide_pixels(place):
        width = 1
    elif channels == 1 and cells <= most:
        width = cells
    else:
        most = min(most, max(cells // _LEAST_FOLDED_ROWS, 1))
        widths = range(most, most // _NARROWEST_FOLD, -1)
        width = next((n for n in widths if cells % n == 0), columns.length)
    strides = (*[pixel * width] * (len(place.arrays) - 1), 0)
    return Image(
        place._replace(rows=Extent(1, strides)),
        Window(cells // width, 1, cells // width),
        Window(width, 1, width),
        Weights(width * weights.column, weights.column) if weights else None,
    )


def _has_wide_pixels(place: Placement) -> bool:
    pixel = place.channels.length * place.arrays[0].itemsize
    return pixel >= _WIDE_PIXEL_VECTORS * isa.vector_bytes()


def _columns_as_rows(image: Image) -> Image:
    """Turn a single row of wide pixels into a column.

    Tiles cut rows but not pixels, which in a series can be whole frames.
    """
    place, rows, columns, _ = image
    if rows != Window(1, 1) or not _has_wide_pixels(place):
        return image
    place = place._replace(rows=place.columns, columns=unit_extent(place.arrays))
    return Image(place, columns, rows, None)


def _channels_as_columns(image: Image) -> Image:
    """Turn the channels of single-pixel rows into columns, so that tiles can cut them anywhere."""
    place, columns = image.place, image.columns
    if columns != Window(1, 1) or place.channels.length == 1:
        return image
    length = place.channels.length
    place = place._replace(columns=place.channels, channels=unit_extent(place.arrays))
    return image._replace(place=place, columns=Window(length, length))


def _rows_as_columns(image: Image) -> Image:
    """Turn short gapless rows, along which nothing is reduced, into the pixels of one long row."""
    place, rows, columns, _ = image
    length = columns.length * place.channels.length
    is_gapless = all(
        (row, column) == (length * x.itemsize, place.channels.length * x.itemsize)
        and (channel == x.itemsize or place.channels.length == 1)
        for x, row, column, channel in zip(
            place.arrays,
            place.rows.strides,
            place.columns.strides,
            place.channels.strides,
            strict=True,
        )
    )
    is_short = length * place.arrays[0].itemsize <= isa.vector_bytes()
    if columns != Window(columns.length, columns.length) or not (is_short and is_gapless):
        return image
    unit = unit_extent(place.arrays)
    place = place._replace(rows=unit, columns=place.rows, channels=unit._replace(length=length))
    return Image(place, Window(1, 1), rows, None)


def in_pairs(image: Image) -> Image | None:
    """See bytes as pairs of neighbours, or return None if a window parts a pair.

    Adding up such pairs is nearly free.
    """
    place, columns = image.place, image.columns
    source = place.arrays[0]
    parted = (columns.size | columns.before | min(columns.reach, columns.length)) % 2
    if parted or (columns.stride % 2 and columns.outputs > 1) or columns.dilation > 1:
        return None
    if source.dtype != "uint8" or place.channels.length > 1 or place.columns.strides[0] != 1:
        return None
    place = place._replace(
        arrays=[source._replace(dtype="uint16"), *place.arrays[1:]],
        columns=Extent(place.columns.length, (2, *place.columns.strides[1:])),
    )
    pairs = Window(
        columns.length // 2, columns.outputs, columns.size // 2, max(columns.stride // 2, 1)
    )
    return image._replace(place=place, columns=pairs._replace(before=columns.before // 2))
