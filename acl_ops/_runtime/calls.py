"""The path of every call and plan: look it up, prepare it if it is new, and run it."""

from functools import partial
from operator import is_not
from time import perf_counter
from typing import Any

from acl_ops._backends import gpu
from acl_ops._core.task import Arrays
from acl_ops._runtime import cache, profiling
from acl_ops._runtime.cache import are_identical
from acl_ops._runtime.frozen import hashable_options, thawed
from acl_ops._runtime.kind import Call, Kind, Prepared, RunResized
from acl_ops._runtime.operators import Deferred, Operator
from acl_ops._runtime.profiling import open_profiles
from acl_ops._runtime.selection import gather, kind_of

_BACKENDS = ("cpu", "opencl", "cuda", "array_api")
#: A shape that comes more often is prepared, which then saves the few microseconds of resizing.
_RESIZED_RUNS = 16
_find_recent = cache.recent.find


def run(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    """Run a public operator on the arguments as its caller gave them."""
    is_plain = out is None and backend is None and not open_profiles
    if is_plain and (recent := _find_recent(operator, inputs, options)):
        results = recent(inputs, None, None)
    else:
        results = _look_up(operator, inputs, options, out, backend, options if is_plain else None)
    return results[0] if len(results) == 1 else tuple.__new__(operator.results, results)


def _look_up(
    operator: Operator,
    inputs: Arrays,
    options: tuple[Any, ...],
    out: Any,
    backend: Any,
    given: tuple[Any, ...] | None = None,
) -> Arrays:
    """Run a call by the cache. If it is known, it is kept as a recent one with `given` options."""
    started = perf_counter() if open_profiles else 0.0
    outs = None if out is None else tuple(out) if isinstance(out, (tuple, list)) else (out,)
    slot, hashable, form = None, None, out.__class__
    try:
        if facts := kind_of(type(inputs[0])).signature(inputs + outs if outs else inputs):
            # A forked child can neither run nor free what its parent prepared for OpenCL.
            slot = cache.slot(facts, operator, options, form, backend, gpu.inherits_opencl)
    except (AttributeError, RuntimeError, TypeError):
        # The arrays are of several kinds, or an option cannot be hashed.
        hashable = hashable_options(options)
    if hashable:
        return _look_up(operator, inputs, hashable, out, backend, given)

    if slot and (known := slot.value) and are_identical(options, known[0]):
        prepared: Prepared = known[1]
        if given is not None:
            cache.recent.keep(operator, inputs, given, prepared.run)
    else:
        # The same call on another shape may have left work that only needs the new sizes.
        # A profile describes a call by its preparation, so it does not take that way.
        shared = None if outs or not slot else _shared_slot(operator, inputs, options, backend)
        if slot and shared and shared.value and not started and slot.resized_runs < _RESIZED_RUNS:
            slot.resized_runs += 1
            run_resized: RunResized = shared.value[1]
            if are_identical(options, shared.value[0]) and (results := run_resized(inputs)):
                return results
        if any(isinstance(option, Deferred) for option in options):
            options = tuple(x.value() if isinstance(x, Deferred) else x for x in options)
            return _look_up(operator, inputs, options, out, backend)
        kind, call = accept(operator, inputs, thawed(options), out, backend)
        if any(map(is_not, map(type, call.inputs), map(type, inputs))):
            # Scalars and lists have become arrays, which may be known.
            return _look_up(operator, call.inputs, options, out, backend)
        inputs, prepared = call.inputs, kind.prepare_call(call)
        if slot and cache.is_immutable(options):
            slot.value = options, prepared
            if shared and prepared.run_resized:
                shared.value = options, prepared.run_resized

    if started and prepared.operands:
        work, profiles = partial(prepared.run, inputs, outs), profiling.listeners()
        return profiling.run_recorded(operator.name, prepared.operands, work, profiles, started)
    return prepared.run(inputs, outs, None)


def _shared_slot(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], backend: Any
) -> cache.Slot | None:
    """The cache's slot for this call on inputs of any shape, if their kind has one."""
    family = kind_of(type(inputs[0])).family(inputs)
    return cache.slot(family, operator, options, backend) if family else None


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
