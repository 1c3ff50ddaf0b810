"""PyTorch's own pooling, for graphs that must load without us, wherever it has our answers."""

import math
from collections.abc import Sequence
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
    if len(op.axes) != 2:
        return None
    if x.dtype not in _DTYPES or op.dtype not in (None, dtypes.name_of(x.dtype)):
        return None
    sizes, strides, dilations, paddings = zip(*op.sliding, strict=True)
    if None in sizes or not all(map(_is_symmetric, paddings, sizes)):
        return None
    geometry = sizes, strides, [before for before, _ in paddings]
    if op.statistic is AVG and math.prod(sizes) <= _MOST_TERMS and set(dilations) == {1}:
        return _on_planes(
            x, op.axes, lambda x: functional.avg_pool2d(x, *geometry, False, op.count_padding)
        )
    if op.statistic in (MAX, MIN) and math.prod(sizes) <= _MOST_REREADS * math.prod(strides):
        if op.statistic is MAX:
            return _on_planes(x, op.axes, lambda x: _maximum(x, *geometry, dilations))
        return _on_planes(x, op.axes, lambda x: -_maximum(-x, *geometry, dilations))
    return None


def _is_symmetric(padding: Any, size: int) -> bool:
    return not isinstance(padding, str) and padding[0] == padding[1] <= size // 2


def _on_planes(x: Any, axes: Sequence[int], pool: Any) -> Sequence[Any]:
    """`pool` takes four axes, the last two of them the image's."""
    order = [axis for axis in range(x.ndim) if axis not in axes] + list(axes)
    if order != sorted(order):
        (pooled,) = _on_planes(x.permute(order), range(x.ndim - 2, x.ndim), pool)
        return [pooled.permute(layout.inverse(order))]
    if x.ndim < 4:
        return [_on_planes(x.unsqueeze(0), [axis + 1 for axis in axes], pool)[0].squeeze(0)]
    if x.ndim == 4:
        return [pool(x)]
    pooled = pool(x.flatten(0, x.ndim - 4))
    return [pooled.reshape(*x.shape[:-3], *pooled.shape[1:])]


def _maximum(x: Any, *geometry: Any) -> Any:
    values = functional.max_pool2d(x, *geometry)
    if not torch.onnx.is_in_onnx_export():
        return values
    # ONNX leaves it open what becomes of NaN, and runtimes start from the least finite number.
    kinds = functional.max_pool2d((x > -math.inf).to(x.dtype) + 2 * x.isnan(), *geometry)
    return values.masked_fill(kinds == 0, -math.inf).masked_fill(kinds == 2, math.nan)
