"""Max and min pooling."""

import math
from dataclasses import dataclass

from acl_ops._backends.array_api import footprints, windows
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.sample import ArraySample
from acl_ops._backends.array_api.space import Array
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import MAX, Extreme
from acl_ops._core.task import Task


@dataclass(frozen=True)
class Contest:
    """Decides between cells that have entered an Order. The earlier cell wins a tie."""

    order: Order
    extreme: Extreme
    omit_nan: bool = False

    @property
    def loser(self) -> float:
        """A value that beats none."""
        identity = self.order.enter_number(self.extreme.identity(self.order.dtype))
        return math.nan if self.omit_nan else identity

    @property
    def has_gradient(self) -> bool:
        return self.order.space.differentiable and self.order.dtype in dtypes.FLOATS

    def __call__(self, earlier: Bundle, later: Bundle) -> Bundle:
        xp, a, b = self.order.space.xp, earlier[0], later[0]
        # `maximum` splits the gradient between equal cells.
        if len(earlier) == 1 and not (self.has_gradient or self.omit_nan):
            return (xp.maximum(a, b) if self.extreme.greatest else xp.minimum(a, b),)
        stays = a >= b if self.extreme.greatest else a <= b
        if self.order.dtype in dtypes.FLOATS:
            stays = stays | xp.isnan(b if self.omit_nan else a)
        return tuple(xp.where(stays, x, y) for x, y in zip(earlier, later, strict=True))

    def values(self, task: Task[Pool], x: Array) -> Array:
        space = self.order.space
        if task.op.footprint:
            return self._under_footprint(task, (x,))[0]
        plain = task.op.plain(self.extreme).but(omit_nan=self.omit_nan)
        if (values := windows.by_shortcut(space, plain, x)) is not None:
            return values
        return windows.reduce_all(space, task, (x,), self._along, idempotent=True)[0]

    def values_and_indices(self, task: Task[Pool], x: Array) -> Bundle:
        op, space = task.op, self.order.space
        if op.footprint:
            places = windows.cell_indices(space, task, x.ndim)
            values, places = self._under_footprint(task, (x, places))
            return values, space.xp.broadcast_to(places, values.shape)
        weights = index_weights(task.windows, op.index_dtype)
        counting = "int32" if op.index_dtype == "uint8" else space.widest_integer
        bundle: Bundle = (x,)
        for axis, window, weight in [*zip(op.axes, task.windows, weights, strict=True)][::-1]:
            places = space.along(space.arange(window.length, counting), axis, x.ndim)
            bundle = bundle[0], places * weight + bundle[1] if bundle[1:] else places
            bundle = windows.reduce_axis(space, bundle, axis, window, self._along, idempotent=True)
        return bundle[0], space.xp.broadcast_to(bundle[1], bundle[0].shape)

    def _along(self, bundle: Bundle, axis: int, window: Window) -> Bundle:
        if not isinstance(window.size, int):
            return self._along_whole(bundle, axis)
        return windows.reduce(self.order.space, bundle, axis, window, self, idempotent=True)

    def _along_whole(self, bundle: Bundle, axis: int) -> Bundle:
        """The extreme of a whole axis whose length is symbolic."""
        space, xp, x = self.order.space, self.order.space.xp, bundle[0]
        is_nan = x != x
        if self.order.dtype in dtypes.FLOATS:
            x = space.put(is_nan, self.extreme.identity(self.order.dtype), x)
        best = (xp.max if self.extreme.greatest else xp.min)(x, axis=axis, keepdims=True)
        merit = space.put(is_nan, 0 if self.omit_nan else 2, space.cast(x == best, "int32"))
        first = xp.argmax(merit, axis=axis, keepdims=True)
        return tuple(
            xp.take_along_axis(xp.broadcast_to(each, x.shape), first, axis=axis) for each in bundle
        )

    def _under_footprint(self, task: Task[Pool], bundle: Bundle) -> Bundle:
        space, task, (x, *places) = self.order.space, footprints.trimmed(task), bundle
        padded = footprints.pad(space, task, x, self.loser)
        bundle = padded, *(footprints.pad(space, task, each, 0) for each in places)
        if padded is x or self.omit_nan or not (places or self.has_gradient):
            return footprints.reduce(space, task, bundle, self, idempotent=True)
        # Padding would tie with an infinite cell, and take its index or its gradient.
        is_input = footprints.pad(space, task, space.xp.ones_like(x), 0) != 0
        bundle = *bundle, is_input
        return footprints.reduce(space, task, bundle, self._among_input, idempotent=True)[:-1]

    def _among_input(self, earlier: Bundle, later: Bundle) -> Bundle:
        """The last array of each bundle says where it has an input cell."""
        winners = zip(self(earlier[:-1], later[:-1]), later[:-1], strict=True)
        where = self.order.space.xp.where
        return *(where(earlier[-1], a, b) for a, b in winners), earlier[-1] | later[-1]


def pool(sample: ArraySample) -> Array:
    contest, x = _contest(sample)
    return sample.order.leave(contest.values(sample.task, x))


def pool_with_indices(sample: ArraySample, lost: Array | None) -> list[Array]:
    """The extremes and their indices. `lost` says which results are missing."""
    space, xp, task = sample.space, sample.space.xp, sample.task
    contest, x = _contest(sample)
    values, indices = contest.values_and_indices(task, x)

    def first(truths: Array) -> Array:
        return _any(sample).values_and_indices(task, space.cast(truths, "uint8"))[1]

    if sample.missing is not None and not contest.omit_nan:
        # Where a missing cell won, it tied with every valid one.
        ties = values == space.full((), contest.loser, values)
        indices = xp.where(ties, first(~sample.missing), indices)
    if lost is not None and (task.op.least_count > 1 or task.op.holes.keep):
        indices = xp.where(lost, first(xp.ones_like(x)), indices)
    return [sample.order.leave(values), indices]


def has_valid_cell(sample: ArraySample) -> Array:
    return _any(sample).values(sample.task, sample.valid("uint8")) != 0


def _contest(sample: ArraySample) -> tuple[Contest, Array]:
    op = sample.task.op
    assert isinstance(op.statistic, Extreme)
    contest, x = Contest(sample.order, op.statistic, op.omit_nan), sample.order.enter(sample.x)
    # NaNs lose as they are.
    return contest, x if op.has_only_nan_missing else sample.filled(contest.loser, x)


def _any(sample: ArraySample) -> Contest:
    return Contest(Order(sample.space, "uint8"), MAX)
