"""The backward kernels, against the reference's gradients and what the forward results imply."""

import numpy as np
import pytest
import reference
import samples
from compare import reference_of
from hypothesis import assume
from hypothesis import strategies as st
from internals import gradients, task_for

import acl_ops

each_float = pytest.mark.parametrize("dtype", samples.FLOATS)


def draw_slopes(data, like):
    """Small integers, so that most sums of them are exact."""
    values = np.random.default_rng(0).integers(-4, 5, like.shape).astype(like.dtype)
    return samples.LAYOUTS[data.draw(samples.layouts)](values)


def planes(x, axes):
    x = np.moveaxis(x, axes, (-2, -1))
    return x.reshape(-1, *x.shape[-2:])


def assert_close(actual, expected, scale):
    assert (abs(actual - expected) <= 8 * np.finfo(actual.dtype).eps * scale).all()


def assert_sent_to(indices, slopes, actual, axes):
    for chosen, given, got in zip(
        *(planes(x, axes) for x in (indices, slopes, actual)), strict=True
    ):
        expected = np.bincount(chosen.ravel(), given.ravel(), got.size).astype(got.dtype)
        np.testing.assert_array_equal(got.ravel(), expected)


def check_gradient(target, function, x, slopes, expected, **options):
    """A float sum has the tolerance of the forward pass, and so does a root that divides it."""
    (actual,) = gradients(target, function, [x], [slopes], **options)
    assert actual.dtype.name == slopes.dtype.name
    precision = np.finfo(actual.dtype)
    limit = (2 if actual.itemsize == 2 else 32) * precision.eps * expected.scale
    is_close = abs(actual - expected.value) <= limit + precision.smallest_subnormal
    assert (is_close | (abs(expected.value) > precision.max)).all()


each_mode = pytest.mark.parametrize("mode", sorted({*samples.MODES, "quantile"} - {"count"}))


def check_drawn_gradient(target, data, function, x, **options):
    if (mode := options["mode"]) not in ("max", "min"):
        # An infinity or a NaN among the valid cells leaves a gradient undefined.
        keeps_nan = options["nan_policy"] == "omit" or mode in ("median", "quantile", "majority")
        x = np.nan_to_num(x, nan=np.nan if keeps_nan else 1, posinf=2, neginf=3)
        assume(np.isfinite(options.get("cval", 0)))
    try:
        task = task_for(function, x, **options)
    except ValueError:
        assume(False)
    slopes = draw_slopes(data, np.empty(*task.outputs[0]))
    expected = reference_of(function)(x, **options, slopes=slopes)
    check_gradient(target, function, x, slopes, expected, **options)


@pytest.mark.parametrize("mode", ["sum", "avg", "max"])
@pytest.mark.parametrize(("stride", "padding"), [(1, (1, 1)), (9, (6, 0)), (9, (7, 3))])
def test_windows_that_hold_only_a_constant_have_no_gradient(backend_target, mode, stride, padding):
    x, slopes = np.ones((3, 2), np.float32), np.ones((3, 1), np.float32)
    options = {"kernel_size": 2, "stride": stride, "dilation": 3, "padding": [padding]}
    options |= {"mode": mode, "border": "constant", "cval": 0}
    (actual,) = gradients(backend_target, acl_ops.pool1d, [x], [slopes], **options)
    assert actual.shape == x.shape and not actual.any()


@each_float
@each_mode
def test_pooling_has_the_gradient_of_the_reference(backend_target, dtype, mode):
    @samples.examples(backend_target)
    def check(data):
        x, count, options = data.draw(samples.raster_poolings(backend_target, dtype, mode))
        check_drawn_gradient(backend_target, data, getattr(acl_ops, f"pool{count}d"), x, **options)


