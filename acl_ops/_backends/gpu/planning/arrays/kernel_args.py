"""What every window kernel is told of its arrays and windows: see kernels/common/volumes.h."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu.launches import Divisor, divisor, is_wide
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.volumes import Dims5, VolumeOperands, WindowAxis


class KernelWindow(NamedTuple):
    """A `Window` for a kernel."""

    length: int
    outputs: int
    size: int
    stride: int
    dilation: Divisor
    before: int
    #: The range of the input's cells, with the padding if that has values or counts in a divisor.
    counted_from: int
    counted_to: int
    #: What one step along the axis adds to a returned index.
    weight: int


class KernelAxis(NamedTuple):
    """A `WindowAxis` for a kernel."""

    window: KernelWindow
    #: After how many cells a border that copies repeats itself.
    period: Divisor
    memory_rank: int


class KernelArgs(NamedTuple):
    """The parameters that all window kernels have in common."""

    #: The range of items that the launch takes. An item is a result, or a run of results.
    first_item: int
    items: int
    #: The results in a run along the middle axis.
    run: int
    #: The number of items along each window axis, from the fastest to the slowest, and along
    #: `inner`.
    lengths: list[Divisor]
    inner: Divisor
    channels: bool
    axes: list[KernelAxis]
    #: The strides of the input, the result and their masks.
    x: Dims5
    x_mask: Dims5
    y: Dims5
    y_mask: Dims5
    rule: CellRule

    def batches(self, most: int) -> Iterator["KernelArgs"]:
        """Split the work into launches of at most so many items."""
        for first in range(0, self.items, most):
            yield self._replace(first_item=first, items=min(most, self.items - first))


class PlainParameters(NamedTuple):
    """The parameters of a kernel that needs no others."""

    args: KernelArgs


def needs_wide(operands: VolumeOperands, rule: CellRule, *others: int) -> bool:
    """Whether an offset, coordinate or count can outgrow 32 bits, in any pass over these arrays."""
    lengths = (max(len(w.extent(rule.pads)), w.length, w.outputs) for w in operands.windows)
    coordinates = (
        abs(w.before) + max(w.length * (1 + rule.copies) + w.after, w.reach) + w.dilation + w.stride
        for w in operands.windows
    )
    extents = (volume.extent for volume in (*operands.x, *operands.y) if volume)
    indices = (axis.window.length * axis.weight for axis in operands.axes)
    elements = operands.outer * operands.inner * prod(lengths)
    return is_wide(max(elements, *coordinates, *extents, *indices, *others))


def args_of(
    operands: VolumeOperands,
    rule: CellRule,
    wide: bool,
    run: int = 1,
    lengths: Sequence[int] | None = None,
    width: int = 1,
) -> KernelArgs:
    """The arguments of a launch that makes all the results.

    An item is `run` results along the middle axis, times `width` along the last axis. `lengths`
    are those of the array that is written, if it does not have one element for each window.
    """
    items = [*(lengths or (window.outputs for window in operands.windows))]
    items[2] //= width
    run = min(run, items[1])
    items[1] = -(-items[1] // run)
    by_rank = sorted(range(3), key=lambda k: operands.axes[k].memory_rank)
    most_cells = prod(window.most_taps(rule.pads) for window in operands.windows)
    return KernelArgs(
        first_item=0,
        items=operands.outer * operands.inner * prod(items),
        run=run,
        lengths=[divisor(items[k], wide) for k in by_rank],
        inner=divisor(operands.inner, wide),
        channels=operands.channels,
        axes=[_kernel_axis(axis, rule, wide) for axis in operands.axes],
        x=operands.x.values.strides,
        x_mask=(operands.x.mask or operands.x.values).strides,
        y=operands.y.values.strides,
        y_mask=(operands.y.mask or operands.y.values).strides,
        rule=rule._replace(
            least_count=min(rule.least_count, most_cells + 1), ddof=min(rule.ddof, most_cells)
        ),
    )


def _kernel_axis(axis: WindowAxis, rule: CellRule, wide: bool) -> KernelAxis:
    length, outputs, size, stride, dilation, before, *_ = axis.window
    counted = axis.window.extent(rule.pads or rule.counts_padding)
    geometry = length, outputs, size, stride, divisor(dilation, wide), before
    window = KernelWindow(*geometry, counted.start, counted.stop, axis.weight)
    return KernelAxis(window, divisor(rule.period(length), wide), axis.memory_rank)
