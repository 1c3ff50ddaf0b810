"""The Sobel derivatives."""

from acl_ops._backends.array_api.space import Array, Space, cells, working_float
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.task import Task


def sobel(space: Space, task: Task[Sobel], x: Array) -> list[Array]:
    shape, result = task.outputs[0]
    work = "int16" if result == "int16" else working_float(result)
    # A bfloat16 border is rounded like the image's own cells.
    x = space.cast(x, "bfloat16" if result == "bfloat16" else work)
    for axis in task.op.axes:
        x = _bordered(space, task, x, axis)
    x = space.cast(x, work)

    def derivative(axis: int, across: int) -> Array:
        difference = cells(x, axis, 2, shape[axis]) - cells(x, axis, 0, shape[axis])
        first, middle, last = (cells(difference, across, at, shape[across]) for at in range(3))
        return (first + last) + 2 * middle

    row_axis, column_axis = task.op.axes
    return [derivative(column_axis, row_axis), derivative(row_axis, column_axis)]


def _bordered(space: Space, task: Task[Sobel], x: Array, axis: int) -> Array:
    if task.op.border.mode == "valid":
        return x
    if task.op.border.value is not None:
        cval = (
            task.op.border.value
            if task.outputs[0].dtype == "int16"
            else float(task.op.border.value)
        )
        return space.pad(x, axis, 1, 1, cval)
    last = task.inputs[0].shape[axis] - 1
    inset = min(last, 1) if task.op.border.mode == "mirror" else 0
    return space.xp.concat(
        [cells(x, axis, inset, 1), x, cells(x, axis, last - inset, 1)], axis=axis
    )
