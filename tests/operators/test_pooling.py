"""Pooling in every mode against the reference, and with odd values and huge options."""

import numpy as np
import pytest
import reference
import samples
from checks import check_call, check_drawn_call, check_pool2d_or_refusal
from compare import assert_equal, assert_pooled
from hypothesis import strategies as st
from samples import HUGE

import acl_ops
from acl_ops import pool2d, pool3d


@pytest.mark.shared(10)
@pytest.mark.parametrize("mode", samples.MODES)
@pytest.mark.parametrize("dtype", samples.REAL)
def test_pooling(target, dtype, mode):
    @samples.examples(target)
    def _(data):
        x, count, options = data.draw(samples.raster_poolings(target, dtype, mode))
        check_drawn_call(target, getattr(acl_ops, f"pool{count}d"), x, **options)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_extremes(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, options = data.draw(samples.poolings())
        options["mode"] = data.draw(st.sampled_from(["max", "min"]))
        options["return_indices"] = data.draw(st.booleans())
        check_pool2d_or_refusal(target, data.draw(samples.arrays(target, shape, dtype)), options)


@pytest.mark.parametrize("mode", ["max", "min", "avg", "rms"])
@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e18])
@pytest.mark.parametrize("size", [3, 12])
def test_one_odd_value_reaches_just_its_windows_from_any_place(target, mode, odd, size):
    x = samples.values((19, 19, 19), "float32")
    places = np.arange(19)
    x[places * 7 % 19, places, places] = odd
    check_call(target, pool2d, x, kernel_size=size, stride=1, padding=1, mode=mode, axes=(0, 1))


def test_huge_options_cost_nothing_and_overflow_nothing(target):
    x = samples.values((5, 7), "float32")
    assert_equal(target.call(pool2d, x, kernel_size=1, dilation=HUGE), x)
    assert_equal(target.call(pool2d, x, kernel_size=1, stride=HUGE), x[:1, :1])
    assert_equal(target.call(pool2d, x, kernel_size=3, stride=1, dilation=HUGE, padding=HUGE), x)
    whole = {"kernel_size": HUGE, "stride": 1, "padding": "same"}
    assert_equal(target.call(pool2d, x, **whole), np.full_like(x, x.max()))
    np.testing.assert_allclose(target.call(pool2d, x, **whole, mode="avg"), x.mean(), atol=1e-5)
    counted = target.call(pool2d, x, **whole, mode="avg", count_include_pad=True)
    np.testing.assert_allclose(counted * float(HUGE) ** 2, x.sum(), atol=1e-3)
    # Two windows far apart: the first holds row or column 0, the second all.
    far = target.call(pool2d, x, kernel_size=HUGE, stride=2**30, padding=[(HUGE - 1, 2**30)] * 2)
    assert_equal(far, np.array([[x[0, 0], x[0].max()], [x[:, 0].max(), x.max()]]))


@pytest.mark.shared(2)
@pytest.mark.parametrize("mode", ["max", "avg", "count", "var", "median", "majority"])
@pytest.mark.usefixtures("_little_memory")
def test_a_huge_window_costs_no_more_than_its_input(backend_target, mode):
    x, options = samples.values((3, 4, 5), "int16", style="ties"), {"mode": mode, "nodata": 0}
    result = backend_target.call(pool3d, x, kernel_size=HUGE, padding="same", **options)
    assert_pooled(backend_target, result, reference.pool3d(x, "global", **options))
