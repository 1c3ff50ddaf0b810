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
    x : array
        Of any real dtype, with two or more dimensions. NaN propagates.
    iterations : int
        The result is that of so many calls, in far less time. 0 copies.
    footprint : {"square", "cross"}
        All nine cells, or the pixel and the four that share an edge with it.
    border : {"replicate", "constant", "mirror", "reflect", "wrap", "valid"}, or a pair
        What lies outside: the edge pixel, `cval`, the image reflected about the edge pixel
        or about its edge, or the image's other end. "valid" keeps only fully covered pixels,
        so each iteration takes 2 off an axis. A pair gives each axis its own border, and a
        constant then has the corners.
    nodata : number, optional
        Cells that equal it are missing, like masked ones, and so is NaN. Windows leave them
        out, so each iteration fills the rim of a hole. What stays missing is `nodata`.
        By default it is a DataArray's own fill value.
    keep_missing : bool
        The result is missing wherever `x` is. NaN then counts as missing.
    axes : (row axis, column axis), optional
        By default the last two. A colour image needs ``(0, 1)``.

    Returns
    -------
    array
        Of `x`'s dtype.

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
    """Replace each cell with the maximum under a footprint, as SciPy's `grey_dilation` does.

    Parameters
    ----------
    x : array
        Of any real dtype. NaN propagates.
    footprint : int or array-like
        `n` is the box of n cells along each of `axes`. An array of bool, or of 0 and 1, is
        in host memory and has one to three dimensions. Either has at most 1025 cells on a
        side, and 2**24 in all. Dilation reflects it.
    iterations : int
        The result is that of so many calls. At most 1024, unless the footprint is a box
        with odd sides or the 3x3 cross, whose iterations take far less than a pass each.
    border : {None, "replicate", "constant", "mirror", "reflect", "wrap", "valid"}, or one an axis
        What lies outside: nothing that could win, the edge cell, `cval`, the input reflected
        about the edge cell or about its edge, or its other end. None has the corners too.
        "valid" takes ``side - 1`` off an axis in each pass.
    axes : int or sequence of int, optional
        One for each dimension of the footprint; by default the last. A number's are by
        default the last two, or the only one.

    Returns
    -------
    array
        Of `x`'s dtype.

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
    """Replace each cell with the minimum under a footprint, as SciPy's `grey_erosion` does.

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
    """Erode and then dilate, which removes peaks that the footprint does not fit into.

    Each half has its `iterations`.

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
    """Dilate and then erode, which fills pits that the footprint does not fit into.

    Each half has its `iterations`.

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
