"""A fused call: trace the function on stand-ins, look its passes up, and run them."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from acl_ops._runtime import cache
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.fusion import errstate, passes, refusals, small
from acl_ops._runtime.fusion.refusals import Unfusable
from acl_ops._runtime.fusion.stand_ins import StandIn, stand_in_for
from acl_ops._runtime.fusion.trace import Trace
from acl_ops._runtime.kind import type_name
from acl_ops._runtime.profiling import open_profiles
from acl_ops._runtime.selection import kind_of

#: A fused function that another one calls is part of that one's trace.
_is_tracing = ContextVar("acl_ops is tracing", default=False)


def call(
    function: Callable[..., Any], key: object, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """`key` stands for the function in the cache, which must not keep that alive."""
    if _is_tracing.get():
        return function(*arguments, **keywords)
    arrays: tuple[Any, ...] = ()
    types: tuple[type, ...] = ()
    for x in (*arguments, *keywords.values()) if keywords else arguments:
        if type(x) is np.ndarray:
            arrays += (x,)
        else:
            types += (type(x),)
    if arrays and not open_profiles and cache.recent.find(key, arrays, types):
        return errstate.without_warnings(function, arguments, keywords)
    trace, token = Trace(), _is_tracing.set(True)
    try:
        given = [_traced(trace, x) for x in arguments]
        named = keywords and {name: _traced(trace, x) for name, x in keywords.items()}
        try:
            returned = function(*given, **named)
        except Exception as error:
            if refusals.is_of_a_closed_library(error):
                raise Unfusable from None
            raise
        is_small = bool(arrays) and not open_profiles and small.is_small(trace)
        results = _computed(trace, returned, fuses=not is_small)
        if is_small:
            cache.recent.keep(key, arrays, types, True)
        return results
    except Unfusable:
        pass
    finally:
        _is_tracing.reset(token)
        trace.close()
    return function(*arguments, **keywords)


def _traced(trace: Trace, argument: Any) -> Any:
    if type(argument) is np.ndarray:
        return stand_in_for(trace, argument)
    if not _is_array(argument):
        return argument
    kind = kind_of(type(argument))
    if (held := kind.held(argument)) is argument:
        return stand_in_for(trace, argument)
    trace.is_labelled = True
    return kind.holding(argument, stand_in_for(trace, held))


def _is_array(x: Any) -> bool:
    """NumPy's kind takes lists and numbers too, which stay what they are."""
    return isinstance(x, np.ndarray) or kind_of(type(x)) is not numpy.KIND


def _computed(trace: Trace, returned: Any, fuses: bool) -> Any:
    trace.check_settings()
    if type(returned) is StandIn:
        number = returned.number_in(trace)
        return _values(trace, (number,), fuses)[number]
    results = returned if isinstance(returned, tuple) else (returned,)
    held = [y if type(y) is StandIn else _held(y) for y in results]
    wanted = tuple([y.number_in(trace) for y in held if type(y) is StandIn])
    values = _values(trace, wanted, fuses)
    arrays = []
    for result, y in zip(results, held, strict=True):
        if type(y) is StandIn:
            array = values[y.number_in(trace)]
            result = array if y is result else kind_of(type(result)).holding(result, array)
        arrays.append(result)
    if results is not returned:
        return arrays[0]
    return returned._make(arrays) if hasattr(returned, "_make") else tuple(arrays)


def _values(trace: Trace, wanted: tuple[int, ...], fuses: bool) -> list[Any]:
    """Run the passes, after which those of the trace's values are there."""
    slot = cache.slot(wanted, fuses, *trace.records)
    if (found := slot.value) is None:
        found = slot.value = passes.divide(trace.records, wanted, fuses)
    for each in found:
        each.run(trace.values)
    return trace.values


def _held(result: Any) -> Any:
    if not (_is_array(result) or isinstance(result, np.generic)):
        raise TypeError(
            f"a fused function must return an array or a tuple of arrays, got a {type_name(result)}"
        )
    return kind_of(type(result)).held(result)
