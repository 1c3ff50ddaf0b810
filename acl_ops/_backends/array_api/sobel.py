"""The Sobel derivatives."""

import math

from acl_ops._backends.array_api import borders
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.sample import missing_cells
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.task import Task


def sobel(space: Space, task: Task[Sobel], x: Array) -> list[Array]:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    order = Order(space, source)
    if op.border.mode != "valid":
        cval = op.border.value
        border = op.border._replace(value=None if cval is None else order.enter_number(cval))
        x = order.leave(borders.pad(space, order.enter(x), op.axes, task.windows, border))
    cells = space.cast(x, "int16" if result == "int16" else dtypes.working_float(result))
    if not op.has_missing_cells:
        return _derivatives(space, task, cells)
    lost = missing_cells(order, x, op.holes.nodata, op.omit_nan)
    derivatives = _derivatives(space, task, space.put(lost, 0, cells))
    for number in 0, 1:
        first, middle, last = _taps(space, task, lost, number, 0, 1, 2)
        lost = first | middle | last
    return [space.put(lost, math.nan, each) for each in derivatives]


def _derivatives(space: Space, task: Task[Sobel], x: Array) -> list[Array]:
    """Of an input with its border."""
    inner = Sobel(axes=task.op.axes, border=Border("valid"))
    if space.shortcut and not task.op.is_basic and (results := space.shortcut(inner, x)):
        return list(results)

    def derivative(number: int) -> Array:
        before, after = _taps(space, task, x, number, 0, 2)
        first, middle, last = _taps(space, task, after - before, 1 - number, 0, 1, 2)
        return (first + last) + 2 * middle

    return [derivative(1), derivative(0)]


def _taps(space: Space, task: Task[Sobel], x: Array, number: int, *offsets: int) -> list[Array]:
    axis, outputs = task.op.axes[number], task.windows[number].outputs
    return [space.cells(x, axis, at, outputs) for at in offsets]
