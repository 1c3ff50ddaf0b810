"""Axes by name."""

from collections.abc import Hashable, Mapping
from typing import Any, Self, SupportsIndex

import numpy as np

from acl_ops._core.operand import replaced
from acl_ops._core.task import Arrays
from acl_ops._runtime.kind import Call


class _NamedAxis(int):
    """An axis's number, which errors show as the caller spelt it."""

    name: Hashable

    def __new__(cls, number: int, name: Hashable) -> Self:
        axis = super().__new__(cls, number)
        axis.name = name
        return axis

    def __repr__(self) -> str:
        return repr(self.name)


class _Keys(tuple[int, ...]):
    """The axes that a dict names, which errors show with the option that they come from."""

    option: str

    def __repr__(self) -> str:
        return f"the keys of {self.option}"


def of_result(inputs: Arrays) -> tuple[Hashable, ...]:
    """The result's dimensions, in the order that xarray broadcasts them to."""
    return tuple(dict.fromkeys(dim for x in inputs for dim in getattr(x, "dims", ())))


def are_named(call: Call) -> bool:
    if call.operator.sizes_by_dimension(call.options):
        return True
    place = call.operator.axes_option
    return place is not None and any(map(_is_name, _items(call.options[place])))


def names_in(call: Call, dims: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The dimensions with windows of a Dataset, whose own have no order to number them by."""
    place = call.operator.axes_option
    assert place is not None
    axes = call.options[place]
    if not (call.operator.sizes_by_dimension(call.options) or _are_names(axes)):
        raise (ValueError if axes is None else TypeError)(
            f"for a Dataset, axes must name some of its dimensions {dims}, got axes={axes!r}"
        )
    return tuple(dims[number] for number in _items(numbered_options(call, dims)[place]))


def numbered_options(call: Call, dims: tuple[Hashable, ...]) -> tuple[Any, ...]:
    """The call's options, with numbers for the names in `axes`, and sequences for a dict."""
    place = call.operator.axes_option
    if place is None or not are_named(call):
        return call.options
    axes = call.options[place]
    if found := call.operator.sizes_by_dimension(call.options):
        sizes = call.options[found[0]]
        keys = _keys(f"{found[1]}={sizes!r}", sizes, axes, dims)
        return replaced(call.options, [found[0], place], [tuple(sizes.values()), keys])
    numbers = tuple(_number(axis, dims) if _is_name(axis) else axis for axis in _items(axes))
    axes = numbers if _is_sequence(axes) else numbers[0]
    return replaced(call.options, [place], [axes])


def _keys(option: str, sizes: Mapping[Any, Any], axes: Any, dims: tuple[Hashable, ...]) -> _Keys:
    if axes is not None:
        raise ValueError(f"{option} names the axes, so axes must be None, got {axes!r}")
    if not (1 <= len(sizes) <= 3 and all(name in dims for name in sizes)):
        raise ValueError(f"{option} must name one to three of x's dimensions {dims}")
    keys = _Keys(map(dims.index, sizes))
    keys.option = option
    return keys


def _is_sequence(axes: Any) -> bool:
    return isinstance(axes, tuple | list) or (isinstance(axes, np.ndarray) and axes.ndim == 1)


def _items(axes: Any) -> list[Any]:
    return list(axes) if _is_sequence(axes) else [axes]


def _is_name(axis: Any) -> bool:
    return axis is not None and isinstance(axis, Hashable) and not isinstance(axis, SupportsIndex)


def _are_names(axes: Any) -> bool:
    return bool(items := _items(axes)) and all(map(_is_name, items))


def _number(name: Hashable, dims: tuple[Hashable, ...]) -> int:
    if name not in dims:
        error = TypeError if isinstance(name, float) else ValueError
        raise error(f"axes must be integers or among x's dimensions {dims}, got {name!r}")
    return _NamedAxis(dims.index(name), name)
