"""The weighted filters and resampling in plain, slow NumPy, beside `reference`.

Given x's `mask`, each returns the result and the result's mask. A result that is rounded to
integers comes back unrounded, as an Approximate.
"""

from functools import partial

import numpy as np
import reference
from numpy.polynomial.hermite_e import hermeval
from reference import _PAD_MODES, WIDE, Approximate, _each, clean, float_for, missing_cells


def _axes(x, axes, per_axis):
    """The axes of an option that is one number, or has one for each."""
    if axes is not None:
        return tuple(int(axis) % x.ndim for axis in np.atleast_1d(axes))
    count = len(per_axis) if np.ndim(per_axis) else min(x.ndim, 2)
    return tuple(range(x.ndim - count, x.ndim))


def _dot(cells, weights):
    """The sum along the last axis, in which a cell of weight zero is not read."""
    return np.ascontiguousarray(np.where(weights == 0, 0, cells) * weights).sum(-1)


def _weighed(x, sums, cells, missing, absent, kept, *, averages, skips, nodata, dtype):
    """A result and where it is missing. `sums(cells, of)` weighs by `of(weights)`."""
    dtype, used = np.dtype(dtype or float_for(x.dtype)), ~(missing | absent)
    with np.errstate(all="ignore"):
        cells = np.where(used, cells, 0).astype(WIDE if dtype.itemsize == 8 else float)
        value, scale = sums(cells, np.positive), sums(abs(cells), abs)
        if skips:
            weight = sums(used.astype(cells.dtype), abs)
            lost, value, scale = weight == 0, value / weight, scale / weight
        else:
            lost = sums(missing.astype(float), lambda weights: weights != 0) > 0
    lost, filler, avoided = lost | kept, np.nan if dtype.kind == "f" else 0, None
    if nodata is not None and (dtype.kind != "f" or (averages and dtype == x.dtype)):
        filler = np.array(nodata, x.dtype)[()]
        avoided = filler if averages and np.isfinite(filler) else None
    value, scale = np.where(lost, filler, value), np.where(lost, 0, scale)
    if avoided is not None:
        # Only a missing result is then exactly `nodata`.
        value = np.where(~lost & (value == avoided), np.nextafter(value, np.inf), value)
    return Approximate(value, scale, dtype, nodata=avoided), lost


