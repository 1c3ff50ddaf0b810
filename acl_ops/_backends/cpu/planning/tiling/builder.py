"""Builds a TileProgram: a tile's buffers, what fills them, and the programs between them."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu.drivers.programs import Program, TileProgram
from acl_ops._backends.cpu.planning.pointwise import elementwise
from acl_ops._backends.cpu.planning.pointwise.elementwise import Lanes, RowWork, plan_map
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import EDGES
from acl_ops._backends.cpu.planning.tiling.cuts import Region
from acl_ops._backends.cpu.planning.tiling.placement import NO_ADVANCE, Array, Placement, Step
from acl_ops._backends.cpu.planning.tiling.scratch import MARGIN, NO_BUFFER, Scratch, round_up
from acl_ops._backends.cpu.records.constants import CACHE_LINE, WIDEST_VECTOR, Kernel
from acl_ops._backends.cpu.records.structs import (
    WINDOW_AXES,
    Buffer,
    Edge,
    Feed,
    Port,
    Strides,
    Supply,
    TileBinding,
    TilePlan,
)
from acl_ops._core import dtypes, layout
from acl_ops._core.footprints import footprint_of
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, Shape
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.planes import Extent

#: Roughly the time that a program takes on a byte in cache, over that of a copy.
_SLOWNESS = 2
#: Rows of places this long take an odd number of cache lines, so that a kernel can walk down them
#: without their evicting each other.
_SPACED_ROW_BYTES = 512
#: The strides of something that moves along none of the four axes.
_STILL = (0, 0, 0, 0)


class TileView(NamedTuple):
    """An array inside a TileProgram, with the four axes of a Box."""

    #: The number of the TileBinding that says where its memory lies.
    binding: int
    shape: Shape
    dtype: str
    strides: tuple[int, ...]
    #: Whether it is made anew for each chunk of the windows.
    per_chunk: bool
    native: bool = True
    offset: int = 0

    @property
    def itemsize(self) -> int:
        return dtypes.ITEMSIZE[self.dtype]

    @property
    def operand(self) -> Operand:
        return Operand(self.shape, self.dtype)


#: A function that adds the steps which reduce some windows of the sources into the targets.
Merge: TypeAlias = Callable[[Sequence[TileView], Sequence[Window], Sequence[TileView]], object]


class Converted(NamedTuple):
    """A view, and the dtype in which a kernel is to see it."""

    view: TileView
    lane: str


class TileBuilder:
    """Collects the work on one region's tiles. `arrays` are those of the job that it may use."""

    def __init__(self, region: Region, arrays: Sequence[Array], op: Op) -> None:
        self.cuts, self.border = region.cuts, op.border
        given = op.footprint if isinstance(op, Pool) else None
        #: The taps that count, with the tile's first three axes, unless all do.
        self.footprint = given and footprint_of(self.in_memory_order(given.cells))
        self._outer, self._arrays = region.outer, arrays
        #: The shape of the tile's results, and that of the places which their windows take up.
        self.shape = tuple(cut.outputs for cut in self.cuts)
        self.places = tuple(cut.local.length for cut in self.cuts)
        self.windows = tuple(cut.local for cut in self.cuts[:3])
        self._scratch = Scratch()
        self._bindings: list[TileBinding] = []
        self._feeds: list[Feed] = []
        self._zeroed: list[Buffer] = []
        self._guards: list[Program] = []
        self._wanted = NO_BUFFER
        self._for_each_chunk: list[Program] = []
        self._at_last: list[Program] = []
        self._names: list[str] = []
        self._cost = 0
        self.has_chunks = any(cut.chunks > 1 for cut in self.cuts)
        #: Whether its windows reach past its places, as `TilingLimits.may_pad` allows.
        self.is_padded = any(window.is_padded for window in self.windows)

    @property
    def is_inside(self) -> bool:
        """Whether no window has padding."""
        return all(cut.stays_within(0, cut.whole_window.length) for cut in self.cuts)

    @property
    def is_inside_padding(self) -> bool:
        """Whether no window reaches beyond the padding."""
        windows = (cut.whole_window for cut in self.cuts)
        pairs = zip(self.cuts, windows, strict=True)
        return all(cut.stays_within(-w.before, w.length + w.after) for cut, w in pairs)

    @property
    def is_planar(self) -> bool:
        """Whether one tuned pooling can take its windows."""
        return self.cuts[0].number is None and not (self.has_chunks or self.footprint)

    @property
    def has_gaps(self) -> bool:
        """Whether some places may have no cell."""
        is_full = self.is_inside_padding if self.border else self.is_inside
        has_short_chunk = any(
            c.chunks > 1 and c.chunks * c.taps != c.window.size for c in self.cuts
        )
        return not (is_full or self.cuts[0].pads) or has_short_chunk

    def in_memory_order(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Turn an array with the Op's axes into one with the tile's first three."""
        numbers = [cut.number for cut in self.cuts[:WINDOW_AXES]]
        cells = cells.transpose([number for number in numbers if number is not None])
        return np.expand_dims(
            cells, [axis for axis, number in enumerate(numbers) if number is None]
        )

    def new(self, shape: Shape, dtype: str, per_chunk: bool = False, gap: int = 0) -> TileView:
        """Take a new buffer, with at least `gap` bytes after each row."""
        _, row, *along = layout.dense_strides(shape, dtypes.ITEMSIZE[dtype], range(4))
        pitch = row + gap
        if per_chunk and shape == self.places and row >= _SPACED_ROW_BYTES:
            pitch = round_up(pitch, CACHE_LINE) | CACHE_LINE
        strides = shape[1] * pitch, pitch, *along
        buffer = self._scratch.take(shape[0] * strides[0] + 2 * MARGIN)
        binding = self._numbered(_binding(buffer, 0, MARGIN, _STILL))
        return TileView(binding, shape, dtype, strides, per_chunk)

    def zeros(self, shape: Shape, dtype: str) -> TileView:
        """A buffer that starts each tile as zeros, for totals that all its chunks add to."""
        view = self.new(shape, dtype)
        self._zeroed.append(self._bindings[view.binding]["buffer"])
        return view

    def like(self, view: TileView, dtype: str) -> TileView:
        """Take a new buffer with the shape of that view."""
        return self.new(view.shape, dtype, view.per_chunk)

    def beside(self, view: TileView) -> TileView:
        """Take a new buffer with the dtype and the strides of another, which has all the places."""
        gap = view.strides[1] - view.shape[2] * view.strides[2]
        return self.new(view.shape, view.dtype, view.per_chunk, gap)

    def buffered(self, view: TileView, dtype: str) -> TileView:
        """The view itself if it is a buffer of this dtype, and else a copy that is."""
        is_buffer = self._bindings[view.binding]["buffer"] != NO_BUFFER
        return (
            view if is_buffer and view.dtype == dtype else self.copy(view, self.like(view, dtype))
        )

    def distance(self, first: TileView, second: TileView) -> int:
        """The bytes from one view's buffer to another's."""
        start, end = (self._bindings[view.binding]["buffer"]["offset"] for view in (first, second))
        return end - start

    def at_outputs(self, port: int) -> TileView:
        """The tile's part of an array that has the result's shape."""
        return self._view(port, self.shape, [1] * 4, [0] * 4, per_chunk=False)

    def cells(self, port: int, nothing: float, constant: float, in_place: bool = True) -> TileView:
        """The tile's part of an input, with the border, whose value may be `constant`.

        Places that have no cell hold `nothing`. Unless `in_place`, the view is always of a buffer.
        """
        array = self._arrays[port]
        is_all_input = self.is_inside or self.cuts[0].pads
        if in_place and is_all_input and not any(cut.taps for cut in self.cuts):
            steps = [cut.window.stride for cut in self.cuts]
            starts = [cut.local.before - cut.window.before for cut in self.cuts]
            return self._view(port, self.places, steps, starts, per_chunk=True)
        strides = [cut.strides[port] for cut in self.cuts]
        absent, border = (dtypes.bits_of(value, array.dtype) for value in (nothing, constant))
        return self._feed(Supply.CELLS, array, strides, absent, border, source=port)

    def staged_results(self, port: int) -> TileView:
        """A buffer for the tile's results, of which the driver copies those that exist."""
        strides = [cut.strides[port] for cut in self.cuts]
        return self._feed(Supply.RESULTS, self._arrays[port], strides, source=port)

    def gaps(self) -> TileView:
        """A mask of the places that have no cell."""
        return self._feed(Supply.ZEROS, Array(0, "bool", (), True), _STILL, nothing=1)

    def indices(self, weights: Sequence[int]) -> TileView:
        """Each place's index, given what a step along each of the Op's axes adds to it."""
        steps = [0 if cut.number is None else weights[cut.number] for cut in self.cuts]
        greatest = dtypes.integer_range("int64")[1]
        return self._feed(Supply.INDICES, Array(0, "int64", (), True), steps, nothing=greatest)

    def counts(self, of_input: bool, of_padding: bool) -> TileView:
        """How many cells each window has in the input, in the padding, or in both."""
        view = self._feed(Supply.COUNTS, Array(0, "float64", (), True), _STILL)
        self._feeds[-1].update({"counts_input": of_input, "counts_padding": of_padding})
        return view

    def run(self, plan: Callable[[list[Array]], Sequence[Step]], *views: TileView) -> bool:
        """Add the steps that `plan` makes of these views, and return whether there were any.

        They run for each chunk if the first view is made anew for each, and else once at the end.
        """
        arrays = [
            Array(
                number,
                x.dtype,
                layout.broadcast_strides(x.shape, x.strides, len(x.shape)),
                x.native,
                x.offset,
            )
            for number, x in enumerate(views)
        ]
        steps, bindings = plan(arrays), [view.binding for view in views]
        if not steps:
            return False
        if size := max(step.temporary_bytes for step in steps):
            bindings.append(self.new((1, 1, size, 1), "uint8").binding)
        repeats = views[0].per_chunk and self.has_chunks
        programs = self._for_each_chunk if repeats else self._at_last
        for step in steps:
            step.program.renumber(bindings)
            programs.append(step.program)
            self._names.append(step.kernel)
        self.add_cost(_SLOWNESS * sum(view.operand.nbytes for view in views))
        return True

    def skip_tiles_without(self, flags: TileView) -> None:
        """End a tile here unless one of these bytes is 1. No step so far may read the input."""
        self._guards, self._at_last = self._at_last, []
        offset = self._bindings[flags.binding]["buffer"]["offset"] + MARGIN
        self._wanted = Buffer(offset=offset, size=flags.operand.nbytes)

    def add_cost(self, cost: int) -> None:
        """Add to the cost of one tile, in the units of `Tiling.cost`."""
        self._cost += cost

    def map(
        self,
        name: str,
        kernel: Kernel,
        sources: Sequence[TileView | Converted],
        targets: Sequence[TileView | Converted],
    ) -> None:
        """Add a row kernel from the sources to the targets."""
        last = targets[-1]
        if isinstance(last, Converted) and (last.lane, last.view.itemsize) == ("float64", 2):
            # Doubles reach 16-bit floats by way of float32.
            between = self.like(last.view, "float32")
            self.map(name, kernel, sources, [*targets[:-1], last._replace(view=between)])
            self.copy(between, last.view)
            return
        seen = [
            x if isinstance(x, Converted) else Converted(x, x.dtype) for x in (*sources, *targets)
        ]
        lanes = [
            Lanes(
                dtypes.ITEMSIZE[lane],
                ports.conversion(x.dtype, lane)
                if i < len(sources)
                else ports.conversion(lane, x.dtype),
            )
            for i, (x, lane) in enumerate(seen)
        ]
        work, shape = RowWork(name, kernel, lanes), seen[0].view.shape
        views = (view for view, _ in seen)
        self.run(lambda arrays: [plan_map(shape, arrays, len(sources), work)], *views)

    def copy(self, source: TileView, target: TileView, convert: Kernel | None = None) -> TileView:
        """Copy the source to the target, and return the target.

        By default the conversion is that between their dtypes.
        """
        convert = convert or ports.conversion(source.dtype, target.dtype)
        if convert is ports.ABSENT:
            self.run(lambda arrays: [elementwise.copy(source.shape, *arrays)], source, target)
        else:
            self.map("convert", convert, [source], [target])
        return target

    def merge(
        self,
        first: Merge,
        second: Merge,
        sources: Sequence[TileView],
        targets: Sequence[TileView],
    ) -> None:
        """Reduce the windows by `first`, and if they come in chunks, its results by `second`."""
        if not self.has_chunks:
            first(sources, self.windows, targets)
            return
        shape = tuple(cut.chunks * cut.outputs for cut in self.cuts)
        parts = [self.new(shape, target.dtype) for target in targets]
        slots = [
            part._replace(
                binding=self._numbered(
                    self._bindings[part.binding] | {"per_chunk": _strides(part.strides)}
                ),
                shape=self.shape,
            )
            for part in parts
        ]
        first(sources, self.windows, slots)
        pairs = zip(shape, self.cuts[:3], strict=False)
        second(parts, [Window(n, cut.outputs, cut.chunks) for n, cut in pairs], targets)

    def step(self) -> Step:
        """Finish the program that runs all that was added on each tile."""
        programs = self._guards + self._for_each_chunk + self._at_last
        plan = TilePlan(
            axes=[cut.record() for cut in self.cuts],
            edge=EDGES[self.border.mode] if self.border else Edge.ABSENT,
            inner=self._scratch.take(max(program.scratch_bytes for program in programs)),
            wanted=self._wanted,
        )
        still = Extent(1, (0,) * len(self._arrays))
        tiles = still._replace(length=prod(cut.tiles for cut in self.cuts))
        place = Placement(self._arrays, self._outer, still, still, tiles, still)
        idle = [ports.port(place, number, 0) for number in range(len(self._arrays))]
        cost = self._cost * tiles.length * place.plane_count * prod(cut.chunks for cut in self.cuts)
        tile = place.whole._replace(columns=1)
        program = TileProgram(
            place.tiling(idle, tile, self._scratch, cost, NO_ADVANCE, rows_first=False),
            plan=plan,
            bindings=self._bindings,
            feeds=self._feeds,
            zeroed=self._zeroed,
            guards=self._guards,
            for_each_chunk=self._for_each_chunk,
            at_last=self._at_last,
        )
        return Step(program, f"tiles of {', '.join(dict.fromkeys(self._names))}", set())

    def _numbered(self, binding: TileBinding) -> int:
        self._bindings.append(binding)
        return len(self._bindings) - 1

    def _view(
        self, port: int, shape: Shape, steps: Sequence[int], starts: Sequence[int], per_chunk: bool
    ) -> TileView:
        """A view of a job's array. On each axis, output `o` begins at `start + o * step`."""
        array, strides = self._arrays[port], tuple(cut.strides[port] for cut in self.cuts)
        offset = sum(start * stride for start, stride in zip(starts, strides, strict=True))
        moves = [step * stride for step, stride in zip(steps, strides, strict=True)]
        binding = self._numbered(_binding(NO_BUFFER, port, offset, moves))
        return TileView(binding, shape, array.dtype, strides, per_chunk, array.native)

    def _feed(
        self,
        supply: Supply,
        array: Array,
        strides: Sequence[int],
        nothing: int = 0,
        border: int = 0,
        source: int = 0,
    ) -> TileView:
        """A new buffer that the driver fills or empties, as a Feed describes."""
        steps = [cut.window.dilation if cut.taps else 1 for cut in self.cuts]
        moves = [step * stride for step, stride in zip(steps, strides, strict=True)]
        per_chunk = supply not in (Supply.COUNTS, Supply.RESULTS)
        shape = self.places if per_chunk else self.shape
        port = port_of(array, shape, moves, supply in (Supply.CELLS, Supply.RESULTS))
        # A gather overwrites what follows a row.
        gathers = supply == Supply.CELLS and port["gather"] is not ports.ABSENT
        gap = WIDEST_VECTOR if gathers else 0
        view = self.new(shape, array.dtype, per_chunk, gap)
        self._feeds.append(
            Feed(
                supply=supply,
                source=source,
                binding=view.binding,
                port=port,
                cell=_strides(strides),
                place=_strides(view.strides),
                border=border,
                nothing=nothing,
                counts_input=False,
                counts_padding=False,
            )
        )
        self._cost += view.operand.nbytes
        return view


def port_of(array: Array, shape: Shape, strides: Sequence[int], in_bytes: bool = True) -> Port:
    """The port of one array with the four axes of a Box."""
    if in_bytes and shape[2] == 1:
        # A lone column has no stride of its own. The packed one keeps it on the fast path.
        strides = *strides[:2], shape[3] * array.itemsize, strides[3]
    extents = (Extent(length, (stride,)) for length, stride in zip(shape, strides, strict=True))
    return ports.port(Placement([array], [], *extents), 0, array.itemsize)


def _strides(strides: Sequence[int]) -> Strides:
    plane, row, column, channel = strides
    return Strides(plane=plane, row=row, column=column, channel=channel)


def _binding(buffer: Buffer, port: int, offset: int, per_output: Sequence[int]) -> TileBinding:
    moves, still = _strides(per_output), _strides(_STILL)
    return TileBinding(buffer=buffer, port=port, offset=offset, per_output=moves, per_chunk=still)
