"""Seeded random calls give SciPy's results, on kernels, for every kind of array."""

import zlib

import numpy as np
import pytest
from ndimage.drawn_calls import DTYPES, NAMES, WEIGHTED, draw, scipys
from targets import gpu, libraries
from targets.base import fixture_of
from targets.libraries import need

import acl_ops
from acl_ops import ndimage
from acl_ops.ndimage import _dispatch

#: The targets that an array's own kind selects, since these functions take no `backend`.
KINDS = ["torch", "jax64", "dask", "masked", "strict-device1", "opencl-pyopencl"]
KINDS += ["cuda-cupy", "cuda-torch"]
kind = fixture_of([t for t in libraries.TARGETS + gpu.TARGETS if t.name in KINDS])
each_function = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def rng(request):
    seeds = zlib.crc32(request.node.name.encode()), request.config.option.seed
    return np.random.default_rng(seeds)


@pytest.fixture(autouse=True)
def _without_scipy(monkeypatch):
    """What we handed to SciPy would be sure to agree."""
    monkeypatch.setattr(_dispatch, "scipy_ndimage", lambda: None)


def drawn(rng, name, count, **limits):
    """So many calls that SciPy takes, with its results."""
    while count:
        x, options = draw(rng, name, **limits)
        if (expected := scipys(name, x, options)) is not None:
            yield x, options, expected
            count -= 1


def assert_agrees(name, actual, expected, x, options):
    context = f"{name} of {x.dtype}{list(x.shape)} with {options}"
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    has_fractions = name.startswith("gaussian") or (name == "zoom" and options["order"])
    if name in WEIGHTED and actual.dtype.kind == "f":
        eps = np.finfo(actual.dtype).eps
        np.testing.assert_allclose(actual, expected, 64 * eps, 1e4 * eps, err_msg=context)
    elif has_fractions or (name.startswith("uniform") and x.dtype.kind == "f"):
        # Here and there SciPy falls just short of a whole number, or of a tie.
        assert (actual != expected).sum() <= 1 + actual.size // 5, context
        if name == "zoom" or name.endswith("1d"):
            assert abs((actual - expected).astype(np.int8)).max() <= 1, context
    else:
        np.testing.assert_array_equal(actual, expected, context)


@each_function
def test_numpy(name, rng, request):
    for x, options, expected in drawn(rng, name, request.config.option.examples or 30):
        before, given = x.copy(), dict(options)
        if rng.random() < 0.3:
            given["output"] = np.empty(expected.shape[::-1], expected.dtype).T
        actual = getattr(ndimage, name)(np.asfortranarray(x) if rng.random() < 0.2 else x, **given)
        assert_agrees(name, actual, expected, x, options)
        assert actual is given["output"] if np.ndim(given.get("output")) else actual.flags.carray
        assert np.array_equal(x, before)


@each_function
def test_other_kinds_of_array(kind, name, rng):
    # PyTorch has no arithmetic on wide integers without a sign.
    dtypes = [each for each in DTYPES if kind.supports(each) and each not in ("uint16", "uint64")]
    count = 2 if kind.compiles_examples or kind.library == "jax" else 6
    for x, options, expected in drawn(rng, name, count, dtypes=dtypes, dimensions=(1, 2, 3)):
        actual = kind.to_numpy(getattr(ndimage, name)(kind.to_operand(x), **options))
        assert_agrees(name, actual, expected, x, options)


@pytest.mark.parametrize("least_fused_cells", [0, 1 << 19])
@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("grey_dilation", "bool", {"size": 3, "output": "int32"}),
        ("maximum_filter", "uint8", {"size": 2, "output": bool}),
        ("black_tophat", "bool", {"size": 2}),
        ("white_tophat", "bool", {"size": 3}),
        ("median_filter", "bool", {"size": 1, "axes": ()}),
    ],
)
def test_arithmetic_on_bools(kind, name, dtype, options, least_fused_cells, monkeypatch):
    monkeypatch.setattr(_dispatch, "_LEAST_FUSED_CELLS", least_fused_cells)
    x = (np.random.default_rng(0).random((9, 14)) < 0.2).astype(dtype)
    expected = scipys(name, x, options)
    actual = kind.to_numpy(getattr(ndimage, name)(kind.to_operand(x), **options))
    assert_agrees(name, actual, expected, x, options)


@each_function
def test_arithmetic_gives_the_same_when_it_is_fused(name, rng, monkeypatch):
    monkeypatch.setattr(_dispatch, "_LEAST_FUSED_CELLS", 0)
    for x, options, expected in drawn(rng, name, 5):
        assert_agrees(name, getattr(ndimage, name)(x, **options), expected, x, options)


@each_function
def test_each_function_reaches_a_kernel(name, rng):
    options = {"size": 3} if "size" in (takes := draw(rng, name)[1]) or "footprint" in takes else {}
    given = {"sigma": 1, "rank": 1, "percentile": 40, "zoom": 2, "weights": [1.0, 2, 4]}
    options |= {key: value for key, value in given.items() if key in takes}
    options |= {"order": 1} if name == "zoom" else {}
    with acl_ops.profile() as events:
        getattr(ndimage, name)(rng.random(50), **options)
    backend = "opencl" if acl_ops.config()["isa"] == "none" else "cpu"
    assert {event.backend for event in events} == {backend}


@pytest.mark.parametrize("name", [name for name in NAMES if "binary" not in name])
def test_gradients_match_differences(name, rng):
    torch = need("torch")
    x, options = draw(rng, name, dtypes=["float64"], dimensions=(2,))
    options.pop("output", None)
    # No cell ties with another, or with a `cval`.
    x = torch.tensor((rng.permutation(30).reshape(5, 6) + 0.3) / 7, requires_grad=True)
    function = getattr(ndimage, name)
    assert torch.autograd.gradcheck(lambda x: function(x, **options), x, fast_mode=True)
