"""Labels, georeferencing and packing through the weighted filters and resampling."""

from functools import partial

import numpy as np
import pytest
import samples
from compare import assert_equal
from targets.libraries import need

from acl_ops import adaptive_pool, correlate, gaussian, resize

xr, da, rasterio = need("xarray"), need("dask.array"), need("rasterio")
need("rioxarray")
GRID = rasterio.Affine(30, 0, 500_000, 0, -20, 4_100_000)
CORNERS = {"antialias": False, "align_corners": True}


def raster(shape=(12, 15)):
    rows, columns = (np.arange(length) + 0.5 for length in shape)
    coords = {"y": GRID.f + GRID.e * rows, "x": GRID.c + GRID.a * columns}
    x = xr.DataArray(samples.values(shape, "float32"), coords, ("y", "x"), attrs={"res": (30, 20)})
    return x.rio.write_crs("EPSG:32610").rio.write_transform(GRID)


def stored_transform(x):
    return rasterio.Affine.from_gdal(*map(float, x.spatial_ref.GeoTransform.split()))


def assert_transform_gives_the_coordinates(x):
    grid = stored_transform(x)
    np.testing.assert_allclose(x.x, grid.c + grid.a * (np.arange(x.x.size) + 0.5), rtol=1e-14)
    np.testing.assert_allclose(x.y, grid.f + grid.e * (np.arange(x.y.size) + 0.5), rtol=1e-14)
    assert x.rio.crs == "EPSG:32610"


@pytest.mark.parametrize("function", [resize, partial(resize, method="nearest"), adaptive_pool])
@pytest.mark.parametrize("size", [(5, 7), (4, 5), (31, 15), (36, 60), (1, 1), (1, 4)], ids=str)
def test_the_new_grid_covers_the_same_ground(function, size):
    x = raster()
    result = function(x, size)
    assert_equal(result, function(x.values, size))
    assert_transform_gives_the_coordinates(result)
    np.testing.assert_allclose(result.rio.bounds(), x.rio.bounds(), rtol=1e-14)
    np.testing.assert_allclose(result.res, (30 * 15 / size[1], 20 * 12 / size[0]), rtol=1e-14)


@pytest.mark.parametrize("size", [(5, 8), (23, 40)], ids=str)
def test_aligned_corners_keep_their_coordinates(size):
    x = raster()
    result = resize(x, size, **CORNERS)
    assert_transform_gives_the_coordinates(result)
    xr.testing.assert_equal(result[:: size[0] - 1, :: size[1] - 1], x[::11, ::14])


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, np.s_[:, :]),
        ({"stride": (2, 3)}, np.s_[::2, ::3]),
        ({"border": "valid"}, np.s_[2:-2, 2:-2]),
        ({"border": ("valid", "wrap"), "stride": 2}, np.s_[2:-2:2, ::2]),
    ],
    ids=str,
)
def test_a_filter_labels_each_result_as_its_own_cell(options, kept):
    x = raster()
    for result in gaussian(x, 0.5, **options), correlate(x, np.eye(5), **options):
        xr.testing.assert_equal(result.coords.to_dataset(), x[kept].coords.to_dataset())
        assert_transform_gives_the_coordinates(result)


def test_even_weights_that_move_the_grid_label_their_windows_centres():
    x = xr.DataArray(np.arange(6.0), {"t": np.arange(6)}, "t")
    result = correlate(x, [0.5, 0.5], border="valid", stride=2)
    assert result.t.values.tolist() == result.values.tolist() == [0.5, 2.5, 4.5]


@pytest.fixture(params=["index", "eager", "chunked"])
def resized(request):
    """Resizes an array along a coordinate of this kind, and gives the result's coordinate."""

    def coordinate(values, size, attrs=None, **options):
        dim, values = "c" if request.param == "index" else "t", np.asarray(values)
        data = da.from_array(values, 2) if request.param == "chunked" else values
        x = xr.DataArray(np.zeros(len(values)), {"c": (dim, data, attrs)}, dim)
        coords = resize(x, size, **options).coords
        return coords["c"].compute(scheduler="synchronous").values if "c" in coords else None

    return coordinate


