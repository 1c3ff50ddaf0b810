"""The ways in which Python and the array libraries spell the operations that fuse."""

import operator
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from acl_ops._core.pipeline import derived
from acl_ops._runtime.fusion.refusals import refusal

_FUNCTIONS_OF_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
    "neg": "negative",
    "abs": "abs",
    "invert": "bitwise_invert",
}
#: By the name of the special method: the function of Arithmetic, and what calls that method.
OPERATORS = {
    name: (function, getattr(operator, f"__{name}__"))
    for name, function in _FUNCTIONS_OF_OPERATORS.items()
}
#: Those that can be reflected, and done in place.
SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "and": "&", "or": "|", "xor": "^"}

_OTHER_SYMBOLS = {"floordiv": "//", "mod": "%", "matmul": "@", "divmod": "divmod"}
_OTHER_SYMBOLS |= {"lshift": "<<", "rshift": ">>"}
#: Special methods, and how an error names them.
REFUSED = {
    **{side + name: f"`{symbol}`" for name, symbol in _OTHER_SYMBOLS.items() for side in ("", "r")},
    **{name: f"`{name}()`" for name in ("bool", "complex", "float", "int", "len", "round")},
    "array": "`np.asarray`",
    "dask_tokenize": "a function of Dask's",
    "dlpack": "`from_dlpack`",
    "ipow": "`**=`",
    "iter": "iteration",
    "pos": "unary `+`",
    "reduce_ex": "copying or pickling",
    "rpow": "`**` with an array as its exponent",
    "setitem": "assigning to an index",
}

#: By the name of a library's function.
_FUNCTIONS = {
    **{name: name for name in ("astype", "clip", "maximum", "minimum", "sqrt", "where")},
    **{function: function for function in _FUNCTIONS_OF_OPERATORS.values()},
    **{function: function for function in derived.FUNCTIONS},
    **_FUNCTIONS_OF_OPERATORS,
    **dict.fromkeys(("**", "pow", "power"), "pow"),
    "absolute": "abs",
    "around": "round",
    "clamp": "clip",
    "div": "divide",
    "rint": "round",
    "to": "astype",
    "true_divide": "divide",
}
_UNARY = ("abs", "bitwise_invert", "floor", "isnan", "logical_not", "negative", "round", "sqrt")
_ARITIES = {**dict.fromkeys(_UNARY, 1), "square": 1, "where": 3}


class Method(NamedTuple):
    name: str

    def __call__(self, x: Any, *arguments: Any, **keywords: Any) -> Any:
        return getattr(x, self.name)(*arguments, **keywords)


METHODS = {
    name: Method(name)
    for name in ("abs", "astype", "clamp", "clip", "pow", "sqrt", "to", *derived.FUNCTIONS)
}


class _Cast(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...]

    def __call__(self, x: Any) -> Any:
        return self.function(x, *self.arguments, **dict(self.keywords))


class _OneSidedClip(NamedTuple):
    function: Callable[..., Any]
    #: A tuple equals any other, so this keeps it apart from a `_Cast`.
    side: str

    def __call__(self, x: Any, bound: Any) -> Any:
        return self.function(x, *((bound, None) if self.side == "maximum" else (None, bound)))


class _Square(NamedTuple):
    function: Callable[..., Any]
    #: The type of the exponent, which has a say in the result's dtype.
    exponent: type

    def __call__(self, x: Any) -> Any:
        return self.function(x, self.exponent(2))


