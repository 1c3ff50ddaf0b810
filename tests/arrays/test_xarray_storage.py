"""The fill values and packing in a DataArray's attributes, and those that its results declare."""

import numpy as np
import pytest
from calls import RING
from compare import assert_equal
from targets.libraries import need

import acl_ops
from acl_ops import focal, pool1d, pool2d

xr = need("xarray")
fusing = pytest.mark.parametrize("wrap", [lambda f: f, acl_ops.fuse], ids=["unfused", "fused"])


def series(cells, dtype, **attrs):
    return xr.DataArray(np.array(cells, dtype), dims="t", attrs=attrs)


def decoded(x):
    return xr.decode_cf(x.to_dataset(name="cells")).cells.values


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize(
    "attrs",
    [
        {"_FillValue": -9999},
        {"missing_value": np.array([-9999.0])},
        {"nodata": "-9999"},
        {"nodatavals": (-9999.0,)},
        {"_FillValue": np.nan, "missing_value": -9999},
        {"_FillValue": -9999, "nodata": 4},
    ],
    ids=str,
)
def test_a_fill_value_is_missing_and_each_attribute_then_names_the_results(attrs, dtype):
    x = series([-9999, 4, -9999, -9999], dtype, **attrs)
    for mode in "avg", "max":
        result = pool1d(x, 2, mode=mode)
        assert_equal(decoded(result).astype(float), [4, np.nan])
        for key in attrs:
            np.testing.assert_array_equal(np.ravel(result.attrs[key]), result.values[1:])
    assert x.attrs == attrs


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("bool", 1), ("uint8", -255), ("int16", 1.5), ("int16", np.nan), ("float32", 1e300)],
)
def test_a_fill_value_that_no_cell_can_hold_is_ignored(dtype, fill):
    for value in fill, None, "none":
        x = series([1, 1, 0, 1], dtype, _FillValue=value)
        assert pool1d(x, 2, mode="count").values.tolist() == [2, 2]
        assert not pool1d(x, 2).attrs


def test_a_fill_value_is_compared_as_the_dtype_holds_it():
    assert pool1d(series([1e20, 4], "float32", _FillValue=1e20), 2) == 4
    top = 2**64 - 1
    x = series([top, top - 1], "uint64", _FillValue=np.uint64(top))
    assert pool1d(x, 2).item() == top - 1


@fusing
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_all_of_cfs_fill_values_are_missing(wrap, dtype):
    x = series([-1, 4, -2, -3], dtype, _FillValue=-1, missing_value=[-2, -3])
    for function, expected in [
        (lambda x: pool1d(x, 2, mode="min"), [4, np.nan]),
        (lambda x: acl_ops.dilate(x, [1], iterations=0), [np.nan, 4, np.nan, np.nan]),
        (acl_ops.floor, [np.nan, 4, np.nan, np.nan]),
    ]:
        result = wrap(function)(x)
        assert result.dtype == dtype
        assert_equal(decoded(result).astype(float), expected)


def test_a_given_nodata_overrides_the_attributes():
    result = pool1d(series([7, 0, 0, 0], "uint8", _FillValue=7), 2, nodata=0)
    assert result.values.tolist() == [7, 0] and result.attrs == {"_FillValue": 0}


def test_a_fill_value_lets_integers_have_a_min_count_in_calls_and_in_plans():
    x = series([1, 2, 9, 3], "uint8", _FillValue=9)
    planned = acl_ops.plan(pool1d, x, 2, min_count=2)
    assert planned(x).values.tolist() == pool1d(x, 2, min_count=2).values.tolist() == [2, 9]
    with pytest.raises(ValueError, match="min_count"):
        planned(series(x, "uint8"))


@fusing
@pytest.mark.parametrize("fill", [-9999, -999.9, 0, np.nan])
def test_pointwise_operators_keep_holes_and_make_none(wrap, fill):
    x = series([fill, 0.5, -3], "float32", _FillValue=np.float32(fill))
    assert_equal(decoded(wrap(acl_ops.floor)(x)), np.float32([np.nan, 0, -3]))
    for arguments in (x, 0), (series([0, 0, 0], "float32"), x):
        length, angle = wrap(acl_ops.magnitude_phase)(*arguments)
        assert_equal(decoded(length), np.float32([np.nan, 0.5, 3]))
        assert np.isnan(decoded(angle)).tolist() == [True, False, False]
    assert not acl_ops.logical_not(x).attrs


def test_integer_gradients_with_holes():
    x = series([-9999, 3], "int16", _FillValue=-9999)
    assert_equal(acl_ops.magnitude(x, 4).values, np.float32([np.nan, 5]))
    with pytest.raises(ValueError, match="fixed_point=False"):
        acl_ops.magnitude(x, x, fixed_point=True)


def pooling(mode, **options):
    return lambda x: pool2d(x, 2, mode=mode, **options)


