"""Groups wide windows that overlap into runs, one for a thread: see kernels/reduce/sliding.cl.

A window's *head* is its taps before those that the whole run shares, and its *tail* those after.
"""

from math import gcd
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Divisor, divisor
from acl_ops._core.geometry import Window

#: The windows in a run, the best first. More fill the registers, and fewer share too little.
_LENGTHS = (16, 8, 4)
#: The largest state of which the registers hold the longest run.
_MOST_BYTES_IN_LONGEST = 4
#: A thread's share of local memory: 16 KiB for a group, of the 32 that every device has.
_LOCAL_BYTES = 64
#: The taps from one window to the next are unrolled, and added in turn. With this many, the ends
#: of a window are rounded 9 times along each axis, of the 16 that a sum can afford.
_MOST_TAPS_APART = 4
#: The lines that neighbouring threads read, so that a warp loads one stretch of memory.
_ADJACENT_LINES = 32


class RunLayout(NamedTuple):
    """How the runs of a pass are assigned to threads."""

    #: The number of runs in each line.
    per_line: Divisor
    #: The outputs from one window of a run to the next. With dilation, only some outputs share
    #: taps.
    outputs_apart: Divisor
    #: The logarithm of the number of lines that neighbouring threads take.
    adjacent_shift: int

    def threads(self, lines: int) -> int:
        adjacent = 1 << self.adjacent_shift
        return -(-lines // adjacent) * adjacent * self.per_line.value


#: The layout of the kernels that have no runs.
ONE_PER_ITEM = RunLayout(divisor(1, wide=False), divisor(1, wide=False), 0)


def length(window: Window, state_size: int) -> int:
    """The windows in a run, or 1 if too few could share their taps."""
    if window.is_global or _taps_apart(window) > _MOST_TAPS_APART:
        return 1
    # All the heads of a run must come before all its tails.
    most = window.size // _taps_apart(window) + 1
    lengths = _LENGTHS if state_size <= _MOST_BYTES_IN_LONGEST else _LENGTHS[1:]
    return next((count for count in lengths if count <= most), 1)


def are_worthwhile(window: Window, state_size: int) -> bool:
    """Whether runs are possible, and some of them would have more than one window."""
    return length(window, state_size) > 1 and window.outputs > _outputs_apart(window)


def defines(window: Window, state_size: int, outcome_size: int) -> Defines:
    """The kernel's macros, if what it writes for a window takes at most `outcome_size` bytes."""
    if (run := length(window, state_size)) == 1:
        return {"RUN_SHIFT": 0}
    held = min(run, 1 << (_LOCAL_BYTES // outcome_size).bit_length() - 1)
    shift = run.bit_length() - 1
    return {"RUN": run, "RUN_SHIFT": shift, "HELD": held, "TAPS_APART": _taps_apart(window)}


def layout(window: Window, run: int, neighbours: int, wide: bool) -> RunLayout:
    """Assign runs to threads. `neighbours` lines lie side by side, and fit in a work group."""
    apart = _outputs_apart(window)
    per_line = -(-window.outputs // (run * apart)) * apart
    shift = (min(neighbours, _ADJACENT_LINES) - 1).bit_length()
    return RunLayout(divisor(per_line, wide), divisor(apart, wide), shift)


def _outputs_apart(window: Window) -> int:
    """The outputs from one window to the next that shares taps with it."""
    return window.dilation // gcd(window.stride, window.dilation)


def _taps_apart(window: Window) -> int:
    """The taps from one window to the next that shares taps with it."""
    return window.stride // gcd(window.stride, window.dilation)
