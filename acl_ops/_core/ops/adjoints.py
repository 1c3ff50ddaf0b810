"""The backward halves of gradients. `task.backward_task` makes their tasks."""

from collections.abc import Sequence
from math import prod

from acl_ops._core.geometry import Border, Window
from acl_ops._core.op import Op

#: Kernels visit every window that holds a cell. Beyond about 9 x 9 of them, taking one axis
#: after the other is quicker, and beyond a line of 256 so are the array API's halvings.
_MOST_HOLDERS, _MOST_HOLDERS_IN_LINE = 81, 256


def suit_kernels(windows: Sequence[Window]) -> bool:
    holders = [window.most_holders for window in windows]
    return prod(holders) <= _MOST_HOLDERS or prod(holders) == max(holders) <= _MOST_HOLDERS_IN_LINE


class Adjoint(Op):
    """The backward pass of a window operator.

    Each cell adds up what it gets from the windows that hold it, always in one order.
    """

    @property
    def can_be_cut(self) -> bool:
        return False


class ChoiceAdjoint(Adjoint):
    """The adjoint of an extreme: a window's gradient goes to the cell that it chose.

    Its inputs are the gradient and the indices.
    """


class SumAdjoint(Adjoint):
    """The adjoint of a sum or, if it `divides`, a mean: a gradient goes to all a window's cells."""

    divides: bool
    count_padding: bool


class SobelAdjoint(Adjoint):
    """The adjoint of Sobel, from the gradients of gx and gy.

    A border's share goes to the cells that it copied.
    """

    border: Border


class PolarAdjoint(Op):
    """The adjoint of Polar, from the gradients of its results and then gx and gy.

    All slopes are 0 at the origin.
    """

    norm: str | None
    phase: bool
    degrees: bool
