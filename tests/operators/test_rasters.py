"""Missing cells, borders, one to three axes, footprints and all modes, against the reference."""

import hypothesis
import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled

import acl_ops

MODES = ["max", "min", "sum", "avg", "rms", "count", "var", "std", "median", "majority"]
pytestmark = pytest.mark.shared(10)


def assert_as_the_reference(target, name, x, **options):
    """Skips the example if the reference refuses it, once we are seen to refuse it too."""
    function = getattr(acl_ops, name)
    try:
        expected = getattr(reference, name)(x, **options)
    except ValueError:
        with pytest.raises(ValueError, match=r"padding|kernel_size|valid"):
            target.call(function, x, **options)
        hypothesis.reject()
    assert_pooled(target, target.call(function, x, **options), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", samples.REAL)
def test_pooling(target, dtype, mode):
    @samples.examples(target)
    def check(data):
        x, count, options = data.draw(samples.raster_poolings(target, dtype, mode))
        assert_as_the_reference(target, f"pool{count}d", x, **options)


@pytest.mark.parametrize("name", ["dilate", "erode", "opening", "closing"])
@pytest.mark.parametrize("dtype", samples.REAL)
def test_morphology(target, dtype, name):
    @samples.examples(target)
    def check(data):
        x, options = data.draw(samples.morphologies(target, dtype))
        assert_as_the_reference(target, name, x, **options)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_sobel_with_nodata(target, dtype):
    @samples.examples(target)
    def check(data):
        shape, axes = data.draw(samples.image_shapes())
        x = data.draw(samples.arrays(target, shape, dtype, ("plain", "ties", "holes")))
        options = data.draw(samples.borders(dtype)) | {"nodata": data.draw(samples.nodata_for(x))}
        hypothesis.assume(options["border"] != "valid" or min(shape[a] for a in axes) > 2)
        widest = "float64" if target.has_64_bits else "float32"
        actual = target.call(acl_ops.sobel3x3, x, axes=axes, **options)
        assert_pooled(target, actual, reference.sobel3x3(x, axes=axes, widest=widest, **options))


def test_nodata_is_told_from_integers_that_round_to_the_same_float(target):
    for dtype in ["int32", "uint32"] + ["int64", "uint64"] * target.has_64_bits:
        nodata = np.iinfo(dtype).max
        x = np.full((4, 40), nodata - 1, dtype)
        x[0, 0] = nodata
        near = np.zeros(x.shape, bool)
        near[:2, :2] = True
        for result in target.call(acl_ops.sobel3x3, x, nodata=nodata):
            assert_equal(np.isnan(result), near)
        counts = target.call(acl_ops.pool2d, x, kernel_size=2, mode="count", nodata=nodata)
        assert counts.sum() == x.size - 1
