"""The kernels that slide a window along a series of floats, and find its gaps themselves."""

import numpy as np
import pytest
import samples
from checks import check_kernel

import acl_ops

DTYPES = ["float32", "float64"]


def series(shape, dtype):
    """Long stretches with no gap, lone gaps, a gap wider than a window, and infinities."""
    x = samples.values(shape, dtype, style="plain")
    middle = x[..., shape[-1] // 2 - 800 :]
    middle[..., [3, 700, 701, 905]] = np.nan
    middle[..., 1100:1250] = np.nan
    middle[..., 1400], middle[..., 1420] = np.inf, -np.inf
    return x


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [2, 7, 10, 11, 12, 13, 18, 100, 401])
@pytest.mark.parametrize("mode", ["mean", "sum"])
def test_moving_sums(cpu_target, mode, size, dtype):
    x = series((2, 1803), dtype)
    for options in {"nan_policy": "omit"}, {"min_count": size}, {"min_count": 2, "border": "wrap"}:
        check_kernel("moving", cpu_target, "focal", x, (size,), mode, anchor=-1, **options)
    if dtype == "float64" or size > 400:
        check_kernel("moving", cpu_target, "pool1d", x, size, mode=mode, stride=1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [7, 40, 301])
def test_moving_deviations_need_no_sifted_copy(cpu_target, size, dtype):
    x = series((1603,), dtype)
    for cells, axes in (x, 0), (np.stack([x, x[::-1], x], 1), 0), (np.stack([x, -x]), 1):
        options = {"axes": axes, "anchor": -1, "min_count": 5, "ddof": 1}
        with acl_ops.profile() as events:
            check_kernel("moments sliding", cpu_target, "focal", cells, size, "std", **options)
        assert "sift" not in events[0].kernel or "tiled" in cpu_target.name


def test_a_very_long_sum_does_not_drift(cpu_target):
    means = acl_ops.focal(np.full(300_000, 0.1), 100_001, "mean", border="wrap")
    assert abs(means - 0.1).max() <= 4 * np.spacing(0.1)
