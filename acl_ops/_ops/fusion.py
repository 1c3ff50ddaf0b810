"""fuse."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, ParamSpec, TypeVar
from weakref import ref

from acl_ops._core.lazy import importing
from acl_ops._runtime.entry import is_compiling

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def fuse(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Run a chain of operators and arithmetic in one pass over memory.

    At each call, the function runs on stand-ins that record its steps, and the steps then run
    together. A stand-in has the `shape`, `ndim` and `dtype` of its array, but no values.

    Parameters
    ----------
    function : callable
        It must return an array or a tuple of arrays. It may use our operators; `+ - * /`,
        `** 2`, unary `-`, `abs`, comparisons and `& | ^ ~`; `astype`, or a tensor's `to`; and
        the array library's `where`, `minimum`, `maximum`, `clip`, `abs`, `sqrt`, `square`,
        `floor`, `round`, `isnan`, `hypot` and `logical_*`. It may slice an argument, as in
        ``rgb[..., 0]``. Anything else raises TypeError.

    Returns
    -------
    callable
        It returns what `function` would, and makes no intermediate of the image's size.

    Examples
    --------
    >>> @fuse
    ... def cover(image, threshold):
    ...     return pool2d(dilate3x3(image > threshold), 2, mode="avg")
    >>> cover(np.eye(4), 0.5).tolist()
    [[1.0, 0.75], [0.75, 1.0]]
    """
    if not callable(function):
        raise TypeError(
            f"function must be callable, got {function!r}; write @acl_ops.fuse above a def"
        )
    if is_compiling():
        return function  # `torch.compile` cannot trace a lock, and would not fuse anyway.
    with importing:
        from acl_ops._runtime.fusion import call

    # A function that is fused anew for each call still has one key.
    key = ref(function) if isinstance(function, FunctionType) else object()

    @wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        if is_compiling():
            return function(*arguments, **keywords)
        return call(function, key, arguments, keywords)

    return fused
