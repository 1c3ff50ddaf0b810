"""PyTorch's own pooling, for graphs that must load without us, wherever it has our answers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from acl_ops._core import dtypes, layout
from acl_ops._core.op import Op
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import AVG, MAX, MIN

#: It adds a window's cells in turn, so only so many stay within our tolerance.
_MOST_TERMS = 32
#: It reads every cell of every window. Beyond so many for each input cell, halving is quicker.
_MOST_REREADS = 81
#: ONNX Runtime, where many of these graphs end up, pools no others.
_DTYPES = (torch.float32, torch.float16)


def shortcut(op: Op, x: Any) -> Sequence[Any] | None:
    if not isinstance(op, Pool) or not op.is_plain or op.indices or op.ceil_mode:
        return None
    if x.dtype not in _DTYPES or op.dtype not in (None, dtypes.name_of(x.dtype)):
        return None
    if len(op.axes) == 1:
        # Exporting its 1-D pooling would fix the length.
        results = shortcut(op.with_first_axis(), x.unsqueeze(0))
        return results and [results[0].squeeze(0)]
    sizes, strides, dilations, paddings = zip(*op.sliding, strict=True)
    if None in sizes or not all(map(_is_symmetric, paddings, sizes)):
        return None
    geometry = sizes, strides, [before for before, _ in paddings]
    # Its 3-D average refuses an input that is smaller than the window, however it is padded.
    if op.statistic is AVG and dilations == (1, 1) and math.prod(sizes) <= _MOST_TERMS:
        options = *geometry, False, op.count_padding
        return [_on_last_axes(x, op.axes, lambda x: functional.avg_pool2d(x, *options))]
    if op.statistic in (MAX, MIN) and math.prod(sizes) <= _MOST_REREADS * math.prod(strides):
        if op.statistic is MAX:
            return [_on_last_axes(x, op.axes, lambda x: _maximum(x, *geometry, dilations))]
        return [_on_last_axes(x, op.axes, lambda x: -_maximum(-x, *geometry, dilations))]
    return None


def _is_symmetric(padding: Any, size: int) -> bool:
    return not isinstance(padding, str) and padding[0] == padding[1] <= size // 2


def _on_last_axes(x: Any, axes: Sequence[int], pool: Callable[[Any], Any]) -> Any:
    """`pool` takes two axes before those that it pools."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    if (order := [*others, *axes]) != sorted(order):
        pooled = _on_last_axes(x.permute(order), range(len(others), x.ndim), pool)
        return pooled.permute(layout.inverse(order))
    if len(others) < 2:
        return _on_last_axes(x.unsqueeze(0), [axis + 1 for axis in axes], pool).squeeze(0)
    if len(others) == 2:
        return pool(x)
    pooled = pool(x.flatten(0, len(others) - 2))
    return pooled.reshape(*x.shape[: len(others) - 1], *pooled.shape[1:])


def _maximum(x: Any, *geometry: Any) -> Any:
    pool = functional.max_pool2d if x.ndim == 4 else functional.max_pool3d
    values = pool(x, *geometry)
    if not torch.onnx.is_in_onnx_export():
        return values
    # ONNX leaves it open what becomes of NaN, and runtimes start from the least finite number.
    kinds = pool((x > -math.inf).to(x.dtype) + 2 * x.isnan(), *geometry)
    return values.masked_fill(kinds == 0, -math.inf).masked_fill(kinds == 2, math.nan)
