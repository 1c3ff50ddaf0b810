"""The gradients of extremes and ranks, which go to the cells that the windows chose."""

from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window, index_dtype_for
from acl_ops._core.gradients import spreading
from acl_ops._core.gradients.halves import Half, Recording
from acl_ops._core.op import Holes
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.adjoints import Adjoint, ChoiceAdjoint
from acl_ops._core.pipeline.lowering import Lowering, Value
from acl_ops._core.pipeline.pooling import Pool, Rank, Reduce, sliding_of
from acl_ops._core.statistics import MAX


class _Choosing(Half):
    """What both halves know of the passes in which the cells are chosen."""

    @property
    def chosen_border(self) -> Border | None:
        """The call's border, unless it decides neither a result nor a tie.

        Replicated cells lie next to their originals, whereas a mirrored one may come before others.
        """
        op: Pool = self.of
        return None if op.has_redundant_border and op.border == Border("replicate") else op.border

    @property
    def can_choose_none(self) -> bool:
        op: Pool = self.of
        return bool(isinstance(op, Rank) or op.least_count or op.may_find_nothing)

    @property
    def groups(self) -> list[slice]:
        """The axes of each pass, from the last to the first.

        A box's extreme is that of the extremes along its later axes, and so is the winner of a tie.
        """
        op: Pool = self.of
        if isinstance(op, Rank) or op.footprint or op.indices or op.least_count > 1:
            return [slice(None)]
        return spreading.axis_groups(op.taps)

    def pass_over(self, group: slice) -> Pool:
        """The pooling with indices along some of the axes. Its input has any border already."""
        op: Pool = self.call.over(group)
        is_global = any(each.size is None for each in op.sliding)
        return op.but(
            indices=True,
            index_dtype=op.index_dtype if op.indices or is_global else index_dtype_for(op.taps),
            border=None,
            **({"choices": op.chosen_cells} if isinstance(op, Rank) else {}),
        )

    def inner_windows(self, windows: Sequence[Window]) -> list[Window]:
        return [w.with_border_as_input() if self.chosen_border else w for w in windows]


class Forward(_Choosing, Recording):
    """The call's results, what each pass recorded of its choices, and any that chose no cell."""

    def outputs(self, inputs: Sequence[Operand], windows: Sequence[Window]) -> tuple[Operand, ...]:
        (y, *_), inner = self.call.outputs(inputs, windows), self.inner_windows(windows)
        shape, indices = replaced(y.shape, self.axes, [window.length for window in inner]), []
        for group in reversed(self.groups):
            shape = replaced(shape, self.axes[group], [window.outputs for window in inner[group]])
            indices += [Operand(shape, x) for x in self.pass_over(group).result_dtypes(y.dtype)[1:]]
        return y, *indices, *([Operand(y.shape, "bool")] if self.can_choose_none else [])

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, (x,), inner = self.call, inputs, self.inner_windows(windows)
        y, indices = spreading.add_border(steps, op, windows, x) if self.chosen_border else x, []
        for group in reversed(self.groups):
            taking = self.pass_over(group).but(holes=op.holes._replace(keep=False))
            if self.chosen_border:
                taking = taking.but(sliding=sliding_of(inner[group]), ceil_mode=False)
            y, *chosen = steps.apply(taking, y)
            indices += chosen
        (y,) = holes.keep_missing(steps, op, inputs, [y])
        if not self.can_choose_none:
            return [y, *indices]
        if op.may_find_nothing and isinstance(op, Reduce) and not op.has_missing_cells:
            # The results cannot tell an empty window from one whose extreme is a cell like them.
            finding = op.but(statistic=MAX, dtype="uint8", holes=Holes())
            (found,) = steps.apply(finding, steps.full_like(x, 1, "uint8"))
            return [y, *indices, steps.compute("equal", found, 0)]
        return [y, *indices, holes.missing_results(steps, op, y)]


class Backward(_Choosing, Adjoint):
    """Sends each window's gradient to the cell that it chose, or to two by their weights."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        op, (gradient, *indices), inner = self.call, inputs, self.inner_windows(windows)
        if self.can_choose_none:
            gradient = steps.compute("where", indices.pop(), 0, gradient)
        if self.chosen_border or len(indices) > 1:
            gradient = steps.cast(gradient, dtypes.working_float(gradient.dtype))
        # A window with too few valid cells names its first, which may precede an earlier choice.
        keeps_order = isinstance(op, Reduce) and op.footprint is None and op.least_count <= 1
        for group in self.groups:
            axes = op.axes[group]
            adjoint = ChoiceAdjoint(
                axes=axes,
                geometry=tuple(inner[group]),
                footprint=op.footprint,
                is_monotone=keeps_order and len(axes) == 1,
            )
            if isinstance(op, Rank) and indices[1:]:
                gradient = _to_both_cells(steps, op, adjoint, gradient, *indices)
            else:
                (gradient,) = steps.apply(adjoint, gradient, indices.pop())
        return [
            spreading.fold_border(steps, op, windows, gradient) if self.chosen_border else gradient
        ]


def _to_both_cells(
    steps: Lowering,
    op: Rank,
    adjoint: ChoiceAdjoint,
    slopes: Value,
    lower: Value,
    upper: Value,
    remainders: Value | None = None,
) -> Value:
    """The gradient of a quantile, from the indices of its two cells and any remainders."""
    compute, denominator = steps.compute, op.position.denominator
    if remainders is None:
        shares = [compute("multiply", slopes, 0.5)] * 2
    else:
        parts = compute("subtract", denominator, remainders), remainders
        whole = dtypes.nearest(denominator, slopes.dtype)
        weights = (compute("divide", steps.cast(x, slopes.dtype), whole) for x in parts)
        shares = [compute("multiply", slopes, weight) for weight in weights]
    pairs = zip(shares, (lower, upper), strict=True)
    return compute("add", *(steps.apply(adjoint, *pair)[0] for pair in pairs))
