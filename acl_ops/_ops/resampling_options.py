"""Validates the options of `resize` and `adaptive_pool`."""

from typing import Any

from acl_ops._core import dtypes, statistics
from acl_ops._core.geometry import is_zero
from acl_ops._core.op import Op, Summary
from acl_ops._core.ops.resizing import AdaptiveExtreme, Interpolation, Nearest
from acl_ops._core.pipeline.pooling import Reduce, Sliding
from acl_ops._core.pipeline.resample import Spaced
from acl_ops._core.spacing import Spacing
from acl_ops._core.statistics import AVG
from acl_ops._ops import checks
from acl_ops._ops.filter_options import weighted_dtype
from acl_ops._ops.pooling_options import pooled_dtype
from acl_ops._runtime.operators import Request

#: The most that the sizes of a cubic's weights add up to, along one axis.
_CUBIC_GAIN = 1.375


def build_resize(
    request: Request,
    size: Any,
    method: Any,
    antialias: Any,
    align_corners: Any,
    nodata: Any,
    axes: Any,
    dtype: Any,
) -> Summary:
    axes, sizes = _axes_and_sizes(request, size, axes)
    method = checks.choice("method", method, ("nearest", "linear", "cubic", "area"))
    antialias, interpolates = checks.flag("antialias", antialias), method in ("linear", "cubic")
    if (align_corners := checks.flag("align_corners", align_corners)) and (
        antialias or not interpolates
    ):
        raise ValueError(
            "align_corners=True needs method 'linear' or 'cubic' and antialias=False, "
            f"got method={method!r} and antialias={antialias}"
        )
    source = request.inputs[0].dtype
    holes = checks.holes(nodata, None, False, source)
    shared: dict[str, Any] = {
        "axes": axes,
        "spacings": tuple(
            Spacing(method, each, antialias and interpolates, align_corners) for each in sizes
        ),
        "omit_nan": nodata is not None and source in dtypes.FLOATS,
    }
    if method == "nearest":
        checks.result_dtype(request, dtype, [source], f"method='nearest' of {source} gives")
        return Nearest(statistic=AVG, holes=holes, **shared)
    result = weighted_dtype(request, dtype)
    return Interpolation(
        statistic=AVG,
        dtype=result,
        skips=method != "cubic",
        gain=_CUBIC_GAIN ** len(axes) if method == "cubic" else 1,
        holes=checks.with_filler(holes, AVG, source, result),
        **shared,
    )


def build_zoom(
    request: Request, size: Any, order: int, align_corners: bool, margins: Any, *others: Any
) -> Op:
    op = build_resize(request, size, "linear" if order else "nearest", False, False, *others)
    assert isinstance(op, Spaced)
    changes: dict[str, Any] = {
        "method": "linear" if order else "rounded",
        "align_corners": align_corners,
    }
    pairs = zip(op.spacings, margins, strict=True)
    return op.but(spacings=tuple(each._replace(margin=n, **changes) for each, n in pairs))


def build_adaptive_pool(
    request: Request,
    size: Any,
    mode: Any,
    nan_policy: Any,
    return_indices: Any,
    nodata: Any,
    axes: Any,
    dtype: Any,
) -> Summary:
    axes, sizes = _axes_and_sizes(request, size, axes)
    source = request.inputs[0].dtype
    statistic = statistics.BY_NAME[checks.choice("mode", mode, ("avg", "mean", "max", "min"))]
    omit = checks.choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit"
    if (indices := checks.flag("return_indices", return_indices)) and statistic is AVG:
        raise ValueError(f"return_indices=True needs mode 'max' or 'min', got mode={mode!r}")
    result = pooled_dtype(request, statistic, [], dtype)
    holes = checks.holes(nodata, None, False, source)
    shared: dict[str, Any] = {
        "axes": axes,
        "statistic": statistic,
        "omit_nan": (omit or nodata is not None) and source in dtypes.FLOATS,
        "holes": checks.with_filler(holes, statistic, source, result),
        "indices": indices,
    }
    if sliding := _even_windows(request, axes, sizes):
        return Reduce(sliding=sliding, dtype=result, **shared)
    # A mean of integers is rounded from their exact sum, which takes doubles.
    is_exact = statistic is AVG and result in dtypes.INTEGERS
    spacings = tuple(Spacing("sum" if is_exact else "mean", each) for each in sizes)
    if statistic is not AVG:
        return AdaptiveExtreme(spacings=spacings, dtype=result, **shared)
    return Interpolation(
        spacings=spacings, dtype=result, skips=True, has_wide_weights=is_exact, **shared
    )


def _even_windows(
    request: Request, axes: tuple[int, ...], sizes: tuple[int, ...]
) -> tuple[Sliding, ...] | None:
    """The windows of an ordinary pooling, if the sizes divide the lengths and always will."""
    lengths = [request.inputs[0].shape[axis] for axis in axes]
    request.shape_tests.append(lambda other: [other[axis] for axis in axes] == lengths)
    if request.has_free_options or any(map(is_zero, lengths)):
        return None
    if {*sizes} == {1}:
        return (Sliding(None),) * len(sizes)
    pairs = [*zip(lengths, sizes, strict=True)]
    are_known = {*axes}.isdisjoint(request.free_axes) and all(isinstance(n, int) for n in lengths)
    if are_known and all(length % size == 0 for length, size in pairs):
        return tuple(Sliding(length // size, length // size) for length, size in pairs)
    return None


def _axes_and_sizes(
    request: Request, size: Any, axes: Any
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    count = checks.count_of_axes(request, "size", size, axes)
    return checks.window_axes(request, axes, count), checks.integers("size", size, count, 1)
