"""The gradients of weighted sums: Correlate, Resample and Gather."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window
from acl_ops._core.gradients import spreading
from acl_ops._core.gradients.halves import Half, Recording
from acl_ops._core.op import Holes
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.adjoints import Adjoint, SumAdjoint
from acl_ops._core.pipeline.correlate import Correlate, weights_of
from acl_ops._core.pipeline.lowering import Lowering, Value
from acl_ops._core.pipeline.resample import Resample


class Forward(Recording):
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
        for axis, window in zip(op.axes, windows, strict=True):
            if window.stride > 1:
                # Put each gradient among zeros, where its result would be at a stride of 1.
                starts = window.before + window.length + window.after - window.span + 1
                spacing = Window(starts, window.outputs, 1, window.stride)
                inputs = tuple(steps.apply(SumAdjoint(axes=(axis,), geometry=(spacing,)), *inputs))
        transposed = Correlate(
            axes=op.axes,
            filters=(),
            border=Border("constant", 0),
            padding=tuple((w.span - 1 - w.before, w.span - 1 - w.after) for w in windows),
            dtype=work,
            wide=op.wide,
        )
        shares: list[Value] = []
        for factors, x in zip(op.filters, inputs, strict=True):
            reflected = tuple(weights_of(np.flip(weights.cells)) for weights in factors)
            shares += steps.apply(transposed.but(filters=(reflected,)), x)
        return [reduce(partial(steps.compute, "add"), shares)]


class ResampleAdjoint(Half, Adjoint):
    """The adjoint of a Resample or a Gather: a Resample by the transposed tables."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        pairs = zip(self.of.spacings, windows, strict=True)
        spacings = tuple(spacing.transposed(window.length) for spacing, window in pairs)
        transposed = Resample(axes=self.axes, spacings=spacings, dtype=inputs[0].dtype)
        return steps.apply(transposed, *inputs)
