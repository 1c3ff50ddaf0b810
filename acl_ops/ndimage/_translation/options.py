"""Turns SciPy's `axes`, `size`, `footprint`, `origin`, `mode` and `cval` into our options.

Errors are of the kinds that SciPy raises.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import NDArray

from acl_ops._ops import checks, host_arrays
from acl_ops.ndimage._translation.steps import NoKernelError, Step, Types, cast

_Item = TypeVar("_Item")

_BORDERS = {
    "reflect": "reflect",
    "grid-mirror": "reflect",
    "constant": "constant",
    "grid-constant": "constant",
    "nearest": "replicate",
    "mirror": "mirror",
    "wrap": "wrap",
    "grid-wrap": "wrap",
}
#: The most axes of one call of our operators.
_MOST_AXES = 3
_ANY_INTEGER = -(2**31)


class OriginError(ValueError):
    """An origin outside its window, on which SciPy's binary morphology can crash."""


class Along(NamedTuple):
    """A window along one axis."""

    axis: int
    border: str
    side: int = 1
    #: The index, within the window, of the result's own cell.
    anchor: int = 0


def axis_of(axis: Any, types: Types) -> int:
    return normalize_axis_index(axis, types.ndim)


def axes_of(axes: Any, types: Types) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(types.ndim))
    return tuple(normalize_axis_tuple(axes, types.ndim, "axes"))


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    if not checks.is_sequence(value):
        return [value] * count
    if len(value) != count:
        raise RuntimeError(f"{name} must be one value or {count}, one an axis, got {value!r}")
    return list(value)


def by_axis(name: str, value: Any, axes: Sequence[int], types: Types) -> dict[int, Any]:
    """Of an option for which SciPy ignores the order of `axes` if they are all the input's."""
    values = per_axis(name, value, len(axes))
    return dict(zip(axes if len(axes) < types.ndim else sorted(axes), values, strict=True))


def integer(name: str, value: Any) -> int:
    return checks.integer(name, value, _ANY_INTEGER)


def border_of(mode: Any) -> str:
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise RuntimeError(f"mode must be one of {', '.join(map(repr, _BORDERS))}, got {mode!r}")
    return _BORDERS[mode]


def along(axis: int, side: Any, origin: Any, mode: Any) -> Along:
    side, origin = integer("size", side), integer("origin", origin)
    if side < 1:
        raise RuntimeError(f"size must be at least 1, got {side}")
    if not 0 <= side // 2 + origin < side:
        raise OriginError(
            f"origin must be from {-(side // 2)} to {(side - 1) // 2} for a side of {side}, "
            f"got {origin}"
        )
    return Along(axis, border_of(mode), side, side // 2 + origin)


def box(axes: Sequence[int], size: Any, origin: Any, mode: Any) -> list[Along]:
    """The windows of a separable filter. A side of 1 or less is no axis."""
    given = {"size": size, "origin": origin, "mode": mode}
    each = zip(axes, *(per_axis(*pair, len(axes)) for pair in given.items()), strict=True)
    return [along(axis, side, *others) for axis, side, *others in each if integer("size", side) > 1]


def array_of(name: str, value: Any, ndim: int) -> NDArray[Any]:
    """Weights, a footprint or a structure, with so many dimensions."""
    checks.constant(name, value)
    cells = host_arrays.read(name, value, "an array", lambda shape: None)
    if cells.ndim != ndim or not cells.size:
        raise RuntimeError(
            f"{name} must have {ndim} dimensions, one an axis, and not be empty; "
            f"got shape {cells.shape}"
        )
    return cells


def reflected(windows: Sequence[Along]) -> list[Along]:
    """The windows, reflected about the result's own cell."""
    return [window._replace(anchor=window.side - 1 - window.anchor) for window in windows]


def placed(
    cells: NDArray[Any], types: Types, axes: Sequence[int], origin: Any, mode: Any
) -> tuple[NDArray[Any], list[Along]]:
    """An array that is not separable, without its sides of 1, and its window along each other.

    In SciPy its dimensions follow the input's, whatever the order of `axes`.
    """
    origins = by_axis("origin", origin, axes, types)
    pairs = zip(sorted(axes), cells.shape, strict=True)
    windows = [along(axis, side, origins[axis], mode) for axis, side in pairs]
    windows = [window for window in windows if window.side > 1] or windows[:1]
    if not 0 < len(windows) <= _MOST_AXES:
        raise NoKernelError(f"a window over {len(windows)} axes that is not separable")
    return cells.reshape([window.side for window in windows]), windows


def centred(cells: NDArray[Any], windows: Sequence[Along]) -> NDArray[Any]:
    """The array among so many zeros that its sides are odd, with the anchors in their middles."""
    excesses = [window.side - 1 - 2 * window.anchor for window in windows]
    return np.pad(cells, [(max(excess, 0), max(-excess, 0)) for excess in excesses])


def in_groups(items: Sequence[_Item]) -> list[Sequence[_Item]]:
    """Divide what there is one of for each axis among calls. The last axes share one."""
    return [items[max(stop - _MOST_AXES, 0) : stop] for stop in range(len(items), 0, -_MOST_AXES)]


def bordered(windows: Sequence[Along], cval: Any, source: str) -> tuple[list[Step], dict[str, Any]]:
    """The options `axes`, `border` and `cval`, after any step to doubles that `cval` needs."""
    borders = tuple(window.border for window in windows)
    options: dict[str, Any] = {"axes": tuple(window.axis for window in windows), "border": borders}
    if "constant" not in borders:
        return [], options
    if np.iscomplexobj(cval):
        raise NoKernelError(f"the complex cval={cval!r}")
    try:
        return [], options | {"cval": checks.cell_value("cval", cval, source)}
    except ValueError:
        if source == "float64":
            raise
    return [cast("float64")], options | {"cval": checks.cell_value("cval", cval, "float64")}
