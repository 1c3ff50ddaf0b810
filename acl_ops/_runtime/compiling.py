"""Calls under `torch.compile`.

Its front end cannot read our validation and caches. So a call goes into the graph as one
node, which PyTorch then runs on stand-in tensors to record the operations inside.
A node's arguments can be only tensors, numbers, strings and plain tuples.
"""

from typing import Any

import numpy as np
import torch

from acl_ops._core.task import Arrays
from acl_ops._runtime import calls
from acl_ops._runtime.arrays.torch import custom, is_exporting
from acl_ops._runtime.arrays.torch.options import check_unchanged
from acl_ops._runtime.operators import BY_KEY, Operator

# Other arrays break the graph: the compiler would run NumPy code with PyTorch's semantics.
_run_outside: Any = torch.compiler.disable(calls.run)


def call(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    if not any(isinstance(x, torch.Tensor) for x in inputs):
        return _run_outside(operator, inputs, options, out, backend)
    options = tuple([_as_constant(option) for option in options])
    results = _node(operator.key, inputs, options, _unnamed(out), backend)
    return operator.results(*results) if isinstance(results, tuple) else results


def _as_constant(option: Any) -> Any:
    """The compiler takes an array, such as a footprint, as data, and never guards its values."""
    if not isinstance(option, (np.ndarray, torch.Tensor)):
        return option
    given = torch.as_tensor(option)
    value = _read(given)
    _check_unchanged(given, value)
    return value


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _read(option: Any) -> Any:
    return _fixed(option.tolist())


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _check_unchanged(given: Any, value: Any) -> None:
    _fixed(given.shape)
    check_unchanged(given, _fixed(value))


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _node(key: str, inputs: Any, options: Any, out: Any, backend: Any) -> Any:
    operator = BY_KEY[key]
    if operator.is_planned:
        _fixed([getattr(x, "shape", ()) for x in inputs])
    # An exported graph cannot be compiled again for other sizes, so it follows them.
    inputs, options = _fixed(inputs), _fixed(options, keeps_sizes=is_exporting())
    _, accepted = calls.accept(operator, inputs, options, out, backend)
    if (kind := custom.kind_for(accepted.inputs)) is None:
        return _unnamed(calls.run(operator, accepted.inputs, options, out, backend))
    outs = None if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)
    results = kind.prepare_call(accepted).run(accepted.inputs, outs, None)
    return results[0] if len(results) == 1 else results


def _unnamed(value: Any) -> Any:
    return tuple(value) if isinstance(value, tuple) else value


def _fixed(value: Any, keeps_sizes: bool = False) -> Any:
    """Fix the numbers that the compiler has made symbolic; it recompiles for others."""
    if isinstance(value, tuple | list):
        return tuple(_fixed(item, keeps_sizes) for item in value)
    if isinstance(value, torch.SymInt) and not keeps_sizes:
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value
