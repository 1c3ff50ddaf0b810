"""The weighted filters: correlate and gaussian."""

from typing import Any, SupportsIndex

from numpy.typing import ArrayLike

from acl_ops._ops import checks
from acl_ops._ops.docstrings import documented
from acl_ops._ops.filter_options import build_correlate, build_gaussian
from acl_ops._ops.hints import AnyAxes, Backend, Constant, FilterBorder, Integers, Sigma
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator


@documented()
def correlate(
    x: Any,
    /,
    weights: ArrayLike,
    *,
    stride: SupportsIndex | Integers = 1,
    normalize: bool = False,
    border: FilterBorder = "replicate",
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: AnyAxes | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Take a weighted sum of each cell's neighbourhood, as `scipy.ndimage.correlate` does.

    Parameters
    ----------
    weights : array-like
        Finite real numbers of one to three dimensions, in host memory. The weight at
        ``side // 2`` lies on the result's own cell. For a convolution, flip them first. They
        get no gradient.
    stride : int or sequence of int
        Compute only every so many results, starting with the first. 2 halves an axis.
    normalize : bool
        Divide by the sum of the weights on valid cells, which gives a weighted mean that skips
        missing cells. No weight may then be negative.
    border : str, None, or one for each axis
        What lies beyond the edge. "replicate" repeats the edge cell, "mirror" reflects the
        input without repeating that cell, "reflect" repeats it too, "wrap" continues from the
        other end, and "constant" is `cval`. "valid" crops the result to the windows that fit.
        None uses only the input's cells, and needs a normalised filter.
    nodata : number, optional
        The value that marks missing cells, by default a DataArray's fill value. NaN is then
        missing too. A normalised filter skips those cells, and any other gives a missing result
        if it reads one. A missing result is `nodata` if it is an integer, or a weighted mean in
        `x`'s dtype. Otherwise it is NaN.
    axes : int or sequence of int, optional
        One axis for each dimension of `weights`, by default the last ones. For a colour image
        with its channels last, pass ``(-3, -2)``.
    dtype : dtype, optional
        The result's dtype, by default `out`'s or the one under Returns. It can be float32,
        float64, or `x`'s own if that is an 8- or 16-bit integer. Integers are rounded, and
        clipped to their range.

    Returns
    -------
    array
        Floats keep their dtype. Other input of up to 16 bits gives float32, and wider float64.

    Examples
    --------
    >>> correlate(np.uint8([1, 2, 4, 8]), [-1, 0, 1])
    array([1., 3., 6., 4.], dtype=float32)
    >>> correlate(np.array([2.0, np.nan, 4.0]), [1, 2, 1], normalize=True, nodata=np.nan)
    array([2., 3., 4.])
    """
    checks.no_gradient("weights", weights)  # A compiler would hand on only its values.
    options = weights, stride, normalize, border, cval, nodata, keep_missing, axes, dtype
    return call(_CORRELATE, (x,), options, out, backend)


@documented(correlate)
def gaussian(
    x: Any,
    /,
    sigma: Sigma,
    *,
    order: SupportsIndex | Integers = 0,
    truncate: float = 4.0,
    stride: SupportsIndex | Integers = 1,
    border: FilterBorder = "replicate",
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: AnyAxes | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Blur with a Gaussian, or take a smoothed derivative, with the same weights as SciPy.

    Parameters
    ----------
    sigma : float, sequence of one to three floats, or dict
        The standard deviation, in cells. 0 leaves an axis alone. For xarray, a dict such as
        ``{"y": 2, "x": 2}`` also sets `axes`.
    order : int or sequence of int
        The derivative to take along each axis. With 0 along all of them, the filter is a blur
        and is normalised, so it can skip missing cells.
    truncate : float
        Where to cut the weights off. They reach ``int(truncate * sigma + 0.5)`` cells each way.
    axes : int or sequence of int, optional
        The axes to filter, by default the last ones, or the last two if `sigma` is a number.
        For a colour image with its channels last, pass ``(-3, -2)``.

    Examples
    --------
    >>> gaussian(np.uint8([0, 0, 100, 0, 0]), 1, dtype="uint8")
    array([ 5, 24, 40, 24,  5], dtype=uint8)
    >>> gaussian(np.zeros((480, 640, 3)), 2, stride=2, axes=(0, 1)).shape
    (240, 320, 3)
    """
    checks.no_gradient("sigma", sigma)
    options = sigma, order, truncate, stride, border, cval, nodata, keep_missing, axes, dtype
    return call(_GAUSSIAN, (x,), options, out, backend)


_CORRELATE = Operator(correlate, build_correlate)
_GAUSSIAN = Operator(gaussian, build_gaussian)
