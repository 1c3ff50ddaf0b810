"""Arrays as shapes and dtype names, and the arithmetic of shapes."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeAlias, TypeVar

from acl_ops._core import dtypes

Shape: TypeAlias = tuple[int, ...]
_Item = TypeVar("_Item")


class Operand(NamedTuple):
    """An input or a result."""

    shape: Shape
    dtype: str

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def itemsize(self) -> int:
        return dtypes.ITEMSIZE[self.dtype]

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize


def replaced(
    items: Sequence[_Item], axes: Sequence[int], new: Sequence[_Item]
) -> tuple[_Item, ...]:
    """One item for each axis, with new ones for the given axes."""
    changed = list(items)
    for axis, item in zip(axes, new, strict=True):
        changed[axis] = item
    return tuple(changed)


def broadcast_shape(names: Sequence[str], shapes: Sequence[Shape]) -> Shape:
    # np.broadcast_shapes stops at 32 of NumPy's 64 dimensions.
    if shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    ndim = max(map(len, shapes))
    padded = ((1,) * (ndim - len(shape)) + shape for shape in shapes)
    lengths = [set(along) - {1} for along in zip(*padded, strict=True)]
    if any(len(along) > 1 for along in lengths):
        raise ValueError(
            f"{' and '.join(names)} have shapes {' and '.join(map(str, shapes))}, which do not "
            "broadcast; from the last axis on, lengths must be equal or 1"
        )
    return tuple(min(along, default=1) for along in lengths)
