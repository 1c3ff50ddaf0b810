"""Means and deviations at any offset and magnitude, through each way of taking a window."""

import numpy as np
import pytest
import reference
import samples
from calls import FILTER
from checks import check_call, check_drawn_call
from compare import assert_pooled

import acl_ops
from acl_ops import pool1d, pool2d, pool3d

pytestmark = pytest.mark.shared(4)
needs_wide_reference = pytest.mark.skipif(
    np.finfo(reference.WIDE).maxexp == 1024, reason="the reference's own squares would overflow"
)

#: A shape, and options that lead the back ends to kernels of their own.
WINDOWS = {
    "wide padding": ((40, 70), {"kernel_size": (19, 33), **FILTER, "nan_policy": "omit"}),
    "blocks": ((12, 70), {"kernel_size": 2}),
    "small filter": ((20, 70), {"kernel_size": 3, **FILTER}),
    "wide filter": ((40, 70), {"kernel_size": (17, 31), **FILTER, "border": "reflect"}),
    "wide blocks": ((20, 280), {"kernel_size": (10, 70)}),
    "strided": ((3, 50, 90), {"kernel_size": (30, 40), "stride": (2, 3), "dilation": (1, 2)}),
    "colour": ((30, 60, 3), {"kernel_size": 15, "stride": 1, "axes": (0, 1)}),
    "channels": ((9, 40, 19), {"kernel_size": (2, 20), "stride": 1, "axes": (0, 1)}),
    "series": ((2, 1500), {"kernel_size": (1, 101), "stride": 1}),
    "holes": ((20, 70), {"kernel_size": (15, 14), "stride": 1, "nodata": 7, "min_count": 3}),
    "volume": ((16, 9, 20), {"kernel_size": (14, 3, 5), **FILTER, "axes": (0, 1, 2)}),
    "global": ((2, 150, 301), {"kernel_size": "global"}),
}


def check(target, x, **options):
    name = f"pool{len(options.get('axes', 'yx'))}d"
    if "nodata" in options:
        x = np.where(np.random.default_rng(1).random(x.shape) < 0.3, x.dtype.type(7), x)
    if target.flushes_subnormals:
        x = samples.without_subnormals(x)
    actual = target.call(getattr(acl_ops, name), x, **options)
    assert_pooled(target, actual, getattr(reference, name)(x, **options))


@pytest.mark.unthinned
@pytest.mark.parametrize(
    ("mode", "dtype", "cells", "expected"),
    [
        ("std", "float32", [1e7, 1e7 + 1, 1e7 + 2], (2 / 3) ** 0.5),
        ("std", "uint16", [65535] * 100_000 + [65534], 100_000**0.5 / 100_001),
        ("std", "int64", [17 * 10**17, 17 * 10**17 + 100], 50),
        ("std", "float32", [1e30, 3e30], 1e30),
        ("std", "float32", [1e-30, 3e-30], 1e-30),
        ("rms", "float64", [1e200, -1e200], 1e200),
        ("rms", "float64", [1e-200, -1e-200], 1e-200),
        ("avg", "float32", [3e38, 3e38], 3e38),
        ("var", "float64", [1.2e154, -1.2e154], 1.44e308),
    ],
)
def test_results_that_plain_sums_would_lose(target, mode, dtype, cells, expected):
    actual = target.call(pool1d, np.array(cells, dtype), kernel_size="global", mode=mode)
    np.testing.assert_allclose(actual, [expected], rtol=16 * np.finfo(actual.dtype).eps)


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("dtype", ["uint16", "int32", "uint64", "int64", "float32", "float64"])
def test_a_deviation_far_from_zero(target, dtype, windows):
    shape, options = WINDOWS[windows]
    for seed in range(3):
        check(target, samples.values(shape, dtype, seed, "close"), mode="std", **options)


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_deviation_with_outliers(target, dtype, windows):
    """A centre that is one of them would be far from the mean, which is too small to excuse it."""
    shape, options = WINDOWS[windows]
    x = samples.values(shape, dtype)
    x.flat[::997], x.flat[-1] = 1e6, -1e6
    check(target, x, mode="var", **options)


@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_infinity_makes_a_variance_nan_wherever_it_lies(target, dtype, windows):
    shape, options = WINDOWS[windows]
    x = samples.values(shape, dtype)
    x.flat[::1009] = np.inf
    check(target, x, mode="var", **options)


