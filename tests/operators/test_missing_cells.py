"""Which cells are missing, and that only missing results look like `nodata`."""

import numpy as np
import pytest
import reference
from compare import assert_equal, assert_pooled

import acl_ops
from acl_ops import pool1d, pool2d

pytestmark = pytest.mark.shared(2)
NAN = np.nan


def test_nan_is_not_counted(target):
    counts = target.call(pool1d, np.float32([1, NAN, NAN, NAN]), kernel_size=2, mode="count")
    assert counts.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("option", "expected"),
    [({"min_count": 1}, [1, 2, 3.5, 3.5]), ({"keep_missing": True}, [1, NAN, 3.5, 3.5])],
)
def test_an_option_about_missing_cells_makes_nan_one(target, option, expected):
    options = {"kernel_size": 3, "mode": "avg", "stride": 1, "padding": "same", **option}
    assert_equal(target.call(pool1d, np.float32([1, NAN, 3, 4]), **options), np.float32(expected))


@pytest.mark.parametrize("mode", ["avg", "median"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32", "int32"])
@pytest.mark.parametrize("nodata", [10, 11])
def test_an_integer_moves_off_nodata_to_the_nearest_value(target, nodata, dtype, mode):
    pairs = [(-3, 3), (-3, 2), (-2, 3), (0, 0), (-4, 2)]
    x = (np.ravel(pairs * 20) + nodata).astype(dtype)
    options = {"kernel_size": 2, "mode": mode, "nodata": nodata, "dtype": dtype}
    expected = (np.array([1, -1, 1, 0, -1] * 20) + nodata).astype(dtype)
    assert_equal(target.call(pool1d, x, **options), expected)


@pytest.mark.parametrize("mode", ["avg", "median"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("nodata", [0, 4, -4])
def test_a_float_moves_up_off_nodata(target, nodata, dtype, mode):
    x = np.array([nodata - 3, nodata + 3, nodata, nodata] * 20, dtype)
    actual = target.call(pool1d, x, kernel_size=2, mode=mode, nodata=nodata)
    above = np.nextafter(x[2], x[1])
    # A device without subnormal numbers has no nearer value to 0 than the least normal one.
    allowed = [above, *[np.finfo(dtype).tiny] * (target.flushes_subnormals and nodata == 0)]
    assert np.isin(actual[::2], allowed).all() and (actual[1::2] == nodata).all()


@pytest.mark.parametrize("mode", ["avg", "median"])
@pytest.mark.parametrize("nodata", [4, -4])
@pytest.mark.parametrize("dtype", ["float16"])  # Only this is computed in a wider float.
def test_a_float_that_rounds_up_to_nodata_moves_down(target, dtype, nodata, mode):
    middle, ends = np.array(nodata, dtype), np.array([-9, 9], dtype)
    below, _ = near = np.nextafter(middle, ends)
    x = np.concatenate([near, np.nextafter(near, ends)])
    options = {"kernel_size": 2, "mode": mode, "nodata": nodata}
    actual, expected = target.call(pool1d, x, **options), reference.pool1d(x, **options)
    assert_equal(actual, expected.value.astype(dtype))
    assert nodata > 0 or actual[0] == below


@pytest.mark.parametrize("size", [3, 31, "global"])
def test_a_mean_of_any_window_avoids_nodata(target, size):
    x = np.random.default_rng(0).integers(-2, 3, (2, 40, 70), np.int16)
    options = {"kernel_size": size, "mode": "avg", "stride": 1, "nodata": 0, "dtype": "int16"}
    actual = target.call(pool2d, x, **options)
    assert_pooled(target, actual, reference.pool2d(x, **options))
    assert set(np.unique(actual)) <= {-2, -1, 1, 2}


def test_padding_that_counts_pulls_no_mean_down_to_nodata(target):
    options = {"mode": "avg", "stride": 1, "padding": 4, "count_include_pad": True, "nodata": 0}
    actual = target.call(pool1d, np.uint8([1]), kernel_size=5, dtype="uint8", **options)
    assert actual.tolist() == [1] * 5


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_a_fused_mean_avoids_nodata(fusing_target, dtype):
    x = np.random.default_rng(0).integers(1, 8, (50, 70)).astype(dtype)
    options = {"kernel_size": 2, "mode": "avg", "nodata": 4, "dtype": dtype}
    chain = acl_ops.fuse(lambda x: -pool2d(x, **options))
    actual = fusing_target.to_numpy(chain(fusing_target.to_array(x)))
    assert_pooled(fusing_target, -actual, reference.pool2d(x, **options))


def test_a_mean_whose_sum_overflowed_avoids_nodata(target):
    x = np.float32([3e38, 3e38, -3e38, -3e38])
    (mean,) = target.call(pool1d, x, kernel_size=4, mode="avg", nodata=0)
    assert 0 < mean <= np.finfo(np.float32).tiny


def test_a_sum_stays_exact_though_it_equals_nodata(target):
    sums = target.call(pool1d, np.int16([-3, 3, 0, 0]), kernel_size=2, mode="sum", nodata=0)
    assert sums.tolist() == [0, 0]


def test_a_result_whose_holes_are_nan_may_equal_nodata(target):
    x = np.int8([1, 3, 2, 2])
    means = target.call(pool1d, x, kernel_size=2, mode="avg", nodata=2)
    assert_equal(means, np.float32([2, NAN]))


@pytest.mark.parametrize(("dtype", "nodata"), [("float32", -3.4028235e38), ("float16", -65519)])
def test_nodata_is_rounded_like_a_cell(target, dtype, nodata):
    x = np.array([np.finfo(dtype).min, 5, np.finfo(dtype).min, np.nan], dtype)
    assert_equal(target.call(pool1d, x, kernel_size=2, mode="min", nodata=nodata), x[[1, 0]])


def test_a_hole_takes_no_index_from_the_least_value(target):
    x = np.uint8([[9, 0, 9, 9, 9, 3]])
    options = {"kernel_size": 2, "nodata": 9, "return_indices": True}
    assert target.call(pool1d, x, **options).indices.tolist() == [[1, 2, 5]]
    assert target.call(pool1d, x, **options, min_count=2).indices.tolist() == [[0, 2, 4]]


@pytest.mark.shared(10)
def test_nodata_is_told_from_integers_that_round_to_the_same_float(target):
    for dtype in ["int32", "uint32"] + ["int64", "uint64"] * target.has_64_bits:
        nodata = np.iinfo(dtype).max
        x = np.full((4, 40), nodata - 1, dtype)
        x[0, 0] = nodata
        near = np.zeros(x.shape, bool)
        near[:2, :2] = True
        for result in target.call(acl_ops.sobel3x3, x, nodata=nodata):
            assert_equal(np.isnan(result), near)
        counts = target.call(pool2d, x, kernel_size=2, mode="count", nodata=nodata)
        assert counts.sum() == x.size - 1
