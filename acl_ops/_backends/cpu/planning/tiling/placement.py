"""Sees arrays of any rank as planes of rows of columns of channels, and cuts them into tiles."""

from collections.abc import Sequence
from math import ceil, prod
from typing import Any, NamedTuple

from acl_ops._backends.cpu.drivers.programs import Program
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch
from acl_ops._backends.cpu.records.constants import CACHE_LINE, PACE_UNIT
from acl_ops._backends.cpu.records.structs import Advance, Box, Port
from acl_ops._backends.cpu.records.tiling import Tiling
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.planes import Extent, arrange
from acl_ops._core.task import Task

#: Arrays that together are smaller than this may well be in cache, and are not fetched ahead.
_CACHED_BYTES = 6 << 20
#: Fetching ahead takes in the gaps between rows too, so they may be at most as long as the rows.
_MOST_PITCH_PER_WIDTH = 2
#: At this pace, a line at a time would fetch under half of what is needed: not worth doing.
_HOPELESS_PACE = 2 * CACHE_LINE
#: The cap on a cost. It fits the drivers' integers, and is far more than it takes to use every
#: thread.
_MOST_COST = 1 << 62

NO_ADVANCE = Advance(input_pace=0, result_pace=0, row_stride=0, row_offset=0, column_stride=0)


class Array(NamedTuple):
    """An input or a result, by its place in the job. Strides are 0 where it broadcasts."""

    number: int
    dtype: str
    strides: tuple[int, ...]
    #: Whether its bytes are in the machine's order.
    native: bool
    #: The bytes from the job's array to the first element of the part that is meant.
    offset: int = 0

    @property
    def itemsize(self) -> int:
        return dtypes.ITEMSIZE[self.dtype]


class Step(NamedTuple):
    """A program, its name in profiles, and the arrays that it copies for their layout."""

    program: Program
    kernel: str
    gathered: set[int]
    #: The size of the job's temporary, if the program uses it. It is numbered after the last array.
    temporary_bytes: int = 0


class Placement(NamedTuple):
    """Some arrays as planes of rows of columns of channels. The lengths are the result's.

    `outer` has the further axes that repeat the planes, from fastest to slowest.
    """

    arrays: Sequence[Array]
    outer: list[Extent]
    planes: Extent
    rows: Extent
    columns: Extent
    channels: Extent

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
        """The arguments of a Program with tiles of `step`. `scratch` must have all its buffers."""
        return Tiling(
            ports=ports,
            arrays=[array.number for array in self.arrays],
            offsets=[array.offset for array in self.arrays],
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
        """How to fetch the next tile ahead.

        `for_input` and `for_result` are the bytes that the kernels which fetch each of them make
        for one row of the result.
        """
        planes = self.plane_count * self.channels.length
        moved = rows.length * columns.length * self.arrays[0].itemsize
        moved += self.rows.length * self.columns.length * self.arrays[-1].itemsize

        def pace(index: int, length: int, made_per_row: float, height: float = 1) -> int:
            """The pace of an array with `height` rows of `length` pixels for each result row."""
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


def unit_extent(arrays: Sequence[Array]) -> Extent:
    return Extent(1, tuple(array.itemsize for array in arrays))


def place_image(task: Task[Any], arrays: Sequence[Array]) -> tuple[Placement, bool]:
    """Place the arrays in the memory order of the first.

    Returns the placement, and whether that order swaps the Op's rows and columns.
    """
    strides = [array.strides for array in arrays]
    order = arrange(task.operands[arrays[0].number].shape, strides, task.op.axes)
    shape, channels = task.outputs[0].shape, order.channels or unit_extent(arrays)
    row, column = order.axes
    # An axis of length 1 has no stride of its own. The packed one keeps it on the fast path.
    column_strides = tuple(
        array.strides[column]
        if task.operands[array.number].shape[column] > 1
        else channels.length * array.itemsize
        for array in arrays
    )
    rows = Extent(shape[row], tuple(own[row] for own in strides))
    columns = Extent(shape[column], column_strides)
    planes, *outer = order.batch or [unit_extent(arrays)]
    return Placement(arrays, outer, planes, rows, columns, channels), row != task.op.axes[0]
