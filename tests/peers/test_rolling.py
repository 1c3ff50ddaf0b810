"""Agreement of `focal` and quantiles with other libraries' rolling windows and filters."""

import numpy as np
import pytest
import samples
from calls import DISK, RING
from compare import assert_equal
from targets.libraries import need

from acl_ops import focal, pool1d

pytestmark = [pytest.mark.shared(3), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
SKEWED = np.array([[1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 0, 1]], bool)
FOOTPRINTS = {"disk": np.array(DISK, bool), "ring": np.array(RING, bool), "skewed": SKEWED}
each_footprint = pytest.mark.parametrize("footprint", FOOTPRINTS.values(), ids=FOOTPRINTS)
#: Our options for each of `rolling`'s methods, and its arguments.
METHODS = {
    **{name: ({}, ()) for name in ("max", "min", "sum", "mean", "median")},
    **{name: ({"ddof": 1}, (1,)) for name in ("var", "std")},
    "quantile": ({"q": 0.35}, (0.35,)),
}


def with_gaps(shape):
    x = samples.values(shape, "float64")
    x[samples.values(shape, "uint8") < 50] = x[10:19] = np.nan
    return x


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("q", samples.QUANTILES)
def test_numpys_quantiles(backend_target, q):
    options = {"mode": "quantile", "q": q}
    for x in samples.values((9, 101), "float64"), samples.values((9, 12), "int32"):
        found = backend_target.call(pool1d, x, kernel_size="global", **options)
        np.testing.assert_allclose(found[:, 0], np.quantile(x.astype(float), q, axis=1), 1e-12)
    x = with_gaps((30, 14))
    for policy, function in ("propagate", np.quantile), ("omit", np.nanquantile):
        found = backend_target.call(pool1d, x, kernel_size=7, nan_policy=policy, **options)
        assert_close(found, function(x.reshape(30, 2, 7), q, axis=-1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("center", [False, True])
def test_pandas_rolling(method, center):
    pd, (options, arguments) = need("pandas"), METHODS[method]
    frame = pd.DataFrame(with_gaps((80, 3)), pd.date_range("2024", periods=80), [*"abc"])
    for size, least in (5, 5), (6, 1), (30, 12), (200, 2):
        ours = options | {"anchor": None if center else -1, "min_count": least}
        expected = getattr(frame.rolling(size, least, center), method)(*arguments)
        pd.testing.assert_frame_equal(focal(frame, size, method, **ours), expected, atol=1e-9)
        nullable = focal(frame.astype("Float64"), size, method, **ours)
        pd.testing.assert_frame_equal(nullable, expected.astype("Float64"), atol=1e-9)


@pytest.mark.parametrize("method", [*METHODS][:-1])
@pytest.mark.parametrize("center", [False, True])
def test_xarrays_rolling(method, center):
    xr, options = need("xarray"), METHODS[method][0]
    cells, sizes = with_gaps((30, 2, 11)), {"x": 3, "time": 4}
    x = xr.Dataset({"a": (("time", "band", "x"), cells), "b": (("x", "time"), cells[:, 0].T + 1)})
    x.coords["time"] = np.arange(30) / 2
    expected = getattr(x.rolling(sizes, min_periods=5, center=center), method)(**options)
    found = focal(x, sizes, method, anchor=None if center else -1, min_count=5, **options)
    xr.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("method", [*METHODS][:-1])
def test_bottlenecks_moving_windows(backend_target, method):
    function, options = getattr(need("bottleneck"), f"move_{method}"), METHODS[method][0]
    x = with_gaps((150, 3))
    for size, least in (4, 4), (41, 3):
        ours = {"anchor": -1, "min_count": least, "axes": 0, **options}
        found = backend_target.call(focal, x, window=size, mode=method, **ours)
        assert_close(found, function(x, size, least, axis=0, **options))


@each_footprint
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_scipys_rank_filters(backend_target, footprint, dtype):
    ndimage, x, count = need("scipy.ndimage"), samples.values((20, 33), dtype), footprint.sum()

    def at_rank(rank, **options):
        options |= {"q": rank / (count - 1), "dtype": dtype, "border": "reflect"}
        return backend_target.call(focal, x, window=footprint, mode="quantile", **options)

    for rank in 0, 2, count - 1:
        assert_equal(at_rank(rank), ndimage.rank_filter(x, rank, footprint=footprint))
    # SciPy's percentiles and medians are cells, and its origin counts from the middle.
    assert_equal(at_rank(count * 30 // 100), ndimage.percentile_filter(x, 30, footprint=footprint))
    anchor = np.array(footprint.shape) // 2 + (1, -1)
    expected = ndimage.median_filter(x, footprint=footprint, origin=(1, -1))
    assert_equal(at_rank(count // 2, anchor=anchor), expected)


@each_footprint
@pytest.mark.parametrize("mode", ["max", "mean", "std", "median"])
def test_scipys_generic_filter(backend_target, footprint, mode):
    ndimage, x = need("scipy.ndimage"), with_gaps((14, 9))
    function, options = getattr(np, f"nan{mode}"), {"ddof": 1} if mode == "std" else {}
    for border, theirs in (None, {"mode": "constant", "cval": np.nan}), ("wrap", {"mode": "wrap"}):
        found = backend_target.call(
            focal, x, window=footprint, mode=mode, border=border, nan_policy="omit", **options
        )
        theirs |= {"footprint": footprint, "extra_keywords": options}
        assert_close(found, ndimage.generic_filter(x, function, **theirs))


@each_footprint
def test_scikit_images_rank_filters(backend_target, footprint):
    rank, x = need("skimage.filters.rank"), need("skimage.data").camera()[100:140, 200:260] // 16

    def ours(mode, **options):
        return backend_target.call(focal, x, window=footprint, mode=mode, **options)

    for mode, name in ("max", "maximum"), ("min", "minimum"), ("majority", "majority"):
        assert_equal(ours(mode), getattr(rank, name)(x, footprint))
    assert_equal(ours("count", dtype="uint8"), rank.pop(x, footprint))
    assert_close(ours("mean", dtype="float64"), rank.mean(x, footprint, out=np.empty(x.shape)))
    # Of an even number of cells, its median is the upper one in the middle.
    is_odd = ours("count") % 2 == 1
    assert is_odd.any()
    assert_equal(ours("median")[is_odd], rank.median(x, footprint)[is_odd])
