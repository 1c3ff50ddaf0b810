"""Validation that several operators share. Each error names the argument and what would work."""

import math
import operator
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, border_of
from acl_ops._core.op import Holes
from acl_ops._core.statistics import SUM, Statistic
from acl_ops._runtime.operators import Request

_OPTION_LIMIT = 2**31
#: The borders that add cells, and all of them.
EXTENSIONS = ("replicate", "constant", "mirror", "reflect", "wrap")
BORDERS = (*EXTENSIONS, "valid")
#: What SciPy, NumPy and PyTorch call them.
_SYNONYMS = {
    "nearest": "replicate",
    "edge": "replicate",
    "symmetric": "reflect",
    "circular": "wrap",
}
_SEQUENCES = {1: "a sequence of one", 2: "a pair", 3: "three of them"}
_AXES = {1: "one axis", 2: "a pair (row axis, column axis)", 3: "three axes"}
#: The usual names of an image's rows and columns.
_PLANES = ({"y", "x"}, {"lat", "lon"}, {"latitude", "longitude"})


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return allowed[allowed.index(value)]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def integer(name: str, value: Any, least: int, limit: int = _OPTION_LIMIT) -> int:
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


def each(name: str, value: Any, count: int, wanted: str = "") -> list[Any]:
    """The items of a sequence of so many, or any other value as often."""
    if not is_sequence(value):
        return [value] * count
    # Arrays need have no `len`, and a labelled one's `[0]` need not be its first item.
    length = len([*islice(value, count + 1)]) if isinstance(value, Sequence) else value.shape[0]
    if length != count:
        wanted = wanted or f"an integer or {_SEQUENCES[count]}"
        raise ValueError(f"{name} must be {wanted}, got {value!r}")
    return list(value) if getattr(value, "ndim", 1) == 1 else [value[i, ...] for i in range(count)]


def integers(name: str, value: Any, count: int, least: int) -> tuple[int, ...]:
    return tuple(integer(name, item, least) for item in each(name, value, count))


def window_axes(request: Request, axes: Any, count: int = 2) -> tuple[int, ...]:
    """Check the input of a window operator, and return the axes that its windows lie along."""
    (x,) = request.inputs
    dtypes.require("x", x.dtype)
    ndim = len(x.shape)
    if ndim < count:
        advice = "a single row is x[None, :]" if count == 2 else "add one with x[None]"
        raise ValueError(f"x must have {count} or more dimensions, got shape {x.shape}; {advice}")
    if axes is None:
        if ndim > count == 2 and _looks_channels_last(x.shape, request.dims or ()):
            raise ValueError(
                f"axes=None is ambiguous for x of shape {x.shape}, which looks channels-last; "
                "pass axes=(-3, -2) if the last axis holds channels, or axes=(-2, -1) if it "
                "holds columns"
            )
        if ndim > count == 2:
            request.shape_tests.append(lambda shape: not _looks_channels_last(shape, ()))
        return tuple(range(ndim - count, ndim))
    if count > 1 and not is_sequence(axes):
        raise TypeError(f"axes must be {_AXES[count]}, got {axes!r}")
    given = each("axes", axes, count, _AXES[count])
    numbers = tuple(integer("axes", axis, -ndim, ndim) % ndim for axis in given)
    if len(set(numbers)) < count:
        how_many = "two" if count == 2 else "three"
        raise ValueError(f"axes must be {how_many} different axes, got {axes!r}")
    return numbers


def count_of_axes(request: Request, name: str, value: Any, axes: Any) -> int:
    """How many axes an option is for, which is one number or has one for each axis."""
    name, given = (name, value) if is_sequence(value) else ("axes", axes)
    if not is_sequence(given):
        return 1 if axes is not None or len(request.inputs[0].shape) < 2 else 2
    count = len([*islice(given, 4)]) if isinstance(given, Sequence) else int(given.shape[0])
    if count not in _AXES:
        raise ValueError(f"{name} must be for one to three axes, got {given!r}")
    return count


def _looks_channels_last(shape: Sequence[int], dims: Sequence[Hashable]) -> bool:
    """Judge by the names of the dimensions where they tell, and else by their lengths."""
    if set(dims[-2:]) in _PLANES:
        return False
    if set(dims[-3:-1]) in _PLANES and dims[-1] != "z":
        return True
    # From grey to RGBA, in an image no smaller than an icon.
    return 1 <= shape[-1] <= 4 and min(shape[-3:-1]) >= 16


