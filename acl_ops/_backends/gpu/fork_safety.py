"""Tells whether a process has started an OpenCL driver, which does not survive a fork.

`import acl_ops` loads this module, so it must not start a driver or import the runtimes.
"""

import ctypes
import os
import sys

#: A function that OpenCL's loader exports, as must every driver that the loader opens.
_ENTRY_POINT = "clGetExtensionFunctionAddress"


def may_have_started() -> bool:
    """Whether a driver may be running in this process.

    Importing pyopencl loads only the loader, which opens the drivers at the first call.
    """
    if "pyopencl" not in sys.modules:
        return False
    # A vendor's library may stand in for the loader, and then only our own calls can be seen.
    return f"{__package__}.runtimes.opencl" in sys.modules or len(_entry_points()) != 1


def _entry_points() -> set[int | None]:
    """The addresses of `_ENTRY_POINT` in the loaded libraries; none if those are not listed."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            paths = {line[line.index(b"/") :].rstrip() for line in maps if b" /" in line}
    except OSError:
        return set()
    addresses = set()
    for path in (os.fsdecode(path) for path in paths if b".so" in path):
        try:
            function = ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY)[_ENTRY_POINT]
        except (OSError, AttributeError):
            continue
        addresses.add(ctypes.cast(function, ctypes.c_void_p).value)
    return addresses
