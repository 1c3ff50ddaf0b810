"""The weighted filters and resampling against the libraries that they stand in for."""

import numpy as np
import pytest
import samples
from compare import assert_equal
from targets.libraries import need

from acl_ops import adaptive_pool, correlate, gaussian, resize

ndimage, cv2, torch = need("scipy.ndimage"), need("cv2"), need("torch")
SCIPY_MODES = {"replicate": "nearest"}
BORDERS = ["replicate", "mirror", "reflect", "wrap", "constant"]
SIZES = [(7, 13), (50, 61), (11, 75)]
each_size = pytest.mark.parametrize("size", SIZES, ids=str)


def borders(border):
    """Our options and SciPy's."""
    constant = {"cval": 7} if border == "constant" else {}
    return {"border": border, **constant}, {"mode": SCIPY_MODES.get(border, border), **constant}


def image(dtype="float64"):
    return samples.values((23, 40), dtype)


def with_holes():
    x = image()
    x[np.random.default_rng(1).random(x.shape) < 0.2] = np.nan
    x[5:17, 10:25] = np.nan
    return x


def assert_close(actual, expected, atol=1e-11):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, strict=True)


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("sides", [(4,), (3, 6), (2, 3, 5)], ids=str)
def test_correlate_equals_scipys(sides, border):
    x, (ours, theirs) = samples.values((6, 11, 30)[-len(sides) :], "float64"), borders(border)
    for weights in samples.values(sides, "float64"), np.ones(sides):
        expected = ndimage.correlate(x, weights, **theirs)
        assert_close(correlate(x, weights, **ours), expected)
        assert_close(correlate(x, weights, **ours, stride=2), expected[(np.s_[::2],) * x.ndim])


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 1.3},
        {"sigma": (0, 9), "truncate": 2.5},
        {"sigma": (2, 0.8), "order": (1, 0)},
        {"sigma": (1.5, 1), "order": (0, 2)},
        {"sigma": (1.5, 2), "order": (3, 4)},
    ],
    ids=str,
)
def test_gaussian_equals_scipys(options, border):
    ours, theirs = borders(border)
    if border == "constant" and "order" in options:
        # SciPy puts the constant round each pass's input, rather than round the image.
        padded = np.pad(image(), 8, constant_values=7)
        expected = ndimage.gaussian_filter(padded, **options)[8:-8, 8:-8]
    else:
        expected = ndimage.gaussian_filter(image(), **options, **theirs)
    assert_close(gaussian(image(), **options, **ours), expected)


def test_a_border_for_each_axis_equals_scipys():
    expected = ndimage.gaussian_filter(image(), 2, mode=("reflect", "wrap"))
    assert_close(gaussian(image(), 2, border=("reflect", "wrap")), expected)


def test_filters_equal_opencvs():
    x, weights = image(), samples.values((4, 5), "float64")
    assert_close(correlate(x, weights, border="mirror"), cv2.filter2D(x, -1, weights))
    assert_close(gaussian(x, 1.5, border="mirror"), cv2.GaussianBlur(x, (13, 13), 1.5))
    binomial = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])
    level = correlate(x, binomial, normalize=True, stride=2, border="mirror")
    assert_close(level, cv2.pyrDown(x))


def test_a_gaussian_equals_scikit_images():
    x = image("uint8")
    assert_close(gaussian(x, 2, dtype="float64"), need("skimage.filters").gaussian(x, 2) * 255)


@pytest.mark.filterwarnings("ignore:nan_treatment='interpolate'")
@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    ("border", "theirs"),
    [
        ("replicate", {"boundary": "extend"}),
        ("wrap", {"boundary": "wrap"}),
        (None, {"boundary": "fill", "fill_value": np.nan}),
    ],
)
def test_normalised_filters_fill_gaps_as_astropy_does(border, theirs, keep):
    convolution, x = need("astropy.convolution"), with_holes()
    weights = abs(samples.values((3, 5), "float64"))
    ours = {"border": border, "nodata": np.nan, "keep_missing": keep}
    expected = convolution.convolve(x, np.flip(weights), preserve_nan=keep, **theirs)
    assert_close(correlate(x, weights, normalize=True, **ours), expected)
    bell = convolution.Gaussian2DKernel(1)
    assert_close(gaussian(x, 1, **ours), convolution.convolve(x, bell, preserve_nan=keep, **theirs))


def with_gradient(function, x):
    results = function(x.requires_grad_())
    values, *indices = results if isinstance(results, tuple) else [results]
    slopes = torch.tensor(samples.values(values.shape, "float64", 1))
    return values, *indices, *torch.autograd.grad(values, x, slopes)


