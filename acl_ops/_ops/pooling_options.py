"""Validates the options of pooling."""

import math
from typing import Any

from acl_ops._core import dtypes, statistics
from acl_ops._core.geometry import Border
from acl_ops._core.op import Op
from acl_ops._core.pipeline.mixed_borders import with_any_border
from acl_ops._core.pipeline.pooling import Pool, Rank, Reduce, Sliding
from acl_ops._core.positions import Position, position_of
from acl_ops._core.statistics import COUNT, QUANTILE, Extreme, Ranked, Separable, Spread, Statistic
from acl_ops._ops import checks
from acl_ops._runtime.operators import Request

_FILTER = "a filter that keeps x's shape wants stride=1, padding='same'"


def build_pool(
    count: int,
    request: Request,
    kernel_size: Any,
    mode: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    count_include_pad: Any,
    nan_policy: Any,
    return_indices: Any,
    border: Any,
    cval: Any,
    nodata: Any,
    min_count: Any,
    keep_missing: Any,
    axes: Any,
    dtype: Any,
    q: Any,
    ddof: Any,
) -> Op:
    """Over `count` axes."""
    axes = checks.window_axes(request, axes, count)
    shape, source = request.inputs[0]
    pooling = unplaced_pooling(source, mode, q, ddof, nan_policy, nodata, min_count, keep_missing)
    statistic, indices = pooling.statistic, checks.flag("return_indices", return_indices)
    if indices and not isinstance(statistic, Extreme):
        raise ValueError(f"return_indices=True needs mode 'max' or 'min', got mode={mode!r}")
    sliding = _sliding(count, kernel_size, stride, padding, dilation)
    border = _border(border, cval, source, padding, sliding, indices, count_include_pad)
    sizes = [each.size or shape[axis] for each, axis in zip(sliding, axes, strict=True)]
    result = pooled_dtype(request, statistic, sizes, dtype)
    if result not in statistic.result_dtypes(source) and not all(each.size for each in sliding):
        request.shape_tests.append(lambda other: other == shape)  # A larger window might overflow.

    if count_include_pad is None:
        minds_holes = nan_policy == "omit" or pooling.holes.min_count
        count_padding = isinstance(statistic, Separable) and not (
            minds_holes or not _has_bare_padding(border) or isinstance(padding, str)
        )
    elif (count_padding := checks.flag("count_include_pad", count_include_pad)) and (
        not isinstance(statistic, Separable)
    ):
        raise ValueError(
            f"count_include_pad=True cannot be used with mode={mode!r}, where padding is never "
            "a value; to count zeros there, pass border='constant', cval=0"
        )
    pooling = pooling.but(
        axes=axes,
        sliding=sliding,
        ceil_mode=checks.flag("ceil_mode", ceil_mode),
        border=border,
        dtype=result,
        holes=checks.with_filler(pooling.holes, statistic, source, result),
        indices=indices,
        count_padding=count_padding,
        count_padding_by_default=count_include_pad is None,
    )
    return with_any_border(pooling)


def unplaced_pooling(
    source: str,
    mode: Any,
    q: Any,
    ddof: Any,
    nan_policy: Any,
    nodata: Any,
    min_count: Any,
    keep_missing: Any,
) -> Pool:
    """A primitive with its statistic and its rule for missing cells, but no windows yet."""
    statistic = _statistic(mode)
    omit = checks.choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit"
    holes = checks.holes(nodata, min_count, keep_missing, source)
    if statistic is COUNT and (min_count is not None or holes.keep):
        option = "keep_missing=True" if min_count is None else f"min_count={min_count!r}"
        raise ValueError(f"{option} cannot be used with mode='count', which is never missing")
    # Whoever speaks of missing cells, or counts the valid ones, does not take NaN for a value.
    omit = omit or statistic is COUNT or holes.min_count is not None
    options: dict[str, Any] = {"omit_nan": omit and source in dtypes.FLOATS, "holes": holes}
    if statistic is QUANTILE:
        options["position"] = _position(q)
    elif q is not None:
        raise ValueError(f"q={q!r} needs mode='quantile', got mode={mode!r}")
    if ddof := checks.integer("ddof", ddof, 0):
        if not isinstance(statistic, Spread):
            raise ValueError(f"ddof={ddof} needs mode 'var' or 'std', got mode={mode!r}")
        least = max(holes.min_count or 1, ddof + 1)
        options |= {"ddof": ddof, "holes": holes._replace(min_count=least)}
    primitive = Rank if isinstance(statistic, Ranked) else Reduce
    return primitive(statistic=statistic, sliding=(), **options)


