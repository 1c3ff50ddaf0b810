"""Pooled sums and means: their dtypes, their rounding, and that they neither overflow nor drift."""

import numpy as np
import pytest
import samples
from checks import check_call, check_pool2d_or_refusal
from compare import assert_equal
from hypothesis import strategies as st

from acl_ops import pool2d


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
        check_pool2d_or_refusal(target, x, options)


@pytest.mark.shared(2)
@pytest.mark.parametrize(
    ("dtype", "mode", "size", "result"),
    [
        ("bool", "sum", (15, 17), "uint8"),
        ("uint8", "sum", (1, 257), "uint16"),
        ("int8", "sum", (16, 16), "int16"),
        ("int8", "sum", (1, 1), "int8"),
        ("float32", "count", (1, 127), "int8"),
    ],
)
def test_a_sum_takes_any_integer_dtype_that_holds_it(target, dtype, mode, size, result):
    x = np.full((17, 260), {"bool": 1, "uint8": 255}.get(dtype, -128), dtype)
    check_call(target, pool2d, x, kernel_size=size, mode=mode, stride=1, dtype=result)


@pytest.mark.parametrize("mode", ["avg", "rms"])
@pytest.mark.parametrize("dtype", ["float16"])
def test_half_floats_do_not_overflow_on_the_way(target, dtype, mode):
    x = np.full((6, 40), 60000, dtype)
    x[1, 1] = np.nan
    check_call(target, pool2d, x, kernel_size=2, mode=mode, nan_policy="omit")


@pytest.mark.parametrize("dtype", samples.INTEGERS[:6])
@pytest.mark.parametrize("size", [(1, 2), 2, (2, 3), 16])
def test_integer_means_round_half_to_even_on_ragged_edges_too(target, dtype, size):
    for shape in [(32, 96), (33, 67)]:
        x = samples.values(shape, dtype, style="ties")
        check_call(target, pool2d, x, kernel_size=size, mode="avg", ceil_mode=True, dtype=dtype)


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
    check_call(
        target, pool2d, np.full((4, 20), np.iinfo(dtype).max, dtype), kernel_size=4, mode="avg"
    )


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
