"""Steps that spread the gradients of windows over their cells, and over those of a border."""

from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.pipeline.adjoints import BorderAdjoint, SumAdjoint, have_few_holders
from acl_ops._core.pipeline.lowering import Lowering, Value
from acl_ops._core.pipeline.pooling import Pool, Reduce, Sliding, sliding_of
from acl_ops._core.statistics import MAX, SUM

#: Beyond so many windows for each cell of a line, a pooling adds them up sooner than a SumAdjoint.
_MOST_VISITED_HOLDERS = 32


def add_border(steps: Lowering, op: Op, windows: Sequence[Window], x: Value) -> Value:
    """`x` with as much of the Op's border as the windows hold."""
    sliding = sliding_of([window.of_bordered_cells() for window in windows])
    return steps.apply(Reduce(axes=op.axes, statistic=MAX, sliding=sliding, border=op.border), x)[0]


def fold_border(steps: Lowering, op: Op, windows: Sequence[Window], gradient: Value) -> Value:
    """The adjoint of `add_border`."""
    assert op.border
    geometry = tuple(window.of_bordered_cells() for window in windows)
    folding = BorderAdjoint(axes=op.axes, geometry=geometry, border=op.border)
    return steps.apply(folding, gradient)[0]


def can_divide(op: Pool) -> bool:
    """Whether `spread` can divide as the Op does, if no cell is missing."""
    return not (op.footprint or op.ddof) and all(have_few_holders([each]) for each in op.taps)


def spread(
    steps: Lowering, op: Pool, windows: Sequence[Window], slopes: Value, *, divides: bool
) -> Value:
    """The adjoint of a sum over the Op's windows or, if it `divides`, of a mean."""
    has_copies = op.border is not None and op.border.copies
    geometry = [w.with_border_as_input() if has_copies else w for w in windows]
    # A constant border is padding that counts.
    count_padding = op.count_padding or op.border is not None
    adjoint = SumAdjoint(divides=divides, count_padding=count_padding)
    # Unlike the windows, the taps know that a global window is its cells' only holder.
    taps = op.taps
    groups = [] if op.footprint else axis_groups(taps)
    if has_copies or len(groups) > 1:
        slopes = steps.cast(slopes, dtypes.working_float(slopes.dtype))
    if op.footprint:
        # Each cell sums the gradients under the reflected footprint.
        sliding = (
            Sliding(w.size, padding=(w.size - 1 - w.before, w.size - 1 - w.after)) for w in geometry
        )
        summing = op.plain(SUM).but(sliding=tuple(sliding), footprint=op.footprint.reflected())
        (slopes,) = steps.apply(summing, slopes)
    for group in groups:
        axes, (window, *others) = op.axes[group], geometry[group]
        if others or divides or taps[group][0].most_holders <= _MOST_VISITED_HOLDERS:
            (slopes,) = steps.apply(adjoint.but(axes=axes, geometry=(window, *others)), slopes)
        else:
            slopes = _spread_by_pooling(steps, axes, window, slopes)
    return fold_border(steps, op, windows, slopes) if has_copies else slopes


def axis_groups(windows: Sequence[Window]) -> list[slice]:
    """The axes that are taken together: the last two if they have few holders, and others alone."""
    alone = [slice(number, number + 1) for number in range(len(windows))]
    return [*alone[:-2], slice(-2, None)] if have_few_holders(windows[-2:]) else alone


def _spread_by_pooling(
    steps: Lowering, axes: tuple[int, ...], window: Window, slopes: Value
) -> Value:
    """The adjoint of a sum along one axis, at a cost that is flat in the window.

    Each gradient is put at its window's start, among zeros. A cell then sums the starts behind it.
    """
    starts = window.before + window.length
    if window.stride > 1 or window.dilation > 1:
        geometry = (Window(starts, window.outputs, 1, window.stride),)
        (slopes,) = steps.apply(SumAdjoint(axes=axes, geometry=geometry), slopes)
        lacking = 0
    else:
        lacking = starts - window.outputs
    sliding = Sliding(window.size, 1, window.dilation, (window.span - 1 - window.before, lacking))
    return steps.apply(Reduce(axes=axes, statistic=SUM, sliding=(sliding,)), slopes)[0]
