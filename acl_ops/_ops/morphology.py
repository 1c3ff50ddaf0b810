"""Dilation, erosion, opening and closing."""

from functools import partial
from typing import Any, Literal, SupportsIndex

from acl_ops._core.statistics import MAX, MIN
from acl_ops._ops.docstrings import documented
from acl_ops._ops.hints import Axes, Backend, Borders, Cells, Constant, FilterBorder
from acl_ops._ops.morphology_options import build_3x3, build_morphology
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator


@documented()
def dilate3x3(
    x: Any,
    /,
    *,
    iterations: SupportsIndex = 1,
    footprint: Literal["square", "cross"] = "square",
    border: Borders = "replicate",
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Replace each pixel with the maximum of its 3x3 neighbourhood.

    Parameters
    ----------
    iterations : int
        How many times to apply it, which is far quicker than that many calls. 0 gives a copy.
    footprint : {"square", "cross"}
        The neighbourhood: all nine cells, or the pixel and the four that share an edge with it.
    nodata : number, optional
        The value that marks missing cells, by default a DataArray's fill value. Windows skip
        those cells, so each pass fills the rim of a hole, and what stays missing is `nodata`.
        NaN is skipped too, whereas without `nodata` it spreads.

    Returns
    -------
    array
        It has `x`'s dtype and, unless the border is "valid", its shape.

    Examples
    --------
    >>> dilate3x3(np.array([[0, 0, 0, 0], [0, 5, 0, 0]]), footprint="cross")
    array([[0, 5, 0, 0],
           [5, 5, 5, 0]])
    """
    options = iterations, footprint, border, cval, nodata, keep_missing, axes
    return call(_DILATE_3X3, (x,), options, out, backend)


@documented(dilate3x3)
def erode3x3(
    x: Any,
    /,
    *,
    iterations: SupportsIndex = 1,
    footprint: Literal["square", "cross"] = "square",
    border: Borders = "replicate",
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Replace each pixel with the minimum of its 3x3 neighbourhood.

    Examples
    --------
    >>> erode3x3(np.array([[9, 9, 9, 9], [9, 9, 9, 1]]))
    array([[9, 9, 1, 1],
           [9, 9, 1, 1]])
    """
    options = iterations, footprint, border, cval, nodata, keep_missing, axes
    return call(_ERODE_3X3, (x,), options, out, backend)


@documented(dilate3x3)
def dilate(
    x: Any,
    /,
    footprint: Cells,
    *,
    iterations: SupportsIndex = 1,
    border: FilterBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: SupportsIndex | str | Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Grow bright regions: replace each cell with the maximum under a footprint.

    The footprint is flipped, as in SciPy's `grey_dilation`.

    Parameters
    ----------
    footprint : int or array-like
        The neighbourhood. A number is the side of a box. Otherwise pass an array or list of
        bool, or of 0 and 1, with one to three dimensions, in host memory: a 3 by 5 box is
        ``np.ones((3, 5))``. It may have 1025 cells on a side, and 2**24 in all.
    iterations : int
        How many times to apply it. The limit is 1024, except for a box with odd sides and the
        3x3 cross, whose iterations take far less than a pass each. 0 gives a copy.
    border : str, None, or one for each axis
        What lies beyond the edge. With None nothing does, so only the input's cells count.
        "replicate" repeats the edge cell, "mirror" reflects the input without repeating that
        cell, "reflect" repeats it too, "wrap" continues from the other end, and "constant" is
        `cval`. "valid" crops each pass's result to the windows that fit.
    axes : int or sequence of int, optional
        The axes along which the footprint lies, by default the last ones, or the last two if
        it is a number. For a colour image with its channels last, pass ``(-3, -2)``.

    Examples
    --------
    >>> dilate(np.array([0, 0, 5, 0, 0, 0]), [1, 0, 1])
    array([0, 5, 0, 5, 0, 0])
    """
    options = footprint, iterations, border, cval, nodata, keep_missing, axes
    return call(_DILATE, (x,), options, out, backend)


@documented(dilate)
def erode(
    x: Any,
    /,
    footprint: Cells,
    *,
    iterations: SupportsIndex = 1,
    border: FilterBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: SupportsIndex | str | Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Shrink bright regions: replace each cell with the minimum under a footprint.

    The footprint is not flipped, as in SciPy's `grey_erosion`.

    Examples
    --------
    >>> erode(np.array([9, 9, 1, 9, 9]), [1, 1, 1])
    array([9, 1, 1, 1, 9])
    """
    options = footprint, iterations, border, cval, nodata, keep_missing, axes
    return call(_ERODE, (x,), options, out, backend)


@documented(dilate)
def opening(
    x: Any,
    /,
    footprint: Cells,
    *,
    iterations: SupportsIndex = 1,
    border: FilterBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: SupportsIndex | str | Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Remove bright specks that the footprint does not fit into.

    It erodes `iterations` times, and then dilates as many times.

    Examples
    --------
    >>> opening(np.array([0, 7, 0, 4, 5, 4]), [1, 1, 1])
    array([0, 0, 0, 4, 4, 4])
    """
    options = footprint, iterations, border, cval, nodata, keep_missing, axes
    return call(_OPENING, (x,), options, out, backend)


@documented(dilate)
def closing(
    x: Any,
    /,
    footprint: Cells,
    *,
    iterations: SupportsIndex = 1,
    border: FilterBorder = None,
    cval: Constant = None,
    nodata: Constant = None,
    keep_missing: bool = False,
    axes: SupportsIndex | str | Axes | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Fill dark specks that the footprint does not fit into.

    It dilates `iterations` times, and then erodes as many times.

    Examples
    --------
    >>> closing(np.array([5, 0, 5, 1, 1, 1]), [1, 1, 1])
    array([5, 5, 5, 1, 1, 1])
    """
    options = footprint, iterations, border, cval, nodata, keep_missing, axes
    return call(_CLOSING, (x,), options, out, backend)


_DILATE_3X3 = Operator(dilate3x3, partial(build_3x3, MAX))
_ERODE_3X3 = Operator(erode3x3, partial(build_3x3, MIN))
_DILATE = Operator(dilate, partial(build_morphology, MAX, None))
_ERODE = Operator(erode, partial(build_morphology, MIN, None))
_OPENING = Operator(opening, partial(build_morphology, MIN, MAX))
_CLOSING = Operator(closing, partial(build_morphology, MAX, MIN))
