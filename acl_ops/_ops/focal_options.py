"""Validates the options of `focal`."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_ops._core.footprints import Footprint
from acl_ops._core.op import Op
from acl_ops._core.pipeline.mixed_borders import with_any_border
from acl_ops._core.pipeline.pooling import Sliding
from acl_ops._core.statistics import COUNT, SUM
from acl_ops._ops import checks, footprint_options
from acl_ops._ops.pooling_options import pooled_dtype, unplaced_pooling
from acl_ops._runtime.operators import Request


def build_focal(
    was_array: bool,
    request: Request,
    window: Any,
    mode: Any,
    anchor: Any,
    q: Any,
    ddof: Any,
    border: Any,
    cval: Any,
    nan_policy: Any,
    nodata: Any,
    min_count: Any,
    keep_missing: Any,
    axes: Any,
    dtype: Any,
) -> Op:
    """`was_array` says that the window is a footprint, though a compiler has made it a tuple."""
    sides, footprint = _window(request, window, axes, was_array)
    axes, source = checks.window_axes(request, axes, len(sides)), request.inputs[0].dtype
    pooling = unplaced_pooling(source, mode, q, ddof, nan_policy, nodata, min_count, keep_missing)
    statistic = pooling.statistic
    result = pooled_dtype(request, statistic, [footprint.taps] if footprint else [*sides], dtype)
    border = checks.borders(border, cval, source, len(axes), (None, *checks.EXTENSIONS))
    pairs = zip(sides, checks.each("anchor", anchor, len(sides)), strict=True)
    pooling = pooling.but(
        axes=axes,
        sliding=tuple(_sliding(*pair) for pair in pairs),
        footprint=footprint,
        border=None if border.mode == "absent" or {*sides} == {1} else border,
        dtype=result,
        holes=checks.with_filler(pooling.holes, statistic, source, result),
        argument="window",
    )
    is_never_missing = statistic is COUNT or (statistic is SUM and pooling.omit_nan)
    if pooling.may_find_nothing and not (pooling.holes.min_count or is_never_missing):
        pooling = pooling.but(holes=pooling.holes._replace(min_count=1))
    if pooling.may_find_nothing and not pooling.can_mark(result):
        request.shape_tests.append(
            lambda shape: not pooling.finds_nothing([shape[n] for n in axes])
        )
    return with_any_border(pooling)


def _window(
    request: Request, window: Any, axes: Any, was_array: bool
) -> tuple[tuple[int, ...], Footprint | None]:
    """The window's sides, and its footprint unless it is a box."""
    first = next(iter(window), None) if isinstance(window, list | tuple) else None
    shape = getattr(window, "shape", ())
    if was_array or shape or checks.is_sequence(first):
        footprint = footprint_options.read("window", window)
        return footprint.shape, None if footprint.is_box else footprint
    has_bools = isinstance(first, bool | np.bool_)
    if has_bools or (type(first) is int and _are_cells(window)):
        raise (TypeError if has_bools else ValueError)(
            f"window={reprlib.repr(tuple(window))} is flat, so it must hold one to three sizes; "
            "pass a footprint along one axis as an array"
        )
    count = checks.count_of_axes(request, "window", window, axes)
    return checks.integers("window", window, count, 1), None


def _are_cells(items: Sequence[Any]) -> bool:
    """Whether they are all 0 or 1, and cannot be sizes."""
    are_bits = all(type(item) is int and item in (0, 1) for item in items)
    return are_bits and (0 in items or len(items) > 3)


def _sliding(side: int, anchor: Any) -> Sliding:
    before = side // 2 if anchor is None else checks.integer("anchor", anchor, -side, side) % side
    return Sliding(side, padding=(before, side - 1 - before))
