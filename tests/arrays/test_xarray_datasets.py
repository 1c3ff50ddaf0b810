"""Window operators on Datasets: each variable as a DataArray, and the labels of the whole."""

import pickle
from functools import partial

import numpy as np
import pytest
import samples
from calls import DISK
from targets.libraries import need

import acl_ops
from acl_ops import focal, plan, pool1d, pool2d

xr, dask = need("xarray"), need("dask")
PLANE, HALVING = ("y", "x"), {"y": 2, "x": 2}
TRANSFORM, HALVED = "100.0 10.0 0.0 500.0 0.0 -10.0", "100.0 20.0 0.0 500.0 0.0 -20.0"
CALLS = {
    "pool1d": {"kernel_size": {"x": 3}, "mode": "median"},
    "pool2d": {"kernel_size": 2, "axes": PLANE, "return_indices": True},
    "focal": {"window": DISK, "mode": "max", "axes": ("x", "y")},
    "dilate3x3": {"axes": PLANE, "border": "valid"},
    "opening": {"footprint": [[1, 0], [1, 1]], "axes": PLANE},
    "sobel3x3": {"axes": PLANE},
    "correlate": {"weights": [1, 2, 1], "axes": "y", "stride": 2},
    "gaussian": {"sigma": {"x": 1, "y": 0.5}},
    "resize": {"size": {"y": 9, "x": 5}},
    "adaptive_pool": {"size": (4, 3), "axes": PLANE},
}


def scene():
    y, x = 495 - 10 * np.arange(6), 105 + 10 * np.arange(8)
    packed = {"_FillValue": 1, "scale_factor": 0.5, "units": "m"}
    variables = {
        "height": (PLANE, samples.values((6, 8), "int16") % 4, packed),
        "station": ("day", ["north", "south"]),
        "rain": (("x", "day", "y"), samples.values((8, 2, 6), "float32"), {"units": "mm"}),
        "cloud": (PLANE, samples.values((6, 8), "uint8") % 4, {"nodata": 2}),
        "gain": ("day", [0.5, 2], {"note": "kept"}),
    }
    coords = {
        "y": y,
        "x": ("x", x, {"units": "m"}),
        "day": [3, 4],
        "slope": (PLANE, np.add.outer(y / 4, x / 8)),
        "flux": (("x", "probe"), np.ones((8, 3))),
        "spatial_ref": ((), 0, {"GeoTransform": TRANSFORM}),
    }
    return xr.Dataset(variables, coords, {"title": "survey"})


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def refuse_to_compute(*_, **__):
    raise AssertionError("computed")


@pytest.mark.parametrize("chunks", [None, 5])
@pytest.mark.parametrize("name", CALLS)
def test_each_variable_is_as_it_would_be_alone_and_the_others_pass_through(name, chunks):
    function, options = getattr(acl_ops, name), CALLS[name]
    x = scene().chunk(chunks) if chunks else scene()
    with dask.config.set(scheduler=refuse_to_compute):
        results = function(x, **options)
        planned = pickle.loads(pickle.dumps(plan(function, x, **options)))(x)
    alone = {name: function(x[name], **options) for name in ("height", "rain", "cloud")}
    assert type(results) is (type(alone["rain"]) if isinstance(results, tuple) else xr.Dataset)
    for number, result in enumerate(as_tuple(results)):
        assert ([*result], result.attrs, {*result.coords}) == ([*x], x.attrs, {*x.coords})
        assert (
            result.flux.shape == (result.x.size, 3) and result.xindexes.keys() == x.xindexes.keys()
        )
        assert bool(result.rain.chunks) == bool(chunks)
        with dask.config.set(scheduler="synchronous"):
            xr.testing.assert_identical(as_tuple(planned)[number], result)
            for name, expected in alone.items():
                xr.testing.assert_identical(result[name], as_tuple(expected)[number])
            for name in "station", "gain":
                xr.testing.assert_identical(result.variables[name], x.variables[name])
    xr.testing.assert_identical(x, scene())


def test_a_result_shares_no_attributes_with_its_input():
    x = scene()
    result = focal(x, {"x": 3}, "max")
    for each in result, *result.variables.values():
        each.attrs["changed"] = True
    xr.testing.assert_identical(x, scene())


def test_a_known_call_reads_each_datasets_own_fill_values_and_variables():
    x = xr.Dataset({"a": ("t", [1, 9], {"_FillValue": 9})})
    assert pool1d(x, {"t": 2}).a == 1
    assert pool1d(x.assign(a=x.a.assign_attrs(_FillValue=0)), {"t": 2}).a == 9
    assert pool1d(x.rename(a="b"), {"t": 2}).b == 1
    assert pool1d(x.assign(b=x.a.assign_attrs(_FillValue=1)), {"t": 2}).b == 9


def test_a_fused_function_takes_a_dataset():
    def spread(x):
        return focal(x, HALVING, "max") - focal(x, HALVING, "min")

    x = scene()[["rain"]]
    xr.testing.assert_identical(acl_ops.fuse(spread)(x), spread(x))


