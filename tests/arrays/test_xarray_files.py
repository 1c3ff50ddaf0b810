"""Rasters from file to file: an operator's result reads back as the operator of decoded cells."""

import pickle
from functools import partial

import numpy as np
import pytest
from targets.libraries import need

import acl_ops
from acl_ops import pool2d

xr, dask, rasterio, rioxarray, _ = map(need, ("xarray", "dask", "rasterio", "rioxarray", "netCDF4"))
Affine = rasterio.Affine
GRID = Affine(30, 0, 500_000, 0, -30, 4_100_000)
MODES = ["max", "min", "sum", "avg", "rms", "count", "var", "std", "median", "majority"]
#: Each operator with its arguments and options.
OPERATIONS = {mode: (pool2d, (2,), {"mode": mode}) for mode in MODES} | {
    "dilate": (acl_ops.dilate3x3, (), {}),
    "opening": (acl_ops.opening, (2,), {}),
    "sobel": (acl_ops.sobel3x3, (), {}),
    "floor": (acl_ops.floor, (), {}),
}
#: The dtype, nodata and scale of each file.
RASTERS = {
    "int16": ("int16", -9999, 1),
    "packed": ("uint16", 0, 0.1),
    "float32": ("float32", -9999, 1),
    "nan": ("float64", np.nan, 1),
}
# affine 3 prefers `@`, which earlier releases lack.
pytestmark = pytest.mark.filterwarnings("ignore:Use `@`:PendingDeprecationWarning")
operations = pytest.mark.parametrize("name", OPERATIONS)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def write_raster(path, dtype, nodata, scale):
    """Return the decoded cells, which are NaN in lone holes and in one that no operator fills."""
    rng = np.random.default_rng(0)
    cells = rng.uniform(100, 3000, (12, 16)).astype(dtype)
    is_hole = rng.random(cells.shape) < 0.05
    is_hole[2:8, 4:10] = True
    layout = {"count": 1, "height": 12, "width": 16, "dtype": dtype, "nodata": nodata}
    with rasterio.open(path, "w", crs="EPSG:32610", transform=GRID, **layout) as file:
        file.write(np.where(is_hole, cells.dtype.type(nodata), cells), 1)
        file.scales = [scale]
    return np.where(is_hole, np.nan, cells.astype(float) * scale)


def first(result):
    return result[0] if isinstance(result, tuple) else result


def run(name, x, **more):
    function, arguments, options = OPERATIONS[name]
    return first(function(x, *arguments, **options, **more))


def expected_of(name, decoded):
    return run(name, decoded, **{} if name == "floor" else {"nodata": np.nan})


