"""resize and adaptive_pool against the reference."""

import numpy as np
import pytest
import samples
from checks import check_call, check_masked_call
from compare import assert_equal
from hypothesis import strategies as st

from acl_ops import adaptive_pool, resize

NAN, INF = np.nan, np.inf
METHODS, MODES = ["nearest", "linear", "cubic", "area"], ["avg", "max", "min"]
#: Each way to weigh cells.
MEANS = {
    "linear": (resize, {}),
    "cubic": (resize, {"method": "cubic"}),
    "sharp cubic": (resize, {"method": "cubic", "antialias": False}),
    "corners": (resize, {"antialias": False, "align_corners": True}),
    "area": (resize, {"method": "area"}),
    "avg": (adaptive_pool, {}),
}
WAYS = MEANS | {
    "nearest": (resize, {"method": "nearest"}),
    "max": (adaptive_pool, {"mode": "max"}),
}


def _drawn(data, target, dtype, way):
    if way in METHODS:
        return resize, *data.draw(samples.resizings(target, dtype, way))
    return adaptive_pool, *data.draw(samples.adaptive_poolings(target, dtype, way))


@pytest.mark.shared(20)
@pytest.mark.parametrize("way", METHODS + MODES)
@pytest.mark.parametrize("dtype", samples.REAL)
def test_resampling(target, way, dtype):
    @samples.examples(target)
    def _(data):
        function, x, options = _drawn(data, target, dtype, way)
        try:
            check_call(target, function, x, **options)
        except ValueError as error:
            assert "needs 64-bit floats" in str(error) and not target.has_64_bits


@pytest.mark.shared(10)
@pytest.mark.parametrize("way", METHODS + MODES)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
def test_resampling_of_masked_arrays(cpu_target, way, dtype):
    @samples.examples(cpu_target)
    def _(data):
        function, x, options = _drawn(data, cpu_target, dtype, way)
        mask = samples.mask_for(x, data.draw(st.integers(0, 2**16)))
        check_masked_call(cpu_target, function, x, mask, **options)


@pytest.mark.shared(2)
@pytest.mark.parametrize("name", WAYS)
def test_the_same_size_changes_nothing(target, name):
    (function, options), x = WAYS[name], samples.values((5, 37), "float32")
    x[1, 5], x[3, 20] = NAN, INF
    assert_equal(target.call(function, x, size=x.shape, **options), x)


@pytest.mark.shared(2)
@pytest.mark.parametrize("method", ["linear", "cubic"])
@pytest.mark.parametrize("bad", [NAN, INF])
def test_a_result_on_a_cells_centre_reads_no_other(target, method, bad):
    x = np.full((3, 39), bad, np.float32)
    x[1, 1::3] = np.arange(13)
    result = target.call(resize, x, size=(1, 13), method=method, antialias=False)
    assert_equal(result, x[1:2, 1::3])


def test_missing_cells_are_skipped_but_a_cubic_spreads_them(target):
    x, options = np.float32([4, 4, 4, -1, 8, 8, 8, 8]), {"size": 4, "antialias": False}
    assert target.call(resize, x, **options, nodata=-1).tolist() == [4, 4, 8, 8]
    assert target.call(resize, x, **options, nodata=-1, method="cubic").tolist() == [4, -1, -1, 8]


def test_nearest_finds_its_cells_exactly(target):
    x = np.arange(300_007, dtype=np.int32)
    expected = [(2 * i + 1) * 300_007 // 2018 for i in range(1009)]
    assert target.call(resize, x, size=1009, method="nearest").tolist() == expected


@pytest.mark.shared(6)
@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_flat_integers_stay_flat(target, dtype, name):
    (function, options), info = MEANS[name], np.iinfo(dtype)
    levels = np.array([info.min, info.min + 1, 77, info.max - 1, info.max], dtype)[:, None, None]
    x = np.tile(levels, (1, 6, 401))
    result = target.call(function, x, size=(17, 7), **options, dtype=dtype)
    assert_equal(result, np.tile(levels, (1, 17, 7)))


@pytest.mark.shared(6)
@pytest.mark.parametrize("name", ["linear", "corners", "area", "avg"])
@pytest.mark.parametrize("dtype", samples.FLOATS)
def test_means_of_flat_floats_are_accurate_at_any_level(target, dtype, name):
    function, options = MEANS[name]
    levels = np.array([0.1, 1 / 3, -1000.1, np.finfo(dtype).max * 0.99], dtype)
    x = np.tile(levels[:, None, None], (1, 6, 401))
    check_call(target, function, x, size=(17, 7), **options)


@pytest.mark.shared(8)
@pytest.mark.parametrize("name", WAYS)
@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [((2, 20011), (3, 2)), ((20011, 5), (3, 5)), ((2, 1), (1, 9001)), ((3, 307), (1001, 2))],
    ids=str,
)
def test_extreme_ratios(backend_target, shape, size, dtype, name):
    (function, options), x = WAYS[name], samples.values(shape, dtype, style="close")
    check_call(backend_target, function, x, size=size, **options, dtype=dtype, axes=(0, 1))


@pytest.mark.shared(2)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("nodata", [None, 0])
def test_a_cubics_overshoot_is_saturated_and_is_no_hole(target, dtype, nodata):
    x = np.tile(np.array([1, np.iinfo(dtype).max], dtype).repeat(4), (3, 5))
    check_call(target, resize, x, size=(4, 97), method="cubic", dtype=dtype, nodata=nodata)


@pytest.mark.shared(2)
@pytest.mark.writes_out
@pytest.mark.parametrize("name", WAYS)
def test_out_may_overlap_the_input(target, name):
    (function, options), x = WAYS[name], samples.values((40, 101), "uint8")
    expected = target.call(function, x[:25, :], size=(40, 70), **options, dtype="uint8")
    array = target.to_array(x)
    out = array[:, 31:]
    assert target.apply(function, array[:25, :], size=(40, 70), **options, out=out) is out
    assert_equal(target.to_numpy(out), expected)


@pytest.mark.shared(2)
@pytest.mark.parametrize("name", WAYS)
def test_an_empty_batch_gives_an_empty_result(target, name):
    (function, options), x = WAYS[name], np.zeros((0, 7, 9), np.float32)
    result = target.call(function, x, size=(3, 11), **options, nodata=0)
    assert_equal(result, np.zeros((0, 3, 11), np.float32))


def test_copies_of_bools_hold_only_zeros_and_ones(backend_target):
    x = np.uint8([[7, 0, 3], [0, 255, 1]]).view(bool)
    for size in (2, 3), (5, 3), (2, 70):
        check_call(backend_target, resize, x, size=size, method="nearest")
        check_call(backend_target, adaptive_pool, x, size=size, mode="max")
