"""Lists and arrays among a call's options, such as a footprint, in a form that can be looked up."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The cache keeps the bytes of each array that it knows. A larger one takes far longer to apply
#: than to validate.
_MOST_FROZEN_BYTES = 1 << 16
#: The same for nested lists, which repetition can make far larger than memory.
_MOST_LISTED_ITEMS = 1 << 16


class FrozenArray:
    """A read-only copy of an array, which is equal only to itself."""

    __slots__ = ("array",)

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], data: bytes) -> None:
        self.array: NDArray[Any] = np.ndarray(shape, dtype, data)


#: Arrays with the same bytes share one, so that a call looks up and compares only its address.
_frozen = lru_cache(FrozenArray)


def hashable_options(options: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The options with lists as tuples and with arrays frozen, or None if there are neither."""
    changed = None
    for number, option in enumerate(options):
        if (cls := type(option)) is np.ndarray:
            if option.nbytes <= _MOST_FROZEN_BYTES and option.dtype.kind in "biuf":
                changed = changed or [*options]
                changed[number] = _frozen(option.shape, option.dtype, option.tobytes())
        elif cls is list and _apparent_size(option) <= _MOST_LISTED_ITEMS:
            changed = changed or [*options]
            changed[number] = _without_lists(option)
    return tuple(changed) if changed else None


def thawed(options: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(x.array if type(x) is FrozenArray else x for x in options)


def _apparent_size(option: Any) -> int:
    """The number of items in nested lists, going by the first list at each depth."""
    return len(option) * _apparent_size(option[0]) if type(option) is list and option else 1


def _without_lists(option: Any) -> Any:
    return tuple(map(_without_lists, option)) if type(option) in (list, tuple) else option
