"""The instruction set in use, and its kernels."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

from acl_ops._build import ISAS
from acl_ops._core.errors import BackendError
from acl_ops._core.lazy import importing

#: That of macOS 12.2. Earlier ones may lose AVX-512's mask registers when a signal is handled.
_FIRST_SAFE_DARWIN = [21, 3]


def usable(built: Sequence[str], supported: Mapping[str, bool]) -> tuple[str, ...]:
    if sys.platform == "darwin" and _darwin_version() < _FIRST_SAFE_DARWIN:
        supported = {**supported, "avx512": False}
    return tuple(name for name in built if supported[name])


def _darwin_version() -> list[int]:
    """The kernel's, because macOS may tell an old program that its own is 10.16."""
    return [int(part) for part in os.uname().release.split(".")[:2]]


#: From slowest to fastest.
USABLE: tuple[str, ...] = ()
if ISAS:
    from acl_ops._backends.cpu.drivers.features import SUPPORTED

    USABLE = usable(ISAS, SUPPORTED)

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
    with importing:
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
