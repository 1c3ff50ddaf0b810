"""Max and min pooling, dilation and erosion."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from acl_ops._backends.array_api import windows
from acl_ops._backends.array_api.space import Array, Space, cells
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.ops.filters import Morphology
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
        return windows.reduce(self.space, bundle, axis, window, self, idempotent=True)


def pool(space: Space, task: Task[Pool], x: Array) -> list[Array]:
    """The last axis goes first, so that the first extreme in row-major order wins."""
    op = task.op
    assert isinstance(op.statistic, Extreme)
    contest = Contest(space, task.inputs[0].dtype, op.statistic, op.omit_nan)
    bundle: Bundle = (contest.enter(x),)
    weight = 1
    for axis, window in zip(op.axes[::-1], task.windows[::-1], strict=True):
        if op.indices:
            dtype = space.dtype(task.outputs[1].dtype)
            line = space.xp.arange(window.length, dtype=dtype, device=space.device)
            places = space.along(line, axis, x.ndim)
            bundle = bundle[0], places * weight + bundle[1] if bundle[1:] else places
            weight *= window.length
        bundle = contest.over(bundle, axis, window)
    values, *indices = bundle
    return [contest.leave(values), *(space.xp.broadcast_to(i, values.shape) for i in indices)]


def morphology(space: Space, task: Task[Morphology], x: Array) -> list[Array]:
    contest = Contest(space, task.inputs[0].dtype, task.op.statistic)
    shape = _square if task.op.footprint == "square" else _diamond
    return [contest.leave(shape(contest, task, contest.enter(x)))]


def _square(contest: Contest, task: Task[Morphology], x: Array) -> Array:
    for axis, window in zip(task.op.axes[::-1], task.op.square(task.windows)[::-1], strict=True):
        if task.op.border.value is not None:
            x = contest.space.pad(x, axis, 1, 1, contest.enter_number(task.op.border.value))
            window = window._replace(length=window.length + 2, before=window.before - 1)
        (x,) = contest.over((x,), axis, window)
    return x


def _diamond(contest: Contest, task: Task[Morphology], x: Array) -> Array:
    space, shape = contest.space, task.inputs[0].shape

    def neighbours(axis: int, arm: int, cval: float | None) -> tuple[Array, Array]:
        length = shape[axis]
        if cval is None:
            moved = (np.clip(np.arange(length) + shift, 0, length - 1) for shift in (-arm, arm))
            before, after = map(partial(space.take, x, axis), moved)
            return before, after
        padded = space.pad(x, axis, arm, arm, contest.enter_number(cval))
        return cells(padded, axis, 0, length), cells(padded, axis, 2 * arm, length)

    for number, arm in enumerate(task.op.cross_arms(task.windows)):
        cval = None if number else task.op.border.value
        (above, below), (left, right) = (neighbours(axis, arm, cval) for axis in task.op.axes)
        best: Bundle = (above,)
        for other in (left, x, right, below):
            best = contest(best, (other,))
        (x,) = best
    if task.op.border.mode == "valid":
        for axis in task.op.axes:
            x = cells(x, axis, task.op.iterations, task.outputs[0].shape[axis])
    return x
