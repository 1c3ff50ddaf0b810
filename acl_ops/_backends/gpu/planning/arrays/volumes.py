"""Any array as (outer, three axes with windows, inner), the form that window kernels know."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.launches import Builder, Start
from acl_ops._backends.gpu.views import View
from acl_ops._core import layout
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.op import Summary
from acl_ops._core.pipeline.adjoints import Adjoint, ChoiceAdjoint
from acl_ops._core.planes import Extent, arrange
from acl_ops._core.task import Task


class Dims5(NamedTuple):
    """A number for each of the five axes: here a stride in elements, in kernels also a position."""

    outer: int
    cells: list[int]
    inner: int


class Volume(NamedTuple):
    """One array along the five axes."""

    start: Start
    strides: Dims5
    #: How many elements lie from its lowest address to its highest.
    extent: int
    itemsize: int
    misalignment: int = 0

    def has_packs(self, cells: int, of_channels: bool = False) -> bool:
        """Whether each line along the last axis, or `inner`, is gapless and aligned to `cells`."""
        others = [self.strides.outer, *self.strides.cells, self.strides.inner]
        return (
            others.pop(-1 if of_channels else -2) == 1
            and (self.misalignment + self.start.offset) % (cells * self.itemsize) == 0
            and not any(stride % cells for stride in others)
        )

    def reordered(self, order: Sequence[int]) -> "Volume":
        cells = [self.strides.cells[k] for k in order]
        return self._replace(strides=self.strides._replace(cells=cells))


class MaskedVolume(NamedTuple):
    """An array, and the mask of its missing cells if it has one."""

    values: Volume
    mask: Volume | None = None

    def reordered(self, order: Sequence[int]) -> "MaskedVolume":
        return MaskedVolume(self.values.reordered(order), self.mask and self.mask.reordered(order))


class WindowAxis(NamedTuple):
    """One of the three axes that have windows."""

    window: Window
    #: Its position among the Op's axes; None for an axis of length 1 that only makes up the three.
    number: int | None
    #: 0 for the fastest in memory, 2 for the slowest.
    memory_rank: int
    #: What a step along it adds to a returned index.
    weight: int


class VolumeOperands(NamedTuple):
    """An operator's input and results as volumes.

    The `axes` go from the slowest to the fastest in memory, until they are `reordered`. For an
    adjoint these are the forward pass's operands, so it reads `y` and writes `x`.
    """

    #: The length of the outer axis, as `inner` is that of the inner one.
    outer: int
    axes: tuple[WindowAxis, ...]
    inner: int
    #: Whether `inner` is the fastest axis, rather than one more slow one.
    channels: bool
    x: MaskedVolume
    y: MaskedVolume
    #: Indices, or the results of further filters. They have the strides of `y`.
    extra_results: tuple[Volume, ...]

    @property
    def windows(self) -> list[Window]:
        return [axis.window for axis in self.axes]

    @property
    def numbers(self) -> tuple[int, ...]:
        """The position of each axis among the Op's axes, which is -1 for one that is unused."""
        return tuple(-1 if axis.number is None else axis.number for axis in self.axes)

    @property
    def outputs(self) -> list[Volume]:
        """All the results but a mask."""
        return [self.y.values, *self.extra_results]

    @property
    def results(self) -> int:
        return self.outer * self.inner * prod(window.outputs for window in self.windows)

    def is_fastest(self, k: int) -> bool:
        """Whether neighbouring threads are neighbours along axis `k`."""
        return self.axes[k].memory_rank == 0 and not self.channels

    def reordered(self, order: Sequence[int]) -> "VolumeOperands":
        return self._replace(
            axes=tuple(self.axes[k] for k in order),
            x=self.x.reordered(order),
            y=self.y.reordered(order),
            extra_results=tuple(volume.reordered(order) for volume in self.extra_results),
        )

    def in_order_of_op(self) -> "VolumeOperands":
        """The operands with their axes as the Op lists them, which is the order of indices."""
        return self.reordered(sorted(range(3), key=self.numbers.__getitem__))

    def backward(self) -> "VolumeOperands":
        """An adjoint's operands as its kernel has them: `x` is read, and `y` is written."""
        return self._replace(x=self.y, y=self.x, extra_results=())

    def with_windows(self, windows: Sequence[Window]) -> "VolumeOperands":
        pairs = zip(self.axes, windows, strict=True)
        return self._replace(axes=tuple(axis._replace(window=window) for axis, window in pairs))

    def cropped(self, k: int, outputs: range) -> "VolumeOperands":
        """The operands of only some outputs along axis `k`. There is one result, and no mask."""
        y, windows = self.y.values, self.windows
        before = windows[k].before - outputs.start * windows[k].stride
        windows[k] = windows[k]._replace(outputs=len(outputs), before=before)
        offset = y.start.offset + outputs.start * y.strides.cells[k] * y.itemsize
        y = y._replace(start=y.start._replace(offset=offset))
        return self._replace(y=MaskedVolume(y)).with_windows(windows)

    def with_ranks_exchanged(self, first: int, second: int) -> "VolumeOperands":
        """The same arrays, with two axes taking each other's turn in threads and in new scratch."""
        axes = [*self.axes]
        for k, other in (first, second), (second, first):
            axes[k] = axes[k]._replace(memory_rank=self.axes[other].memory_rank)
        return self._replace(axes=tuple(axes))

    def scratch(self, builder: Builder, lengths: Sequence[int], itemsize: int) -> Volume:
        """A gapless array with these lengths along the window axes, in the input's order."""
        shape = (self.outer, *lengths, self.inner)
        middle = sorted((1, 2, 3), key=lambda k: -self.axes[k - 1].memory_rank)
        order = (0, *middle, 4) if self.channels else (0, 4, *middle)
        outer, *cells, inner = layout.dense_strides(shape, 1, order)
        start = Start(builder.scratch(prod(shape) * itemsize), 0)
        return Volume(start, Dims5(outer, cells, inner), prod(shape), itemsize)


