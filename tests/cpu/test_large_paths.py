"""What only large arrays reach: several tiles, stores that bypass the cache, 64-bit indices."""

import internals
import numpy as np
import pytest
import reference
import samples
from calls import CALLS
from compare import assert_equal, assert_matches_reference
from numpy.lib.stride_tricks import sliding_window_view

import acl_ops

each_streaming_call = pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("floor", ["float32"]),
        ("floor", ["float64"]),
        ("logical_not", ["uint8"]),
        ("logical_or", ["bool", "bool"]),
        ("logical_and", ["uint8", "bool"]),
    ],
)


def kernel_and_result(function, *inputs, **options):
    with acl_ops.profile() as events:
        result = function(*inputs, **options)
    return events[0].kernel, result


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((2, 900, 41), "c"), ((2, 4, 9000), "c"), ((5, 30, 201), "strided")],
    ids=str,
)
def test_tiles_meet_without_a_seam(cpu_target, call, shape, layout):
    inputs = [samples.LAYOUTS[layout](x) for x in call.inputs(shape)]
    assert internals.cpu_tiles(call.function, *inputs, **call.options) > 1
    assert_matches_reference(cpu_target, call(*inputs), call.function, *inputs, **call.options)


@each_streaming_call
def test_streamed_stores_at_every_alignment_and_tail(cpu_target, monkeypatch, name, dtypes):
    internals.stream_every_result(monkeypatch)
    for shift in range(65):
        inputs = [samples.values((1100 + 2 * shift,), d, seed) for seed, d in enumerate(dtypes)]
        expected = getattr(np, name)(*inputs)
        memory = np.ones(expected.size + 200, expected.dtype)
        out = memory[shift : shift + expected.size]
        kernel, _ = kernel_and_result(getattr(acl_ops, name), *inputs, out=out)
        assert "streamed" in kernel
        assert_equal(memory, np.pad(expected, (shift, 200 - shift), constant_values=1))


@each_streaming_call
def test_large_results_are_streamed_and_small_ones_are_not(cpu_target, name, dtypes):
    function = getattr(acl_ops, name)
    small = [samples.values((1031,), dtype, seed) for seed, dtype in enumerate(dtypes)]
    repeats = (32 << 20) // small[0].nbytes + 1
    large = [np.tile(x, repeats) for x in small]
    expected = np.tile(getattr(np, name)(*small), repeats).tobytes()
    assert "streamed" not in kernel_and_result(function, *small)[0]
    kernel, profiled = kernel_and_result(function, *large)
    assert "streamed" in kernel
    # Outside a profile, plain arrays take a shorter way to the same kernel.
    for result in profiled, function(*large):
        assert memoryview(result).tobytes() == expected


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize(("side", "paired"), [(65535, False), (70001, True)])
def test_indices_on_both_sides_of_2_to_the_32(cpu_target, dtype, mode, side, paired):
    x = sliding_window_view(samples.values((2 * side - 1,), dtype), side)
    stride = (side - 3) // 2
    options = {"kernel_size": 3, "mode": mode, "return_indices": True}
    kernel, (values, indices) = kernel_and_result(acl_ops.pool2d, x, stride=stride, **options)
    assert ("pairmax" in kernel) == paired
    assert indices.max() >= (2**32 if paired else 2**31)

    held = (np.arange(3)[:, None] * stride + np.arange(3)).ravel()
    expected, places = reference.pool2d(x[np.ix_(held, held)], **options)
    assert_equal(values, expected)
    assert_equal(indices, held[places // 9] * side + held[places % 9])
