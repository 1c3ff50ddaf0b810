"""The two halves of each primitive's gradient, which run on kernels like any other Op.

A Composite has none of its own. The array's library chains those of its stages.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window, index_dtype_for
from acl_ops._core.op import Holes, Op
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline import holes, spreading
from acl_ops._core.pipeline.adjoints import Adjoint, ChoiceAdjoint, PolarAdjoint
from acl_ops._core.pipeline.correlate import Correlate, weights_of
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.pointwise import Polar
from acl_ops._core.pipeline.pooling import Pool, Rank, Reduce, sliding_of
from acl_ops._core.statistics import AVG, COUNT, MAX, VAR, Extreme, Spread, Statistic, Total
from acl_ops._core.task import Task, unchecked_task

#: A root mean square or a deviation up to this has gradient 0, as it has at 0. Dividing a gradient
#: by a smaller double could overflow. No float32 is so small.
_LEAST_ROOT = {"float32": 0.0, "float64": 2.0**-990}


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
        return not (self.reads_inputs or isinstance(self.forward, _Recording))

    def backward_task(self, forward: Task[Any], order: tuple[int, ...] | None = None) -> Task[Any]:
        """The task of `backward`, given that of `forward` and the memory order of the gradients."""
        inputs = forward.outputs + forward.inputs if self.reads_inputs else forward.outputs
        return unchecked_task(self.backward.but(geometry=forward.windows, order=order), inputs)


def gradient_of(op: Op) -> Backprop | None:
    """The halves of a primitive. None leaves the gradient to the array's library."""
    if isinstance(op, Polar):
        backward = PolarAdjoint(norm=op.norm, phase=op.phase, degrees=op.degrees)
        return Backprop(op, backward, reads_inputs=True)
    if isinstance(op, _Recording):
        return backprop_of(op.call)._replace(forward=op)
    options = {"axes": op.axes, "of": op}
    if isinstance(op, Correlate):
        forward = _RecordedCorrelate(**options) if op.has_missing_cells else op
        return Backprop(forward, CorrelateAdjoint(**options))
    if not isinstance(op, Pool) or op.statistic is COUNT:
        return None
    if isinstance(op, Rank) or isinstance(op.statistic, Extreme):
        return Backprop(_RecordedChoice(**options), _ChoiceBackward(**options))
    is_linear = not (op.statistic.squares or op.has_missing_cells)
    if is_linear and (not op.statistic.divides or spreading.can_divide(op.taps)):
        return Backprop(op, _SumBackward(**options))
    return Backprop(op, MomentBackward(**options), reads_inputs=True)


def backprop_of(op: Op) -> Backprop:
    """The halves of an Op that is known to have them."""
    if (backprop := gradient_of(op)) is None:
        raise NotImplementedError(f"there are no backward kernels for {op}")
    return backprop


class Half(Composite):
    """One half of the gradient `of` a call."""

    of: Any

    @property
    def call(self) -> Any:
        """The call's Op, on the axes that this one has by now."""
        return self.of.but(axes=self.axes)


class _Recording(Half):
    """A forward half: the call's results, and then what its backward half needs to know."""

    @property
    def can_be_cut(self) -> bool:
        return False

    def window(self, number: int, length: int) -> Window:
        window: Window = self.of.window(number, length)
        return window

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        self.of.check(windows, outputs)


class _RecordedChoice(_Recording):
    """An extreme or a rank, with the chosen cells' indices, and any results that chose none.

    The indices count a border's cells too.
    """

    @property
    def _can_choose_none(self) -> bool:
        op = self.of
        can_be_missing = op.least_count and not op.can_choose_omitted_nan
        return bool(isinstance(op, Rank) or can_be_missing or op.may_find_nothing)

    @property
    def _with_indices(self) -> Any:
        op = self.call
        is_global = len(op.taps) < len(op.axes)
        dtype = op.index_dtype if op.indices or is_global else index_dtype_for(op.taps)
        choices = {"choices": op.chosen_cells} if isinstance(op, Rank) else {}
        return op.but(indices=True, index_dtype=dtype, **choices)

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        lost = ["bool"] if self._can_choose_none else []
        return [*self._with_indices.result_dtypes(*inputs), *lost]

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, (x,) = self._with_indices, inputs
        if _choice_border(op) is None:
            y, *indices = steps.apply(op.but(border=None), x)
        else:
            sliding = sliding_of([window.with_border_as_input() for window in windows])
            inner = op.but(border=None, sliding=sliding, ceil_mode=False)
            bordered = spreading.add_border(steps, op, windows, x)
            y, *indices = steps.apply(inner.but(holes=op.holes._replace(keep=False)), bordered)
            (y,) = holes.keep_missing(steps, op, inputs, [y])
        if not self._can_choose_none:
            return [y, *indices]
        if op.may_find_nothing and not op.least_count:
            finding = op.but(statistic=MAX, indices=False, dtype="uint8")
            (found,) = steps.apply(finding, steps.full_like(x, 1, "uint8"))
            return [y, *indices, steps.compute("equal", found, 0)]
        return [y, *indices, holes.missing_results(steps, op, y)]


def _choice_border(op: Pool) -> Border | None:
    """The border, unless it decides neither a result nor a tie.

    Replicated cells lie next to their originals, whereas a mirrored one may come before others.
    """
    is_redundant = op.has_redundant_border and op.border == Border("replicate")
    return None if is_redundant else op.border


