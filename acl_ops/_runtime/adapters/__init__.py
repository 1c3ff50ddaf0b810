"""Which adapter takes which array. An adapter is imported when its first array arrives."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from acl_ops._core.cache import Cache
from acl_ops._runtime.adapters import host
from acl_ops._runtime.adapters.base import Adapter, library_of, type_name

#: Adapter modules by the package and name of a class that their arrays derive from.
_BY_BASE_CLASS = {
    ("cupy", "ndarray"): "cupy",
    ("dask", "Array"): "dask",
    ("jax", "Array"): "jax",
    ("jax", "Tracer"): "jax",
    ("jaxlib", "ArrayImpl"): "jax",
    ("numpy", "MaskedArray"): "masked",
    ("pyopencl", "Array"): "opencl",
    ("torch", "Tensor"): "torch",
}

_by_type: Cache[type, Adapter] = Cache()


def select(inputs: Sequence[Any]) -> Adapter:
    """The adapter for a call's arrays, or a TypeError if they cannot be in one call."""
    if not inputs:
        return host.ADAPTER
    x, y = inputs[0], inputs[-1]
    first = for_type(type(x))
    if type(x) is type(y) or first is (second := for_type(type(y))):
        return first.suited_to(x)
    if first.admits(second):
        return first.suited_to(x)
    if second.admits(first):
        return second.suited_to(y)
    raise TypeError(
        f"the inputs are a {type_name(x)} and a {type_name(y)}; convert one to the other's library"
    )


def for_type(kind: type) -> Adapter:
    if (adapter := _by_type.get(kind)) is None:
        adapter = _by_type.keep(kind, import_module(f"{__name__}.{_module_for(kind)}").ADAPTER)
    return adapter


def _module_for(kind: type) -> str:
    for base in kind.__mro__:
        if module := _BY_BASE_CLASS.get((library_of(base), base.__name__)):
            return module
    if kind is np.ndarray or issubclass(kind, np.memmap | np.generic):
        return "host"
    ufuncs = getattr(kind, "__array_ufunc__", None)
    if issubclass(kind, np.ndarray):
        return "subclass" if ufuncs in (None, np.ndarray.__array_ufunc__) else "labelled"
    if hasattr(kind, "__array_namespace__"):
        return "standard"
    return "host" if ufuncs is None else "labelled"
