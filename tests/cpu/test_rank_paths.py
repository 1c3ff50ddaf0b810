"""Each way through the kernels of quantiles and majorities."""

from itertools import product

import numpy as np
import pytest
import samples
from checks import check_kernel
from compare import assert_equal

import acl_ops

FILTER = {"stride": 1, "padding": "same"}
MODES = [{"mode": "median"}, {"mode": "quantile", "q": 0.83}, {"mode": "majority"}]
COLOUR = {"axes": (0, 1)}


@pytest.mark.parametrize(
    ("dtypes", "shape", "size", "options"),
    [
        ("uint8 int16 float32 float64", (31, 141), 3, FILTER | {"border": "mirror"}),
        ("uint16 int32 float32", (2, 28, 70), 5, {"stride": 1}),
    ],
)
def test_small_medians_are_filtered(cpu_target, dtypes, shape, size, options):
    for dtype, style in product(dtypes.split(), ["ties", "holes"]):
        x = samples.values(shape, dtype, style=style)
        check_kernel("filter", cpu_target, "pool2d", x, size, mode="median", **options)


@pytest.mark.shared(2)
@pytest.mark.parametrize(
    ("kernel", "dtypes", "shape", "size", "options"),
    [
        (" int", "uint8 float16 int64", (12, 70), (2, 4), {"stride": (1, 3), "nodata": 0}),
        (" int", "int8 uint16 float32", (14, 140), 7, {"padding": 2}),
        ("counting", "uint8 bool", (70, 90), 20, {"stride": 17}),
        ("gathering", "int16 float32 float64", (2, 40, 61), "global", {"nodata": 0}),
        # Those of these blocks that have few keys are swept.
        ("ordinals", "uint8 int8", (14, 400), (11, 13), FILTER | {"nodata": 1}),
        ("ordinals", "uint8 float32", (18, 40, 3), 16, FILTER | {"border": "wrap", **COLOUR}),
        ("ordinals", "int16 float16 int64", (70, 60), 11, FILTER),
        ("ordinals", "uint8 float64", (9, 12, 14), (5, 6, 7), FILTER | {"border": "reflect"}),
        ("ordinals", "int8 int32", (25, 50), (9, 14), {"stride": 1, "dilation": (2, 3)}),
        ("ordinals", "bool uint16", (70, 90), 20, {"stride": (3, 4), "nodata": 0}),
        ("ordinals", "uint8 float32 uint64", (2, 1500), (120,), {"stride": 2, "dilation": 3}),
        ("ordinals", "float64", (400, 3), (110,), FILTER | {"axes": 0, "min_count": 3}),
    ],
)
def test_each_way_to_rank(cpu_target, kernel, dtypes, shape, size, options):
    name = f"pool{len(size) if isinstance(size, tuple) else 2}d"
    for dtype, style, mode in product(dtypes.split(), ["ties", "holes", "plain"], MODES):
        x = samples.values(shape, dtype, style=style)
        check_kernel(kernel, cpu_target, name, x, size, **mode, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_keys_that_differ_only_in_their_last_bits_are_sorted(cpu_target, dtype):
    x = samples.values((40, 90), dtype, style="close")
    x[::7, ::11] = samples.values(x[::7, ::11].shape, dtype, style="plain")
    for mode in MODES:
        check_kernel("ordinals", cpu_target, "focal", x, np.tri(9), **mode)


@pytest.mark.parametrize("size", [4000, 70_000])
def test_a_median_that_jumps_between_two_far_clusters(cpu_target, size):
    """The cells of the last third lie between them in order, but are in none of these windows."""
    count = 3 * size
    x = np.resize([-1.0, 1.0], count) * np.repeat([9, 9, 0], size) + np.sin(np.arange(count))
    found = acl_ops.pool1d(x, size + 1, mode="median", stride=1)
    for first in [*range(5), size - 3, size + 7, *range(found.size - 3, found.size)]:
        assert_equal(found[first], np.median(x[first : first + size + 1]))


def test_a_majority_among_thousands_of_classes(cpu_target):
    x = np.random.default_rng(0).integers(0, 9000, 30_000)
    found = acl_ops.pool1d(x, 5000, mode="majority", stride=1)
    for first in range(0, found.size, 97):
        assert found[first] == np.bincount(x[first : first + 5000]).argmax()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "uint16", "int16", "float16"])
@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode["mode"])
def test_a_large_window_of_narrow_cells_is_ranked_by_its_histogram(cpu_target, dtype, mode):
    cases = [
        ("pool2d", (2, 520, 511), "global", {}),
        ("pool2d", (513, 517, 3), "global", {"axes": (0, 1), "nodata": 1}),
        ("pool1d", (400_000,), 270_001, {"padding": 100_000, "nan_policy": "omit"}),
        ("pool3d", (60, 70, 60), 66, {"padding": 3, "border": "reflect", "nodata": 0}),
    ]
    for (name, shape, size, options), style in zip(cases, ["ties", "holes"] * 2, strict=True):
        x = samples.values(shape, dtype, style=style)
        check_kernel("histograms", cpu_target, name, x, size, **mode, **options)


@pytest.mark.parametrize(
    ("dtypes", "shape", "size", "options"),
    [
        ("uint8 float16 float32 int64", (21, 150), (7, 6), FILTER | {"border": "mirror"}),
        ("int16 float64", (30, 41, 3), (9, 5), {"stride": (2, 3), **COLOUR}),
        ("uint16 float32", (14, 40), (5, 7), {"stride": 1, "dilation": (2, 3)}),
        ("int8 float32", (6, 13, 14), (3, 4, 5), FILTER | {"border": "wrap"}),
        ("float32 float64", (20, 70), (6, 7), {}),
    ],
)
def test_full_windows_take_a_listed_network(tuned_target, dtypes, shape, size, options):
    for dtype, style, mode in product(dtypes.split(), ["ties", "holes"], MODES[:2]):
        x = samples.values(shape, dtype, style=style)
        check_kernel("exchanges", tuned_target, f"pool{len(size)}d", x, size, **mode, **options)
