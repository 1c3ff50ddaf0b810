"""Completes each operator's help with the entries that it shares with others."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: The entries of parameters that mean the same in every function, laid out as in a docstring.
_COMMON = """\
x : array
    The input, of bool, integers or floats.
border : str or pair of str
    What lies beyond the edge. "replicate" repeats the edge cell, "mirror" reflects the input
    without repeating that cell, "reflect" repeats it too, "wrap" continues from the other end,
    and "constant" is `cval`. "valid" crops the result to the windows that fit, so each pass
    makes both axes 2 shorter. A pair gives each axis its own border.
cval : number, optional
    The value beyond the edge. It is required with ``border="constant"``, refused with any other,
    and must fit `x`'s dtype.
keep_missing : bool
    Make the result missing wherever `x` is, so that holes are not filled. NaN then counts as
    missing. The result must have `x`'s shape.
axes : (row axis, column axis), optional
    By default the last two. For a colour image with its channels last, pass ``(-3, -2)``.
out : array, optional
    Where to write the result, which may be an input. For several results, pass a tuple.
backend : {"cpu", "opencl", "cuda", "array_api"}, optional
    The code that runs the call. By default the kind of array decides."""


def documented(*models: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Give a docstring an entry for each parameter, and a section Returns.

    What it lacks comes from the first of these other functions that has it, or is common to all.
    """

    def complete(function: _Function) -> _Function:
        # Spelt out, they would fill a screen. Type checkers read __init__.pyi.
        function.__annotations__ = {}
        if function.__doc__ is None:  # Under `python -OO`.
            return function
        summary, sections = _parsed(function)
        entries, returns = _entries(_COMMON), ""
        for each in *reversed(models), function:
            _, own = _parsed(each)
            entries |= _entries(own.get("Parameters", ""))
            returns = own.get("Returns", returns)
        code = function.__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        parameters = "\n".join(dict.fromkeys(entries[name] for name in names))
        whole = {"Parameters": parameters, "Returns": returns, "Examples": sections["Examples"]}
        parts = (f"{title}\n{'-' * len(title)}\n{text}" for title, text in whole.items())
        function.__doc__ = "\n\n".join([summary, *parts])
        return function

    return complete


def _parsed(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The text before a docstring's sections, and those by their titles."""
    summary, *rest = re.split(r"\n\n(\w+)\n-+\n", inspect.cleandoc(function.__doc__ or ""))
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def _entries(section: str) -> dict[str, str]:
    """The entry of each name. One may be for several, as in "gx, gy : array"."""
    entries = re.split(r"\n(?=\S)", section) if section else []
    return {name: each for each in entries for name in each.split(" : ")[0].split(", ")}
