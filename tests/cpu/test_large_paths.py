"""What only large arrays reach: several tiles, stores that bypass the cache, 64-bit indices."""

from itertools import product

import internals
import numpy as np
import pytest
import reference
import samples
from calls import CALLS
from compare import assert_equal, assert_matches_reference, assert_pooled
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


#: A resampling's tiles follow the size of its result: see test_weighted_paths.py.
TILED = [call for call in CALLS if "size" not in call.options]


@pytest.mark.parametrize("call", TILED, ids=lambda call: call.name)
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((2, 900, 41), "c"), ((2, 4, 9000), "c"), ((7, 70, 201), "strided")],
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


SAME = {"stride": 1, "padding": "same"}
HALVING = {"kernel_size": 3, "stride": 2, "padding": 1}
CHANNELS_LAST = {"axes": (1, 2)}
INDICES = {"return_indices": True}
ROUNDED = {"kernel_size": 2, "mode": "avg"}


def widths(*others, before=(2, 7), after=()):
    return [(*before, width, *after) for width in others]


@pytest.mark.parametrize(
    ("kernel", "dtypes", "shapes", "options"),
    [
        ("halving", "uint8 int16 float16 float64", widths(67, 128, 129, 255), HALVING),
        (
            "halving",
            "int8 float32",
            widths(66, 67, 129),
            {"kernel_size": 3, "stride": 2, "mode": "min"},
        ),
        ("halving", "uint8 float32", widths(66, 67), ROUNDED | {"ceil_mode": True}),
        ("halving", "float16", widths(66, 67), ROUNDED),
        (
            "running",
            "uint8 int16",
            [(2, 60, 97), (300, 66)],
            SAME | {"kernel_size": (31, 12), "mode": "avg"},
        ),
        (
            "running",
            "uint8 uint16",
            [(90, 130)],
            {"kernel_size": 21, "stride": 1, "padding": (0, 20), "mode": "sum"},
        ),
        ("sliding", "uint16 float16 float32", widths(97, 130), SAME | {"kernel_size": 5}),
        ("sliding", "uint8 float64", widths(70, 99), SAME | {"kernel_size": 3, "mode": "avg"}),
        (
            "sliding",
            "int32",
            widths(33, after=[3]),
            {"kernel_size": 5, "stride": 1, **CHANNELS_LAST},
        ),
        ("flat", "uint8 float16 float32", widths(2, 3, before=(9, 900)), HALVING),
        (
            "flat",
            "uint16 float32",
            widths(3, 4, before=(70, 5)),
            SAME | {"kernel_size": (7, 4), "mode": "avg"},
        ),
        ("rounding", "uint8", widths(2, 130, 257), ROUNDED | {"dtype": "uint8"}),
        (
            "rounding",
            "uint16",
            widths(45, after=[3]),
            ROUNDED | {"dtype": "uint16", **CHANNELS_LAST},
        ),
        ("with indices", "float16 float32 float64", widths(3, 64, 131), HALVING | INDICES),
        (
            "with indices",
            "float16 float64",
            widths(6, 65),
            {"kernel_size": 2, "ceil_mode": True, **INDICES},
        ),
        (
            "with indices",
            "float16 float32",
            widths(9, after=[37]),
            HALVING | INDICES | CHANNELS_LAST,
        ),
        (
            "shared rows",
            "uint8 float32",
            [(2, 151, 110)],
            {"kernel_size": (15, 2), "dilation": (4, 1), **SAME},
        ),
        (
            "shared rows",
            "float32",
            [(400, 40)],
            {
                "kernel_size": (31, 1),
                "dilation": (6, 1),
                "stride": (4, 1),
                "padding": (7, 0),
                "mode": "avg",
            },
        ),
        (
            "reduce",
            "int16 float32",
            widths(2, before=[3000]),
            {"kernel_size": (101, 1), "mode": "avg", **SAME},
        ),
    ],
)
def test_each_way_through_small_and_odd_windows(cpu_target, kernel, dtypes, shapes, options):
    styles = ["plain"] if options.get("mode") == "avg" else ["ties", "holes"]
    for dtype, shape, style in product(dtypes.split(), shapes, styles):
        x = samples.values(shape, dtype, style=style)
        name, result = kernel_and_result(acl_ops.pool2d, x, **options)
        assert kernel in name or cpu_target.name.endswith(("tiled", "any-size"))
        assert_pooled(cpu_target, result, reference.pool2d(x, **options))


