"""Lists, dicts and arrays among a call's options, in a form that can be looked up."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The cache keeps the bytes of each array that it knows. A larger one takes far longer to apply
#: than to validate.
_MOST_FROZEN_BYTES = 1 << 16
#: The same for nested lists, which repetition can make far larger than memory.
_MOST_LISTED_ITEMS = 1 << 16
#: A valid one has an item for each axis with windows.
_MOST_ITEMS_OF_DICT = 3


class FrozenArray:
    """A read-only copy of an array, which is equal only to itself."""

    __slots__ = ("array",)

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], data: bytes) -> None:
        self.array: NDArray[Any] = np.ndarray(shape, dtype, data)


class FrozenDict:
    """A copy of a dict of numbers, which is equal only to itself."""

    __slots__ = ("items",)

    def __init__(self, keys: tuple[Hashable, ...], *numbers: float) -> None:
        self.items = tuple(zip(keys, numbers, strict=True))


#: Arrays with the same bytes share one, so that a call looks up and compares only its address.
_frozen = lru_cache(FrozenArray)
#: So do dicts with the same items in the same order. 3.0 is refused where 3 is not.
_frozen_dict = lru_cache(typed=True)(FrozenDict)


def hashable_options(options: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The options with lists as tuples and with arrays and dicts frozen, or None if it has none."""
    changed = None
    for number, option in enumerate(options):
        if (cls := type(option)) is np.ndarray:
            if option.nbytes <= _MOST_FROZEN_BYTES and option.dtype.kind in "biuf":
                changed = changed or [*options]
                changed[number] = _frozen(option.shape, option.dtype, option.tobytes())
        elif cls is list and _apparent_size(option) <= _MOST_LISTED_ITEMS:
            changed = changed or [*options]
            changed[number] = _without_lists(option)
        elif cls is dict and len(option) <= _MOST_ITEMS_OF_DICT and _has_only_numbers(option):
            changed = changed or [*options]
            changed[number] = _frozen_dict(tuple(option), *option.values())
    return tuple(changed) if changed else None


def thawed(options: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(_thawed, options))


def _thawed(option: Any) -> Any:
    if type(option) is FrozenDict:
        return dict(option.items)
    return option.array if type(option) is FrozenArray else option


def _has_only_numbers(option: dict[Any, Any]) -> bool:
    return all(isinstance(value, int | float | np.number) for value in option.values())


def _apparent_size(option: Any) -> int:
    """The number of items in nested lists, going by the first list at each depth."""
    return len(option) * _apparent_size(option[0]) if type(option) is list and option else 1


def _without_lists(option: Any) -> Any:
    return tuple(map(_without_lists, option)) if type(option) in (list, tuple) else option
