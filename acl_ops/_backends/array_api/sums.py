"""Count, sum, average and RMS pooling."""

from acl_ops._backends.array_api import counts, integers
from acl_ops._backends.array_api.sample import ArraySample
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.operand import replaced
from acl_ops._core.statistics import Total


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
        return integers.divide_to_nearest(space, digits, _divisors(sample, digits.dtype))

    # The squares of wide integers would overflow float32.
    wide = "float32" if "float64" in space.lacking else dtypes.float_for(source)
    work = dtypes.working_float(wide, result)
    if source in dtypes.FLOATS or statistic.squares:
        x = sample.filled(0, space.cast(sample.x, work))
        sums = sample.sums(x * x if statistic.squares else x)
    else:
        sums = integers.to_float(space, _integer_sums(sample), work)
    if not statistic.divides:
        return sums
    mean = sums / _divisors(sample, work)
    return root(space, mean) if statistic.squares else mean


def root(space: Space, x: Array) -> Array:
    """Its slope at 0 is 0. An infinite one would reach the gradient as NaN."""
    zero = x == 0
    return space.put(zero, 0, space.xp.sqrt(space.put(zero, 1, x)))


def _integer_sums(sample: ArraySample, divisor: int = 1) -> integers.Digits:
    task = sample.task
    terms = counts.most_cells(task)
    digits = integers.split(sample.space, sample.x, task.inputs[0].dtype, terms, divisor)
    return digits.summed(lambda digit: sample.sums(sample.filled(0, digit)))


def _divisors(sample: ArraySample, dtype: str) -> Array:
    """Never 0."""
    space, task = sample.space, sample.task
    if sample.missing is None:
        return counts.cells(space, task, task.op.count_padding, dtype)
    divisors = space.cast(sample.counts, dtype)
    if task.op.count_padding:
        divisors = divisors + counts.padding(space, task, dtype)
    return space.put(sample.counts == 0, 1, divisors)
