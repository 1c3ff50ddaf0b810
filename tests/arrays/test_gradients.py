"""Gradients, in reverse and forward mode, through PyTorch and JAX."""

from functools import partial

import numpy as np
import pytest
import reference
import samples
from targets.libraries import need

import acl_ops
from acl_ops import pool2d

torch, jax = need("torch"), need("jax")
F = torch.nn.functional


def torch_reverse(function, x, weights):
    x = torch.tensor(x, requires_grad=True)
    return torch.autograd.grad((function(x) * torch.tensor(weights)).sum(), x)[0].numpy()


def torch_forward(function, x, weights):
    return torch.func.jacfwd(lambda x: (function(x) * torch.tensor(weights)).sum())(
        torch.tensor(x)
    ).numpy()


def jax_reverse(function, x, weights):
    return np.asarray(jax.grad(lambda x: (function(x) * weights).sum())(jax.numpy.asarray(x)))


@pytest.fixture(params=[torch_reverse, torch_forward, jax_reverse])
def gradient(request):
    """The gradient of `sum(function(x) * weights)`."""
    return request.param


GEOMETRIES = [
    {"kernel_size": 2},
    {"kernel_size": 3, "stride": 2, "padding": 1},
    {"kernel_size": (5, 4), "stride": (1, 3), "padding": 2, "ceil_mode": True},
    {"kernel_size": 7, "stride": 1, "padding": 3},
]


def weights_for(function, x):
    return samples.values(function(x).shape, "float32", seed=1).round()


@pytest.mark.parametrize("geometry", [*GEOMETRIES, GEOMETRIES[1] | {"dilation": 2}])
def test_max_pooling_equals_pytorchs_ties_included(gradient, geometry):
    x = samples.values((2, 9, 11), "float32", style="ties")
    ours = partial(pool2d, **geometry)
    weights = weights_for(ours, x)
    expected = torch_reverse(partial(F.max_pool2d, **geometry), x, weights)
    np.testing.assert_array_equal(gradient(ours, x, weights), expected)


@pytest.mark.parametrize("mode", ["max", "avg", "median"])
@pytest.mark.parametrize(
    "options",
    [
        {"border": (None, "wrap"), "padding": (1, 4), "stride": 2, "ceil_mode": True},
        {"border": ("mirror", "constant"), "cval": 1, "padding": "same", "stride": (2, 1)},
    ],
    ids=["cylinder", "frame"],
)
def test_a_border_for_each_axis_has_the_references_gradient(gradient, options, mode):
    x, options = samples.values((7, 8), "float32", style="ties"), options | {"mode": mode}
    ours = partial(pool2d, kernel_size=3, **options)
    weights = weights_for(ours, x)
    expected = reference.pool2d(x, 3, **options, slopes=weights).value.astype(float)
    np.testing.assert_allclose(gradient(ours, x, weights), expected, atol=1e-4)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("count_include_pad", [False, True])
def test_average_pooling_equals_pytorchs(gradient, geometry, count_include_pad):
    x, options = samples.values((2, 9, 11), "float32"), {"count_include_pad": count_include_pad}
    ours = partial(pool2d, mode="avg", **geometry, **options)
    weights = weights_for(ours, x)
    expected = torch_reverse(partial(F.avg_pool2d, **geometry, **options), x, weights)
    np.testing.assert_allclose(gradient(ours, x, weights), expected, atol=1e-5)


@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize(
    "geometry",
    [
        {"kernel_size": 3, "stride": 1, "padding": 3, "dilation": 2},
        {"kernel_size": 300, "stride": 97, "padding": 295},
    ],
)
def test_extremes_send_the_gradient_to_the_cell_that_the_index_names(
    gradient, mode, nan_policy, geometry
):
    x = np.random.default_rng(0).choice(np.float32([-np.inf, np.inf, np.nan]), (6, 7))
    ours = partial(pool2d, mode=mode, nan_policy=nan_policy, **geometry)
    weights = weights_for(ours, x)
    indices = ours(x, return_indices=True).indices
    expected = np.bincount(indices.ravel(), weights.ravel(), x.size).reshape(x.shape)
    expected[np.isnan(x) & (nan_policy == "omit")] = 0
    np.testing.assert_array_equal(gradient(ours, x, weights), expected)


@pytest.mark.parametrize("mode", ["sum", "avg", "rms", "max", "min"])
def test_omitted_cells_get_no_gradient_and_spoil_none(gradient, mode):
    x = np.float32([[3, np.nan, np.nan, np.nan]])
    ours = partial(pool2d, kernel_size=(1, 2), mode=mode, nan_policy="omit")
    np.testing.assert_allclose(gradient(ours, x, np.float32([[1, 1]])), [[1, 0, 0, 0]], 1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: acl_ops.magnitude(x[0], x[1]),
        lambda x: acl_ops.magnitude(x[0], x[1], norm="l1"),
        lambda x: acl_ops.phase(x[0], x[1]),
        lambda x: pool2d(x, 2, mode="rms"),
    ],
)
def test_the_gradient_at_zero_is_zero(gradient, function):
    x = np.zeros((2, 4), np.float32)
    np.testing.assert_array_equal(gradient(function, x, np.float32(1)), x)


@pytest.mark.parametrize("scale", [1e-36, 1e-25, 1e-13, 1e13, 1e25, 1e36])
def test_polar_gradients_survive_where_squares_do_not(gradient, scale):
    x, one = np.float32([3 * scale, -4 * scale]), np.float32(1)
    slopes = gradient(lambda x: acl_ops.magnitude(x[:1], x[1:]), x, one)
    np.testing.assert_allclose(slopes, [0.6, -0.8], rtol=1e-5)
    slopes = gradient(lambda x: acl_ops.phase(x[:1], x[1:]), x, one)
    np.testing.assert_allclose(slopes, [0.16 / scale, 0.12 / scale], rtol=1e-5)


def test_the_phase_keeps_its_slope_where_it_wraps(gradient):
    x = np.float32([[2, -2], [0, 0]])
    slopes = gradient(lambda x: acl_ops.phase(x[0], x[1], signed=False), x, np.float32(1))
    np.testing.assert_array_equal(slopes, [[0, 0], [0.5, -0.5]])


@pytest.mark.parametrize(
    "function",
    [
        partial(pool2d, kernel_size=3, stride=2, padding=1, mode="rms"),
        partial(pool2d, kernel_size="global", mode="sum"),
        partial(acl_ops.dilate3x3, iterations=2, border="constant", cval=1),
        partial(acl_ops.erode3x3, footprint="cross", iterations=2),
        partial(acl_ops.sobel3x3, border="mirror"),
        lambda x: acl_ops.magnitude_phase(x, x[:1].flip(1), degrees=True),
        acl_ops.floor,
    ],
)
def test_gradients_match_finite_differences(function):
    x = torch.tensor(samples.values((5, 6), "float64"), requires_grad=True)
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)


def test_a_dual_tensor_keeps_its_tangent():
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.tensor([[1.0, 1.0]]), torch.tensor([[3.0, 5.0]]))
        assert forward_ad.unpack_dual(pool2d(dual, (1, 2))).tangent.tolist() == [[3]]


@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 4)])
def test_an_empty_result_stays_in_the_graph(shape):
    x = torch.zeros(shape, requires_grad=True)
    pool2d(x, 2).sum().backward()
    assert x.grad.shape == shape
