"""The primitives of backward passes. `_core/gradients` puts them together."""

from collections.abc import Sequence
from math import prod

from acl_ops._core.footprints import Footprint
from acl_ops._core.geometry import Border, Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pipeline.pointwise import Pointwise

#: Tuned kernels visit every window that holds a cell. Beyond about 9 x 9 of them, other ways are
#: quicker, and so they are beyond a line of 256.
_MOST_HOLDERS, _MOST_HOLDERS_IN_LINE = 81, 256


def have_few_holders(windows: Sequence[Window]) -> bool:
    """Whether each cell is in so few of these windows that it can visit them all."""
    holders = [window.most_holders for window in windows]
    return prod(holders) <= _MOST_HOLDERS or prod(holders) == max(holders) <= _MOST_HOLDERS_IN_LINE


class Adjoint(Op):
    """An Op that takes the gradient of each window to the cells of the input.

    Each cell adds up what it gets always in one order. The result has the first input's dtype.
    """

    #: The windows of the forward pass. The result has their `length`.
    geometry: tuple[Window, ...] = ()

    @property
    def can_be_cut(self) -> bool:
        return False

    @property
    def can_fuse(self) -> bool:
        return False

    def window(self, number: int, length: int) -> Window:
        return self.geometry[number]

    def outputs(self, inputs: Sequence[Operand], windows: Sequence[Window]) -> tuple[Operand, ...]:
        shape, dtype = inputs[0]
        return (Operand(replaced(shape, self.axes, [w.length for w in windows]), dtype),)


class ChoiceAdjoint(Adjoint):
    """The adjoint of an extreme or a rank: a window's gradient goes to the cell that it chose.

    Its inputs are the gradient and the indices. A window whose gradient is 0 may have any index.
    """

    #: The taps that can have been chosen, unless all can.
    footprint: Footprint | None = None
    #: Whether they are the extremes of a line's windows. Of those whose taps lie on the same cells
    #: modulo the dilation, a later window then never has an earlier index, whatever its gradient.
    is_monotone: bool = False


class SumAdjoint(Adjoint):
    """The adjoint of a sum or, if it `divides`, a mean: a gradient goes to all a window's cells.

    It has one or two axes, and its windows `have_few_holders`.
    """

    divides: bool = False
    count_padding: bool = False


class BorderAdjoint(Adjoint):
    """The adjoint of adding a border: each copy's gradient goes to the cell that it copied.

    Its windows have one tap each, so that there is one for each cell and each cell of the border.
    """

    border: Border


class PolarAdjoint(Pointwise):
    """The adjoint of Polar, from the gradients of its results and then gx and gy.

    All slopes are 0 at the origin. They have the shape to which gx and gy were broadcast.
    """

    norm: str | None
    phase: bool
    degrees: bool

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return inputs[:1] * 2
