"""Splits windows that are dilated down the rows into phases, as only neighbours can share work.

Every so many rows of the result read the same residue of the input's rows. Among those rows alone,
the windows are not dilated.
"""

from collections.abc import Sequence
from math import gcd

from acl_ops._backends.cpu.planning.tiling.axis import sharing_levels
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._core.geometry import Window
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.planes import arrange
from acl_ops._core.task import Task

#: Each phase is planned by itself, in about 0.2 ms, so their number is bounded.
_MOST_PHASES = 256


def undilated(task: Task[Pool], arrays: Sequence[Array]) -> list[tuple[Task[Pool], list[Array]]]:
    """Tasks that together make the result, or none if that would not be quicker."""
    if task.op.indices or all(window.dilation == 1 for window in task.windows):
        return []
    axis = arrange(task.inputs[0].shape, [x.strides for x in arrays], task.op.axes).axes[0]
    number = task.op.axes.index(axis)
    whole = task.windows[number]
    count = whole.dilation // gcd(whole.stride, whole.dilation)
    if whole.dilation == 1 or count > _MOST_PHASES or not sharing_levels(_phase(whole, 0, count)):
        return []

    phases = []
    for first in range(min(count, whole.outputs)):
        window = _phase(whole, first, count)
        starts, steps = (whole.start(first) % whole.dilation, first), (whole.dilation, count)
        source, result = (
            Operand(replaced(x.shape, [axis], [length]), x.dtype)
            for x, length in zip(task.operands, window[:2], strict=True)
        )
        thinned = [
            x._replace(
                offset=x.offset + start * x.strides[axis],
                strides=replaced(x.strides, [axis], [step * x.strides[axis]]),
            )
            for x, start, step in zip(arrays, starts, steps, strict=True)
        ]
        windows = replaced(task.windows, [number], [window])
        phases.append((Task(task.op, (source,), (result,), windows), thinned))
    return phases


def _phase(whole: Window, first: int, count: int) -> Window:
    """The windows `first`, `first + count` and so on, among the cells that they can hold."""
    start, residue = divmod(whole.start(first), whole.dilation)
    length = len(range(residue, whole.length, whole.dilation))
    return Window(
        length,
        outputs=len(range(first, whole.outputs, count)),
        size=whole.size,
        stride=whole.stride * count // whole.dilation,
        before=-start,
        after=len(range(residue, whole.length + whole.after, whole.dilation)) - length,
    )
