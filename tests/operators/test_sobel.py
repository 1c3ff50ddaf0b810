"""sobel3x3 against the reference, with and without missing cells."""

import hypothesis
import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled

from acl_ops import sobel3x3


@pytest.mark.parametrize("dtype", samples.REAL)
def test_sobel(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, axes = data.draw(samples.image_shapes())
        x = data.draw(samples.arrays(target, shape, dtype, ("plain", "ties", "holes")))
        options = data.draw(samples.borders(dtype)) | {"axes": axes}
        if options["border"] == "valid" and min(shape[axis] for axis in axes) < 3:
            with pytest.raises(ValueError, match="valid"):
                target.call(sobel3x3, x, **options)
            return
        widest = target.result_dtype(np.dtype("float64"))
        gx, gy = reference.sobel3x3(x, **options, widest=widest)
        result = target.call(sobel3x3, x, **options)
        assert_equal(result.gx, gx)
        assert_equal(result.gy, gy)


def test_sobel_reads_no_cell_of_weight_zero(target):
    x = np.zeros((3, 3), np.float32)
    x[:, 1] = np.nan
    assert target.call(sobel3x3, x, border="valid").gx == 0
    assert target.call(sobel3x3, x.T, border="valid").gy == 0


@pytest.mark.shared(10)
@pytest.mark.parametrize("dtype", samples.REAL)
def test_sobel_with_nodata(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, axes = data.draw(samples.image_shapes())
        x = data.draw(samples.arrays(target, shape, dtype, ("plain", "ties", "holes")))
        options = data.draw(samples.borders(dtype)) | {"nodata": data.draw(samples.nodata_for(x))}
        hypothesis.assume(options["border"] != "valid" or min(shape[a] for a in axes) > 2)
        widest = "float64" if target.has_64_bits else "float32"
        actual = target.call(sobel3x3, x, axes=axes, **options)
        assert_pooled(target, actual, reference.sobel3x3(x, axes=axes, widest=widest, **options))


@pytest.mark.shared(2)
@pytest.mark.parametrize(
    ("dtype", "nodata", "near"),
    [("int64", -(2**63), 1 - 2**63), ("int32", 2**31 - 1, 2**31 - 2), ("float32", np.inf, -np.inf)],
)
def test_sobel_tells_nodata_from_the_values_nearest_it(cpu_target, dtype, nodata, near):
    x = np.zeros((9, 70), dtype)
    x[2, 5], x[6, 40] = nodata, near
    actual = sobel3x3(x, nodata=nodata)
    assert_pooled(cpu_target, actual, reference.sobel3x3(x, nodata=nodata))
    assert np.isnan(actual[0][1:4, 4:7]).all() and actual[0][6, 40] == 0
