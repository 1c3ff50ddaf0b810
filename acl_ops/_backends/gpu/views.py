"""Strided arrays in device memory, as far as a launch needs to know them."""

from collections.abc import Sequence
from typing import NamedTuple

from acl_ops._core import dtypes, layout

#: The most bytes that one load or store moves. New buffers are aligned to it. The elements that
#: move together are a *pack*, and each of them is a *lane* of it.
PACK = 16


class View(NamedTuple):
    """An array `offset` bytes from the first element of the buffer numbered `slot`."""

    slot: int
    shape: tuple[int, ...]
    #: In bytes, unlike `steps`.
    strides: tuple[int, ...]
    dtype: str
    #: The address of the buffer's first element, modulo `PACK`.
    misalignment: int = 0
    offset: int = 0
    byte_swapped: bool = False

    @property
    def itemsize(self) -> int:
        return dtypes.ITEMSIZE[self.dtype]

    @property
    def extent(self) -> int:
        """How many elements lie from the lowest address to the highest."""
        low, high = layout.byte_range(self.shape, self.strides, self.itemsize)
        return (high - low) // self.itemsize

    def steps(self, ndim: int) -> list[int]:
        """The strides in elements when broadcast to `ndim` axes, with 0 along repeated axes."""
        strides = layout.broadcast_strides(self.shape, self.strides, ndim)
        return [stride // self.itemsize for stride in strides]

    def starts_aligned(self, alignment: int) -> bool:
        return (self.misalignment + self.offset) % alignment == 0

    def is_aligned(self) -> bool:
        """Whether kernels can read its elements where they lie."""
        return self.starts_aligned(self.itemsize) and not any(
            stride % self.itemsize
            for length, stride in zip(self.shape, self.strides, strict=True)
            if length > 1
        )

    def as_bytes(self, swap: bool = False) -> "View":
        """The same memory with one more axis, along each element's bytes."""
        return self._replace(
            shape=(*self.shape, self.itemsize),
            strides=(*self.strides, -1 if swap else 1),
            dtype="uint8",
            offset=self.offset + (self.itemsize - 1 if swap else 0),
        )


def dense_view(slot: int, shape: tuple[int, ...], dtype: str, order: Sequence[int]) -> View:
    """A gapless array whose axes lie in `order`, slowest first."""
    return View(slot, shape, layout.dense_strides(shape, dtypes.ITEMSIZE[dtype], order), dtype)
