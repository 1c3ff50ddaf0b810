"""correlate and gaussian against the reference."""

import hypothesis
import numpy as np
import pytest
import samples
from checks import check_call, check_drawn_call, check_masked_call
from compare import assert_equal
from hypothesis import strategies as st

from acl_ops import correlate, gaussian

NAN, INF = np.nan, np.inf
each_filter = pytest.mark.parametrize("function", [correlate, gaussian], ids=lambda f: f.__name__)
#: Normalised filters by each way that their sums are taken.
MEANS = {
    "gaussian": (gaussian, {"sigma": 1.7}),
    "wide gaussian": (gaussian, {"sigma": (0.6, 40), "border": "wrap"}),
    "no border": (gaussian, {"sigma": 2.5, "border": None, "stride": 2}),
    "box": (correlate, {"weights": np.ones((7, 7)), "normalize": True}),
    "disk": (correlate, {"weights": np.hypot(*np.ogrid[-9:10, -9:10]) < 9, "normalize": True}),
}


@pytest.mark.shared(8)
@each_filter
@pytest.mark.parametrize("dtype", samples.REAL)
def test_filters(target, function, dtype):
    @samples.examples(target)
    def _(data):
        x, options = data.draw(samples.filterings(target, dtype, function.__name__))
        check_drawn_call(target, function, x, **options)


@pytest.mark.shared(8)
@each_filter
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float16", "float32"])
def test_filters_of_masked_arrays(cpu_target, function, dtype):
    @samples.examples(cpu_target)
    def _(data):
        x, options = data.draw(samples.filterings(cpu_target, dtype, function.__name__))
        hypothesis.assume("valid" not in np.ravel(options["border"]).tolist())
        mask = samples.mask_for(x, data.draw(st.integers(0, 2**16)))
        check_masked_call(cpu_target, function, x, mask, **options)


def test_the_weight_at_half_the_side_lies_on_the_results_cell(target):
    x = np.float32([0, 0, 0, 1, 0, 0, 0])
    assert target.call(correlate, x, weights=[1, 2, 3, 4]).tolist() == [0, 0, 4, 3, 2, 1, 0]
    assert target.call(correlate, x, weights=[1, 2, 3, 4], stride=2).tolist() == [0, 4, 2, 0]


@pytest.mark.shared(2)
@pytest.mark.parametrize("bad", [NAN, INF])
@pytest.mark.parametrize(
    "weights",
    [[[0, 1, 0], [1, -4, 1], [0, 1, 0]], np.outer([1, 0, 2], [3, 0, 0, -1]), np.zeros((2, 3))],
    ids=["dense", "outer", "zeros"],
)
def test_a_cell_of_weight_zero_is_never_read(target, weights, bad):
    x = samples.values((9, 70), "float32")
    x[4, 33] = bad
    result = target.call(correlate, x, weights=weights)
    assert np.count_nonzero(~np.isfinite(result)) == np.count_nonzero(weights)
    check_call(target, correlate, x, weights=weights)


def test_a_first_derivative_does_not_read_its_own_cell(target):
    x = np.float32([1, 2, 3, NAN, 5, 6, 7])
    slopes = target.call(gaussian, x, sigma=0.5, order=1)
    assert np.isnan(slopes).tolist() == [False, True, True, False, True, True, False]


def test_infinities_keep_their_signs_until_they_meet(target):
    x = np.float32([0, INF, 0, 0, 0, INF, 0, INF, 0])
    slopes = target.call(correlate, x, weights=[-1, 0, 1])
    assert_equal(slopes, np.float32([INF, 0, -INF, 0, INF, 0, NAN, 0, -INF]))


def test_weights_that_cancel_still_spread_a_missing_cell(target):
    x = np.int16([5, 9, 7, 9, 5, 5, 5])
    options = {"weights": [-1, 0, 1], "nodata": 9}
    assert_equal(target.call(correlate, x, **options), np.float32([NAN, 2, NAN, -2, NAN, 0, 0]))
    assert target.call(correlate, x, **options, dtype="int16").tolist() == [9, 2, 9, -2, 9, 0, 0]


@pytest.mark.shared(2)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_a_sigma_of_zero_leaves_its_axis_alone(target, dtype):
    x = samples.values((5, 37), dtype, style="holes")
    assert_equal(target.call(gaussian, x, sigma=0, order=1, dtype=dtype), x)
    assert_equal(target.call(gaussian, x, sigma=0, stride=2, dtype=dtype), x[::2, ::2])


