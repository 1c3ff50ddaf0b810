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
from acl_ops._runtime.kind import Call, Kind
from acl_ops._runtime.operators import Deferred, Operator
from acl_ops._runtime.profiling import open_profiles
from acl_ops._runtime.selection import gather, kind_of

_BACKENDS = ("cpu", "opencl", "cuda", "array_api")
#: A shape that comes more often is prepared, which then saves the few microseconds of resizing.
_RESIZED_RUNS = 16


def run(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    """Run a public operator on the arguments as its caller gave them."""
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
        return run(operator, inputs, hashable, out, backend)

    if slot and (known := slot[0]) and are_identical(options, known[0]):
        prepared = known[1]
    else:
        shared = None if outs or not slot else _shared_slot(operator, inputs, options, backend)
        if slot and shared and (known := shared[0]) and not started and slot[1] < _RESIZED_RUNS:
            slot[1] += 1
            if are_identical(options, known[0]) and (results := known[1](inputs)):
                return results[0] if len(results) == 1 else tuple.__new__(operator.results, results)
        if any(isinstance(option, Deferred) for option in options):
            options = tuple(x.value() if isinstance(x, Deferred) else x for x in options)
            return run(operator, inputs, options, out, backend)
        kind, call = accept(operator, inputs, thawed(options), out, backend)
        if any(map(is_not, map(type, call.inputs), map(type, inputs))):
            # Scalars and lists have become arrays, which may be known.
            return run(operator, call.inputs, options, out, backend)
        inputs, prepared = call.inputs, kind.prepare_call(call)
        if slot and cache.is_immutable(options):
            slot[0] = options, prepared
            if shared and prepared.run_resized:
                shared[0] = options, prepared.run_resized

    if started and prepared.operands:
        work, profiles = partial(prepared.run, inputs, outs), profiling.listeners()
        results = profiling.run_recorded(operator.name, prepared.operands, work, profiles, started)
    else:
        results = prepared.run(inputs, outs, None)
    return results[0] if len(results) == 1 else tuple.__new__(operator.results, results)


def _shared_slot(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], backend: Any
) -> list[Any] | None:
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
