"""Agreement with SciPy's ndimage, scikit-image and OpenCV on borders, footprints and holes."""

import numpy as np
import pytest
import samples
from compare import assert_equal
from targets.base import missing

import acl_ops

try:
    import cv2
    import skimage.data
    from scipy import ndimage
    from skimage import morphology
except ImportError as error:
    missing(f"{error.name} is not installed")

pytestmark = pytest.mark.shared(3)

SCIPY_MODES = {
    "replicate": "nearest",
    "mirror": "mirror",
    "reflect": "reflect",
    "wrap": "wrap",
    "constant": "constant",
}
each_border = pytest.mark.parametrize("border", SCIPY_MODES)
each_count = pytest.mark.parametrize("count", [1, 2, 3])
NAMES = {"dilate": "dilation", "erode": "erosion", "opening": "opening", "closing": "closing"}


def borders(border):
    """Our options and SciPy's."""
    constant = {"cval": 7} if border == "constant" else {}
    return {"border": border, **constant}, {"mode": SCIPY_MODES[border], **constant}


def filtered(count, x, size, **options):
    """SciPy puts the odd cell of an even window first."""
    pool = getattr(acl_ops, f"pool{count}d")
    return pool(x, size, stride=1, padding="same_lower", **options)


def photo():
    return skimage.data.camera()[100:250, 150:350]


@each_border
@each_count
def test_grey_morphology_equals_scipys(cpu_target, count, border):
    x, (ours, theirs) = samples.values((6, 11, 70)[-count:], "int16"), borders(border)
    rng = np.random.default_rng(count)
    for sides in (3, 4, 5), (2, 5, 6):
        for footprint in np.ones(sides[-count:], bool), rng.random(sides[-count:]) < 0.6:
            for name, scipys in NAMES.items():
                expected = getattr(ndimage, f"grey_{scipys}")(x, footprint=footprint, **theirs)
                assert_equal(getattr(acl_ops, name)(x, footprint, **ours), expected)


@each_border
@each_count
def test_the_median_equals_scipys(cpu_target, count, border):
    ours, theirs = borders(border)
    for dtype, size in ("uint8", 3), ("uint8", 7), ("float32", 5):
        x = samples.values((8, 11, 70)[-count:], dtype)
        expected = ndimage.median_filter(x, size, **theirs)
        assert_equal(filtered(count, x, size, mode="median", **ours), expected)


def _majority(cells):
    values, counts = np.unique(cells, return_counts=True)
    return values[counts.argmax()]


@each_border
@pytest.mark.parametrize(("count", "size"), [(1, 6), (2, (3, 4)), (3, (2, 3, 3))])
def test_statistics_of_valid_cells_equal_scipys_generic_filter(cpu_target, count, size, border):
    x, (ours, theirs) = samples.values((3, 4, 19)[-count:], "uint8") % 8 * 1.0, borders(border)
    statistics = {"avg": np.mean, "std": np.std, "median": np.median, "majority": _majority}
    for mode, statistic in (statistics | {"count": len, "var": np.var}).items():
        expected = ndimage.generic_filter(
            x, lambda cells, of=statistic: of(cells[cells != 3]), size, **theirs
        )
        actual = filtered(count, x, size, mode=mode, nodata=3, **ours)
        np.testing.assert_allclose(actual, expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [("disk", [15]), ("diamond", [4]), ("star", [3]), ("ellipse", [5, 2]), ("ball", [2])],
)
def test_scikit_images_footprints_give_its_results(cpu_target, shape, sizes):
    footprint = getattr(morphology, shape)(*sizes)
    x = photo()[:60].reshape((6, 10, -1) if footprint.ndim == 3 else (60, -1))
    for name, theirs in NAMES.items():
        expected = getattr(morphology, theirs)(x, footprint, mode="ignore")
        assert_equal(getattr(acl_ops, name)(x, footprint), expected)


@pytest.mark.parametrize("sides", [(7, 7), (6, 4)])
def test_morphology_equals_opencvs_once_dilation_is_reflected(cpu_target, sides):
    x, element = photo(), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, sides)
    assert_equal(acl_ops.erode(x, element, iterations=3), cv2.erode(x, element, iterations=3))
    anchor = tuple((side - 1) // 2 for side in sides)
    expected = cv2.dilate(x, np.flip(element).copy(), anchor=anchor, borderType=cv2.BORDER_REFLECT)
    assert_equal(acl_ops.dilate(x, element, border="reflect"), expected)


@pytest.mark.parametrize("size", [3, 5, 15])
def test_blurs_equal_opencvs(cpu_target, size):
    x = photo()
    assert_equal(filtered(2, x, size, mode="median", border="replicate"), cv2.medianBlur(x, size))
    sums = filtered(2, x, size, mode="sum", border="mirror", dtype=np.int32)
    assert_equal(sums, cv2.boxFilter(x, cv2.CV_32S, (size, size), normalize=False))


@pytest.mark.parametrize("border", ["reflect", "wrap"])
def test_sobel_equals_scipys(cpu_target, border):
    gx, gy = acl_ops.sobel3x3(photo(), border=border)
    for ours, axis in (gx, 1), (gy, 0):
        assert_equal(ours, ndimage.sobel(photo(), axis, np.int16, mode=border))
