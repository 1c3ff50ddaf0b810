"""The Sobel derivatives."""

from acl_ops._backends.array_api.space import Array, Space, working_float
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.task import Task


def sobel(space: Space, task: Task[Sobel], x: Array) -> list[Array]:
    op, result = task.op, task.outputs[0].dtype
    work = "int16" if result == "int16" else working_float(result)
    # A bfloat16 border is rounded like the image's own cells.
    x = space.cast(x, "bfloat16" if result == "bfloat16" else work)
    for axis, window in zip(op.axes, task.windows, strict=True):
        if (cval := op.border.value) is not None:
            x = space.pad(x, axis, 1, 1, cval if result == "int16" else float(cval))
        elif op.border.mode != "valid":
            x = space.pad_with_edges(x, axis, window.length, 1, int(op.border.mode == "mirror"))
    x = space.cast(x, work)

    def taps(x: Array, number: int, *offsets: int) -> list[Array]:
        return [space.cells(x, op.axes[number], at, task.windows[number].outputs) for at in offsets]

    def derivative(number: int) -> Array:
        before, after = taps(x, number, 0, 2)
        first, middle, last = taps(after - before, 1 - number, 0, 1, 2)
        return (first + last) + 2 * middle

    return [derivative(1), derivative(0)]
