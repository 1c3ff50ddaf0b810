"""Labelled arrays, subclasses, things that only convert to arrays, and mixtures of libraries."""

import array
import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
import samples
from calls import CALLS, RASTER
from compare import assert_equal, assert_magnitude
from targets.base import Target
from targets.libraries import need

import acl_ops
from acl_ops import BackendError, dilate3x3, floor, logical_or, pool2d

pd, xr, pint, xp = map(need, ("pandas", "xarray", "pint", "array_api_strict"))
X = samples.values((4, 6), "float32")
UNITS = pint.UnitRegistry()


class Metres(np.ndarray):
    """An array with units, made as astropy's and unyt's are."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return ufunc(*map(np.asarray, inputs), **options).view(Metres)


LABELLED = {
    "frame": lambda: pd.DataFrame(X, columns=list("abcdef")),
    "series": lambda: pd.Series(X[0], name="height"),
    "variable": lambda: xr.Variable(("y", "x"), X),
    "dataset": lambda: xr.Dataset({"height": (("y", "x"), X)}),
    "pint": lambda: X * UNITS.metre,
    "subclass": lambda: X.view(Metres),
}


def jax_on_host():
    """A JAX array on the CPU, which is not JAX's default device where it has a GPU."""
    jax = need("jax")
    return jax.device_put(X.copy(), jax.devices("cpu")[0])


PLAIN = {
    "data_array": lambda: xr.DataArray(X, dims=("y", "x")),
    "torch": lambda: need("torch").from_numpy(X),
    "jax": jax_on_host,
    "strict": lambda: xp.asarray(X),
    "dask": lambda: need("dask.array").from_array(X, 3),
    "masked": lambda: np.ma.MaskedArray(X, False),
    "numpy": lambda: X,
}


@pytest.mark.parametrize("kind", LABELLED)
def test_floor_of_labelled_data_is_numpys(kind):
    x = LABELLED[kind]()
    with acl_ops.profile() as events:
        result = floor(x)
    assert (type(result), repr(result)) == (type(x), repr(np.floor(x)))
    assert [event.backend for event in events] == ["array_api"]


@pytest.mark.parametrize("kind", LABELLED)
def test_other_operators_say_how_to_unwrap(kind):
    x = LABELLED[kind]()
    windows = [] if kind == "dataset" else [dilate3x3, lambda x: acl_ops.plan(pool2d, x, 2)]
    for function in lambda x: acl_ops.magnitude(1, x), *windows:
        with pytest.raises(TypeError, match=r"would drop the labels or units .*; pass \S*x"):
            function(x)
    with pytest.raises(BackendError, match="cannot reach"):
        floor(x, backend="cpu")


class Table:
    """A data frame that is known only by the interchange protocol."""

    def __dataframe__(self):
        raise NotImplementedError

    def __array__(self, dtype=None, copy=None):
        return X


@pytest.mark.parametrize("kind", ["polars", "polars series", "lazy polars", "interchange"])
def test_any_librarys_data_frame_is_refused_like_that_of_pandas(kind):
    frame = need("polars").DataFrame(X)
    others = {"polars series": frame[:, 0], "lazy polars": frame.lazy(), "interchange": Table()}
    x = others.get(kind, frame)
    for function in (
        dilate3x3,
        lambda x: acl_ops.focal(x, 2, "max"),
        lambda x: acl_ops.pool1d(x, 2),
        lambda x: acl_ops.magnitude(X, x),
        lambda x: acl_ops.plan(acl_ops.pool1d, x, 2),
        acl_ops.fuse(lambda x: acl_ops.pool1d(x, 2)),
    ):
        with pytest.raises(TypeError, match="would drop the labels") as caught:
            function(x)
    advice = re.search("; pass (.*) and wrap", str(caught.value))[1]
    unwrapped = eval(advice, {"np": np, "x": x})
    assert_equal(unwrapped, X[:, 0] if kind == "polars series" else X)


def test_pointwise_functions_of_a_polars_frame_are_numpys():
    frame = need("polars").DataFrame(X)
    assert_equal(floor(frame), np.floor(frame))
    assert_equal(logical_or(X > 0, frame), np.logical_or(X > 0, frame))


