"""`focal`, the statistic of each cell's neighbourhood."""

from functools import partial
from typing import Any, Literal, SupportsFloat, SupportsIndex

from acl_ops._ops.docstrings import documented
from acl_ops._ops.focal_options import build_focal
from acl_ops._ops.hints import AnyAxes, Backend, Constant, Integers, Mode, PoolingBorder, WindowLike
from acl_ops._ops.pooling import pool2d
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator


@documented(pool2d)
def focal(
    x: Any,
    /,
    window: WindowLike,
    mode: Mode,
    *,
    anchor: SupportsIndex | Integers | None = None,
    q: SupportsFloat | None = None,
    ddof: SupportsIndex = 0,
    border: PoolingBorder = None,
    cval: Constant = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    nodata: Constant = None,
    min_count: SupportsIndex | None = None,
    keep_missing: bool = False,
    axes: AnyAxes | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Take a statistic of each cell's neighbourhood: a filter, or a rolling window.

    Parameters
    ----------
    x : array
        Of any real dtype. In a pandas Series or DataFrame, windows run down the index.
    window : int, one for each of one to three axes, dict, or a footprint
        The sides of a box, or an array or nested list of bool, or of 0 and 1. A flat list or
        tuple is always sides. A footprint is not reflected. For a DataArray or a Dataset, a
        dict from dimension to number stands for `axes` too.
    anchor : int or one for each axis, optional
        The index, within the window, of the result's own cell. By default it is
        ``side // 2``, as in SciPy and in a centred `rolling`. -1 makes a trailing window.
    border : {"replicate", "constant", "mirror", "reflect", "wrap"}, or one an axis, optional
        What lies outside. By default nothing does, and a window at an edge has fewer cells.
        A result whose footprint meets no cell is missing.
    axes : int or sequence of int, optional
        One for each dimension of `window`, and by default the last ones. A single number goes
        to all of them, by default the last two. Channels-last data needs ``(-3, -2)``.

    Returns
    -------
    array
        Of `x`'s shape. Counts are int64. Maxima, minima, medians, majorities and all other
        results of floats keep `x`'s dtype. Other sums are int64, or uint64 for unsigned
        input. The rest are float32 for input of up to 16 bits, else float64.

    Examples
    --------
    >>> focal(np.array([1, 9, 2, 3, 4]), 3, "median", border="replicate")
    array([1, 2, 3, 3, 4])
    >>> focal(np.array([1.0, 3, 8, 4]), 2, "mean", anchor=-1, min_count=2)
    array([nan, 2. , 5.5, 6. ])
    >>> focal(np.uint8([[0, 10, 20, 30]]), [[1, 0, 1]], "quantile", q=0.25)
    array([[10.,  5., 15., 20.]], dtype=float32)
    """
    options = (
        window, mode, anchor, q, ddof, border, cval, nan_policy, nodata, min_count, keep_missing,
        axes, dtype,
    )  # fmt: skip
    return call(_UNDER_ARRAY if getattr(window, "ndim", 0) else _FOCAL, (x,), options, out, backend)


_FOCAL = Operator(focal, partial(build_focal, False))
_UNDER_ARRAY = Operator(focal, partial(build_focal, True), key="focal under an array")
