"""A border for each axis, and windows that lie wholly in a border."""

import numpy as np
import pytest
import reference
import samples
from calls import DISK, FILTER
from checks import check_call, check_drawn_call
from compare import assert_equal
from hypothesis import strategies as st

import acl_ops
from acl_ops import dilate, dilate3x3, pool1d, pool2d, pool3d, sobel3x3

pytestmark = pytest.mark.shared(2)
dtypes = ["float32", "uint8", "int16"]


@pytest.mark.parametrize("mode", samples.MODES)
def test_pooling(target, mode):
    @samples.examples(target)
    def check(data):
        dtype = data.draw(st.sampled_from([*filter(target.supports, samples.REAL)]))
        x, count, options = data.draw(samples.bordered_poolings(target, dtype, mode))
        check_drawn_call(target, getattr(acl_ops, f"pool{count}d"), x, **options)


@pytest.mark.parametrize("dtype", dtypes)
@pytest.mark.parametrize("name", ["dilate", "erode", "opening", "closing"])
def test_morphology(target, name, dtype):
    @samples.examples(target)
    def check(data):
        x, options = data.draw(samples.mixed_morphologies(target, dtype))
        check_drawn_call(target, getattr(acl_ops, name), x, **options)


@pytest.mark.parametrize("dtype", dtypes)
def test_sobel(target, dtype):
    @samples.examples(target)
    def check(data):
        x, options = data.draw(samples.mixed_sobels(target, dtype))
        check_drawn_call(target, sobel3x3, x, **options)


@pytest.mark.parametrize("border", [("wrap", "replicate"), ("constant", "wrap"), ("valid", "wrap")])
@pytest.mark.parametrize("iterations", [6, 19])
def test_a_point_grows_to_a_diamond_across_the_seam(target, border, iterations):
    x = np.zeros((45, 14), np.uint8)
    x[20, 1] = x[44, 13] = 9
    options = {"border": border, "cval": 1 if "constant" in border else None}
    check_call(target, dilate3x3, x, footprint="cross", iterations=iterations, **options)


def test_the_stronger_border_has_the_corners(target):
    x, options = np.ones((1, 1), np.int16), {"kernel_size": 3, "mode": "sum", **FILTER}
    for border, total in (("wrap", "constant"), 63), ((None, "constant"), 21):
        for each in border, border[::-1]:
            assert target.call(pool2d, x, **options, border=each, cval=10).tolist() == [[total]]
    assert target.call(pool2d, x, **options, border=(None, "wrap")).tolist() == [[3]]


@pytest.mark.parametrize("counts", [None, True, False])
def test_an_axis_without_a_border_divides_as_ever(counts):
    x = samples.values((6, 7), "uint8")
    options = {"mode": "avg", "stride": 2, "count_include_pad": counts, "ceil_mode": True}
    expected = pool2d(np.pad(x, [(0, 0), (1, 1)], "wrap"), 3, padding=(1, 0), **options)
    assert_equal(pool2d(x, 3, padding=1, border=(None, "wrap"), **options), expected)


def test_a_window_may_lie_wholly_in_a_border(target):
    x, options = np.int16([1, 2, 3]), {"kernel_size": 1, "padding": [(4, 2)]}
    for border, name in ("wrap", "wrap"), ("mirror", "reflect"), ("replicate", "edge"):
        assert_equal(target.call(pool1d, x, **options, border=border), np.pad(x, (4, 2), name))
    framed = target.call(pool1d, x, **options, border="constant", cval=7)
    assert framed.tolist() == [7, 7, 7, 7, 1, 2, 3, 7, 7]


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("padding", ["same", 2])
def test_one_call_serves_many_small_shapes(stride, padding):
    options = {"stride": stride, "padding": padding, "ceil_mode": True, "border": (None, "wrap")}
    for shape in np.ndindex(7, 7):
        x = samples.values(np.add(shape, 1), "uint8")
        assert_equal(pool2d(x, 3, **options), reference.pool2d(x, 3, **options))


@pytest.mark.parametrize("border", [(None, "wrap"), ("wrap", "mirror"), ("replicate", "mirror")])
def test_an_image_that_runs_in_bands(border):
    x = samples.values((700, 400), "float32")
    for options in {"kernel_size": 3, **FILTER}, {"kernel_size": 3, "padding": 2, "ceil_mode": 1}:
        options["border"] = border
        assert_equal(pool2d(x, **options), reference.pool2d(x, **options))
    filled = {"border": border} if all(border) else {"border": ("constant", "wrap"), "cval": 5}
    far = {"kernel_size": 2, "padding": 150, **filled}
    assert_equal(pool2d(x, **far), reference.pool2d(x, **far))
    assert_equal(sobel3x3(x, **filled).gy, reference.sobel3x3(x, **filled)[1])
    expected = reference.opening(x, DISK, border=border)
    assert_equal(acl_ops.opening(x, DISK, border=border), expected)


@pytest.mark.parametrize("name", [None, "wrap", "constant"])
def test_equal_entries_are_the_plain_border(name):
    x, cval = samples.values((20, 30), "uint8"), 3 if name == "constant" else None
    with acl_ops.profile() as events:
        results = [pool2d(x, 3, **FILTER, border=b, cval=cval) for b in (name, [name, name])]
    assert_equal(*results)
    assert events[0].kernel == events[1].kernel


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (pool2d, {"border": ("wrap",)}, ValueError, r"one border, or a pair, got \('wrap',\)"),
        (pool2d, {"border": ("valid", "wrap")}, ValueError, "not for pooling"),
        (pool2d, {"border": (None, "warp")}, ValueError, "border must be one of .* got 'warp'"),
        (pool2d, {"border": (None, "constant")}, ValueError, "needs a cval"),
        (pool2d, {"border": (None, "wrap"), "cval": 1}, ValueError, "cval=1 needs"),
        (pool2d, {"border": (None, "wrap"), "return_indices": True}, ValueError, "no index"),
        (pool2d, {"border": (None, "wrap"), "padding": 3}, ValueError, "none of x's 4 rows"),
        (pool2d, {"border": (None, "wrap"), "padding": (1, 2000)}, ValueError, "at most 1024"),
        (pool2d, {"border": ("mirror", "wrap"), "count_include_pad": 0}, ValueError, "count"),
        (dilate3x3, {"border": (None, "wrap")}, TypeError, "got None"),
        (sobel3x3, {"border": (None, "wrap")}, TypeError, "got None"),
        (dilate, {"footprint": 5, "border": ("valid", "wrap")}, ValueError, "'valid' needs"),
        (dilate, {"footprint": [1, 1], "border": (None, "wrap")}, ValueError, "sequence of one"),
    ],
)
def test_what_is_refused(function, options, error, message):
    given = {"kernel_size": 3, "padding": 1} if function is pool2d else {}
    with pytest.raises(error, match=message):
        function(np.ones((4, 4), np.float32), **given | options)


@pytest.mark.usefixtures("_little_memory")
def test_the_widest_borders_of_a_volume_are_never_made_at_once():
    x = samples.values((3, 3, 3), "uint8")
    result = pool3d(x, 2049, border=("wrap", "wrap", "mirror"), **FILTER)
    assert_equal(result, np.full_like(x, x.max()))
