"""Which cells of each field one thread needs, to make its tile of a launch's results.

Axes are independent, so all is worked out along one at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from math import gcd, lcm, prod
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.fields import Fields, Slide
from acl_ops._backends.gpu.views import PACK, View

#: A fastest axis this short, such as a picture's colours, lies whole in each tile.
_MOST_CHANNELS = 4
#: The most cells along one axis of one field. No kernel that needs more is worth compiling.
_MOST_CELLS = 512


class OversizeError(Exception):
    """A tile would need too many cells."""


class Coordinate(NamedTuple):
    """A cell's position along one axis, as `base * scale + offset`.

    The base is the tile's number, or the position of `original` if there is one.
    """

    scale: int
    offset: int
    original: "Original | None" = None


class Original(NamedTuple):
    """The cell that a border copies to a coordinate, which only the running kernel can tell."""

    at: Coordinate
    length: int
    mode: str


ORIGIN = Coordinate(0, 0)


class FieldGroup(NamedTuple):
    """The nodes of one launch, each list in rising order."""

    reads: list[int]
    #: The fields that the launch computes, which include those that it writes.
    computes: list[int]
    writes: list[int]


class AxisTiling:
    """The tiles along one axis, and the cells of each field that a tile needs.

    A tile is so many `periods` long. A *period* is the shortest stretch of the input in which every
    result advances by whole cells.
    """

    def __init__(self, space: "IterationSpace", axis: int, periods: int) -> None:
        self._space, self._axis = space, axis
        lengths = {node: space.lengths[node][axis] for node in space.group.writes}
        #: The cells of each result that a tile writes.
        self.own = {node: [Coordinate(1, 0)] for node in lengths}
        #: The number of tiles, and a bound on the last one's number as (numerator, denominator).
        self.tiles, self._last = 1, (0, 1)
        for node, length in lengths.items():
            if axis < space.line:
                self.own[node] = [Coordinate(0, cell) for cell in range(length)]
            elif length > 1:
                self._add_result(node, length, periods * space.period_cells(axis)[node])

        #: The cells of each field that a tile needs.
        self.needs: dict[int, set[Coordinate]] = defaultdict(set)
        for node, own in self.own.items():
            self._need(node, own)
        for node in reversed(space.group.computes):
            sources, cells = space.fields[node].sources, self.needs[node]
            if slide := space.slide_along(node, axis):
                cells = {self.read(slide, tap) for at in cells for tap in taps_of(slide, at)}
            for source in sources:
                self._need(source, cells)

    def _add_result(self, node: int, length: int, step: int) -> None:
        """Give each tile `step` cells of a result that has `length` in all."""
        if step > _MOST_CELLS:
            raise OversizeError
        self.own[node] = [Coordinate(step, cell) for cell in range(step)]
        self.tiles = max(self.tiles, -(-length // step))
        # A partial last tile counts as one cell, so that all such lengths get one program.
        last = length - (1 if length % step else step), step
        self._last = max(self._last, last, key=lambda ratio: ratio[0] / ratio[1])

    def _need(self, node: int, cells: Iterable[Coordinate]) -> None:
        self.needs[node].update(cells if self._space.lengths[node][self._axis] > 1 else [ORIGIN])
        if len(self.needs[node]) > _MOST_CELLS:
            raise OversizeError

    def highest(self, at: Coordinate) -> int:
        """The highest position that a coordinate has in any tile. Its lowest is its offset."""
        base, divisor = (at.original.length - 1, 1) if at.original else self._last
        return at.scale * base // divisor + at.offset

    def is_inside(self, at: Coordinate, length: int) -> bool:
        return at.offset >= 0 and self.highest(at) < length

    def read(self, slide: Slide, tap: Coordinate) -> Coordinate:
        """The source's cell for a tap. A cell outside the source may hold anything."""
        if slide.copies and not self.is_inside(tap, slide.window.length):
            return Coordinate(1, 0, Original(tap, slide.window.length, slide.copies))
        return tap


def taps_of(slide: Slide, at: Coordinate) -> list[Coordinate]:
    """The positions in the source of the taps of the window at `at`."""
    window = slide.window
    scale, start = at.scale * window.stride, window.start(at.offset)
    return [Coordinate(scale, start + tap * window.dilation, at.original) for tap in slide.taps]


