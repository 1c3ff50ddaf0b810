"""XLA's own reduction of windows, for programs that our kernels cannot be part of."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.ops import segment_sum

from acl_ops._backends import array_api
from acl_ops._backends.array_api import counts
from acl_ops._backends.array_api.space import Shortcut, Space
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pipeline.adjoints import SumAdjoint
from acl_ops._core.pipeline.pooling import Pool, Reduce, Sliding
from acl_ops._core.statistics import MAX, MIN, SUM
from acl_ops._core.task import Arrays, Task, unchecked_task

#: XLA adds a window's cells in turn. So many stay within our tolerance, and so do two lines.
_MOST_TERMS, _MOST_TERMS_IN_LINE = 25, 16
#: XLA reads every cell of every window. Beyond so many for each input cell, halving is quicker.
_MOST_REREADS = 49

_JOINS = {MAX: lax.max, MIN: lax.min, SUM: lax.add}
_OVER_AXES: dict[Any, Any] = {MAX: jnp.max, MIN: jnp.min, SUM: jnp.sum}


def run(task: Task[Any], lacking: frozenset[str], *inputs: Any) -> Arrays:
    """Run a task with XLA's reductions. Do not differentiate this: XLA breaks ties its own way."""
    return array_api.run(space_for(lacking, partial(_shortcut, lacking)), task, inputs)


def space_for(lacking: frozenset[str], shortcut: Shortcut | None = None) -> Space:
    return Space(jnp, lacking=lacking, shortcut=shortcut, add_at=segment_sum)


def _are_modest(windows: Sequence[Window]) -> bool:
    """Whether the padding is modest. XLA walks through it as through cells, however large."""
    return all(window.span <= 2 * window.length for window in windows)


def _spread(space: Space, task: Task[SumAdjoint], slopes: Any) -> Any:
    """The gradient of a sum: a sum at stride 1 over the windows' gradients, with zeros between."""
    (shape, dtype), axes = task.outputs[0], task.op.axes
    x = space.cast(slopes, dtypes.working_float(dtype))
    if task.op.divides:
        x = x / counts.cells(space, task, task.op.count_padding, dtypes.working_float(dtype))
    gaps = [
        (w.span - 1 - w.before, w.length - w.reach + w.span - 1, w.stride - 1) for w in task.windows
    ]
    x = lax.pad(x, np.zeros((), x.dtype), replaced([(0, 0, 0)] * len(shape), axes, gaps))
    sliding = tuple(Sliding(w.size, dilation=w.dilation) for w in task.windows)
    summing = unchecked_task(
        Reduce(axes=axes, statistic=SUM, sliding=sliding), [Operand(x.shape, x.dtype.name)]
    )
    return space.cast(array_api.run(space, summing, [x])[0], dtype)


def _shortcut(lacking: frozenset[str], op: Op, x: Any) -> Sequence[Any] | None:
    dtype = dtypes.name_of(x.dtype)
    if isinstance(op, SumAdjoint) and _are_modest(op.geometry):
        space = space_for(lacking, partial(_shortcut, lacking))
        is_global = any(window.is_global for window in op.geometry)
        return (
            None
            if is_global
            else [_spread(space, unchecked_task(op, [Operand(x.shape, dtype)]), x)]
        )
    if not isinstance(op, Pool) or not op.is_plain or op.dtype not in (None, dtype):
        return None
    statistic, windows = op.statistic, op.windows([Operand(x.shape, dtype)])
    if statistic not in _JOINS or dtype == "bool" or any(w.is_symbolic for w in windows):
        return None
    if (statistic is SUM and dtypes.ITEMSIZE[dtype] < 4) or (
        op.indices and op.index_dtype != "uint8"
    ):
        return None
    if all(window.is_global for window in windows) and not op.indices:
        return [_OVER_AXES[statistic](x, op.axes, keepdims=True).astype(dtype)]
    if not _are_modest(windows):
        return None
    sizes = [window.size for window in windows]
    most_terms = _MOST_TERMS_IN_LINE if math.prod(sizes) == max(sizes) else _MOST_TERMS
    if statistic is SUM and dtype in dtypes.FLOATS and math.prod(sizes) > most_terms:
        return None
    if math.prod(sizes) > _MOST_REREADS * math.prod(window.stride for window in windows):
        return None
    every = replaced([Window(1, 1)] * x.ndim, op.axes, windows)
    geometry: dict[str, Any] = {
        "window_dimensions": [w.size for w in every],
        "window_strides": [w.stride for w in every],
        "padding": [(w.before, max(w.reach - w.length, 0)) for w in every],
        "window_dilation": [w.dilation for w in every],
    }
    identity = np.array(statistic.identity(dtype), x.dtype)
    if not op.indices:
        return [lax.reduce_window(x, identity, _JOINS[statistic], **geometry)]

    def better(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
        further = a[0] > b[0] if statistic is MAX else a[0] < b[0]
        ties = (a[0] == b[0]) | (jnp.isnan(a[0]) & jnp.isnan(b[0]))
        wins = jnp.where(ties, a[1] < b[1], further | jnp.isnan(a[0]))
        return jnp.where(wins, a[0], b[0]), jnp.where(wins, a[1], b[1])

    pairs = zip(op.axes, index_weights(windows, "uint8"), strict=True)
    places = sum(weight * lax.broadcasted_iota(np.int32, x.shape, axis) for axis, weight in pairs)
    values, indices = lax.reduce_window(
        (x, places), (identity, np.int32(2**31 - 1)), better, **geometry
    )
    return [values, indices.astype(np.uint8)]