def _bordered(x, axes, sides, borders, constant, nothing):
    """Where two borders meet, None prevails over a constant, and that over a copy."""
    lines = zip(axes, sides, borders, strict=True)
    for axis, side, border in sorted(lines, key=lambda n: (n[2] is None, n[2] == "constant")):
        widths = [(side // 2, (side - 1) // 2) if n == axis else (0, 0) for n in range(x.ndim)]
        if border in _PAD_MODES:
            x = np.pad(x, widths, _PAD_MODES[border])
        elif border != "valid":
            outside = np.array(nothing if border is None else constant, x.dtype)
            x = np.where(np.pad(np.ones(x.shape, bool), widths), np.pad(x, widths), outside)
        elif x.shape[axis] < side:
            raise ValueError("the image is too small")
    return x


def _filter(
    x,
    factors,
    axes,
    averages,
    *,
    stride=1,
    border="replicate",
    cval=None,
    nodata=None,
    keep_missing=False,
    dtype=None,
    mask=None,
):
    """`factors` are pairs of weights and the axes that they lie along."""
    x, strides = clean(x), dict(zip(axes, _each(stride, len(axes)), strict=True))
    sides = [side for weights, _ in factors for side in weights.shape]
    bordered = partial(_bordered, axes=axes, sides=sides, borders=_each(border, len(axes)))
    masked = np.zeros(x.shape, bool) if mask is None else clean(mask)
    cells = bordered(x, constant=cval, nothing=0)
    missing = bordered(masked, constant=0, nothing=0) | missing_cells(cells, nodata, keep_missing)
    absent = bordered(np.zeros(x.shape, bool), constant=0, nothing=1)

    def sums(cells, of):
        for weights, along in factors:
            boxes = np.lib.stride_tricks.sliding_window_view(cells, weights.shape, along)
            steps = (strides[axis] if axis in along else 1 for axis in range(x.ndim))
            boxes = boxes[tuple(slice(None, None, step) for step in steps)]
            cells = _dot(boxes[..., weights != 0], of(weights[weights != 0].astype(cells.dtype)))
        return cells

    kept = keep_missing and masked | missing_cells(x, nodata, True)
    rules = {"averages": averages, "skips": averages, "nodata": nodata, "dtype": dtype}
    result, lost = _weighed(x, sums, cells, missing, absent, kept, **rules)
    return result if mask is None else (result, lost)


def correlate(x, weights, *, normalize=False, axes=None, **options):
    weights = np.asarray(weights, float)
    axes = _axes(x, axes, weights.shape)
    return _filter(x, [(weights, axes)], axes, normalize, **options)


def gaussian_weights(sigma, order=0, truncate=4.0):
    if not sigma:
        return np.ones(1)
    radius = int(truncate * sigma + 0.5)
    distances = (np.arange(-radius, radius + 1) / sigma).astype(WIDE)
    bell = np.exp(-(distances**2) / 2)
    return bell / bell.sum() * hermeval(distances, [0] * order + [1]) / WIDE(sigma) ** order


def gaussian(x, sigma, *, order=0, truncate=4.0, axes=None, **options):
    axes = _axes(x, axes, sigma)
    lines = [*zip(_each(sigma, len(axes)), _each(order, len(axes)), axes, strict=True)]
    factors = [(gaussian_weights(s, n, truncate), (axis,)) for s, n, axis in lines]
    return _filter(x, factors, axes, not any(s and n for s, n, _ in lines), **options)


def resampling_matrix(length, size, method, antialias=True, align_corners=False):
    """The weight that each result gives each cell."""
    results, cells = np.arange(size)[:, None], np.arange(-2, length + 2)
    if method == "nearest":
        matrix = cells == (2 * results + 1) * length // (2 * size)
    elif method == "area":
        ends = np.minimum((results + 1) * length, (cells + 1) * size)
        matrix = np.maximum(ends - np.maximum(results * length, cells * size), 0)
    else:
        if align_corners:
            unit = max(size - 1, 1)
            gaps = cells * unit - results * (length - 1)
        else:
            unit = 2 * max(size, length * antialias)
            gaps = (2 * cells + 1) * size - (2 * results + 1) * length
        # Subtracting before dividing keeps small weights accurate where long doubles are doubles.
        d, past_1, past_2 = ((abs(gaps) - n * unit).astype(WIDE) / unit for n in range(3))
        a = -0.5 if antialias else -0.75
        near, far = past_1 * ((a + 2) * d * d - d - 1), a * past_1 * past_2**2
        matrix = np.select([d < 1, d < 2], [-past_1, 0] if method == "linear" else [near, far])
    matrix = matrix.astype(WIDE)
    if not antialias:
        matrix[:, 2] += matrix[:, :2].sum(1)
        matrix[:, -3] += matrix[:, -2:].sum(1)
    return matrix[:, 2:-2] / matrix[:, 2:-2].sum(1, keepdims=True)


def resize(x, size, *, method="linear", nodata=None, axes=None, dtype=None, mask=None, **options):
    x, axes = clean(x), _axes(x, axes, size)
    missing = missing_cells(x, nodata) | (mask is not None and clean(mask))
    matrices = {
        axis: resampling_matrix(x.shape[axis], each, method, **options)
        for axis, each in zip(axes, _each(size, len(axes)), strict=True)
    }

    def sums(cells, of):
        for axis, matrix in matrices.items():
            taps = np.argsort(matrix == 0, kind="stable")[:, : (matrix != 0).sum(1).max()]
            weights = of(np.take_along_axis(matrix, taps, 1).astype(cells.dtype))
            cells = np.moveaxis(_dot(np.moveaxis(cells, axis, -1)[..., taps], weights), -1, axis)
        return cells

    if method == "nearest":
        result, lost = x if nodata is None else np.where(missing, x.dtype.type(nodata), x), missing
        for axis, matrix in matrices.items():
            result, lost = (each.take(matrix.argmax(1), axis) for each in (result, lost))
    else:
        rules = {"averages": True, "skips": method != "cubic", "nodata": nodata, "dtype": dtype}
        result, lost = _weighed(x, sums, x, missing, False, False, **rules)
    return result if mask is None else (result, lost)


def _adaptive_cells(length, size, *_):
    starts, stops = np.arange(size) * length // size, -(-np.arange(1, size + 1) * length // size)
    cells = starts[:, None] + np.arange((stops - starts).max())
    inside = cells < stops[:, None]
    return np.minimum(cells, length - 1), inside, inside


def adaptive_pool(x, size, *, mode="avg", axes=None, **options):
    axes = _axes(x, axes, size)
    return reference.pool(
        len(axes), x, size, mode=mode, axes=axes, cells_of=_adaptive_cells, **options
    )