class _ChoiceBackward(Half, Adjoint):
    """Each window's gradient goes to the cell that it chose, or half each to two."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, (slopes, *indices) = self.call, inputs
        border = _choice_border(op)
        if indices[-1].dtype == "bool":
            slopes = steps.compute("where", indices.pop(), 0, slopes)
        if border or len(indices) > 1:
            slopes = steps.cast(slopes, dtypes.working_float(slopes.dtype))
        adjoint = ChoiceAdjoint(
            axes=op.axes,
            geometry=tuple(w.with_border_as_input() if border else w for w in windows),
            footprint=op.footprint,
            is_separable=isinstance(op, Reduce) and op.footprint is None,
        )
        shares = [steps.apply(adjoint, slopes, each)[0] for each in indices]
        gradient = reduce(partial(steps.compute, "add"), shares)
        if len(shares) > 1:
            gradient = steps.compute("divide", gradient, len(shares))
        return [spreading.fold_border(steps, op, windows, gradient) if border else gradient]


class _SumBackward(Half, Adjoint):
    """The gradient of a sum or a mean in which no cell is missing."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op = self.call
        return [spreading.spread(steps, op, windows, inputs[0], divides=op.statistic.divides)]


class MomentBackward(Half, Adjoint):
    """The gradient of any other total, or of a variance, from that of the results and the input.

    A window of n cells sends each valid one a *weight* times 1, or times the cell for a root mean
    square, or times its distance from the mean for a variance. The weight is the window's gradient
    over n, and over its result if that is a root. Squares are differentiated in doubles, which
    keeps the weights in range, and the distances' bits.
    """

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, (slopes, x), compute = self.call, inputs, steps.compute
        statistic = op.statistic
        work = "float64" if statistic.squares else dtypes.working_float(slopes.dtype)
        weights = steps.cast(slopes, work)
        missing = holes.missing_cells(steps, op, x) if op.has_missing_cells else None
        # Where all counts follow from the geometry, the kernel that spreads can divide by them.
        divides_later = missing is None and spreading.can_divide(op.taps)
        silent = None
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
        most = math.prod(window.size for window in windows)
        counts = self._of_valid_cells(steps, COUNT, x, "int32" if most < 2**31 else "int64")
        lost = compute("less", counts, min(max(op.least_count, 1), most + 1), dtype="int64")
        if missing and op.holes.keep:
            lost = compute("bitwise_or", lost, missing)
        if op.statistic.divides:
            weights = compute("divide", weights, compute("maximum", counts, 1))
        if op.count_padding and any(window.is_padded for window in windows):
            # The mean of ones is the valid cells' share of the divisor.
            ones = steps.full_like(x, 1, work)
            ones = compute("where", missing, math.nan, ones) if missing else ones
            averaging = op.but(statistic=AVG, holes=Holes(), dtype=work)
            shares = compute("where", lost, 0, steps.apply(averaging, ones)[0])
            weights = compute("multiply", weights, shares) if op.statistic.divides else weights
        return weights, lost

    def _of_valid_cells(self, steps: Lowering, statistic: Statistic, x: Value, dtype: str) -> Value:
        """Take a statistic of the same windows. It is NaN in those that have no valid cell."""
        op = self.call
        rule = Holes(op.holes.nodata, op.holes.min_count and 1)
        counts_padding = op.count_padding and isinstance(statistic, Total)
        taking = op.but(statistic=statistic, holes=rule, dtype=dtype, count_padding=counts_padding)
        return steps.apply(taking, x)[0]


class _RecordedCorrelate(_Recording):
    """A Correlate with missing cells, and which of its results are missing."""

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [*self.of.result_dtypes(*inputs), "bool"]

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        results = steps.apply(self.call, *inputs)
        return [*results, holes.missing_results(steps, self.of, results[0])]


class CorrelateAdjoint(Half, Adjoint):
    """The adjoint of a Correlate: the correlations of its gradients with the reflected weights."""

    @property
    def is_of_plain_sobel(self) -> bool:
        """Whether it is of Sobel, with no missing cells and with a border that stays local."""
        return bool(self.of.is_sobel and not (self.of.has_missing_cells or self.of.wraps))

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, work = self.call, dtypes.working_float(inputs[0].dtype)
        if op.has_missing_cells:
            *slopes, lost = inputs
            plain = self.but(of=op.but(omit_nan=False, holes=Holes()))
            return steps.apply(plain, *(steps.compute("where", lost, 0, x) for x in slopes))
        if op.border.copies:
            inner = op.but(border=Border("valid"), padding=((0, 0),) * len(windows))
            geometry = tuple(window.with_border_as_input() for window in windows)
            slopes = [steps.cast(x, work) for x in inputs]
            (gradient,) = steps.apply(self.but(of=inner, geometry=geometry), *slopes)
            return [spreading.fold_border(steps, op, windows, gradient)]
        transposed = Correlate(
            axes=op.axes,
            border=Border("constant", 0),
            padding=tuple((w.span - 1 - w.before, w.span - 1 - w.after) for w in windows),
            dtype=work,
        )
        shares = []
        for factors, x in zip(op.filters, inputs, strict=True):
            reflected = tuple(weights_of(np.flip(weights.cells)) for weights in factors)
            shares += steps.apply(transposed.but(filters=(reflected,)), x)
        return [reduce(partial(steps.compute, "add"), shares)]
