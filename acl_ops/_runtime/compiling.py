"""Calls under `torch.compile`.

Its front end cannot read our validation and caches. So a call goes into the graph as one
node, which PyTorch then runs on stand-in tensors to record the operations inside.
A node's arguments can be only tensors, numbers, strings and plain tuples.
"""

from typing import Any, get_args

import torch

from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Operand, Task
from acl_ops._runtime import dispatch, plans
from acl_ops._runtime.operators import BY_NAME, Operator

_RECORDS = {kind.__name__: kind for kind in (tuple, Operand, Window, *get_args(Task))}

# Other arrays break the graph: the compiler would run NumPy code with PyTorch's semantics.
_call_outside: Any = torch.compiler.disable(dispatch.call)
_plan_outside: Any = torch.compiler.disable(plans.run_planned)


def call(
    operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    if not _has_tensor(inputs):
        return _call_outside(operator, inputs, options, out, backend)
    return _named(operator, _call_node(operator.name, inputs, options, _unnamed(out), backend))


def run_plan(
    operator: Operator, task: Task, forced: str | None, inputs: tuple[Any, ...], out: Any
) -> Any:
    if not _has_tensor(inputs):
        return _plan_outside(operator, task, forced, inputs, out)
    return _named(
        operator, _plan_node(operator.name, _spelled(task), forced, inputs, _unnamed(out))
    )


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call_node(name: str, inputs: Any, options: Any, out: Any, backend: Any) -> Any:
    return _unnamed(dispatch.call(BY_NAME[name], _fixed(inputs), _fixed(options), out, backend))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _plan_node(name: str, task: Any, forced: str | None, inputs: Any, out: Any) -> Any:
    for x in inputs:
        _fixed(getattr(x, "shape", ()))  # A plan is for one shape.
    return _unnamed(plans.run_planned(BY_NAME[name], _read(task), forced, _fixed(inputs), out))


def _has_tensor(inputs: tuple[Any, ...]) -> bool:
    return any(isinstance(x, torch.Tensor) for x in inputs)


def _named(operator: Operator, results: Any) -> Any:
    return operator.pair(*results) if isinstance(results, tuple) else results


def _unnamed(value: Any) -> Any:
    return tuple(value) if isinstance(value, tuple) else value


def _spelled(value: Any) -> Any:
    """A task as plain tuples, each led by its type's name."""
    if isinstance(value, tuple):
        return (type(value).__name__, *[_spelled(item) for item in value])
    return value


def _read(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(_RECORDS[value[0]], map(_read, value[1:]))
    return _fixed(value)


def _fixed(value: Any) -> Any:
    """Fix the numbers that the compiler has made symbolic; it recompiles for others."""
    if isinstance(value, tuple | list):
        return tuple(map(_fixed, value))
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value
