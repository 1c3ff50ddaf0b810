"""XLA's own reduction of windows, for programs that our kernels cannot be part of."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax import numpy as jnp

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import MAX, MIN, SUM

#: It adds a window's cells in turn. So many stay within our tolerance, and so do two lines.
_MOST_TERMS, _MOST_TERMS_IN_LINE = 25, 16
#: It reads every cell of every window. Beyond so many for each input cell, halving is quicker.
_MOST_REREADS = 49

_JOINS = {MAX: lax.max, MIN: lax.min, SUM: lax.add}
_OVER_AXES = {MAX: jnp.max, MIN: jnp.min, SUM: jnp.sum}


def shortcut(op: Op, x: Any) -> Sequence[Any] | None:
    dtype = dtypes.name_of(x.dtype)
    if not isinstance(op, Pool) or op.indices or op.omit_nan or op.dtype not in (None, dtype):
        return None
    statistic, windows = op.statistic, op.windows([Operand(x.shape, dtype)])
    if statistic not in _JOINS or dtype == "bool" or any(w.is_symbolic for w in windows):
        return None
    if statistic is SUM and dtypes.ITEMSIZE[dtype] < 4:
        return None
    if all(window.is_global for window in windows):
        return [_OVER_AXES[statistic](x, op.axes, keepdims=True).astype(dtype)]
    sizes = [window.size for window in windows]
    most_terms = _MOST_TERMS_IN_LINE if min(sizes) == 1 else _MOST_TERMS
    if statistic is SUM and dtype in dtypes.FLOATS and math.prod(sizes) > most_terms:
        return None
    if math.prod(sizes) > _MOST_REREADS * math.prod(window.stride for window in windows):
        return None
    every = replaced([Window(1, 1)] * x.ndim, op.axes, windows)
    pooled = lax.reduce_window(
        x,
        np.array(statistic.identity(dtype), x.dtype),
        _JOINS[statistic],
        window_dimensions=[w.size for w in every],
        window_strides=[w.stride for w in every],
        padding=[(w.before, max(w.reach - w.length, 0)) for w in every],
        window_dilation=[w.dilation for w in every],
    )
    return [pooled]
