"""Which cells a gradient reaches, given ties, missing cells, borders, footprints and ranks."""

from functools import partial

import numpy as np
import pytest
import samples
from calls import FILTER, RASTER
from targets.libraries import need

import acl_ops
from acl_ops import dilate, pool1d

torch, jax = need("torch"), need("jax")
NAN, INF = np.nan, np.inf


def floats(results):
    return [y for y in jax.tree.leaves(results) if "float" in str(y.dtype)]


def by_torch(function, x, backend=None):
    """The gradient of all float results, weighted 1, 2, 3 and so on along the last axis."""
    x = torch.tensor(x, requires_grad=True)
    results = floats(function(x, backend=backend))
    slopes = [torch.ones_like(y).cumsum(-1) for y in results]
    return torch.autograd.grad(results, x, slopes)[0].numpy()


def by_jax(function, x):
    def loss(x):
        return sum((y * np.arange(1, y.shape[-1] + 1)).sum() for y in floats(function(x)))

    return np.asarray(jax.jit(jax.grad(loss))(x))


def _pooling(mode, size="global", **options):
    return partial(pool1d, kernel_size=size, mode=mode, **options)


#: A function, its input, and the gradient.
CASES = {
    "holes in a mean": (_pooling("avg", 3, nodata=9), [2, 9, 4, NAN, 9, 9], [0.5, 0, 0.5, 0, 0, 0]),
    "a hole never ties": (_pooling("max", 2, nodata=9), [9, -INF, NAN, 9], [0, 1, 0, 0]),
    "too few": (_pooling("sum", 2, nodata=9, min_count=2), [1, 9, 2, 3], [0, 0, 2, 2]),
    "kept": (_pooling("sum", 3, **FILTER, nodata=9, keep_missing=True), [1, 9, 2], [1, 0, 3]),
    "replicated": (_pooling("sum", 3, **FILTER, border="replicate"), [0, 0, 0], [4, 6, 8]),
    "mirrored": (_pooling("sum", 3, **FILTER, border="mirror"), [0, 0, 0], [3, 10, 5]),
    "wrapped": (_pooling("max", 2, **FILTER, border="wrap"), [5, 1, 2], [4, 0, 2]),
    "a constant wins": (_pooling("max", 2, **FILTER, border="constant", cval=3), [5, 1], [1, 0]),
    "deviation": (_pooling("std", 3, nodata=9), [1, 9, 5, 2, 2, 2], [-0.5, 0, 0.5, 0, 0, 0]),
    "no variance": (_pooling("var", 2, nodata=NAN), [NAN, NAN, 1, 3], [0, 0, -2, 2]),
    "deviation of one cell": (_pooling("std", 1), [1, 2], [0, 0]),
    "variance of one cell": (_pooling("var", 1), [1, 2], [0, 0]),
    "a mean moved off nodata": (_pooling("avg", nodata=0), [-3, 3], [0.5, 0.5]),
    "a median moved off nodata": (_pooling("median", nodata=2), [1, 3], [0.5, 0.5]),
    "a mean whose sum overflows": (_pooling("avg", nodata=0), [3e38, 3e38], [0.5, 0.5]),
    "stable median": (_pooling("median"), [2, 2, 7, 2, 0], [0, 1, 0, 0, 0]),
    "two middles": (_pooling("median", nodata=9), [9, 2, 2, 2, 9, 2], [0, 0, 0.5, 0.5, 0, 0]),
    "infinite median": (_pooling("median", nodata=9), [9, INF, 1, INF], [0, 1, 0, 0]),
    "majority": (_pooling("majority", nodata=0), [0, 0, 0, 7, 3, 7, 3], [0, 0, 0, 0, 1, 0, 0]),
    "first under it": (partial(dilate, footprint=[1, 0, 1]), [4, 4, 4, 4], [2, 4, 4, 0]),
    "padding never ties": (partial(dilate, footprint=[1, 0, 1]), [-INF, -INF], [2, 1]),
    "holes in a filter": (
        partial(acl_ops.correlate, weights=[1, 3, 0], normalize=True, border=None, nodata=9),
        [2, 4, 9, 9],
        [1.5, 4.5, 0, 0],
    ),
    "a hole that spreads": (
        partial(acl_ops.correlate, weights=[-1, 1], nodata=NAN),
        [2, 4, NAN, 8, 1],
        [-2, 2, 0, -5, 5],
    ),
    "holes in an area": (
        partial(acl_ops.resize, size=2, method="area", nodata=9),
        [9, 3, 6],
        [0, 1 + 2 / 3, 4 / 3],
    ),
    "adaptive ties": (partial(acl_ops.adaptive_pool, size=2, mode="max"), [1, 5, 5], [0, 3, 0]),
    "filled twice": (
        partial(dilate, footprint=[1, 1], iterations=2, nodata=9),
        [9, 9, 1],
        [0, 0, 6],
    ),
}
WAYS = {"torch": by_torch, "steps": partial(by_torch, backend="array_api"), "jax": by_jax}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", CASES)
def test_the_gradient_goes_where_the_manual_says(case, way):
    function, x, expected = CASES[case]
    np.testing.assert_allclose(WAYS[way](function, np.float32(x)), expected, rtol=1e-6)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("mode", ["rms", "std"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_gradient_of_a_root_is_the_same_at_any_magnitude(dtype, mode, way):
    cells, reach = np.array([1, -2, 4, 0.5]), np.finfo(dtype).maxexp * 0.9
    centred = cells - cells.mean() * (mode == "std")
    expected = centred / (len(cells) * np.sqrt(np.mean(centred**2)))
    sizes = 2.0 ** np.linspace(-reach, reach, 25).round()[:, None]
    with jax.enable_x64(dtype == "float64"):
        gradients = WAYS[way](_pooling(mode), (cells * sizes).astype(dtype))
    np.testing.assert_allclose(gradients, np.broadcast_to(expected, gradients.shape), rtol=1e-5)


PADDINGS = {"replicate": "edge", "mirror": "reflect", "reflect": "symmetric", "wrap": "wrap"}
FOOTPRINTS = {
    "3x3": np.ones((3, 3)),
    "line": np.ones((1, 7)),
    "box": np.ones((5, 7)),
    "beyond the image": np.ones((13, 31)),
    "cross": np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]]),
}


