"""PyTorch's own operators, for graphs that must load without us, wherever they have our answers.

In ONNX they are used wherever they have our windows, so that a model runs as PyTorch's own would.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.jit._trace import TracerWarning
from torch.nn import functional

from acl_ops._core import dtypes, layout
from acl_ops._core.op import Op
from acl_ops._core.operand import Shape
from acl_ops._core.ops.resizing import Interpolation
from acl_ops._core.pipeline.correlate import Correlate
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
    if isinstance(op, Correlate):
        return _convolved(op, x)
    if isinstance(op, Interpolation):
        return _interpolated(op, x)
    return _pooled(op, x) if isinstance(op, Pool) else None


def _convolved(op: Correlate, x: Any) -> Sequence[Any] | None:
    (weights, *factors), *filters = op.filters
    if factors or filters or op.border.mode != "valid" or op.wide or op.has_missing_cells:
        return None
    # It would read the cells of weight zero, and on a GPU it may round all to TensorFloat-32.
    if not (weights.cells.all() and x.is_cpu and op.dtype == dtypes.name_of(x.dtype) == "float32"):
        return None
    if weights.cells.size > _MOST_TERMS and not torch.onnx.is_in_onnx_export():
        return None
    convolve = getattr(functional, f"conv{len(op.axes)}d")
    with warnings.catch_warnings(action="ignore", category=TracerWarning):  # It is a constant.
        kernel = torch.tensor([[weights.cells.tolist()]], dtype=x.dtype, device=x.device)

    def on_each_plane(x: Any) -> Any:
        sums = convolve(x.flatten(0, 1).unsqueeze(1), kernel, stride=op.strides or 1)
        return sums.reshape(*x.shape[:2], *sums.shape[2:])

    return [_on_last_axes(x, op.axes, on_each_plane)]


def _interpolated(op: Interpolation, x: Any) -> Sequence[Any] | None:
    """Only for ONNX, since its positions are rounded to float32 and it reads cells of weight 0."""
    sizes, spacing = [each.size for each in op.spacings], op.spacings[0]
    if not torch.onnx.is_in_onnx_export() or op.has_missing_cells or len(sizes) != 2:
        return None
    # The legacy exporter has no antialiasing, and ONNX puts a lone result on the first cell.
    if spacing.method not in ("linear", "cubic") or spacing.antialias or 1 in sizes:
        return None
    if not op.dtype == dtypes.name_of(x.dtype) == "float32" or any(s.margin for s in op.spacings):
        return None
    options = sizes, None, f"bi{spacing.method}", spacing.align_corners
    return [_on_last_axes(x, op.axes, lambda x: functional.interpolate(x, *options))]


def _pooled(op: Pool, x: Any) -> Sequence[Any] | None:
    if not op.is_plain or op.indices:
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
        results = _pooled(op.with_first_axis(), x.unsqueeze(0))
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
