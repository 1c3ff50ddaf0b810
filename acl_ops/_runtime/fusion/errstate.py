"""NumPy's handling of floating-point errors, which kernels never report."""

from contextvars import Context, ContextVar, copy_context
from functools import lru_cache
from typing import Any

import numpy as np


def _errstate_variable() -> ContextVar[Any]:
    """Where NumPy keeps its settings. `np.geterr` would add a fifth to the cost of a step."""
    with np.errstate(all="ignore"):
        (variable,) = copy_context()
    return variable


_SETTINGS = Context().run(_errstate_variable)


def is_trapping() -> bool:
    """Whether `np.errstate` or `np.seterr` has asked for more than the usual warnings."""
    return _is_trapping_under(_SETTINGS.get(None))


@lru_cache(8)
def _is_trapping_under(settings: object) -> bool:
    return not {*np.geterr().values()} <= {"ignore", "warn"}
