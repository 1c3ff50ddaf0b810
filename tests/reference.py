"""The operators in plain, slow NumPy: the answers that every back end must give.

Float results come back in extended precision, with the dtype that they should have.
"""

from typing import NamedTuple

import numpy as np

WIDE = np.longdouble


class Approximate(NamedTuple):
    """A float result, and the same statistic of |x|, which scales its tolerance."""

    value: np.ndarray
    scale: np.ndarray
    dtype: np.dtype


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


def _cells(length, size, stride, dilation, padding, ceil_mode):
    """Each window's cells along an axis, which are input, and which are input or padding."""
    outputs, before, after = placement(length, size, stride, dilation, padding, ceil_mode)
    cells = np.arange(max(outputs, 0))[:, None] * stride - before + np.arange(size) * dilation
    inside = (cells >= 0) & (cells < length)
    if outputs < 1 or not inside.any(axis=1).all():
        raise ValueError("a window holds no input")
    return cells.clip(0, length - 1), inside, cells < length + after


def _grid(combine, rows, columns):
    """Join (outputs, taps) of both axes into (output rows, output columns, cells)."""
    joined = combine(rows[:, None, :, None], columns[None, :, None, :])
    return joined.reshape(len(rows), len(columns), -1)


def pool2d(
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
    axes=(-2, -1),
    dtype=None,
):
    x = np.moveaxis(clean(x), axes, (-2, -1))
    *planes, height, width = x.shape
    if kernel_size == "global":
        kernel_size, stride = (height, width), 1
    options = kernel_size, kernel_size if stride is None else stride, dilation, padding
    rows, columns = (
        _cells(length, *(_pair(option)[axis] for option in options), ceil_mode)
        for axis, length in enumerate((height, width))
    )
    index = _grid(lambda row, column: row * width + column, rows[0], columns[0])
    cells = x.reshape(*planes, height * width)[..., index]
    inside = _grid(np.logical_and, rows[1], columns[1])
    used = inside & ((cells == cells) | (nan_policy != "omit"))

    def restore(result):
        return np.moveaxis(result, (-2, -1), axes)

    if mode in ("max", "min"):
        winner = _first_extreme(cells, used, inside, mode)[..., None]
        values, indices = (
            restore(np.take_along_axis(np.broadcast_to(a, cells.shape), winner, -1)[..., 0])
            for a in (cells, index)
        )
        return (values, indices) if return_indices else values

    if count_include_pad is None:
        count_include_pad = nan_policy != "omit" and not isinstance(padding, str)
    divisor = used.sum(-1)
    if count_include_pad:
        padding_cells = (_grid(np.logical_and, rows[2], columns[2]) & ~inside).sum(-1)
        divisor = np.where(divisor > 0, divisor + padding_cells, 0)
    result = _statistic(np.where(used, cells, x.dtype.type(0)), divisor, mode, dtype)
    if isinstance(result, Approximate):
        return Approximate(restore(result.value), restore(result.scale), result.dtype)
    return restore(result)


def _first_extreme(cells, used, inside, mode):
    nan = used & (cells != cells)
    numbers = used & ~nan
    some_number = np.take_along_axis(cells, numbers.argmax(-1)[..., None], -1)
    extreme = getattr(np.where(numbers, cells, some_number), mode)(-1, keepdims=True)
    winners = np.where(nan.any(-1, keepdims=True), nan, numbers & (cells == extreme))
    return np.where(used.any(-1, keepdims=True), winners, inside).argmax(-1)


def _statistic(cells, divisor, mode, dtype):
    kind = cells.dtype.kind
    if dtype is None and mode == "sum" and kind != "f":
        return cells.sum(-1, dtype=np.uint64 if kind == "u" else np.int64)
    dtype = np.dtype(dtype or float_for(cells.dtype))
    if dtype.kind != "f":
        floor, rest = np.divmod(cells.sum(-1, dtype=np.int64), divisor)
        up = (2 * rest > divisor) | ((2 * rest == divisor) & (floor % 2 == 1))
        return (floor + up).astype(dtype)

    def of(values):
        if mode == "rms":
            return np.sqrt((values * values).sum(-1) / divisor)
        return values.sum(-1) / (divisor if mode == "avg" else 1)

    with np.errstate(all="ignore"):
        return Approximate(of(cells.astype(WIDE)), of(abs(cells.astype(WIDE))), dtype)


def _neighbours(x, border, cval):
    """The nine shifted copies of an image, by (row, column) from 0 to 2."""
    if border != "valid":
        widths = [(0, 0)] * (x.ndim - 2) + [(1, 1)] * 2
        inner, x = x, np.pad(x, widths, "reflect" if border == "mirror" else "edge")
        if border == "constant":
            x[...] = cval
            x[..., 1:-1, 1:-1] = inner
    height, width = x.shape[-2] - 2, x.shape[-1] - 2
    if min(height, width) < 1:
        raise ValueError("the image is too small")
    return {(r, c): x[..., r : r + height, c : c + width] for r in range(3) for c in range(3)}


def _morphology(
    extreme, x, iterations=1, footprint="square", border="replicate", cval=None, axes=(-2, -1)
):
    x = np.moveaxis(clean(x), axes, (-2, -1))
    for _ in range(iterations):
        cells = _neighbours(x, border, cval)
        x = extreme([v for place, v in cells.items() if footprint == "square" or 1 in place], 0)
    return np.moveaxis(x, (-2, -1), axes)


def dilate3x3(x, **options):
    return _morphology(np.max, x, **options)


def erode3x3(x, **options):
    return _morphology(np.min, x, **options)


def sobel3x3(x, *, border="replicate", cval=None, axes=(-2, -1), widest=np.float64):
    """Exact for every dtype, since the order of the additions is fixed."""
    x = np.moveaxis(clean(x), axes, (-2, -1))
    dtype = np.dtype(np.int16) if x.itemsize == 1 else float_for(x.dtype)
    dtype = np.dtype(widest) if dtype == np.float64 else dtype
    work = np.float32 if dtype == np.float16 else dtype
    cell = {place: v.astype(work) for place, v in _neighbours(x, border, cval).items()}
    with np.errstate(all="ignore"):
        across = [cell[i, 2] - cell[i, 0] for i in range(3)]
        down = [cell[2, i] - cell[0, i] for i in range(3)]
        sums = [((first + last) + 2 * mid).astype(dtype) for first, mid, last in (across, down)]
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
