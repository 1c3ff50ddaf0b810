"""Count, sum, average and RMS pooling."""

from acl_ops._backends.array_api import counts, integers, windows
from acl_ops._backends.array_api.sample import ArraySample
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes, ranges
from acl_ops._core.operand import replaced
from acl_ops._core.statistics import AVG, Total

#: The factors for cells whose sum overflows and for those whose mean square is too small, and how
#: small that is. They are no further from 1 than they must be, since gradients have their squares.
_SCALING = {"float32": (2.0**-80, 2.0**75, 2.0**-100), "float64": (2.0**-544, 2.0**540, 2.0**-960)}


def count(sample: ArraySample) -> Array:
    task = sample.task
    shape = replaced(sample.x.shape, task.op.axes, [window.outputs for window in task.windows])
    return sample.space.xp.broadcast_to(sample.counts, shape)


def pool(sample: ArraySample) -> Array:
    space, task = sample.space, sample.task
    source, result, statistic = task.inputs[0].dtype, task.outputs[0].dtype, task.op.statistic
    assert isinstance(statistic, Total)
    if result in dtypes.INTEGERS:
        if not statistic.divides:
            return sample.sums(sample.filled(0, space.cast(sample.x, space.widest_integer)))
        digits = _integer_sums(sample, counts.most_cells(task, task.op.count_padding))
        divisors = _divisors(sample, digits.dtype)
        return sample.integers_off_nodata(*integers.divide_to_nearest(space, digits, divisors))

    # The squares of wide integers would overflow float32.
    wide = "float32" if "float64" in space.lacking else dtypes.float_for(source)
    work = dtypes.working_float(wide, result)
    if source in dtypes.FLOATS or statistic.squares:
        x = sample.filled(0, space.cast(sample.x, work))
        if (means := _means_by_shortcut(sample, x)) is not None:
            return means
        sums = sample.sums(x * x if statistic.squares else x)
    else:
        sums = integers.to_float(space, _integer_sums(sample), work)
    if not statistic.divides:
        return sums
    divisors, factors = _divisors(sample, work), None
    if ranges.can_leave_range(statistic, source, work):
        sums, factors = _in_range(sample, x, sums, divisors, work)
    means = root(space, sums / divisors) if statistic.squares else sums / divisors
    return sample.floats_off_nodata(means if factors is None else means * factors)


def _means_by_shortcut(sample: ArraySample, x: Array) -> Array | None:
    """The means from the space's shortcut, or None if it has none.

    A shortcut keeps its own sums in range, so it spares the work of `_in_range`.
    """
    op = sample.task.op
    if op.statistic is not AVG or op.border or not sample.has_regular_counts:
        return None
    return windows.by_shortcut(sample.space, op.plain(AVG).but(count_padding=op.count_padding), x)


def _in_range(
    sample: ArraySample, x: Array, sums: Array, divisors: Array, work: str
) -> tuple[Array, Array]:
    """The sums, or those of scaled cells where they left their range; and what undoes that."""
    space, xp, squares = sample.space, sample.space.xp, sample.task.op.statistic.squares
    shrinking, growing, least_mean_square = _SCALING[work]
    attempts = [(~xp.isfinite(sums), shrinking, x)]
    if squares:
        # A cell that grew to infinity would make the gradient NaN, even where it is not chosen.
        small = space.put(xp.abs(x) > 1, 0, x)
        attempts.append((sums < least_mean_square * divisors, growing, small))
    factors = xp.ones_like(sums)
    for is_lost, factor, cells in attempts:
        cells = cells * factor
        sums = xp.where(is_lost, sample.sums(cells * cells if squares else cells), sums)
        factors = space.put(is_lost, 1 / factor, factors)
    return sums, factors


def root(space: Space, x: Array) -> Array:
    """The square root, with a slope of 0 at 0. An infinite slope would make the gradient NaN."""
    zero = x == 0
    return space.put(zero, 0, space.xp.sqrt(space.put(zero, 1, x)))


def _integer_sums(sample: ArraySample, divisor: int = 1) -> integers.Digits:
    task = sample.task
    terms = counts.most_cells(task)
    digits = integers.split(sample.space, sample.x, task.inputs[0].dtype, terms, divisor)
    return digits.summed(lambda digit: sample.sums(sample.filled(0, digit)))


def _divisors(sample: ArraySample, dtype: str) -> Array:
    """The divisor of each window's mean, which is never 0."""
    space, task = sample.space, sample.task
    if sample.has_regular_counts:
        return counts.cells(space, task, task.op.count_padding, dtype)
    divisors = space.cast(sample.counts, dtype)
    if task.op.count_padding:
        divisors = divisors + counts.padding(space, task, dtype)
    return space.put(sample.counts == 0, 1, divisors)
