"""Each way through the tile programs that take holes, borders, footprints and volumes."""

import numpy as np
import pytest
import samples
from checks import check_kernel

import acl_ops

FILTER = {"stride": 1, "padding": "same"}
DISK = np.hypot(*np.indices((15, 15)) - 7) <= 7


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float64"])
@pytest.mark.parametrize("mode", ["max", "sum", "avg", "count", "std"])
def test_a_window_larger_than_a_tile_is_merged_from_chunks(cpu_target, dtype, mode):
    x = samples.values((3, 200, 331), dtype, style="ties")
    options = {"mode": mode, "nodata": 1, "return_indices": mode == "max"}
    options |= {"dtype": "float64"} if mode == "sum" else {}
    check_kernel("tiles of", cpu_target, "pool3d", x, "global", **options)
    check_kernel("tiles of", cpu_target, "pool1d", x.ravel(), 90_001, padding=5, **options)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@pytest.mark.parametrize(("size", "stride"), [(2, 2), (4, 4), (3, 2), (3, 3)])
def test_sums_that_find_their_holes_as_they_load(cpu_target, dtype, size, stride):
    x = samples.values((2, 24, 157), dtype, style="ties")
    options = {"mode": "avg", "stride": stride, "nodata": 0, "min_count": 2}
    check_kernel("valid", cpu_target, "pool2d", x, size, **options)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16"])
@pytest.mark.parametrize("holes", ["none", "nodata", "mask", "mask and nodata"])
def test_integers_are_sifted_and_added_in_pairs(cpu_target, dtype, holes):
    x = samples.values((4, 6, 158), dtype, style="ties")
    nodata = np.iinfo(dtype).max if "nodata" in holes else None
    mask = (samples.values(x.shape, "uint8", seed=1) < 80) & ("mask" in holes)
    given = np.ma.MaskedArray(x, mask) if "mask" in holes else x
    with acl_ops.profile() as events:
        means = acl_ops.pool3d(given, 2, mode="avg", nodata=nodata)
    assert "valid" in events[0].kernel or "tiled" in cpu_target.name
    blocks = np.ma.MaskedArray(x, mask | (x == nodata)).reshape(2, 2, 3, 2, 79, 2)
    expected = blocks.mean((1, 3, 5)).filled(np.nan)
    np.testing.assert_allclose(np.ma.filled(means, np.nan), expected, rtol=1e-7)


@pytest.mark.parametrize("rows", [1, 6, 7])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_two_rows_share_the_cells_that_both_cover(cpu_target, dtype, rows):
    # Columns with a top, a middle and a bottom, with no middle, and with lone cells.
    footprint = np.array([[1, 0, 0, 1, 0], [1, 1, 0, 0, 0], [1, 1, 0, 1, 1]], bool)
    x = samples.values((rows, 301), dtype, style="holes")
    check_kernel("taps", cpu_target, "dilate", x, footprint, border="reflect")


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("border", [None, "wrap", "reflect"])
def test_long_stripes_are_doubled_in_every_tile(cpu_target, dtype, border):
    x = samples.values((130, 700), dtype)
    check_kernel("taps", cpu_target, "erode", x, DISK, border=border)


@pytest.mark.parametrize("mode", ["min", "avg", "count"])
@pytest.mark.parametrize("geometry", [{"stride": 2, "ceil_mode": True}, {"dilation": (2, 1, 1)}])
def test_padding_is_left_to_the_steps_in_the_first_and_last_tiles(cpu_target, mode, geometry):
    x = samples.values((70, 45, 61), "float32", style="ties")
    options = {"mode": mode, "stride": 1, "padding": 1, "nodata": 1} | geometry
    options |= {} if mode == "count" else {"min_count": 27 if mode == "min" else 12}
    check_kernel("tiles of", cpu_target, "pool3d", x, 3, **options)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("mode", ["var", "std"])
@pytest.mark.parametrize("size", [2, (3, 8), 25, 181])
def test_spreads_of_bytes_come_from_running_sums(cpu_target, dtype, mode, size):
    """Nearly equal cells are where sums of squares cancel, and 181x181 of them fill an int32."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    shape = (183, 201) if size == 181 else (40, 131)
    noise = samples.values(shape, dtype)
    border = {"stride": 1} if size == 181 else FILTER | {"border": "reflect"}
    for x in noise, np.where(noise > high - 2, high - 1, high), np.where(noise % 2, low, high):
        x = x.astype(dtype)
        check_kernel(f"running {mode}", cpu_target, "pool2d", x, size, mode=mode, **border)
