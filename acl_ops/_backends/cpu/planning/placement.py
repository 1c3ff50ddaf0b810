"""Sees arrays of any rank as planes of rows of columns of channels, and cuts them into tiles."""

from collections.abc import Iterable, Sequence
from math import ceil, prod
from typing import Any, NamedTuple

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

Struct = dict[str, Any]

_MOST_ARRAYS = 4
_STATE_BYTES = 2048
#: Fetching ahead pays for arrays larger than this.
_CACHED_BYTES = 6 << 20
#: Kernels read, and gathering writes, a few vectors past a buffer's contents.
SLACK = 256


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

    program: Any
    kernel: str
    gathered: set[int]


class Axis(NamedTuple):
    """A length, and each array's stride along it."""

    length: int
    strides: tuple[int, ...]


class Box(NamedTuple):
    planes: int
    rows: int
    columns: int
    channels: int


class Placement(NamedTuple):
    """Lengths are the result's. `outer` runs from fastest to slowest."""

    arrays: Sequence[Array]
    outer: list[Axis]
    planes: Axis
    rows: Axis
    columns: Axis
    channels: Axis

    @property
    def whole(self) -> Box:
        return Box(self.planes.length, self.rows.length, self.columns.length, self.channels.length)

    @property
    def plane_count(self) -> int:
        return prod(axis.length for axis in (self.planes, *self.outer))

    def tiling(
        self, ports: list[Struct], step: Box, scratch: "Scratch", cost: float, advance: Struct
    ) -> Struct:
        """The arguments of every Program."""
        unused = (0,) * (_MOST_ARRAYS - len(ports))
        return {
            "ports": ports,
            "arrays": [array.number for array in self.arrays],
            "outer": [{"length": n, "strides": strides + unused} for n, strides in self.outer],
            "whole": self.whole._asdict(),
            "step": step._asdict(),
            "advance": advance,
            "cost": min(int(cost), 1 << 62),
            "scratch_bytes": scratch.size,
        }

    def advance(self, rows: Window, columns: Window, made: tuple[float, float]) -> Struct:
        """How to fetch ahead, where the kernels that serve the input and the result make
        so many bytes for each row of the result."""
        planes = self.plane_count * self.channels.length
        moved = rows.length * columns.length * self.arrays[0].itemsize
        moved += self.rows.length * self.columns.length * self.arrays[-1].itemsize
        widths = (
            columns.length * self.columns.strides[0],
            self.columns.length * self.columns.strides[-1],
        )
        heights = rows.length / self.rows.length, 1

        def pace(index: int) -> int:
            pitch = self.rows.strides[index] or widths[index]
            if (
                moved * planes < _CACHED_BYTES
                or not 0 < widths[index] <= pitch <= 2 * widths[index]
            ):
                return 0
            bytes_for_32 = ceil(32 * pitch * heights[index] / made[index])
            return min(bytes_for_32, 64) if bytes_for_32 < 128 else 0

        return {
            "paces": [pace(0), pace(-1)],
            "row_stride": rows.stride,
            "row_offset": max(rows.span - rows.stride, 0) - rows.before,
            "column_stride": columns.stride,
        }

    def step(self, program: Any, kernel: str, ports: list[Struct]) -> Step:
        pairs = zip(self.arrays, ports, strict=True)
        return Step(program, kernel, {array.number for array, port in pairs if not port["packed"]})


class Scratch:
    """Lays out the buffers of one thread."""

    def __init__(self) -> None:
        self.size = _STATE_BYTES

    def take(self, size: int) -> int:
        offset = self.size
        self.size += padded(size) if size else 0
        return offset


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def padded(size: int) -> int:
    return round_up(size, 64) + SLACK


def even_step(length: int, most: int) -> int:
    """The step, at most `most` but at least 1, that cuts `length` into pieces most alike."""
    pieces = -(-length // max(most, 1))
    return -(-length // pieces)


def axis_of(shape: Sequence[int], arrays: Sequence[Array], axis: int) -> Axis:
    return Axis(shape[axis], tuple(array.strides[axis] for array in arrays))


def unit_axis(arrays: Sequence[Array]) -> Axis:
    return Axis(1, tuple(array.itemsize for array in arrays))


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """From fastest to slowest in the last array, joining those that continue each other in all."""
    joined: list[Axis] = []
    for axis in sorted((a for a in axes if a.length > 1), key=lambda a: abs(a.strides[-1])):
        if joined and axis.strides == tuple(s * joined[-1].length for s in joined[-1].strides):
            joined[-1] = Axis(joined[-1].length * axis.length, joined[-1].strides)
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

    def pace(axis: int) -> float:
        """How far apart the input's cells lie along an axis; unknown counts as far."""
        return abs(arrays[0].strides[axis]) or (source_shape[axis] == 1) * 1e30 or 1e20

    swapped = pace(axes[0]) < pace(axes[1])
    rows, columns = (axis_of(shape, arrays, axis) for axis in (axes[::-1] if swapped else axes))
    others = merged(axis_of(shape, arrays, axis) for axis in range(len(shape)) if axis not in axes)
    inner = min(others, key=lambda axis: abs(axis.strides[0]) or 1e25, default=None)
    channels = unit_axis(arrays)
    if inner and 0 < abs(inner.strides[0]) < min(map(pace, axes)):
        others.remove(inner)
        channels = inner
    # An axis of length 1 has no stride of its own. The packed one keeps it on the fast path.
    packed = (channels.length * array.itemsize for array in arrays)
    lengths = [source_shape[axes[not swapped]]] * sum(a.number == 0 for a in arrays)
    lengths += [columns.length] * (len(arrays) - len(lengths))
    strides = zip(columns.strides, packed, lengths, strict=True)
    columns = Axis(columns.length, tuple(own if n > 1 else size for own, size, n in strides))
    planes, *outer = others or [unit_axis(arrays)]
    return Placement(arrays, outer, planes, rows, columns, channels), swapped
