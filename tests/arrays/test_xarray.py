"""DataArrays: their labels, and agreement with xarray's own `coarsen` and `rolling`."""

import datetime
import pickle

import numpy as np
import pytest
import samples
from calls import CALLS
from compare import assert_equal
from targets.libraries import need

import acl_ops
from acl_ops import dilate3x3, plan, pool1d, pool2d

xr, pd, dask, da = map(need, ("xarray", "pandas", "dask", "dask.array"))


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def scene():
    y, x = 500 - 10 * np.arange(12), 0.5 * np.arange(18)
    coords = {
        "band": ["red", "green"],
        "y": ("y", y, {"units": "m"}),
        "x": x,
        "latitude": (("x", "y"), np.add.outer(x / 7, y / 100)),
        "sensor": "left",
    }
    data = samples.values((12, 2, 18), "float64")
    return xr.DataArray(data, coords, ("y", "band", "x"), "height", {"units": "m"})


def line(coordinate):
    return xr.DataArray(np.arange(len(coordinate), dtype=float), {"t": coordinate}, "t")


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def refuse_to_compute(*_, **__):
    raise AssertionError("computed")


@pytest.mark.parametrize("chunks", [None, 5])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_the_data_take_their_own_way(call, chunks):
    arrays = call.inputs((12, 14))
    inputs = [xr.DataArray(x, {"x": np.arange(14), "day": 3}, ("y", "x"), "a") for x in arrays]
    inputs = [x.chunk(chunks) if chunks else x for x in inputs]
    with dask.config.set(scheduler=refuse_to_compute), acl_ops.profile() as events:
        results = call(*inputs)
        made = pickle.loads(pickle.dumps(plan(call.function, *inputs, **call.options)))
    assert [(event.op, event.backend) for event in events] == [(call.function.__name__, "cpu")]
    expected = call(*arrays)
    assert type(results) is (type(expected) if isinstance(expected, tuple) else xr.DataArray)
    assert made.outputs == tuple(acl_ops.Spec(y.shape, y.dtype) for y in as_tuple(expected))
    for result, planned, plain in zip(
        *map(as_tuple, (results, made(*inputs), expected)), strict=True
    ):
        assert (result.name, result.dims, result.day) == ("a", ("y", "x"), 3)
        assert isinstance(result.data, da.Array if chunks else np.ndarray)
        np.testing.assert_allclose(result.values, plain, rtol=1e-5, atol=1e-4, strict=True)
        xr.testing.assert_identical(planned, result)


def test_jax_data_stay_so_and_units_are_not_dropped():
    jax = need("jax")
    x = xr.DataArray(jax.numpy.ones((4, 4)), dims=("y", "x"))
    for result in pool2d(x, 2), acl_ops.magnitude(x, 2), acl_ops.floor(x):
        assert isinstance(result.data, jax.Array)
    assert acl_ops.logical_and(x, xr.DataArray([0, 1, 0, 1], dims="x")).sum() == 8
    x = xr.DataArray(np.full((4, 4), 1.5) * need("pint").UnitRegistry().metre)
    assert acl_ops.floor(x).data[0, 0] == 1 * x.data.units
    with pytest.raises(TypeError, match="units"):
        pool2d(x, 2)


COARSENINGS = {"avg": "mean"} | {
    m: m for m in ("max", "min", "sum", "count", "var", "std", "median")
}


@pytest.mark.parametrize("mode", COARSENINGS)
@pytest.mark.parametrize("sizes", [(2, 3), (3, 3), (5, 4)])
def test_as_coarsen(mode, sizes):
    x = scene().where(lambda x: x < 12)
    theirs = getattr(x.coarsen(y=sizes[0], x=sizes[1], boundary="trim"), COARSENINGS[mode])()
    ours = pool2d(x, sizes, mode=mode, nan_policy="omit", axes=("y", "x"))
    xr.testing.assert_allclose(ours, theirs)
    assert (ours.name, ours.y.attrs, set(ours.xindexes)) == ("height", x.y.attrs, {*x.dims})