@needs_wide_reference
@pytest.mark.parametrize("windows", WINDOWS)
@pytest.mark.parametrize("mode", ["avg", "rms", "var", "std"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_magnitude(target, dtype, mode, windows):
    """Huge, ordinary and tiny cells lie in one array, so no one scale would serve it."""
    (shape, options), info = WINDOWS[windows], np.finfo(dtype)
    cells = np.random.default_rng(0).uniform(-0.5, 1, shape)
    sizes = [info.max, info.max**0.5, 1, info.tiny**0.5 / 1000, info.tiny * 1e6]
    for size in sizes[0], sizes[-1]:
        check(target, (cells * size).astype(dtype), mode=mode, **options)
    stripes = np.arange(shape[-1]) * len(sizes) // shape[-1]
    check(target, (cells * np.take(sizes, stripes)).astype(dtype), mode=mode, **options)


@needs_wide_reference
@pytest.mark.parametrize("mode", ["avg", "rms", "var", "std"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_bits_under_any_options(target, dtype, mode):
    @samples.examples(target)
    def _(data):
        x, count, options = data.draw(samples.raster_poolings(target, dtype, mode, ["extreme"]))
        check_drawn_call(target, getattr(acl_ops, f"pool{count}d"), x, **options)


@pytest.mark.parametrize("mode", ["avg", "rms", "std"])
def test_a_huge_cell_changes_no_other_window(backend_target, mode):
    x = samples.values((300, 500), "float64")
    options = {"kernel_size": 3, "mode": mode, "stride": 1}
    before = backend_target.call(pool2d, x, **options)
    x[:2, :2] = np.finfo(x.dtype).max
    after = backend_target.call(pool2d, x, **options)
    assert np.isfinite(after).all() and (after[:2, :2] > 1e307).all()
    after[:2, :2] = before[:2, :2]
    np.testing.assert_array_equal(after, before)


@needs_wide_reference
@pytest.mark.parametrize("mode", ["avg", "rms", "std"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_fused_chain_goes_on_from_the_right_result(fusing_target, dtype, mode):
    options = {"kernel_size": 3, "mode": mode, **FILTER}
    x = np.random.default_rng(0).uniform(0.5, 1, (600, 70)).astype(dtype)
    x[:200] *= np.finfo(dtype).max
    x[400:] *= np.finfo(dtype).tiny * 1e6

    chain = acl_ops.fuse(lambda x: -pool2d(-x, **options))
    actual = fusing_target.to_numpy(chain(fusing_target.to_array(x)))
    assert_pooled(fusing_target, -actual, reference.pool2d(-x, **options))


@needs_wide_reference
@pytest.mark.parametrize("mode", ["avg", "rms", "std"])
@pytest.mark.parametrize("border", [{"border": "reflect"}, {"border": "constant", "cval": 3e38}])
def test_any_magnitude_in_an_array_large_enough_for_kernels_of_its_own(
    backend_target, border, mode
):
    x = np.random.default_rng(0).uniform(0.5, 1, (1024, 1024)).astype(np.float32)
    x[:8] *= np.float32(3e38)
    x[8:16] *= np.float32(1e-32)
    x[16:24], x[24:28, ::9] = 0, np.nan
    options = {"kernel_size": 3, "mode": mode, **FILTER, **border}
    actual, expected = (
        backend_target.call(pool2d, x, **options),
        reference.pool2d(x[:41], **options),
    )
    expected = expected._replace(value=expected.value[:40], scale=expected.scale[:40])
    assert_pooled(backend_target, actual[:40], expected)


@needs_wide_reference
@pytest.mark.parametrize("mode", ["avg", "rms"])
def test_huge_cells_beside_nan_and_infinities_in_wide_windows(target, mode):
    x = np.random.default_rng(0).uniform(-3e38, 3e38, (90, 120)).astype(np.float32)
    x[:30, :30], x[70, 5], x[75, 100], x[5, 100] = np.nan, np.inf, -np.inf, np.nan
    check(target, x, kernel_size=21, mode=mode, stride=1)


@pytest.mark.shared(2)
@pytest.mark.parametrize("size", [3, (7, 9), "global"])
def test_the_deviation_of_heights_does_not_cancel(target, size):
    x = (3000 + 0.03 * samples.values((40, 130), "float64")).astype(np.float32)
    x[5:9, 20:50] = -9999
    check_call(target, pool2d, x, kernel_size=size, mode="std", stride=1, nodata=-9999)
    check_call(target, pool2d, x[10:], kernel_size=size, mode="var", stride=2)


@pytest.mark.shared(2)
@pytest.mark.parametrize(("dtype", "value"), [("float32", 3000.1), ("int32", 2**31 - 3)])
def test_equal_cells_have_no_variance_at_all(target, dtype, value):
    x = np.full((9, 11, 53), value, dtype)
    x[4, 5, ::3] = 0
    assert not target.call(pool3d, x, kernel_size=(3, 5, 7), mode="var", nodata=0, **FILTER).any()
    assert not target.call(pool2d, x[0], kernel_size="global", mode="std").any()
