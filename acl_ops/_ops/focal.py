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
        The input, of bool, integers or floats. In pandas, windows run down the rows.
    window : int, sequence of int, dict or array-like
        A number is the side of a box, and a flat list or tuple gives one to three sides. For
        any other shape pass a footprint: an array or nested list of bool, or of 0 and 1, which
        is not flipped. Where it covers no cell, the result is missing. For xarray, a dict such
        as ``{"time": 5}`` also sets `axes`.
    anchor : int or sequence of int, optional
        The position of the result's own cell within the window. The default, ``side // 2``,
        centres the window, and -1 makes it a trailing one.
    axes : int or sequence of int, optional
        The axes along which the window lies, by default the last ones, or the last two if
        `window` is a number. For a colour image with its channels last, pass ``(-3, -2)``.

    Returns
    -------
    array
        It has `x`'s shape. Counts are int64. Otherwise floats keep their dtype, and so does any
        maximum, minimum, median or majority. Integer sums are int64, or uint64 if unsigned.
        The rest are float32 for input of up to 16 bits, and else float64.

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
