"""The public settings."""

import operator
from typing import Any, SupportsIndex

from acl_ops._backends import gpu
from acl_ops._backends.cpu import isa, threads
from acl_ops._build import VERSION


def config() -> dict[str, Any]:
    """Describe this installation.

    Returns
    -------
    dict
        `version`; `isa`, the instruction set in use ("none" without CPU kernels);
        `isas`, those usable here; `threads`; and `devices`, the names of the OpenCL
        devices. Listing the devices loads pyopencl, if it is installed.
    """
    return {
        "version": VERSION,
        "isa": isa.current,
        "isas": list(isa.USABLE),
        "threads": get_num_threads(),
        "devices": gpu.device_names(),
    }


def get_num_threads() -> int:
    """Return the most threads that one call may use on the CPU."""
    return threads.get_limit()


def set_num_threads(n: SupportsIndex) -> None:
    """Set the most threads that one call may use on the CPU, for the whole process.

    Parameters
    ----------
    n : int
        From 1 to 1024. Small work runs on fewer, and results never depend on it.
    """
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"n must be an integer, got {n!r}") from None
    if not 1 <= count <= threads.MOST:
        raise ValueError(f"n must be from 1 to {threads.MOST}, got {count}")
    threads.set_limit(count)
