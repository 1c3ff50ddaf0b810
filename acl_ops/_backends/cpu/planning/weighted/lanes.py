"""What the planners of weighted sums share: the axes that kernels see, and their last rounding."""

from collections.abc import Sequence
from math import prod
from typing import Any

from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._backends.cpu.records.constants import Kernel
from acl_ops._core import dtypes, layout
from acl_ops._core.geometry import Window
from acl_ops._core.task import Task

#: Fewer elements than this are the channels of a pixel. More fill a few vectors, as a row.
_LEAST_ROW = 64


def with_two_long_axes(task: Task[Any], source: Array) -> Task[Any]:
    """Put an axis of the array in place of the one of length 1 that a line's task was given.

    Windows along a slow axis then go down rows, and a batch of lines is the rows of an image.
    """
    shape, axes = task.inputs[0].shape, task.op.axes
    is_line = len(axes) == 2 and task.windows[0] == Window(1, 1)
    if not is_line or shape[axes[1]] == 1:
        return task
    order = [axis for axis in layout.memory_order(source.strides) if shape[axis] > 1]
    slower, faster = order[: order.index(axes[1])], order[order.index(axes[1]) + 1 :]
    are_channels = len(faster) < 2 and prod(shape[axis] for axis in faster) < _LEAST_ROW
    partners: Sequence[int] = slower[-1:] if are_channels else faster[:1]
    if not partners:
        return task
    whole = Window(shape[partners[0]], shape[partners[0]])
    return task._replace(
        op=task.op.but(axes=(*partners, axes[1])), windows=(whole, task.windows[1])
    )


def rounding(lane: str, dtype: str) -> Kernel:
    """The row kernel that stores sums or copies in a dtype."""
    if dtype == "bool":
        return ports.conversion("bool", "uint8")  # Any other true byte becomes 1.
    lacks_conversion = dtype in dtypes.INTEGERS or (
        lane == "float64" and dtype in dtypes.SHORT_FLOATS
    )
    if lacks_conversion and lane != dtype:
        return ports.kernel("rounding", f"round {lane} {dtype}")
    return ports.conversion(lane, dtype)
