"""Plans the reduction along a row, as passes of window kernels."""

from typing import NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.records.constants import (
    FOLD_MADE_BYTES,
    FOLD_SHORT_VECTORS,
    OVERREAD_VECTORS,
    FoldConstants,
    KernelConstants,
    PickConstants,
)
from acl_ops._backends.cpu.records.structs import (
    MOST_TAPS,
    PASS_BUFFERS,
    REDUCED_ROWS,
    RESULT_ROWS,
    Across,
    Fetch,
    Pass,
)
from acl_ops._core.geometry import Window

#: Pixels this wide fill vectors by themselves, and repay a kernel call each.
_WIDE_PIXEL = 512
#: Passes hold a row's padding in memory, so it may be only so many times the row's cells
#: and outputs, plus an allowance that keeps short rows on this path.
_MOST_PADDING_RATIO, _FREE_PADDING = 2, 64
#: `fold` reads each window whole, so it reads a cell at most so many times.
_MOST_FOLDED_OVERLAP = 8
#: `reduce` is unrolled for every number of taps up to this. Longer windows are split.
_UNROLLED_TAPS = 5
#: A pass of parts makes every column, where `pick` skips some: the longer its stride, the more
#: taps it takes before splitting pays.
_PICKED_TAPS_PER_STRIDE = 3
#: The numbers of parts to try. More make fewer passes, and four leave room for an odd cell.
_SPLITS = (4, 5, 3, 2)
_SPARE_BUFFERS = frozenset(range(PASS_BUFFERS)) - {REDUCED_ROWS}


class RowPlan(NamedTuple):
    """How the engine reduces each row of its buffer."""

    way: Across
    #: The kernels' names, for profiles.
    kernels: list[str]
    passes: list[Pass]
    #: The bytes that each pass counts as made for one output, in fetching ahead.
    made: list[float]
    #: The bytes read past the end of a row.
    overread: int
    #: Whether every pass tiles its rows exactly, so that neighbouring rows can be joined.
    seamless: bool = False


def plan(window: Window, reduction: Reduction, channels: int) -> RowPlan:
    """Choose the passes for a row's windows, or else to reduce them pixel by pixel."""
    vector, pixel = isa.vector_bytes(), reduction.size * channels
    size, stride = window.size, window.stride
    by_pixel = RowPlan(Across.BY_PIXEL, ["pixels"], passes=[], made=[], overread=vector)
    if size == stride == 1:
        return RowPlan(Across.NOT_AT_ALL, [], passes=[], made=[], overread=0)
    padding = max(window.before, 0) + window.after
    most_padding = _MOST_PADDING_RATIO * (window.length + window.outputs) + _FREE_PADDING
    if pixel >= _WIDE_PIXEL or padding > most_padding:
        return by_pixel

    passes = _PassList(reduction, pixel, window)
    scalars = channels == 1 and not reduction.paired and window.dilation == 1
    lanes = vector // reduction.size
    far_apart = stride >= min(lanes, size) and _MOST_FOLDED_OVERLAP * stride >= size
    if scalars and 2 * size > lanes and far_apart:
        passes.fold(size, stride, lanes)
        return passes.finished(overread=0 if size > FOLD_SHORT_VECTORS * lanes else vector)

    while scalars and size % 2 == stride % 2 == 0:
        size, stride = size // 2, stride // 2
        passes.halve(2, first=size, further=stride)
    if scalars and (size, stride) == (3, 2):
        passes.halve(3, first=1, further=1)
    elif stride == 1:
        passes.slide(size)
    elif pixel <= vector and (size <= MOST_TAPS or stride * pixel < vector):
        passes.slide(size, stride)
    else:
        return by_pixel
    return passes.finished(overread=OVERREAD_VECTORS * vector)


