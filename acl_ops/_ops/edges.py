"""The edge operators: sobel3x3, and the magnitude and phase of an image gradient."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.pipeline.correlate import SOBEL, Correlate
from acl_ops._core.pipeline.mixed_borders import with_any_border
from acl_ops._core.pipeline.pointwise import Polar
from acl_ops._core.results import Gradient, MagnitudePhase
from acl_ops._ops import checks
from acl_ops._ops.docstrings import documented
from acl_ops._ops.hints import Axes, Backend, Borders, Constant
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator, Request


@documented()
def sobel3x3(
    x: Any,
    /,
    *,
    border: Borders = "replicate",
    cval: Constant = None,
    nodata: Constant = None,
    axes: Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Take the horizontal and vertical Sobel derivatives of an image.

    Parameters
    ----------
    nodata : number, optional
        The value that marks missing cells, by default a DataArray's fill value. Both results
        are NaN where any of the nine cells is missing or NaN, so they are never integers.

    Returns
    -------
    the named pair (gx, gy)
        `gx` is right minus left and `gy` is below minus above, weighted 1, 2, 1 across. Floats
        keep their dtype. Bool and 8-bit integers give int16, or float32 with `nodata`. 16-bit
        integers give float32, and wider ones float64.

    Examples
    --------
    >>> sobel3x3(np.array([[0, 0, 10, 10]], dtype=np.uint8)).gx
    array([[ 0, 40, 40,  0]], dtype=int16)
    """
    return call(_SOBEL, (x,), (border, cval, nodata, axes), out, backend)


@documented()
def magnitude_phase(
    gx: Any,
    gy: Any,
    /,
    *,
    norm: Literal["l2", "l1"] = "l2",
    signed: bool = True,
    degrees: bool = False,
    fixed_point: bool = False,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Find the length and the angle of the vectors (gx, gy) in one pass.

    Parameters
    ----------
    gx, gy : array or scalar
        The components, such as the results of `sobel3x3`. They are broadcast together.
    norm : {"l2", "l1"}
        The length to take: ``hypot(gx, gy)`` or ``abs(gx) + abs(gy)``.
    signed : bool
        If true, the angle is ``atan2(gy, gx)`` in [0, 2π). If false, opposite directions count
        as one, and it lies in [0, π). It is 0 where both inputs are zero.
    degrees : bool
        Give the angle in degrees instead of radians.
    fixed_point : bool
        Take int16 inputs and give integers, as Arm Compute Library does. The magnitude is
        int16, rounded and clipped. The phase is uint8: the nearest of 256 steps to the turn if
        `signed`, and else whole degrees from 0 to 180, rounded down.

    Returns
    -------
    the named pair (magnitude, phase)
        Without `fixed_point`, the dtype is `np.hypot`'s, but at least float32 for integers.

    Examples
    --------
    >>> magnitude_phase(np.array([3.0, 0.0]), np.array([0.0, -2.0]), degrees=True)
    MagnitudePhase(magnitude=array([3., 2.]), phase=array([  0., 270.]))
    """
    return call(_MAGNITUDE_PHASE, (gx, gy), (norm, signed, degrees, fixed_point), out, backend)


@documented(magnitude_phase)
def magnitude(
    gx: Any,
    gy: Any,
    /,
    *,
    norm: Literal["l2", "l1"] = "l2",
    fixed_point: bool = False,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Find the length of the vectors (gx, gy), such as the strength of an edge.

    Returns
    -------
    array
        Without `fixed_point`, the dtype is `np.hypot`'s, but at least float32 for integers.

    Examples
    --------
    >>> magnitude(np.int16([3, -32768]), np.int16([4, 0]), fixed_point=True)
    array([    5, 32767], dtype=int16)
    """
    return call(_MAGNITUDE, (gx, gy), (norm, fixed_point), out, backend)


@documented(magnitude_phase)
def phase(
    gx: Any,
    gy: Any,
    /,
    *,
    signed: bool = True,
    degrees: bool = False,
    fixed_point: bool = False,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Find the angle of the vectors (gx, gy), such as the direction of a slope.

    Returns
    -------
    array
        Without `fixed_point`, the dtype is `np.hypot`'s, but at least float32 for integers.

    Examples
    --------
    >>> phase(np.int16([1, 0, -1]), np.int16([1, 1, 0]), fixed_point=True)
    array([ 32,  64, 128], dtype=uint8)
    """
    return call(_PHASE, (gx, gy), (signed, degrees, fixed_point), out, backend)


def _sobel(request: Request, border: Any, cval: Any, nodata: Any, axes: Any) -> Op:
    axes, dtype = checks.window_axes(request, axes), request.inputs[0].dtype
    border = checks.borders(border, cval, dtype, 2)
    holes = checks.holes(nodata, None if nodata is None else 3 * 3, False, dtype)
    is_short = dtypes.ITEMSIZE[dtype] == 1 and nodata is None
    reaches = [0 if border.along(number).mode == "valid" else 1 for number in range(2)]
    sobel = Correlate(
        axes=axes,
        filters=SOBEL,
        padding=tuple((reach, reach) for reach in reaches),
        dtype="int16" if is_short else dtypes.float_for(dtype),
        # One cell out, the two are the same.
        border=border.changed({"reflect": "replicate"}),
        omit_nan=nodata is not None and dtype in dtypes.FLOATS,
        holes=holes._replace(filler=math.nan),
    )
    return with_any_border(sobel)


def _polar(request: Request, norm: Any, signed: Any, degrees: Any, fixed_point: Any) -> Polar:
    polar = Polar(
        norm=checks.choice("norm", norm, ("l2", "l1")),
        phase=True,
        signed=checks.flag("signed", signed),
        degrees=checks.flag("degrees", degrees),
        fixed_point=checks.flag("fixed_point", fixed_point),
    )
    if polar.degrees and polar.fixed_point:
        raise ValueError(
            "degrees=True needs fixed_point=False; the fixed-point phase has its own units"
        )
    return polar


def _magnitude(request: Request, norm: Any, fixed_point: Any) -> Polar:
    return _polar(request, norm, True, False, fixed_point).but(phase=False)


def _phase(request: Request, signed: Any, degrees: Any, fixed_point: Any) -> Polar:
    return _polar(request, "l2", signed, degrees, fixed_point).but(norm=None)


def _weak_scalar(value: Any, partner: str | None) -> NDArray[Any]:
    """A Python number takes its partner's precision, as in NumPy; float32 stands for bfloat16."""
    if isinstance(value, complex | np.generic):
        return np.asarray(value)
    dtype = "float64"
    if partner in dtypes.FLOATS or (partner in dtypes.REAL and isinstance(value, int)):
        dtype = dtypes.float_for(partner)
    try:
        return np.asarray(value, "float32" if dtype == "bfloat16" else dtype)
    except OverflowError:
        raise ValueError(f"gx and gy must fit a float, got {value!r}") from None


_SOBEL = Operator(sobel3x3, _sobel, results=Gradient)
_MAGNITUDE_PHASE = Operator(magnitude_phase, _polar, results=MagnitudePhase, scalar=_weak_scalar)
_MAGNITUDE = Operator(magnitude, _magnitude, scalar=_weak_scalar)
_PHASE = Operator(phase, _phase, scalar=_weak_scalar)
