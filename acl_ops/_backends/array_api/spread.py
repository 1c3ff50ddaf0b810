"""Variance and standard deviation.

Sets of cells merge by their counts, means and variances, so nothing large is subtracted.
"""

import math
from functools import partial
from typing import NamedTuple

from acl_ops._backends.array_api import footprints, sums, windows
from acl_ops._backends.array_api.sample import ArraySample
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes, ranges
from acl_ops._core.geometry import Window
from acl_ops._core.statistics import STD


class _Unit(NamedTuple):
    """A power of two that float32 cells are divided by. Both fields are exponents."""

    #: It is for the cells that are further from 1 than this.
    threshold: int
    exponent: int


#: In these units the squares of the cells' deviations stay in range, and so do the gradients of
#: those. A later one prevails.
_UNITS = _Unit(-28, -40), _Unit(-68, -80), _Unit(40, 40), _Unit(80, 80)
#: How many times as far the exponents of each float reach.
_REACH = {"float32": 1, "float64": 8}


class _Moments(NamedTuple):
    """The moments of the sets of cells that are merged so far. An empty set has zeros."""

    count: Array
    mean: Array
    variance: Array
    #: What rounding has taken from the mean, unless that has bits to spare.
    residue: Array | None = None
    #: The power of two that all cells have been divided by, if their squares could leave the range.
    unit: Array | None = None

    def bundle(self) -> Bundle:
        return tuple(x for x in self if x is not None)

    def holding(self, bundle: Bundle) -> "_Moments":
        """The inverse of `bundle`, for moments with the same fields as these."""
        arrays = iter(bundle)
        return _Moments._make(None if x is None else next(arrays) for x in self)

    def in_units_of(self, space: Space, unit: Array) -> "_Moments":
        """Rescale to a unit that is not smaller than the present one, and is 0 only in padding."""
        factor = self.unit / space.put(unit == 0, 1, unit)
        mean, residue, variance = self.mean * factor, self.residue * factor, self.variance * factor
        return _Moments(self.count, mean, variance * factor, residue, unit)


def pool(sample: ArraySample) -> Array:
    space, task, cells = sample.space, sample.task, _of_cells(sample)

    def along(bundle: Bundle, axis: int, window: Window) -> Bundle:
        if not isinstance(window.size, int):
            return _along_whole(space, cells.holding(bundle), axis).bundle()
        return windows.reduce(space, bundle, axis, window, merge, idempotent=False)

    def merge(earlier: Bundle, later: Bundle) -> Bundle:
        return _merge(space, cells.holding(earlier), cells.holding(later)).bundle()

    if task.op.footprint:
        found = cells.holding(footprints.totals(space, task, cells.bundle(), merge))
    else:
        found = cells.holding(windows.reduce_all(space, task, cells.bundle(), along))
    variance, ddof, is_rooted = found.variance, task.op.ddof, task.op.statistic is STD
    if ddof:
        variance = variance * (found.count / space.put(found.count <= ddof, 1, found.count - ddof))
    spread = sums.root(space, variance) if is_rooted else variance
    if found.unit is None:
        return spread
    return spread * found.unit if is_rooted else spread * found.unit * found.unit


def _of_cells(sample: ArraySample) -> _Moments:
    """The moments of each cell as a set of its own."""
    space, xp = sample.space, sample.space.xp
    source, result = sample.task.inputs[0].dtype, sample.task.outputs[0].dtype
    work = "float32" if "float64" in space.lacking else "float64"
    x = sample.filled(0, space.cast(sample.x, work))
    # Made from the cells, so that a window of just one still has a gradient. Adding 0 turns the
    # -0.0 of a negative cell into 0.0.
    variance = space.put(~xp.isfinite(x), math.nan, x * 0) + 0
    moments = _Moments(sample.filled(0, xp.ones_like(x)), x, variance)
    if ranges.is_rounded(source, work):
        return moments._replace(residue=sample.filled(0, _residues(sample, x, work)))
    if work == "float64" and result != "float64" and source not in ("float64", "int32", "uint32"):
        return moments
    moments = moments._replace(residue=xp.zeros_like(x))
    if not ranges.can_leave_range(STD, source, work):
        return moments
    size, unit = xp.abs(x), xp.ones_like(x)
    for limit, exponent in _UNITS:
        bound, own = (2.0 ** (n * _REACH[work]) for n in (limit, exponent))
        unit = space.put(size < bound if limit < 0 else size > bound, own, unit)
    return moments._replace(mean=x / unit, unit=unit)


def _residues(sample: ArraySample, rounded: Array, work: str) -> Array:
    """What integers lose as floats. Those hold either half of their bits exactly."""
    space, order = sample.space, sample.order
    cells = order.enter(sample.x)
    low = cells & (1 << 4 * dtypes.ITEMSIZE[order.dtype]) - 1
    return space.cast(low, work) - (rounded - space.cast(order.leave(cells - low), work))


def _merge(space: Space, a: _Moments, b: _Moments) -> _Moments:
    xp = space.xp
    if a.unit is not None:
        unit = xp.maximum(a.unit, b.unit)
        a, b = a.in_units_of(space, unit), b.in_units_of(space, unit)
    count, is_empty = a.count + b.count, a.count == 0
    divisor = space.put(count == 0, 1, count)
    # A compiler may multiply by the reciprocal, and a share of all the cells must be exactly 1.
    share_a, share_b = a.count / divisor, space.put(is_empty, 1, b.count / divisor)
    gap = b.mean - a.mean
    if a.residue is None:
        mean, residue = a.mean + share_b * gap, None
    else:
        gap = gap + (b.residue - a.residue)
        move = a.residue + share_b * gap
        mean = xp.where(is_empty, b.mean, a.mean + move)
        residue = xp.where(is_empty, b.residue, move - (mean - a.mean))
    within = share_a * a.variance + share_b * b.variance
    return _Moments(count, mean, within + (share_a * gap) * (share_b * gap), residue, a.unit)


def _along_whole(space: Space, sets: _Moments, axis: int) -> _Moments:
    """Merge all the sets along an axis whose length is symbolic."""
    xp = space.xp
    total = partial(xp.sum, axis=axis, keepdims=True)
    if sets.unit is not None:
        sets = sets.in_units_of(space, xp.max(sets.unit, axis=axis, keepdims=True))
    count = total(sets.count)
    shares = sets.count / space.put(count == 0, 1, count)
    # From one of the means, so that equal cells give exactly 0.
    fullest = xp.argmax(sets.count, axis=axis, keepdims=True)
    origin, residue = xp.take_along_axis(sets.mean, fullest, axis=axis), None
    gaps = sets.mean - origin
    if sets.residue is not None:
        residue = xp.take_along_axis(sets.residue, fullest, axis=axis)
        gaps = gaps + (sets.residue - residue)
    move = total(shares * gaps)
    gaps = gaps - move
    variance = total(shares * sets.variance + (shares * gaps) * gaps)
    move = move if residue is None else move + residue
    mean = origin + move
    residue = None if residue is None else move - (mean - origin)
    return _Moments(count, mean, variance, residue, sets.unit)
