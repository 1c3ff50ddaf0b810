"""Variance and standard deviation.

Sets of cells merge by their counts, means and variances, so nothing large is subtracted.
"""

import math
from functools import partial

from acl_ops._backends.array_api import sums, windows
from acl_ops._backends.array_api.sample import ArraySample
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.statistics import STD


def pool(sample: ArraySample) -> Array:
    space, xp, task = sample.space, sample.space.xp, sample.task
    source = task.inputs[0].dtype
    # The square of a float32 may be beyond its range, though the deviation is not.
    is_short = dtypes.ITEMSIZE[source] <= 2 and source != "bfloat16"
    is_enough = is_short and task.outputs[0].dtype != "float64"
    work = "float32" if is_enough or "float64" in space.lacking else "float64"
    x = sample.filled(0, space.cast(sample.x, work))
    counts, variances = sample.filled(0, xp.ones_like(x)), xp.zeros_like(x)
    if source in dtypes.FLOATS:
        variances = space.put(~xp.isfinite(x), math.nan, variances)
    variances = windows.reduce_all(space, task, (counts, x, variances), partial(_along, space))[2]
    return sums.root(space, variances) if task.op.statistic is STD else variances


def _along(space: Space, bundle: Bundle, axis: int, window: Window) -> Bundle:
    if not isinstance(window.size, int):
        return _along_whole(space, bundle, axis)
    return windows.reduce(space, bundle, axis, window, partial(_merge, space), idempotent=False)


def _merge(space: Space, earlier: Bundle, later: Bundle) -> Bundle:
    (count_a, mean_a, variance_a), (count_b, mean_b, variance_b) = earlier, later
    count, gap = count_a + count_b, mean_b - mean_a
    divisor = space.put(count == 0, 1, count)
    # A compiler may multiply by the reciprocal, and a share of all the cells must be exactly 1.
    share_a, share_b = count_a / divisor, space.put(count_a == 0, 1, count_b / divisor)
    within = share_a * variance_a + share_b * variance_b
    return count, mean_a + share_b * gap, within + (share_a * gap) * (share_b * gap)


def _along_whole(space: Space, bundle: Bundle, axis: int) -> Bundle:
    """Of an axis whose length is symbolic."""
    xp, (counts, means, variances) = space.xp, bundle
    total = partial(xp.sum, axis=axis, keepdims=True)
    count = total(counts)
    shares = counts / space.put(count == 0, 1, count)
    # From one of the means, so that equal cells give exactly 0.
    origin = xp.take_along_axis(means, xp.argmax(counts, axis=axis, keepdims=True), axis=axis)
    shift = total(shares * (means - origin))
    gaps = means - origin - shift
    return count, origin + shift, total(shares * variances + (shares * gaps) * gaps)
