"""The table of equivalents in doc/migration.md: each row is our result, and then theirs."""

import numpy as np
import pytest
from targets.libraries import need

from acl_ops import (
    adaptive_pool,
    correlate,
    dilate,
    dilate3x3,
    erode,
    erode3x3,
    focal,
    gaussian,
    opening,
    phase,
    pool2d,
    resize,
    sobel3x3,
)

FOOTPRINT = np.tri(3, 5, dtype=np.uint8)


@pytest.fixture
def grey():
    return need("skimage.data").coins()[30:90, :81].copy()


@pytest.fixture
def x(grey):
    return grey.astype(np.float64)


@pytest.fixture
def gappy(grey, x):
    return np.where(grey % 9 > 0, x, np.nan)


def assert_rows_agree(*rows):
    for number, (ours, theirs) in enumerate(rows):
        np.testing.assert_allclose(ours, theirs, atol=1e-12, err_msg=f"row {number}")


def test_numpy(x):
    gx, gy = sobel3x3(x)
    assert_rows_agree((phase(gx, gy), np.arctan2(gy, gx) % (2 * np.pi)))


def test_scipys_morphology(x):
    ndimage, mask, f = need("scipy.ndimage"), x > 100, FOOTPRINT
    binary = {"footprint": "cross", "border": "constant", "cval": False}
    assert_rows_agree(
        (erode3x3(mask, **binary), ndimage.binary_erosion(mask)),
        (dilate3x3(mask, iterations=10**9, **binary), ndimage.binary_dilation(mask, iterations=0)),
        (dilate(x, f, border="reflect"), ndimage.grey_dilation(x, footprint=f)),
        (x - opening(x, f, border="reflect"), ndimage.white_tophat(x, footprint=f)),
    )


def test_scipys_filters(grey, x, gappy):
    ndimage, volume, f = need("scipy.ndimage"), grey.reshape(6, 10, 81), FOOTPRINT
    rank = int(f.sum() * 40 / 100)
    assert_rows_agree(
        (focal(x, 4, "max"), ndimage.maximum_filter(x, 4)),
        (focal(x, 5, "mean", border="reflect"), ndimage.uniform_filter(x, 5)),
        (focal(volume, (3, 3, 3), "median", border="reflect"), ndimage.median_filter(volume, 3)),
        (
            focal(grey, f, "quantile", q=rank / (f.sum() - 1), border="reflect", dtype=grey.dtype),
            ndimage.percentile_filter(grey, 40, footprint=f),
        ),
        (
            focal(gappy, 7, "std", nan_policy="omit", border="wrap"),
            ndimage.generic_filter(gappy, np.nanstd, 7, mode="wrap"),
        ),
        (sobel3x3(x), (ndimage.sobel(x, 1), ndimage.sobel(x, 0))),
        (gaussian(x, 2, border="reflect"), ndimage.gaussian_filter(x, 2)),
        (
            gaussian(x, 2, order=1, axes=-1, border="reflect"),
            ndimage.gaussian_filter1d(x, 2, order=1),
        ),
        (correlate(x, np.flip(f), border="reflect"), ndimage.convolve(x, f)),
        (
            resize(x, 2 * np.array(x.shape), antialias=False, align_corners=True),
            ndimage.zoom(x, 2, order=1),
        ),
    )


def test_scikit_image(grey, x):
    skimage = need("skimage")
    disk = skimage.morphology.disk(5)
    assert_rows_agree(
        (
            pool2d(x, 4, mode="avg", nan_policy="omit", ceil_mode=True),
            skimage.measure.block_reduce(x, 4, np.nanmean, cval=np.nan),
        ),
        (dilate3x3(grey, footprint="cross"), skimage.morphology.dilation(grey)),
        (dilate(grey, disk), skimage.morphology.dilation(grey, disk)),
        (focal(grey, disk, "majority"), skimage.filters.rank.majority(grey, disk)),
    )


def test_opencv(grey, x):
    cv2, f = need("cv2"), FOOTPRINT
    assert_rows_agree(
        (dilate(grey, f[::-1, ::-1]), cv2.dilate(grey, f)),
        (erode(grey, f), cv2.erode(grey, f)),
        (focal(grey, 5, "mean", border="mirror", dtype=grey.dtype), cv2.blur(grey, (5, 5))),
        (focal(grey, 5, "median", border="replicate"), cv2.medianBlur(grey, 5)),
        (gaussian(x, 2, border="mirror"), cv2.GaussianBlur(x, (0, 0), 2)),
        (sobel3x3(grey, border="mirror"), cv2.spatialGradient(grey)),
    )


def test_xarray(gappy):
    a = need("xarray").DataArray(gappy, dims=("y", "x"))
    assert_rows_agree(
        (
            pool2d(a, 4, mode="avg", nan_policy="omit", ceil_mode=True),
            a.coarsen(y=4, x=4, boundary="pad").mean(),
        ),
        (
            focal(a, {"y": 5, "x": 5}, "std", min_count=9),
            a.rolling(y=5, x=5, center=True, min_periods=9).std(),
        ),
        (focal(a, {"x": 5}, "mean", anchor=-1, min_count=5), a.rolling(x=5).mean()),
    )


def test_pandas_and_bottleneck(gappy):
    s, bottleneck = need("pandas").Series(gappy[0]), need("bottleneck")
    assert_rows_agree(
        (focal(s, 5, "std", anchor=-1, ddof=1, min_count=5), s.rolling(5).std()),
        (
            focal(s, 6, "quantile", q=0.9, nan_policy="omit"),
            s.rolling(6, min_periods=1, center=True).quantile(0.9),
        ),
        (focal(s, len(s), "max", anchor=-1, nan_policy="omit"), s.expanding().max()),
        (focal(gappy, 5, "mean", anchor=-1, min_count=5, axes=-1), bottleneck.move_mean(gappy, 5)),
    )


def test_pytorch(x):
    torch = need("torch")
    functional, batch = torch.nn.functional, torch.tensor(x)[None, None]
    assert_rows_agree(
        (adaptive_pool(x, 7, mode="mean"), functional.interpolate(batch, 7, mode="area")[0, 0]),
        (3 * pool2d(x, 3, mode="rms"), functional.lp_pool2d(batch, 2, 3)[0, 0]),
    )