@pytest.mark.parametrize("mode", [mode for mode in COARSENINGS if mode != "count"])
@pytest.mark.parametrize("min_count", [1, 9, 12])
def test_as_rolling(mode, min_count):
    x = scene().where(lambda x: x < 15)
    theirs = x.rolling(y=3, x=4, center=True, min_periods=min_count)
    options = {"stride": 1, "padding": "same_lower", "nodata": np.nan, "min_count": min_count}
    ours = pool2d(x, (4, 3), mode=mode, axes=["x", 0], **options)
    xr.testing.assert_allclose(ours, getattr(theirs, COARSENINGS[mode])())
    assert ours.coords.identical(x.coords)


@pytest.mark.parametrize("mode", COARSENINGS)
def test_chunks_in_three_dimensions_as_a_padded_coarsen(mode):
    x, sizes = scene().where(lambda x: x < 12), {"y": 5, "band": 2, "x": 4}
    theirs = getattr(x.drop_vars("band").coarsen(sizes, boundary="pad"), COARSENINGS[mode])()
    options = {"mode": mode, "nan_policy": "omit", "ceil_mode": True, "axes": [*sizes]}
    ours = acl_ops.pool3d(x.chunk(y=3, x=11), [*sizes.values()], **options)
    xr.testing.assert_allclose(ours.variable, theirs.variable)
    # Their ragged last window has the mean of its own coordinates, which is off the grid.
    xr.testing.assert_allclose(ours[:-1, :, :-1].compute(), theirs[:-1, :, :-1])


@pytest.mark.parametrize("mode", COARSENINGS)
def test_chunks_as_a_trailing_rolling(mode):
    x, least = scene().where(lambda x: x < 5), None if mode == "count" else 2
    theirs = getattr(x.rolling(x=6, min_periods=least or 1), COARSENINGS[mode])()
    options = {"stride": 1, "padding": [(5, 0)], "nodata": np.nan, "min_count": least}
    ours = pool1d(x.chunk(x=4), 6, mode=mode, axes="x", **options)
    xr.testing.assert_allclose(ours, theirs if least else theirs.fillna(0))


def test_attrs_stay_only_on_results_like_the_cells():
    x, axes = scene().assign_attrs(long_name="height"), {"axes": ("y", "x")}
    values, indices = pool2d(x, 2, return_indices=True, **axes)
    alike = [pool2d(x, 2, mode=mode, **axes) for mode in ("min", "avg", "median", "majority")]
    alike += [values, dilate3x3(x, **axes), acl_ops.opening(x, 2, **axes), acl_ops.floor(x)]
    in_metres = [pool2d(x, 2, mode=mode, **axes) for mode in ("sum", "rms", "std")]
    others = [pool2d(x, 2, mode=mode, **axes) for mode in ("count", "var")]
    gradient = acl_ops.sobel3x3(x, **axes)
    others += [indices, *gradient, *acl_ops.magnitude_phase(x, x), acl_ops.phase(x, 1)]
    for results, attrs in (alike, x.attrs), (in_metres, {"units": "m"}), (others, {}):
        assert [y.attrs for y in results] == [attrs] * len(results)
        assert all(y.name == "height" and y.y.attrs == {"units": "m"} for y in results)
    dates = x.assign_attrs(units="days since 2000-01-01", actual_range=(0, 9))
    assert not pool2d(dates, 2, mode="std", **axes).attrs
    assert "actual_range" not in pool2d(dates, 2, **axes).attrs
    values.attrs.clear(), gradient.gx.y.attrs.clear()
    assert x.attrs and x.y.attrs and gradient.gy.y.attrs


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"kernel_size": 2}, [5.0, 35.0]),
        ({"kernel_size": 2, "ceil_mode": True}, [5.0, 35.0, 100.0]),
        ({"kernel_size": 3, "stride": 2, "padding": 1}, [0, 20, 100]),
        ({"kernel_size": 3, "stride": 1}, [10, 20, 50]),
        ({"kernel_size": 2, "stride": 1, "dilation": 2}, [10, 20, 50]),
        ({"kernel_size": 2, "stride": 1, "padding": "same"}, [0, 10, 20, 50, 100]),
        ({"kernel_size": 3, "stride": 3, "padding": 2}, [0.0, 20.0, 100.0]),
        ({"kernel_size": 2, "padding": 1}, [0.0, 15.0, 75.0]),
        ({"kernel_size": "global"}, [20]),
    ],
)
def test_coordinates_are_at_the_centres(options, expected):
    x = line(np.uint8([0, 10, 20, 50, 100]))
    x = x.assign_coords(tag=("t", list("abcde")), flag=("t", np.ones(5, bool)))
    result, are_cells = pool1d(x, axes="t", **options), isinstance(expected[0], int)
    assert_equal(result.t, np.array(expected, np.uint8 if are_cells else float))
    assert result.sel(t=expected[-1]) == result[-1]
    assert set(result.coords) == ({"t", "tag", "flag"} if are_cells else {"t"})
    if are_cells:
        assert_equal(result.tag, x.tag.sel(t=expected))