def ending_with(k: int) -> list[int]:
    """The order of the three axes that moves only axis `k`, to the end."""
    return sorted(range(3), key=k.__eq__)


def along_axes(taps: NDArray[Any], numbers: Sequence[int]) -> NDArray[Any]:
    """A footprint or weights with three dimensions, for the axes of `VolumeOperands.numbers`."""
    unused = [k for k, number in enumerate(numbers) if number < 0]
    return np.expand_dims(taps.transpose([n for n in numbers if n >= 0]), unused)


def axis_of_fewest_chords(cells: NDArray[np.bool_]) -> int:
    """The axis along which a footprint with three dimensions has the fewest runs of cells."""
    return min((2, 1, 0), key=lambda k: np.diff(cells, axis=k, prepend=False, append=False).sum())


def images_and_others(
    task: Task[Any], inputs: list[View], outputs: list[View]
) -> tuple[list[View], list[View]]:
    """The operands that windows lie on, then those that have an element for each window."""
    return (outputs, inputs) if isinstance(task.op, Adjoint) else (inputs, outputs)


def operands_of(task: Task[Any], inputs: list[View], outputs: list[View]) -> VolumeOperands:
    """See a task's staged operands as volumes."""
    operands = try_operands(task, inputs, outputs)
    assert operands is not None, "staging leaves arrays that can be seen as volumes"
    return operands


def try_operands(task: Task[Any], inputs: list[View], outputs: list[View]) -> VolumeOperands | None:
    """See a task's operands as volumes.

    Returns None if the other axes do not merge into two, or if the results, their mask aside, lie
    differently.
    """
    inputs, outputs = images_and_others(task, inputs, outputs)
    op, shape = task.op, inputs[0].shape
    is_masked = isinstance(op, Summary) and op.masked
    views = [*inputs, *outputs]
    steps = [view.steps(len(shape)) for view in views]
    results = steps[len(inputs) : len(views) - is_masked]
    # The values decide which axes merge: a mask may be broadcast.
    order = arrange(shape, [*steps, results[0]], op.axes)
    numbers, channels = [*map(op.axes.index, order.axes)], order.channels is not None
    batch = [order.channels, *order.batch] if order.channels else order.batch
    if len(batch) > 2 or any(each != results[0] for each in results):
        return None
    inner, outer = [*batch, *[Extent(1, (0,) * len(views))] * 2][:2]

    unused = 3 - len(numbers)
    has_indices = bool(op.index_results) or isinstance(op, ChoiceAdjoint)
    weights = index_weights(task.windows, outputs[1].dtype) if has_indices else [0] * len(numbers)
    axes = [WindowAxis(Window(1, 1), None, 2 - k, 0) for k in range(unused)]
    axes += (
        WindowAxis(task.windows[n], n, 2 - k, weights[n]) for k, n in enumerate(numbers, unused)
    )
    volumes = [
        Volume(
            Start(view.slot, view.offset),
            Dims5(
                outer.strides[i],
                [0] * unused + [steps[i][op.axes[n]] for n in numbers],
                inner.strides[i],
            ),
            view.extent,
            view.itemsize,
            view.misalignment,
        )
        for i, view in enumerate(views)
    ]
    x = MaskedVolume(*volumes[: len(inputs)])
    y = MaskedVolume(volumes[len(inputs)], volumes[-1] if is_masked else None)
    extra_results = tuple(volumes[len(inputs) + 1 : len(views) - is_masked])
    return VolumeOperands(outer.length, tuple(axes), inner.length, channels, x, y, extra_results)
