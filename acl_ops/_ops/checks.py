"""Validation that several operators share. Each error names the argument and what would work."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border
from acl_ops._runtime.operators import Request

OPTION_LIMIT = 2**31
_BORDERS = ("replicate", "constant", "mirror", "valid")
_LARGEST = {"float16": 65504.0, "bfloat16": 3.3895313892515355e38, "float32": 3.4028235e38}


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return allowed[allowed.index(value)]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def integer(name: str, value: Any, least: int, limit: int = OPTION_LIMIT) -> int:
    try:
        number = int(operator.index(value))
    except TypeError:
        raise TypeError(f"{name} takes integers, got {value!r}") from None
    if not least <= number < limit:
        raise ValueError(f"{name} must be from {least} to {limit - 1}, got {number}")
    return number


def is_sequence(value: Any) -> bool:
    if isinstance(value, Sequence):
        return not isinstance(value, str | bytes)
    return getattr(value, "ndim", 0) > 0


def pair(name: str, value: Any, wanted: str = "an integer or a pair") -> tuple[Any, Any]:
    """The two items of a sequence, or any other value twice."""
    if not is_sequence(value):
        return value, value
    # Arrays need have no `len`, and a labelled one's `[0]` need not be its first item.
    if (len(value) if isinstance(value, Sequence) else value.shape[0]) != 2:
        raise ValueError(f"{name} must be {wanted}, got {value!r}")
    first, second = value if getattr(value, "ndim", 1) == 1 else (value[0, ...], value[1, ...])
    return first, second


def integer_pair(name: str, value: Any, least: int) -> tuple[int, int]:
    first, second = pair(name, value)
    return integer(name, first, least), integer(name, second, least)


def image_axes(request: Request, axes: Any) -> tuple[int, int]:
    """Check the image of a window operator, and return its (row, column) axes."""
    (x,) = request.inputs
    dtypes.require("x", x.dtype)
    ndim = len(x.shape)
    if ndim < 2:
        raise ValueError(
            f"x must have 2 or more dimensions, got shape {x.shape}; a single row is x[None, :]"
        )
    if axes is None:
        if ndim > 2 and 1 <= x.shape[-1] <= 4 and min(x.shape[-3:-1]) >= 16:
            request.warning = (
                f"x has shape {x.shape}, which looks channels-last, but its last two axes are "
                "taken as rows and columns. Pass axes=(-3, -2) for channels-last data, or "
                "axes=(-2, -1) to keep this and silence the warning."
            )
        return ndim - 2, ndim - 1
    wanted = "a pair (row axis, column axis)"
    if not is_sequence(axes):
        raise TypeError(f"axes must be {wanted}, got {axes!r}")
    rows, columns = (integer("axes", a, -ndim, ndim) % ndim for a in pair("axes", axes, wanted))
    if rows == columns:
        raise ValueError(f"axes must be two different axes, got {axes!r}")
    return rows, columns


def border(value: Any, cval: Any, dtype: str) -> Border:
    name = choice("border", value, _BORDERS)
    if name == "constant":
        return Border(name, _constant(cval, dtype))
    if cval is not None:
        raise ValueError(f"cval={cval!r} needs border='constant', got border={name!r}")
    return Border(name)


def _constant(cval: Any, dtype: str) -> float:
    if cval is None:
        raise ValueError("border='constant' needs a cval, such as cval=0; got cval=None")
    number = cval
    if getattr(cval, "shape", None) == ():
        number = (cval if hasattr(cval, "item") else np.asarray(cval)).item()
    if not isinstance(number, int | float):
        raise TypeError(f"cval must be a real number, got {cval!r}")
    if dtype not in dtypes.FLOATS:
        least, greatest = dtypes.integer_range(dtype)
        if not least <= number <= greatest or number != int(number):
            raise ValueError(
                f"cval must be a whole number from {least} to {greatest} for {dtype}, got {cval!r}"
            )
        return int(number)
    largest = _LARGEST.get(dtype, float(np.finfo(np.float64).max))
    if largest < abs(number) != math.inf:
        raise ValueError(f"cval must be infinite or within ±{largest} for {dtype}, got {cval!r}")
    return dtypes.nearest(float(number), dtype)