def test_cropping_a_lone_cell_an_empty_axis_and_a_hole_in_a_coordinate():
    x = scene()
    cropped = dilate3x3(x, iterations=2, border="valid", axes=("y", "x"))
    assert cropped.coords.identical(x[2:-2, :, 2:-2].coords)
    assert pool1d(line([7]), 2, stride=1, padding=1).t.values.tolist() == [7, 7]
    assert pool2d(x[:0], 2, axes=("y", "x")).latitude.shape == (9, 0)
    holed = pool1d(line([0, 1, np.inf, np.nan, 4, 5]), 3, stride=3, padding=2)
    assert_equal(holed.t, [0, np.inf, 5])


def test_times():
    days = pd.date_range("2024-03-29", periods=5)
    noons = pd.to_datetime(["2024-03-29 12:00", "2024-03-31 12:00", "2024-04-02 12:00"])
    for unit in "s", "ns":
        times = pool1d(line(days.as_unit(unit)), 2, ceil_mode=True).indexes["t"]
        pd.testing.assert_index_equal(times, noons.as_unit(unit), check_names=False)
    seconds = pool1d(line(np.array([0, 1, 2, "NaT"], "m8[s]")), 2).t
    assert_equal(seconds, np.array([500, "NaT"], "m8[ms]"))
    zoned = days.tz_localize("UTC").tz_convert("Europe/Paris")
    assert list(pool1d(line(zoned), 2).indexes["t"]) == list(noons[:2].tz_localize("UTC"))
    assert pool1d(line(zoned), 2).indexes["t"].tz == zoned.tz
    far = np.array([datetime.datetime(2000, 1, day, tzinfo=datetime.UTC) for day in (1, 2)])
    result = pool1d(line([0, 1]).assign_coords(when=("t", far)), 2)
    assert result.when.values[0] == far[0] + datetime.timedelta(hours=12)


def test_other_indexes():
    stacked = scene().drop_vars("latitude").stack(cell=("y", "x"))
    xr.testing.assert_identical(pool1d(stacked, 1, stride=3), stacked[:, ::3])
    assert pool1d(stacked, 2).x.values[:2].tolist() == [0.25, 1.25]
    x = line([0, 1, 2, 3]).assign_coords(depth=("t", [0, 4, 8, 12])).set_xindex("depth")
    assert pool1d(x, 2).sel(depth=10) == 3
    for labels in pd.CategoricalIndex([1, 2, 3]), pd.interval_range(0, 3), pd.Index(list("abc")):
        assert not pool1d(line(labels), 2).coords
        assert list(pool1d(line(labels), 3).indexes["t"]) == [labels[1]]


def test_lazy_coordinates_stay_lazy():
    x, options = scene(), {"ceil_mode": True, "axes": ("y", "x")}
    with dask.config.set(scheduler=refuse_to_compute):
        result = pool2d(x.chunk(5), (5, 4), **options)
    assert isinstance(result.latitude.data, da.Array)
    xr.testing.assert_identical(result, pool2d(x, (5, 4), **options))
    xr.testing.assert_allclose(result.latitude.variable, (result.x / 7 + result.y / 100).variable)


@pytest.mark.parametrize("join", ["inner", "outer"])
def test_two_inputs_align_as_in_xarrays_ufuncs(join):
    a = scene()
    for b in a[3:, 0, ::2].T.drop_vars("band"), a.x, a.chunk(4)[:5], a.values, np.float32(2), 3:
        with xr.set_options(arithmetic_join=join):
            xr.testing.assert_allclose(acl_ops.magnitude(b, a), np.hypot(b, a))
            xr.testing.assert_identical(acl_ops.logical_or(a, b), np.logical_or(a, b))
    assert acl_ops.magnitude(a.astype("float32").chunk(4), 2.5).dtype == np.float32


