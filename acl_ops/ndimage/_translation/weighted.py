"""Translates the weighted filters."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._ops import checks, edges, filters
from acl_ops._ops.focal import focal
from acl_ops.ndimage._translation import options, steps
from acl_ops.ndimage._translation.options import Along
from acl_ops.ndimage._translation.steps import NoKernelError, Step, Types

#: SciPy leaves an axis alone if its sigma is no more than this.
_NO_SIGMA = 1e-15


def correlate(types: Types, weights: Any, mode: Any, cval: Any, origin: Any, axes: Any) -> Step:
    axes = options.axes_of(axes, types)
    cells, windows = options.placed(_weights(weights, len(axes)), types, axes, origin, mode)
    return _weigh(types, windows, cval, options.centred(cells, windows))


def convolve(types: Types, weights: Any, mode: Any, cval: Any, origin: Any, axes: Any) -> Step:
    axes = options.axes_of(axes, types)
    cells, windows = options.placed(_weights(weights, len(axes)), types, axes, origin, mode)
    return _weigh(types, windows, cval, np.flip(options.centred(cells, windows)))


def correlate1d(types: Types, axis: Any, **others: Any) -> Step:
    return correlate(types, axes=options.axis_of(axis, types), **others)


def convolve1d(types: Types, axis: Any, **others: Any) -> Step:
    return convolve(types, axes=options.axis_of(axis, types), **others)


def gaussian_filter(
    types: Types,
    sigma: Any,
    order: Any,
    mode: Any,
    cval: Any,
    truncate: Any = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Step:
    axes = options.axes_of(axes, types)
    sigmas, orders, modes, radii = (
        dict(zip(axes, options.per_axis(name, value, len(axes)), strict=True))
        for name, value in [("sigma", sigma), ("order", order), ("mode", mode), ("radius", radius)]
    )
    checks.constant("sigma", sigma)
    sigmas = {axis: float(each) for axis, each in sigmas.items() if not each <= _NO_SIGMA}
    windows = [Along(axis, options.border_of(modes[axis])) for axis in sigmas]

    def smooth(types: Types, windows: Sequence[Along]) -> Step:
        own, first = [window.axis for window in windows], windows[0].axis
        reach = truncate
        if radii[first] is not None:
            reach = checks.integer("radius", radii[first], 0) / sigmas[first]
        given: dict[str, Any] = {
            "sigma": tuple(map(sigmas.get, own)),
            "order": tuple(map(orders.get, own)),
        }
        return _summed(filters.gaussian, types, windows, cval, truncate=reach, **given)

    keeps_cval = _is_zero_outside(windows, cval) or not any(orders.values())
    joins = radius is None and keeps_cval and types.result in dtypes.FLOATS
    return _axis_by_axis(smooth, types, windows, joins)


def gaussian_filter1d(types: Types, sigma: Any, axis: Any, **others: Any) -> Step:
    if not sigma > _NO_SIGMA:
        raise ValueError(f"sigma must be positive, got {sigma!r}")
    return gaussian_filter(types, sigma, axes=options.axis_of(axis, types), **others)


def gaussian_laplace(types: Types, sigma: Any, axes: Any, **others: Any) -> Step:
    axes = options.axes_of(axes, types)
    given = options.by_axis("sigma", sigma, axes, types)
    sigmas = [given.get(axis, 0) for axis in range(types.ndim)]
    return _added(types, _derivatives(types, 2, axes, sigma=sigmas, **others))


def gaussian_gradient_magnitude(types: Types, axes: Any, **others: Any) -> Step:
    slopes = _derivatives(types, 1, options.axes_of(axes, types), **others)
    if types.result in dtypes.FLOATS and slopes:
        if len(slopes) == 1:
            return steps.chain([*slopes, Step(abs)])
        return steps.combined(edges.magnitude, slopes)
    # The squares of integers wrap, as SciPy's do.
    square = Step(lambda x: x if types.result == "bool" else x * x)
    total = _added(types, [steps.chain([slope, square]) for slope in slopes])
    root = [steps.cast("float64"), Step(lambda x: x**0.5), *steps.stored("float64", types.result)]
    # A power is the one root that every kind of array has, but `fuse` does not.
    return steps.chain([total, *root])._replace(can_fuse=False) if slopes else total


def laplace(types: Types, mode: Any, cval: Any, axes: Any) -> Step:
    axes = options.axes_of(axes, types)
    windows = options.box(axes, 3, 0, mode)

    def differences(windows: Sequence[Along]) -> Step:
        distances = abs(np.indices([3] * len(windows)) - 1).sum(0)
        cross = (distances == 1) - 2.0 * len(windows) * (distances == 0)
        return _weigh(types, windows, cval, cross)

    groups = options.in_groups(windows) if _may_join(types, cval) else [*zip(windows)]
    return _added(types, [*map(differences, groups)])


def sobel(types: Types, **others: Any) -> Step:
    return _slope(types, [1, 2, 1], **others)


def prewitt(types: Types, **others: Any) -> Step:
    return _slope(types, [1, 1, 1], **others)


def uniform_filter(types: Types, size: Any, mode: Any, cval: Any, origin: Any, axes: Any) -> Step:
    windows = options.box(options.axes_of(axes, types), size, origin, mode)
    return _axis_by_axis(partial(_mean, cval), types, windows, types.result in dtypes.FLOATS)


def uniform_filter1d(types: Types, size: Any, axis: Any, mode: Any, cval: Any, origin: Any) -> Step:
    return _mean(cval, types, [options.along(options.axis_of(axis, types), size, origin, mode)])


def _weights(value: Any, ndim: int) -> NDArray[np.float64]:
    cells = options.array_of("weights", value, ndim)
    if cells.dtype.kind == "c" or not np.isfinite(cells).all():
        raise NoKernelError("weights that are complex or not finite")
    return cells.astype(np.float64)


def _derivatives(
    types: Types, order: int, axes: Sequence[int], mode: Any, **others: Any
) -> list[Step]:
    """A Gaussian's along each axis. In SciPy each has its own axis's mode along all axes."""
    modes, orders = options.per_axis("mode", mode, len(axes)), order * np.eye(types.ndim, dtype=int)
    return [
        gaussian_filter(types, order=orders[axis].tolist(), mode=own, **others)
        for axis, own in zip(axes, modes, strict=True)
    ]


def _slope(types: Types, smoothing: list[int], axis: Any, mode: Any, cval: Any) -> Step:
    axis = options.axis_of(axis, types)
    windows = sorted(options.box(range(types.ndim), 3, 0, mode), key=lambda w: w.axis != axis)

    def weigh(types: Types, windows: Sequence[Along]) -> Step:
        lines = [np.array([-1, 0, 1] if w.axis == axis else smoothing, float) for w in windows]
        return _weigh(types, windows, cval, reduce(np.multiply.outer, lines))

    joins = _may_join(types, cval) and _is_zero_outside(windows, cval)
    return _axis_by_axis(weigh, types, windows, joins)


def _may_join(types: Types, cval: Any) -> bool:
    """Whether passes with whole weights have no fraction to cut off. Wrapping can come last."""
    are_whole = types.source not in dtypes.FLOATS and cval == np.round(cval)
    # Doubles cannot hold what wraps in 64 bits without a sign.
    return types.result in dtypes.FLOATS or (are_whole and types.result not in ("bool", "uint64"))


def _is_zero_outside(windows: Sequence[Along], cval: Any) -> bool:
    """SciPy pads each pass with `cval`, where one call of ours pads with what is left of it."""
    return bool(cval == 0) or all(window.border != "constant" for window in windows)


def _axis_by_axis(
    make: Callable[[Types, Sequence[Along]], Step],
    types: Types,
    windows: Sequence[Along],
    joins: bool,
) -> Step:
    """The passes of a separable filter, each into the result's dtype. If it `joins`, axes share."""
    if not windows:
        return steps.copy(types)
    first, *others = options.in_groups(windows) if joins else zip(windows)
    return steps.chain([make(types, first), *(make(types.within(types.result), x) for x in others)])


