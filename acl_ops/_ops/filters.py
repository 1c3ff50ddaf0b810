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
    weights : array_like
        Finite real numbers in host memory, of one to three dimensions. The one at
        ``side // 2`` lies on the result's own cell, and they are not reflected. A cell of
        weight zero is never read. They are a constant, and get no gradient.
    stride : int or one for each axis
        Keep only every so many results, from the first. 2 makes a level of a pyramid.
    normalize : bool
        Divide by the sum of the weights on valid cells, so that missing ones are skipped.
        No weight may then be negative.
    border : {"replicate", "constant", "mirror", "reflect", "wrap", "valid", None}, or one an axis
        What lies outside. "valid" keeps only the windows that fit. None uses the input's cells
        alone, and needs a filter that is normalised.
    nodata : number, optional
        Cells that equal it are missing, like masked ones, and so is NaN. A normalised
        result is missing where no weight remains, and any other if it reads a missing
        cell. It then holds `nodata` if it is an integer or a mean in `x`'s own
        dtype, and else NaN. By default it is a DataArray's own fill value.
    keep_missing : bool
        A result is also missing where `x` is. NaN then counts as missing.
    axes : int or sequence of int, optional
        One for each dimension of `weights`, and by default the last ones. Channels-last
        data needs ``(-3, -2)``.
    dtype : dtype, optional
        The result's dtype; by default `out`'s, else as below. It may also be float32,
        float64, or `x`'s own integers of 8 or 16 bits, which are rounded and saturated.

    Returns
    -------
    array
        Floats keep their dtype. Other input gives float32 up to 16 bits, else float64.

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
    """Smooth by a Gaussian, or take its derivatives, with SciPy's weights.

    Parameters
    ----------
    sigma : number, or one for each of one to three axes
        The standard deviation, in cells. 0 leaves its axis alone.
    order : int or one for each axis
        The derivative to take. A Gaussian of order 0 is normalised: it skips missing
        cells, and takes ``border=None``.
    truncate : float
        The weights reach ``int(truncate * sigma + 0.5)`` cells each way.
    axes : int or sequence of int, optional
        One for each entry of `sigma`, and by default the last ones. A single number goes to
        all of them, by default the last two. Channels-last data needs ``(-3, -2)``.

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
