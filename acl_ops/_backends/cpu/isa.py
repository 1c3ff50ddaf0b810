"""The instruction set in use, and its kernels."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType

from acl_ops._build import ISAS
from acl_ops._core.errors import BackendError

#: From slowest to fastest.
USABLE: tuple[str, ...] = ()
if ISAS:
    from acl_ops._backends.cpu.drivers.features import SUPPORTED

    USABLE = tuple(name for name in ISAS if SUPPORTED[name])

#: Called after each change, by whatever holds the addresses of kernels.
on_change: list[Callable[[], object]] = []

current = os.environ.get("ACL_OPS_ISA") or ("none", *USABLE)[-1]
if current not in (*USABLE, "none"):
    raise BackendError(
        f"ACL_OPS_ISA={current!r} cannot run here; unset it or use one of "
        f"{', '.join((*USABLE, 'none'))}"
    )


def use(name: str) -> None:
    """Switch to another usable set. For tests and benchmarks: no call may be under way."""
    global current
    current = name
    for notify in on_change:
        notify()


def vector_bytes() -> int:
    size: int = _module("elementwise", current).BYTES_PER_VECTOR
    return size


@cache
def _module(family: str, isa: str) -> ModuleType:
    """Each family is a module of its own, loaded on first use."""
    return import_module(f"{__package__}.kernels.{family}_{isa}")


def _kernels(family: str) -> dict[str, int]:
    kernels: dict[str, int] = _module(family, current).KERNELS
    return kernels


def arithmetic_function(name: str) -> int:
    number: int = _module("arithmetic", current).FUNCTIONS[name]
    return number


def has(family: str, name: str) -> bool:
    return name in _kernels(family)


def address(family: str, name: str) -> int:
    return _kernels(family)[name]
