"""Where public functions enter the runtime."""

from sys import modules
from typing import Any

from acl_ops._backends import cpu
from acl_ops._core.task import Arrays
from acl_ops._runtime import calls, profiling
from acl_ops._runtime.operators import Operator

#: floor and the logical functions on contiguous NumPy arrays, which have to be as cheap to call
#: as NumPy's. Each returns None to decline.
contiguous = cpu.contiguous_calls(profiling.open_profiles)


def is_compiling() -> bool:
    """Whether `torch.compile` is reading this code rather than running it."""
    return "torch._dynamo" in modules and modules["torch.compiler"].is_dynamo_compiling()


def call(
    operator: Operator, inputs: Arrays, options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    if "torch._dynamo" in modules and is_compiling():  # The first test saves most callers a call.
        from acl_ops._runtime import compiling

        return compiling.call(operator, inputs, options, out, backend)
    return calls.run(operator, inputs, options, out, backend)
