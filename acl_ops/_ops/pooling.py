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
    """Reduce each window of an image, or of a batch of them, to one value.

    Parameters
    ----------
    kernel_size : int, one for each axis, dict or "global"
        The cells in a window. "global" is the whole of each axis; it ignores `stride`
        and refuses `padding` and `dilation`. For a DataArray or a Dataset, a dict from dimension
        to number stands for `axes` too.
    mode : str
        "max", "min", "sum", "avg" or "mean", "rms", "count", "var", "std", "median",
        "quantile" or "majority". "rms" is the root of the mean square, Compute Library's L2
        pooling. "count" counts the valid cells, which NaN is not. A median of an even number
        is the mean of the middle two, and a quantile is NumPy's default, linear one.
        "majority" is the least of the most frequent values.
    stride : int or one for each axis, optional
        The step between windows; by default `kernel_size`.
    padding : int, one for each axis, a pair (before, after) for each axis, or str
        "valid" is 0. "same" and "same_lower" give ``ceil(n / stride)`` outputs, with
        the odd cell at the end and at the start. Without a `border`, padding is
        never a value: it wins no maximum and adds nothing to a sum, and every window must
        hold an input cell.
    dilation : int or one for each axis
        The step between the cells of a window.
    ceil_mode : bool
        Keep a last window that hangs over the edge, if it starts inside the input.
    count_include_pad : bool, optional
        Whether padding counts in the divisor of "avg" and "rms". By default it does,
        except for "same" and "same_lower", under "omit", for masked arrays, and with
        `nodata`, `min_count` or `keep_missing`. Cells that only `ceil_mode` adds never count.
    nan_policy : {"propagate", "omit"}
        "omit" leaves NaN out, of the divisor too. A window of nothing else gives NaN,
        or 0 for "sum".
    return_indices : bool
        For "max" and "min", also return the index of the first extreme cell, or of the first
        NaN where the value is NaN. It is row-major over `axes`, as ``row * width + column`` is.
    border : {"replicate", "constant", "mirror", "reflect", "wrap"}, or one an axis, optional
        Fills the padding with the edge cell, `cval`, the input reflected about the edge cell or
        about its edge, or its other end. ``(None, "wrap")`` wraps the second axis alone. For a
        filter that keeps the input's shape, see `focal`.
    nodata : number, optional
        Cells that equal it are missing, like masked ones, and so is NaN. Windows leave them
        out. A missing result is `nodata` for an integer sum, and for "max", "min", "avg",
        "median", "quantile" and "majority" in `x`'s own dtype; any other is NaN. A valid mean
        or quantile that would round to it takes the nearest other value. By default it is a
        DataArray's own fill value.
    min_count : int, optional
        A result is missing if its window has fewer valid cells than this; by default 1.
        NaN then counts as missing.
    keep_missing : bool
        A result is also missing where `x` is. It needs a result of `x`'s shape. NaN then
        counts as missing.
    axes : (row axis, column axis), optional
        By default the last two. Channels-last data needs ``(-3, -2)``.
    dtype : dtype, optional
        The result's dtype; by default `out`'s, else as below. "sum", "avg", "rms",
        "var", "std", "median" and "quantile" also take float32 and float64. "quantile", and
        "avg" of integers up to 32 bits, also take `x`'s own dtype. They round the exact result
        half to even, as an integer median does. Counts and sums of integers take any integer
        dtype that holds all that a window could give.
    q : number from 0 to 1, optional
        Required by "quantile" and refused otherwise.
    ddof : int
        "var" and "std" divide by the valid cells less this: 1 gives a sample's. With no more
        valid cells than that, the result is missing.

    Returns
    -------
    array, or the named pair (values, indices)
        Counts and indices are int64. Maxima, minima, medians, majorities and all other
        results of floats keep `x`'s dtype. Other sums are int64, or uint64 for unsigned
        input. The rest are float32 for input of up to 16 bits, else float64.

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
    """Reduce each window along one axis to one value.

    An option is one number or a sequence of one entry, so uneven padding is ``[(before, after)]``.

    Parameters
    ----------
    axes : int, optional
        By default the last.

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
    """Reduce each window of a volume, or of a batch of them, to one value.

    Parameters
    ----------
    axes : three ints, optional
        By default the last three.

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
