"""Which kind takes which array. A kind's module is imported when its first array arrives."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from acl_ops._core import min_versions
from acl_ops._core.lazy import importing
from acl_ops._core.task import Arrays
from acl_ops._runtime.kind import Kind, is_data_frame, library_of, mixing_error
from acl_ops._runtime.operators import Operator

#: Modules by the package and name of a class that their arrays derive from.
_BY_BASE_CLASS = {
    ("acl_ops", "StandIn"): "fusion.recording",
    ("cupy", "ndarray"): "arrays.cupy",
    ("dask", "Array"): "wrappers.dask",
    ("jax", "Array"): "arrays.jax",
    ("jax", "Tracer"): "arrays.jax",
    ("jaxlib", "ArrayImpl"): "arrays.jax",
    ("numpy", "MaskedArray"): "wrappers.masked",
    ("pyopencl", "Array"): "arrays.opencl",
    ("torch", "Tensor"): "arrays.torch",
}
_PYTHON_SCALARS = (bool, int, float, complex)


def _kind_of(cls: type) -> Kind:
    module = _module_for(cls)
    # A kind's module is named after its library, but for pyopencl, which the back end checks.
    min_versions.require(module.rpartition(".")[2])
    with importing:
        kind: Kind = import_module(f"{__package__}.{module}").KIND
    return kind


kind_of: Callable[[type], Kind] = lru_cache(_kind_of)


def _module_for(cls: type) -> str:
    for base in cls.__mro__:
        if module := _BY_BASE_CLASS.get((library_of(base), base.__name__)):
            return module
    if cls is np.ndarray or issubclass(cls, np.memmap | np.generic):
        return "arrays.numpy"
    ufuncs = getattr(cls, "__array_ufunc__", None)
    if issubclass(cls, np.ndarray):
        is_bare = ufuncs in (None, np.ndarray.__array_ufunc__)
        return "wrappers.subclass" if is_bare else "wrappers.labelled"
    for library in "xarray", "pandas":
        if ufuncs and library in map(library_of, cls.__mro__):
            return f"wrappers.{library}"
    if hasattr(cls, "__array_namespace__"):
        return "arrays.standard"
    return "wrappers.labelled" if ufuncs or is_data_frame(cls) else "arrays.numpy"


def select(arrays: Sequence[Any]) -> Kind:
    """The kind for some arrays, or a TypeError if they cannot be in one call."""
    plain = kind_of(np.ndarray)
    leader = next((x for x in arrays if kind_of(type(x)) is not plain), None)
    if leader is None:
        return plain
    kind = kind_of(type(leader))
    for x in arrays:
        other = kind_of(type(x))
        if kind.admits_any or other.admits_any:
            return kind if kind.admits_any else other
        if other is not kind and not (other is plain and kind.admits_numpy):
            raise mixing_error(arrays[0], leader if x is arrays[0] else x)
    return kind.suited_to(leader)


def gather(operator: Operator, inputs: Arrays) -> tuple[Kind, Arrays]:
    """Find the inputs' kind, and have it make arrays of them all, scalars included."""
    others = [array_of(x) for x in inputs if not _is_scalar(x)]
    kind = select(others)
    arrays = kind.accept(tuple(others))
    if len(arrays) == len(inputs):
        return kind, arrays

    like = arrays[0] if arrays else next((x for x in inputs if isinstance(x, np.generic)), None)
    partner = None if like is None else kind.describe(like).dtype

    def as_array(scalar: Any) -> Any:
        value = operator.scalar(scalar, partner)
        array = kind.constant(value, like)
        stands_in = partner == "bfloat16" and value.dtype == np.float32
        return kind.cast(array, like) if stands_in and type(scalar) in _PYTHON_SCALARS else array

    accepted = iter(arrays)
    return kind, tuple(as_array(x) if _is_scalar(x) else next(accepted) for x in inputs)


def _is_scalar(x: Any) -> bool:
    return type(x) in _PYTHON_SCALARS or isinstance(x, np.generic)


def array_of(x: Any) -> Any:
    """An array of any kind as it is, and anything else as a NumPy array.

    An object that only converts to an array may give a masked one, whose mask must count.
    """
    if isinstance(x, np.ndarray) or kind_of(type(x)) is not kind_of(np.ndarray):
        return x
    try:
        array = np.asanyarray(_with_masks(x) if isinstance(x, list | tuple) else x)
    except MemoryError as error:
        raise MemoryError(f"no room to make an array of the input, a {type(x).__name__}") from error
    return array if hasattr(array, "mask") else np.asarray(array)


def _with_masks(items: Sequence[Any]) -> Any:
    """A list as it is, or stacked if it holds masked bands, whose masks NumPy would drop."""
    if not items or _is_scalar(items[0]):
        return items
    arrays = [_with_masks(x) if isinstance(x, (list, tuple)) else _converted(x) for x in items]
    has_mask = any(hasattr(cls, "mask") for cls in set(map(type, arrays)))
    return np.ma.stack(arrays) if has_mask else arrays


def _converted(item: Any) -> Any:
    """An item of a list as a NumPy array, which may be masked."""
    if type(item) is not np.ndarray:
        kind_of(type(item)).check_item(item)
    return np.asanyarray(item)
