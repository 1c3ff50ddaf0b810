"""Sees arrays of any rank as planes of rows of columns of channels, and cuts them into tiles."""

from collections.abc import Iterable, Sequence
from math import ceil, prod
from typing import NamedTuple

from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.drivers.structs import CACHE_LINE, PACE_UNIT
from acl_ops._backends.cpu.planning.scratch import Scratch
from acl_ops._backends.cpu.records import Advance, Box, Dimension, Port, Tiling
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

#: Arrays that together are smaller than this may well be in cache, and are not fetched ahead.
_CACHED_BYTES = 6 << 20
#: Fetching ahead takes in the gaps between rows too, so they may be at most as long as the rows.
_MOST_PITCH_PER_WIDTH = 2
#: At this pace, a line at a time would fetch under half of what is needed: not worth doing.
_HOPELESS_PACE = 2 * CACHE_LINE
#: Fits the drivers' integers, and is far more than it takes to use every thread.
_MOST_COST = 1 << 62
#: Stand-ins beyond any real stride. An axis that repeats is slower than one that has a stride,
#: and one of a single cell slower still.
_REPEATING, _SINGLE = 1 << 64, 1 << 65

NO_ADVANCE = Advance(input_pace=0, result_pace=0, row_stride=0, row_offset=0, column_stride=0)


class Array(NamedTuple):
    """An input or a result, by its place in the job. Strides are 0 where it broadcasts."""

    number: int
    dtype: str
    strides: tuple[int, ...]
    native: bool

    @property
    def itemsize(self) -> int:
        return dtypes.ITEMSIZE[self.dtype]


class Step(NamedTuple):
    """A program, its name in profiles, and the arrays that it copies for their layout."""

    program: Program
    kernel: str
    gathered: set[int]


class Placement(NamedTuple):
    """Lengths are the result's. `outer` runs from fastest to slowest."""

    arrays: Sequence[Array]
    outer: list[Dimension]
    planes: Dimension
    rows: Dimension
    columns: Dimension
    channels: Dimension

    @property
    def whole(self) -> Box:
        return Box(self.planes.length, self.rows.length, self.columns.length, self.channels.length)

    @property
    def plane_count(self) -> int:
        return prod(axis.length for axis in (self.planes, *self.outer))

    def tiling(
        self,
        ports: list[Port],
        step: Box,
        scratch: Scratch,
        cost: int,
        advance: Advance,
        rows_first: bool = True,
    ) -> Tiling:
        """Call this once `scratch` has all its buffers."""
        return Tiling(
            ports=ports,
            arrays=[array.number for array in self.arrays],
            outer=self.outer,
            whole=self.whole,
            step=step,
            rows_first=rows_first,
            advance=advance,
            cost=min(cost, _MOST_COST),
            scratch_bytes=scratch.size,
            reachable=scratch.reachable,
        )

    def advance(
        self, rows: Window, columns: Window, for_input: float, for_result: float
    ) -> Advance:
        """How to fetch ahead, where the kernels that serve the input and the result make
        so many bytes for each row of the result."""
        planes = self.plane_count * self.channels.length
        moved = rows.length * columns.length * self.arrays[0].itemsize
        moved += self.rows.length * self.columns.length * self.arrays[-1].itemsize

        def pace(index: int, length: int, made_per_row: float, height: float = 1) -> int:
            """Of an array whose rows have `length` pixels, `height` for each of the result."""
            width = length * self.columns.strides[index]
            pitch = self.rows.strides[index] or width
            dense = 0 < width <= pitch <= _MOST_PITCH_PER_WIDTH * width
            if moved * planes < _CACHED_BYTES or not dense:
                return 0
            needed = ceil(PACE_UNIT * pitch * height / made_per_row)
            return min(needed, CACHE_LINE) if needed < _HOPELESS_PACE else 0

        return Advance(
            input_pace=pace(0, columns.length, for_input, rows.length / self.rows.length),
            result_pace=pace(-1, self.columns.length, for_result),
            row_stride=rows.stride,
            row_offset=max(rows.span - rows.stride, 0) - rows.before,
            column_stride=columns.stride,
        )

    def step(self, program: Program, kernel: str, ports: list[Port]) -> Step:
        pairs = zip(self.arrays, ports, strict=True)
        return Step(program, kernel, {array.number for array, port in pairs if not port["packed"]})


def even_step(length: int, most: int) -> int:
    """The step, at most `most` but at least 1, that cuts `length` into pieces most alike."""
    pieces = -(-length // max(most, 1))
    return -(-length // pieces)


def dimension_of(shape: Sequence[int], arrays: Sequence[Array], axis: int) -> Dimension:
    return Dimension(shape[axis], tuple(array.strides[axis] for array in arrays))


def unit_dimension(arrays: Sequence[Array]) -> Dimension:
    return Dimension(1, tuple(array.itemsize for array in arrays))


def merged(axes: Iterable[Dimension]) -> list[Dimension]:
    """From fastest to slowest in the last array, joining those that continue each other in all."""
    joined: list[Dimension] = []
    for axis in sorted((a for a in axes if a.length > 1), key=lambda a: abs(a.strides[-1])):
        if joined and axis.strides == tuple(s * joined[-1].length for s in joined[-1].strides):
            joined[-1] = Dimension(joined[-1].length * axis.length, joined[-1].strides)
        else:
            joined.append(axis)
    return joined


def place_image(
    source_shape: Sequence[int],
    shape: Sequence[int],
    axes: tuple[int, int],
    arrays: Sequence[Array],
) -> tuple[Placement, bool]:
    """Follow the memory of the input, arrays[0]. Also say if that swaps rows and columns."""

    def distance(axis: int) -> int:
        """How far apart the input's cells lie along an axis; unknown counts as far."""
        return abs(arrays[0].strides[axis]) or (_SINGLE if source_shape[axis] == 1 else _REPEATING)

    swapped = distance(axes[0]) < distance(axes[1])
    rows, columns = (
        dimension_of(shape, arrays, axis) for axis in (axes[::-1] if swapped else axes)
    )
    others = merged(
        dimension_of(shape, arrays, axis) for axis in range(len(shape)) if axis not in axes
    )
    inner = min(others, key=lambda axis: abs(axis.strides[0]) or _REPEATING, default=None)
    channels = unit_dimension(arrays)
    if inner and 0 < abs(inner.strides[0]) < min(map(distance, axes)):
        others.remove(inner)
        channels = inner
    # An axis of length 1 has no stride of its own. The packed one keeps it on the fast path.
    packed = (channels.length * array.itemsize for array in arrays)
    lengths = [source_shape[axes[not swapped]]] * sum(a.number == 0 for a in arrays)
    lengths += [columns.length] * (len(arrays) - len(lengths))
    strides = zip(columns.strides, packed, lengths, strict=True)
    columns = Dimension(columns.length, tuple(own if n > 1 else size for own, size, n in strides))
    planes, *outer = others or [unit_dimension(arrays)]
    return Placement(arrays, outer, planes, rows, columns, channels), swapped
