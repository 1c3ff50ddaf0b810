"""What weighted filters and resampling have in common: missing cells, and rounding."""

import math
from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Summary
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.pointwise import Floor

#: Sums of float32 that stay below this are within 0.05 of the truth, as rounded results must be.
_MOST_ROUNDED_SUM = 1 << 17


class Weighted(Summary, Composite):
    """Weighted sums of each window's cells. A subclass says how to take the `sums` of an array.

    Its `statistic` is AVG if the weights add up to 1, and else SUM.
    """

    dtype: str
    #: Whether missing cells are left out, and the weights renormalised. Else they spread.
    skips: bool
    #: The most that the sizes of a result's weights add up to.
    gain: float = 1
    #: Whether float32 is too narrow for the weights.
    has_wide_weights: bool = False

    def sums(
        self, steps: Lowering, windows: Sequence[Window], x: Value, cval: float, dtype: str
    ) -> Value:
        """Add the primitives that weigh `x`, on which a constant border holds `cval`."""
        raise NotImplementedError

    @property
    def always_divides(self) -> bool:
        """Whether the weights on the input's cells need not add up to 1, though none is missing."""
        return False

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [self.dtype]

    @property
    def is_wide(self) -> bool:
        """Whether its sums need doubles, whatever the input's dtype is."""
        largest = dtypes.integer_range(self.dtype)[1] if self.dtype in dtypes.INTEGERS else 0
        return self.has_wide_weights or self.gain * largest > _MOST_ROUNDED_SUM

    def working_dtype(self, source: str, result: str) -> str:
        return "float64" if self.is_wide else dtypes.working_float(dtypes.float_for(source), result)

    def neighbours_of_filler(self, dtype: str) -> tuple[float, float] | None:
        # Negative weights can take a mean beyond its cells, as counted padding can.
        rule = Summary(statistic=self.statistic, holes=self.holes, count_padding=not self.skips)
        return rule.neighbours_of_filler(dtype)

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        x, cval = inputs[0], self.border.cell if self.border else 0
        if not (self.has_missing_cells or self.always_divides):
            return [self.sums(steps, windows, x, cval, self.dtype)]
        work = self.working_dtype(x.dtype, self.dtype)
        is_cval_missing = self.is_missing(cval)
        if self.has_missing_cells:
            missing = holes.missing_cells(steps, self, *inputs)
            cells = steps.compute("where", missing, 0, x)
        else:
            missing, cells = steps.full_like(x, False, "bool"), x
        y = self.sums(steps, windows, cells, 0 if is_cval_missing else cval, work)
        if self.skips:
            valid = steps.compute("bitwise_invert", missing)
            weight = self.sums(steps, windows, valid, int(not is_cval_missing), work)
            lost = steps.compute("equal", weight, 0)
            # A quotient that is thrown away must still be finite, for the sake of its gradient.
            y = steps.compute("divide", y, steps.compute("where", lost, 1, weight))
        else:
            # NaN reaches just the results that read it, and no weights can cancel it.
            marks = steps.compute("where", missing, math.nan, 0, dtype="float32")
            reached = self.sums(steps, windows, marks, math.nan if is_cval_missing else 0, work)
            lost = steps.compute("not_equal", reached, reached)
        if self.holes.keep:
            lost = steps.compute("bitwise_or", lost, missing)
        y = steps.compute("where", lost, self.filler(self.dtype), self._stored(steps, y))
        return [y, lost] if self.masked else [y]

    def _stored(self, steps: Lowering, y: Value) -> Value:
        """Valid results in their dtype, in which they must not look like holes."""
        stored = y
        if self.dtype in dtypes.INTEGERS:
            stored = _rounded(steps, steps.compute("clip", y, *dtypes.integer_range(self.dtype)))
        stored = steps.cast(stored, self.dtype)
        if (neighbours := self.neighbours_of_filler(self.dtype)) is None:
            return stored
        is_below = steps.compute("less", y, self.holes.filler)
        other = steps.compute("where", is_below, *neighbours, dtype=self.dtype)
        is_filler = steps.compute("equal", stored, self.holes.filler)
        return steps.compute("where", is_filler, other, stored)


def _rounded(steps: Lowering, x: Value) -> Value:
    """The nearest whole numbers, and the even ones on a tie."""
    (up,) = steps.apply(Floor(), steps.compute("add", x, 0.5))
    (half,) = steps.apply(Floor(), steps.compute("multiply", up, 0.5))
    is_tie = steps.compute("equal", steps.compute("subtract", up, x), 0.5)
    return steps.compute("where", is_tie, steps.compute("add", half, half), up)
