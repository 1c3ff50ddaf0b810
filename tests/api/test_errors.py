"""Bad input gets the right error, which names the argument, and leaves `out` alone."""

import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import acl_ops
from acl_ops import dilate3x3, floor, logical_or, magnitude_phase, phase, pool2d, sobel3x3

X = np.ones((6, 6), np.float32)
BYTES, SHORTS = X.astype(np.uint8), X.astype(np.int16)

POOLING = [
    ({"kernel_size": 2.0}, TypeError, "kernel_size"),
    ({"kernel_size": (2, 2.0)}, TypeError, "kernel_size"),
    ({"kernel_size": None}, TypeError, "kernel_size"),
    ({"kernel_size": 0}, ValueError, "kernel_size.*got 0"),
    ({"kernel_size": 2**31}, ValueError, "kernel_size"),
    ({"kernel_size": 7}, ValueError, "kernel_size 7"),
    ({"kernel_size": (2, 2, 2)}, ValueError, "kernel_size"),
    ({"kernel_size": "all"}, ValueError, "global"),
    ({"kernel_size": "global", "padding": 1}, ValueError, "padding"),
    ({"kernel_size": "global", "dilation": 2}, ValueError, "dilation"),
    ({"stride": 0}, ValueError, "stride"),
    ({"stride": 2**63}, ValueError, "stride"),
    ({"dilation": -1}, ValueError, "dilation"),
    ({"padding": -1}, ValueError, "padding"),
    ({"padding": "SAME"}, ValueError, "same_lower"),
    ({"padding": (1, 1, 1, 1)}, ValueError, "padding"),
    ({"padding": None}, TypeError, "padding"),
    ({"mode": "l2"}, ValueError, "rms"),
    ({"mode": "mean"}, ValueError, "avg"),
    ({"mode": max}, TypeError, "mode"),
    ({"ceil_mode": "yes"}, TypeError, "ceil_mode"),
    ({"count_include_pad": 2}, TypeError, "count_include_pad"),
    ({"nan_policy": "raise"}, ValueError, "omit"),
    ({"mode": "avg", "return_indices": True}, ValueError, "return_indices"),
    ({"axes": 0}, TypeError, "axes"),
    ({"axes": (0, 2)}, ValueError, "axes"),
    ({"axes": (1, -1)}, ValueError, "axes"),
    ({"axes": (0,)}, ValueError, "axes"),
    ({"dtype": "float64"}, TypeError, "float32"),
    ({"mode": "avg", "dtype": "uint8"}, TypeError, "dtype"),
    ({"mode": "avg", "dtype": "nonsense"}, TypeError, "dtype"),
    ({"backend": "gpu"}, ValueError, "opencl"),
    ({"backend": "cuda"}, acl_ops.BackendError, "cuda"),
]
CALLS = [
    *((pool2d, (X,), {"kernel_size": 2} | options, *rest) for options, *rest in POOLING),
    (pool2d, (X[0],), {"kernel_size": 2}, ValueError, "dimensions"),
    (pool2d, (X.astype(complex),), {"kernel_size": 2}, TypeError, "complex"),
    (floor, (X.astype(object),), {}, TypeError, "object"),
    (floor, (X.astype("M8[s]"),), {}, TypeError, "datetime"),
    (floor, ("1.5",), {}, TypeError, "dtype"),
    (floor, (None,), {}, TypeError, "dtype"),
    (logical_or, (X, X.astype(str)), {}, TypeError, "x2"),
    (logical_or, (X, X[:2]), {}, ValueError, r"\(6, 6\) and \(2, 6\)"),
    (dilate3x3, (X,), {"iterations": -1}, ValueError, "iterations"),
    (dilate3x3, (X,), {"iterations": 1.0}, TypeError, "iterations"),
    (dilate3x3, (X,), {"footprint": "disk"}, ValueError, "cross"),
    (dilate3x3, (X,), {"border": "nearest"}, ValueError, "replicate"),
    (dilate3x3, (X,), {"border": "constant"}, ValueError, "cval"),
    (dilate3x3, (X,), {"cval": 0}, ValueError, "constant"),
    (dilate3x3, (X,), {"border": "constant", "cval": 1e39}, ValueError, "cval"),
    (dilate3x3, (X,), {"border": "constant", "cval": "0"}, TypeError, "cval"),
    (dilate3x3, (BYTES,), {"border": "constant", "cval": 256}, ValueError, "0 to 255"),
    (dilate3x3, (BYTES,), {"border": "constant", "cval": 0.5}, ValueError, "whole"),
    (dilate3x3, (BYTES,), {"border": "constant", "cval": np.nan}, ValueError, "cval"),
    (dilate3x3, (X,), {"border": "valid", "iterations": 3}, ValueError, "7 or more"),
    (sobel3x3, (X[:2],), {"border": "valid"}, ValueError, "valid"),
    (magnitude_phase, (X, X), {"norm": "max"}, ValueError, "l1"),
    (magnitude_phase, (X, SHORTS), {"fixed_point": True}, TypeError, "int16"),
    (magnitude_phase, (X, 1j), {}, TypeError, "gy"),
    (phase, (SHORTS, SHORTS), {"fixed_point": True, "degrees": True}, ValueError, "degrees"),
]


