"""bfloat16, in each library that has it, gives float32's results rounded."""

from functools import partial

import numpy as np
import pytest
import samples
from targets.libraries import need

import acl_ops

BFLOAT16 = np.dtype(need("ml_dtypes").bfloat16)


def through_torch(function, x):
    torch = need("torch")
    result = function(torch.from_numpy(x.view(np.int16)).view(torch.bfloat16))
    assert result.dtype == torch.bfloat16
    return result.view(torch.int16).numpy().view(BFLOAT16)


ROUTES = {
    "numpy": lambda function, x: function(x),
    "torch": through_torch,
    "jax": lambda function, x: np.asarray(function(need("jax").numpy.asarray(x))),
    "dask": lambda function, x: function(need("dask.array").from_array(x, 7)).compute(),
    "masked": lambda function, x: function(np.ma.MaskedArray(x, False)).data,
}
pool = partial(acl_ops.pool2d, kernel_size=3, stride=2)
EXACT = {
    "floor": acl_ops.floor,
    "max": partial(pool, padding=1),
    "min_omit": partial(pool, mode="min", nan_policy="omit"),
    "dilate": partial(acl_ops.dilate3x3, footprint="cross", border="constant", cval=1.3),
    "sobel": lambda x: acl_ops.sobel3x3(x, border="constant", cval=2).gy,
    "majority": partial(pool, mode="majority", nodata=np.nan, padding=1, border="wrap"),
    "opening": partial(acl_ops.opening, footprint=[[1, 0], [1, 1]], nodata=0),
}
ROUNDED = {
    "avg": partial(pool, mode="avg"),
    "global": partial(acl_ops.pool2d, kernel_size="global", mode="rms", nan_policy="omit"),
    "std": partial(pool, mode="std", nodata=np.nan, min_count=9),
    "median": partial(acl_ops.pool1d, kernel_size=4, mode="median"),
    "magnitude": lambda x: acl_ops.magnitude(x, x[:1]),
    "phase": lambda x: acl_ops.phase(x, x[:1]),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", EXACT | ROUNDED)
def test_results_are_float32s_rounded(route, name):
    function = (EXACT | ROUNDED)[name]
    x = abs(samples.values((30, 40), "float32")).astype(BFLOAT16)
    x[3, 4] = np.nan
    result = ROUTES[route](function, x)
    assert result.dtype == BFLOAT16
    expected = function(x.astype(np.float32)).astype(BFLOAT16)
    np.testing.assert_allclose(
        result.astype(np.float32), expected.astype(np.float32), rtol=0 if name in EXACT else 2**-7
    )


@pytest.mark.parametrize("route", ROUTES)
def test_an_angle_that_rounds_to_a_full_turn_is_zero(route):
    x = np.array([[1], [-0.004]], BFLOAT16)
    assert ROUTES[route](lambda x: acl_ops.phase(x[0], x[1], degrees=True), x)[0] == 0


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("mode", "expected"), [("avg", 1.25), ("rms", 1.625**0.5), ("std", 0.25)])
def test_sums_and_squares_may_leave_the_range_of_float32(route, mode, expected):
    sizes = np.float32([2.0**127, 1, 2.0**-100])
    x = (sizes[:, None] * np.float32([1, 1.5])).ravel()
    actual = ROUTES[route](partial(acl_ops.pool1d, kernel_size=2, mode=mode), x.astype(BFLOAT16))
    np.testing.assert_allclose(actual.astype(np.float32), sizes * expected, rtol=2**-7)