@pytest.mark.parametrize("dtype", samples.REAL)
@pytest.mark.parametrize("layout", ["c", "cropped", "swapped"])
@pytest.mark.parametrize("shape", [(2, 1, 70001), (2, 131, 557), (1, 30011, 3)], ids=str)
def test_a_long_plane_is_merged_from_chunks(cpu_target, dtype, layout, shape):
    for options in [
        {"mode": "min", **INDICES},
        {"nan_policy": "omit", **INDICES},
        {"mode": "avg", "nan_policy": "omit"},
        {"mode": "rms"},
        {"mode": "sum"},
    ]:
        x = samples.values(shape, dtype)
        if x.dtype.kind == "f" and options.get("mode") != "rms":
            x[0, -1, -2:] = np.nan
        x = samples.LAYOUTS[layout](x)
        name, result = kernel_and_result(acl_ops.pool2d, x, "global", **options)
        assert name.startswith("chunks")
        assert_pooled(cpu_target, result, reference.pool2d(x, "global", **options))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "uint32"])
@pytest.mark.parametrize("window", [2, 3, (9, 2), (40, 3)], ids=str)
def test_integer_sums_widen_in_rows_of_any_length(cpu_target, dtype, window):
    """The cells include the dtype's limits, so a sum in lanes of its own width would wrap."""
    for width, mode in product([3, 7, 8, 12, 17, 67], ["sum", "avg"]):
        x = samples.values((2, 83, width), dtype, style="ties")
        options = {"mode": mode, "axes": (1, 2)}
        result = acl_ops.pool2d(x, window, **options)
        assert_pooled(cpu_target, result, reference.pool2d(x, window, **options))


@pytest.mark.parametrize(
    ("mode", "dtype"), [("rms", "float32"), ("rms", "uint8"), ("sum", "int16"), ("max", ">f4")]
)
@pytest.mark.parametrize("window", [3, (1, 3), (40, 3)], ids=str)
def test_cells_after_the_last_window_reach_no_result(cpu_target, mode, dtype, window):
    """They are staged with the rest of their row, and here they are the largest of their dtype."""
    for width, channels in product([4, 5, 14, 35, 131], [1, 3]):
        x = np.random.default_rng(width).integers(0, 100, (3, 283, width, channels)).astype(dtype)
        x[:, :, width // 3 * 3 :] = (np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype).max
        options = {"mode": mode, "axes": (1, 2)}
        result = acl_ops.pool2d(x, window, **options)
        expected = reference.pool2d(x[:, :, : width // 3 * 3], window, **options)
        assert_pooled(cpu_target, result, expected)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(1, 301, 157, 3), (5, 23, 29, 8), (1, 9, 13, 100)], ids=str)
def test_whole_planes_of_pixels_are_read_in_order(cpu_target, dtype, shape):
    x = samples.values(shape, dtype, style="holes")
    # The engine takes the sums that it can widen as it adds.
    sums = {"float16": [], "int32": ["rms"]}.get(dtype, ["avg", "rms", "sum"])
    for mode in ["max", "min", *sums]:
        options = {"mode": mode, "axes": (1, 2), "nan_policy": "omit"}
        name, result = kernel_and_result(acl_ops.pool2d, x, "global", **options)
        assert name.removeprefix("chunks; ").startswith("interleaved")
        assert_pooled(cpu_target, result, reference.pool2d(x, "global", **options))


@pytest.mark.parametrize("channels", [2, 3, 64])
def test_sums_of_pixels_do_not_drift(cpu_target, channels):
    x = np.full((2**21 // channels, 1, channels), 0.1, np.float32)
    result = acl_ops.pool2d(x, "global", mode="avg", axes=(0, 1))
    assert abs(result - x[0]).max() <= 16 * np.finfo(np.float32).eps / 10
