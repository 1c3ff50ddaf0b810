"""Resampling by tables, which come from the host or else are computed where the arrays are."""

from functools import partial
from typing import Any, NamedTuple

from acl_ops._backends.array_api import pooling
from acl_ops._backends.array_api.correlate import stored
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.operand import Operand
from acl_ops._core.ops.resizing import AdaptiveExtreme
from acl_ops._core.pipeline.correlate import working_dtype
from acl_ops._core.pipeline.resample import Gather, Resample
from acl_ops._core.spacing import Spacing
from acl_ops._core.task import Task


class _Reach(NamedTuple):
    """A Spacing's `reach` in a space's arrays, with a row for each tap and a column an output."""

    #: Its size is an array, like the length.
    spacing: Spacing
    length: Array
    outputs: Array
    cells: Array
    stop: Array


def resample(space: Space, task: Task[Resample], x: Array) -> list[Array]:
    dtype = dtypes.narrowed(working_dtype(task), space.lacking)
    x = space.cast(x, dtype)
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        cells, weights = _table(space, window, dtype)
        weights = weights[(*[None] * axis, ..., *[None] * (x.ndim - 1 - axis))]
        terms = space.put(weights == 0, 0, space.take_table(x, axis, cells)) * weights
        x = _total(space, terms, axis)
    return [stored(space, x, task.outputs[0].dtype)]


def gather(space: Space, task: Task[Gather], x: Array) -> list[Array]:
    order = Order(space, task.inputs[0].dtype)
    x = order.enter(x)
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        assert window.spacing
        if window.is_symbolic:
            x = space.xp.take(x, _reach(space, window, 1).cells[0, :], axis=axis)
        else:
            x = space.take(x, axis, window.spacing.table(window.length).first)
    return [order.leave(x)]


def extremes_for_any_length(space: Space, task: Task[AdaptiveExtreme], x: Array) -> list[Array]:
    """Give each window's cells axes of their own, and pool the whole of those.

    A window is filled up with copies of its last cell, which never win.
    """
    op, xp, order = task.op, space.xp, Order(space, task.inputs[0].dtype)
    reaches, x = [_reach(space, window) for window in task.windows], order.enter(x)
    for axis, reach in sorted(zip(op.axes, reaches, strict=True), key=lambda pair: -pair[0]):
        x = space.take_table(x, axis, xp.minimum(reach.cells, reach.stop - 1))
    axes = tuple(axis + sum(other < axis for other in op.axes) for axis in op.axes)
    whole, taps = op.pooling([None] * len(axes)).but(axes=axes), [x.shape[axis] for axis in axes]
    windows = tuple(Window(count, 1, count) for count in taps)
    cells = Operand(tuple(x.shape), order.dtype)
    pooled = pooling.pool(space, Task(whole, (cells,), task.outputs, windows), order.leave(x))
    kept = tuple(0 if axis in axes else slice(None) for axis in range(x.ndim))
    values, *found = (each[kept] for each in pooled)
    if not op.indices:
        return [values]
    (places,), indices, weight = found, 0, 1
    for axis, reach, side in reversed([*zip(op.axes, reaches, taps, strict=True)]):
        first = space.along(reach.cells[0, :], axis, values.ndim)
        count = xp.zeros_like(reach.length) + side  # ONNX has no remainder by a symbolic number.
        indices = indices + (first + places % count) * weight
        places, weight = places // count, weight * reach.length
    return [values, indices]


def _total(space: Space, terms: Array, axis: int) -> Array:
    """The sum along an axis, by halves if its length is known, so that it does not drift."""
    if not isinstance(taps := terms.shape[axis], int):
        return space.xp.sum(terms, axis=axis)
    while taps > 1:
        terms, taps = space.pad(terms, axis, 0, taps % 2, 0), (taps + 1) // 2
        terms = space.cells(terms, axis, 0, taps) + space.cells(terms, axis, taps, taps)
    return space.xp.squeeze(terms, axis=axis)


def _table(space: Space, window: Window, dtype: str) -> tuple[Array, Array]:
    """Each tap's cell and its weight, with a column for each output."""
    assert window.spacing
    is_whole = window.spacing.part is None and window.spacing.transposed_to is None
    if window.is_symbolic or (is_whole and not space.can_upload):
        cells, weights = _computed_table(space, window)
        return cells, space.cast(weights, dtype)
    xp, table = space.xp, window.spacing.table(window.length)
    cells = space.table(table.cells.T.ravel(), space.widest_integer)
    weights = xp.asarray(table.weights.T.tolist(), dtype=space.dtype(dtype), device=space.device)
    return xp.reshape(cells, weights.shape), weights


def _computed_table(space: Space, window: Window) -> tuple[Array, Array]:
    """What `Spacing.table` gives, found without comparing the length."""
    xp, (spacing, length, outputs, cells, stop) = space.xp, _reach(space, window)
    real = partial(space.cast, dtype=dtypes.narrowed("float64", space.lacking))
    weights = space.put(cells >= stop, 0, spacing.weights(length, outputs, cells, real))
    inside = space.put(cells < 0, 0, xp.minimum(cells, length - 1))
    if spacing.method == "cubic" and not spacing.antialias:
        # An end's cell is read once, or weights of both signs would make NaN of an infinity.
        weights = xp.sum(
            real(inside[:, None, :] == cells[None, :, :]) * weights[:, None, :], axis=0
        )
    else:
        weights = space.put(inside != cells, 0, weights)
    if spacing.method != "sum":
        weights = weights / _total(space, weights, 0)
    return inside, weights


def _reach(space: Space, window: Window, taps: int | None = None) -> _Reach:
    assert window.spacing
    outputs, dtype = space.arange(window.outputs), dtypes.narrowed("float64", space.lacking)
    zeros: Any = space.xp.zeros_like(outputs[:1])
    spacing, length = window.spacing._replace(size=zeros + window.outputs), zeros + window.length
    # Products of lengths can wrap round in 32 bits.
    near = space.cast(outputs, dtype) * space.cast(length, dtype) / space.cast(spacing.size, dtype)
    first, stop = spacing.reach(length, outputs, space.cast(near, space.widest_integer))
    steps = space.arange(taps or window.spacing.most_taps(window.length))
    return _Reach(spacing, length, outputs, first + steps[:, None], stop)
