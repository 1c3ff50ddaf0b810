"""PyTorch's own pooling, for graphs that must load without us, wherever it has our answers.

In ONNX it is used wherever it has our windows, so that a model runs as PyTorch's own export would.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from acl_ops._core import dtypes, layout
from acl_ops._core.op import Op
from acl_ops._core.operand import Shape
from acl_ops._core.pipeline.pooling import Pool, Sliding
from acl_ops._core.statistics import AVG, MAX, MIN, SUM

#: PyTorch adds a window's cells in turn, so only so many stay within our tolerance. This is a power
#: of two, so scaling by it rounds nothing.
_MOST_TERMS = 32
#: PyTorch reads every cell of every window. Beyond so many reads for each input cell, halving is
#: quicker.
_MOST_REREADS = 81
#: ONNX Runtime, where many of these graphs end up, pools no other dtypes.
_DTYPES = (torch.float32, torch.float16)
_OVER_AXES: dict[Any, Any] = {AVG: torch.mean, SUM: torch.sum, MAX: torch.amax, MIN: torch.amin}


def shortcut(op: Op, x: Any) -> Sequence[Any] | None:
    if not isinstance(op, Pool) or not op.is_plain or op.indices:
        return None
    if x.dtype not in _DTYPES or op.dtype not in (None, dtypes.name_of(x.dtype)):
        return None
    # An ONNX graph is wanted for its speed, and its runtime has arithmetic of its own anyway.
    is_onnx = torch.onnx.is_in_onnx_export()
    if all(each.size is None for each in op.sliding):
        over_axes = _OVER_AXES.get(op.statistic) if is_onnx else None
        return [over_axes(x, op.axes, keepdim=True)] if over_axes else None
    if len(op.axes) == 1:
        # Exporting its 1-D pooling would fix the length.
        results = shortcut(op.with_first_axis(), x.unsqueeze(0))
        return results and [results[0].squeeze(0)]
    sizes, strides, dilations, paddings, *_ = zip(*op.sliding, strict=True)
    if None in sizes or not all(map(_is_symmetric, paddings, sizes)):
        return None
    if op.ceil_mode and not (is_onnx and all(map(_keeps_last_window, op.sliding))):
        return None
    geometry = sizes, strides, tuple(before for before, _ in paddings)
    if op.statistic is AVG and set(dilations) == {1}:
        average = _onnx_average(op, *geometry) if is_onnx else _average(op, *geometry)
        return [_on_last_axes(x, op.axes, average)] if average else None
    if op.statistic in (MAX, MIN) and math.prod(sizes) <= _MOST_REREADS * math.prod(strides):
        pool = functional.max_pool2d if len(sizes) == 2 else functional.max_pool3d
        options = *geometry, dilations, op.ceil_mode
        if op.statistic is MAX:
            return [_on_last_axes(x, op.axes, lambda x: pool(x, *options))]
        return [_on_last_axes(x, op.axes, lambda x: -pool(-x, *options))]
    return None


def _average(
    op: Pool, sizes: Shape, strides: Shape, paddings: Shape
) -> Callable[[Any], Any] | None:
    # Its 3-D average refuses an input that is smaller than the window, however it is padded.
    if len(sizes) == 3 or math.prod(sizes) > _MOST_TERMS:
        return None

    def pool(x: Any) -> Any:
        return functional.avg_pool2d(x, sizes, strides, paddings, False, op.count_padding)

    def without_overflow(x: Any) -> Any:
        means = pool(x)
        if x.dtype is torch.float16:  # It is summed in float32.
            return means
        # Scaling every window down would cost the smallest numbers their last bits.
        return torch.where(means.isfinite(), means, pool(x / _MOST_TERMS) * _MOST_TERMS)

    return without_overflow


def _onnx_average(
    op: Pool, sizes: Shape, strides: Shape, paddings: Shape
) -> Callable[[Any], Any] | None:
    counts_padding = op.count_padding and any(paddings)
    # Runtimes disagree on whether the cells that `ceil_mode` adds count as padding.
    if (op.ceil_mode and counts_padding) or (len(sizes) == 3 and (op.ceil_mode or any(paddings))):
        return None
    pool = functional.avg_pool2d if len(sizes) == 2 else functional.avg_pool3d
    return lambda x: pool(x, sizes, strides, paddings, op.ceil_mode, counts_padding)


def _keeps_last_window(sliding: Sliding) -> bool:
    """Whether the window that `ceil_mode` adds always starts in the input, as ONNX assumes."""
    assert not isinstance(sliding.padding, str)
    return sliding.overhang is None and sliding.padding[1] + sliding.stride <= sliding.span


def _is_symmetric(padding: Any, size: int) -> bool:
    return not isinstance(padding, str) and padding[0] == padding[1] <= size // 2


def _on_last_axes(x: Any, axes: Sequence[int], pool: Callable[[Any], Any]) -> Any:
    """Apply `pool`, which wants two other axes first and then those that it pools."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    if (order := [*others, *axes]) != sorted(order):
        pooled = _on_last_axes(x.permute(order), range(len(others), x.ndim), pool)
        return pooled.permute(layout.inverse(order))
    if len(others) < 2:
        # Only the first axis may be empty, as one of a symbolic length can turn out to be.
        new = len(others) if isinstance(x.shape[0], torch.SymInt) else 0
        return _on_last_axes(x.unsqueeze(new), [axis + 1 for axis in axes], pool).squeeze(new)
    if len(others) == 2:
        return pool(x)
    pooled = pool(x.flatten(0, len(others) - 2))
    return pooled.reshape(*x.shape[: len(others) - 1], *pooled.shape[1:])
