"""The value of a coordinate at the centre of each window, which may lie between or past cells."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.geometry import Window
from acl_ops._core.operand import replaced

#: A longitude wraps round the globe, and a latitude stops at the poles.
Angle: TypeAlias = Literal["longitude", "latitude"] | None

#: Units of time that can hold fractions of coarser ones.
_FINER = {"s": "ms", "ms": "us", "us": "ns"}
_NAT = np.iinfo(np.int64).min
_MOST_TICKS = np.iinfo(np.int64).max
#: Steps that differ by at most one part in so many are regular. That admits coordinates that were
#: rounded to a few decimals, and years, but not months.
_REGULARITY = 100


def at_centres(data: Any, axis: int, window: Window, angle: Angle) -> Any:
    """Interpolate a NumPy or Dask array along an axis, and extrapolate if that axis is regular.

    A resampled centre never leaves the end's own cell, so that is extrapolated on any axis.
    """
    # Positions are counted in so many parts of a cell.
    first, step, parts = window.centres
    centres = first + step * np.arange(window.outputs)
    last = window.length - 1
    near = np.minimum(np.maximum(centres // parts, 0), last)
    offsets = centres - parts * near
    # A centre that is a cell reads no neighbour, which might be NaN.
    toward = np.sign(offsets) * min(last, 1)
    is_outside = (near + toward < 0) | (near + toward > last)
    inward = np.where(is_outside, -toward, toward)

    shape = replaced([1] * data.ndim, [axis], [-1])
    steps = (offsets * inward).reshape(shape)
    start, neighbour = (_widened(_along(data, axis, at)) for at in (near, near + inward))
    with np.errstate(invalid="ignore", over="ignore"):
        if not window.spacing and window.is_padded and is_outside.any():
            steps = steps * (~is_outside.reshape(shape) | _is_regular(data, axis, angle))
        if data.dtype.kind in "mM":
            return _times(start, neighbour, steps, parts)
        if data.dtype == object:
            return start + (neighbour - start) * steps / parts
        if angle == "longitude":
            return _longitudes(start, neighbour, steps, parts)
        # An infinity is no distance from itself.
        found = start + np.where(steps == 0, 0, (neighbour - start) * steps / parts)
        if angle == "latitude":
            return np.where(abs(start) <= 90, np.clip(found, -90, 90), found)
        return found


def _along(data: Any, axis: int, cells: NDArray[Any] | slice) -> Any:
    return data[(*[slice(None)] * axis, cells)]


def _widened(data: Any) -> Any:
    is_number = data.dtype.kind in "iufc"
    return data.astype(np.result_type(data.dtype, np.float64)) if is_number else data


def _is_regular(data: Any, axis: int, angle: Angle) -> Any:
    """Whether each line along the axis has equal steps. The answer is lazy if the data are."""
    cells = data.astype(np.int64).astype(float) if data.dtype.kind in "mM" else _widened(data)
    before, after = _along(cells, axis, slice(-1)), _along(cells, axis, slice(1, None))
    steps = _eastward(before, after) if angle == "longitude" else after - before
    first = _along(steps, axis, slice(1))
    tolerance = abs(first) / _REGULARITY
    if data.dtype.kind == "f":  # Each end of both steps was rounded to the dtype.
        tolerance = tolerance + 2 * float(np.finfo(data.dtype).eps) * abs(after)
    return (abs(steps - first) <= tolerance).all()


def _eastward(start: Any, end: Any) -> Any:
    """The shorter way from one longitude to another, in degrees."""
    gap = end - start
    return np.where((abs(gap) > 180) & (abs(gap) < 360), gap - 360 * np.sign(gap), gap)


def _longitudes(start: Any, neighbour: Any, steps: Any, parts: int) -> Any:
    gap = _eastward(start, neighbour)
    found = start + np.where(steps == 0, 0, gap * steps / parts)
    # A centre between the two sides of the seam stays in their range: 0 to 360, or -180 to 180.
    west = np.where(np.minimum(start, neighbour) < 0, -180, 0)
    has_left = (gap != neighbour - start) & ((found < west) | (found >= west + 360))
    return np.where(has_left, (found - west) % 360 + west, found)


def _times(start: Any, neighbour: Any, steps: Any, parts: int) -> Any:
    """Work on parts of the ticks, since the difference of two times can overflow."""
    a, b = start.astype(np.int64), neighbour.astype(np.int64)
    is_missing = (a == _NAT) | ((b == _NAT) & (steps != 0))
    gap = b // parts - a // parts
    # An extrapolation past the dtype's range stays at the last cell.
    steps = steps * ((steps > 0) | (abs(a + gap.astype(float) * steps) < _MOST_TICKS))
    rest = (b % parts - a % parts) * steps
    ticks, fraction = a + gap * steps + rest // parts, rest % parts * ~is_missing

    dtype, (unit, _) = start.dtype, np.datetime_data(start.dtype)
    fits_finer = is_missing | (abs(ticks) < _MOST_TICKS // 1000)
    if isinstance(ticks, np.ndarray):
        is_refined = fraction.any() and fits_finer.all()
    else:  # Looking would compute it. Nanoseconds span five centuries, and microseconds 5,000.
        is_refined = unit != "us"
    if is_refined and unit in _FINER:
        dtype, is_missing = np.dtype(f"{dtype.kind}8[{_FINER[unit]}]"), is_missing | ~fits_finer
        ticks = ticks * 1000 + fraction * 1000 // parts
    return np.where(is_missing, _NAT, ticks).astype(dtype)
