"""The one cache of prepared work. Calls, plans and the tasks that wrappers run all share it."""

from functools import lru_cache
from math import copysign
from operator import is_
from typing import Any

import numpy as np

from acl_ops._backends.cpu import isa, recent_calls
from acl_ops._core.footprints import Footprint
from acl_ops._runtime.frozen import FrozenArray, FrozenDict

#: A call takes two entries of a few kB, one by its options and one by its task.
_CAPACITY = 2048
_SCALARS = (int, float, str, type(None), type, np.dtype, np.generic)
_IMMUTABLE = (*_SCALARS, Footprint, FrozenArray, FrozenDict)
_FLOATS = (float, np.floating)


class Slot:
    """An entry of the cache, which its first user fills."""

    value: Any = None
    #: How many calls of this shape have come while it was empty, and could resize another's work.
    resized_runs = 0


@lru_cache(_CAPACITY)
def slot(*key: Any) -> Slot:
    return Slot()


#: The quick way to what slots hold, for calls on NumPy arrays that have come before.
recent = recent_calls()


def clear() -> None:
    slot.cache_clear()
    recent.clear()


isa.on_change.append(clear)  # What is prepared holds the addresses of kernels.


def is_immutable(option: Any) -> bool:
    if type(option) is tuple:
        return all(map(is_immutable, option))
    return isinstance(option, _IMMUTABLE)


def are_identical(options: tuple[Any, ...], equal: tuple[Any, ...]) -> bool:
    """Whether equal options mean the same. 3.0 is refused where 3 is not, and -0.0 is not 0.0."""
    if options is equal or all(map(is_, options, equal)):
        return True
    return all(a is b or _is_identical(a, b) for a, b in zip(options, equal, strict=True))


def _is_identical(a: Any, b: Any) -> bool:
    if type(a) is tuple:
        return type(b) is tuple and are_identical(a, b)
    is_float = isinstance(a, _FLOATS)
    return type(a) is type(b) and not (is_float and copysign(1, a) != copysign(1, b))
