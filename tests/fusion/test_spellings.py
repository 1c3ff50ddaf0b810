"""The libraries' own pointwise functions, and indexing, in a fused function."""

import warnings

import graphs
import numpy as np
import pytest
import reference
import samples
from compare import assert_equal
from fused import assert_same, passes_of
from targets.libraries import need

import acl_ops

RGB = samples.values((40, 50, 3), "uint8")
EDGES = [0.5, 1.5, 2.5, 0.49999997, 0.3, 0.0, 1023.5, 2**23 - 0.5, 2**23 + 1, 2**52 - 0.5]
EDGES += [2**52 + 1, 1e30, np.inf, np.nan]


def operands(target, dtype):
    """Two arrays, whose floats include those that are hardest to round."""
    if target.name == "opencl-pyopencl":
        pytest.skip("its arrays have no namespace of functions")
    x, y = (samples.values((30, 28), dtype, seed, "holes") for seed in (0, 1))
    if dtype in samples.FLOATS:
        with np.errstate(over="ignore"):
            x[0] = EDGES + [-edge for edge in EDGES]
    return [target.to_operand(reference.clean(each)) for each in (x, y)]


def both_ways(target, step, *inputs):
    """The fused result and the unfused one, after checking that the first took one pass."""

    def chain(*arrays):
        return acl_ops.pool2d(step(*arrays), 1)

    with warnings.catch_warnings(action="ignore"):
        try:
            expected = chain(*inputs)
        except (TypeError, RuntimeError, ValueError) as error:
            with pytest.raises(type(error)):  # The library has no such function of this dtype.
                acl_ops.fuse(chain)(*inputs)
            return None
        with acl_ops.profile() as events:
            actual = acl_ops.fuse(chain)(*inputs)
        assert [event.op for event in events] == ["fuse"] and type(actual) is type(expected)
        return [np.asarray(target.to_numpy(y)) for y in (actual, expected)]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", *samples.FLOATS])
@pytest.mark.parametrize(
    "name", ["floor", "round", "square", "isnan", "logical_not", *graphs.LOGICAL, "** 2", "** 2.0"]
)
def test_a_function_takes_no_pass_of_its_own(fusing_target, name, dtype):
    if fusing_target.library == "jax" and name == "** 2.0" and dtype not in samples.FLOATS:
        pytest.skip("a weakly typed result makes the function run as it is")
    if (fusing_target.name, name, dtype) == ("dask", "round", "bool"):
        pytest.skip("Dask declares bool for chunks of float16")
    inputs = operands(fusing_target, dtype)[: 1 + (name in graphs.LOGICAL)]
    powers = {"** 2": lambda x: x**2, "** 2.0": lambda x: x**2.0}
    step = powers.get(name) or graphs.Library(inputs[0]).function(name)
    if results := both_ways(fusing_target, step, *inputs):
        assert_equal(*results)
        assert_equal(*(np.signbit(y[y == 0]) for y in results))


@pytest.mark.parametrize("dtype", ["int16", *samples.FLOATS])
def test_hypot_is_within_the_tolerance_of_magnitude(fusing_target, dtype):
    inputs = operands(fusing_target, dtype)
    hypot = graphs.Library(inputs[0]).function("hypot")
    if results := both_ways(fusing_target, hypot, *inputs):
        assert results[0].dtype == results[1].dtype
        np.testing.assert_allclose(*results, rtol=3 * np.finfo(results[1].dtype).eps)


@pytest.mark.parametrize(
    "step",
    [
        np.rint,
        np.around,
        lambda x: np.round(x, 0),
        lambda x: x.round(decimals=0),
        lambda x: np.power(x, 2),
        lambda x: x ** np.float64(2),
        lambda x: np.logical_and(x, True),
        lambda x: np.hypot(x * 0 + 3, 4) + np.hypot(5.0, x * 0 - 12),
    ],
)
def test_numpys_other_spellings(step):
    assert passes_of(lambda x: acl_ops.dilate3x3(step(x / np.float32(8))), RGB[..., 0]) == 1


def test_any_number_but_zero_is_true():
    for number in 0.5, np.nan, 256, 0:
        assert_same(lambda x, number: ~np.logical_and(x, number), RGB, number)


def test_a_tensors_methods():
    def chain(x):
        y = (x / 8).round().square() - x.floor().pow(2)
        return y.isnan().logical_not().logical_and(y > -9000)

    assert passes_of(chain, need("torch").from_numpy(RGB).float()) == 1


@pytest.mark.parametrize("library", ["jax.numpy", "dask.array"])
@pytest.mark.parametrize("name", ["floor", "round", "square", "isnan", "logical_not", "hypot"])
def test_functions_that_take_only_their_own_arrays(library, name):
    xp = need(library)
    x, function = xp.asarray(np.float32(RGB) / 4), getattr(xp, name)
    assert_same(lambda x: function(x, x * 0) if name == "hypot" else function(x + 1), x)


def grey(rgb):
    return acl_ops.dilate3x3((rgb[..., 0] > rgb[:, :, 1]) & (rgb[..., -1] > 9))


def test_channels_of_an_argument(fusing_target):
    target = fusing_target
    with acl_ops.profile() as events:
        result = acl_ops.fuse(grey)(target.to_array(RGB))
    assert [event.op for event in events] == ["fuse"]
    assert_equal(np.asarray(target.to_numpy(result), bool), grey(RGB))


@pytest.mark.parametrize(
    "chain",
    [
        lambda x: abs(x[1:, ::2].astype(np.int16) - x[:-1, ::-2]),
        lambda x: x[3][None, :, np.int64(1)] + x[..., 2],
        lambda x: x * x[0, 0, 0],
        lambda x: sum(x[..., 0] for _ in range(20)),
    ],
)
def test_any_basic_index(chain):
    assert passes_of(chain, RGB) == 1


def test_an_index_is_never_stale_and_keeps_its_errors():
    for channel in range(3):
        assert_same(lambda x, channel: x[..., channel] + 1, RGB, channel)
    with pytest.raises(IndexError, match="out of bounds"):
        acl_ops.fuse(lambda x: x[..., 3] + 1)(RGB)


def test_a_data_array_selects_by_label():
    xr = need("xarray")
    x = xr.DataArray(np.float32(RGB), {"band": [*"rgb"]}, ("y", "x", "band"))

    def chain(x):
        return acl_ops.dilate3x3(np.floor((x.sel(band="r") / 7).round() - x[..., 1] ** 2))

    with acl_ops.profile() as events:
        result = acl_ops.fuse(chain)(x)
    assert [event.op for event in events] == ["fuse"]
    xr.testing.assert_identical(result, chain(x))