def test_labels_align_as_their_library_has_it():
    a, b = pd.Series([1, 0], list("ab")), pd.Series([0, 0, 1], list("bac"))
    pd.testing.assert_series_equal(acl_ops.logical_and(a, b), np.logical_and(a, b))
    rows, columns = xr.DataArray([0, 1], dims="y"), xr.DataArray([0, 1, 0], dims="x")
    for other in (columns, np.array([1, 0]), False):
        xr.testing.assert_identical(logical_or(rows, other), np.logical_or(rows, other))
    table = pd.DataFrame({"shape": [0.5], "dtype": pd.array([None], "Float64")})
    pd.testing.assert_frame_equal(floor(table), np.floor(table))


def test_the_advice_for_an_array_with_a_mask_of_its_own_works():
    class Masked(Metres):
        """As astropy's."""

        unmasked, mask = X, X > 0

    with pytest.raises(TypeError) as caught:
        pool2d(x := X.view(Masked), 2)
    advice = re.search("; pass (.*) and wrap", str(caught.value))[1]
    assert pool2d(eval(advice, {"np": np, "x": x}), "global") == X[X <= 0].max()


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


def test_a_subclass_comes_back_with_its_attributes():
    x = X.view(Tagged)
    x.tag = "scan 7"
    results = floor(x), logical_or(X, x), dilate3x3(x), *pool2d(x, 2, return_indices=True)
    assert [(type(result), result.tag) for result in results] == [(Tagged, "scan 7")] * 5
    assert_equal(dilate3x3(x), dilate3x3(X))


WRAPS = {
    "three": lambda self, array, context, return_scalar: (array, context, return_scalar),
    "defaults": lambda self, array, context=None, return_scalar=False: (array, context),
    "two": lambda self, array, context: (array, context),
    "one": lambda self, array: (array,),
}


@pytest.mark.filterwarnings("ignore:__array_wrap__ must accept:DeprecationWarning")
@pytest.mark.parametrize("signature", WRAPS)
@pytest.mark.parametrize("cells", [X, X[0, 0, ...]], ids=["image", "no axes"])
def test_array_wrap_gets_the_arguments_that_a_ufunc_gives_it(signature, cells):
    x = cells.view(type("Wrapping", (np.ndarray,), {"__array_wrap__": WRAPS[signature]}))
    (ours, *our_arguments), (theirs, *their_arguments) = floor(x), np.floor(x)
    assert_equal(ours, theirs)
    assert our_arguments == their_arguments
    if x.ndim:
        assert_equal(dilate3x3(x)[0], dilate3x3(X))


@pytest.mark.parametrize("cls", [Tagged, np.recarray])
def test_a_subclass_with_no_axes_comes_back_as_from_a_ufunc(cls):
    x = np.array(1.5).view(cls)
    assert type(floor(x)) is type(np.floor(x))


def test_lists_images_buffers_and_memory_maps_give_numpy_arrays(tmp_path):
    pixels = samples.values((4, 6), "uint8")
    np.save(tmp_path / "pixels.npy", pixels)
    mapped = np.load(tmp_path / "pixels.npy", mmap_mode="r")
    for x in (pixels.tolist(), need("PIL.Image").fromarray(pixels), memoryview(pixels), mapped):
        result = dilate3x3(x)
        assert type(result) is np.ndarray
        np.testing.assert_array_equal(result, dilate3x3(pixels))
    assert floor(array.array("f", [1.5])).tolist() == [1]
    out = np.memmap(tmp_path / "out", np.uint8, "w+", shape=pixels.shape)
    assert dilate3x3(mapped, out=out) is out
    assert_equal(out, dilate3x3(pixels))


KINDS = PLAIN | {"frame": LABELLED["frame"]}


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(KINDS, 2)))
def test_only_numpy_joins_another_library(first, second):
    a, b = KINDS[first](), KINDS[second]()
    if "numpy" in (first, second) and not {first, second} & {"torch", "jax", "strict"}:
        assert type(logical_or(a, b)) is type(b if first == "numpy" else a)
    else:
        with pytest.raises(TypeError, match="convert one"):
            logical_or(a, b)


