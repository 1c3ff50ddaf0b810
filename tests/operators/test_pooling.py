"""pool2d against the reference, and each kind of fault that pooling libraries have had."""

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled
from hypothesis import strategies as st

from acl_ops import pool2d


def check(target, x, **options):
    before = x.tobytes()
    actual = target.call(pool2d, x, **options)
    assert_pooled(target, actual, reference.pool2d(x, **options))
    assert x.tobytes() == before


def check_or_refuse(target, x, options):
    try:
        reference.pool2d(np.zeros(x.shape, bool), **options | {"mode": "max", "dtype": None})
    except ValueError:
        with pytest.raises(ValueError, match="padding"):
            target.call(pool2d, x, **options)
    else:
        check(target, x, **options)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_extremes(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, options = data.draw(samples.poolings())
        options["mode"] = data.draw(st.sampled_from(["max", "min"]))
        options["return_indices"] = data.draw(st.booleans())
        check_or_refuse(target, data.draw(samples.arrays(target, shape, dtype)), options)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_sums(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, options = data.draw(samples.poolings())
        options["mode"] = data.draw(st.sampled_from(["avg", "avg", "sum", "rms"]))
        options["count_include_pad"] = data.draw(st.sampled_from([None, False, True]))
        results = [None, None, "float32", *["float64"] * target.has_64_bits]
        if options["mode"] == "avg" and dtype in samples.INTEGERS[:6]:
            results += [dtype] * 2
        options["dtype"] = data.draw(st.sampled_from(results))
        x = data.draw(samples.arrays(target, shape, dtype, ("plain", "ties", "holes")))
        check_or_refuse(target, x, options)


@pytest.mark.parametrize("mode", ["max", "avg"])
@pytest.mark.parametrize("length", [4, 5, 6, 7])
@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(1, 2, 0), (2, 2, 1), (3, 2, 1), (2, 3, 0)]
)
def test_ceil_mode_starts_no_window_past_the_input_and_counts_no_overhang(
    target, mode, length, size, stride, padding
):
    x = samples.values((length, length), "float32")
    check(target, x, kernel_size=size, stride=stride, padding=padding, mode=mode, ceil_mode=True)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("mode", ["max", "min"])
def test_padding_never_wins_even_against_the_identity(target, dtype, mode):
    ends = (-np.inf, np.inf) if dtype == "float32" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.full((3, 5), ends[mode == "min"], dtype)
    for indices in (False, True):
        check(target, x, kernel_size=3, stride=1, padding=2, mode=mode, return_indices=indices)


@pytest.mark.parametrize("mode", ["max", "min", "avg", "rms"])
@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e18])
@pytest.mark.parametrize("size", [3, 12])
def test_one_odd_value_reaches_just_its_windows_from_any_place(target, mode, odd, size):
    x = samples.values((19, 19, 19), "float32")
    places = np.arange(19)
    x[places * 7 % 19, places, places] = odd
    check(target, x, kernel_size=size, stride=1, padding=1, mode=mode, axes=(0, 1))


@pytest.mark.parametrize("mode", ["avg", "rms"])
@pytest.mark.parametrize("dtype", ["float16"])
def test_half_floats_do_not_overflow_on_the_way(target, dtype, mode):
    x = np.full((6, 40), 60000, dtype)
    x[1, 1] = np.nan
    check(target, x, kernel_size=2, mode=mode, nan_policy="omit")


@pytest.mark.parametrize("dtype", samples.INTEGERS[:6])
@pytest.mark.parametrize("size", [(1, 2), 2, (2, 3), 16])
def test_integer_means_round_half_to_even_on_ragged_edges_too(target, dtype, size):
    for shape in [(32, 96), (33, 67)]:
        x = samples.values(shape, dtype, style="ties")
        check(target, x, kernel_size=size, mode="avg", ceil_mode=True, dtype=dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "uint32"])
def test_integer_means_of_large_windows_are_exact(target, dtype):
    x = np.full((1100, 1000), np.iinfo(dtype).max, dtype)
    x[:550] -= 1
    options = {"kernel_size": "global", "mode": "avg", "dtype": dtype}
    assert_equal(target.call(pool2d, x, **options), x[:1, :1])
    x[0, 0] += 1
    assert_equal(target.call(pool2d, x, **options), x[-1:, :1])


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_64_bit_averages_never_wrap(target, dtype):
    check(target, np.full((4, 20), np.iinfo(dtype).max, dtype), kernel_size=4, mode="avg")


@pytest.mark.parametrize("dtype", samples.FLOATS)
@pytest.mark.parametrize("shape", [(1500, 1500), (1, 2**20), (2**18, 3)])
def test_large_sums_do_not_drift(target, dtype, shape):
    x = np.full(shape, 0.1, dtype)
    for mode in ("avg", "rms"):
        result = target.call(pool2d, x, kernel_size="global", mode=mode)
        assert abs(result - x[0, 0]) <= (2 if dtype == "float16" else 16) * np.finfo(dtype).eps / 10


def test_wide_sliding_sums_do_not_drift(target):
    x = np.full((700, 700), 0.1, np.float32)
    result = target.call(pool2d, x, kernel_size=601, stride=1, mode="avg")
    assert abs(result - x[0, 0]).max() <= 16 * np.finfo(np.float32).eps / 10


HUGE = 2**31 - 1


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


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 2, "stride": 1, "padding": 2},
        {"kernel_size": 2, "stride": 1, "padding": ((0, 0), (0, 2))},
        {"kernel_size": 2, "stride": 1, "dilation": 3, "padding": 3},
        {"kernel_size": 2, "stride": 1, "dilation": HUGE, "padding": HUGE},
    ],
)
def test_a_window_without_input_is_refused(target, options):
    with pytest.raises(ValueError, match="padding"):
        target.call(pool2d, np.ones((2, 2), np.float32), **options)
