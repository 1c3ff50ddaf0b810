"""Whether arrays share memory, on any device."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.layout import Layout, byte_range
from acl_ops._core.operand import Operand
from acl_ops._core.task import Task

#: NumPy settles usual layouts in far fewer steps. Beyond these, arrays count as overlapping.
_MOST_STEPS = 10_000


class Placed(NamedTuple):
    """An array at an address, with strides in bytes."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    def as_numpy(self, dtype: Any = None) -> NDArray[Any]:
        """A view that does not keep the memory alive, and must not be read if on a device."""
        return np.asarray(_Interface(self)).view(dtype or f"V{self.itemsize}")


class _Interface:
    def __init__(self, x: Placed) -> None:
        self.__array_interface__ = {
            "version": 3,
            # NumPy refuses the null pointer, which an empty array may have.
            "data": (x.address or x.itemsize, False),
            "shape": x.shape,
            "strides": x.strides,
            "typestr": f"|V{x.itemsize}",
        }


def placed(x: NDArray[Any]) -> Placed:
    return Placed(x.ctypes.data, x.shape, x.strides, x.itemsize)


def all_placed(
    addresses: Sequence[int], operands: Sequence[Operand], layouts: Sequence[Layout]
) -> list[Placed]:
    triples = zip(addresses, operands, layouts, strict=True)
    return [Placed(at, x.shape, each.strides, x.itemsize) for at, x, each in triples]


def check_separate(outs: Sequence[Placed]) -> None:
    """Refuse outs in which two elements share a byte."""
    for out in outs:
        if _overlaps_itself(out):
            raise ValueError(
                f"out overlaps itself (shape {out.shape}, strides {out.strides}); "
                "pass an array whose elements each have their own memory"
            )
    if any(_overlap(a, b) for a, b in combinations(outs, 2)):
        raise ValueError("two arrays of out overlap; pass separate arrays")


def clobbers(task: Task[Any], inputs: Sequence[Placed], outs: Sequence[Placed]) -> bool:
    """Whether writing `outs` could change input that has yet to be read."""
    is_pointwise = not task.windows
    return any(not (is_pointwise and x == out) and _overlap(x, out) for x in inputs for out in outs)


def _overlap(a: Placed, b: Placed) -> bool:
    (a_low, a_high), (b_low, b_high) = (byte_range(*x[1:]) for x in (a, b))
    return a_low - b_high < b.address - a.address < a_high - b_low and np.may_share_memory(
        a.as_numpy(),
        b.as_numpy(),
        max_work=_MOST_STEPS,  # type: ignore[arg-type]
    )


def _overlaps_itself(x: Placed) -> bool:
    if _is_nested(x):
        return False
    first = x._replace(shape=x.shape[1:], strides=x.strides[1:])
    rest = x._replace(address=x.address + x.strides[0], shape=(x.shape[0] - 1, *x.shape[1:]))
    return _overlap(first, rest) or _overlaps_itself(first)


def _is_nested(x: Placed) -> bool:
    """Whether each axis steps past all faster ones, which rules out overlap."""
    extent = x.itemsize
    for stride, length in sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if length > 1 and stride < extent:
            return 0 in x.shape
        extent += stride * (length - 1)
    return True
