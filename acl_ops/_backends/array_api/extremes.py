"""Max and min pooling, dilation and erosion."""

from dataclasses import dataclass

from acl_ops._backends.array_api import windows
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.footprints import SQUARE
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.ops.filters import Cross, Morphology
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import Extreme
from acl_ops._core.task import Task

_SIGN_BIT = -(2**63)


@dataclass(frozen=True)
class Contest:
    """Decides between cells of one dtype. The earlier cell wins a tie."""

    space: Space
    dtype: str
    extreme: Extreme
    omit_nan: bool = False

    def enter(self, x: Array) -> Array:
        """Map values, in order, to a dtype that the library can compare."""
        if self.dtype == "bool":
            return self.space.cast(x, "uint8")
        if self.space.orders_unsigned or self.dtype not in dtypes.UNSIGNED[1:]:
            return x
        if self.dtype == "uint64":
            return self.space.cast(x, "int64") ^ _SIGN_BIT
        return self.space.cast(x, "int32" if self.dtype == "uint16" else "int64")

    def enter_number(self, value: float) -> float:
        return value + _SIGN_BIT if self._flips_sign else value

    def leave(self, x: Array) -> Array:
        """Undo `enter`, but for the cast."""
        return x ^ _SIGN_BIT if self._flips_sign else x

    @property
    def _flips_sign(self) -> bool:
        return self.dtype == "uint64" and not self.space.orders_unsigned

    def __call__(self, earlier: Bundle, later: Bundle) -> Bundle:
        xp, a, b = self.space.xp, earlier[0], later[0]
        is_float = self.dtype in dtypes.FLOATS
        # `maximum` splits the gradient between equal cells.
        if len(earlier) == 1 and not (is_float and (self.space.differentiable or self.omit_nan)):
            return (xp.maximum(a, b) if self.extreme.greatest else xp.minimum(a, b),)
        stays = a >= b if self.extreme.greatest else a <= b
        if is_float:
            stays = stays | xp.isnan(b if self.omit_nan else a)
        return tuple(xp.where(stays, x, y) for x, y in zip(earlier, later, strict=True))

    def over(self, bundle: Bundle, axis: int, window: Window) -> Bundle:
        if not isinstance(window.size, int):
            return self._over_whole(bundle, axis)
        return windows.reduce(self.space, bundle, axis, window, self, idempotent=True)

    def _over_whole(self, bundle: Bundle, axis: int) -> Bundle:
        """Of an axis whose length is symbolic."""
        space, xp, x = self.space, self.space.xp, bundle[0]
        is_nan = x != x
        if self.dtype in dtypes.FLOATS:
            x = space.put(is_nan, self.extreme.identity(self.dtype), x)
        best = (xp.max if self.extreme.greatest else xp.min)(x, axis=axis, keepdims=True)
        merit = space.put(is_nan, 0 if self.omit_nan else 2, space.cast(x == best, "int32"))
        first = xp.argmax(merit, axis=axis, keepdims=True)
        return tuple(
            xp.take_along_axis(xp.broadcast_to(each, x.shape), first, axis=axis) for each in bundle
        )


def pool(space: Space, task: Task[Pool], x: Array) -> list[Array]:
    """The last axis goes first, so that the first extreme in row-major order wins."""
    op = task.op
    assert isinstance(op.statistic, Extreme)
    if not op.indices and (values := windows.by_shortcut(space, op, x)) is not None:
        return [values]
    contest = Contest(space, task.inputs[0].dtype, op.statistic, op.omit_nan)
    bundle: Bundle = (contest.enter(x),)
    weights = index_weights(task.windows, op.index_dtype)
    counting = "int32" if op.index_dtype == "uint8" else space.widest_integer
    for axis, window, weight in [*zip(op.axes, task.windows, weights, strict=True)][::-1]:
        if op.indices:
            places = space.along(space.arange(window.length, counting), axis, x.ndim)
            bundle = bundle[0], places * weight + bundle[1] if bundle[1:] else places
        bundle = contest.over(bundle, axis, window)
    values, *indices = bundle
    return [contest.leave(values), *(space.xp.broadcast_to(i, values.shape) for i in indices)]


def morphology(space: Space, task: Task[Morphology], x: Array) -> list[Array]:
    contest = Contest(space, task.inputs[0].dtype, task.op.statistic)
    shape = _square if task.op.footprint == SQUARE else _diamond
    return [contest.leave(shape(contest, task, contest.enter(x)))]


def _square(contest: Contest, task: Task[Morphology], x: Array) -> Array:
    op, space = task.op, contest.space
    square, padding = op.square(task.windows), op.iterations
    if op.border.value is not None and op.iterations:
        # Further rings of the border would change nothing.
        for axis in op.axes:
            x = space.pad(x, axis, 1, 1, contest.enter_number(op.border.value))
        square = tuple(w._replace(length=w.length + 2, before=w.before - 1) for w in square)
        padding -= 1
    if (values := windows.by_shortcut(space, op.as_pooling(padding), x)) is not None:
        return values
    for axis, window in zip(op.axes[::-1], square[::-1], strict=True):
        (x,) = contest.over((x,), axis, window)
    return x


def _diamond(contest: Contest, task: Task[Morphology], x: Array) -> Array:
    op = task.op
    for number, arm in enumerate(op.cross_arms(task.windows)):
        x = _cross(contest, task, x, arm, None if number else op.border.value)
    if op.border.mode == "valid":
        for axis, window in zip(op.axes, task.windows, strict=True):
            x = contest.space.cells(x, axis, op.iterations, window.outputs)
    return x


def _cross(
    contest: Contest, task: Task[Morphology], x: Array, arm: int, cval: float | None
) -> Array:
    space, axes = contest.space, task.op.axes
    # A longer arm reaches the same edge.
    arms = [arm if w.is_symbolic else min(arm, w.length) for w in task.windows]

    def padded(x: Array, number: int) -> Array:
        if cval is None:
            return space.pad_with_edges(x, axes[number], task.windows[number].length, arms[number])
        return space.pad(x, axes[number], arm, arm, contest.enter_number(cval))

    if space.shortcut and arms == [arm, arm]:
        cross = Cross(axes=axes, statistic=contest.extreme, arm=arm)
        if results := space.shortcut(cross, padded(padded(x, 0), 1)):
            return results[0]

    def neighbours(number: int) -> list[Array]:
        whole, length = padded(x, number), task.windows[number].length
        return [space.cells(whole, axes[number], at, length) for at in (0, 2 * arms[number])]

    (above, below), (left, right) = neighbours(0), neighbours(1)
    best: Bundle = (above,)
    for other in (left, x, right, below):
        best = contest(best, (other,))
    return best[0]