#: Each function, and whether a packing decodes its result under an offset and a negative scale.
FUNCTIONS = {
    "max": (pooling("max"), True, False),
    "index": (lambda x: pool2d(x, 2, return_indices=True).indices, True, False),
    "erode": (acl_ops.erode3x3, True, False),
    "majority": (pooling("majority"), True, False),
    "median": (pooling("median", dtype="float64"), True, True),
    "quantile": (pooling("quantile", q=0.3), True, False),
    "avg": (pooling("avg", ceil_mode=True), True, True),
    "padded avg": (pooling("avg", padding=1), False, True),
    "sum": (pooling("sum"), True, True),
    "bordered sum": (pooling("sum", padding=[(1, 0), (1, 0)], border="wrap"), True, True),
    "ragged sum": (pooling("sum", ceil_mode=True), False, True),
    "sum with holes": (pooling("sum", nodata=-9999), False, True),
    "ring sum": (lambda x: focal(x, RING, "sum", border="wrap"), True, True),
    "cylinder sum": (lambda x: focal(x, RING, "sum", border=(None, "wrap")), False, True),
    "mirrored ring sum": (lambda x: focal(x, RING, "sum", border=("mirror", "wrap")), True, True),
    "bare ring sum": (lambda x: focal(x, RING, "sum"), False, True),
    "ring mean": (lambda x: focal(x, RING, "mean"), True, True),
    "sample std": (pooling("std", ddof=1), True, True),
    "rms": (pooling("rms"), False, True),
    "count": (pooling("count"), True, True),
    "var": (pooling("var"), True, True),
    "std": (pooling("std"), True, True),
    "sobel": (lambda x: acl_ops.sobel3x3(x).gy, True, True),
    "magnitude": (lambda x: acl_ops.magnitude(x, x[::-1]), False, True),
    "phase": (lambda x: acl_ops.phase(x, x[::-1]), False, False),
    "logical": (acl_ops.logical_not, False, True),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_packed_result_decodes_rightly_or_is_refused(name):
    function, takes_offset, takes_negative = FUNCTIONS[name]
    cells = np.random.default_rng(0).integers(-9, 9, (5, 7), np.int16)
    for scale, offset, works in (0.5, 0, True), (0.5, 3, takes_offset), (-0.5, 0, takes_negative):
        x = xr.DataArray(cells, attrs={"scale_factor": scale, "add_offset": float(offset)})
        if works:
            expected = function(cells * scale + offset)
            np.testing.assert_allclose(decoded(function(x)), expected, rtol=1e-6, atol=1e-6)
        else:
            with pytest.raises(ValueError, match=r"scale_factor=.*decode it first"):
                function(x)


def test_other_packings_that_must_be_decoded_first():
    x, out = series([1, 2], "int8", scale_factor=0.5), np.zeros(2, np.int8)
    for refused in [
        lambda: acl_ops.floor(x, out=out),
        lambda: acl_ops.plan(acl_ops.floor, x),
        lambda: acl_ops.magnitude(x, x.assign_attrs(scale_factor=2)),
        lambda: pool1d(series([-1, 1], "int8", _Unsigned="true"), 2),
        lambda: pool1d(x.rename(t="band").assign_attrs(scales=(1, 2)), 2),
    ]:
        with pytest.raises(ValueError, match="decode it first"):
            refused()
    assert not out.any()


def test_a_dataset_follows_each_variables_attributes():
    cells = series([0, 0.5], "float32", _FillValue=0)
    result = acl_ops.floor(xr.Dataset({"a": cells, "b": series(cells, "float32")}, attrs={"n": 1}))
    assert_equal(decoded(result.a), np.float32([np.nan, 0]))
    assert result.b.values.tolist() == [0, 0] and result.attrs == {"n": 1}
    with pytest.raises(ValueError, match="decode it first"):
        acl_ops.floor(result.assign(b=result.b.assign_attrs(scale_factor=2)))


def test_a_list_loses_no_fill_value_mask_or_unit(tmp_path):
    plain, metres = series([-1, 4], "int16"), np.ones(2) * need("pint").UnitRegistry().metre
    assert pool1d([plain, plain], 2, mode="min").tolist() == [[-1], [-1]]
    with pytest.raises(TypeError, match=r"xarray\.concat"):
        pool1d([[plain.values, plain.assign_attrs(_FillValue=-1)]], 2)
    with pytest.raises(TypeError, match="units"):
        pool1d([metres, metres.to("km")], 2)
    with need("netCDF4").Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("t", 2)
        band = file.createVariable("band", "i2", "t", fill_value=-1)
        band[:] = plain.values
        assert pool1d([band, plain], 2, mode="min").tolist() == [[4], [-1]]


def test_each_band_keeps_its_own_scale():
    attrs = {"scales": (2.0, -3.0), "offsets": (1.0, 5.0)}
    x = xr.DataArray(np.ones((2, 2, 2), np.int16), dims=("band", "y", "x"), attrs=attrs)
    assert pool2d(x, 2, mode="var").attrs == {"scales": (4, 9)}
    assert pool2d(x, 2, mode="sum").attrs == {"scales": (2, -3), "offsets": (4, 20)}


def test_out_declares_what_it_now_holds():
    x = series([-1, -1, 100, 300], "int16", _FillValue=-1, scale_factor=0.1)
    out = series([0, 0], "float32", _FillValue=0, add_offset=5.0, res=3, title="mine")
    out.encoding["scale_factor"] = 2.0
    pool1d(x, 2, mode="std", out=out)
    np.testing.assert_allclose(decoded(out), [np.nan, 10])
    assert out.attrs.keys() == {"title", "_FillValue", "scale_factor"} and not out.encoding
