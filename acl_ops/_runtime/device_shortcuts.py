"""A way round the general path for repeated calls on a GPU, where it costs more than a launch."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from acl_ops._core.cache import Cache
from acl_ops._core.tasks import Task
from acl_ops._runtime import profiling
from acl_ops._runtime.adapters.base import Adapter, Arrays, library_of
from acl_ops._runtime.operators import Operator, same_options

#: By library: the back end that has a shortcut, and all that validation reads of an array.
_LIBRARIES = {
    "torch": ("cuda", attrgetter("shape", "dtype", "device", "layout")),
    "cupy": ("cuda", attrgetter("shape", "dtype", "data.device_id")),
    "pyopencl": ("opencl", attrgetter("shape", "dtype", "queue")),
}

#: Returns None to decline.
_Run = Callable[[Arrays], Arrays | None]

_facts: Cache[type, Callable[[Any], Any]] = Cache()
_calls: Cache[Any, tuple[tuple[Any, ...], _Run]] = Cache()


def repeat(operator: Operator, inputs: Arrays, options: tuple[Any, ...]) -> Any:
    """Run a call just like one that was remembered, or return None."""
    kind = type(inputs[0])
    facts = _facts.get(kind)
    if facts is None or type(inputs[-1]) is not kind or profiling.open_profiles:
        return None
    try:
        seen, run = _calls[operator, options, *map(facts, inputs)]
    except (KeyError, TypeError, RuntimeError):  # A nested tensor has no shape.
        return None
    if not same_options(options, seen) or (results := run(inputs)) is None:
        return None
    return results[0] if len(results) == 1 else tuple.__new__(operator.pair, results)


def remember(
    operator: Operator, adapter: Adapter, inputs: Arrays, options: tuple[Any, ...], task: Task
) -> None:
    """Keep a call that had no `out` and no `backend`."""
    kind = type(inputs[0])
    if (known := _LIBRARIES.get(library_of(kind))) is None or type(inputs[-1]) is not kind:
        return
    backend, facts = known
    if adapter.choose_backend(task, inputs, None) == backend:
        _facts.keep(kind, facts)
        run = _on_cuda(adapter, task) if backend == "cuda" else _on_opencl(adapter, task)
        _calls.keep((operator, options, *map(facts, inputs)), (options, run))


def _on_cuda(adapter: Any, task: Task) -> _Run:
    from acl_ops._runtime.adapters.cuda import run

    # Gradients, tracing and lazy negation come and go between calls on equal tensors.
    return lambda inputs: None if adapter.obstacle(inputs) else run(task, inputs, None, None)


def _on_opencl(adapter: Adapter, task: Task) -> _Run:
    return lambda inputs: adapter.run(task, adapter.accept(inputs), None, None, None)
