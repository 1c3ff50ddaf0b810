"""dilate3x3 and erode3x3."""

from functools import partial
from typing import Any, Literal, SupportsIndex

from acl_ops._core.geometry import Border
from acl_ops._core.ops.filters import Morphology
from acl_ops._core.statistics import MAX, MIN, Extreme
from acl_ops._ops import checks
from acl_ops._ops.hints import Backend, BorderMode, Constant, Pair
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator, Request


def dilate3x3(
    x: Any,
    /,
    *,
    iterations: SupportsIndex = 1,
    footprint: Literal["square", "cross"] = "square",
    border: BorderMode = "replicate",
    cval: Constant = None,
    axes: Pair | None = None,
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
    border : {"replicate", "constant", "mirror", "valid"}
        What lies outside: the edge pixel, `cval`, or the image reflected about the
        edge pixel. "valid" keeps only fully covered pixels, so each iteration takes
        2 off both axes.
    cval : number, optional
        Required by "constant" and refused otherwise. It must fit `x`'s dtype.
    axes : (row axis, column axis), optional
        By default the last two. A colour image needs ``(0, 1)``.
    out : array, optional
        Receives the result, and is returned. It may be `x`.
    backend : {"cpu", "opencl", "cuda", "array_api"}, optional
        Forces a back end. By default the kind of array decides.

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
    return call(_DILATE, (x,), (iterations, footprint, border, cval, axes), out, backend)


def erode3x3(
    x: Any,
    /,
    *,
    iterations: SupportsIndex = 1,
    footprint: Literal["square", "cross"] = "square",
    border: BorderMode = "replicate",
    cval: Constant = None,
    axes: Pair | None = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Replace each pixel with the minimum of its 3x3 neighbourhood.

    The parameters and the result are those of `dilate3x3`.

    Examples
    --------
    >>> erode3x3(np.array([[9, 9, 9, 9], [9, 9, 9, 1]]))
    array([[9, 9, 1, 1],
           [9, 9, 1, 1]])
    """
    return call(_ERODE, (x,), (iterations, footprint, border, cval, axes), out, backend)


def _morphology(
    statistic: Extreme,
    request: Request,
    iterations: Any,
    footprint: Any,
    border: Any,
    cval: Any,
    axes: Any,
) -> Morphology:
    axes = checks.image_axes(request, axes)
    iterations = checks.integer("iterations", iterations, 0)
    footprint = checks.choice("footprint", footprint, ("square", "cross"))
    border = checks.border(border, cval, request.inputs[0].dtype)
    if iterations == 0:
        footprint, border = "square", Border("replicate")
    return Morphology(
        axes=axes, border=border, statistic=statistic, iterations=iterations, footprint=footprint
    )


_DILATE = Operator(dilate3x3, partial(_morphology, MAX))
_ERODE = Operator(erode3x3, partial(_morphology, MIN))
