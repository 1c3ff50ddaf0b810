"""The operators that take an array to a given size: resize and adaptive_pool."""

from typing import Any, Literal

from acl_ops._core.results import ValuesIndices
from acl_ops._ops.docstrings import documented
from acl_ops._ops.hints import AnyAxes, Backend, Constant, Method, Size
from acl_ops._ops.pooling import pool2d
from acl_ops._ops.resampling_options import build_adaptive_pool, build_resize, build_zoom
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator


@documented()
def resize(
    x: Any,
    /,
    size: Size,
    *,
    method: Method = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    nodata: Constant = None,
    axes: AnyAxes | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Resample a series, an image or a volume to another size.

    Parameters
    ----------
    size : int, sequence of one to three ints, or dict
        The new lengths, such as (rows, columns). For xarray, a dict such as ``{"x": 100}`` also
        sets `axes`.
    method : {"nearest", "linear", "cubic", "area"}
        "nearest" copies the closest cell, as PyTorch's "nearest-exact" does. "linear" and
        "cubic" interpolate, as its `interpolate` does. "area" averages the exact part of the
        input that each result covers, as GDAL's "average" does.
    antialias : bool
        Smooth while shrinking by "linear" or "cubic", as Pillow does. False matches OpenCV.
    align_corners : bool
        Line up the centres of the first and last cells, rather than their outer edges. It
        needs "linear" or "cubic", and ``antialias=False``.
    nodata : number, optional
        The value that marks missing cells, by default a DataArray's fill value. NaN is then
        missing too. "linear" and "area" skip those cells, and the others give a missing result
        if they read one. A missing result is `nodata` in `x`'s dtype, and NaN in any other.
    axes : int or sequence of int, optional
        The axes to resize, by default the last ones, or the last two if `size` is a number.
        For a colour image with its channels last, pass ``(-3, -2)``.
    dtype : dtype, optional
        The result's dtype, by default `out`'s or the one under Returns. Except with "nearest",
        it can be float32, float64, or `x`'s own if that is an 8- or 16-bit integer. Integers
        are rounded, and clipped to their range.

    Returns
    -------
    array
        Floats keep their dtype, and so does anything under "nearest". Other input of up to 16
        bits gives float32, and wider float64.

    Examples
    --------
    >>> resize(np.uint8([0, 8]), 4)
    array([0., 2., 6., 8.], dtype=float32)
    >>> resize(np.uint8([[1, 2, 3]]), (2, 2), method="nearest")
    array([[1, 3],
           [1, 3]], dtype=uint8)
    """
    options = size, method, antialias, align_corners, nodata, axes, dtype
    return call(_RESIZE, (x,), options, out, backend)


@documented(resize, pool2d)
def adaptive_pool(
    x: Any,
    /,
    size: Size,
    *,
    mode: Literal["avg", "mean", "max", "min"] = "avg",
    nan_policy: Literal["propagate", "omit"] = "propagate",
    return_indices: bool = False,
    nodata: Constant = None,
    axes: AnyAxes | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Pool to a given size, as PyTorch's adaptive pooling does.

    Along an axis of `n` cells, window `i` goes from ``floor(i * n / size)`` up to, but not
    including, ``ceil((i + 1) * n / size)``.

    Parameters
    ----------
    mode : {"avg", "mean", "max", "min"}
        The statistic to take of each window. The first two are the same.
    nodata : number, optional
        The value that marks missing cells, by default a DataArray's fill value. Windows skip
        those cells, and NaN too. A missing result is `nodata` in `x`'s dtype, and NaN in any
        other.
    dtype : dtype, optional
        The result's dtype, by default `out`'s or the one under Returns. A mean can be float32,
        float64, or `x`'s own if that is an integer of up to 32 bits, rounded half to even.

    Returns
    -------
    array, or the named pair (values, indices)
        Indices are int64. Floats, maxima and minima keep `x`'s dtype. Other means are float32
        for input of up to 16 bits, and else float64.

    Examples
    --------
    >>> adaptive_pool(np.array([1.0, 2, 6, 3, 0]), 2)
    array([3., 3.])
    >>> adaptive_pool(np.array([1, 2, 6, 3, 7]), 2, mode="max", return_indices=True)
    ValuesIndices(values=array([6, 7]), indices=array([2, 4]))
    """
    options = size, mode, nan_policy, return_indices, nodata, axes, dtype
    return call(_ADAPTIVE_POOL, (x,), options, out, backend)


def zoom(
    x: Any,
    /,
    size: tuple[int, ...],
    *,
    order: int,
    align_corners: bool,
    margins: tuple[int, ...],
    nodata: Constant = None,
    axes: tuple[int, ...],
    dtype: str,
    out: Any = None,
) -> Any:
    """`resize` on the grids of SciPy's `zoom`, for `acl_ops.ndimage`. Spacing has the terms."""
    return call(_ZOOM, (x,), (size, order, align_corners, margins, nodata, axes, dtype), out, None)


_ZOOM = Operator(zoom, build_zoom, key="zoom of ndimage")
_RESIZE = Operator(resize, build_resize)
_ADAPTIVE_POOL = Operator(adaptive_pool, build_adaptive_pool, results=ValuesIndices)