class Storage(NamedTuple):
    """How an array lies in memory along the axes of an IterationSpace."""

    #: In elements.
    strides: list[int]
    #: Its cells for each coordinate along the line, if those all lie without gaps. Else 0.
    channels: int
    #: How many cells one load or store can take.
    widest: int

    def packs(self, cells: Iterable[Coordinate]) -> dict[tuple[Coordinate, int], "Pack"]:
        """The pack that holds each channel of each of these cells along the line."""
        channels = self.channels or 1
        aligned = defaultdict(list)
        for at in cells:
            scale = at.scale * channels
            for channel in range(channels):
                offset = at.offset * channels + channel
                key = Coordinate(scale, offset // gcd(self.widest, scale), at.original)
                aligned[key].append((offset, at, channel))
        packs = {}
        for key, members in aligned.items():
            offsets = [offset for offset, _, _ in members]
            count = 1 << (min(offsets) ^ max(offsets)).bit_length()
            first = key._replace(offset=offsets[0] // count * count)
            for offset, at, channel in members:
                packs[at, channel] = Pack(first, count, offset - first.offset)
        return packs


class Pack(NamedTuple):
    """Neighbours that are loaded or stored at once, and one cell's lane among them."""

    first: Coordinate
    cells: int
    lane: int


class IterationSpace:
    """A launch's axes from fastest to slowest, with those merged that no array tells apart."""

    def __init__(self, fields: Fields, group: FieldGroup, view_of: Callable[[int], View]) -> None:
        self.fields, self.group = fields, group
        views = {node: view_of(node) for node in group.reads + group.writes}
        steps = {node: view.steps(len(fields.order)) for node, view in views.items()}
        shapes = {node: fields[node].shape for node in group.reads + group.computes}
        window_axes = {slide.axis for node in group.computes if (slide := fields[node].slide)}

        def continues(fast: int, slow: int) -> bool:
            return (
                window_axes.isdisjoint((fast, slow))
                and all((shape[fast] > 1) == (shape[slow] > 1) for shape in shapes.values())
                and all(own[slow] == own[fast] * shapes[x][fast] for x, own in steps.items())
            )

        #: For each of the launch's axes, the axes of the fields that merge into it.
        self.axes: list[list[int]] = []
        for axis in reversed(fields.order):
            if axis in window_axes or any(shape[axis] > 1 for shape in shapes.values()):
                if self.axes and continues(self.axes[-1][-1], axis):
                    self.axes[-1].append(axis)
                else:
                    self.axes.append([axis])
        self.axes = self.axes or [[0]]
        self.lengths = {
            node: [prod(shape[axis] for axis in merged) for merged in self.axes]
            for node, shape in shapes.items()
        }
        is_short = max(lengths[0] for lengths in self.lengths.values()) <= _MOST_CHANNELS
        #: The *line* is the axis along which packs lie. An axis before it holds channels.
        self.line = int(is_short and len(self.axes) > 1 and self.axes[0][0] not in window_axes)
        #: The axes along which it can pay for a tile to be longer.
        self.stretchable = [
            k for k, merged in enumerate(self.axes) if k == self.line or merged[0] in window_axes
        ]
        self.storage = {node: self._storage_of(node, view) for node, view in views.items()}
        self.period_cells = cache(self._period_cells)
        self.tiling: Callable[[int, int], AxisTiling] = cache(
            lambda *tiles: AxisTiling(self, *tiles)
        )

    def slide_along(self, node: int, axis: int) -> Slide | None:
        slide = self.fields[node].slide
        return slide if slide and slide.axis == self.axes[axis][0] else None

    def _storage_of(self, node: int, view: View) -> Storage:
        steps = view.steps(len(view.shape))
        strides = [steps[merged[0]] for merged in self.axes]
        channels = self.lengths[node][0] if self.line else 1
        if strides[self.line] != channels or (channels > 1 and strides[0] != 1):
            return Storage(strides, 0, 1)
        start = (view.misalignment + view.offset) // view.itemsize
        widest = gcd(PACK // view.itemsize, start, *strides[self.line + 1 :])
        return Storage(strides, channels, widest)

    def _period_cells(self, axis: int) -> dict[int, int]:
        """How many cells of each result one period along `axis` has."""
        strides = dict.fromkeys(self.group.reads, 1)
        for node in self.group.computes:
            slide = self.slide_along(node, axis)
            moving = (x for x in self.fields[node].sources if self.lengths[x][axis] > 1)
            strides[node] = max(map(strides.__getitem__, moving), default=1)
            strides[node] *= slide.window.stride if slide else 1
        moving = (x for x in self.group.writes if self.lengths[x][axis] > 1)
        written = {node: strides[node] for node in moving}
        return {node: lcm(*written.values()) // stride for node, stride in written.items()}
