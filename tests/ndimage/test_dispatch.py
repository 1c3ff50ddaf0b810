"""What goes to SciPy, what is refused, and where our results are not SciPy's."""

import inspect

import numpy as np
import pytest
from compare import assert_equal
from ndimage.drawn_calls import NAMES
from processes import run_python
from targets.libraries import need

import acl_ops
from acl_ops import ndimage

scipys = need("scipy.ndimage")
X = np.random.default_rng(0).random((12, 15))


@pytest.mark.parametrize("name", NAMES)
def test_signatures_are_scipys(name):
    def bare(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert bare(getattr(ndimage, name)) == bare(getattr(scipys, name))


def test_every_other_name_is_scipys_own():
    assert len(NAMES) == 32 and set(ndimage.__all__) == {*scipys.__all__, "patch"}
    assert {
        name for name in scipys.__all__ if getattr(ndimage, name) is not getattr(scipys, name)
    } == {*NAMES}
    with pytest.raises(AttributeError, match="no_such"):
        _ = ndimage.no_such


WITHOUT_KERNELS = [
    ("gaussian_filter", X * 1j, {"sigma": 1}, "complex128"),
    ("correlate1d", X, {"weights": [1j, 2]}, "complex"),
    ("grey_dilation", X, {"structure": np.eye(3)}, "not flat"),
    ("binary_dilation", X > 0.9, {"mask": X > 0.3}, "mask"),
    ("binary_erosion", X > 0.1, {"iterations": 0}, "until nothing changes"),
    ("zoom", X, {"zoom": 2}, "order=3"),
    ("median_filter", X.reshape(3, 4, 3, 5), {"size": 2}, "4 axes"),
]


@pytest.mark.parametrize(("name", "x", "options", "reason"), WITHOUT_KERNELS)
def test_what_has_no_kernel_goes_to_scipy_only_from_numpy(name, x, options, reason):
    assert_equal(getattr(ndimage, name)(x, **options), getattr(scipys, name)(x, **options))
    for other in np.ma.MaskedArray(x), need("torch").tensor(x):
        with pytest.raises(NotImplementedError, match=f"{reason}.*must become a NumPy array"):
            getattr(ndimage, name)(other, **options)


def test_a_call_beyond_our_limits_goes_to_scipy():
    assert_equal(ndimage.maximum_filter1d(X, 3001), scipys.maximum_filter1d(X, 3001))
    with pytest.raises(ValueError, match="1024"):
        ndimage.maximum_filter1d(np.ma.MaskedArray(X), 3001)


@pytest.mark.parametrize(
    ("name", "options", "error", "words"),
    [
        ("uniform_filter", {"mode": ["wrap", "edge"]}, RuntimeError, "mode must be one of.*'edge'"),
        ("uniform_filter", {"origin": [0, 2]}, ValueError, "origin must be from -1 to 1.* 2"),
        ("binary_dilation", {"origin": 5}, ValueError, "origin"),
        ("gaussian_filter", {"sigma": [1, 2, 3]}, RuntimeError, "sigma must be one value or 2"),
        ("gaussian_filter", {"sigma": 1, "order": [0, -1]}, ValueError, "order.*-1"),
        ("correlate", {"weights": [1, 2]}, RuntimeError, "weights must have 2 dimensions"),
        ("sobel", {"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ("laplace", {"axes": (0, -2)}, ValueError, "axes"),
        ("median_filter", {}, RuntimeError, "size or footprint"),
        ("minimum_filter", {"footprint": np.zeros((3, 3))}, ValueError, "footprint.*true cell"),
        ("rank_filter", {"rank": 9, "size": 3}, RuntimeError, "rank must be from -9 to 8, got 9"),
        ("percentile_filter", {"percentile": 101, "size": 3}, RuntimeError, "percentile.*101"),
        ("zoom", {"zoom": 2, "order": 1}, RuntimeError, r"output must have shape \(24, 30\)"),
    ],
)
@pytest.mark.parametrize("wrap", [np.asarray, np.ma.MaskedArray])
def test_errors_are_of_scipys_kinds_and_leave_the_output(name, options, error, words, wrap):
    output = wrap(np.full(X.shape, 7.0))
    with pytest.raises(error, match=words):
        getattr(ndimage, name)(wrap(X), output=output, **options)
    assert (output == 7).all()


def test_a_size_beside_a_footprint_warns_each_time():
    for _ in range(2):
        with pytest.warns(UserWarning, match="ignoring size"):
            ndimage.grey_opening(X, 3, np.eye(3))


def test_a_changed_footprint_is_not_taken_from_the_cache():
    footprint = np.eye(3)
    ndimage.maximum_filter(X, footprint=footprint)
    footprint[0, 2] = 1
    assert_equal(*(m.maximum_filter(X, footprint=footprint) for m in (ndimage, scipys)))


@pytest.mark.parametrize("name", ["gaussian_filter", "white_tophat", "uniform_filter"])
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_the_output_may_be_the_input(name, dtype):
    x = (X * 255).astype(dtype)
    expected = getattr(ndimage, name)(x, 3)
    assert getattr(ndimage, name)(x, 3, output=x) is x
    assert_equal(x, expected)


@pytest.mark.parametrize("x", [np.zeros((0, 4)), np.array(2.5), [[1, 2, 3]], X.astype(">f4")[::-1]])
def test_odd_inputs(x):
    for name in "maximum_filter", "gaussian_filter", "uniform_filter":
        actual, expected = (getattr(module, name)(x, 2) for module in (ndimage, scipys))
        np.testing.assert_allclose(actual, expected, 1e-6, strict=True)


def test_integers_differ_only_where_scipy_falls_short():
    x = np.random.default_rng(0).integers(0, 256, 400).repeat(25).astype(np.uint8)
    for sigma in 0.7, 1, 1.3, 1.5, 2.5:
        ours, floats = ndimage.gaussian_filter(x, sigma), scipys.gaussian_filter(x * 1.0, sigma)
        assert_equal(ours, (floats + 1e-11).astype(np.uint8))
        assert_equal(ours[12::25], x[12::25])


def test_where_scipy_is_undefined_or_wrong_our_rules_hold():
    holed = np.array([1, np.nan, 1, 1, 1, 1.0])
    for name in "uniform_filter", "median_filter", "minimum_filter":
        assert np.isnan(getattr(ndimage, name)(holed, 3)).tolist() == [1, 1, 1, 0, 0, 0]
    wide = np.array([2**62 + 1, 0, 0])
    assert ndimage.maximum_filter(wide, 3).tolist() == [2**62 + 1, 2**62 + 1, 0]
    assert ndimage.gaussian_filter(np.ones(9, np.float16), 1).dtype == np.float16
    assert ndimage.median_filter([1, 9, 2, 9, 3], footprint=[1, 0, 1, 0, 1])[2] == 2


def test_a_small_zoom_is_scipys_but_keeps_our_rules():
    with acl_ops.profile() as events:
        for size in range(2, 60):
            assert ndimage.zoom(np.ones(29), size / 29, order=1).min() > 0.99
    assert not events
    assert np.isnan(ndimage.zoom([1, np.nan, 1], 5 / 3, order=1)).tolist() == [0, 1, 1, 1, 0]
    assert ndimage.zoom([2**62 + 1], 2, order=0).tolist() == [2**62 + 1] * 2


def test_masks_and_labels_count():
    masked = np.ma.masked_equal([4.0, -1, 4, 4], -1)
    assert ndimage.uniform_filter(masked).tolist() == [4] * 4
    xr = need("xarray")
    labelled = xr.DataArray(masked.data, {"t": [0.0, 2, 4, 6]}, attrs={"_FillValue": -1})
    assert ndimage.minimum_filter(labelled, 3).values.tolist() == [4] * 4
    with pytest.raises(ValueError, match=r"fill value.*decode"):
        ndimage.white_tophat(labelled, 3)
    plain = xr.DataArray(masked.data, labelled.coords)
    assert ndimage.white_tophat(plain, 3).t.equals(plain.t)
    doubled = ndimage.zoom(plain, 2, order=1, mode="mirror", grid_mode=True)
    assert doubled.t.values.tolist() == [*np.arange(-0.5, 7)]


def test_compilers_give_the_same():
    torch, jax = need("torch"), need("jax")
    x, expected = X.astype(np.float32), scipys.sobel(scipys.median_filter(X, 3))

    def edges(x):
        return ndimage.sobel(ndimage.median_filter(x, 3))

    compiled = torch.compile(edges, backend="eager")(torch.tensor(x))
    for result in compiled, jax.jit(edges)(x), acl_ops.fuse(edges)(x):
        np.testing.assert_allclose(result, expected, atol=1e-5)


def test_neither_library_is_imported_or_needed():
    run_python("""
        import sys, pytest, numpy as np
        import acl_ops, acl_ops.ndimage as ndimage
        assert ndimage.maximum_filter([1, 5, 2], 3).tolist() == [5, 5, 5]
        assert not {"scipy", "torch"} & sys.modules.keys()
        sys.modules["scipy"] = None
        with pytest.raises(NotImplementedError, match="order=3 to SciPy, so install scipy"):
            ndimage.zoom(np.ones(4), 2)
        with pytest.raises(AttributeError, match="install scipy"):
            ndimage.label
        with pytest.raises(ImportError, match="install scipy"):
            ndimage.patch()
    """)
