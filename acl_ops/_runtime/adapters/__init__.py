"""Which adapter takes which array."""

from collections.abc import Sequence
from typing import Any

from acl_ops._runtime.adapters import host
from acl_ops._runtime.adapters.base import Adapter


def select(inputs: Sequence[Any]) -> Adapter:
    if any(type(x).__module__.startswith("pyopencl") for x in inputs):
        from acl_ops._runtime.adapters import opencl

        return opencl.ADAPTER
    return host.ADAPTER
