"""floor and the logical functions."""

from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from acl_ops._core.pipeline.pointwise import Floor, Logical
from acl_ops._ops.docstrings import documented
from acl_ops._ops.hints import Backend
from acl_ops._runtime.entry import call, contiguous
from acl_ops._runtime.operators import Operator


@documented()
def floor(x: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Round each element down to a whole number.

    Returns
    -------
    array
        It has `x`'s shape and dtype. Integers, bool, -0.0, infinities and NaN are unchanged.

    Examples
    --------
    >>> floor(np.array([-1.5, -0.0, 2.7]))
    array([-2., -0.,  2.])
    """
    if type(x) is ndarray and backend is None:
        result = contiguous.floor(x, out)
        if result is not None:
            return result
    return call(_FLOOR, (x,), (), out, backend)


@documented()
def logical_or(x1: Any, x2: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Find where either of two arrays is true.

    Parameters
    ----------
    x1, x2 : array or scalar
        The inputs, which are broadcast together. Any number but zero is true, even NaN.

    Returns
    -------
    array of bool

    Examples
    --------
    >>> logical_or(np.array([0, 0, 7]), np.array([0.0, np.nan, 0.0]))
    array([False,  True,  True])
    """
    if type(x1) is ndarray and backend is None:
        result = contiguous.logical_or(x1, x2, out)
        if result is not None:
            return result
    return call(_OR, (x1, x2), (), out, backend)


@documented(logical_or)
def logical_and(x1: Any, x2: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Find where both of two arrays are true.

    Examples
    --------
    >>> logical_and(np.array([0, 2, 4]), np.array([1, 1, 0]))
    array([False,  True, False])
    """
    if type(x1) is ndarray and backend is None:
        result = contiguous.logical_and(x1, x2, out)
        if result is not None:
            return result
    return call(_AND, (x1, x2), (), out, backend)


@documented(logical_or)
def logical_not(x: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Find where an array is zero.

    Parameters
    ----------
    x : array
        The input. Any number but zero is true, even NaN.

    Examples
    --------
    >>> logical_not(np.array([0.0, 0.5, np.nan]))
    array([ True, False, False])
    """
    if type(x) is ndarray and backend is None:
        result = contiguous.logical_not(x, out)
        if result is not None:
            return result
    return call(_NOT, (x,), (), out, backend)


def _truth(value: Any, partner: str | None) -> NDArray[Any]:
    is_number = not isinstance(value, np.generic) or value.dtype.kind in "biufc"
    return np.asarray(bool(value) if is_number else value)


_FLOOR = Operator(floor, lambda _: Floor(), ufunc=np.floor)
_OR = Operator(logical_or, lambda _: Logical(function="or"), scalar=_truth, ufunc=np.logical_or)
_AND = Operator(logical_and, lambda _: Logical(function="and"), scalar=_truth, ufunc=np.logical_and)
_NOT = Operator(logical_not, lambda _: Logical(function="not"), scalar=_truth, ufunc=np.logical_not)
