"""The operators in plain, slow NumPy: the answers that every back end must give.

Float results come back in extended precision, with the dtype that they should have.
"""

from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

#: On Windows and on Apple silicon it is no wider than float64.
WIDE = np.longdouble


class Approximate(NamedTuple):
    """A float result, and the same statistic of |x|, which scales its tolerance."""

    value: np.ndarray
    scale: np.ndarray
    dtype: np.dtype
    #: For "var" and "std": that mode. The scale is then that of the deviation.
    spread: str = ""
    #: What only the missing results may equal, if any could.
    nodata: float | None = None


def clean(x):
    """A native array in which a bool is 0 or 1."""
    x = np.asarray(x)
    return x.view(np.uint8) != 0 if x.dtype == bool else x.astype(x.dtype.newbyteorder("="))


def float_for(dtype):
    if dtype.kind == "f":
        return dtype
    return np.dtype(np.float32 if dtype.itemsize <= 2 else np.float64)


def floor(x):
    return np.floor(clean(x)) if x.dtype.kind == "f" else clean(x)


def _pair(value):
    return tuple(value) if isinstance(value, tuple | list) else (value, value)


def placement(length, size, stride, dilation, padding, ceil_mode):
    """The number of windows along an axis, and the padding before and after it."""
    span = dilation * (size - 1) + 1
    if padding in ("same", "same_lower"):
        outputs = -(-length // stride)
        total = max(0, (outputs - 1) * stride + span - length)
        before = total // 2 if padding == "same" else (total + 1) // 2
        after = total - before
    else:
        before, after = _pair(0 if padding == "valid" else padding)
        outputs = (length + before + after - span + (stride - 1) * ceil_mode) // stride + 1
        if ceil_mode and (outputs - 1) * stride >= length + before:
            outputs -= 1
    return outputs, before, after


_PAD_MODES = {"replicate": "edge", "mirror": "reflect", "reflect": "symmetric", "wrap": "wrap"}


def _each(value, count):
    return tuple(value) if isinstance(value, tuple | list) else (value,) * count


def _cells(length, size, stride, dilation, padding, ceil_mode, border):
    """Each window's cells along an axis, which are input, and which are input or padding."""
    outputs, before, after = placement(length, size, stride, dilation, padding, ceil_mode)
    cells = np.arange(max(outputs, 0))[:, None] * stride - before + np.arange(size) * dilation
    inside, padded = (cells >= 0) & (cells < length), cells < length + after
    if outputs < 1 or not (border or inside.any(axis=1).all()):
        raise ValueError("a window holds no input")
    if border not in _PAD_MODES:
        return cells.clip(0, length - 1), inside, padded
    originals = np.pad(np.arange(length), (before, after), _PAD_MODES[border])
    return originals.take(cells + before, mode="clip"), inside, padded


def _grid(combine, lines):
    """Join each axis's (outputs, taps) into (outputs of each axis..., cells)."""
    count = len(lines)
    others = [set(range(2 * count)) - {axis, count + axis} for axis in range(count)]
    joined = reduce(combine, map(np.expand_dims, lines, map(tuple, others)))
    return joined.reshape(*joined.shape[:count], -1)


def missing_cells(x, nodata, omit=False):
    missing = (x != x) & (omit or nodata is not None)
    return missing if nodata is None else missing | (x == np.array(nodata, x.dtype))


def pool(
    count,
    x,
    kernel_size,
    *,
    mode="max",
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    count_include_pad=None,
    nan_policy="propagate",
    return_indices=False,
    border=None,
    cval=None,
    nodata=None,
    min_count=None,
    keep_missing=False,
    axes=None,
    dtype=None,
    q=None,
    ddof=0,
    mask=None,
    slopes=None,
    cells_of=_cells,
    footprint=None,
):
    """Over `count` axes. Given x's `mask`, it returns the result and the result's mask.

    Given the result's `slopes`, it returns the gradient instead.
    """
    last, mode = tuple(range(-count, 0)), "avg" if mode == "mean" else mode
    q = Fraction(0.5 if q is None else q).limit_denominator(2**30)
    axes, has_mask, omit = (
        _each(axes, count) if axes is not None else last,
        mask is not None,
        nan_policy == "omit",
    )
    x = np.moveaxis(clean(x), axes, last)
    mask = np.moveaxis(clean(mask), axes, last) if has_mask else np.zeros(x.shape, bool)
    planes, lengths = x.shape[:-count], x.shape[-count:]
    if isinstance(kernel_size, str):
        kernel_size, stride = lengths, 1
    options = kernel_size, kernel_size if stride is None else stride, dilation, padding
    borders = _each(border, count)
    lines = [
        cells_of(
            length, *(_each(option, count)[axis] for option in options), ceil_mode, borders[axis]
        )
        for axis, length in enumerate(lengths)
    ]
    index = _grid(
        np.add, [line[0] * np.prod(lengths[i + 1 :], dtype=int) for i, line in enumerate(lines)]
    )
    inside, padded = (_grid(np.logical_and, [line[i] for line in lines]) for i in (1, 2))
    pairs = [*zip(lines, borders, strict=True)]
    filled = _grid(np.logical_and, [line[2 if name else 1] for line, name in pairs])
    constant = _grid(np.logical_or, [~line[1] & (name == "constant") for line, name in pairs])
    if footprint is not None:
        grids = index, inside, padded, filled, constant
        index, inside, padded, filled, constant = (a[..., footprint.ravel()] for a in grids)
    cells, masked = (a.reshape(*planes, -1)[..., index] for a in (x, mask))
    if "constant" in borders:
        cells, masked = np.where(constant, np.array(cval, x.dtype), cells), masked & ~constant
    unmasked = filled & ~masked
    says_more = nodata is not None or min_count is not None or keep_missing
    omit = omit or says_more or mode == "count"
    used = unmasked & ~missing_cells(cells, nodata, omit)
    is_nansum = mode == "sum" and omit and x.dtype.kind not in "biu" and not says_more
    least = 0 if mode == "count" or is_nansum else min_count or 1
    missing = result_mask = used.sum(-1) < max(least, ddof and ddof + 1)
    if keep_missing:
        missing = result_mask = missing | mask | missing_cells(x, nodata, omit)
    # Omitting NaN masks no result, unless one of those options is given.
    may_be_empty = (
        footprint is not None and not _has_own_cell(footprint, padding, borders) and least
    )
    if not (says_more or ddof or may_be_empty) and mode != "count":
        result_mask = ~unmasked.any(-1)
    if count_include_pad is None:
        count_include_pad = not (omit or says_more or has_mask or isinstance(padding, str))

    def restore(result):
        return np.moveaxis(result, last, axes)

    count_include_pad = count_include_pad and mode not in ("var", "std")
    divisor = used.sum(-1) + (padded & ~filled).sum(-1) * count_include_pad - ddof
    if slopes is not None:
        slopes = np.where(missing, 0, np.moveaxis(slopes, axes, last))
        originals = np.where(constant, -1, index)
        divisor = np.maximum(divisor, 1)
        gradient = _gradient(cells, used, divisor, mode, slopes, originals, x.shape, q)
        return gradient._replace(value=restore(gradient.value), scale=restore(gradient.scale))
    indices = None
    if mode in ("max", "min"):
        fallback = np.where(result_mask[..., None], inside, unmasked)
        winner = _first_extreme(cells, used & ~missing[..., None], fallback, mode)[..., None]
        result, indices = (
            np.take_along_axis(np.broadcast_to(a, cells.shape), winner, -1)[..., 0]
            for a in (cells, index)
        )
    elif mode == "count":
        result = used.sum(-1).astype(dtype or np.int64)
    elif mode in ("median", "quantile", "majority"):
        dtype = dtype or (float_for(x.dtype) if mode == "quantile" else x.dtype)
        result = _ranked(cells, used, mode, dtype, nodata, q)
    elif mode in ("var", "std"):
        result = _spread(cells, used, mode, np.dtype(dtype or float_for(x.dtype)), ddof)
    else:
        terms = np.where(used, cells, x.dtype.type(0))
        result = _statistic(terms, np.maximum(divisor, 1), mode, dtype, nodata)

    filler, is_float = np.nan, result.dtype.kind == "f"
    if not (is_float or has_mask or nodata is not None) and missing.any():
        raise ValueError("a missing result cannot be shown")
    is_like_a_cell = mode not in ("sum", "rms", "count", "var", "std") and result.dtype == x.dtype
    if nodata is not None and mode != "count" and (is_like_a_cell or not is_float):
        filler = np.array(nodata, x.dtype).astype(result.dtype)
    elif not is_float:
        filler = result.dtype.type(0)
    if isinstance(result, Approximate):
        if mode in ("avg", "median", "quantile") and np.isfinite(filler):
            result = _floats_off_nodata(result, filler)
        value, scale = np.where(missing, filler, result.value), np.where(missing, 0, result.scale)
        result = result._replace(value=restore(value), scale=restore(scale))
    else:
        result = restore(np.where(missing, filler, result))
    result = (result, restore(indices)) if return_indices else result
    return (result, restore(result_mask)) if has_mask else result


pool1d, pool2d, pool3d = (partial(pool, count) for count in (1, 2, 3))


def focal(x, window, mode, *, anchor=None, axes=None, **options):
    if isinstance(window, np.ndarray) or np.ndim(window) > 1:
        footprint = np.array(window, bool)
        sides, footprint = footprint.shape, None if footprint.all() else footprint
    else:
        count = min(x.ndim, 2) if axes is None else np.size(axes)
        sides, footprint = _each(window, count), None
    pairs = zip(sides, _each(anchor, len(sides)), strict=True)
    befores = [side // 2 if own is None else own % side for side, own in pairs]
    padding = [(before, side - 1 - before) for before, side in zip(befores, sides, strict=True)]
    placing = {"stride": 1, "padding": padding, "count_include_pad": False, "footprint": footprint}
    return pool(len(sides), x, sides, mode=mode, axes=axes, **placing, **options)


def _has_own_cell(footprint, padding, borders):
    return all(borders) or footprint[tuple(before for before, _ in padding)]


def _position(count, q):
    """The rank of a quantile's lower cell, and the upper one's weight times q's denominator."""
    return np.divmod(np.maximum(count - 1, 0) * q.numerator, q.denominator)


def _gradient(cells, used, divisor, mode, slopes, originals, shape, q=None):
    """Each cell's sum over the windows that hold it. `originals` is -1 for a constant."""
    shares, sizes = _shares(cells, used, divisor[..., None], mode, slopes.dtype, q)
    planes = np.arange(np.prod(slopes.shape[: -originals.ndim + 1], dtype=int))
    totals = []
    for weights, terms in (slopes, shares), (abs(slopes), sizes):
        total = np.zeros((planes.size, np.prod(shape) // planes.size + 1), WIDE)
        terms = np.where(used, terms * weights[..., None], 0).reshape(planes.size, -1)
        np.add.at(total, (planes[:, None], originals.ravel()), terms)
        totals.append(total[:, :-1].reshape(shape))
    return Approximate(*totals, slopes.dtype)


def _shares(cells, used, divisor, mode, dtype, q):
    """The derivative of a window's result by each cell, and the size that scales its tolerance."""
    places, count = np.arange(cells.shape[-1]), used.sum(-1, keepdims=True)
    has_nan = (used & (cells != cells)).any(-1, keepdims=True)
    if mode in ("max", "min"):
        shares = places == _first_extreme(cells, used, used, mode)[..., None]
    elif mode == "majority":
        equals = used & (cells == _ranked(cells, used, mode, None, None, q)[..., None])
        shares = (places == equals.argmax(-1, keepdims=True)) & ~has_nan
    elif mode in ("median", "quantile"):
        ranks, (lower, rest) = np.lexsort((cells, ~used)).argsort(-1), _position(count, q)
        parts = (ranks == lower) * (q.denominator - rest) + (ranks == lower + 1) * rest
        shares = np.where(has_nan, 0, parts.astype(WIDE) / q.denominator)
    elif mode in ("sum", "avg"):
        shares = np.ones(cells.shape, WIDE) / (divisor if mode == "avg" else 1)
    else:
        terms = np.where(used, cells, 0).astype(WIDE)
        mean = 0
        if mode != "rms":
            mean = terms.sum(-1, keepdims=True) / np.maximum(count, 1)
            # A second pass takes out the first's rounding, large where long doubles are doubles.
            mean += np.where(used, terms - mean, 0).sum(-1, keepdims=True) / np.maximum(count, 1)
        root = np.sqrt((np.where(used, terms - mean, 0) ** 2).sum(-1, keepdims=True) / divisor)
        factor = 2 if mode == "var" else np.where(root == 0, 0, 1 / np.where(root == 0, 1, root))
        # A distance from the mean has the error of a double as large as the cells.
        usual = abs(terms).sum(-1, keepdims=True) / np.maximum(count, 1) * (mode != "rms")
        level = np.maximum(abs(terms), usual) * np.finfo(float).eps / np.finfo(dtype).eps
        return (terms - mean) * factor / divisor, (abs(terms - mean) + level) * factor / divisor
    return shares.astype(WIDE), shares.astype(WIDE)


def extreme_gradient(
    mode, x, slopes, footprint, *, axes, border=None, cval=None, nodata=None, keep_missing=False
):
    """The gradient of one dilation, whose mode is "max", or of one erosion."""
    last, shape = tuple(range(-footprint.ndim, 0)), np.array(footprint.shape)
    x, slopes = (np.moveaxis(clean(each), axes, last) for each in (x, slopes))
    reach, taps = (shape // 2, (shape - 1) // 2), footprint
    if mode == "max":
        reach, taps = reach[::-1], np.flip(footprint)
    lengths = x.shape[-footprint.ndim :]
    numbers = np.arange(np.prod(lengths)).reshape(lengths)
    cells = _neighbours(x, *reach, border, cval or 0)[..., taps]
    originals = _neighbours(numbers, *reach, border, -1)[..., taps]
    absent = _neighbours(np.zeros(lengths, bool), *reach, border, False, absent=True)[..., taps]
    used = ~missing_cells(cells, nodata, keep_missing) & ~absent
    slopes = np.where(missing_cells(x, nodata, True), 0, slopes) if keep_missing else slopes
    value, scale, *rest = _gradient(cells, used, np.ones(1), mode, slopes, originals, x.shape)
    return Approximate(np.moveaxis(value, last, axes), np.moveaxis(scale, last, axes), *rest)


def _integers_off_nodata(rounded, totals, divisors, nodata, dtype):
    """Means in Python's integers, each moved to the nearest value that is not nodata."""
    if nodata is None or dtype.kind == "b":
        return rounded.astype(dtype)
    rounded, nodata, info = rounded.astype(object), int(nodata), np.iinfo(dtype)
    is_less = totals.astype(object) < nodata * np.asarray(divisors).astype(object)
    goes_down = (is_less & (nodata > info.min)) | (nodata == info.max)
    return (rounded + (rounded == nodata) * np.where(goes_down, -1, 1).astype(object)).astype(dtype)


def _floats_off_nodata(result, nodata):
    nodata, infinity = result.dtype.type(nodata), result.dtype.type(np.inf)
    with np.errstate(all="ignore"):
        below, above = np.nextafter(nodata, [-infinity, infinity])
        goes_down = ((result.value < nodata) & np.isfinite(below)) | np.isinf(above)
        is_nodata = result.value.astype(result.dtype) == nodata
    value = np.where(is_nodata, np.where(goes_down, below, above), result.value)
    return result._replace(value=value, nodata=nodata)


def _ranked(cells, used, mode, dtype, nodata, q):
    order = np.lexsort((cells, ~used))
    cells, count = np.take_along_axis(cells, order, -1), used.sum(-1, keepdims=True)
    places = np.arange(cells.shape[-1])
    has_nan = ((cells != cells) & (places < count)).any(-1)

    def at(place):
        value = np.take_along_axis(cells, np.maximum(place, 0), -1)[..., 0]
        return np.where(has_nan, np.nan, value) if cells.dtype.kind == "f" else value

    if mode == "majority":
        run_starts = np.maximum.accumulate(places * (cells != np.roll(cells, 1, -1)), -1)
        return at(((places - run_starts) * (places < count)).argmax(-1, keepdims=True))
    (lower, rest), whole, dtype = _position(count, q), q.denominator, np.dtype(dtype)
    low, high, rest = at(lower), at(lower + (rest > 0)), rest[..., 0]
    with np.errstate(all="ignore"):
        terms = [
            cell.astype(WIDE) * (parts.astype(WIDE) / whole)
            for cell, parts in ((low, whole - rest), (high, rest))
        ]
        value = np.where(low == high, low, sum(terms))
        if cells.dtype.kind != "f":
            total = low.astype(object) * (whole - rest.astype(object)) + high.astype(object) * rest
            if dtype.kind != "f":
                floor, rest = total // whole, total % whole
                rounded = floor + (2 * rest + floor % 2 > whole)
                return _integers_off_nodata(rounded, total, whole, nodata, dtype)
            value = np.where(low == high, low.astype(WIDE), total.astype(WIDE) / whole)
        # A median is within 2 eps of itself, and another quantile within 4 of its terms' sizes.
        scale = abs(value) / 8 if whole == 2 else sum(map(abs, terms)) / 4
        return Approximate(value, np.where(low == high, 0, scale), dtype)


def _pairwise_sum(values):
    """Accurate whatever WIDE is. NumPy adds in pairs only along a contiguous axis."""
    return np.ascontiguousarray(values).sum(-1)


def _normalised(values):
    """Each window over a power of two, and its exponent, so that no sum leaves WIDE's range."""
    if np.finfo(WIDE).maxexp > np.finfo(np.float64).maxexp:
        return values, 0
    powers = np.frexp(abs(values).max(-1, initial=0, keepdims=True))[1]
    return np.ldexp(values, -powers), powers[..., 0]


def _differences(a, b):
    """Exact for close 64-bit integers, whatever WIDE is."""
    if a.dtype.kind not in "iu":
        return a.astype(WIDE) - b.astype(WIDE)
    size = (np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)).astype(WIDE)
    return np.where(a < b, -size, size)


def _spread(cells, used, mode, dtype, ddof):
    with np.errstate(all="ignore"):
        count = used.sum(-1, keepdims=True)
        first = np.take_along_axis(cells, used.argmax(-1, keepdims=True), -1)
        shifted = np.where(used, _differences(cells, first), 0)
        shift = _pairwise_sum(shifted)[..., None] / count
        deviations, powers = _normalised(np.where(used, shifted - shift, 0))
        variance = _pairwise_sum(deviations**2) / (count[..., 0] - ddof)
        scale = deviation = np.ldexp(np.sqrt(variance), powers)
        variance = np.ldexp(variance, 2 * powers)
        if dtype == np.float64:
            # The mean may add to the tolerance, up to 1e-12 of the deviation.
            most = scale * 1e-12 / (16 * np.finfo(dtype).eps)
            scale = np.minimum(scale + abs(first + shift)[..., 0] / 4, most)
        return Approximate(variance if mode == "var" else deviation, scale, dtype, mode)


def _first_extreme(cells, used, inside, mode):
    nan = used & (cells != cells)
    numbers = used & ~nan
    some_number = np.take_along_axis(cells, numbers.argmax(-1)[..., None], -1)
    extreme = getattr(np.where(numbers, cells, some_number), mode)(-1, keepdims=True)
    winners = np.where(nan.any(-1, keepdims=True), nan, numbers & (cells == extreme))
    return np.where(used.any(-1, keepdims=True), winners, inside).argmax(-1)


def _statistic(cells, divisor, mode, dtype, nodata):
    kind = cells.dtype.kind
    if mode == "sum" and kind != "f" and (dtype is None or np.dtype(dtype).kind != "f"):
        total = cells.sum(-1, dtype=np.uint64 if kind == "u" else np.int64)
        return total.astype(dtype or total.dtype)
    dtype = np.dtype(dtype or float_for(cells.dtype))
    if dtype.kind != "f":
        total = cells.sum(-1, dtype=np.int64)
        floor, rest = np.divmod(total, divisor)
        up = (2 * rest > divisor) | ((2 * rest == divisor) & (floor % 2 == 1))
        return _integers_off_nodata(floor + up, total, divisor, nodata, dtype)

    def of(values):
        values, powers = _normalised(values)
        if mode == "rms":
            return np.ldexp(np.sqrt(_pairwise_sum(values * values) / divisor), powers)
        return np.ldexp(_pairwise_sum(values) / (divisor if mode == "avg" else 1), powers)

    with np.errstate(all="ignore"):
        return Approximate(of(cells.astype(WIDE)), of(abs(cells.astype(WIDE))), dtype)


def _neighbours(x, before, after, border, cval, absent=None):
    """The shifted copies of an array, by their place in a box over its last axes.

    Where the border is None they hold `absent`, or by default `cval`.
    """
    borders = _each(border, len(before))
    for name in *_PAD_MODES, "constant", None:
        ends = zip(before, after, borders, strict=True)
        widths = [(0, 0)] * (x.ndim - len(before))
        widths += [(a, b) if own == name else (0, 0) for a, b, own in ends]
        if name in _PAD_MODES:
            x = np.pad(x, widths, _PAD_MODES[name])
        elif name in borders:
            value = cval if name or absent is None else absent
            inner, x = x, np.full(np.pad(x, widths).shape, value, x.dtype)
            x[tuple(slice(a, a + n) for (a, _), n in zip(widths, inner.shape, strict=True))] = inner
    sides = np.add(before, after) + 1
    if (x.shape[-len(sides) :] < sides).any():
        raise ValueError("the image is too small")
    return np.lib.stride_tricks.sliding_window_view(x, sides, range(-len(sides), 0))


def _morphology(
    extremes,
    x,
    footprint,
    *,
    iterations=1,
    border=None,
    cval=None,
    nodata=None,
    keep_missing=False,
    axes=None,
    mask=None,
):
    """Given x's `mask`, it returns the result and the result's mask."""
    count = min(x.ndim, 2) if axes is None else np.size(axes)
    footprint = np.array(footprint if np.ndim(footprint) else np.ones([footprint] * count), bool)
    last, has_mask = tuple(range(-footprint.ndim, 0)), mask is not None
    axes = last if axes is None else _each(axes, len(last))
    x = np.moveaxis(clean(x), axes, last)
    missing = np.moveaxis(clean(mask), axes, last) if has_mask else np.zeros(x.shape, bool)
    if keep_missing and nodata is None and x.dtype.kind not in "biu":
        nodata = np.nan
    if iterations:
        missing = missing | missing_cells(x, nodata)
    at_first, shape = missing, np.array(footprint.shape)
    is_cval_missing = cval is not None and missing_cells(np.array(cval, x.dtype), nodata)
    for extreme in (each for each in extremes for _ in range(iterations)):
        reach, taps = (shape // 2, (shape - 1) // 2), footprint
        if extreme is np.max:
            reach, taps = reach[::-1], np.flip(footprint)
        cells = _neighbours(x, *reach, border, cval or 0)[..., taps]
        absent = _neighbours(missing, *reach, border, is_cval_missing, absent=True)[..., taps]
        x = extreme(np.where(absent, limits(x.dtype)[int(extreme is np.min)], cells), -1)
        missing = absent.all(-1) & (has_mask or nodata is not None)
    if keep_missing:
        if x.shape != at_first.shape:
            raise ValueError("the result has another shape")
        missing = missing | at_first
    if nodata is not None and iterations:
        x = np.where(missing, np.array(nodata, x.dtype), x)
    x, missing = (np.moveaxis(a, last, axes) for a in (x, missing))
    return (x, missing) if has_mask else x


def limits(dtype):
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    return np.array([0, 1] if dtype.kind == "b" else [-np.inf, np.inf], dtype)


dilate, erode = partial(_morphology, [np.max]), partial(_morphology, [np.min])
opening, closing = partial(_morphology, [np.min, np.max]), partial(_morphology, [np.max, np.min])
_FOOTPRINTS = {"square": 3, "cross": [[0, 1, 0], [1, 1, 1], [0, 1, 0]]}


def dilate3x3(x, *, footprint="square", border="replicate", **options):
    return dilate(x, _FOOTPRINTS[footprint], border=border, **options)


def erode3x3(x, *, footprint="square", border="replicate", **options):
    return erode(x, _FOOTPRINTS[footprint], border=border, **options)


def sobel3x3(x, *, border="replicate", cval=None, nodata=None, axes=(-2, -1), widest=np.float64):
    """Exact for every dtype, since the order of the additions is fixed."""
    x = np.moveaxis(clean(x), axes, (-2, -1))
    dtype = np.dtype(np.int16) if x.itemsize == 1 and nodata is None else float_for(x.dtype)
    dtype = np.dtype(widest) if dtype == np.float64 else dtype
    boxes = _neighbours(x, (1, 1), (1, 1), border, cval)
    cell = boxes.astype(np.float32 if dtype == np.float16 else dtype)
    with np.errstate(all="ignore"):
        across = [cell[..., i, 2] - cell[..., i, 0] for i in range(3)]
        down = [cell[..., 2, i] - cell[..., 0, i] for i in range(3)]
        sums = [((first + last) + 2 * mid).astype(dtype) for first, mid, last in (across, down)]
    if nodata is not None:
        sums = [np.where(missing_cells(boxes, nodata).any((-2, -1)), np.nan, g) for g in sums]
    return tuple(np.moveaxis(g, (-2, -1), axes) for g in sums)


def polar_dtype(gx, gy):
    return np.result_type(float_for(clean(gx).dtype), float_for(clean(gy).dtype))


def magnitude(gx, gy, *, norm="l2", fixed_point=False):
    dtype = np.float64 if fixed_point else polar_dtype(gx, gy)
    wide = np.float64 if fixed_point else WIDE
    with np.errstate(all="ignore"):
        x, y = (clean(g).astype(dtype).astype(wide) for g in (gx, gy))
        length = np.hypot(x, y) if norm == "l2" else abs(x) + abs(y)
    if fixed_point:
        return np.minimum(np.rint(length), 32767).astype(np.int16)
    return Approximate(length, length, dtype)


def angle(gx, gy):
    """atan2 in turns, from -1/2 to 1/2; 0 where both are zero, and 1/2 rather than -1/2."""
    with np.errstate(all="ignore"):
        x, y = (clean(g).astype(np.float64) + 0.0 for g in (gx, gy))
    return np.arctan2(y, x) / (2 * np.pi)
