"""pool2d's refusals and values for any options, even windows of billions of cells."""

from typing import NamedTuple

import numpy as np
import reference

LIMIT = 2**31


def faults(x, options):
    """Each (error type, word of its message) that the options deserve, whatever x's size."""
    size, stride, padding, dilation, axes = (
        options[name] for name in ("kernel_size", "stride", "padding", "dilation", "axes")
    )
    is_global = isinstance(size, str) and size == "global"
    errors = {
        "kernel_size": _of_name(size, "global") if isinstance(size, str) else _of_pair(size, 1),
        "stride": set() if stride is None or is_global else _of_pair(stride, 1),
        "dilation": _of_pair(dilation, 1),
        "padding": _of_padding(padding),
        "ceil_mode": set() if isinstance(options["ceil_mode"], bool) else {TypeError},
        "axes": _of_axes(axes, x.shape),
    }
    if is_global and not (errors["padding"] or errors["dilation"]):
        unpadded = padding == "valid" or all(_pair(ends) == (0, 0) for ends in _pair(padding))
        if not unpadded or _pair(dilation) != (1, 1):
            errors["global"] = {ValueError}
    return {(error, name) for name in errors for error in errors[name]}


def _is_sequence(value):
    return isinstance(value, tuple | list | np.ndarray)


def _pair(value):
    return tuple(value) if _is_sequence(value) else (value, value)


def _of_name(name, *known):
    return set() if name in known else {ValueError}


def _of_pair(value, least, limit=LIMIT):
    if len(_pair(value)) != 2:
        return {ValueError}
    errors = {TypeError for n in _pair(value) if not isinstance(n, int)}
    return errors | {ValueError for n in _pair(value) if type(n) is int and not least <= n < limit}


def _of_padding(padding):
    if isinstance(padding, str):
        return _of_name(padding, "valid", "same", "same_lower")
    if len(_pair(padding)) != 2:
        return {ValueError}
    return {error for ends in _pair(padding) for error in _of_pair(ends, 0)}


def _of_axes(axes, shape):
    ndim = len(shape)
    if axes is None:
        looks_channels_last = ndim > 2 and shape[-1] <= 4 and min(shape[-3:-1]) >= 16
        return {ValueError} if looks_channels_last else set()
    if not _is_sequence(axes):
        return {TypeError}
    return _of_pair(axes, -ndim, ndim) or (
        {ValueError} if (axes[0] - axes[1]) % ndim == 0 else set()
    )


class Windows(NamedTuple):
    """Along one axis, in Python's integers, which never overflow."""

    length: int
    size: int
    stride: int
    dilation: int
    outputs: int
    before: int
    after: int

    def inputs_of(self, output):
        cells = self._cells(output)
        return [cell for cell in range(self.length) if cell in cells]

    def divisor_of(self, output, count_include_pad):
        if not count_include_pad:
            return len(self.inputs_of(output))
        cells = self._cells(output)
        return len(range(cells.start, min(cells.stop, self.length + self.after), self.dilation))

    def all_hold_input(self):
        # If a window lies beside the input, the first or last does. Of those that straddle it,
        # `length + 1` in a row include one that steps over it, or have begun to repeat.
        outputs = range(self.outputs)
        return self.outputs > 0 and all(
            map(self.inputs_of, [*outputs[: self.length + 1], outputs[-1]])
        )

    def _cells(self, output):
        start = output * self.stride - self.before
        return range(start, start + self.size * self.dilation, self.dilation)


def windows(lengths, kernel_size, stride, padding, dilation, ceil_mode):
    """Those of the rows and those of the columns, for options without faults."""
    if kernel_size == "global":
        kernel_size, stride = lengths, 1
    options = kernel_size, kernel_size if stride is None else stride, dilation, padding
    return [
        Windows(*axis[:-1], *reference.placement(*axis, ceil_mode))
        for axis in zip(lengths, *map(_pair, options), strict=True)
    ]


def pool2d(x, axes, rows, columns, mode, count_include_pad):
    x = reference.clean(x)

    def reduced(values, reduce):
        for axis, along in zip(axes, (rows, columns), strict=True):
            held = (values.take(along.inputs_of(o), axis) for o in range(along.outputs))
            values = np.stack([reduce(cells, axis) for cells in held], axis)
        return values

    if mode != "avg":
        return reduced(x, getattr(np, mode))
    divisor = reference.WIDE(1)
    for axis, along in zip(axes, (rows, columns), strict=True):
        counts = [along.divisor_of(o, count_include_pad) for o in range(along.outputs)]
        divisor = divisor * np.moveaxis(np.array(counts, ndmin=x.ndim), -1, axis)
    wide = x.astype(reference.WIDE)
    means = (reduced(values, np.sum) / divisor for values in (wide, abs(wide)))
    return reference.Approximate(*means, reference.float_for(x.dtype))