def read(name: str, function: Any, arguments: Any, keywords: Any) -> tuple[Any, ...]:
    """A call as the function of Arithmetic, what does it to real operands, and the operands."""
    meant = _FUNCTIONS.get(name.strip("_") if name.startswith("__") else name)
    keywords = keywords and {key: value for key, value in keywords.items() if value is not None}
    if "out" in keywords:
        raise refusal(f"`out=` of `{name}`")
    if meant is None:
        raise refusal(f"`{name}`")
    if meant == "astype":
        return _cast(name, function, arguments, keywords)
    if meant == "clip":
        return _clip(name, function, arguments, keywords)
    if meant == "round" and name != "rint":  # The second argument of a ufunc is its `out`.
        decimals = arguments[1] if arguments[1:] else keywords.pop("decimals", 0)
        if not _is_number(decimals, 0):
            raise refusal(f"`{name}` to {decimals!r} decimals")
        arguments = [arguments[0], *(x for x in arguments[2:] if x is not None)]
    if keywords or len(arguments) != _ARITIES.get(meant, 2):
        options = "".join(f", {key}=" for key in keywords)
        raise refusal(f"`{name}` with {len(arguments)} arguments{options}")
    if meant == "pow":
        if not _is_number(arguments[1], 2):
            raise refusal(f"`{name}` with any exponent but the number 2")
        return "square", _Square(function, type(arguments[1])), arguments[0]
    return meant, function, *arguments


def _is_number(x: Any, number: int) -> bool:
    return isinstance(x, int | float | np.integer | np.floating) and bool(x == number)


def _cast(name: str, function: Any, arguments: Any, keywords: Any) -> tuple[Any, ...]:
    targets = others = arguments[1:]
    if keywords:
        targets += tuple(keywords[key] for key in keywords.keys() - {"casting", "copy"})
    # A tensor's `to` takes devices and other tensors too.
    if len(targets) != 1 or (name == "to" and type(targets[0]).__name__ != "dtype"):
        raise refusal(f"`{name}` with more than a dtype")
    return "astype", _Cast(function, others, tuple(keywords.items())), arguments[0]


def _clip(name: str, function: Any, arguments: Any, keywords: Any) -> tuple[Any, ...]:
    padded = [*arguments, None, None]
    x, low, high, *others = padded
    low = keywords.pop("min", keywords.pop("a_min", low))
    high = keywords.pop("max", keywords.pop("a_max", high))
    if keywords or any(each is not None for each in others) or (low is None and high is None):
        raise refusal(f"`{name}` with anything but one or two bounds")
    if low is None or high is None:
        side, bound = ("minimum", high) if low is None else ("maximum", low)
        return side, _OneSidedClip(function, side), x, bound
    return "clip", function, x, low, high


class Rearrangement:
    """A function of an array and of options, which may be slices and arrays, as a key."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        self._call = function, arguments, keywords
        self._key = pickle.dumps(self._call)

    def __call__(self, x: Any) -> Any:
        function, arguments, keywords = self._call
        return function(x, *arguments, **keywords)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: Any) -> bool:
        return type(other) is Rearrangement and other._key == self._key


def is_basic(key: Any) -> bool:
    """Whether an index is of integers, slices, `...` and None, so that it reads no values."""
    items = key if isinstance(key, tuple) else (key,)
    parts = ((x.start, x.stop, x.step) if type(x) is slice else (x,) for x in items)
    return all(
        x is None or x is ... or type(x) is int or isinstance(x, np.integer)
        for part in parts
        for x in part
    )


def only_aligns(key: Any) -> bool:
    """Whether an index adds axes or picks labels, as xarray does with the operands of a ufunc."""
    return all(
        item is None or item is ... or isinstance(item, np.ndarray) or item == slice(None)
        for item in (key if isinstance(key, tuple) else (key,))
    )


class _Namespace:
    """A library's own, but the functions that fuse take stand-ins."""

    def __init__(self, library: Any, dispatch: Callable[..., Any]) -> None:
        self._library, self._dispatch = library, dispatch

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._library, name)
        is_function = callable(found) and not isinstance(found, type)
        return partial(self._call, name, found) if is_function else found

    def _call(self, name: str, function: Any, *arguments: Any, **keywords: Any) -> Any:
        if any(hasattr(type(x), "number_in") for x in arguments):
            return self._dispatch(name, function, arguments, keywords)
        return function(*arguments, **keywords)


def namespace_of(sample: Any, dispatch: Callable[..., Any]) -> Any:
    # NumPy's functions reach all that can override them, and xarray expects no others for those.
    if hasattr(sample, "__array_function__") or isinstance(sample, np.generic):
        return np
    return _Namespace(array_api_compat.array_namespace(sample), dispatch)
