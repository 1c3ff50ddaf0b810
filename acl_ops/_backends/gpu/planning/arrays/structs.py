"""The kernel parameters that both array forms use: see kernels/common/windows.h."""

from typing import NamedTuple, TypeAlias

from acl_ops._backends.gpu.launches import Divisor, divisor
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

#: One value of a dtype, repeated to fill eight bytes. Kernels see two words of 32 bits.
CellBits: TypeAlias = bytes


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
    return bits.to_bytes(size, "little") * (8 // size)
