"""Calls under `torch.compile`.

Its front end cannot read our validation and caches. So a call goes into the graph as one
node, which PyTorch then runs on stand-in tensors to record the operations inside.
"""

from typing import Any

import torch

from acl_ops._runtime import dispatch
from acl_ops._runtime.operators import BY_NAME


def takes(inputs: tuple[Any, ...]) -> bool:
    return any(isinstance(x, torch.Tensor) for x in inputs)


def call(
    name: str, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    results = _node(name, inputs, options, None if out is None else _plain(out), backend)
    return BY_NAME[name].pair(*results) if isinstance(results, tuple) else results


def _plain(value: Any) -> Any:
    """A graph holds no named tuples."""
    return tuple(value) if isinstance(value, tuple) else value


def _concrete(value: Any) -> Any:
    """Fix a number that the compiler has made symbolic; it recompiles for another."""
    if isinstance(value, tuple | list):
        return tuple(map(_concrete, value))
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _node(name: str, inputs: tuple[Any, ...], options: Any, out: Any, backend: Any) -> Any:
    return _plain(dispatch.call(BY_NAME[name], _concrete(inputs), _concrete(options), out, backend))