def test_integers_and_strings_stay_only_where_every_centre_is_a_cell(resized):
    assert_equal(resized(np.int16([0, 10, 20, 30, 40, 50]), 2), np.int16([10, 40]))
    assert_equal(resized(np.int16([0, 10, 20, 30]), 2), [5.0, 25.0])
    assert resized([*"abcde"], 3, **CORNERS).tolist() == ["a", "c", "e"]
    assert resized([*"abcd"], 2) is None


def test_an_irregular_axis_stays_monotonic_up_to_its_ends(resized):
    assert resized([0, 8, 24], 12).tolist() == [-3, -1, 1, 3, 5, 7, 10, 14, 18, 22, 26, 30]


def test_a_lone_cell_gives_its_label_to_all(resized):
    assert resized([7.0], 3).tolist() == resized([7.0], 3, **CORNERS).tolist() == [7, 7, 7]


def test_longitudes_are_interpolated_across_the_seam(resized):
    found = resized([350.0, 358, 6], 6, {"units": "degrees_east"})
    assert found.tolist() == [348, 352, 356, 0, 4, 8]


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        (
            "M8[ns]",
            ["2020-01-01", "2020-01-02"],
            ["2019-12-31T20", "2020-01-01T12", "2020-01-02T04"],
        ),
        ("M8[ns]", ["1800", "2200"], ["2000-01-01T12"]),
        ("m8[s]", [0, 1], np.array([-250, 250, 750, 1250], "m8[ms]")),
        ("m8[ns]", [2**62, 2**62 + 60], [2**62 - 10, 2**62 + 30, 2**62 + 70]),
    ],
)
def test_times_are_exact(resized, dtype, given, expected):
    expected = np.asarray(expected, getattr(expected, "dtype", dtype))
    np.testing.assert_array_equal(resized(np.array(given, dtype), len(expected)), expected)


def test_coordinates_of_two_dimensions_are_interpolated():
    x = raster()
    x = x.assign_coords(east=x.x + 2 * x.y)
    result = resize(x.chunk(5), (30, 4))
    np.testing.assert_allclose(result.east.transpose("x", "y"), result.x + 2 * result.y, rtol=1e-14)


PACKED = {
    "gaussian": partial(gaussian, sigma=1, border=None),
    "slope": partial(gaussian, sigma=0.4, order=(0, 1)),
    "curvature": partial(gaussian, sigma=0.4, order=2),
    "dense": partial(correlate, weights=[[1, 0], [-2, 5.5]]),
    "outer": partial(correlate, weights=np.outer([1, 2], [3, 4])),
    "cubic": partial(resize, size=(9, 20), method="cubic"),
    "nearest": partial(resize, size=(9, 20), method="nearest"),
    "adaptive": partial(adaptive_pool, size=(5, 4)),
}


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("scale", [0.25, -0.5])
def test_a_packed_result_decodes_to_that_of_the_decoded_input(name, scale):
    def decoded(x):
        return xr.decode_cf(x.to_dataset(name="a")).a

    cells = samples.values((12, 15), "int8").astype(np.int16)
    cells[3, 4] = cells[8:, 9:] = -9999
    attrs = {"_FillValue": -9999, "scale_factor": scale, "add_offset": 273.0, "units": "K"}
    x = xr.DataArray(cells, dims=("y", "x"), attrs=attrs)
    result, expected = decoded(PACKED[name](x)), PACKED[name](decoded(x), nodata=np.nan)
    assert 0 < expected.count() < expected.size or name == "gaussian"
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-2)
    assert result.units == "K"


def test_only_a_mean_keeps_its_inputs_description_and_fill_value():
    attrs = {"_FillValue": -9999.0, "long_name": "height", "units": "m"}
    x = xr.DataArray([1.0, -9999, -9999, -9999, 5], dims="x", attrs=attrs)
    mean = correlate(x, [1, 1, 1], normalize=True)
    assert mean.attrs == attrs and mean.values.tolist() == [1, 1, -9999, 5, 5]
    total = correlate(x, [2])
    np.testing.assert_equal(total.attrs, {"_FillValue": np.nan, "units": "m"})
    assert_equal(total, [2, np.nan, np.nan, np.nan, 10])
