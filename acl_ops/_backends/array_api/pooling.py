"""What all statistics share: the border before them, and missing results after."""

from collections.abc import Callable, Sequence

from acl_ops._backends import matching
from acl_ops._backends.array_api import borders, extremes, ranks, spread, sums
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.sample import ArraySample, missing_cells
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import Count, Extreme, Ranked, Spread, Total
from acl_ops._core.task import Task

#: The implementation of each of Reduce's statistics. Its result for a window without valid cells
#: is unused.
_STATISTICS: dict[type, Callable[[ArraySample], Array]] = {
    Extreme: extremes.pool,
    Total: sums.pool,
    Count: sums.count,
    Spread: spread.pool,
}


def pool(space: Space, task: Task[Pool], x: Array, mask: Array | None = None) -> list[Array]:
    has_gradient = space.differentiable and task.inputs[0].dtype in dtypes.FLOATS
    # A border that changes no result may still decide a tie.
    op = task.op if has_gradient else matching.simplified(task.op)
    sample = _sample(space, task._replace(op=op), x, mask)
    if _is_nan_if_missing(op):
        results = _results(sample, None)
        # These results are NaN already. They are marked only to give omitted cells no gradient.
        lost = space.xp.isnan(results[0]) if has_gradient else None
    else:
        lost = _with_kept(space, task, _with_too_few(sample), x, mask)
        results = _results(sample, lost)
    return _marked(space, task, lost, *results)


def _is_nan_if_missing(op: Pool) -> bool:
    """Whether the missing results are just those that come out as NaN, with no need to count."""
    is_plain = op.has_only_nan_missing and not (op.border or op.footprint)
    return is_plain and op.omit_nan and isinstance(op.statistic, Extreme)


def _results(sample: ArraySample, lost: Array | None) -> Sequence[Array]:
    op = sample.task.op
    if isinstance(op.statistic, Ranked):
        return ranks.pool(sample)
    if op.indices:
        return extremes.pool_with_indices(sample, lost)
    return [_STATISTICS[type(op.statistic)](sample)]


def _sample(space: Space, task: Task[Pool], x: Array, mask: Array | None) -> ArraySample:
    op, border = task.op, task.op.border
    if border is None:
        return ArraySample(space, task, x, mask)
    is_separable = not (op.footprint or isinstance(op.statistic, Ranked))
    is_late = is_separable and borders.dwarf(task.windows)

    def bordered(x: Array, value: float) -> Array:
        own = border if border.value is None else border._replace(value=value)
        if is_late:
            return borders.with_constant(space, x, op.axes, own)
        return borders.pad(space, x, op.axes, task.windows, own)

    order = Order(space, task.inputs[0].dtype)
    x = bordered(order.enter(x), order.enter_number(border.cell))
    mask = None if mask is None else bordered(mask, False)
    inner = task if is_late else borders.without_border(task)
    if is_late or inner.op.ceil_mode:
        space = space._replace(shortcut=None)
    return ArraySample(space, inner, order.leave(x), mask)


def _with_too_few(sample: ArraySample) -> Array | None:
    """Which windows have too few valid cells, or None if no window can."""
    op = sample.task.op
    if not op.least_count:
        return None
    if op.least_count == 1 and isinstance(op.statistic, Extreme):
        return ~extremes.has_valid_cell(sample)
    return sample.counts <= min(op.least_count - 1, dtypes.integer_range(sample.counting_dtype)[1])


def _with_kept(
    space: Space, task: Task[Pool], lost: Array | None, x: Array, mask: Array | None
) -> Array | None:
    """Add the results that are missing since the input is."""
    op = task.op
    if not (op.holes.keep and op.has_missing_cells):
        return lost
    kept = missing_cells(Order(space, task.inputs[0].dtype), x, op.holes.nodata, op.omit_nan, mask)
    for axis, window in zip(op.axes, task.windows, strict=True):
        kept = kept if window.is_symbolic else space.cells(kept, axis, 0, window.outputs)
    return kept if lost is None else lost | kept


def _marked(
    space: Space, task: Task[Pool], lost: Array | None, values: Array, *indices: Array
) -> list[Array]:
    dtype = task.outputs[0].dtype
    if lost is not None:
        values = Order(space, dtype).put(lost, task.op.filler(dtype), values)
    if not task.op.masked:
        return [values, *indices]
    lost = space.xp.zeros_like(values) if lost is None else lost
    return [values, *indices, space.xp.broadcast_to(lost, values.shape)]
