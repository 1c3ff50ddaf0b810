"""pool1d, pool2d and pool3d."""

from functools import partial
from typing import Any, Literal, SupportsFloat, SupportsIndex

from acl_ops._core.results import ValuesIndices
from acl_ops._ops.docstrings import documented
from acl_ops._ops.hints import (
    Axes,
    Backend,
    Constant,
    Integers,
    KernelSize,
    Mode,
    Padding,
    PoolingBorder,
)
from acl_ops._ops.pooling_options import build_pool
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator


@documented()
def pool2d(
    x: Any,
    /,
    kernel_size: KernelSize,
    *,
    mode: Mode = "max",
    stride: SupportsIndex | Integers | None = None,
    padding: Padding = 0,
    dilation: SupportsIndex | Integers = 1,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    return_indices: bool = False,
    border: PoolingBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    min_count: SupportsIndex | None = None,
    keep_missing: bool = False,
    axes: Axes | None = None,
    dtype: Any = None,
    q: SupportsFloat | None = None,
    ddof: SupportsIndex = 0,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Shrink an image, or a batch of them, by reducing each window to one value.

    For a statistic round every cell, which keeps the input's shape, use `focal`.

    Parameters
    ----------
    kernel_size : int, sequence of int, dict or "global"
        The window's sides. "global" is one window over all of `axes`, which ignores `stride`
        and refuses `padding` and `dilation`. For xarray, a dict such as ``{"y": 2, "x": 2}``
        also sets `axes`.
    mode : str
        The statistic: "max", "min", "sum", "avg" (or "mean"), "rms" (root mean square), "var",
        "std", "median", "quantile", "count" (of the cells that are neither missing nor NaN) or
        "majority" (the most frequent value, and the least one on a tie). Medians and quantiles
        interpolate between cells as NumPy's do, and an integer median is rounded half to even.
    stride : int or sequence of int, optional
        The step between windows. By default it is `kernel_size`, so windows do not overlap.
    padding : int, sequence of int or of (before, after), or str
        The cells to add at the ends of each axis. "valid" adds none. "same" adds enough for
        ``ceil(n / stride)`` results, with any odd cell at the end, and "same_lower" puts that
        cell at the start. Unless a `border` fills it, padding has no value: it wins no maximum
        and adds nothing to a sum, and every window must hold an input cell.
    dilation : int or sequence of int
        The step between the cells of a window.
    ceil_mode : bool
        Keep a last window that hangs over the edge, if it starts inside the input.
    count_include_pad : bool, optional
        Whether empty padding counts in the divisor of "avg" and "rms". By default it does,
        unless `padding` is "same" or "same_lower", `x` is masked, or an option makes NaN
        missing. Cells that only `ceil_mode` adds never count.
    nan_policy : {"propagate", "omit"}
        Whether a NaN makes its window's result NaN, or is skipped. With "omit", a window of
        nothing but NaN gives NaN, or 0 for a sum.
    return_indices : bool
        For "max" and "min", also return where the first such cell is, or the first NaN if the
        result is NaN. An index is flat over `axes`, as in ``row * width + column``.
    border : str, None, or one for each axis
        What lies beyond the edge. With None nothing does, so a window there has fewer cells.
        "replicate" repeats the edge cell, "mirror" reflects the input without repeating that
        cell, "reflect" repeats it too, "wrap" continues from the other end, and "constant" is
        `cval`. ``(None, "wrap")`` wraps only the second axis.
    nodata : number, optional
        The value that marks missing cells, by default a DataArray's fill value. Windows skip
        those cells, and NaN too. A missing result is `nodata` if it is an integer sum, or a
        "max", "min", "avg", "median", "quantile" or "majority" in `x`'s dtype. Otherwise it is
        NaN. A valid mean, median or quantile never rounds to `nodata`.
    min_count : int, optional
        A result is missing if its window has fewer valid cells than this, by default 1. Passing
        it makes NaN count as missing.
    dtype : dtype, optional
        The result's dtype, by default `out`'s or the one under Returns. "sum", "avg", "rms",
        "var", "std", "median" and "quantile" can be float32 or float64. A quantile, or a mean of
        integers of up to 32 bits, can have `x`'s dtype, and is then rounded half to even.
        Counts and integer sums can have any integer dtype that no window could overflow.
    q : float, optional
        The quantile to take, from 0 to 1. It is required by "quantile", and refused otherwise.
    ddof : int
        "var" and "std" divide by the number of valid cells minus this, so 1 gives a sample's
        variance. If that leaves nothing, the result is missing.

    Returns
    -------
    array, or the named pair (values, indices)
        Counts and indices are int64. Otherwise floats keep their dtype, and so does any
        maximum, minimum, median or majority. Integer sums are int64, or uint64 if unsigned.
        The rest are float32 for input of up to 16 bits, and else float64.

    Examples
    --------
    >>> x = np.arange(16, dtype=np.uint8).reshape(4, 4)
    >>> pool2d(x, 2)
    array([[ 5,  7],
           [13, 15]], dtype=uint8)
    >>> pool2d(x, "global", mode="avg")
    array([[7.5]], dtype=float32)
    >>> pool2d(x, 2, mode="median", nodata=0)
    array([[ 4,  4],
           [10, 12]], dtype=uint8)
    """
    options = (
        kernel_size, mode, stride, padding, dilation, ceil_mode, count_include_pad, nan_policy,
        return_indices, border, cval, nodata, min_count, keep_missing, axes, dtype, q, ddof,
    )  # fmt: skip
    return call(_POOL_2D, (x,), options, out, backend)


@documented(pool2d)
def pool1d(
    x: Any,
    /,
    kernel_size: KernelSize,
    *,
    mode: Mode = "max",
    stride: SupportsIndex | Integers | None = None,
    padding: Padding = 0,
    dilation: SupportsIndex | Integers = 1,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    return_indices: bool = False,
    border: PoolingBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    min_count: SupportsIndex | None = None,
    keep_missing: bool = False,
    axes: SupportsIndex | str | Axes | None = None,
    dtype: Any = None,
    q: SupportsFloat | None = None,
    ddof: SupportsIndex = 0,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Shrink a series, or a batch of them, by reducing each window to one value.

    For uneven padding, pass ``padding=[(before, after)]``.

    Parameters
    ----------
    axes : int, optional
        The axis along which the windows lie, by default the last.

    Examples
    --------
    >>> pool1d(np.array([1, 9, 2, 3, 4]), 3, mode="median", stride=1)
    array([2, 3, 3])
    """
    options = (
        kernel_size, mode, stride, padding, dilation, ceil_mode, count_include_pad, nan_policy,
        return_indices, border, cval, nodata, min_count, keep_missing, axes, dtype, q, ddof,
    )  # fmt: skip
    return call(_POOL_1D, (x,), options, out, backend)


@documented(pool2d)
def pool3d(
    x: Any,
    /,
    kernel_size: KernelSize,
    *,
    mode: Mode = "max",
    stride: SupportsIndex | Integers | None = None,
    padding: Padding = 0,
    dilation: SupportsIndex | Integers = 1,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    return_indices: bool = False,
    border: PoolingBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    min_count: SupportsIndex | None = None,
    keep_missing: bool = False,
    axes: Axes | None = None,
    dtype: Any = None,
    q: SupportsFloat | None = None,
    ddof: SupportsIndex = 0,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Shrink a volume, or a batch of them, by reducing each window to one value.

    Parameters
    ----------
    axes : three ints, optional
        The axes of the volume, by default the last three.

    Examples
    --------
    >>> pool3d(np.arange(16).reshape(2, 2, 4), 2, mode="sum")
    array([[[52, 68]]])
    """
    options = (
        kernel_size, mode, stride, padding, dilation, ceil_mode, count_include_pad, nan_policy,
        return_indices, border, cval, nodata, min_count, keep_missing, axes, dtype, q, ddof,
    )  # fmt: skip
    return call(_POOL_3D, (x,), options, out, backend)


_POOL_1D = Operator(pool1d, partial(build_pool, 1), results=ValuesIndices)
_POOL_2D = Operator(pool2d, partial(build_pool, 2), results=ValuesIndices)
_POOL_3D = Operator(pool3d, partial(build_pool, 3), results=ValuesIndices)
