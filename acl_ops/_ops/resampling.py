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
    """Resample onto a grid of another size, which covers the same ground.

    Parameters
    ----------
    size : int, or one for each of one to three axes
        The new lengths, such as (rows, columns).
    method : {"nearest", "linear", "cubic", "area"}
        "nearest" is PyTorch's "nearest-exact". "linear" and "cubic" are its `interpolate`.
        "area" is the mean over each result's exact share of the input, as GDAL's average.
    antialias : bool
        Widen "linear" and "cubic" as an axis shrinks, which gives Pillow's filters.
        Without it they are OpenCV's.
    align_corners : bool
        Put the first and last results on the centres of the first and last cells. It
        needs "linear" or "cubic", and ``antialias=False``.
    nodata : number, optional
        Cells that equal it are missing, like masked ones, and so is NaN. They are skipped
        and the weights renormalised, except that "cubic" spreads them. A result is missing
        where no weight remains. It then holds `nodata` in `x`'s own dtype, and else NaN.
        By default it is a DataArray's own fill value.
    axes : int or sequence of int, optional
        One for each entry of `size`, and by default the last ones. A single number goes to
        all of them, by default the last two. Channels-last data needs ``(-3, -2)``.
    dtype : dtype, optional
        The result's dtype; by default `out`'s, else as below. Unless "nearest", it may also
        be float32, float64, or `x`'s own integers of 8 or 16 bits, which are rounded and
        saturated.

    Returns
    -------
    array
        Floats and "nearest" keep `x`'s dtype. Other input gives float32 up to 16 bits,
        else float64.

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
    mode: Literal["avg", "max", "min"] = "avg",
    nan_policy: Literal["propagate", "omit"] = "propagate",
    return_indices: bool = False,
    nodata: Constant = None,
    axes: AnyAxes | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Pool to a given size, with PyTorch's adaptive windows.

    Parameters
    ----------
    size : int, or one for each of one to three axes
        The new lengths. Along an axis of `n` cells, window `i` goes from
        ``floor(i * n / size)`` up to ``ceil((i + 1) * n / size)``.
    mode : {"avg", "max", "min"}
        What is taken of each window.
    nodata : number, optional
        Cells that equal it are missing, like masked ones, and so is NaN. Windows leave them out.
        A result with no other cell holds `nodata` in `x`'s own dtype, and else NaN. By default
        it is a DataArray's own fill value.
    dtype : dtype, optional
        The result's dtype; by default `out`'s, else as below. "avg" also takes float32, float64,
        and `x`'s own integers of up to 32 bits, which are rounded half to even.

    Returns
    -------
    array, or the named pair (values, indices)
        Indices are int64. Floats, maxima and minima keep `x`'s dtype. Other means are float32
        for input of up to 16 bits, else float64.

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
