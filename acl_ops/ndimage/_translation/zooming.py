"""Translates `zoom` of order 0 and 1."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from acl_ops._core import dtypes
from acl_ops._core.operand import Shape
from acl_ops._ops import resampling
from acl_ops._ops.pooling import pool1d, pool2d, pool3d
from acl_ops.ndimage._translation import options, steps
from acl_ops.ndimage._translation.options import Along
from acl_ops.ndimage._translation.steps import NoKernelError, Step, Types

_POOLS = {1: pool1d, 2: pool2d, 3: pool3d}


def zoom(
    types: Types, zoom: Any, order: Any, mode: Any, cval: Any, prefilter: Any, grid_mode: Any
) -> Step:
    """`prefilter` only matters to splines."""
    if not 0 <= options.integer("order", order) <= 5:
        raise RuntimeError(f"order must be from 0 to 5, got {order!r}")
    if order > 1:
        raise NoKernelError(f"a spline of order={order}")
    if not types.ndim:
        raise RuntimeError("input must have a dimension, got a scalar")
    border = options.border_of(mode)
    if grid_mode and mode in ("constant", "wrap"):
        raise NoKernelError(f"grid_mode=True with mode={mode!r} rather than 'grid-{mode}'")
    factors = [*map(float, options.per_axis("zoom", zoom, types.ndim))]
    if not all(0 < factor < math.inf for factor in factors):
        raise ValueError(f"zoom must be positive and finite, got {zoom!r}")

    # Only a growing grid reaches past the end cells' centres, and these borders repeat those cells.
    has_border = bool(order and grid_mode) and border not in ("replicate", "reflect")
    windows = [Along(axis, border) for axis, factor in enumerate(factors) if factor != 1]
    before = options.bordered(windows, cval, types.source)[0] if has_border else []
    work = _working_dtype(types, order, "float64" if before else types.source)
    after = _stored(types, work, may_leave_range=has_border and border == "constant")
    given = {"order": order, "align_corners": not grid_mode, "dtype": work}

    def result_shape(shape: Shape) -> Shape:
        return tuple(round(length * factor) for length, factor in zip(shape, factors, strict=True))

    def resample(group: Sequence[Along], x: Any, out: Any = None) -> Any:
        axes = tuple(window.axis for window in group)
        size = tuple(round(x.shape[axis] * factors[axis]) for axis in axes)
        margins = tuple(int(has_border and factors[axis] > 1) for axis in axes)
        if any(margins):
            edges = options.bordered(group, cval, dtypes.name_of(x.dtype))[1]
            x = _POOLS[len(group)](x, 1, padding=margins, **edges)
        return resampling.zoom(x, size, margins=margins, axes=axes, out=out, **given)

    groups = options.in_groups(windows)
    passes = [Step(partial(resample, group), has_arithmetic=False) for group in groups]
    passes = passes or [steps.cast(work)]
    return steps.chain([*before, *passes, *after])._replace(result_shape=result_shape)


def _working_dtype(types: Types, order: int, source: str) -> str:
    if order == 0 or (source == types.result and source in dtypes.FLOATS):
        return source
    return dtypes.working_float(types.result) if types.result in dtypes.FLOATS else "float64"


def _stored(types: Types, work: str, may_leave_range: bool) -> list[Step]:
    if work == types.result or types.result in dtypes.FLOATS:
        return steps.stored(work, types.result)
    (low, high), (least, greatest) = map(dtypes.extremes, (types.source, types.result))
    # The greatest of 64 bits becomes a double that is beyond them.
    saturates = may_leave_range or low < least or high > min(greatest, 2**53)
    return [*steps.stored(work, "float64"), *steps.rounded("float64", types.result, saturates)]
