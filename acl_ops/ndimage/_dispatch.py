"""The path of every call: translate it into our operators and run those, or hand it to SciPy."""

import math
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.errors import warn_caller
from acl_ops._core.lazy import import_library
from acl_ops._ops.fusion import fuse
from acl_ops._runtime import cache as prepared
from acl_ops._runtime import entry
from acl_ops._runtime.frozen import hashable_options, thawed
from acl_ops._runtime.kind import library_of, type_name
from acl_ops._runtime.selection import array_of
from acl_ops.ndimage._translation import zooming
from acl_ops.ndimage._translation.options import OriginError
from acl_ops.ndimage._translation.steps import (
    NoKernelError,
    Step,
    Types,
    bools_as_int8,
    lacks_bools,
)

#: Has the name of SciPy's function. It takes Types, and that function's options by their names.
Translate: TypeAlias = Callable[..., Step]

#: From so many cells on, fusing a filter with its arithmetic saves more than it takes to plan.
_LEAST_FUSED_CELLS = 1 << 19
#: SciPy zooms so many in the time that it takes us to plan a zoom of a new shape.
_LEAST_ZOOMED_CELLS = 1 << 15


@cache
def scipy_ndimage() -> ModuleType | None:
    try:
        return import_library("scipy.ndimage")
    except ModuleNotFoundError:
        return None


@cache
def scipy_function(name: str) -> Callable[..., Any]:
    """SciPy's own, since `patch` asks for each before it replaces any."""
    function: Callable[..., Any] = getattr(scipy_ndimage(), name)
    return function


def run(translate: Translate, arguments: dict[str, Any]) -> Any:
    """Run a public function on all its arguments, by their names."""
    if entry.is_compiling():
        import torch

        # The compiler would run the translation's NumPy code as tensors.
        return torch.compiler.disable(run)(translate, arguments)
    options = {**arguments}
    options |= options.pop("kwargs", ())
    x, output = options.pop("input"), options.pop("output")
    x = x if type(x) is np.ndarray else _accepted(x)
    try:
        result = _on_kernels(translate, x, output, options)
    except OriginError:
        raise
    except (RuntimeError, TypeError, ValueError) as refusal:
        return _in_scipy(translate.__name__, x, output, options, refusal)
    if options.get("footprint") is not None and options["size"] is not None:
        warn_caller("ignoring size because footprint is set")
    return result


def _accepted(x: Any) -> Any:
    """An array of a kind that has windows along numbered axes. A table is taken as its cells."""
    return np.asarray(x) if library_of(type(x)) == "pandas" else array_of(x)


def _on_kernels(translate: Translate, x: Any, output: Any, options: dict[str, Any]) -> Any:
    if not hasattr(x, "dtype"):
        raise TypeError(f"input must be one array, got a {type_name(x)}; pass its parts one by one")
    is_array = hasattr(output, "shape") and not isinstance(output, type | np.dtype)
    step = _translated(translate, x, output.dtype if is_array else output, is_array, options)
    if is_array and tuple(output.shape) != (shape := step.result_shape(tuple(x.shape))):
        raise RuntimeError(f"output must have shape {shape}, got {tuple(output.shape)}")
    if translate is zooming.zoom and _zooms_sooner_in_scipy(x, output, step):
        # Only rounding takes the corners' grid outside, and some modes would then lose the edge.
        options = options if options["grid_mode"] else options | {"mode": "nearest"}
        return scipy_function("zoom")(x, output=output, **options)
    if not step.has_arithmetic:
        result = step.run(x, out=output) if is_array else step.run(x)
    else:
        _check_decoded(x)
        result = (fuse(step.run) if _should_fuse(step, x, output) else step.run)(x)
        if is_array:
            _assign(output, result)
    if is_array:
        return output
    # SciPy's results are in C order, which compiled code may rely on.
    return np.asarray(result, order="C") if type(x) is np.ndarray else result


def _should_fuse(step: Step, x: Any, output: Any) -> bool:
    # `fuse` has only a library's own arithmetic, so it too lacks the bools that `output` may hold.
    if lacks_bools(x) and (x.dtype.name == "bool" or output is not None):
        return False
    return step.can_fuse and math.prod(x.shape) >= _LEAST_FUSED_CELLS


