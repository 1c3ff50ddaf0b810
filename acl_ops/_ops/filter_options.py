"""Validates the options of `correlate` and `gaussian`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes, weights
from acl_ops._core.ops.filtering import WeightedFilter
from acl_ops._core.pipeline.correlate import Filter, weights_of
from acl_ops._core.statistics import AVG, SUM
from acl_ops._ops import checks, host_arrays
from acl_ops._runtime.operators import Request

#: The most weights along an axis of a line or a Gaussian, and along one of any other filter.
_LONGEST_LINE, _LONGEST_SIDE = 65537, 1025
#: A cube of 256 weights a side.
_MOST_WEIGHTS = 1 << 24
#: Far beyond use: a sampled Gaussian's derivatives are mostly noise by the tenth.
_HIGHEST_ORDER = 32
#: Sizes of weights whose products with ordinary cells are still normal numbers in float32.
_LEAST_NARROW_WEIGHT, _MOST_NARROW_WEIGHT = 1e-24, 1e24


def build_correlate(
    request: Request,
    given: Any,
    stride: Any,
    normalize: Any,
    border: Any,
    cval: Any,
    nodata: Any,
    keep_missing: Any,
    axes: Any,
    dtype: Any,
) -> WeightedFilter:
    cells = _weights(given)
    axes = checks.window_axes(request, axes, cells.ndim)
    result = weighted_dtype(request, dtype)
    with np.errstate(all="ignore"):
        if normalize := checks.flag("normalize", normalize):
            cells = _normalized(cells)
        work = dtypes.working_float(dtypes.float_for(request.inputs[0].dtype), result)
        lines = weights.separated(cells, dtypes.spacing(1, work))
    factors = weights.along_axes(lines) if lines else (weights_of(cells),)
    options = stride, border, cval, nodata, keep_missing
    return _filter(request, axes, factors, result, *options, averages=normalize)


def build_gaussian(
    request: Request,
    sigma: Any,
    order: Any,
    truncate: Any,
    stride: Any,
    border: Any,
    cval: Any,
    nodata: Any,
    keep_missing: Any,
    axes: Any,
    dtype: Any,
) -> WeightedFilter:
    count = checks.count_of_axes(request, "sigma", sigma, axes)
    axes = checks.window_axes(request, axes, count)
    sigmas = [_not_negative("sigma", each) for each in checks.each("sigma", sigma, count)]
    orders = [
        checks.integer("order", each, 0, _HIGHEST_ORDER + 1)
        for each in checks.each("order", order, count)
    ]
    truncate = _not_negative("truncate", truncate)
    lines = [_gaussian(s, n, truncate) for s, n in zip(sigmas, orders, strict=True)]
    averages = not any(s and n for s, n in zip(sigmas, orders, strict=True))
    factors, result = weights.along_axes(lines), weighted_dtype(request, dtype)
    options = stride, border, cval, nodata, keep_missing
    return _filter(request, axes, factors, result, *options, averages=averages)


def weighted_dtype(request: Request, dtype: Any) -> str:
    """The dtype of weighted sums."""
    source = request.inputs[0].dtype
    can_round = source in dtypes.INTEGERS and dtypes.ITEMSIZE[source] <= 2
    allowed = [dtypes.float_for(source), "float32", "float64", *[source] * can_round]
    return checks.result_dtype(request, dtype, allowed, f"weighted sums of {source} are")


def _filter(
    request: Request,
    axes: tuple[int, ...],
    factors: Filter,
    result: str,
    stride: Any,
    border: Any,
    cval: Any,
    nodata: Any,
    keep_missing: Any,
    *,
    averages: bool,
) -> WeightedFilter:
    source, statistic = request.inputs[0].dtype, AVG if averages else SUM
    holes = checks.holes(nodata, None, keep_missing, source)
    sizes = [abs(each.cells) for each in factors]
    with np.errstate(all="ignore"):
        gain = math.prod(float(each.sum()) for each in sizes)
    least = math.prod(float(each.min(where=each > 0, initial=1)) for each in sizes)
    op = WeightedFilter(
        axes=axes,
        statistic=statistic,
        factors=factors,
        strides=checks.integers("stride", stride, len(axes), 1),
        border=checks.borders(border, cval, source, len(axes), (None, *checks.BORDERS)),
        dtype=result,
        skips=averages,
        gain=gain,
        has_wide_weights=least < _LEAST_NARROW_WEIGHT or gain > _MOST_NARROW_WEIGHT,
        omit_nan=holes.min_count is not None and source in dtypes.FLOATS,
        holes=checks.with_filler(holes, statistic, source, result),
    )
    if op.always_divides and not averages:
        raise ValueError(
            f"border={border!r} needs weights that can be renormalised, as with normalize=True or "
            "a Gaussian of order=0; for zeros outside, pass border='constant', cval=0"
        )
    if op.may_find_nothing and result in dtypes.INTEGERS and holes.nodata is None:
        raise ValueError(
            f"with border={border!r}, weights whose middle is 0 can leave a result missing, which "
            f"dtype {result} cannot show; give nodata, or use floats"
        )
    return op


def _not_negative(name: str, value: Any) -> float:
    checks.constant(name, value)
    is_huge = isinstance(value, int) and abs(value) > dtypes.largest("float64")
    number = math.inf if is_huge else checks.cell_value(name, value, "float64")
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, got {value!r}")
    return number


def _gaussian(sigma: float, order: int, truncate: float) -> NDArray[np.float64]:
    if not sigma:
        return np.ones(1)
    if truncate * sigma + 0.5 >= _LONGEST_LINE // 2 + 1:
        raise ValueError(
            f"truncate times sigma must be at most {_LONGEST_LINE // 2}, got truncate={truncate} "
            f"and sigma={sigma}; resize x first"
        )
    with np.errstate(all="ignore"):
        line = weights.gaussian(sigma, order, int(truncate * sigma + 0.5))
    if not np.isfinite(line).all():
        raise ValueError(
            f"order={order} with sigma={sigma} has weights beyond any float; use a larger sigma"
        )
    return line


def _weights(value: Any) -> NDArray[np.float64]:
    checks.constant("weights", value)
    if not checks.is_sequence(value):
        raise TypeError(f"weights must be an array of one to three dimensions, got {value!r}")
    if np.ma.is_masked(value):
        raise ValueError("weights has masked cells; pass weights.filled(0)")
    cells = host_arrays.read("weights", value, "an array of real numbers", _check_size)
    if cells.dtype.kind not in "biuf" and cells.dtype.name != "bfloat16":
        raise TypeError(f"weights must be real numbers, got dtype {cells.dtype}")
    with np.errstate(all="ignore"):
        cells = cells.astype(np.float64)
    if (others := cells[~np.isfinite(cells)]).size:
        raise ValueError(f"weights must be finite, got {others[0]}; use 0 to leave a cell out")
    return cells


def _check_size(shape: Sequence[int]) -> None:
    longest = _LONGEST_LINE if sum(side > 1 for side in shape) == 1 else _LONGEST_SIDE
    if not (
        0 < len(shape) <= 3 and max(shape) <= longest and 0 < math.prod(shape) <= _MOST_WEIGHTS
    ):
        raise ValueError(
            f"weights must be a line of 1 to {_LONGEST_LINE}, or have two or three dimensions of 1 "
            f"to {_LONGEST_SIDE} and at most {_MOST_WEIGHTS} in all, got shape {tuple(shape)}"
        )


def _normalized(cells: NDArray[np.float64]) -> NDArray[np.float64]:
    if cells.min() < 0 or not cells.any():
        raise ValueError(
            "normalize=True needs weights that are not negative and not all 0, but they go from "
            f"{cells.min()} to {cells.max()}"
        )
    cells = cells / cells.max()  # Their sum might overflow.
    return np.asarray(cells / cells.sum())