def test_georeferencing_moves_wherever_the_dataset_keeps_it():
    x = scene().reset_coords("spatial_ref")
    x.attrs |= {"transform": (10, 0, 100, 0, -10, 500), "bounds": (100, 440, 180, 500)}
    result = pool2d(x, HALVING)
    assert result.data_vars["spatial_ref"].attrs == {"GeoTransform": HALVED}
    assert result.attrs == {"title": "survey", "transform": (20, 0, 100, 0, -20, 500)}
    daily = pool1d(x.drop_vars("station"), {"day": 2})
    assert (daily.attrs, daily.spatial_ref.attrs) == (x.attrs, x.spatial_ref.attrs)


@pytest.mark.parametrize("sizes", [HALVING, {"row": 2, "column": 2}], ids=str)
def test_of_two_grids_only_that_with_windows_moves(sizes):
    grids = {"fine": PLANE, "coarse": ("row", "column")}
    x = xr.Dataset(
        {f"{name} band": (grids[name], np.ones((4, 4)), {"grid_mapping": name}) for name in grids},
        {name: ((), 0, {"GeoTransform": TRANSFORM}) for name in grids},
    )
    result = pool2d(x, sizes)
    for name, dims in grids.items():
        assert result[name].GeoTransform == (HALVED if dims == (*sizes,) else TRANSFORM)


def test_the_spatial_dimensions_given_to_rioxarray_count():
    need("rioxarray")
    x = scene().rename(y="north", x="east")
    x.rio.set_spatial_dims("east", "north", inplace=True)
    result = pool2d(x, {"east": 4, "north": 2})
    assert result.spatial_ref.GeoTransform == "100.0 40.0 0.0 500.0 0.0 -20.0"
    assert (result.rio.x_dim, result.rio.y_dim) == ("east", "north")


@pytest.mark.parametrize("place", ["attrs", "encoding"])
def test_cell_bounds_are_dropped_with_their_grid(place):
    edges = np.arange(6.0)[:, None] + [-0.5, 0.5]
    x = xr.Dataset({"a": ("t", np.ones(6))}, {"t": np.arange(6), "edges": (("t", "side"), edges)})
    getattr(x.variables["t"], place)["bounds"] = "edges"
    for size in 2, 3:
        result = pool1d(x, {"t": size})
        assert {*result.coords} == {"t"} and not result.t.attrs and not result.t.encoding
    xr.testing.assert_identical(focal(x, {"t": 3}, "max"), x)


@pytest.mark.parametrize("decodes", [False, True])
def test_a_file_keeps_its_holes_packing_and_grid(tmp_path, decodes):
    need("netCDF4"), need("rioxarray")
    scene()[["height", "rain", "gain"]].rio.write_crs(32610).to_netcdf(tmp_path / "a.nc")
    options = {"mask_and_scale": decodes, "decode_coords": "all" if decodes else True}
    with xr.open_dataset(tmp_path / "a.nc", **options) as x:
        pool2d(x, HALVING, mode="mean", nan_policy="omit").to_netcdf(tmp_path / "b.nc")
    x, result = (xr.load_dataset(tmp_path / name, decode_coords="all") for name in ("a.nc", "b.nc"))
    xr.testing.assert_allclose(result, x.coarsen(HALVING).mean(), atol=1e-5)
    assert (result.rio.crs, result.spatial_ref.GeoTransform) == ("EPSG:32610", HALVED)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"window": 3}, ValueError, r"axes must name .*'y', 'x'.*axes=None"),
        ({"window": 3, "axes": ("y", 1)}, TypeError, r"axes must name .*\('y', 1\)"),
        ({"window": 3, "axes": "z"}, ValueError, "axes .* dimensions .* got 'z'"),
        ({"window": {"z": 3}}, ValueError, "window={'z': 3} must name"),
        ({"window": {"probe": 3}}, ValueError, "no data variable .*'probe'"),
        ({"window": {"x": 3, "day": 2}}, ValueError, "'height' lacks 'day'.*drop_vars"),
        ({"window": {"day": 2}}, ValueError, "numeric.*'station' has dtype <U5"),
        ({"nodata": -1}, ValueError, "nodata.*uint8.*variable 'cloud'"),
        ({"mode": "sum", "dtype": "uint8"}, TypeError, "uint8.*variable 'height'"),
        ({"out": scene()}, TypeError, "out cannot .*Dataset.*assign"),
    ],
)
def test_an_error_names_the_argument_and_the_variable(options, error, words):
    for function in focal, partial(plan, focal):
        with pytest.raises(error, match=words):
            function(scene(), **{"window": HALVING, "mode": "max"} | options)


def test_a_plan_keeps_a_dtype_that_was_given_and_is_not_for_a_data_array():
    x = scene()
    result = plan(focal, x, np.array([1, 0, 1]), "sum", axes="x", dtype=np.float64)(x)
    xr.testing.assert_identical(result, focal(x, np.array([1, 0, 1]), "sum", axes="x", dtype="f8"))
    for planned, given in (x, x.height), (x.height, x):
        with pytest.raises(TypeError, match="as planned"):
            plan(pool2d, planned, HALVING)(given)
