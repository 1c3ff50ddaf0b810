"""What the halves of all gradients have in common."""

from collections.abc import Sequence
from typing import Any

from acl_ops._core.geometry import Window
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.lowering import Composite


class Half(Composite):
    """One half of the gradient `of` a call."""

    of: Any

    @property
    def call(self) -> Any:
        """The call's Op, on the axes that this one has by now."""
        return self.of.but(axes=self.axes)


class Recording(Half):
    """A forward half: the call's results, and then what its backward half needs to know."""

    @property
    def can_be_cut(self) -> bool:
        return False

    def window(self, number: int, length: int) -> Window:
        window: Window = self.of.window(number, length)
        return window

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        self.of.check(windows, outputs)
