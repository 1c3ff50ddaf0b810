"""Reads an option that is an array, such as a footprint or weights."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._ops import checks
from acl_ops._runtime.kind import is_on_host, library_of, type_name


def read(
    name: str, value: Any, wanted: str, check_size: Callable[[tuple[int, ...]], None]
) -> NDArray[Any]:
    """The option as a NumPy array. Its size is checked before any memory is spent on it."""
    if hasattr(value, "__dlpack_device__") and not is_on_host(value):
        raise TypeError(f"{name} must be in host memory, got a {type_name(value)} on a device")
    check_size(_apparent_shape(value))
    try:
        # NumPy's view of a tensor would stop it from ever growing.
        cells = np.asarray(value.tolist() if library_of(type(value)) == "torch" else value)
    except (TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise ValueError(f"{name} must be {wanted}: {error!r}") from None
    check_size(cells.shape)
    return cells


def _apparent_shape(value: Any) -> tuple[int, ...]:
    """The shape of an array, or of nested sequences by their first items, without converting it."""
    shape: list[int] = []
    while isinstance(value, Sequence) and checks.is_sequence(value) and len(shape) <= 3:
        try:
            shape.append(len(value))
        except OverflowError:
            shape.append(sys.maxsize)
        value = next(iter(value), None)
    return *shape, *getattr(value, "shape", ())
