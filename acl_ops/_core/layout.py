"""How strided arrays lie in memory."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.operand import Operand
from acl_ops._core.task import Task


class Layout(NamedTuple):
    """How an operand lies, besides its shape and dtype. Strides count bytes."""

    strides: tuple[int, ...]
    #: On a GPU, the first element's address modulo the widest load.
    misalignment: int = 0
    byte_swapped: bool = False


def layout_of(x: NDArray[Any]) -> Layout:
    return Layout(x.strides, byte_swapped=not x.dtype.isnative)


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


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes a transposition into `order`."""
    return tuple(map(order.index, range(len(order))))


def dense_strides(shape: Sequence[int], itemsize: int, order: Sequence[int]) -> tuple[int, ...]:
    """The strides of a gapless array whose axes lie in `order`, slowest first."""
    strides = [0] * len(shape)
    for axis in reversed(order):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def dense_layouts(operands: Iterable[Operand], order: Sequence[int] | None = None) -> list[Layout]:
    """The layouts of new arrays, in C order unless another is given."""
    return [
        Layout(dense_strides(x.shape, x.itemsize, order or range(len(x.shape)))) for x in operands
    ]


def result_order(task: Task[Any], input_strides: Iterable[Sequence[int]]) -> list[int]:
    """The memory order of new results."""
    if task.op.order:
        return list(task.op.order)
    ndim = len(task.outputs[0].shape)
    pairs = zip(task.inputs, input_strides, strict=True)
    return memory_order(*(broadcast_strides(x.shape, strides, ndim) for x, strides in pairs))


def with_results(task: Task[Any], layouts: Sequence[Layout]) -> list[Layout]:
    """The layouts of all operands, those of new results if only the inputs' are given."""
    if len(layouts) > len(task.inputs):
        return list(layouts)
    order = result_order(task, (each.strides for each in layouts))
    return [*layouts, *dense_layouts(task.outputs, order)]


def empty_results(task: Task[Any], layouts: Sequence[Layout]) -> tuple[NDArray[Any], ...]:
    """Allocate a task's results on the host, with `layouts` as `with_results` takes them."""
    pairs = zip(task.outputs, with_results(task, layouts)[len(task.inputs) :], strict=True)
    return tuple(
        np.ndarray(y.shape, dtypes.for_numpy(y.dtype), strides=each.strides) for y, each in pairs
    )


def byte_range(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """Where an array's bytes begin and end, counted from its first element."""
    low, high = 0, itemsize
    for length, stride in zip(shape, strides, strict=True):
        if not length:
            return 0, 0
        if stride < 0:
            low += (length - 1) * stride
        else:
            high += (length - 1) * stride
    return low, high
