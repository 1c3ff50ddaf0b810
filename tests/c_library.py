"""The C library's calls that tests make, and their constants on each platform."""

import ctypes
import ctypes.util
import mmap
import platform
import sys
from typing import NamedTuple


class Fenv(NamedTuple):
    """The constants of fenv.h."""

    downward: int
    upward: int
    all_flags: int


_ARM = Fenv(downward=0x800000, upward=0x400000, all_flags=0x1F)
#: None on any other machine. Only Windows says AMD64.
FENV = {
    "x86_64": Fenv(downward=0x400, upward=0x800, all_flags=0x3D),
    "AMD64": Fenv(downward=0x100, upward=0x200, all_flags=0x1F),
    "aarch64": _ARM,
    "arm64": _ARM,
}.get(platform.machine())

LIBM = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m"))


def make_unreadable(page):
    address, size = ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        no_access, previous = 1, ctypes.byref(ctypes.c_ulong())
        assert ctypes.windll.kernel32.VirtualProtect(address, size, no_access, previous)
    else:
        assert not ctypes.CDLL(None).mprotect(address, size, 0)