@each_mode
@pytest.mark.shared(2)
def test_focal_has_the_gradient_of_the_reference(backend_target, mode):
    @samples.examples(backend_target)
    def check(data):
        dtype = data.draw(st.sampled_from(samples.FLOATS))
        x, options = data.draw(samples.focals(backend_target, dtype, mode))
        # A Composite's gradient is chained by the array's library.
        assume(len({*np.ravel(options.get("border", "")).tolist()}) == 1)
        check_drawn_gradient(backend_target, data, acl_ops.focal, x, **options)


@pytest.mark.parametrize("mode", ["max", "min"])
def test_a_nan_has_its_gradient_where_other_windows_are_empty(backend_target, mode):
    x, slopes = np.float32([[np.nan, 2, 3]]), np.float32([[1, 10, 100]])
    options = {"window": [[True, False]], "mode": mode}
    (actual,) = gradients(backend_target, acl_ops.focal, [x], [slopes], **options)
    assert actual.tolist() == [[10, 100, 0]]


@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize("border", [None, "replicate"])
@pytest.mark.parametrize(("side", "expected"), [(1, 1), (3, 11)])
def test_a_window_of_omitted_nan_has_no_gradient(backend_target, mode, border, side, expected):
    x, slopes = np.float32([[2, np.nan, np.nan, np.nan]]), np.float32([[1, 10, 100, 1000]])
    options = {"window": (1, side), "mode": mode, "border": border, "nan_policy": "omit"}
    (actual,) = gradients(backend_target, acl_ops.focal, [x], [slopes], **options)
    assert actual.tolist() == [[expected, 0, 0, 0]]


@each_float
@pytest.mark.parametrize("mode", ["max", "min"])
def test_a_footprint_sends_its_gradient_to_its_first_extreme(backend_target, dtype, mode):
    function = acl_ops.dilate if mode == "max" else acl_ops.erode

    @samples.examples(backend_target)
    def check(data):
        x, options = data.draw(samples.morphologies(backend_target, dtype))
        del options["iterations"]
        try:
            task = task_for(function, x, **options)
        except ValueError:
            assume(False)
        slopes = draw_slopes(data, np.empty(*task.outputs[0]))
        expected = reference.extreme_gradient(mode, x, slopes, **options)
        check_gradient(backend_target, function, x, slopes, expected, **options)


@pytest.mark.parametrize("mode", ["max", "sum", "avg", "std", "median"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 900), {"kernel_size": 300, "stride": 1, "padding": 150}),
        ((2, 900), {"kernel_size": 301, "stride": 1, "padding": "same", "border": "reflect"}),
        ((900, 3), {"kernel_size": 200, "stride": 3, "dilation": 2, "padding": 70, "axes": 0}),
        ((1, 5), {"kernel_size": 41, "stride": 1, "padding": 20, "border": "wrap"}),
        ((50, 45), {"kernel_size": (35, 33), "stride": 1, "padding": 16, "nodata": 0}),
        ((70, 80), {"kernel_size": (40, 11), "stride": (1, 2), "padding": 3, "ceil_mode": True}),
        ((150, 290), {"kernel_size": 11, "stride": 1, "padding": 5}),
        ((20, 60, 70), {"kernel_size": 3, "stride": 2, "padding": 1, "axes": (2, 0, 1)}),
    ],
)
@pytest.mark.shared(3)
def test_cells_in_many_windows(backend_target, mode, shape, options):
    axes = options.get("axes", (0, 1) if min(shape[-2:]) > 5 else 0)
    function = getattr(acl_ops, f"pool{np.size(axes)}d")
    x, options = samples.values(shape, "float32", style="ties"), options | {"mode": mode}
    slopes = samples.values(task_for(function, x, **options).outputs[0].shape, "float32", 1).round()
    expected = reference.pool(np.size(axes), x, **options, slopes=slopes)
    check_gradient(backend_target, function, x, slopes, expected, **options)