def _zooms_sooner_in_scipy(x: Any, output: Any, step: Step) -> bool:
    """Whether the arrays are small, and SciPy's doubles hold their cells, so that it agrees."""
    return (
        type(x) is np.ndarray
        and max(x.size, math.prod(step.result_shape(x.shape))) < _LEAST_ZOOMED_CELLS
        and not any(map(_is_short_float, (x, output)))
        and scipy_ndimage() is not None
        and (x.itemsize < 4 or bool(abs(x).max(initial=0) < 2**53))
    )


def _is_short_float(given: Any) -> bool:
    """Of an array, a dtype or None."""
    dtype = given.dtype if isinstance(given, np.ndarray) else given
    return dtype is not None and dtypes.name_of(dtype) in dtypes.SHORT_FLOATS


def _translated(
    translate: Translate, x: Any, output: Any, is_array: bool, options: dict[str, Any]
) -> Step:
    """From the cache, if the options can be looked up."""
    facts, given = (x.ndim, x.dtype, output, is_array, *options), tuple(options.values())
    recent: Step | None = prepared.recent.find(translate, (), facts + given)
    if recent:
        return recent
    values = hashable_options(given) or given
    try:
        slot = prepared.slot(translate, facts, values)
    except TypeError:
        slot = prepared.Slot()
    if (known := slot.value) and prepared.are_identical(values, known[0]):
        step: Step = known[1]
        prepared.recent.keep(translate, (), facts + given, step)
        return step
    step = translate(_types(x, output, is_array), **dict(zip(options, thawed(values), strict=True)))
    if prepared.is_immutable(values):
        slot.value = values, step
    return step


def _types(x: Any, output: Any, is_array: bool) -> Types:
    source = dtypes.name_of(x.dtype)
    result = source if output is None else dtypes.name_of(output)
    for name, dtype in ("input", source), ("output", result):
        if dtype not in dtypes.REAL:
            raise NoKernelError(f"{name} of dtype {dtype}")
    if not is_array and isinstance(output, str | np.dtype) and not np.dtype(output).isnative:
        raise NoKernelError(f"the byte-swapped output={output!r}")
    return Types(x.ndim, source, result, is_array)


def _check_decoded(x: Any) -> None:
    """Refuse a DataArray whose stored cells would mean something else in arithmetic."""
    if library_of(type(x)) == "xarray":
        from acl_ops._runtime.wrappers.xarray import storage

        if storage.storage_of(x).needs_decoding:
            raise ValueError(
                "input has a fill value or a packing, which this function's arithmetic would take "
                f"for numbers; {storage.DECODE_FIRST}"
            )


def _assign(output: Any, result: Any) -> None:
    if isinstance(result, np.generic):
        result = np.asarray(result)
    if not (isinstance(output, type(result)) or isinstance(result, type(output))) or (
        np.ma.isMaskedArray(result) and not np.ma.isMaskedArray(output)
    ):
        raise TypeError(f"output must be a {type_name(result)}, got a {type_name(output)}")
    if library_of(type(output)) == "pyopencl":
        bools_as_int8(output)[:] = bools_as_int8(result)
    else:
        output[...] = result


def _in_scipy(name: str, x: Any, output: Any, options: dict[str, Any], refusal: Exception) -> Any:
    """Hand a call on a NumPy array to SciPy, or else raise our refusal of it.

    That may be for want of a kernel, beyond one of our limits, or an error. SciPy has the last word
    on which calls are valid, and its error then carries ours as a note.
    """
    has_no_kernel = isinstance(refusal, NoKernelError)
    is_numpy = isinstance(x, np.ndarray) and not np.ma.isMaskedArray(x)
    if not (is_numpy and scipy_ndimage()):
        if not has_no_kernel:
            raise refusal
        remedy = "install scipy" if is_numpy else f"this {type_name(x)} must become a NumPy array"
        raise NotImplementedError(f"{name} leaves {refusal} to SciPy, so {remedy}") from None
    function = scipy_function(name)
    if has_no_kernel:
        return function(x, output=output, **options)
    # SciPy may write some passes before it finds the error.
    trial = output.copy() if isinstance(output, np.ndarray) else output
    try:
        result = function(x, output=trial, **options)
    except Exception as error:
        error.add_note(str(refusal))
        raise error from None
    if trial is output:
        return result
    output[...] = trial
    return output