def border_name(value: Any, allowed: Sequence[str | None] = BORDERS) -> str:
    """None is the mode "absent"."""
    if not (value is None or isinstance(value, str)) or value not in allowed:
        is_name = isinstance(value, str)
        hint = f", which is {_SYNONYMS[value]!r} here" if is_name and value in _SYNONYMS else ""
        raise (ValueError if is_name else TypeError)(
            f"border must be one of {', '.join(map(repr, allowed))}, got {value!r}{hint}"
        )
    return allowed[allowed.index(value)] or "absent"


def border(value: Any, cval: Any, dtype: str) -> Border:
    name = border_name(value)
    if name != "constant":
        check_no_cval(name, cval)
        return Border(name)
    if cval is None:
        raise ValueError("border='constant' needs a cval, such as cval=0; got cval=None")
    return Border(name, cell_value("cval", cval, dtype))


def borders(
    value: Any, cval: Any, dtype: str, count: int, allowed: Sequence[str | None] = BORDERS
) -> Border:
    """One border, or one for each of so many axes."""
    names = each("border", value, count, f"one border, or {_SEQUENCES[count]}")
    modes = tuple(border_name(name, allowed) for name in names)
    if "constant" not in modes:
        check_no_cval(value, cval)
    constant = border("constant", cval, dtype).value if "constant" in modes else None
    return border_of(modes, constant)


def check_no_cval(border: Any, cval: Any) -> None:
    if cval is not None:
        raise ValueError(f"cval={cval!r} needs border='constant', got border={border!r}")


def holes(nodata: Any, min_count: Any, keep_missing: Any, dtype: str) -> Holes:
    """For results that are like the input's cells."""
    keep = flag("keep_missing", keep_missing)
    if nodata is None and min_count is None and not keep:
        return Holes()
    least = 1 if min_count is None else integer("min_count", min_count, 1, 2**63)
    value = math.nan if nodata is None else cell_value("nodata", nodata, dtype)
    return Holes(None if math.isnan(value) else value, least, keep, filler=value)


def with_filler(holes: Holes, statistic: Statistic, source: str, result: str) -> Holes:
    """The holes with the filler for this result."""
    if holes.nodata is None or (statistic.is_like_a_cell and result == source):
        return holes
    if statistic is not SUM or result in dtypes.FLOATS:
        return holes._replace(filler=math.nan)
    least, greatest = dtypes.integer_range(result)
    if not least <= holes.nodata <= greatest:
        raise ValueError(
            f"nodata={holes.nodata} marks a missing sum, but dtype {result} cannot hold it; "
            "use another dtype"
        )
    return holes


def result_dtype(request: Request, dtype: Any, allowed: Sequence[str], subject: str) -> str:
    """`dtype`, or else that of `out`, or else the first that is allowed."""
    try:
        wanted = (request.out_dtype or allowed[0]) if dtype is None else dtypes.name_of(dtype)
    except (TypeError, ValueError):
        wanted = repr(dtype)
    if wanted not in allowed:
        raise TypeError(
            f"{'out has dtype' if dtype is None else 'dtype is'} {wanted}, but "
            f"{subject} {' or '.join(dict.fromkeys(allowed))}"
        )
    return wanted


def no_gradient(name: str, value: Any) -> None:
    """Refuse a tensor whose caller may expect a gradient."""
    if getattr(value, "requires_grad", False):
        raise TypeError(
            f"{name} is a constant and gets no gradient, but the tensor requires one; "
            f"pass {name}.detach()"
        )


def constant(name: str, value: Any) -> None:
    """As `no_gradient`, and refuse JAX's tracers too."""
    no_gradient(name, value)
    if any(cls.__name__ == "Tracer" for cls in type(value).__mro__):
        raise TypeError(
            f"{name} is a constant and gets no gradient, but JAX is tracing it, as {value!r}; "
            "make it with NumPy, and close over it or mark it as static"
        )


def cell_value(name: str, value: Any, dtype: str) -> float:
    """A number as a cell of this dtype holds it."""
    number = value
    if getattr(value, "shape", None) == ():
        number = (value if hasattr(value, "item") else np.asarray(value)).item()
    # NumPy's `masked` would pass for 0.
    if not isinstance(number, int | float) or np.any(getattr(value, "mask", False)):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if dtype not in dtypes.FLOATS:
        least, greatest = dtypes.integer_range(dtype)
        if not least <= number <= greatest or number != int(number):
            raise ValueError(
                f"{name} must be a whole number from {least} to {greatest} for {dtype}, "
                f"got {value!r}"
            )
        return int(number)
    largest = dtypes.largest(dtype)
    overflow = int(largest) + int(dtypes.spacing(largest, dtype)) // 2
    if overflow <= abs(number) != math.inf:
        raise ValueError(f"{name} must be infinite or within ±{largest} for {dtype}, got {value!r}")
    return dtypes.nearest(float(number), dtype)
