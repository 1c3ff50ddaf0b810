"""Dilation, erosion, opening and closing against the reference, by 3x3 and any other footprint."""

import numpy as np
import pytest
import reference
import samples
from calls import DISK
from checks import check_drawn_call
from compare import assert_equal
from hypothesis import strategies as st
from samples import HUGE

import acl_ops
from acl_ops import dilate, dilate3x3, erode3x3, opening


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


@pytest.mark.shared(10)
@pytest.mark.parametrize("name", ["dilate", "erode", "opening", "closing"])
@pytest.mark.parametrize("dtype", samples.REAL)
def test_morphology(target, dtype, name):
    @samples.examples(target)
    def _(data):
        x, options = data.draw(samples.morphologies(target, dtype))
        check_drawn_call(target, getattr(acl_ops, name), x, **options)


@pytest.mark.shared(2)
@pytest.mark.parametrize("footprint", [3, 2, DISK, [[0, 1, 0], [1, 1, 1], [0, 1, 0]]])
@pytest.mark.parametrize("border", [None, "wrap", "mirror"])
def test_iterations_equal_repeated_calls_with_holes(backend_target, footprint, border):
    x = samples.values((13, 21), "int16")
    x[2:, :17] = -1
    options, expected = {"footprint": footprint, "border": border, "nodata": -1}, x
    for iterations in range(1, 8):
        expected = backend_target.call(dilate, expected, **options)
        if iterations in (2, 7):
            assert_equal(backend_target.call(dilate, x, iterations=iterations, **options), expected)


@pytest.mark.shared(2)
@pytest.mark.parametrize("footprint", [4, [[1, 0, 0, 0], [0, 0, 0, 0]]])
def test_an_opening_never_exceeds_its_input(target, footprint):
    x = samples.values((7, 30), "int8")
    opened = target.call(opening, x, footprint=footprint)
    assert (opened <= x).all() and (target.call(acl_ops.closing, x, footprint=footprint) >= x).all()
    assert_equal(target.call(opening, opened, footprint=footprint), opened)


@pytest.mark.shared(2)
@pytest.mark.slow
@pytest.mark.parametrize("border", [None, "wrap", "reflect"])
@pytest.mark.usefixtures("_little_memory")
def test_huge_footprints_and_iterations_reach_every_cell(backend_target, border):
    x = samples.values((100, 4, 5), "int16", style="ties")
    expected = np.broadcast_to(reference.pool2d(x, "global", mode="min", nodata=0), x.shape)
    ways = [
        {"footprint": 1025, "iterations": HUGE},
        {"footprint": [[0, 1, 0], [1, 1, 1], [0, 1, 0]], "iterations": HUGE},
        *[{"footprint": np.tri(1025, k=512, dtype=bool)}] * (border is None),
    ]
    for way in ways:
        result = backend_target.call(acl_ops.erode, x, border=border, nodata=0, **way)
        assert_equal(result, expected)


@pytest.mark.shared(2)
@pytest.mark.usefixtures("_little_memory")
def test_a_namespace_pads_no_further_than_a_footprint_meets_the_input():
    x = samples.values((100, 4, 5), "int16")
    result = dilate(x, np.tri(1025, k=512, dtype=bool), backend="array_api")
    assert_equal(result, np.broadcast_to(x.max((1, 2), keepdims=True), x.shape))


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0), [1], 0])
def test_one_number_is_the_side_along_every_axis(target, axes):
    x = samples.values((5, 6, 7), "uint8")
    expected = reference.opening(x, np.ones((3,) * np.size(axes)), axes=axes)
    assert_equal(target.call(opening, x, footprint=3, axes=axes), expected)


def test_one_number_suits_a_line_but_no_huge_cube():
    assert dilate(np.array([0, 0, 5, 0, 0]), 3).tolist() == [0, 5, 5, 5, 0]
    with pytest.raises(ValueError, match=r"footprint .* got shape \(300, 300, 300\)"):
        dilate(np.ones((2, 2, 2)), 300, axes=(0, 1, 2))
