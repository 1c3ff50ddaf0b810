"""Agreement with the overviews that GDAL builds in a GeoTIFF."""

import numpy as np
import pytest
from compare import assert_equal
from targets.libraries import need

from acl_ops import pool2d

rasterio, rioxarray = need("rasterio"), need("rioxarray")
#: GDAL stretches its windows where the factor does not divide a side.
SHAPE = (2, 60, 84)
GRID = rasterio.Affine(30, 0, 500_000, 0, -30, 4_100_000)
factors = pytest.mark.parametrize("factor", [2, 3, 4])


def with_holes(cells, nodata):
    cells[np.random.default_rng(1).random(SHAPE) < 0.3] = nodata
    cells[:, 10:30, 20:50] = nodata
    return cells


def gdals_overview(path, cells, nodata, factor, resampling):
    """One level a file, since GDAL would make a second level from the first."""
    layout = dict(zip(("count", "height", "width"), SHAPE, strict=True), dtype=cells.dtype)
    with rasterio.open(
        path, "w", crs="EPSG:32610", transform=GRID, nodata=nodata, **layout
    ) as file:
        file.write(cells)
        file.build_overviews([factor], rasterio.enums.Resampling[resampling])
    with rasterio.open(path, overview_level=0) as file:
        return file.read(masked=True)


@factors
@pytest.mark.parametrize("nodata", [-9999, np.nan, -3.4028235e38])
def test_averages_of_floats(tmp_path, factor, nodata):
    cells = with_holes(np.random.default_rng(0).normal(800, 50, SHAPE).astype("float32"), nodata)
    theirs = gdals_overview(tmp_path / "a.tif", cells, np.float32(nodata), factor, "average")
    assert 0 < theirs.count() < theirs.size
    ours = pool2d(cells, factor, mode="avg", nodata=nodata)
    np.testing.assert_allclose(ours, theirs.data, rtol=1e-6, strict=True)


@factors
@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 255), ("uint16", 0), ("int16", -9999)])
def test_averages_of_integers_but_for_ties(tmp_path, factor, dtype, nodata):
    cells = with_holes(np.random.default_rng(0).integers(1, 250, SHAPE, dtype), nodata)
    theirs = gdals_overview(tmp_path / "a.tif", cells, nodata, factor, "average")
    ours = pool2d(cells, factor, mode="avg", dtype=dtype, nodata=nodata)
    rounded_down = pool2d(cells, factor, mode="avg", nodata=nodata) % 2 == 0.5
    assert_equal(ours + rounded_down, theirs.data)


@factors
@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 0), ("int16", 999), ("float32", -1)])
def test_modes_but_for_ties(tmp_path, factor, dtype, nodata):
    """GDAL 3.10 writes 0 for an empty window if `nodata` is NaN or a negative integer."""
    classes = np.random.default_rng(0).choice([3, 7, 20, 90], SHAPE, p=[0.1, 0.3, 0.5, 0.1])
    cells = with_holes(classes.astype(dtype), nodata)
    theirs = gdals_overview(tmp_path / "a.tif", cells, nodata, factor, "mode")
    ours = pool2d(cells, factor, mode="majority", nodata=nodata)

    def votes(winners):
        return pool2d(cells == winners.repeat(factor, 1).repeat(factor, 2), factor, mode="sum")

    assert_equal(ours[theirs.mask], theirs.data[theirs.mask])
    assert_equal(votes(ours), votes(theirs.data))
    assert (ours <= theirs).all()


@factors
def test_a_file_read_with_its_mask_or_in_chunks_gives_its_own_overview(tmp_path, factor):
    path = tmp_path / "a.tif"
    cells = with_holes(np.random.default_rng(0).normal(800, 50, SHAPE).astype("float32"), -9999)
    theirs = gdals_overview(path, cells, -9999, factor, "average")
    with rasterio.open(path) as file:
        ours = pool2d(file.read(masked=True), factor, mode="avg")
    assert_equal(ours.mask, theirs.mask)
    np.testing.assert_allclose(ours.filled(), theirs.filled(), rtol=1e-6)

    with (
        rioxarray.open_rasterio(path, chunks={"y": 25, "x": 37}) as base,
        rioxarray.open_rasterio(path, overview_level=0) as theirs,
    ):
        ours = pool2d(base, factor, mode="avg", nodata=base.rio.nodata, axes=("y", "x"))
        need("xarray").testing.assert_allclose(ours, theirs, rtol=1e-6)
        assert ours.rio.transform() == theirs.rio.transform()
        assert (ours.rio.crs, ours.rio.nodata) == (theirs.rio.crs, theirs.rio.nodata)
        assert_equal(ours.x, theirs.x), assert_equal(ours.y, theirs.y)
