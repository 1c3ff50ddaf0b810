"""The backward kernels, against what the forward results imply."""

import numpy as np
import pytest
import samples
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


@each_float
@pytest.mark.parametrize("mode", ["max", "min"])
def test_an_extreme_sends_its_gradient_to_the_cell_that_its_index_names(
    backend_target, dtype, mode
):
    @samples.examples(backend_target)
    def check(data):
        shape, options = data.draw(samples.poolings())
        x = data.draw(samples.arrays(backend_target, shape, dtype, ("ties", "holes", "plain")))
        options |= {"mode": mode, "return_indices": data.draw(st.integers(0, 3)) == 3}
        try:
            task_for(acl_ops.pool2d, x, **options)
        except ValueError:
            assume(False)
        values, indices = acl_ops.pool2d(
            x, **options | {"return_indices": True}, backend="array_api"
        )
        slopes = draw_slopes(data, values)
        actual = gradients(backend_target, acl_ops.pool2d, [x], [slopes], **options)
        assume(actual)
        assert_sent_to(indices, slopes, actual[0], options["axes"])


@each_float
@pytest.mark.parametrize("mode", ["sum", "avg"])
def test_a_sum_spreads_its_gradient_over_its_cells(backend_target, dtype, mode):
    @samples.examples(backend_target)
    def check(data):
        shape, options = data.draw(samples.poolings())
        options |= {"mode": mode, "nan_policy": "propagate"}
        x, axes = (
            data.draw(samples.arrays(backend_target, shape, dtype, ["plain"])),
            options["axes"],
        )
        try:
            task = task_for(acl_ops.pool2d, x, **options)
        except ValueError:
            assume(False)
        slopes = draw_slopes(data, np.empty(*task.outputs[0]))
        actual = gradients(backend_target, acl_ops.pool2d, [x], [slopes], **options)
        assume(actual)

        # Pooling ones gives each window's weight, and pooling a unit matrix the cells of each.
        def pooled(x, **changes):
            return acl_ops.pool2d(x, **options | {"axes": (1, 2)} | changes, backend="array_api")

        height, width = (shape[axis] for axis in axes)
        ones = np.ones((1, height, width))
        shares = planes(slopes, axes) * pooled(ones) / pooled(ones, mode="sum")
        down = pooled(np.eye(height)[:, :, None] * ones, mode="sum").any(2)
        along = pooled(np.eye(width)[:, None, :] * ones, mode="sum").any(1)
        assert_close(planes(actual[0], axes), down @ shares @ along.T, down @ abs(shares) @ along.T)


@each_float
@pytest.mark.parametrize("border", ["replicate", "mirror", "constant", "valid"])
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
