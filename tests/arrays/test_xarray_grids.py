"""Coordinates at the ends of an axis and of a dtype, and attributes that give the cell size."""

import datetime
import json

import numpy as np
import pytest
from compare import assert_equal
from targets.libraries import need

from acl_ops import pool1d, pool2d

xr, da = need("xarray"), need("dask.array")


@pytest.fixture(params=["index", "eager", "chunked"])
def centres(request):
    """Pools an array along a coordinate of this kind, and gives the result's coordinate."""

    def pooled(values, size=2, name="c", attrs=None, others=None, **options):
        dim, values = name if request.param == "index" else "t", np.asarray(values)
        data = da.from_array(values, 2 + len(values) // 3) if request.param == "chunked" else values
        x = xr.DataArray(np.zeros(len(values)), {name: (dim, data, attrs)} | (others or {}), dim)
        found = pool1d(x, size, **options)[name]
        assert bool(found.chunks) == (request.param == "chunked")
        return found.compute(scheduler="synchronous").values

    return pooled


@pytest.mark.parametrize(
    ("dtype", "ends", "expected"),
    [
        ("M8[ns]", ["1700", "2100"], "1900-01-01T12"),
        ("M8[ns]", ["2100", "1700"], "1900-01-01T12"),
        ("M8[us]", ["2500-01-01", "2500-01-03"], "2500-01-02"),
        ("M8[us]", ["2500-01-01", "2500-01-01T00:00:00.000001"], "2500-01-01"),
        ("M8[s]", ["2500-01-01", "2500-01-01T00:00:01"], "2500-01-01T00:00:00.5"),
        ("M8[s]", ["NaT", "2000"], "NaT"),
        ("m8[ns]", [-(2**63) + 2, 2**63 - 2], 0),
    ],
)
def test_the_centre_of_two_times_never_overflows(centres, dtype, ends, expected):
    (found,) = centres(np.array(ends, dtype))
    np.testing.assert_equal(
        found.astype(f"{dtype[:2]}[us]"), np.array(expected, f"{dtype[:2]}[us]")
    )


def test_times_are_extrapolated_only_within_their_dtype(centres):
    for years, last in (["1700", "1900", "2100"], "2200-01-01"), (["1850", "2050", "2250"], "2250"):
        found = centres(np.array(years, "M8[ns]"), ceil_mode=True)[-1]
        assert abs(found - np.datetime64(last, "ns")) <= np.timedelta64(1, "D")


@pytest.mark.parametrize(
    ("name", "attrs"),
    [("c", {"units": "degrees_east"}), ("c", {"standard_name": "longitude"}), ("lon", {})],
)
def test_longitudes_take_the_shorter_way(centres, name, attrs):
    pairs = [[179, -179], [179.5, -178.5], [-179.5, 178.5], [359.5, 1.5], [-1, 1], [200, 202]]
    found = centres(np.ravel(pairs), name=name, attrs=attrs)
    assert found.tolist() == [-180, -179.5, 179.5, 0.5, 0, 201]
    assert centres([178, -180, -178], name=name, attrs=attrs, ceil_mode=True).tolist() == [
        179,
        -177,
    ]
    assert centres([179, -179], name="lon", attrs={"units": "m"}) == 0


@pytest.mark.parametrize(
    ("values", "last"),
    [
        ([1000, 850, 500, 200, 10], 10),
        (np.uint8([40, 30, 20, 10, 0]), -5),
        (np.round(np.arange(5) / 12, 4), 0.37495),
        (np.float32(1e6) + np.float32([0, 0.3, 0.6, 0.9, 1.2]), 1000001.34375),
    ],
)
def test_only_a_regular_axis_is_extrapolated(centres, values, last):
    assert centres(values, ceil_mode=True)[-1] == pytest.approx(last, rel=1e-12)
    assert centres(values[::-1], padding=1)[0] == pytest.approx(last, rel=1e-12)


def test_dates_of_other_classes_are_extrapolated_only_if_regular():
    start = need("cftime").DatetimeNoLeap(2000, 1, 1)
    for days, last in ([0, 2, 4], 5), ([0, 3, 4], 4):
        dates = [start + datetime.timedelta(day) for day in days]
        result = pool1d(xr.DataArray(np.zeros(3), {"t": dates}), 2, ceil_mode=True)
        assert result.t.values[-1] == start + datetime.timedelta(last)


@pytest.mark.parametrize(("name", "attrs"), [("c", {"units": "degree_N"}), ("latitude", {})])
def test_latitudes_stop_at_the_pole_unless_a_transform_keeps_them_regular(centres, name, attrs):
    options = {"size": 4, "name": name, "attrs": attrs, "ceil_mode": True}
    latitudes = np.linspace(90, -90, 721)
    assert centres(latitudes, **options)[-2:].tolist() == [-89.375, -90]
    assert centres(latitudes / 2, **options)[-1] == -45.1875
    mapping = {"spatial_ref": ((), 0, {"GeoTransform": "0 0.25 0 90.125 0 -0.25"})}
    assert centres(latitudes, others=mapping, **options)[-1] == -90.375


def test_a_coordinates_own_fill_value_is_no_position():
    x = xr.DataArray(np.zeros(4), {"c": ("t", [1, 3, 5, -999], {"_FillValue": -999})}, "t")
    assert_equal(pool1d(x, 2).c.values, [2, np.nan])


def raster(**attrs):
    coords = {
        "y": ("y", -10.0 * np.arange(8), {"resolution": -10, "bounds": "y_bounds"}),
        "x": ("x", 10.0 * np.arange(8), {"resolution": 10, "actual_range": (0, 70)}),
    }
    return xr.DataArray(np.ones((2, 8, 8)), coords, ("time", "y", "x"), attrs=attrs)


@pytest.mark.parametrize("mode", ["avg", "std"])
def test_cell_sizes_are_scaled_or_dropped(mode):
    attrs = {"res": (10, 10), "resolution": 10, "cellsize": "10 m", "bounds": (0, 0, 80, 80)}
    x = raster(**attrs)
    assert pool2d(x, 2, mode=mode).attrs == {"res": (20, 20), "resolution": 20}
    result = pool2d(x, (2, 4), mode=mode)
    assert result.attrs == {"res": (40, 20), "resolution": (40, 20)}
    assert (result.y.attrs, result.x.attrs) == ({"resolution": -20}, {"resolution": 40})
    assert pool1d(x, 3, mode=mode).x.attrs == {"resolution": 30}
    assert pool1d(x, 3, mode=mode).y.attrs == x.y.attrs
    assert pool1d(x, 2, axes="time").attrs == pool2d(x, 3, stride=1, padding=1).attrs == attrs
    assert x.identical(raster(**attrs))


def test_rational_polynomials_count_from_the_first_cells_centre():
    model = {"line_off": 3.5, "line_scale": 4, "samp_off": 1.5, "samp_scale": 8, "lat_off": 50}
    x = raster().assign_coords(spatial_ref=((), 0, {"rpcs": json.dumps(model)}))
    moved = {"line_off": 1.5, "line_scale": 2, "samp_off": 0, "samp_scale": 2, "lat_off": 50}
    assert json.loads(pool2d(x, (2, 4)).spatial_ref.rpcs) == moved
