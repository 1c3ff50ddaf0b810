"""Cuts windows over one to three axes into tiles that are all alike, for a TileProgram.

A *place* is a position in a tile's input. It holds a cell, a border's value, or nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from acl_ops._backends.cpu.planning.tiling.axis import reduced_axis
from acl_ops._backends.cpu.planning.tiling.placement import Array, even_step, unit_extent
from acl_ops._backends.cpu.records.constants import CACHE_LINE
from acl_ops._backends.cpu.records.structs import FedAxis
from acl_ops._core.geometry import Window
from acl_ops._core.operand import Shape
from acl_ops._core.planes import Extent, arrange
from acl_ops._core.task import Task

#: The room for all of a tile's buffers. It leaves half of a small L2 to the input and the result.
_TILE_BYTES = 256 << 10
#: A tile is so many halos long on each axis, unless it would then take more than so many tiles'
#: room. In that case it is one halo long.
_SIDE_IN_HALOS, _MOST_TILES = 4, 3
#: Staging each window's cells apart costs a call for each along a row, so it must save this much.
_LEAST_SAVING_ALONG_ROWS = 4
#: Channels are not cut shorter than this, so that memory still streams.
_LEAST_PIXEL_BYTES = 4 * CACHE_LINE
#: Each region is planned by itself. So many serve where one axis is cut, or two short ones.
_MOST_REGIONS = 9
#: So many trial divisions take a fraction of the time that planning does.
_MOST_CHUNK_COUNTS_TRIED = 512
#: So many results take about as long as planning a few more regions.
_LEAST_RESULTS_FOR_INTERIOR = 1 << 18
#: A region at an edge has so many outputs at least, which fill the lanes of any vector.
_LEAST_EDGE_OUTPUTS = 16
#: The numbers of these axes in a Box.
_ROWS, _COLUMNS, _CHANNELS = 1, 2, 3


class TilingLimits(NamedTuple):
    """What a statistic needs of its tiles, and what they may do to its windows."""

    #: Roughly what a tile's buffers take for each of its cells.
    cell_bytes: int
    #: Whether it does not matter where in a window a cell lies, so that absent taps may be dropped.
    may_rearrange: bool
    #: Whether results for parts of a window can be merged.
    may_chunk: bool
    #: Whether its steps can take windows with padding, so that the input need not be staged.
    may_pad: bool = False
    #: How many places a tile should have, even if they then outgrow the cache.
    least_places: int = 0
    #: Whether windows without padding are so much quicker that they repay regions of their own.
    prefers_interior: bool = False
    #: Unless 0, a tile has so many rows whatever its halo, which must then cost little.
    rows: int = 0


class Cut(NamedTuple):
    """How one axis is cut. The fields from `whole_window` to `chunks` are as in FedAxis."""

    #: Its place among the Op's axes, or None if each cell is its own window.
    number: int | None
    #: The stride of each array along this axis.
    strides: tuple[int, ...]
    whole_window: Window
    window: Window
    outputs: int
    first: int = 0
    tiles: int = 1
    taps: int = 0
    chunks: int = 1
    #: Whether a tile's places are only the input's cells, so that its windows may have padding.
    pads: bool = False

    @property
    def local(self) -> Window:
        """The windows among a buffer's places."""
        if self.taps:
            return Window(self.outputs * self.taps, self.outputs, self.taps, self.taps)
        length, _, size, stride, dilation, *_ = self.window
        places = (self.outputs - 1) * stride + self.window.span
        start, stride = self.window.start(self.first), stride if self.outputs > 1 else 1
        before, after = (max(n, 0) if self.pads else 0 for n in (-start, start + places - length))
        return Window(places - before - after, self.outputs, size, stride, dilation, before, after)

    @property
    def significance(self) -> int:
        """Sorts axes as the digits of an index: one without windows first, and then the Op's."""
        return -1 if self.number is None else self.number

    def stays_within(self, low: int, high: int) -> bool:
        """Whether all taps of all its tiles' windows are cells of that range."""
        window, last = self.whole_window, self.first + self.tiles * self.outputs - 1
        return window.start(self.first) >= low and window.start(last) + window.span <= high

    def record(self) -> FedAxis:
        return FedAxis(
            whole_window=reduced_axis(self.whole_window),
            window=reduced_axis(self.window),
            first=self.first,
            outputs=self.outputs,
            tiles=self.tiles,
            places=self.local.length,
            taps=self.taps,
            chunks=self.chunks,
        )


