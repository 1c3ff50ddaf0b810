"""The gradients of sums, means, root mean squares and variances."""

import math
from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.gradients import spreading
from acl_ops._core.gradients.halves import Half
from acl_ops._core.op import Holes
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.adjoints import Adjoint
from acl_ops._core.pipeline.lowering import Lowering, Value
from acl_ops._core.statistics import AVG, COUNT, VAR, Spread, Statistic, Total

#: A root mean square or a deviation up to this has gradient 0, as it has at 0. Dividing a gradient
#: by a smaller double could overflow. No float32 is so small.
_LEAST_ROOT = {"float32": 0.0, "float64": 2.0**-990}


class SumBackward(Half, Adjoint):
    """The gradient of a sum or a mean in which no cell is missing."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op = self.call
        return [spreading.spread(steps, op, windows, inputs[0], divides=op.statistic.divides)]


class WeightedBackward(Half, Adjoint):
    """The gradient of any other total, or of a variance, from that of the results and the input.

    A window of n cells sends each valid one a *weight* times 1, or times the cell for a root mean
    square, or times its distance from the mean for a variance. The weight is the window's gradient
    over its divisor, and over its result if that is a root. Squares are differentiated in doubles,
    which keeps the weights in range, and the distances' bits.
    """

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, (slopes, x), compute = self.call, inputs, steps.compute
        statistic = op.statistic
        work = "float64" if statistic.squares else dtypes.working_float(slopes.dtype)
        weights = steps.cast(slopes, work)
        missing = holes.missing_cells(steps, op, x) if op.has_missing_cells else None
        # Where all counts follow from the geometry, the kernel that spreads can divide by them.
        divides_later = missing is None and spreading.can_divide(op)
        silent = None  # The windows that send nothing, whatever their results' gradient is.
        if not divides_later:
            weights, silent = self._by_counts(steps, windows, weights, x, missing)
        if statistic is VAR:
            weights = compute("multiply", weights, 2)
        elif statistic.squares:
            root = self._of_valid_cells(steps, statistic, x, weights.dtype)
            is_zero = compute("less_equal", root, _LEAST_ROOT[root.dtype])
            silent = compute("bitwise_or", silent, is_zero) if silent else is_zero
            weights = compute("divide", weights, compute("where", silent, 1, root))

        def spread(terms: Value) -> Value:
            terms = compute("where", silent, 0, terms) if silent else terms
            return spreading.spread(steps, op, windows, terms, divides=divides_later)

        gradient = spread(weights)
        if statistic.squares:
            # A cell that is in no window gets 0, even if it is infinite.
            is_finite = compute("less", compute("abs", x), math.inf)
            gradient = compute("multiply", gradient, compute("where", is_finite, x, 0))
        if isinstance(statistic, Spread):
            means = self._of_valid_cells(steps, AVG, x, weights.dtype)
            means = compute("where", silent, 0, means) if silent else means
            gradient = compute("subtract", gradient, spread(compute("multiply", weights, means)))
        return [compute("where", missing, 0, gradient) if missing else gradient]

    def _by_counts(
        self,
        steps: Lowering,
        windows: Sequence[Window],
        weights: Value,
        x: Value,
        missing: Value | None,
    ) -> tuple[Value, Value | None]:
        """Divide the weights as the statistic does. Also returns which results are missing."""
        op, compute, work = self.call, steps.compute, weights.dtype
        if not (op.statistic.divides or op.least_count > 1 or op.holes.keep):
            return weights, None
        most = op.cells_in(windows)
        counts = self._of_valid_cells(steps, COUNT, x, "int32" if most < 2**31 else "int64")
        lost = compute("less", counts, min(max(op.least_count, 1), most + 1), dtype="int64")
        if missing and op.holes.keep:
            lost = compute("bitwise_or", lost, missing)
        if not op.statistic.divides:
            return weights, lost
        divisors = compute("subtract", counts, min(op.ddof, most)) if op.ddof else counts
        weights = compute("divide", weights, compute("maximum", divisors, 1))
        if op.count_padding and any(window.is_padded for window in windows):
            # The mean of ones is the valid cells' share of the divisor.
            ones = steps.full_like(x, 1, work)
            ones = compute("where", missing, math.nan, ones) if missing else ones
            averaging = op.but(statistic=AVG, holes=Holes(), dtype=work)
            shares = compute("where", lost, 0, steps.apply(averaging, ones)[0])
            weights = compute("multiply", weights, shares)
        return weights, lost

    def _of_valid_cells(self, steps: Lowering, statistic: Statistic, x: Value, dtype: str) -> Value:
        """Take a statistic of the same windows. It is NaN in those that have no valid cell."""
        op = self.call
        rule = Holes(op.holes.nodata, op.holes.min_count and 1)
        counts_padding = op.count_padding and isinstance(statistic, Total)
        taking = op.but(statistic=statistic, holes=rule, dtype=dtype, count_padding=counts_padding)
        return steps.apply(taking, x)[0]
