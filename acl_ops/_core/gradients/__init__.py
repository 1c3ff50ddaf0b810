"""The two halves of each primitive's gradient, which run on kernels like any other Op.

A Composite has none of its own. The array's library chains those of its stages.
"""

from typing import Any, NamedTuple

from acl_ops._core.gradients import choices, correlations, totals
from acl_ops._core.gradients.halves import Recording
from acl_ops._core.gradients.spreading import can_divide
from acl_ops._core.op import Op
from acl_ops._core.pipeline.adjoints import PolarAdjoint
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import Polar
from acl_ops._core.pipeline.pooling import Pool, Rank
from acl_ops._core.pipeline.resample import Gather, Resample
from acl_ops._core.statistics import COUNT, Extreme
from acl_ops._core.task import Task, unchecked_task


class Backprop(NamedTuple):
    """The two halves of a differentiated call on floats."""

    #: Its results begin with those of the call. Any others are no floats, and are for `backward`.
    forward: Op
    #: Takes an array for each of those results: the gradient of a float, and any other itself.
    #: Its own results are the inputs' gradients, before any sum over axes that were broadcast.
    backward: Op
    #: Whether `backward` then takes the inputs too.
    reads_inputs: bool = False

    @property
    def is_linear(self) -> bool:
        """Whether `backward` needs nothing but the results' gradients."""
        return not (self.reads_inputs or isinstance(self.forward, Recording))

    def backward_task(self, forward: Task[Any], order: tuple[int, ...] | None = None) -> Task[Any]:
        """The task of `backward`, given that of `forward` and the memory order of the gradients."""
        inputs = forward.outputs + forward.inputs if self.reads_inputs else forward.outputs
        return unchecked_task(self.backward.but(geometry=forward.windows, order=order), inputs)


def gradient_of(op: Op) -> Backprop | None:
    """The halves of a primitive. None leaves the gradient to the array's library."""
    if isinstance(op, Polar):
        backward = PolarAdjoint(norm=op.norm, phase=op.phase, degrees=op.degrees)
        return Backprop(op, backward, reads_inputs=True)
    if isinstance(op, Recording):
        return backprop_of(op.call)._replace(forward=op)
    options: dict[str, Any] = {"axes": op.axes, "of": op}
    if isinstance(op, Correlate):
        forward = correlations.Forward(**options) if op.has_missing_cells else op
        return Backprop(forward, correlations.CorrelateAdjoint(**options))
    if isinstance(op, Resample | Gather):
        return Backprop(op, correlations.ResampleAdjoint(**options))
    if not isinstance(op, Pool) or op.statistic is COUNT:
        return None
    if isinstance(op, Rank) or isinstance(op.statistic, Extreme):
        return Backprop(choices.Forward(**options), choices.Backward(**options))
    is_linear = not (op.statistic.squares or op.has_missing_cells)
    if is_linear and (not op.statistic.divides or can_divide(op)):
        return Backprop(op, totals.SumBackward(**options))
    return Backprop(op, totals.WeightedBackward(**options), reads_inputs=True)


def backprop_of(op: Op) -> Backprop:
    """The halves of an Op that is known to have them."""
    if (backprop := gradient_of(op)) is None:
        raise NotImplementedError(f"there are no backward kernels for {op}")
    return backprop
