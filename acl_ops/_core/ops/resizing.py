"""`resize` and `adaptive_pool`, as passes of Resample and Gather."""

from collections.abc import Sequence
from math import prod

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Summary
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.pointwise import Floor
from acl_ops._core.pipeline.pooling import Reduce, Sliding
from acl_ops._core.pipeline.resample import Gather, Resample, Spaced
from acl_ops._core.pipeline.weighted import Weighted
from acl_ops._core.spacing import Part

#: Without 64 bits, indices are worked out in float32, whose quotients are right up to this.
_MOST_NARROW_INDEX = 1 << 22
#: Likewise float32 holds a sum up to this, and can tell its quotient from a tie.
_MOST_NARROW_SUM = 1 << 23


class Interpolation(Spaced, Weighted):
    """Resampling by weights, of which the means of adaptive pooling are one kind."""

    @property
    def always_divides(self) -> bool:
        return self.spacings[0].method == "sum"

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        if self.always_divides and steps.narrowed("float64") != "float64":
            pairs = zip(self.spacings, windows, strict=True)
            cells = prod(each.widest_window(w.length) for each, w in pairs if not w.is_symbolic)
            if cells * max(map(abs, dtypes.integer_range(self.dtype))) > _MOST_NARROW_SUM:
                raise ValueError(
                    f"dtype={self.dtype!r} needs 64-bit floats for exact means of up to {cells} "
                    "cells; enable them, use sizes that divide the lengths, or leave dtype=None"
                )
        return super().lower(steps, windows, *inputs)

    def sums(
        self, steps: Lowering, windows: Sequence[Window], x: Value, cval: float, dtype: str
    ) -> Value:
        work, (*others, last) = self.working_dtype(x.dtype, dtype), _passes(self, windows)
        for each in others:
            (x,) = steps.apply(Resample(axes=each.axes, spacings=each.spacings, dtype=work), x)
        resample = Resample(axes=last.axes, spacings=last.spacings, dtype=dtype, wide=self.is_wide)
        return steps.apply(resample, x)[0]


class Nearest(Spaced, Summary, Composite):
    """Resampling by copies: each result is the mean of one cell, and is missing if that is."""

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return inputs[:1]

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        y, *masks = (_gathered(steps, self, windows, x) for x in inputs)
        # A copy of a missing cell looks missing, unless it is NaN and should be `nodata`.
        if not self.masked and (self.holes.nodata is None or not self.omit_nan):
            return [y]
        lost = holes.missing_cells(steps, self, y, *masks)
        y = steps.compute("where", lost, self.filler(y.dtype), y)
        return [y, lost] if self.masked else [y]


class AdaptiveExtreme(Spaced, Summary, Composite):
    """The extremes of adaptive windows, whose spacings have the method "mean"."""

    #: That of the input and of the values.
    dtype: str

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [inputs[0], self.index_dtype] if self.indices else inputs[:1]

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        super().check(windows, outputs)
        if self.indices and outputs[1].dtype == "int32":
            slots = prod(w.length + 2 * w.outputs for w in windows)
            if max(slots, *(w.length * w.outputs for w in windows)) > _MOST_NARROW_INDEX:
                raise ValueError(
                    "return_indices=True needs 64-bit integers to take "
                    f"{tuple(w.length for w in windows)} to size "
                    f"{tuple(w.outputs for w in windows)}; enable them, or use sizes that divide "
                    "the lengths"
                )

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        """Lay the windows side by side, each filled up with copies of its last cell, and pool them.

        A copy never wins, since the first of equal cells does.
        """
        lengths = [window.length for window in windows]
        sides = [each.widest_window(n) for each, n in zip(self.spacings, lengths, strict=True)]
        spreading = self.but(spacings=tuple(s._replace(method="cells") for s in self.spacings))
        slots = [*map(spreading.window, range(len(lengths)), lengths)]
        cells = [_gathered(steps, spreading, slots, x) for x in inputs]
        pooling = self.pooling(sides)
        wanted = [*pooling.result_dtypes(inputs[0].dtype), *["bool"] * self.masked]
        y, *others = steps.apply(pooling, *cells, dtypes=[*map(steps.narrowed, wanted)])
        if self.indices:
            others[0] = self._of_input(steps, lengths, sides, others[0])
        return [y, *others]

    def pooling(self, sides: Sequence[int | None]) -> Reduce:
        """The same extremes of windows that lie side by side. None is a whole axis."""
        return Reduce(
            axes=self.axes,
            statistic=self.statistic,
            sliding=tuple(Sliding(side, side or 1) for side in sides),
            omit_nan=self.omit_nan,
            holes=self.holes,
            masked=self.masked,
            indices=self.indices,
        )

    def _of_input(
        self, steps: Lowering, lengths: Sequence[int], sides: Sequence[int], indices: Value
    ) -> Value:
        """Turn indices among the windows that lie side by side into those of the input."""

        def quotient(x: Value, divisor: int) -> Value:
            # The half keeps it right where a library multiplies by the reciprocal.
            halfway = steps.compute("add", x, 0.5)
            return steps.apply(Floor(), steps.compute("divide", halfway, divisor))[0]

        def times_plus(x: Value, factor: int, term: Value | int) -> Value:
            return steps.compute("add", steps.compute("multiply", x, factor), term)

        rest, weight = steps.cast(indices, "float64"), 1
        total: Value | int = 0
        for spacing, length, side in reversed([*zip(self.spacings, lengths, sides, strict=True)]):
            whole, first, outputs = spacing.part or Part(length, 0, range(spacing.size))
            line = quotient(rest, side * len(outputs))
            slot, rest = times_plus(line, -side * len(outputs), rest), line
            output = quotient(slot, side)
            start = quotient(times_plus(output, whole, outputs.start * whole), spacing.size)
            cell = steps.compute("add", start, times_plus(output, -side, slot))
            total = times_plus(steps.compute("subtract", cell, first), weight, total)
            weight *= length
        assert isinstance(total, Value)
        return steps.cast(total, indices.dtype)


def _gathered(steps: Lowering, op: Spaced, windows: Sequence[Window], x: Value) -> Value:
    for each in _passes(op, windows):
        (x,) = steps.apply(Gather(axes=each.axes, spacings=each.spacings), x)
    return x


def _passes(op: Spaced, windows: Sequence[Window]) -> list[Spaced]:
    """Divide the axes whose lengths change into passes of one or two, in their order."""

    def along(numbers: list[int]) -> Spaced:
        axes = tuple(op.axes[number] for number in numbers)
        return Spaced(axes=axes, spacings=tuple(op.spacings[number] for number in numbers))

    def changes(number: int) -> bool:
        window, spacing = windows[number], op.spacings[number]
        is_shifted = spacing.part is not None or spacing.margin > 0
        return window.is_symbolic or is_shifted or window.length != window.outputs

    used = sorted(filter(changes, range(len(windows))), key=op.axes.__getitem__) or [0]
    if len(used) < 3:
        return [along(used)]
    passes, first = [along(used[:1]), along(used[1:])], windows[used[0]]
    # The array between the two passes is smaller if an axis that grows comes last.
    return passes if first.is_symbolic or first.outputs < first.length else passes[::-1]
