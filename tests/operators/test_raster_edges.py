"""The cases of holes, borders and the further statistics that random examples seldom meet."""

import tracemalloc

import numpy as np
import pytest
import reference
import samples
from calls import DISK
from compare import assert_equal, assert_pooled

import acl_ops
from acl_ops import dilate, pool1d, pool2d, pool3d

FILTER = {"stride": 1, "padding": "same"}
HUGE = 2**31 - 1
pytestmark = pytest.mark.shared(2)


def check(target, function, x, *arguments, **options):
    names = ["kernel_size" if "pool" in function.__name__ else "footprint"] * len(arguments)
    options |= zip(names, arguments, strict=True)
    expected = getattr(reference, function.__name__)(x, **options)
    assert_pooled(target, target.call(function, x, **options), expected)


@pytest.mark.parametrize("size", [3, (7, 9), "global"])
def test_the_deviation_of_heights_does_not_cancel(target, size):
    x = (3000 + 0.03 * samples.values((40, 130), "float64")).astype(np.float32)
    x[5:9, 20:50] = -9999
    check(target, pool2d, x, size, mode="std", stride=1, nodata=-9999)
    check(target, pool2d, x[10:], size, mode="var", stride=2)


@pytest.mark.parametrize(("dtype", "value"), [("float32", 3000.1), ("int32", 2**31 - 3)])
def test_equal_cells_have_no_variance_at_all(target, dtype, value):
    x = np.full((9, 11, 53), value, dtype)
    x[4, 5, ::3] = 0
    assert not target.call(pool3d, x, kernel_size=(3, 5, 7), mode="var", nodata=0, **FILTER).any()
    assert not target.call(pool2d, x[0], kernel_size="global", mode="std").any()


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float16", "float32"])
def test_a_median_of_the_greatest_values_does_not_overflow(target, dtype):
    x = samples.values((4, 40), dtype, style="ties")
    x = x * np.finfo(dtype).max if dtype in samples.FLOATS else x
    check(target, pool1d, x, 2, mode="median", stride=1)


@pytest.mark.parametrize(
    ("dtype", "mode", "size", "result"),
    [
        ("bool", "sum", (15, 17), "uint8"),
        ("uint8", "sum", (1, 257), "uint16"),
        ("int8", "sum", (16, 16), "int16"),
        ("int8", "sum", (1, 1), "int8"),
        ("float32", "count", (1, 127), "int8"),
    ],
)
def test_a_sum_takes_any_integer_dtype_that_holds_it(target, dtype, mode, size, result):
    x = np.full((17, 260), {"bool": 1, "uint8": 255}.get(dtype, -128), dtype)
    check(target, pool2d, x, size, mode=mode, stride=1, dtype=result)


@pytest.mark.parametrize(("dtype", "nodata"), [("float32", -3.4028235e38), ("float16", -65519)])
def test_nodata_is_rounded_like_a_cell(target, dtype, nodata):
    x = np.array([np.finfo(dtype).min, 5, np.finfo(dtype).min, np.nan], dtype)
    assert_equal(target.call(pool1d, x, kernel_size=2, mode="min", nodata=nodata), x[[1, 0]])


def test_a_hole_takes_no_index_from_the_least_value(target):
    x = np.uint8([[9, 0, 9, 9, 9, 3]])
    options = {"kernel_size": 2, "nodata": 9, "return_indices": True}
    assert target.call(pool1d, x, **options).indices.tolist() == [[1, 2, 5]]
    assert target.call(pool1d, x, **options, min_count=2).indices.tolist() == [[0, 2, 4]]


def test_min_count_blanks_the_edge_unless_there_is_a_border(target):
    x, options = np.ones(5, np.float32), {"kernel_size": 3, "min_count": 3, **FILTER}
    assert np.isnan(target.call(pool1d, x, **options)).tolist() == [1, 0, 0, 0, 1]
    assert_equal(target.call(pool1d, x, **options, border="wrap"), x)
    assert np.isnan(target.call(pool1d, x, **options | {"min_count": 2**62})).all()


@pytest.mark.parametrize("footprint", [3, 2, DISK, [[0, 1, 0], [1, 1, 1], [0, 1, 0]]])
@pytest.mark.parametrize("border", [None, "wrap", "mirror"])
def test_iterations_equal_repeated_calls_with_holes(backend_target, footprint, border):
    x = samples.values((13, 21), "int16")
    x[2:, :17] = -1
    options, expected = {"footprint": footprint, "border": border, "nodata": -1}, x
    for iterations in range(1, 8):
        expected = backend_target.call(dilate, expected, **options)
        if iterations in (2, 7):
            assert_equal(backend_target.call(dilate, x, iterations=iterations, **options), expected)


