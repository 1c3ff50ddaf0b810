"""An array described without its data."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, Self, SupportsIndex

import numpy as np

from acl_ops._core import dtypes


class _Fields(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any


class Spec(_Fields):
    """The shape and dtype of an array, for planning with no data at hand.

    Parameters
    ----------
    shape : int or sequence of int
        The length of each axis.
    dtype : dtype
        A dtype of any array library, or its name. It is kept as a NumPy dtype,
        except bfloat16, which NumPy lacks and which is kept as that name.
    """

    __slots__ = ()
    __module__ = "acl_ops"

    def __new__(cls, shape: SupportsIndex | Iterable[SupportsIndex], dtype: Any) -> Self:
        try:
            lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        except TypeError:
            raise TypeError(f"shape must be a sequence of integers, got {shape!r}") from None
        if any(length < 0 for length in lengths):
            raise ValueError(f"shape must have lengths of 0 or more, got {shape!r}")
        try:
            name = dtypes.name_of(dtype)
        except TypeError:
            raise TypeError(f"dtype must be a dtype such as 'float32', got {dtype!r}") from None
        if name == "bfloat16":
            return super().__new__(cls, lengths, name)
        return super().__new__(cls, lengths, np.dtype(name if name in dtypes.ITEMSIZE else dtype))