class _PassList:
    """Builds passes, each of which reads the one before. `first` and `further` are as in Pass."""

    def __init__(self, reduction: Reduction, pixel: int, window: Window) -> None:
        self._reduction = reduction
        self._pixel = pixel
        self._dilation = window.dilation
        self._tiles_row = window.span == window.size == window.stride and not window.is_padded
        self._kernels: list[str] = []
        self._passes: list[Pass] = []
        self._made: list[float] = []
        # The buffers that hold the last pass's result, and single cells for an odd tap.
        self._latest = self._cells = REDUCED_ROWS

    def finished(self, overread: int) -> RowPlan:
        self._passes[-1]["target"] = RESULT_ROWS
        seamless = self._tiles_row and all(p["first"] == p["further"] for p in self._passes)
        kernels = list(dict.fromkeys(self._kernels))
        return RowPlan(Across.IN_PASSES, kernels, self._passes, self._made, overread, seamless)

    def fold(self, size: int, stride: int, lanes: int) -> None:
        """Add passes that reduce each window to one vector, and that by halving to one lane."""
        identity = ports.as_vector(self._reduction.identity * lanes)
        constants = FoldConstants(identity=identity, source_step=stride * self._pixel)
        self._add("fold", size, lanes, lanes, FOLD_MADE_BYTES, constants)
        while lanes := lanes // 2:
            self.halve(2, first=lanes, further=lanes)

    def halve(self, taps: int, first: int, further: int) -> None:
        """Add a pass of windows of two or three neighbours, at a stride of two."""
        self._add("halve", taps, first, further, further * self._pixel)
        self._cells = self._latest

    def slide(self, size: int, stride: int = 1) -> None:
        """Add the passes for windows of `size` cells, one every `stride`."""
        if size == stride == 1:
            return
        vector, pixel = isa.vector_bytes(), self._pixel
        direct = min(max(_UNROLLED_TAPS, _PICKED_TAPS_PER_STRIDE * stride), MOST_TAPS)
        taps, part = self._split(size, 1, stride, direct)
        if stride == 1:
            self._join(size, taps, part, 1, 1)
            return
        kept = range(0, vector - pixel + 1, stride * pixel)
        table = bytes(start + byte for start in kept for byte in range(pixel))
        pick = PickConstants(
            table=ports.as_vector(table),
            source_step=len(kept) * stride * pixel,
            target_step=len(table),
        )
        self._join(size, taps, part, 1, 1, pick)

    def _split(self, size: int, first: int, further: int, direct: int) -> tuple[int, int]:
        """Add the passes that make the parts of a window of over `direct` cells.

        Returns `taps` and `part`: the window is `taps` windows of `part` cells, and at most one
        cell more. So the passes grow with the logarithm of the size.
        """
        if size <= direct:
            return size, 1
        taps = next(n for n in _SPLITS if size % n <= 1 and size % n + n <= _UNROLLED_TAPS)
        part = size // taps
        first += (taps - 1) * part * self._dilation
        self._join(part, *self._split(part, first, further, _UNROLLED_TAPS), first, further)
        return taps, part

    def _join(
        self,
        size: int,
        taps: int,
        part: int,
        first: int,
        further: int,
        pick: PickConstants | None = None,
    ) -> None:
        """Add the pass that makes windows of `size` cells from `taps` parts and any cell left."""
        odd, made = size - taps * part, further * self._pixel
        if pick:
            # It counts a whole vector for the bytes that it keeps of one.
            made_whole = made * isa.vector_bytes() / pick["target_step"]
            added = self._add("pick", taps + odd, first, further, made_whole, pick)
        elif taps + odd > 1:
            added = self._add("reduce", taps + odd, first, further, made)
        else:
            return
        cell = self._pixel * self._dilation
        added["step"] = part * cell
        if odd:
            added["has_base"], added["base_offset"] = True, (size - 1) * cell

    def _add(
        self,
        name: str,
        taps: int,
        first: int,
        further: int,
        made: float,
        constants: KernelConstants | None = None,
    ) -> Pass:
        added = Pass(
            kernel=ports.kernel("window", f"{name} {self._reduction.name}", constants),
            source=self._latest,
            target=min(_SPARE_BUFFERS - {self._latest, self._cells}),
            taps=taps,
            step=0,
            has_base=False,
            base=self._cells,
            base_offset=0,
            first=first,
            further=further,
            fetches=Fetch.FOR_INPUT,
        )
        self._kernels.append(name)
        self._passes.append(added)
        self._made.append(made)
        self._latest = added["target"]
        return added
