"""Puts our functions in the place of SciPy's, and takes them out again."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import cache, wraps
from types import ModuleType
from typing import Any

import numpy as np

from acl_ops.ndimage import _dispatch, _filters, _morphology, _ranks

FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: value
    for module in (_filters, _morphology, _ranks)
    for name, value in vars(module).items()
    if getattr(value, "__module__", None) == module.__name__
}


def patch() -> AbstractContextManager[object]:
    """Make `scipy.ndimage` use this module's functions, so that its callers gain with no edit.

    Modules that have already said ``from scipy.ndimage import name`` gain too. Whatever SciPy
    would have turned into a NumPy array still comes back as one.

    Returns
    -------
    context manager
        The patch holds from the call on. Leaving the context undoes it, unless it held before.

    Examples
    --------
    >>> import acl_ops, scipy.ndimage
    >>> with patch(), acl_ops.profile() as events:
    ...     scipy.ndimage.median_filter([1, 9, 2, 3], 3)
    array([1, 2, 3, 3])
    >>> events[0].op
    'focal'
    """
    if (scipys := _dispatch.scipy_ndimage()) is None:
        raise ImportError("patch() changes scipy.ndimage, which is missing; install scipy")
    originals = {name: _dispatch.scipy_function(name) for name in FUNCTIONS}
    patched = {name: _patched(name) for name in FUNCTIONS}
    undoing = ExitStack()
    if scipys.correlate is not patched["correlate"]:
        undoing.callback(_rebind, patched, originals)
    _rebind(originals, patched)
    return undoing


def _rebind(old: Mapping[str, object], new: Mapping[str, object]) -> None:
    """Replace some functions in every module that has them under their own names.

    SciPy's private modules keep theirs, so that what we hand to SciPy stays there.
    """
    for module_name, module in [*sys.modules.items()]:
        if issubclass(type(module), ModuleType) and not module_name.startswith("scipy.ndimage._"):
            names = object.__getattribute__(module, "__dict__")  # A lazy module stays unloaded.
            names.update({x: new[x] for x in old.keys() & names.keys() if names[x] is old[x]})


@cache
def _patched(name: str) -> Callable[..., Any]:
    ours, original = FUNCTIONS[name], _dispatch.scipy_function(name)
    # With this setting, SciPy has its own ways with other libraries' arrays.
    keeps_libraries = bool(os.environ.get("SCIPY_ARRAY_API"))

    @wraps(original)
    def patched(input: Any, *arguments: Any, **options: Any) -> Any:
        if keeps_libraries and type(input) is not np.ndarray:
            return original(input, *arguments, **options)
        return ours(np.asarray(input), *arguments, **options)

    patched.__module__, patched.__qualname__ = __name__, name
    return patched


def __getattr__(name: str) -> Callable[..., Any]:
    """A pickle finds a patched function here, in any process."""
    if name not in FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _patched(name)
