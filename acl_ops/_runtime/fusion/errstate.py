"""NumPy's handling of floating-point errors, which kernels never report."""

from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from functools import lru_cache
from typing import Any

import numpy as np


def _ignoring_all() -> tuple[ContextVar[Any], Any]:
    """Where NumPy keeps its settings, and those that ignore every error.

    `np.geterr` and `np.errstate` each take as long as a step on a small array.
    """
    with np.errstate(all="ignore"):
        ((variable, settings),) = copy_context().items()
    return variable, settings


_SETTINGS, _IGNORING = Context().run(_ignoring_all)


def without_warnings(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Call a function with NumPy's warnings off, as they are in fused steps, but not its traps."""
    if is_trapping():
        return function(*arguments, **keywords)
    token = _SETTINGS.set(_IGNORING)
    try:
        return function(*arguments, **keywords)
    finally:
        _SETTINGS.reset(token)


def is_trapping() -> bool:
    """Whether `np.errstate` or `np.seterr` has asked for more than the usual warnings."""
    return _is_trapping_under(_SETTINGS.get(None))


@lru_cache(8)
def _is_trapping_under(settings: object) -> bool:
    return not {*np.geterr().values()} <= {"ignore", "warn"}