@pytest.mark.parametrize(("function", "inputs", "options", "error", "words"), CALLS)
def test_calls_and_plans_raise_alike(function, inputs, options, error, words):
    out = np.full((3, 3), 7, np.float32)
    pool2d(X, 2)  # A remembered call must not let a bad twin through.
    with pytest.raises(error, match=words) as called:
        function(*inputs, **options, out=out)
    assert (out == 7).all()
    with pytest.raises(error, match=words):
        function(*inputs, **options)
    with pytest.raises(error) as planned:
        acl_ops.plan(function, *inputs, **options)
    assert str(planned.value) == str(called.value)


def test_an_equal_option_of_the_wrong_type_is_not_taken_from_the_cache():
    for good, bad in [(3, 3.0), ((3, 3), (3, 3.0))]:
        for _ in range(2):
            pool2d(X, good)
        with pytest.raises(TypeError):
            pool2d(X, bad)


def test_a_changed_option_is_read_again():
    size = np.array(2)
    assert pool2d(X, size).shape == (3, 3)
    size += 1
    assert pool2d(X, size).shape == (2, 2)


@pytest.mark.parametrize("function", [floor, dilate3x3])
@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        (np.zeros((6, 6)), TypeError, "float32"),
        (np.zeros((1, 6, 6), np.float32), ValueError, r"\(6, 6\)"),
        (np.zeros((6, 6), np.float32).tolist(), TypeError, "NumPy array"),
        (np.frombuffer(bytes(144), np.float32).reshape(6, 6), ValueError, "read-only"),
        (as_strided(np.zeros(11, np.float32), (6, 6), (4, 4)), ValueError, "overlaps itself"),
    ],
)
def test_a_bad_out_is_refused_untouched(function, out, error, words):
    with pytest.raises(error, match=words):
        function(X, out=out)
    assert not np.any(out)


def test_a_bad_half_of_a_pair_leaves_the_other_untouched():
    good = np.full_like(X, 7)
    for out, error in [(good, TypeError), ((good, X[1:]), ValueError), ((good, good), ValueError)]:
        with pytest.raises(error, match="out"):
            sobel3x3(X, out=out)
    assert (good == 7).all()


def test_interleaved_outs_do_not_count_as_overlapping():
    both = np.empty((6, 6, 2), np.float32)
    magnitude_phase(X, X, degrees=True, out=(both[..., 0], both[..., 1]))
    np.testing.assert_allclose(both, np.broadcast_to([2**0.5, 45], both.shape), rtol=1e-6)


def test_channels_last_warns_every_time_at_the_callers_line():
    image = np.zeros((16, 16, 3), np.uint8)
    for _ in range(3):
        with pytest.warns(UserWarning, match=r"axes=\(-3, -2\).*axes=\(-2, -1\)") as caught:
            dilate3x3(image)
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        dilate3x3(image, axes=(-2, -1))
        dilate3x3(image[1:])
