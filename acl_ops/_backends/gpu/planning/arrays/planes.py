"""Any array as (outer, rows, columns, inner), the form that the tuned window kernels know."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeVar

from acl_ops._backends.gpu.launches import Builder, Divisor, Start, divisor
from acl_ops._backends.gpu.views import View
from acl_ops._core import layout
from acl_ops._core.geometry import Window
from acl_ops._core.planes import Extent, arrange

T = TypeVar("T")

#: Positions in a `Dims4`.
ROWS, COLUMNS, INNER = 1, 2, 3


class Dims4(NamedTuple):
    """A number for each of the four axes: a shape, or strides in elements."""

    outer: int
    row: int
    column: int
    inner: int

    def with_axis(self, axis: int, value: int) -> "Dims4":
        return self._replace(**{self._fields[axis]: value})

    def transposed(self) -> "Dims4":
        return self._replace(row=self.column, column=self.row)


class Grid(NamedTuple):
    """The lengths by which a kernel divides a thread's number to find its position."""

    rows: Divisor
    columns: Divisor
    inner: Divisor


class Planes(NamedTuple):
    """An array that lies `offset` bytes from the first element of the buffer in `slot`."""

    slot: int
    offset: int
    shape: Dims4
    #: In elements.
    strides: Dims4
    itemsize: int
    misalignment: int = 0

    @property
    def start(self) -> Start:
        return Start(self.slot, self.offset)

    @property
    def largest_index(self) -> int:
        reach = sum((n - 1) * abs(step) for n, step in zip(self.shape, self.strides, strict=True))
        return max(reach, prod(self.shape))

    def transposed(self) -> "Planes":
        return self._replace(shape=self.shape.transposed(), strides=self.strides.transposed())

    def has_packs(self, axis: int, elements: int) -> bool:
        """Whether each line along `axis` is gapless, and aligned to `elements` of them."""
        others = (step for i, step in enumerate(self.strides) if i != axis and self.shape[i] > 1)
        return (
            self.strides[axis] == 1
            and (self.misalignment + self.offset) % (elements * self.itemsize) == 0
            and not any(step % elements for step in others)
        )


class PlaneOperands(NamedTuple):
    """An operator's input and outputs as planes. The outputs have equal strides."""

    x: Planes
    outputs: tuple[Planes, ...]
    #: Whether `inner` is the fastest axis, rather than one more slow one.
    channels: bool
    #: Whether the caller's rows are the columns here, as those lie closer in memory.
    transposed: bool

    def ordered(self, for_rows: T, for_columns: T) -> tuple[T, T]:
        """Turn a pair for the caller's rows and columns into one for the rows and columns here."""
        return (for_columns, for_rows) if self.transposed else (for_rows, for_columns)

    def flipped(self) -> "PlaneOperands":
        """The same arrays with rows and columns exchanged."""
        outputs = tuple(y.transposed() for y in self.outputs)
        return PlaneOperands(self.x.transposed(), outputs, self.channels, not self.transposed)


def memory_order(x: View, axes: Sequence[int]) -> list[int]:
    """The order of x's axes, slowest first, with the image's `axes` last."""
    order = layout.memory_order(layout.broadcast_strides(x.shape, x.strides, len(x.shape)))
    return sorted(order, key=axes.__contains__)


def operands_of(x: View, outputs: list[View], axes: Sequence[int]) -> PlaneOperands | None:
    """See an input and its outputs as planes whose rows and columns are `axes`.

    Returns None if the other axes do not merge into two, or the outputs lie differently.
    """
    views = [x, *outputs]
    steps = [view.steps(len(x.shape)) for view in views]
    (row, column), channels, batch = arrange(x.shape, steps, axes)
    transposed = row != axes[0]
    unit_axis = Extent(1, (0,) * len(views))
    others = (
        [channels, *(batch or [unit_axis])] if channels else [unit_axis] * (2 - len(batch)) + batch
    )
    if len(others) > 2 or any(own != steps[1] for own in steps[2:]):
        return None
    inner, outer = others
    planes = [
        Planes(
            view.slot,
            view.offset,
            Dims4(outer.length, view.shape[row], view.shape[column], inner.length),
            Dims4(outer.strides[i], steps[i][row], steps[i][column], inner.strides[i]),
            view.itemsize,
            view.misalignment,
        )
        for i, view in enumerate(views)
    ]
    return PlaneOperands(planes[0], tuple(planes[1:]), channels is not None, transposed)


def scratch(builder: Builder, shape: Dims4, itemsize: int, channels: bool) -> Planes:
    """Reserve a gapless array. With `channels`, its fastest axis is `inner`."""
    strides = layout.dense_strides(shape, 1, (0, 1, 2, 3) if channels else (0, 3, 1, 2))
    return Planes(builder.scratch(prod(shape) * itemsize), 0, shape, Dims4(*strides), itemsize)


def grid(shape: Dims4, wide: bool) -> Grid:
    return Grid(*(divisor(length, wide) for length in shape[1:]))


def largest_index(
    operands: PlaneOperands, windows: Sequence[Window], weights: Sequence[int] = (0, 0)
) -> int:
    """A bound on the offsets, coordinates and indices that a kernel computes."""
    coordinates = (
        abs(w.before) + max(w.length + w.after, w.reach) + w.dilation + w.stride for w in windows
    )
    indices = max(w.length * weight for w, weight in zip(windows, weights, strict=True))
    return max(operands.x.largest_index, operands.outputs[0].largest_index, indices, *coordinates)
