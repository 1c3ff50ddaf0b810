"""The path of every call and plan: look it up, prepare it if it is new, and run it."""

from functools import partial
from operator import is_not
from time import perf_counter
from typing import Any

import numpy as np

from acl_ops._backends import gpu
from acl_ops._core.task import Arrays
from acl_ops._runtime import cache, profiling
from acl_ops._runtime.cache import are_identical
from acl_ops._runtime.kind import Call, Kind
from acl_ops._runtime.operators import Deferred, Operator
from acl_ops._runtime.profiling import open_profiles
from acl_ops._runtime.selection import gather, kind_of

_BACKENDS = ("cpu", "opencl", "cuda", "array_api")
#: An array among the options, such as a footprint, is looked up as tuples up to this size.
#: Beyond it, validating the call anew is quicker.
_MOST_LISTED = 128
#: The same for nested lists, which repetition can make far larger than memory.
_MOST_LISTED_ITEMS = 1 << 16


def run(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    """Run a public operator on the arguments as its caller gave them."""
    started = perf_counter() if open_profiles else 0.0
    outs = None if out is None else tuple(out) if isinstance(out, (tuple, list)) else (out,)
    slot, form = None, out.__class__
    try:
        if facts := kind_of(type(inputs[0])).signature(inputs + outs if outs else inputs):
            # A forked child can neither run nor free what its parent prepared for OpenCL.
            slot = cache.slot(facts, operator, options, form, backend, gpu.inherits_opencl)
    except (AttributeError, RuntimeError, TypeError):
        # The arrays are of several kinds, or an option cannot be hashed.
        if any(map(_is_list, options)):
            listed = [_without_lists(x) if type(x) is tuple or _is_list(x) else x for x in options]
            return run(operator, inputs, tuple(listed), out, backend)

    if slot and (known := slot[0]) and are_identical(options, known[0]):
        prepared = known[1]
    elif any(isinstance(option, Deferred) for option in options):
        options = tuple(x.value() if isinstance(x, Deferred) else x for x in options)
        return run(operator, inputs, options, out, backend)
    else:
        kind, call = accept(operator, inputs, options, out, backend)
        if any(map(is_not, map(type, call.inputs), map(type, inputs))):
            # Scalars and lists have become arrays, which may be known.
            return run(operator, call.inputs, options, out, backend)
        inputs, prepared = call.inputs, kind.prepare_call(call)
        if slot and cache.is_immutable(options):
            slot[0] = options, prepared

    if started and prepared.operands:
        work, profiles = partial(prepared.run, inputs, outs), profiling.listeners()
        results = profiling.run_recorded(operator.name, prepared.operands, work, profiles, started)
    else:
        results = prepared.run(inputs, outs, None)
    return results[0] if len(results) == 1 else tuple.__new__(operator.results, results)


def _is_list(option: Any) -> bool:
    is_array = type(option) is np.ndarray and option.ndim and option.dtype.kind in "biuf"
    if type(option) is list:
        return _apparent_size(option) <= _MOST_LISTED_ITEMS
    return bool(is_array and 0 < option.size <= _MOST_LISTED)


def _apparent_size(option: Any) -> int:
    """The number of items in nested lists, going by the first list at each depth."""
    return len(option) * _apparent_size(option[0]) if type(option) is list and option else 1


def _without_lists(option: Any) -> Any:
    if type(option) is np.ndarray and _is_list(option):
        option = option.tolist()
    return tuple(map(_without_lists, option)) if type(option) in (list, tuple) else option


def accept(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], out: Any, backend: Any
) -> tuple[Kind, Call]:
    if backend is not None and not (isinstance(backend, str) and backend in _BACKENDS):
        error = ValueError if isinstance(backend, str) else TypeError
        raise error(f"backend must be None or one of {_BACKENDS}, got {backend!r}")
    for option in options:
        if hasattr(type(option), "__dlpack__"):
            kind_of(type(option)).check_readable(option)
    kind, arrays = gather(operator, inputs)
    return kind, Call(operator, arrays, options, out, backend)