def _position(q: Any) -> Position:
    if q is None:
        raise ValueError("mode='quantile' needs a q from 0 to 1, such as q=0.9; got q=None")
    checks.constant("q", q)
    number = checks.cell_value("q", q, "float64")
    if not 0 <= number <= 1:
        raise ValueError(f"q must be from 0 to 1, got {q!r}; divide a percentile by 100")
    return position_of(number)


def _statistic(mode: Any) -> Statistic:
    if isinstance(mode, str) and mode == "l2":
        raise ValueError(
            "mode='l2' is ambiguous. Use mode='rms', sqrt(sum of squares / divisor), for the L2 "
            "pooling of Compute Library and TFLite. PyTorch's and ONNX's does not divide: "
            "multiply 'rms' by the root of the window's area for that."
        )
    return statistics.BY_NAME[checks.choice("mode", mode, [*statistics.BY_NAME])]


def _sliding(
    count: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> tuple[Sliding, ...]:
    paddings = _paddings(count, padding)
    dilations = checks.integers("dilation", dilation, count, 1)
    if isinstance(kernel_size, str):
        if kernel_size != "global":
            raise ValueError(
                "kernel_size must be an integer, one for each axis, or 'global', "
                f"got {kernel_size!r}"
            )
        if set(paddings) != {(0, 0)} or set(dilations) != {1}:
            raise ValueError(
                "kernel_size='global' needs padding=0 and dilation=1, "
                f"got padding={padding!r} and dilation={dilation!r}"
            )
        return (Sliding(None),) * count
    sizes = checks.integers("kernel_size", kernel_size, count, 1)
    strides = sizes if stride is None else checks.integers("stride", stride, count, 1)
    return tuple(map(Sliding, sizes, strides, dilations, paddings))


def _paddings(count: int, padding: Any) -> list[Any]:
    if isinstance(padding, str):
        name = checks.choice("padding", padding, ("valid", "same", "same_lower"))
        return [(0, 0) if name == "valid" else name] * count
    wanted = "an integer, or a sequence of one such as [(before, after)]" if count == 1 else ""
    entries = checks.each("padding", padding, count, wanted)
    return [checks.integers("padding", ends, 2, 0) for ends in entries]


def _border(
    name: Any,
    cval: Any,
    source: str,
    padding: Any,
    sliding: tuple[Sliding, ...],
    indices: bool,
    count_include_pad: Any,
) -> Border | None:
    border = checks.borders(name, cval, source, len(sliding), (None, *checks.BORDERS))
    if border.mode == "absent":
        return None
    if border.has("valid"):
        raise ValueError("border='valid' is not for pooling; leave border=None and padding=0")
    if all(each.padding == (0, 0) for each in sliding):
        raise ValueError(f"border={name!r} fills the padding, but padding={padding!r}; {_FILTER}")
    if indices:
        raise ValueError(
            f"return_indices=True needs border=None, got border={name!r}: its cells have no index"
        )
    if count_include_pad is not None and not _has_bare_padding(border):
        raise ValueError(
            f"count_include_pad={count_include_pad!r} needs border=None, got border={name!r}, "
            "whose cells always count"
        )
    return border


def _has_bare_padding(border: Border | None) -> bool:
    """Whether the padding of some axis has no values, so that a divisor may or may not count it."""
    return border is None or border.has("absent")


def pooled_dtype(request: Request, statistic: Statistic, sizes: list[int], dtype: Any) -> str:
    """The dtype of a statistic of windows with these sides."""
    source = request.inputs[0].dtype
    allowed = statistic.result_dtypes(source)
    if needed := statistic.result_range(source, math.prod(sizes)):
        for name in dtypes.INTEGERS:
            least, greatest = dtypes.integer_range(name)
            allowed += [name] * (least <= needed[0] and needed[1] <= greatest)
    return checks.result_dtype(
        request, dtype, allowed, f"mode={statistic.name!r} of {source} gives"
    )
