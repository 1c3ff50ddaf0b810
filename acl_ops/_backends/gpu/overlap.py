"""Whether results may be written straight to arrays on a device."""

from collections.abc import Sequence
from typing import NamedTuple

from acl_ops._backends.gpu.views import byte_range
from acl_ops._core.tasks import Elementwise, Task


class Placed(NamedTuple):
    """A non-empty array at an address, with strides in bytes."""

    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    itemsize: int


def clobbers(task: Task, inputs: Sequence[Placed], outs: Sequence[Placed]) -> bool:
    """Whether writing `outs` could change input that has yet to be read."""
    return any(
        _ranges_meet(x, out) and not (x == out and isinstance(task, Elementwise))
        for x in inputs
        for out in outs
    )


def _ranges_meet(a: Placed, b: Placed) -> bool:
    a_low, a_high = byte_range(a.shape, a.strides, a.itemsize)
    b_low, b_high = byte_range(b.shape, b.strides, b.itemsize)
    return a_low - b_high < b.address - a.address < a_high - b_low
