"""What drivers/programs/axis.pxi needs to know of the windows along one axis."""

from acl_ops._backends.cpu.records.structs import (
    MOST_LEVELS,
    MOST_TAPS,
    QUARTERS,
    Edge,
    ReducedAxis,
)
from acl_ops._core.geometry import Window

#: The driver's edge for each mode of a Border. Under "valid" nothing reads or copies a cell
#: outside.
EDGES = {
    "replicate": Edge.REPLICATE,
    "mirror": Edge.MIRROR,
    "reflect": Edge.REFLECT,
    "wrap": Edge.WRAP,
    "constant": Edge.CONSTANT,
    "valid": Edge.CONSTANT,
}
#: From this overlap on, windows that share their common cells beat reading each whole.
_SHARING_OVERLAP = 10


def reduced_axis(window: Window) -> ReducedAxis:
    return ReducedAxis(
        length=window.length,
        outputs=window.outputs,
        size=window.size,
        stride=window.stride,
        dilation=window.dilation,
        before=window.before,
        after=window.after,
        inner_first=-(-window.before // window.stride),
        inner_stop=(window.length + window.before - window.span) // window.stride + 1,
        levels=sharing_levels(window),
    )


def sharing_levels(window: Window) -> int:
    """The base-2 logarithm of how many neighbouring windows share their common cells."""
    overlap = (window.size - 1) // window.stride + 1
    if window.dilation > 1 or min(overlap, window.length // window.stride) < _SHARING_OVERLAP:
        return 0
    return min(overlap.bit_length() - 1, (window.outputs - 1).bit_length(), MOST_LEVELS)


def quarterings(window: Window) -> int:
    """How often a window is cut before a kernel can take its parts."""
    taps, depth = min(window.size, window.length), 0
    while taps > MOST_TAPS:
        taps, depth = -(-taps // QUARTERS), depth + 1
    return depth