class Region(NamedTuple):
    """Part of a result: its planes, rows, columns and channels, and what repeats those."""

    cuts: tuple[Cut, ...]
    outer: list[Extent]


def regions(task: Task[Any], arrays: Sequence[Array], limits: TilingLimits) -> Iterator[Region]:
    """Divide a result into regions of equal tiles.

    Along each axis that is cut, a tile that differs from the others is a region of its own.
    """
    cuts, outer = arranged(task, task.inputs[0].shape, arrays)
    if limits.may_rearrange:
        cuts = [_rearranged(task, cut, place) for place, cut in enumerate(cuts)]
    most = max(_TILE_BYTES // limits.cell_bytes, limits.least_places)
    least_channels = _LEAST_PIXEL_BYTES // arrays[0].itemsize
    if limits.may_chunk:
        cuts = _chunked(task, cuts, most, min(cuts[_CHANNELS].outputs, least_channels))
    tile = _shrunk(cuts, most, _SIDE_IN_HALOS, least_channels, limits.rows)
    if _places(tile) > _MOST_TILES * most:
        tile = _shrunk(cuts, _MOST_TILES * most, 1, least_channels, limits.rows)
    parts = [*map(_full_and_last, tile)]
    if limits.may_pad and not any(cut.taps for cut in tile):
        padded = [[each for part in line for each in _edges_apart(part)] for line in parts]
        parts = padded if prod(map(len, padded)) <= _MOST_REGIONS else parts
    elif limits.prefers_interior and task.outputs[0].size >= _LEAST_RESULTS_FOR_INTERIOR:
        apart = [*map(_interior_apart, tile)]
        parts = apart if prod(map(len, apart)) <= _MOST_REGIONS else parts
    for chosen in product(*parts):
        yield Region(chosen, outer)


def arranged(
    task: Task[Any], shape: Shape, arrays: Sequence[Array]
) -> tuple[list[Cut], list[Extent]]:
    """Returns the four uncut axes of a Box, and the outer axes.

    They are in the memory order of the first array, which has this shape.
    """
    strides = [array.strides for array in arrays]
    axes, channels, batch = arrange(shape, strides, task.op.axes)

    def windowed(axis: int) -> Cut:
        window = task.windows[number := task.op.axes.index(axis)]
        return Cut(number, tuple(own[axis] for own in strides), window, window, window.outputs)

    def alone(extent: Extent) -> Cut:
        window = Window(extent.length, extent.length)
        return Cut(None, extent.strides, window, window, extent.length)

    cuts, unit = [*map(windowed, axes)], unit_extent(arrays)
    while len(cuts) < _CHANNELS:
        cuts.insert(0, alone(batch.pop(0) if batch else unit))
    return [*cuts, alone(channels or unit)], batch


def _rearranged(task: Task[Any], cut: Cut, place: int) -> Cut:
    """Drop the taps that read no cell, and stage each window's cells apart if that saves room.

    A buffer's size then follows the cells that are read, whatever the options are.
    """
    if task.op.border is None:
        cut = cut._replace(window=cut.window.trimmed())
    apart = cut._replace(taps=cut.window.most_taps(padded=bool(task.op.border)))
    saving = _LEAST_SAVING_ALONG_ROWS if place == _COLUMNS else 1
    return apart if apart.local.length * saving < cut.local.length else cut


def _chunked(task: Task[Any], cuts: list[Cut], most: int, channels: int) -> list[Cut]:
    """Cut windows that are too large for a tile into chunks, if they share little with others."""
    spans = [cut.taps or cut.window.span for cut in cuts[:_CHANNELS]]
    chunked = list(cuts)
    for place, cut in enumerate(cuts[:_CHANNELS]):
        window, cells = cut.window, prod(spans) * channels
        shares_little = cut.taps or window.outputs == 1 or 2 * window.stride >= window.span
        if cells > most and shares_little and window.span > 1:
            taps = window.most_taps(padded=bool(task.op.border))
            spans[place] = _chunk_taps(taps, most * spans[place] // cells)
            chunks = -(-taps // spans[place])
            chunked[place] = cut._replace(outputs=1, taps=spans[place], chunks=chunks)
    return chunked


def _chunk_taps(taps: int, most: int) -> int:
    """The taps of each chunk. A few more chunks that are all full spare a mask for the last one."""
    fewest = -(-taps // max(most, 1))
    counts = range(fewest, min(2 * fewest, fewest + _MOST_CHUNK_COUNTS_TRIED))
    return next((taps // count for count in counts if taps % count == 0), even_step(taps, most))


def _shrunk(cuts: list[Cut], most: int, halos: int, least_channels: int, rows: int) -> list[Cut]:
    """Shorten a tile to `most` places, slowest axis first, as memory streams best in whole rows."""
    cuts = list(cuts)
    for place, cut in enumerate(cuts):
        if (places := _places(cuts)) <= most:
            break
        window = cut.local
        halo = max(window.span - window.stride, 0)
        least = least_channels if place == _CHANNELS else halos * halo // window.stride
        outputs = max((most * window.length // places - halo) // window.stride, least)
        outputs = rows if rows and place == _ROWS else even_step(cut.outputs, outputs)
        cuts[place] = cut._replace(outputs=min(outputs, cut.outputs))
    return cuts


def _places(cuts: Sequence[Cut]) -> int:
    return prod(cut.local.length for cut in cuts)


def _full_and_last(cut: Cut) -> list[Cut]:
    """Split an axis into its full tiles and, if outputs are left over, a shorter last one."""
    tiles, rest = divmod(cut.window.outputs, cut.outputs)
    full = cut._replace(tiles=tiles)
    return [full, cut._replace(first=tiles * cut.outputs, outputs=rest)] if rest else [full]


def _interior_apart(cut: Cut) -> list[Cut]:
    """Split an axis into a narrow tile at each end, for the padding, and even tiles between."""
    window = cut.window
    overhangs = window.before, window.reach - window.length
    head, tail = (max(-(-cells // window.stride), _LEAST_EDGE_OUTPUTS) for cells in overhangs)
    inside = window.outputs - head - tail
    if cut.taps or not window.is_padded or inside < head + tail:
        return _full_and_last(cut)
    outputs = inside // -(-inside // cut.outputs)
    interior = cut._replace(first=head, outputs=outputs, tiles=inside // outputs)
    stop = head + interior.tiles * outputs
    return [
        cut._replace(outputs=head),
        interior,
        cut._replace(first=stop, outputs=window.outputs - stop),
    ]


def _edges_apart(cut: Cut) -> Iterator[Cut]:
    """Yield a cut for each tile that has padding, and one for all others.

    It stops once there are more than the regions allowed.
    """
    window, first, stop = cut.window, cut.first, cut.first + cut.tiles * cut.outputs
    for _ in range(_MOST_REGIONS + 1):
        if first < stop:
            room = window.length - window.span - window.start(first)
            inside = (room // window.stride + 1) // cut.outputs if window.start(first) >= 0 else 0
            tiles = min(max(inside, 1), (stop - first) // cut.outputs)
            yield cut._replace(first=first, tiles=tiles, pads=True)
            first += tiles * cut.outputs
