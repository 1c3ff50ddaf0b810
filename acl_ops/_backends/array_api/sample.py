"""The input of a pooling, and which of its cells are missing."""

from functools import reduce
from operator import or_

from acl_ops._backends.array_api import counts, footprints, integers, windows
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.lazy import cached_property
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import SUM
from acl_ops._core.task import Task


def missing_cells(
    order: Order, x: Array, nodata: float | None, omit_nan: bool, mask: Array | None = None
) -> Array | None:
    """Which cells of `x` are missing, or None if no cell can be."""
    reasons = [] if mask is None else [mask]
    if nodata is not None:
        reasons.append(order.equal(x, nodata))
    if omit_nan:
        reasons.append(order.space.xp.isnan(x))
    return reduce(or_, reasons) if reasons else None


class ArraySample:
    """The input of a pooling, with its missing cells and the sums and counts of its windows.

    If the task still has a border, `x` is as `borders.with_constant` leaves it.
    """

    def __init__(self, space: Space, task: Task[Pool], x: Array, mask: Array | None) -> None:
        self.space, self.task, self.x = space, task, x
        self.order = Order(space, task.inputs[0].dtype)
        self.missing = missing_cells(self.order, x, task.op.holes.nodata, task.op.omit_nan, mask)

    def filled(self, value: float, x: Array) -> Array:
        """An array like the input, with this value in the missing cells, and no gradient there."""
        return x if self.missing is None else self.space.put(self.missing, value, x)

    def sums(self, x: Array) -> Array:
        """The sums over the same windows of an array like the input, in that array's dtype."""
        plain = self.task.op.plain(SUM)
        if (sums := windows.by_shortcut(self.space, plain, x)) is not None:
            return sums
        if plain.footprint:
            return footprints.totals(self.space, self.task, (x,), _add)[0]
        return windows.reduce_all(self.space, self.task, (x,), self._add_along)[0]

    def integers_off_nodata(self, results: Array, were_rounded_up: Array) -> Array:
        """Means or medians in the input's dtype, with a neighbour for each that is `nodata`."""
        op, order = self.task.op, self.order
        if (neighbours := op.neighbours_of_filler(order.dtype)) is None:
            return results
        is_nodata = order.equal(self.space.cast(results, order.dtype), op.holes.filler)
        results = order.put(is_nodata, neighbours[1], results)
        return order.put(is_nodata & were_rounded_up, neighbours[0], results)

    def floats_off_nodata(self, unrounded: Array) -> Array:
        """Float results, with a neighbour for each that would round to `nodata`.

        They move by addition, which leaves them their gradients.
        """
        space, op, dtype = self.space, self.task.op, self.task.outputs[0].dtype
        if (neighbours := op.neighbours_of_filler(dtype)) is None:
            return unrounded
        nodata, results = op.holes.filler, space.cast(unrounded, dtype)
        attempts = [[neighbour - nodata for neighbour in neighbours]]
        if abs(attempts[0][1]) < (normal := dtypes.least_normal(dtype)):
            # A device that flushes subnormal numbers loses such a step.
            attempts.append([-normal, normal])
        for down, up in attempts:
            steps = space.put(unrounded < nodata, down, space.full((), up, results))
            results = results + space.put(results != nodata, -0.0, steps)
        return results

    @property
    def counting_dtype(self) -> str:
        return integers.counting_dtype(self.space, counts.most_cells(self.task))

    @cached_property
    def counts(self) -> Array:
        """The valid cells of each window, ready to broadcast."""
        if self.has_regular_counts:
            return counts.cells(self.space, self.task, False, self.counting_dtype)
        return self.sums(self.valid(self.counting_dtype))

    @property
    def has_regular_counts(self) -> bool:
        """Whether each count is a product of one for each axis, which `counts.cells` knows."""
        return self.missing is None and self.task.op.footprint is None

    def valid(self, dtype: str) -> Array:
        """An array like the input, with 1 for each valid cell and 0 for the others."""
        if self.missing is None:
            return self.space.xp.ones_like(self.x, dtype=self.space.dtype(dtype))
        return self.space.cast(~self.missing, dtype)

    def _add_along(self, bundle: Bundle, axis: int, window: Window) -> Bundle:
        if isinstance(window.size, int):
            return windows.reduce(self.space, bundle, axis, window, _add, idempotent=False)
        return (self.space.xp.sum(bundle[0], axis=axis, dtype=bundle[0].dtype, keepdims=True),)


def _add(earlier: Bundle, later: Bundle) -> Bundle:
    return (earlier[0] + later[0],)