@pytest.mark.parametrize(
    ("mode", "size", "options"),
    [
        *(
            (mode, size, {"antialias": antialias, "align_corners": corners})
            for mode in ("bilinear", "bicubic")
            for size in [*SIZES, (2, 40)]
            for antialias, corners in [(True, False), (False, False), (False, True)]
        ),
        ("linear", (17,), {"antialias": False, "align_corners": False}),
        ("linear", (1,), {"antialias": False, "align_corners": True}),
        ("trilinear", (9, 7, 50), {"antialias": False, "align_corners": False}),
        ("nearest-exact", (7, 61), {}),
        ("nearest-exact", (9, 5, 13), {}),
    ],
    ids=str,
)
def test_resize_and_its_gradient_equal_pytorchs(mode, size, options):
    x = torch.tensor(samples.values((2, 3, *(4, 23, 40)[-len(size) :]), "float64"))
    method = next(name for name in ("nearest", "linear", "cubic") if name in mode)
    theirs = with_gradient(
        lambda x: torch.nn.functional.interpolate(x, size, None, mode, **options), x
    )
    ours = with_gradient(lambda x: resize(x, size, method=method, **options), x)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-11)


@pytest.mark.parametrize("size", [(7,), (7, 13), (1, 1), (23, 8), (30, 41), (3, 5, 6)], ids=str)
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_adaptive_pooling_with_indices_and_gradients_equals_pytorchs(mode, size):
    x = torch.tensor(samples.values((2, 3, *(4, 23, 40)[-len(size) :]), "float64", style="ties"))
    options = {"return_indices": True} if mode == "max" else {}
    pool = getattr(torch.nn.functional, f"adaptive_{mode}_pool{len(size)}d")
    ours = with_gradient(lambda x: adaptive_pool(x, size, mode=mode, **options), x)
    torch.testing.assert_close(ours, with_gradient(lambda x: pool(x, size, **options), x))


@each_size
def test_resize_equals_opencvs(size):
    x = image("float32")
    for method, flag in ("linear", cv2.INTER_LINEAR), ("cubic", cv2.INTER_CUBIC):
        expected = cv2.resize(x, size[::-1], interpolation=flag)
        assert_close(resize(x, size, method=method, antialias=False), expected, atol=1e-3)
    if np.less(size, x.shape).all():
        expected = cv2.resize(x, size[::-1], interpolation=cv2.INTER_AREA)
        assert_close(resize(x, size, method="area"), expected, atol=1e-4)


@each_size
def test_resize_equals_pillows(size):
    pillow = need("PIL.Image")

    def by_pillow(x, name):
        return np.asarray(pillow.fromarray(x).resize(size[::-1], pillow.Resampling[name]))

    x, pixels = image("float32"), image("uint8")
    assert_close(resize(x, size), by_pillow(x, "BILINEAR"), atol=1e-4)
    assert_close(resize(x, size, method="cubic"), by_pillow(x, "BICUBIC"), atol=1e-4)
    # It rounds bytes after each axis.
    assert (
        abs(resize(pixels, size, dtype="uint8") - by_pillow(pixels, "BILINEAR").astype(int)).max()
        <= 1
    )


@each_size
def test_linear_resizing_equals_scipys_zoom_and_scikit_images_resize(size):
    x, factors = image(), np.divide(size, image().shape)
    sharp = resize(x, size, antialias=False)
    assert_close(sharp, ndimage.zoom(x, factors, order=1, mode="nearest", grid_mode=True))
    assert_close(sharp, need("skimage.transform").resize(x, size, 1, "edge", anti_aliasing=False))
    expected = ndimage.zoom(x, factors, order=1, mode="nearest")
    assert_close(resize(x, size, antialias=False, align_corners=True), expected)


@each_size
def test_the_area_with_holes_equals_gdals_average(size):
    rasterio, warp, x = need("rasterio"), need("rasterio.warp"), with_holes()
    grid, expected = rasterio.Affine(30, 0, 500_000, 0, -30, 4_100_000), np.empty(size)
    warp.reproject(
        x,
        expected,
        src_transform=grid,
        dst_transform=grid * grid.scale(*np.divide(x.shape, size)[::-1]),
        src_crs="EPSG:32610",
        dst_crs="EPSG:32610",
        src_nodata=np.nan,
        resampling=warp.Resampling.average,
    )
    actual = resize(x, size, method="area", nodata=np.nan)
    assert np.isnan(expected).any()
    assert_equal(np.isnan(actual), np.isnan(expected))
    assert_close(actual, expected, atol=1e-7)