@pytest.mark.parametrize("footprint", [4, [[1, 0, 0, 0], [0, 0, 0, 0]]])
def test_an_opening_never_exceeds_its_input(target, footprint):
    x = samples.values((7, 30), "int8")
    opened = target.call(acl_ops.opening, x, footprint=footprint)
    assert (opened <= x).all() and (target.call(acl_ops.closing, x, footprint=footprint) >= x).all()
    assert_equal(target.call(acl_ops.opening, opened, footprint=footprint), opened)


@pytest.mark.parametrize("shape", [(0, 4, 4), (3, 0, 4), (3, 4, 0)])
def test_empty_arrays_give_empty_results(target, shape):
    x = np.zeros(shape, np.int16)
    for mode, dtype in ("count", "int64"), ("std", "float32"), ("median", "int16"):
        result = target.call(pool3d, x, kernel_size=3, mode=mode, border="wrap", **FILTER, nodata=1)
        assert_equal(result, x.astype(target.result_dtype(np.dtype(dtype))))
    assert_equal(target.call(acl_ops.opening, x, footprint=DISK, border="reflect"), x)
    assert_equal(target.call(dilate, x, footprint=np.ones((3, 3, 3)), nodata=0, iterations=2), x)


@pytest.fixture
def _little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**27


@pytest.mark.parametrize("mode", ["max", "avg", "count", "var", "median", "majority"])
@pytest.mark.usefixtures("_little_memory")
def test_a_huge_window_costs_no_more_than_its_input(backend_target, mode):
    x, options = samples.values((3, 4, 5), "int16", style="ties"), {"mode": mode, "nodata": 0}
    result = backend_target.call(pool3d, x, kernel_size=HUGE, padding="same", **options)
    assert_pooled(backend_target, result, reference.pool3d(x, "global", **options))


@pytest.mark.parametrize("border", [{"border": "wrap"}, {"border": "constant", "cval": 1}])
@pytest.mark.usefixtures("_little_memory")
def test_a_namespace_makes_the_widest_border_one_axis_at_a_time(border):
    x = samples.values((2, 3, 3, 3), "uint8")
    result = pool3d(x, 2049, mode="sum", **border, **FILTER, backend="array_api")
    times, ones = (683**3, 0) if border["border"] == "wrap" else (1, 2049**3 - 27)
    expected = x.sum((1, 2, 3), np.uint64, keepdims=True) * times + ones
    assert_equal(result, np.broadcast_to(expected, x.shape))


@pytest.mark.slow
@pytest.mark.parametrize("border", [None, "wrap", "reflect"])
@pytest.mark.usefixtures("_little_memory")
def test_huge_footprints_and_iterations_reach_every_cell(backend_target, border):
    x = samples.values((100, 4, 5), "int16", style="ties")
    expected = np.broadcast_to(reference.pool2d(x, "global", mode="min", nodata=0), x.shape)
    ways = [
        {"footprint": 1025, "iterations": HUGE},
        {"footprint": [[0, 1, 0], [1, 1, 1], [0, 1, 0]], "iterations": HUGE},
        *[{"footprint": np.tri(1025, k=512, dtype=bool)}] * (border is None),
    ]
    for way in ways:
        result = backend_target.call(acl_ops.erode, x, border=border, nodata=0, **way)
        assert_equal(result, expected)


@pytest.mark.usefixtures("_little_memory")
def test_a_namespace_pads_no_further_than_a_footprint_meets_the_input():
    x = samples.values((100, 4, 5), "int16")
    result = dilate(x, np.tri(1025, k=512, dtype=bool), backend="array_api")
    assert_equal(result, np.broadcast_to(x.max((1, 2), keepdims=True), x.shape))


@pytest.mark.parametrize("mode", ["median", "majority"])
def test_windows_that_are_ranked_in_batches(monkeypatch, mode):
    monkeypatch.setattr("acl_ops._backends.array_api.ranks._MOST_CELLS", 100)
    x = samples.values((2, 13, 17), "int8", style="ties")
    options = {"mode": mode, "stride": (1, 2), "padding": 2, "dilation": (2, 1), "nodata": 0}
    assert_equal(pool2d(x, 3, **options, backend="array_api"), reference.pool2d(x, 3, **options))


@pytest.mark.parametrize(
    ("dtype", "nodata", "near"),
    [("int64", -(2**63), 1 - 2**63), ("int32", 2**31 - 1, 2**31 - 2), ("float32", np.inf, -np.inf)],
)
def test_sobel_tells_nodata_from_the_values_nearest_it(cpu_target, dtype, nodata, near):
    x = np.zeros((9, 70), dtype)
    x[2, 5], x[6, 40] = nodata, near
    actual = acl_ops.sobel3x3(x, nodata=nodata)
    assert_pooled(cpu_target, actual, reference.sobel3x3(x, nodata=nodata))
    assert np.isnan(actual[0][1:4, 4:7]).all() and actual[0][6, 40] == 0
