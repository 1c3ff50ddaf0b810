"""Correlate with any weights, against sums that NumPy takes of whole numbers."""

import numpy as np
import pytest
import samples
from gpu.cases import correlation_task, run_task
from gpu.test_geometries import pick
from numpy.lib.stride_tricks import sliding_window_view

from acl_ops._core.op import Holes

#: NumPy's name for each border.
PAD_MODES = {"replicate": "edge", "mirror": "reflect", "reflect": "symmetric", "wrap": "wrap"}
NODATA = 50


def random_filter(rng, sides):
    """Factors that share the axes among them. One may have none, and is then a mere number."""
    owners = rng.integers(3, size=len(sides))
    return [rng.integers(-2, 3, np.where(owners == factor, sides, 1)) for factor in range(3)]


def windows_of(x, axes, sides, padding, mode, cval):
    widths = [padding[axes.index(axis)] if axis in axes else (0, 0) for axis in range(x.ndim)]
    how = {"mode": PAD_MODES[mode]} if cval is None else {"constant_values": cval}
    return sliding_window_view(np.pad(x, widths, **how), sides, axes)


@pytest.mark.unthinned
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(
    ("source", "result"), [("float32", "float32"), ("uint8", "int32"), ("int16", "float32")]
)
def test_any_filters_borders_and_holes(gpu_target, count, source, result):
    rng = np.random.default_rng(gpu_target.seed)
    for _ in range(gpu_target.examples):
        axes, sides = tuple(rng.permutation(4)[:count].tolist()), rng.integers(1, 6, count).tolist()
        x = rng.integers(0, NODATA + 1, rng.integers(1, 7, 4)).astype(source)
        x = samples.LAYOUTS[pick(rng, "c", "fortran", "flipped", "cropped", "unaligned")](x)
        padding = [(int(rng.integers(side // 2, 9)), side // 2) for side in sides]
        border = pick(
            rng, *((mode, None) for mode in PAD_MODES), ("constant", 3), ("constant", NODATA)
        )
        filters = [random_filter(rng, sides) for _ in range(rng.integers(1, 4))]
        holes = Holes(NODATA, 1) if result == "float32" and rng.integers(2) else Holes()
        task = correlation_task(x, filters, padding, border, result, axes=axes, holes=holes)

        cells, taps = windows_of(x, axes, sides, padding, *border), tuple(range(-count, 0))
        for actual, (a, b, c) in zip(run_task(gpu_target, task, x), filters, strict=True):
            expected = (cells * (a * b * c)).sum(taps).astype(result)
            if holes.nodata:
                expected[(cells == NODATA).any(taps)] = np.nan
            np.testing.assert_array_equal(actual, expected, strict=True)