@pytest.mark.parametrize("kind", KINDS)
def test_plans_run_on_every_kind(kind):
    x = KINDS[kind]()
    for plan in (acl_ops.plan(floor, x), acl_ops.plan(floor, acl_ops.Spec(X.shape, X.dtype))):
        result = plan(x)
        assert type(result) is type(x)
        assert_equal(result, np.floor(X))
    assert acl_ops.plan(floor, x).backend == ("cpu" if kind in PLAIN else "array_api")


def test_a_conforming_array_stays_on_its_device():
    elsewhere = xp.asarray(X, device=xp.Device("device1"))
    assert acl_ops.plan(floor, elsewhere).backend == "array_api"
    assert acl_ops.magnitude(elsewhere, 1).device == elsewhere.device
    with pytest.raises(BackendError, match="device1"):
        floor(elsewhere, backend="cpu")
    with pytest.raises(TypeError, match="move it"):
        logical_or(xp.asarray(X), elsewhere)
    with pytest.raises(TypeError, match="move it"):
        floor(xp.asarray(X), out=elsewhere)


def test_a_device_without_doubles_narrows_floats_alone():
    x = xp.asarray([[2**40, 2**40]], device=xp.Device("no_float64"))
    assert pool2d(x, (1, 2), mode="avg").dtype == xp.float32
    assert int(pool2d(x, (1, 2), mode="sum")[0, 0]) == 2**41


@pytest.mark.parametrize("edition", ["2022.12", "2023.12"])
@pytest.mark.parametrize("call", CALLS + RASTER, ids=lambda call: call.name)
def test_a_library_may_follow_an_older_edition_of_the_standard(call, edition):
    inputs = [samples.values((3, 9, 10), d, seed, "holes") for seed, d in enumerate(call.dtypes)]
    expected = call(*inputs, backend="array_api")
    step = 1 if call.name == "codes" else 1e-5  # Back ends may differ by one code of the phase.
    for backend in None, "array_api":
        with xp.ArrayAPIStrictFlags(api_version=edition):
            results = call(*map(xp.asarray, inputs), backend=backend)
        pairs = zip(*(y if isinstance(y, tuple) else [y] for y in (results, expected)), strict=True)
        for result, wanted in pairs:
            np.testing.assert_allclose(np.from_dlpack(result), wanted, 1e-5, step, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_magnitude_keeps_its_accuracy_without_hypot(dtype):
    gx, gy = (samples.values((5000,), dtype, seed, "extreme") for seed in (1, 2))
    gy[::2] = gx[::2]
    with xp.ArrayAPIStrictFlags(api_version="2022.12"):
        result = acl_ops.magnitude(xp.asarray(gx), xp.asarray(gy), backend="array_api")
    assert_magnitude(Target("strict"), np.from_dlpack(result), gx, gy)


def test_an_infinity_beats_a_signalling_nan_in_the_namespace():
    signalling = np.uint32([0x7F800001]).view(np.float32)
    assert acl_ops.magnitude(signalling, np.inf, backend="array_api") == np.inf


def test_numpy_calls_import_no_other_array_library():
    script = (
        "import sys, numpy, acl_ops; acl_ops.pool2d([[1.0]], 1, backend='array_api');"
        "print(*{'array_api_compat', 'torch', 'jax', 'dask', 'xarray', 'pandas', 'numpy.ma'} "
        "& set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split() == []


def test_a_conforming_result_can_be_written_to_and_serve_as_out():
    x = xp.asarray([1.5, -1.5])
    result = acl_ops.floor(x)
    result[0] = 7.0
    assert acl_ops.floor(x * 3, out=result) is result
    assert np.from_dlpack(result).tolist() == [4, -5]


def test_a_conforming_out_that_is_read_only_is_refused():
    cells = np.zeros(2)
    cells.flags.writeable = False
    with pytest.raises(ValueError, match="is read-only"):
        acl_ops.floor(xp.asarray([1.5, -1.5]), out=xp.asarray(cells))
    assert not cells.any()