def test_a_constant_or_nothing_prevails_where_borders_meet(target):
    x, corner = np.float32([[1, 2], [3, 4]]), [[1, 0, 0], [0, 0, 0], [0, 0, 0]]
    options = {"weights": corner, "normalize": True}
    framed = target.call(correlate, x, **options, border=("wrap", "constant"), cval=9)
    assert framed.tolist() == [[9, 3], [9, 1]]
    cut = target.call(correlate, x, **options, border=(None, "constant"), cval=9)
    assert_equal(cut, np.float32([[NAN, NAN], [9, 1]]))


@pytest.mark.shared(4)
@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_flat_integers_stay_flat(target, dtype, name):
    (function, options), info = MEANS[name], np.iinfo(dtype)
    levels = np.array([info.min, info.min + 1, 77, info.max - 1, info.max], dtype)
    x = np.tile(levels[:, None, None], (1, 6, 41))
    result = target.call(function, x, **options, dtype=dtype)
    assert_equal(result, x[:, : result.shape[1], : result.shape[2]])


@pytest.mark.shared(4)
@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("dtype", samples.FLOATS)
def test_means_of_flat_floats_are_accurate_at_any_level(target, dtype, name):
    function, options = MEANS[name]
    # Where long doubles are doubles, the reference's own sums need room.
    highest = min(np.finfo(dtype).max * 0.99, np.finfo(np.longdouble).max / 1000)
    levels = np.array([0.1, 1 / 3, -1000.1, highest], dtype)
    check_call(target, function, np.tile(levels[:, None, None], (1, 6, 41)), **options)


@pytest.mark.shared(4)
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint16"])
@pytest.mark.parametrize(
    "shape",
    [(1, 3001), (3001, 1), (45, 45), pytest.param((1, 65537), marks=pytest.mark.slow)],
    ids=str,
)
def test_the_error_does_not_grow_with_the_weights(backend_target, shape, dtype):
    weights = np.ones(shape)
    weights[0, 0] = 2  # So a square is no outer product.
    x = samples.values((3, 37), dtype, style="close")
    check_call(backend_target, correlate, x, weights=weights, normalize=True, dtype=dtype)


@pytest.mark.shared(4)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("weights", "level"),
    [
        ([[1e-50, 3e-50], [2e-50, -1e-50]], 1e30),
        ([[1e50, 3e50], [2e50, -1e50]], 1e-30),
        (np.outer([1e30, 1], [1e-30, 1e-60]), 1),
        (np.outer([1e20, 1e20], [1e-22, 1e-22]), 1e35),
    ],
    ids=["tiny", "huge", "wide", "balanced"],
)
def test_weights_may_lie_beyond_float32(backend_target, weights, level, dtype):
    x = (samples.values((5, 37), "float64") * level).astype(dtype)
    x[::2, ::3] = 0
    check_call(backend_target, correlate, x, weights=weights)


@pytest.mark.shared(4)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("weights", [[[3000.3, -3000.1]], [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]])
@pytest.mark.parametrize("style", ["close", "ties"])
def test_integers_are_rounded_and_saturated(backend_target, weights, style, dtype):
    x = samples.values((9, 70), dtype, style=style)
    check_call(backend_target, correlate, x, weights=weights, dtype=dtype)


def test_a_mean_never_looks_like_a_hole(target):
    x = np.int16([-3, 3, 0, 0, -3, 2])
    options = {"weights": [0, 1, 1], "normalize": True, "stride": 2, "nodata": 0, "dtype": "int16"}
    assert target.call(correlate, x, **options).tolist() == [1, 0, -1]


@pytest.mark.shared(2)
@pytest.mark.parametrize("border", ["replicate", "mirror", "reflect", "wrap", None])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3)])
def test_weights_may_be_far_longer_than_the_image(target, shape, border):
    check_call(target, gaussian, samples.values(shape, "float32"), sigma=3, border=border)


@pytest.mark.shared(2)
@pytest.mark.writes_out
@pytest.mark.parametrize("name", ["gaussian", "disk"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("nodata", [None, 1])
def test_a_filter_may_run_in_place(target, name, dtype, nodata):
    (function, options), x = MEANS[name], samples.values((40, 101), dtype, style="ties")
    expected = target.call(function, x, **options, nodata=nodata, dtype=dtype)
    array = target.to_array(x)
    assert target.apply(function, array, **options, nodata=nodata, out=array) is array
    assert_equal(target.to_numpy(array), expected)


@pytest.mark.shared(2)
@pytest.mark.parametrize(
    ("shape", "expected"), [((0, 7, 9), (0, 4, 5)), ((2, 0, 9), (2, 0, 5)), ((2, 7, 0), (2, 4, 0))]
)
def test_empty_arrays_give_empty_results(target, shape, expected):
    options = {"sigma": 1, "stride": 2, "border": (None, "wrap"), "nodata": 0}
    result = target.call(gaussian, np.zeros(shape, np.uint8), **options)
    assert_equal(result, np.zeros(expected, np.float32))
