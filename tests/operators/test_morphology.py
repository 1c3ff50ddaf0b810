"""dilate3x3 and erode3x3 against the reference."""

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal
from hypothesis import strategies as st

from acl_ops import dilate3x3, erode3x3, opening


def check(target, function, x, **options):
    expected = getattr(reference, function.__name__)(x, **options)
    assert_equal(target.call(function, x, **options), expected)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_against_the_reference(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, axes = data.draw(samples.image_shapes())
        x = data.draw(samples.arrays(target, shape, dtype))
        function = data.draw(st.sampled_from([dilate3x3, erode3x3]))
        options = data.draw(samples.borders(dtype)) | {"axes": axes}
        options["footprint"] = data.draw(st.sampled_from(["square", "cross"]))
        options["iterations"] = data.draw(st.sampled_from([1, 1, 1, 0, 2, 3, 5, 11]))
        shortest = min(shape[axis] for axis in axes)
        if options["border"] == "valid" and shortest <= 2 * options["iterations"]:
            with pytest.raises(ValueError, match="valid"):
                target.call(function, x, **options)
        else:
            check(target, function, x, **options)


@pytest.mark.parametrize("footprint", ["square", "cross"])
@pytest.mark.parametrize("iterations", [7, 30, 75])
@pytest.mark.parametrize("border", [{}, {"border": "constant", "cval": 1}])
def test_lone_points_grow_to_the_right_shape(target, footprint, iterations, border):
    x = np.zeros((3, 90, 130), np.uint8)
    x[0, 0, 0] = x[1, 45, 70] = x[2, 88, 20] = 9
    check(target, dilate3x3, x, iterations=iterations, footprint=footprint, **border)


@pytest.mark.parametrize("footprint", ["square", "cross"])
def test_a_huge_iteration_count_costs_nothing(target, footprint):
    x = samples.values((9, 50), "int16")
    result = target.call(erode3x3, x, iterations=2**31 - 1, footprint=footprint)
    assert_equal(result, np.full_like(x, x.min()))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
@pytest.mark.parametrize("function", [dilate3x3, erode3x3])
def test_64_bit_integers_never_pass_through_a_double(target, dtype, function):
    top = np.iinfo(dtype).max
    x = top - samples.values((5, 20), "uint8").astype(dtype)
    check(target, function, x)
    check(target, function, x, border="constant", cval=top - 77)


def test_keep_missing_makes_nan_missing(target):
    x = np.float32([[1, np.nan, 3, 4]])
    result = target.call(dilate3x3, x, keep_missing=True)
    assert_equal(result, np.float32([[1, np.nan, 4, 4]]))
    result = target.call(opening, x, footprint=[1, 1, 1], keep_missing=True)
    assert_equal(result, np.float32([[1, np.nan, 3, 3]]))
