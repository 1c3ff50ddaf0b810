"""Each way through the `running` kernel, which makes a box's border as it goes."""

import numpy as np
import pytest
import samples
from checks import check_kernel

import acl_ops

FILTER = {"stride": 1, "padding": "same"}
BORDERS = [{"border": name} for name in ("replicate", "mirror", "reflect", "wrap")]
BORDERS += [{"border": "constant", "cval": 7}]
#: Direct and shared rows, short and wide sums, taps, levels and scans, and an even divisor.
SIZES = [3, (6, 2), (7, 11), (8, 16), (35, 13), (50, 1), (1, 57)]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_boxes_of_every_size_on_every_border(tuned_target, dtype, channels):
    x = samples.values((37, 47 if channels else 139, *channels), dtype)
    for number, size in enumerate(SIZES):
        options = FILTER | BORDERS[(number + len(channels)) % 5] | {"axes": (0, 1)}
        check_kernel("running", tuned_target, "pool2d", x, size, mode="avg", dtype=dtype, **options)
        mode = "sum" if number % 2 else "avg"
        check_kernel("running", tuned_target, "pool2d", x, size, mode=mode, **options)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("size", [(1, 63), (8, 2), (15, 15), (127, 129), (128, 128)])
def test_means_of_integers_round_half_to_even_at_both_ends_of_the_range(tuned_target, dtype, size):
    """Cells that differ by one bring many means to a half, or as near to it as they can come."""
    limits, steps = np.iinfo(dtype), samples.values((140, 300), "uint8") % 2
    for least in limits.min, limits.max - 1:
        x = (steps.astype(int) + least).astype(dtype)
        padded = np.pad(x.astype(int), [(n // 2, (n - 1) // 2) for n in size], "edge")
        table = np.pad(padded.cumsum(0).cumsum(1), (1, 0))
        strips = table[size[0] :] - table[: -size[0]]
        expected = np.rint((strips[:, size[1] :] - strips[:, : -size[1]]) / np.prod(size))
        options = {"stride": 1, "padding": "same_lower", "border": "replicate", "dtype": dtype}
        np.testing.assert_array_equal(acl_ops.pool2d(x, size, mode="avg", **options), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [5, 32, 33, 255])
def test_equal_floats_keep_their_value_though_their_errors_add_up(tuned_target, dtype, size):
    values = np.linspace(1, 2, 24).astype(dtype)[:, None, None]
    x = np.ascontiguousarray(np.broadcast_to(values, (24, 70, 140)))
    means = acl_ops.focal(x, size, "mean", border="reflect")
    np.testing.assert_allclose(means, x, rtol=12 * np.finfo(dtype).eps)


@pytest.mark.parametrize("size", [3, 9, 40])
def test_odd_floats_reach_only_their_own_windows(tuned_target, size):
    x = samples.values((90, 150), "float32")
    x[0, 0], x[45, 70], x[89, 20], x[20:23, 140:] = np.nan, np.inf, 1e30, 3e38
    check_kernel("running", tuned_target, "pool2d", x, size, mode="avg", border="mirror", **FILTER)
