"""Agreement with OpenCV and SciPy on the photographs that ship with scikit-image."""

import numpy as np
import pytest
from compare import assert_equal
from targets.base import missing

import acl_ops

try:
    import cv2
    import skimage.data
    from scipy import ndimage
except ImportError as error:
    missing(f"{error.name} is not installed")

BORDERS = [
    ({"border": "replicate"}, cv2.BORDER_REPLICATE),
    ({"border": "mirror"}, cv2.BORDER_REFLECT_101),
    ({"border": "constant", "cval": 0}, cv2.BORDER_CONSTANT),
]


@pytest.fixture(params=["camera", "chelsea"])
def photo(request):
    return getattr(skimage.data, request.param)()


@pytest.mark.parametrize(("border", "flag"), BORDERS)
@pytest.mark.parametrize(
    ("footprint", "shape"), [("square", cv2.MORPH_RECT), ("cross", cv2.MORPH_CROSS)]
)
def test_morphology_equals_opencvs(cpu_target, photo, border, flag, footprint, shape):
    element = cv2.getStructuringElement(shape, (3, 3))
    for ours, theirs in (acl_ops.dilate3x3, cv2.dilate), (acl_ops.erode3x3, cv2.erode):
        for n in (1, 2, 20):
            assert_equal(
                ours(photo, iterations=n, footprint=footprint, axes=(0, 1), **border),
                theirs(photo, element, iterations=n, borderType=flag, borderValue=(0,) * 4),
            )


def test_binary_dilation_equals_scipys(cpu_target):
    mask = skimage.data.camera() > 200
    options = {"footprint": "cross", "border": "constant", "cval": False, "iterations": 4}
    assert_equal(acl_ops.dilate3x3(mask, **options), ndimage.binary_dilation(mask, iterations=4))
    assert_equal(acl_ops.erode3x3(mask, **options), ndimage.binary_erosion(mask, iterations=4))


@pytest.mark.parametrize(("border", "flag"), BORDERS)
def test_gradients_equal_opencvs(cpu_target, photo, border, flag):
    gx, gy = acl_ops.sobel3x3(photo, axes=(0, 1), **border)
    assert_equal(gx, cv2.Sobel(photo, cv2.CV_16S, 1, 0, borderType=flag))
    assert_equal(gy, cv2.Sobel(photo, cv2.CV_16S, 0, 1, borderType=flag))
    ours, theirs = (
        acl_ops.magnitude_phase(gx, gy),
        cv2.cartToPolar(gx.astype("f4"), gy.astype("f4")),
    )
    np.testing.assert_allclose(ours.magnitude, theirs[0], rtol=1e-6)
    np.testing.assert_allclose(ours.phase, theirs[1], atol=1e-3)


@pytest.mark.parametrize("size", [3, 9, 41])
def test_sliding_windows_equal_scipys(cpu_target, photo, size):
    options = {"stride": 1, "padding": size // 2, "axes": (0, 1)}
    expected = ndimage.maximum_filter(photo, size, mode="nearest", axes=(0, 1))
    assert_equal(acl_ops.pool2d(photo, size, **options), expected)
    expected = ndimage.uniform_filter(photo.astype(float), size, mode="constant", axes=(0, 1))
    np.testing.assert_allclose(acl_ops.pool2d(photo, size, mode="avg", **options), expected, 1e-6)


def test_halving_equals_opencvs_but_for_ties(cpu_target, photo):
    photo = photo[:300, :450]
    ours = acl_ops.pool2d(photo, 2, mode="avg", dtype=np.uint8, axes=(0, 1))
    tie = acl_ops.pool2d(photo, 2, mode="sum", axes=(0, 1)) % 8 == 2
    assert_equal(ours + tie, cv2.resize(photo, (225, 150), interpolation=cv2.INTER_AREA))
