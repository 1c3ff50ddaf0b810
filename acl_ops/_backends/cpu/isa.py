"""The instruction set in use, and its kernels."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

from acl_ops._build import ISAS
from acl_ops._core import dtypes
from acl_ops._core.errors import BackendError
from acl_ops._core.lazy import importing

#: The families of kernels in each compiled module. A family is one file of kernels/.
_MODULES = {
    "elementwise": ["elementwise"],
    "moments": ["moments"],
    "onepass": ["boxes", "indices", "running", "sobel"],
    "pointwise": [
        "arithmetic", "codes", "convert", "divide", "finishing", "holes", "keys", "polar"
    ],
    "rank": ["exchanges", "histograms", "locating", "ordinals", "positions", "selection"],
    "taps": ["accumulate", "collect", "moving", "sampled"],
    "weighted": ["filters", "rounding", "tables"],
    "whole": ["whole"],
    "window": ["window"],
}  # fmt: skip
_MODULE_OF = {family: module for module, families in _MODULES.items() for family in families}
#: Beside dtypes, the words that tell the variants of a kernel apart.
_REDUCERS = {"max", "min", "nanmax", "nanmin", "pairmax", "sum", "var", "std"}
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


def has_masked_loads() -> bool:
    """Whether part of a vector, of any length in bytes, is as quick to load as a whole one."""
    return current == "avx512"


@cache
def _module(family: str, isa: str) -> ModuleType:
    """The compiled module that holds a family, which is loaded on first use."""
    with importing:
        return import_module(f"{__package__}.kernels.{_MODULE_OF[family]}_{isa}")


def _kernels(family: str) -> dict[str, int]:
    kernels: dict[str, int] = _module(family, current).KERNELS[family]
    return kernels


def arithmetic_function(name: str) -> int:
    number: int = _module("arithmetic", current).FUNCTIONS[name]
    return number


def has(family: str, name: str) -> bool:
    """Whether a kernel has this variant. A name is the kernel's, then reducers and dtypes.

    Any other word raises KeyError, so that a misspelt name cannot lead to a slower path.
    """
    kernels = _kernels(family)
    if name in kernels:
        return True
    kernel, *variant = name.split()
    if not any(known.startswith(f"{kernel} ") for known in kernels):
        raise KeyError(f"the family {family!r} has no kernel {kernel!r}")
    for word in variant:
        if word not in _REDUCERS and word not in dtypes.ITEMSIZE:
            raise KeyError(f"{word!r} in the kernel name {name!r} is no reducer or dtype")
    return False


def address(family: str, name: str) -> int:
    return _kernels(family)[name]