def _added(types: Types, terms: Sequence[Step]) -> Step:
    return steps.combined(steps.addition(types.result), terms) if terms else steps.copy(types)


def _weigh(types: Types, windows: Sequence[Along], cval: Any, weights: NDArray[Any]) -> Step:
    is_exact = types.source not in dtypes.FLOATS and bool((weights == weights.round()).all())
    return _summed(filters.correlate, types, windows, cval, is_exact, weights=weights)


def _mean(cval: Any, types: Types, windows: Sequence[Along]) -> Step:
    sides, anchors = tuple(w.side for w in windows), tuple(w.anchor for w in windows)
    is_exact = types.source not in dtypes.FLOATS
    return _summed(focal, types, windows, cval, is_exact, window=sides, anchor=anchors, mode="avg")


def _working_dtype(types: Types) -> str:
    if types.result not in dtypes.FLOATS:
        return "float64"
    return types.result if types.result == types.source else dtypes.working_float(types.result)


def _summed(
    function: Callable[..., Any],
    types: Types,
    windows: Sequence[Along],
    cval: Any,
    is_exact: bool = False,
    **given: Any,
) -> Step:
    """A call that makes floats, and then the result. `is_exact` says that whole sums stay whole."""
    before, border = options.bordered(windows, cval, types.source)
    work = "float64" if before else _working_dtype(types)
    after = (steps.stored if is_exact and not before else steps.truncated)(work, types.result)
    return steps.chain([*before, steps.on_kernels(function, dtype=work, **border, **given), *after])
