"""Any array as (outer, rows, columns, inner), the one form that window kernels know."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeVar

from acl_ops._backends.gpu.launches import Builder, Divisor, divisor
from acl_ops._backends.gpu.views import View, merged_axes
from acl_ops._core import dtypes, layout
from acl_ops._core.geometry import Window

T = TypeVar("T")

ROWS, COLUMNS, INNER = 1, 2, 3


class Place(NamedTuple):
    """A number for each of the four axes: a shape, or strides in elements."""

    outer: int
    row: int
    column: int
    inner: int

    def with_axis(self, axis: int, value: int) -> "Place":
        return self._replace(**{self._fields[axis]: value})


class Grid(NamedTuple):
    rows: Divisor
    columns: Divisor
    inner: Divisor


class Axis(NamedTuple):
    """A `Window` for a kernel."""

    length: int
    outputs: int
    size: int
    stride: int
    dilation: Divisor
    before: int
    #: The cells that count in a divisor.
    counted_from: int
    counted_to: int
    #: What one step along the axis adds to a returned index.
    weight: int


class Border(NamedTuple):
    """Eight bytes of the cells outside the image."""

    low: int
    high: int


class Planes(NamedTuple):
    slot: int
    offset: int
    shape: Place
    strides: Place
    itemsize: int
    misalignment: int = 0

    @property
    def start(self) -> tuple[int, int]:
        return self.slot, self.offset

    @property
    def largest_index(self) -> int:
        reach = sum((n - 1) * abs(step) for n, step in zip(self.shape, self.strides, strict=True))
        return max(reach, prod(self.shape))

    def has_packs(self, axis: int, elements: int) -> bool:
        """Whether each line along `axis` is gapless, and aligned to `elements` of them."""
        others = (step for i, step in enumerate(self.strides) if i != axis and self.shape[i] > 1)
        return (
            self.strides[axis] == 1
            and (self.misalignment + self.offset) % (elements * self.itemsize) == 0
            and not any(step % elements for step in others)
        )


class Frame(NamedTuple):
    """An operator's input and outputs. The outputs have equal strides."""

    x: Planes
    outputs: tuple[Planes, ...]
    #: Whether `inner` is the fastest axis, rather than one more slow one.
    channels: bool
    #: Whether the caller's rows are the columns here, as those lie closer in memory.
    transposed: bool

    def ordered(self, for_rows: T, for_columns: T) -> tuple[T, T]:
        """A pair that speaks of the caller's rows and columns, for this frame's."""
        return (for_columns, for_rows) if self.transposed else (for_rows, for_columns)


def memory_order(x: View, axes: Sequence[int]) -> list[int]:
    """The order of x's axes, slowest first, with the image's `axes` last."""
    order = layout.memory_order(layout.broadcast_strides(x.shape, x.strides, len(x.shape)))
    return sorted(order, key=axes.__contains__)


def frame(x: View, outputs: list[View], axes: tuple[int, int]) -> Frame | None:
    """None if the other axes do not merge into two, or the outputs lie differently."""
    views = [x, *outputs]
    steps = [view.steps(len(x.shape)) for view in views]
    others = [axis for axis in reversed(memory_order(x, axes)) if axis not in axes]
    batch = merged_axes([(x.shape[axis], [own[axis] for own in steps]) for axis in others])
    if len(batch) > 2 or steps[1] != steps[-1]:
        return None

    transposed = abs(x.strides[axes[0]]) < abs(x.strides[axes[1]])
    row, column = axes[::-1] if transposed else axes
    in_plane = [abs(steps[0][axis]) for axis in axes if steps[0][axis]]
    channels = bool(batch and in_plane and 0 < abs(batch[0][1][0]) < min(in_plane))
    lone = [(1, (0,) * len(views))]
    inner, outer = (batch + lone)[:2] if channels else (lone * 2 + batch)[-2:]
    planes = [
        Planes(
            view.slot,
            view.offset,
            Place(outer[0], view.shape[row], view.shape[column], inner[0]),
            Place(outer[1][i], steps[i][row], steps[i][column], inner[1][i]),
            view.itemsize,
            view.misalignment,
        )
        for i, view in enumerate(views)
    ]
    return Frame(planes[0], tuple(planes[1:]), channels, transposed)


def scratch(builder: Builder, shape: Place, itemsize: int, channels: bool) -> Planes:
    strides = layout.dense_strides(shape, 1, (0, 1, 2, 3) if channels else (0, 3, 1, 2))
    return Planes(builder.scratch(prod(shape) * itemsize), 0, shape, Place(*strides), itemsize)


def grid(shape: Place, wide: bool) -> Grid:
    return Grid(*(divisor(length, wide) for length in shape[1:]))


def axis(window: Window, wide: bool, weight: int = 0, count_padding: bool = False) -> Axis:
    counted = (-window.before, window.length + window.after) if count_padding else None
    return Axis(
        window.length,
        window.outputs,
        window.size,
        window.stride,
        divisor(window.dilation, wide),
        window.before,
        *(counted or (0, window.length)),
        weight,
    )


def largest_index(frame: Frame, *windows: Window) -> int:
    """A bound on the offsets and coordinates that a kernel computes."""
    coordinates = (
        abs(w.before) + max(w.length + w.after, w.reach) + w.dilation + w.stride for w in windows
    )
    return max(frame.x.largest_index, frame.outputs[0].largest_index, *coordinates)


def border(bits: int, dtype: str) -> Border:
    size = dtypes.ITEMSIZE[dtype]
    repeated = int.from_bytes(bits.to_bytes(size, "little") * (8 // size), "little")
    return Border(repeated % 2**32, repeated >> 32)
