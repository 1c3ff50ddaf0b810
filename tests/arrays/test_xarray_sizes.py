"""Sizes as a dict from dimension to number, and borders that follow its keys."""

import pickle

import numpy as np
import pytest
import samples
from calls import FILTER
from targets.libraries import need

from acl_ops import adaptive_pool, focal, fuse, gaussian, plan, pool1d, pool2d, pool3d, resize
from acl_ops._runtime import calls

xr = need("xarray")
CELLS = samples.values((4, 6, 12), "float32")
SCENE = xr.DataArray(CELLS, {"lat": np.arange(6.0), "lon": np.arange(12.0)}, ("time", "lat", "lon"))


@pytest.mark.parametrize(
    ("function", "sizes"),
    [
        (pool1d, {"time": 2}),
        (pool2d, {"lat": 2, "lon": 3}),
        (pool2d, {"lon": 2, "lat": np.int64(3)}),
        (pool3d, {"lon": 4, "time": np.array(2), "lat": 1}),
    ],
)
def test_a_dict_stands_for_sizes_and_axes(function, sizes):
    expected = function(SCENE, [*sizes.values()], axes=[*sizes])
    planned = pickle.loads(pickle.dumps(plan(function, SCENE, kernel_size=sizes)))
    results = function(SCENE, sizes), planned(SCENE), fuse(function)(SCENE, sizes)
    for result in results:
        xr.testing.assert_identical(result, expected)


@pytest.mark.parametrize(
    ("function", "name"), [(gaussian, "sigma"), (resize, "size"), (adaptive_pool, "size")]
)
def test_so_it_does_for_sigma_and_size(function, name):
    x, sizes, options = (
        SCENE.drop_vars(SCENE.coords),
        {"lon": 3, "time": 2},
        {"backend": "array_api"},
    )
    expected = function(x, (3, 2), axes=(2, 0), **options)
    xr.testing.assert_identical(function(x, sizes, **options), expected)
    xr.testing.assert_identical(plan(function, x, **{name: sizes}, **options)(x), expected)


def test_and_for_a_window_whose_anchors_follow_its_keys():
    sizes, options = {"lon": 4, "time": 2}, {"mode": "quantile", "q": 0.8, "anchor": (-1, 0)}
    expected = SCENE.copy(data=focal(CELLS, (4, 2), axes=(2, 0), **options))
    planned = pickle.loads(pickle.dumps(plan(focal, SCENE, sizes, **options)))
    for result in (
        focal(SCENE, sizes, **options),
        planned(SCENE),
        fuse(focal)(SCENE, sizes, **options),
    ):
        xr.testing.assert_identical(result, expected)


def test_other_options_follow_the_order_of_its_keys():
    expected = pool2d(SCENE, (3, 5), **FILTER, border=(None, "wrap"))
    for x in SCENE, SCENE.chunk(lat=2, lon=5):
        result = pool2d(x, {"lon": 5, "lat": 3}, **FILTER, border=("wrap", None))
        xr.testing.assert_identical(result.compute(), expected)


def test_a_known_dict_is_looked_up_and_a_changed_one_is_not(monkeypatch):
    sizes = {"lat": 2, "lon": 2}
    assert pool2d(SCENE, sizes).shape == (4, 3, 6)
    with pytest.raises(TypeError, match=r"kernel_size takes integers, got 2\.0"):
        pool2d(SCENE, {"lat": 2.0, "lon": 2})
    sizes["lon"] = 4
    assert pool2d(SCENE, sizes).shape == (4, 3, 3)
    monkeypatch.delattr(calls, "accept")
    assert pool2d(SCENE, dict(sizes)).shape == (4, 3, 3)


def test_a_plan_keeps_to_the_dimensions_that_it_named():
    with pytest.raises(ValueError, match="as planned"):
        plan(pool1d, SCENE, kernel_size={"lat": 2})(SCENE.rename(lat="y"))


@pytest.mark.parametrize(
    ("sizes", "axes", "message"),
    [
        ({"lat": 2, "x": 2}, None, r"kernel_size=.* one to three of x's dimensions \('time'"),
        ({}, None, "one to three"),
        ({"lat": 2}, None, r"a pair .* got the keys of kernel_size=\{'lat': 2\}"),
        ({"lat": 2, "lon": 2}, ("lat", "lon"), "axes must be None"),
    ],
)
def test_what_is_refused(sizes, axes, message):
    with pytest.raises(ValueError, match=message):
        pool2d(SCENE, sizes, axes=axes)


def test_other_arrays_have_no_names():
    for x in CELLS, np.ma.array(CELLS), need("dask.array").from_array(CELLS):
        with pytest.raises(TypeError, match=r"kernel_size=\{'lat': 2\} .* only an xarray"):
            pool1d(x, {"lat": 2})


def test_a_sum_keeps_an_offset_only_if_every_axis_has_a_border():
    packed = xr.DataArray(np.ones((4, 6), np.int16), dims=("y", "x"), attrs={"add_offset": 2.0})
    options = {"kernel_size": 3, "mode": "sum", **FILTER}
    assert pool2d(packed, **options, border=("mirror", "wrap")).attrs["add_offset"] == 18
    with pytest.raises(ValueError, match="add_offset"):
        pool2d(packed, **options, border=(None, "wrap"))
