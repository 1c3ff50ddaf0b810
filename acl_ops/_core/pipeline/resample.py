"""The primitives Resample and Gather, whose weights depend on a result's position."""

from collections.abc import Sequence
from typing import Self

from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.spacing import Spacing


class Spaced(Op):
    """An Op that takes each of its axes to a new length, by that axis's Spacing."""

    spacings: tuple[Spacing, ...]

    @property
    def can_fuse(self) -> bool:
        return False

    def window(self, number: int, length: int) -> Window:
        spacing = self.spacings[number]
        return Window(length, spacing.outputs(length), spacing=spacing)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        if not all(window.length for window in windows):
            raise ValueError(
                f"x must have a cell along each of the axes {self.axes} to be taken to size "
                f"{tuple(w.outputs for w in windows)}, but has {tuple(w.length for w in windows)}"
            )
        super().check(windows, outputs)

    def with_first_axis(self) -> Self:
        return super().with_first_axis().but(spacings=(Spacing("nearest", 1), *self.spacings))


class Resample(Spaced):
    """Weighted sums by the table of each of one or two axes. It has no missing cells.

    Its dtypes, its rounding and its precision are those of Correlate.
    """

    dtype: str
    wide: bool = False

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [self.dtype]


class Gather(Spaced):
    """Copies of cells of any dtype, along one or two axes whose tables have a single tap."""

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return inputs
