"""Memory order and overlap of strided arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.tasks import Task


def broadcast_strides(shape: Sequence[int], strides: Sequence[int], ndim: int) -> tuple[int, ...]:
    """An array's strides in `ndim` dimensions, 0 along every axis that it would repeat."""
    own = (stride if length > 1 else 0 for length, stride in zip(shape, strides, strict=True))
    return (0,) * (ndim - len(shape)) + tuple(own)


def memory_order(*strides: Sequence[int]) -> list[int]:
    """Axes from slowest to fastest, as NumPy's `order="K"` has them for these broadcast strides.

    An array has no say about an axis of stride 0, and C order wins where arrays disagree.
    """
    order: list[int] = []
    for axis in reversed(range(len(strides[0]))):
        place = 0
        for position, other in enumerate(order):
            votes = [abs(s[axis]) < abs(s[other]) for s in strides if s[axis] and s[other]]
            if not all(votes):
                break
            if votes:
                place = position + 1
        order.insert(place, axis)
    return order


def dense_strides(shape: Sequence[int], itemsize: int, order: Sequence[int]) -> tuple[int, ...]:
    """The strides of a gapless array whose axes lie in `order`, slowest first."""
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def result_order(task: Task, inputs: Sequence[NDArray[Any]]) -> list[int]:
    """The memory order of new results, which follows that of the host inputs."""
    ndim = len(task.outputs[0].shape)
    return memory_order(*(broadcast_strides(x.shape, x.strides, ndim) for x in inputs))


def empty_results(task: Task, inputs: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
    """Allocate a task's results on the host."""
    if all(x.flags.c_contiguous for x in inputs):
        return tuple(np.empty(*result) for result in task.outputs)
    order = result_order(task, inputs)
    return tuple(
        np.ndarray(shape, dtype, strides=dense_strides(shape, dtypes.ITEMSIZE[dtype], order))
        for shape, dtype in task.outputs
    )


def is_nested(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    """Whether each axis steps past all faster ones, which rules out self-overlap."""
    extent = itemsize
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < extent:
            return 0 in shape
        extent += stride * (length - 1)
    return True


def may_overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """Whether two host arrays share a byte; True where the exact answer would take long."""
    return np.may_share_memory(a, b, max_work=10_000)  # type: ignore[arg-type]


def overlaps_itself(x: NDArray[Any]) -> bool:
    """Whether two elements of a host array share a byte."""
    if x.flags.forc or is_nested(x.shape, x.strides, x.itemsize):
        return False
    return may_overlap(x[:1], x[1:]) or overlaps_itself(x[0, ...])