def assert_reads_back(result, expected, folder):
    """From a GeoTIFF by rasterio, and from netCDF by xarray."""
    grid = GRID * Affine.scale(16 // expected.shape[1])
    result.rio.to_raster(folder / "result.tif")
    with rasterio.open(folder / "result.tif") as file:
        assert (file.crs, file.transform) == ("EPSG:32610", grid)
        cells = file.read(1, masked=True).astype(float) * file.scales[0] + file.offsets[0]
    np.testing.assert_array_equal(np.ma.getmaskarray(cells), np.isnan(expected))
    np.testing.assert_allclose(cells.filled(np.nan), expected, rtol=1e-5, atol=1e-3)

    result.rename("cells").to_netcdf(folder / "result.nc", engine="netcdf4")
    with xr.open_dataset(folder / "result.nc", decode_coords="all", engine="netcdf4") as file:
        assert (file.cells.rio.crs, file.cells.rio.transform()) == ("EPSG:32610", grid)
        np.testing.assert_allclose(file.cells.squeeze(), expected, rtol=1e-5, atol=1e-3)
        assert (file.x[-1], file.y[-1]) == grid * (file.x.size - 0.5, file.y.size - 0.5)


@operations
@pytest.mark.parametrize("raster", RASTERS)
@pytest.mark.parametrize("chunks", [None, 7], ids=["eager", "chunked"])
def test_a_geotiff_needs_no_option(tmp_path, name, raster, chunks):
    decoded = write_raster(tmp_path / "a.tif", *RASTERS[raster])
    with rioxarray.open_rasterio(tmp_path / "a.tif", chunks=chunks) as x:
        if (name, raster) == ("floor", "packed"):
            with pytest.raises(ValueError, match=r"floor .* scale_factor=0\.1; decode it first"):
                run(name, x)
            return
        result, expected = run(name, x), expected_of(name, decoded)
        if name == "median" and x.dtype.kind != "f":  # It is rounded to a stored integer.
            expected = expected_of(name, np.rint(decoded / x.scale_factor))
            expected = np.rint(expected) * x.scale_factor
        assert bool(result.chunks) == bool(chunks)
        assert np.isnan(expected).any() or name == "count"
        assert_reads_back(result, expected, tmp_path)


@operations
def test_a_decoded_geotiff_declares_its_nan(tmp_path, name):
    write_raster(tmp_path / "a.tif", "int16", -9999, 0.1)
    with rioxarray.open_rasterio(tmp_path / "a.tif", mask_and_scale=True) as x:
        assert_reads_back(run(name, x), run(name, x.values[0]), tmp_path)


@pytest.mark.parametrize("mode", ["max", "sum", "avg", "std"])
@pytest.mark.parametrize("opening", ["masked", "stale attribute", "no attribute"])
def test_a_given_nodata_is_declared(tmp_path, mode, opening):
    decoded = write_raster(tmp_path / "a.tif", *RASTERS["int16"])
    with rioxarray.open_rasterio(tmp_path / "a.tif", masked=opening == "masked") as x:
        x.attrs = {"_FillValue": 7, "missing_value": 7} if opening == "stale attribute" else {}
        assert_reads_back(run(mode, x, nodata=-9999), expected_of(mode, decoded), tmp_path)


@pytest.mark.parametrize("name", ["max", "avg", "count", "var", "std", "dilate", "sobel"])
@pytest.mark.parametrize("chunks", [None, 7], ids=["eager", "chunked"])
def test_undecoded_netcdf_with_an_offset(tmp_path, name, chunks):
    decoded = write_raster(tmp_path / "a.tif", "int16", -9999, 0.5) + 273
    with rioxarray.open_rasterio(tmp_path / "a.tif") as x:
        x.assign_attrs(add_offset=273.0).rename("cells").to_netcdf(tmp_path / "a.nc")
    options = {"mask_and_scale": False, "decode_coords": "all", "chunks": chunks}
    with xr.open_dataarray(tmp_path / "a.nc", **options) as x:
        assert_reads_back(run(name, x), expected_of(name, decoded), tmp_path)


@operations
def test_plans_and_fused_calls_follow_each_arrays_own_attributes(tmp_path, name):
    function, arguments, options = OPERATIONS[name]
    write_raster(tmp_path / "a.tif", *RASTERS["int16"])
    with rioxarray.open_rasterio(tmp_path / "a.tif") as file:
        x = file.load()
    others = [x.assign_attrs(_FillValue=x.values[0, 0, 0]), x.copy(), x.chunk(7), x]
    others[1].attrs = {}
    if name != "floor":
        others.append(x.assign_attrs(scale_factor=0.25))
    planned = pickle.loads(pickle.dumps(acl_ops.plan(function, x, *arguments, **options)))
    of_spec = acl_ops.plan(function, acl_ops.Spec(x.shape, x.dtype), *arguments, **options)
    fused = acl_ops.fuse(partial(run, name))
    for each in others:
        direct = run(name, each)
        nodata = {} if name == "floor" else {"nodata": each.attrs.get("_FillValue")}
        np.testing.assert_allclose(direct, run(name, each.values, **nodata), rtol=1e-6)
        for result in first(planned(each)), first(of_spec(each)), fused(each):
            xr.testing.assert_allclose(result, direct)
            np.testing.assert_equal(result.attrs, direct.attrs)
            assert (result.dtype, result.rio.transform()) == (direct.dtype, direct.rio.transform())
    np.testing.assert_array_equal(first(planned(x.values)), run(name, x.values))


@pytest.mark.parametrize("wrap", [lambda f: f, acl_ops.fuse], ids=["unfused", "fused"])
@pytest.mark.parametrize("chunks", [None, 7], ids=["eager", "chunked"])
def test_holes_and_scale_pass_through_a_chain(tmp_path, wrap, chunks):
    def steepness(x, **holes):
        gradient = acl_ops.sobel3x3(acl_ops.erode3x3(x, **holes), **holes)
        return pool2d(acl_ops.magnitude(*gradient), 2, mode="avg", **holes)

    decoded = write_raster(tmp_path / "a.tif", *RASTERS["packed"])
    with rioxarray.open_rasterio(tmp_path / "a.tif", chunks=chunks) as x:
        assert_reads_back(wrap(steepness)(x), steepness(decoded, nodata=np.nan), tmp_path)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_control_points_move_with_the_cells(tmp_path):
    corners = [(row, column) for row in (0, 8) for column in (0, 8)]
    points = [rasterio.control.GroundControlPoint(r, c, 10 + c, 50 - r) for r, c in corners]
    layout = {"count": 1, "height": 8, "width": 8, "dtype": "uint8", "crs": "EPSG:4326"}
    with rasterio.open(tmp_path / "a.tif", "w", gcps=points, **layout) as file:
        file.write(np.ones((1, 8, 8), np.uint8))
    with rioxarray.open_rasterio(tmp_path / "a.tif") as x:
        pool2d(x, (2, 4), mode="std").rio.to_raster(tmp_path / "b.tif")
        cropped = acl_ops.dilate3x3(x, border="valid")
    with rasterio.open(tmp_path / "b.tif") as file:
        (found, crs), expected = file.gcps, [(r / 2, c / 4, 10 + c, 50 - r) for r, c in corners]
        assert [(p.row, p.col, p.x, p.y) for p in found] == expected and crs == "EPSG:4326"
    assert [(p.row + 1, p.col + 1) for p in cropped.rio.get_gcps()] == corners


@pytest.mark.parametrize("wrap", [lambda f: f, acl_ops.fuse], ids=["unfused", "fused"])
def test_dimensions_named_by_set_spatial_dims(tmp_path, wrap):
    x = xr.DataArray(np.ones((8, 8), np.float32), dims=("row", "column"))
    x = x.rio.write_crs("EPSG:32610").rio.write_transform(GRID)
    # Without their names, only a change that both dimensions share can be followed.
    assert pool2d(x, 2).rio.transform() == GRID * Affine.scale(2)
    assert "GeoTransform" not in pool2d(x, (2, 4)).spatial_ref.attrs
    x.rio.set_spatial_dims("column", "row")
    wrap(lambda x: pool2d(acl_ops.magnitude(x, x), (2, 4)))(x).rio.to_raster(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.crs, file.transform) == ("EPSG:32610", GRID * Affine.scale(4, 2))


@pytest.mark.parametrize("name", ["std", "count", "sobel"])
@pytest.mark.parametrize("key", ["crs", "grid_mapping"])
def test_a_projection_in_the_attributes_is_kept(name, key):
    x = xr.DataArray(np.ones((4, 4)), dims=("y", "x"), attrs={"crs": "EPSG:32610"})
    if key == "grid_mapping":
        x = x.rio.write_crs("EPSG:32610", grid_mapping_name="utm")
        x.attrs, x.encoding = {"grid_mapping": "utm"}, {}
    result = run(name, x)
    assert result.rio.crs == acl_ops.phase(result, result).rio.crs == "EPSG:32610"


@pytest.mark.parametrize("form", [lambda a: a, tuple, lambda a: [*a][:6], np.array])
def test_a_transform_in_the_attributes_keeps_its_form(form):
    tilted = GRID * Affine.rotation(30)
    x = xr.DataArray(np.ones((8, 8)), dims=("y", "x"), attrs={"transform": form(tilted)})
    result = pool2d(x, 4, stride=(2, 3), mode="std")
    assert type(result.transform) is type(x.transform)
    expected = tilted * Affine.translation(0.5, 1) * Affine.scale(3, 2)
    assert result.rio.transform().almost_equals(expected, 1e-6)