def first_least_in_padded_window(x, footprint, border):
    """The gradient of an erosion, with the weights of `by_torch`."""
    reach = [(side // 2, side // 2) for side in footprint.shape]
    cells = np.pad(np.arange(x.size).reshape(x.shape), reach, PADDINGS[border])
    windows = np.lib.stride_tricks.sliding_window_view(cells, footprint.shape)[..., footprint != 0]
    chosen = np.take_along_axis(windows, x.ravel()[windows].argmin(-1)[..., None], -1)
    weights = np.broadcast_to(np.arange(1, x.shape[1] + 1), x.shape)
    return np.bincount(chosen.ravel(), weights.ravel(), x.size).reshape(x.shape)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("border", PADDINGS)
@pytest.mark.parametrize("shape", FOOTPRINTS)
def test_a_tie_goes_to_the_first_cell_of_the_window_with_its_border(shape, border, way):
    footprint = FOOTPRINTS[shape]
    x = np.float32(np.random.default_rng(1).random((4, 6)) < 0.4)
    functions = [partial(acl_ops.erode, footprint=footprint, border=border)]
    if footprint.all():
        options = {"kernel_size": footprint.shape, "mode": "min", "border": border}
        functions.append(partial(acl_ops.pool2d, **options, **FILTER))
    for function in functions:
        np.testing.assert_array_equal(
            WAYS[way](function, x), first_least_in_padded_window(x, footprint, border)
        )


@pytest.mark.parametrize("way", WAYS)
def test_sobel_sends_nothing_from_or_to_a_hole(way):
    x = np.float32([[NAN, 1, 2, 4, 8]])
    slopes = WAYS[way](lambda x, **more: acl_ops.sobel3x3(x, nodata=NAN, **more).gx, x)
    assert slopes.tolist() == [[0, -12, -16, -8, 36]]


@pytest.mark.parametrize("call", RASTER, ids=lambda call: call.name)
def test_gradients_match_finite_differences(call):
    x = torch.tensor(samples.values((3, 7, 8), "float64"), requires_grad=True)
    holes = torch.tensor(samples.values(x.shape, "uint8") < 40 * ("nodata" in call.options))

    def function(x):
        return [y.nan_to_num() for y in floats(call(x.masked_fill(holes, 1)))]

    assert torch.autograd.gradcheck(function, x, fast_mode=True, check_forward_ad=True)


@pytest.mark.parametrize("call", RASTER, ids=lambda call: call.name)
@pytest.mark.parametrize("way", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_kernels_break_ties_as_the_array_api_does(call, way):
    x = samples.values((3, 4, 20, 21), "float32", style="ties")
    expected = by_torch(call, x, backend="array_api")
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(WAYS[way](call, x), expected, atol=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        "line",
        "volume",
        "volume avg",
        "wrapped max",
        "holed sobel",
        "filled",
        "holed area",
        "adaptive max",
    ],
)
@pytest.mark.skipif(acl_ops.config()["isa"] == "none", reason="needs the CPU kernels")
def test_the_steps_of_a_gradient_are_kernels(name):
    (call,) = (call for call in RASTER if call.name == name)
    with acl_ops.profile() as events:
        by_torch(call, samples.values((4, 9, 10), "float32"))
    assert {e.backend for e in events if e.op.endswith("_backward")} == {"cpu"}


def test_a_count_adds_nothing_to_a_gradient():
    def mean(x, **more):
        options = {"kernel_size": 2, "nodata": 9, **more}
        return pool1d(x, mode="sum", **options) / pool1d(x, mode="count", **options)

    for way in by_torch, by_jax:
        assert way(mean, np.float32([1, 9, 2, 3])).tolist() == [1, 0, 1, 1]