def test_what_only_ufuncs_can_do():
    x = xr.DataArray([0.5, 1.5], dims="t", attrs={"units": "m"})
    for other in x.to_dataset(name="a"), x.variable, x.astype(object):
        xr.testing.assert_identical(acl_ops.logical_and(x, other), np.logical_and(x, other))
        xr.testing.assert_identical(acl_ops.logical_and(other, x), np.logical_and(other, x))
    out = np.ones(2, np.float32)
    assert acl_ops.floor(x, out=out).data is out and out.tolist() == [0, 1]
    with xr.set_options(keep_attrs=False):
        assert not acl_ops.floor(x).attrs


def test_out_takes_the_values_and_the_coordinates():
    x, axes = scene(), {"axes": ("y", "x")}
    expected = pool2d(x, 2, mode="avg", dtype="float32", **axes)
    memory = np.zeros(expected.shape, np.float32)
    out = xr.DataArray(memory, {"y": np.arange(6)}, x.dims, "mine")
    assert pool2d(x, 2, mode="avg", out=out, **axes) is out
    xr.testing.assert_equal(out, expected)
    assert out.data is memory and out.name == "mine"
    xr.testing.assert_identical(pool2d(x, 2, mode="avg", out=memory, **axes), expected)
    expected, outs = acl_ops.magnitude_phase(x, x.x), (xr.zeros_like(x), x)
    assert acl_ops.magnitude_phase(x, x.x, out=outs).phase is x
    for out, result in zip(outs, expected, strict=True):
        xr.testing.assert_equal(out, result)


def test_errors_leave_out_as_it_was():
    x = xr.DataArray(np.ones((4, 4)), dims=("y", "x"))
    out = xr.zeros_like(x)
    for error, message, options in [
        (ValueError, r"dimensions \('y', 'x'\), got 'z'", {"axes": ("y", "z")}),
        (ValueError, r"different axes, got \('y', 0\)", {"axes": ("y", 0)}),
        (TypeError, "a pair .* got 'y'", {"axes": "y"}),
        (ValueError, r"out must have the dimensions \('y', 'x'\)", {"out": out.T}),
        (ValueError, "out must have shape", {"out": out[1:]}),
        (TypeError, "out must", {"out": (out,)}),
        (acl_ops.BackendError, "CUDA", {"backend": "cuda"}),
    ]:
        with pytest.raises(error, match=message):
            dilate3x3(x, **{"out": out} | options)
    assert not out.any()
    with pytest.raises(TypeError, match="immutable"):
        dilate3x3(x.chunk(2), out=out.chunk(2))
    with pytest.raises(TypeError, match="axes"):
        dilate3x3(x.data, axes=("y", "x"))


def test_names_hold_in_repeated_calls_and_in_plans():
    x = xr.DataArray(np.ones((4, 4)), dims=("y", "x"))
    for each in x, x.T, x:
        assert pool1d(each, 2, axes="y").sizes == {"y": 2, "x": 4}
    made = plan(pool1d, x, 2, axes="y")
    assert made(x.data).shape == made(x).shape == (2, 4)
    with pytest.raises(ValueError, match="as planned"):
        made(x.T)


@pytest.mark.parametrize(
    ("dims", "shape", "is_refused"),
    [
        (("y", "x", "band"), (4, 4, 13), True),
        (("lon", "lat", "time"), (4, 4, 30), True),
        (("row", "column", "colour"), (16, 16, 3), True),
        (("time", "y", "x"), (16, 16, 3), False),
        (("x", "y", "z"), (4, 4, 4), False),
    ],
)
def test_channels_last_needs_axes(dims, shape, is_refused):
    x = xr.DataArray(np.ones(shape), dims=dims)
    assert pool2d(x, 2, axes=dims[:2]).shape[-1] == shape[-1]
    if is_refused:
        with pytest.raises(ValueError, match="channels-last"):
            pool2d(x, 2)
    else:
        assert pool2d(x, 2).shape[-1] == shape[-1] // 2
