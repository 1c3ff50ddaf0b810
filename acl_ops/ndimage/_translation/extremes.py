"""Translates the filters of extremes and other ranks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.footprints import footprint_of
from acl_ops._ops.focal import focal
from acl_ops.ndimage._translation import options, steps
from acl_ops.ndimage._translation.options import Along
from acl_ops.ndimage._translation.steps import Step, Types


def minimum_filter(types: Types, **others: Any) -> Step:
    return extreme("min", types, **others)


def maximum_filter(types: Types, **others: Any) -> Step:
    return extreme("max", types, **others)


def minimum_filter1d(types: Types, **others: Any) -> Step:
    return _along_one_axis("min", types, **others)


def maximum_filter1d(types: Types, **others: Any) -> Step:
    return _along_one_axis("max", types, **others)


def median_filter(types: Types, size: Any, footprint: Any, axes: Any, **others: Any) -> Step:
    cells = _footprint(types, size, footprint, axes)
    return _of_rank(int(np.count_nonzero(cells)) // 2, types, cells, axes, **others)


def percentile_filter(
    types: Types, percentile: Any, size: Any, footprint: Any, axes: Any, **others: Any
) -> Step:
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"percentile must be from -100 to 100, got {percentile!r}")
    cells = _footprint(types, size, footprint, axes)
    count, share = int(np.count_nonzero(cells)), percentile + 100.0 * (percentile < 0)
    return _of_rank(min(int(count * share / 100), count - 1), types, cells, axes, **others)


def rank_filter(
    types: Types, rank: Any, size: Any, footprint: Any, axes: Any, **others: Any
) -> Step:
    cells = _footprint(types, size, footprint, axes)
    count, rank = int(np.count_nonzero(cells)), options.integer("rank", rank)
    if not -count <= rank < count:
        raise RuntimeError(f"rank must be from {-count} to {count - 1}, got {rank}")
    return _of_rank(rank % count, types, cells, axes, **others)


def extreme(
    statistic: str,
    types: Types,
    size: Any,
    footprint: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
    reflects: bool = False,
) -> Step:
    axes = options.axes_of(axes, types)
    if size is None or footprint is not None:
        cells = _footprint(types, size, footprint, axes)
        if not cells.all():
            cells, windows = options.placed(cells, types, axes, origin, mode)
            if reflects:
                cells, windows = np.flip(cells), options.reflected(windows)
            return choose(types, [windows], cval, cells, mode=statistic)
        size = cells.shape
    windows = options.box(axes, size, origin, mode)
    groups = options.in_groups(options.reflected(windows) if reflects else windows)
    return choose(types, groups, cval, mode=statistic) if groups else steps.copy(types)


def choose(
    types: Types,
    groups: Sequence[Sequence[Along]],
    cval: Any,
    cells: NDArray[np.bool_] | None = None,
    **statistic: Any,
) -> Step:
    """A call of `focal` for each group of axes, under these `cells` or else a box."""
    chain: list[Step] = []
    source = types.source
    for windows in groups:
        before, given = options.bordered(windows, cval, source)
        source = "float64" if before else source
        given["window"] = tuple(w.side for w in windows) if cells is None else footprint_of(cells)
        given["anchor"] = tuple(window.anchor for window in windows)
        chain += [*before, steps.on_kernels(focal, dtype=source, **given, **statistic)]
    return steps.chain([*chain, *steps.stored(source, types.result)])


def _along_one_axis(
    statistic: str, types: Types, size: Any, axis: Any, mode: Any, cval: Any, origin: Any
) -> Step:
    window = options.along(options.axis_of(axis, types), size, origin, mode)
    return choose(types, [[window]], cval, mode=statistic)


def _footprint(types: Types, size: Any, footprint: Any, axes: Any) -> NDArray[np.bool_]:
    """The footprint, or else a box that takes no memory."""
    count = len(options.axes_of(axes, types))
    if footprint is None:
        if size is None:
            raise RuntimeError("size or footprint must be given, got None for both")
        sides = [options.integer("size", side) for side in options.per_axis("size", size, count)]
        if min(sides, default=1) < 1:
            raise RuntimeError(f"size must be at least 1, got {size!r}")
        return np.broadcast_to(True, sides)
    cells = options.array_of("footprint", footprint, count).astype(bool)
    if not cells.any():
        raise ValueError(f"footprint must have a true cell, got none in shape {cells.shape}")
    return cells


def _of_rank(
    rank: int, types: Types, cells: NDArray[np.bool_], axes: Any, mode: Any, cval: Any, origin: Any
) -> Step:
    axes, count = options.axes_of(axes, types), int(np.count_nonzero(cells))
    if rank in (0, count - 1) and cells.all():
        # This is separable, so it may have more axes and a mode for each.
        origins, modes = (
            [each for _, each in sorted(options.by_axis(*pair, axes, types).items())]
            for pair in [("origin", origin), ("mode", mode)]
        )
        statistic = "max" if rank else "min"
        return extreme(statistic, types, cells.shape, None, modes, cval, origins, sorted(axes))
    cells, windows = options.placed(cells, types, axes, origin, mode)
    given: dict[str, Any] = {"mode": "max" if rank else "min"}
    if 0 < rank < count - 1:
        given = {"mode": "quantile", "q": rank / (count - 1)}
    is_box = count == math.prod(cells.shape)
    return choose(types, [windows], cval, None if is_box else cells, **given)
