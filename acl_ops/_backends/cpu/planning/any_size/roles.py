"""Which axis of an array is which of a tile's, and which lengths one job then serves.

No array suits two different assignments, so its job does not depend on those that came before.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_ops._backends import matching
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._backends.cpu.records.structs import WINDOW_AXES
from acl_ops._core import dtypes, layout
from acl_ops._core.layout import Layout
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task

#: Stands for an axis of the tile that the array lacks.
NO_AXIS = -1
#: From grey to RGBA, as channels or as planes. More planes are a batch, which tuned jobs take
#: several at a time.
_MOST_COLOURS = 4
#: No array that is small has a longer axis.
_LONGEST = 1 << 30
#: A small array has so few series of this length that they would not fill an image's tile.
_LONG_SERIES = 512


class AxisRoles(NamedTuple):
    #: The array's axes from slowest to fastest.
    order: list[int]
    #: Those that are the tile's planes, rows, columns and channels.
    box_axes: list[int]
    #: The axis that repeats the tiles for each colour, if there is one.
    outer_axes: list[int]
    #: The lengths that each axis may have.
    length_ranges: list[range]
    #: For each of the Op's axes, the longest of those if its window is global, and else 0.
    global_lengths: list[int]
    #: Whether a tile is part of one row.
    is_line: bool

    @property
    def channels(self) -> int:
        axis = self.box_axes[-1]
        return 1 if axis == NO_AXIS else self.length_ranges[axis].start

    def packed(self, number: int, dtype: str) -> Array:
        """A packed array, with the strides of a tile's four axes. Only a row's are known yet."""
        size = dtypes.ITEMSIZE[dtype]
        return Array(number, dtype, (0, 0, self.channels * size, size), native=True)

    def array(self, number: int, x: Operand, lying: Layout) -> Array:
        """The same for one of the job's own arrays, whose rows lie as they do in this example."""
        packed = self.packed(number, x.dtype)
        within = [
            stride if axis == NO_AXIS or x.shape[axis] == 1 else lying.strides[axis]
            for axis, stride in zip(self.box_axes[2:], packed.strides[2:], strict=True)
        ]
        return packed._replace(strides=(0, 0, *within), native=not lying.byte_swapped)


def is_image_box_filter(task: Task[Any]) -> bool:
    """Whether it is a box filter along two axes, whose result has the input's shape."""
    keeps_shape = all(window.outputs == window.length for window in task.windows)
    return len(task.windows) == 2 and keeps_shape and matching.is_box_filter(task.op)


def roles_of(task: Task[Any], strides: Sequence[int]) -> AxisRoles | None:
    """The roles for a first input with these strides, or None if it is no single image."""
    op, shape = task.op, task.inputs[0].shape
    order = layout.memory_order(layout.broadcast_strides(shape, strides, len(shape)))
    long = [axis for axis in order if shape[axis] > 1]
    if not long or not {*op.axes} <= {*long}:
        return None
    ranges = [range(length, length + 1) for length in shape]
    has_channels = long[-1] not in op.axes and shape[long[-1]] <= _MOST_COLOURS
    channel = long.pop() if has_channels else NO_AXIS
    # With windows along fewer than two axes, the fastest others fill the tile's rows and columns.
    others = [axis for axis in long if axis not in op.axes]
    outer = others[: max(len(others) - max(2 - len(op.axes), 0), 0)]
    tiled = [axis for axis in long if axis not in outer]
    if (
        not tiled
        or tiled[-1] != long[-1]
        or outer[1:]
        or any(shape[a] > _MOST_COLOURS for a in outer)
    ):
        return None
    for axis in outer:
        ranges[axis] = range(2, _MOST_COLOURS + 1)
    for axis in tiled:
        could_be_channels = axis == tiled[-1] and axis not in op.axes and not has_channels
        ranges[axis] = range(_MOST_COLOURS + 1 if could_be_channels else 2, _LONGEST)
    is_line = len(tiled) == 1
    if not is_line and op.axes == (tiled[-1],):
        is_line = shape[tiled[-1]] >= _LONG_SERIES
        ranges[tiled[-1]] = range(_LONG_SERIES, _LONGEST) if is_line else range(2, _LONG_SERIES)
    global_lengths = [0] * len(op.axes)
    for number, axis in enumerate(op.axes):
        if isinstance(op, Pool) and op.sliding[number].size is None:
            global_lengths[number] = longest = 1 << (shape[axis] - 1).bit_length()
            ranges[axis] = range(longest // 2 + 1, longest + 1)
    if is_image_box_filter(task):
        # The kernel's buffers are planned for the widest.
        widest = 1 << shape[tiled[-1]].bit_length()
        ranges[tiled[-1]] = range(widest // 2, widest)
    box_axes = [*[NO_AXIS] * (WINDOW_AXES - len(tiled)), *tiled, channel]
    return AxisRoles(order, box_axes, outer, ranges, global_lengths, is_line)