@each_float
@pytest.mark.parametrize("border", ["replicate", "mirror", "wrap", "constant", "valid"])
def test_sobel_is_transposed(backend_target, dtype, border):
    @samples.examples(backend_target)
    def check(data):
        shape, axes = data.draw(samples.image_shapes())
        assume(border != "valid" or min(shape[axis] for axis in axes) > 2)
        x = data.draw(samples.arrays(backend_target, shape, dtype, ["plain"]))
        options = {"border": border, "axes": axes, "cval": 0 if border == "constant" else None}
        like = np.empty(*task_for(acl_ops.sobel3x3, x, **options).outputs[0])
        slopes = [draw_slopes(data, like), np.flip(draw_slopes(data, like))]
        (actual,) = gradients(backend_target, acl_ops.sobel3x3, [x], slopes, **options)
        # With whole numbers, <gradient, probe> = <slopes, sobel(probe)> holds exactly.
        probe = np.random.default_rng(1).integers(1, 2**30, shape).astype(np.float64)
        derivatives = acl_ops.sobel3x3(probe, **options, backend="array_api")
        assert (actual * probe).sum() == sum(
            (a * b).sum() for a, b in zip(slopes, derivatives, strict=True)
        )


@each_float
@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("degrees", [False, True])
def test_magnitude_and_phase(backend_target, dtype, norm, degrees):
    x, y = (samples.values((3, 37), dtype, seed) for seed in (0, 1))
    x[0, :5], y[0, 3:8] = 0, 0
    of_length, of_angle = (samples.values(x.shape, dtype, seed) / 100 for seed in (2, 3))
    wide_x, wide_y = x.astype(np.float64), y.astype(np.float64)
    length = np.where((x == 0) & (y == 0), np.inf, np.hypot(wide_x, wide_y))
    by_length = of_length * (np.sign([x, y]) if norm == "l1" else [wide_x, wide_y] / length)
    by_angle = of_angle * ([-wide_y, wide_x] / length**2) * (np.degrees(1) if degrees else 1)
    for function, slopes, options, terms in [
        (acl_ops.magnitude, [of_length], {"norm": norm}, [by_length]),
        (acl_ops.phase, [of_angle], {"degrees": degrees}, [by_angle]),
        (
            acl_ops.magnitude_phase,
            [of_length, of_angle],
            {"norm": norm, "degrees": degrees},
            [by_length, by_angle],
        ),
    ]:
        actual = np.array(gradients(backend_target, function, [x, y], slopes, **options))
        assert_close(actual, sum(terms), sum(map(abs, terms)) + np.finfo(dtype).tiny)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 70, 6500), {"kernel_size": 3, "stride": 2, "padding": 1}),
        ((2, 300, 259), {"kernel_size": 3, "stride": 2, "padding": 1}),
        ((3, 90, 7000), {"kernel_size": (33, 41), "stride": (30, 40)}),
        ((3, 150, 130), {"kernel_size": "global"}),
        ((2, 24, 24, 192), {"kernel_size": 5, "stride": 1, "padding": 2, "axes": (1, 2)}),
        ((1, 40, 200, 48), {"kernel_size": 3, "stride": 2, "padding": 1, "axes": (1, 2)}),
    ],
)
def test_arrays_of_many_tiles(backend_target, shape, options):
    x = samples.values(shape, "float32", style="ties")
    values, indices = acl_ops.pool2d(x, **options, return_indices=True, backend="array_api")
    slopes = samples.values(values.shape, "float32", 1).round()
    (actual,) = gradients(backend_target, acl_ops.pool2d, [x], [slopes], **options)
    assert_sent_to(indices, slopes, actual, options.get("axes", (1, 2)))
    (spread,) = gradients(backend_target, acl_ops.pool2d, [x], [slopes], mode="sum", **options)
    probe = np.random.default_rng(1).integers(1, 2**10, shape).astype(np.float64)
    assert (spread * probe).sum() == (slopes * acl_ops.pool2d(probe, mode="sum", **options)).sum()
