"""The kernel parameters that both array forms use: see kernels/common/windows.h."""

from typing import NamedTuple

from acl_ops._backends.gpu.launches import Divisor, divisor
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window


class KernelWindow(NamedTuple):
    """A `Window` for a kernel."""

    length: int
    outputs: int
    size: int
    stride: int
    dilation: Divisor
    before: int
    #: The range of cells that count in a mean's divisor, which may include padding.
    counted_from: int
    counted_to: int
    #: What one step along the axis adds to a returned index.
    weight: int


class CellBits(NamedTuple):
    """One value of a dtype, repeated to fill eight bytes, as two words of 32 bits."""

    low: int
    high: int


def kernel_window(
    window: Window, wide: bool, weight: int = 0, count_padding: bool = False
) -> KernelWindow:
    counted = window.extent(count_padding)
    return KernelWindow(
        window.length,
        window.outputs,
        window.size,
        window.stride,
        divisor(window.dilation, wide),
        window.before,
        counted.start,
        counted.stop,
        weight,
    )


def cell_bits(bits: int, dtype: str) -> CellBits:
    size = dtypes.ITEMSIZE[dtype]
    repeated = int.from_bytes(bits.to_bytes(size, "little") * (8 // size), "little")
    return CellBits(repeated % 2**32, repeated >> 32)
