"""floor and the logical functions."""

from functools import partial
from typing import Any, Literal

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.tasks import Floor, Logical, Operand
from acl_ops._ops import checks
from acl_ops._ops.hints import Backend
from acl_ops._runtime.dispatch import call
from acl_ops._runtime.operators import Operator, Request
from acl_ops._runtime.shortcuts import contiguous

_NUMERIC = dtypes.REAL + dtypes.COMPLEX


def floor(x: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Round each element down to a whole number.

    Parameters
    ----------
    x : array
        Of any real dtype. Integers and bool come back as a copy.
    out : array, optional
        Receives the result, and is returned. It may be `x`.
    backend : {"cpu", "opencl", "cuda", "array_api"}, optional
        Forces a back end. By default the kind of array decides.

    Returns
    -------
    array
        Of `x`'s shape and dtype. -0.0, infinities and NaN are kept.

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


def logical_or(x1: Any, x2: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Find where either of two arrays is true.

    Parameters
    ----------
    x1, x2 : array or scalar
        Of any numeric dtype; they broadcast. NaN and all that is not zero are true.
    out : array, optional
        Receives the result, and is returned. It may be an input.
    backend : {"cpu", "opencl", "cuda", "array_api"}, optional
        Forces a back end. By default the kind of array decides.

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


def logical_and(x1: Any, x2: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Find where both of two arrays are true.

    The parameters and the result are those of `logical_or`.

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


def logical_not(x: Any, /, out: Any = None, *, backend: Backend = None) -> Any:
    """Find where an array is zero.

    The parameters and the result are those of `logical_or`, with one input.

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


def _floor_task(request: Request) -> Floor:
    checks.dtype_in("x", request.inputs[0])
    return Floor(request.inputs, request.inputs)


def _not_task(request: Request) -> Logical:
    (x,) = request.inputs
    checks.dtype_in("x", x, _NUMERIC)
    return Logical(request.inputs, (Operand(x.shape, "bool"),), "not")


def _binary_task(op: Literal["or", "and"], request: Request) -> Logical:
    x1, x2 = request.inputs
    checks.dtype_in("x1", x1, _NUMERIC)
    checks.dtype_in("x2", x2, _NUMERIC)
    return Logical(request.inputs, (Operand(checks.broadcast("x1 and x2", x1, x2), "bool"),), op)


def _truth(value: Any, partner: str | None) -> NDArray[Any]:
    is_number = not isinstance(value, np.generic) or value.dtype.kind in "biufc"
    return np.asarray(bool(value) if is_number else value)


_FLOOR = Operator(floor, _floor_task)
_OR = Operator(logical_or, partial(_binary_task, "or"), scalar=_truth)
_AND = Operator(logical_and, partial(_binary_task, "and"), scalar=_truth)
_NOT = Operator(logical_not, _not_task, scalar=_truth)
