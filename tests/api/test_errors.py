"""Bad input gets the right error, which names the argument, and leaves `out` alone."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import acl_ops
from acl_ops import (
    dilate,
    dilate3x3,
    floor,
    logical_or,
    magnitude_phase,
    opening,
    phase,
    pool1d,
    pool2d,
    pool3d,
    sobel3x3,
)

X = np.ones((6, 6), np.float32)
BYTES, SHORTS = X.astype(np.uint8), X.astype(np.int16)
COUNT = {"mode": "count", "dtype": "int64"}
TOO_WIDE = {"kernel_size": 1025, "padding": "same"}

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
    ({"mode": "average"}, ValueError, "avg"),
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
    ({"border": "wrap"}, ValueError, "stride=1, padding='same'"),
    ({"border": "wrap", "padding": "valid"}, ValueError, "stride=1, padding='same'"),
    ({"border": "valid", "padding": 1}, ValueError, "border='valid'"),
    ({"border": "edge", "padding": 1}, ValueError, "border.*replicate"),
    ({"border": "constant", "padding": 1}, ValueError, "cval"),
    ({"cval": 0, "padding": 1}, ValueError, "cval"),
    ({"border": "wrap", "padding": 1, "return_indices": True}, ValueError, "return_indices"),
    ({"border": "wrap", "padding": 1, "count_include_pad": False}, ValueError, "count_include_pad"),
    ({"border": (None, "wrap"), "padding": 2}, ValueError, "padding.*none of x's"),
    ({"border": "wrap", "kernel_size": 2051, "padding": 1025}, ValueError, "padding.*1024"),
    ({"nodata": 1e39}, ValueError, "nodata"),
    ({"nodata": 10**400}, ValueError, "nodata"),
    ({"nodata": "0"}, TypeError, "nodata"),
    ({"nodata": (0, 1)}, TypeError, "nodata"),
    ({"min_count": 0}, ValueError, "min_count"),
    ({"min_count": 1.0}, TypeError, "min_count"),
    (COUNT | {"min_count": 1}, ValueError, "min_count"),
    ({"keep_missing": True}, ValueError, "keep_missing.*shape"),
    ({"keep_missing": "yes"}, TypeError, "keep_missing"),
    (COUNT | {"keep_missing": True, "kernel_size": 1}, ValueError, "keep_missing"),
    *(
        ({"mode": mode, "count_include_pad": True}, ValueError, "count_include_pad")
        for mode in ("var", "std", "median", "majority")
    ),
    (COUNT | {"count_include_pad": True}, ValueError, "count_include_pad"),
    ({"mode": "median", "return_indices": True}, ValueError, "return_indices"),
    ({"mode": "majority", "dtype": "float64"}, TypeError, "dtype"),
    ({"mode": "count", "dtype": "float32"}, TypeError, "dtype"),
    (TOO_WIDE | {"mode": "median", "stride": 1}, ValueError, "1048576.*kernel_size"),
    (TOO_WIDE | {"mode": "majority", "stride": 3}, ValueError, "1048576.*kernel_size"),
    ({"mode": "quantile"}, ValueError, "needs a q"),
    ({"mode": "quantile", "q": 0.5, "return_indices": True}, ValueError, "return_indices"),
    ({"mode": "median", "q": 0.5}, ValueError, "q=0.5 needs mode='quantile'"),
    ({"mode": "rms", "ddof": 1}, ValueError, "ddof=1 needs mode 'var' or 'std'"),
]
MORPHOLOGY = [
    ({"footprint": 0}, ValueError, "footprint"),
    ({"footprint": 1026}, ValueError, "footprint.*1025"),
    ({"footprint": 3.0}, TypeError, "footprint"),
    ({"footprint": None}, TypeError, "footprint"),
    ({"footprint": "disk"}, TypeError, "footprint.*array.*'disk'"),
    ({"footprint": [1] * 1026}, ValueError, "footprint.*1025"),
    ({"footprint": np.broadcast_to(True, (10**6, 10**6))}, ValueError, "footprint.*1025"),
    ({"footprint": np.ones((1, 1, 1, 1))}, ValueError, "footprint.*three"),
    ({"footprint": np.ones((1, 1, 1))}, ValueError, "3 or more dimensions"),
    ({"footprint": [[0, 0]]}, ValueError, "footprint.*true cell"),
    ({"footprint": []}, ValueError, "footprint.*true cell"),
    ({"footprint": (3, 5)}, ValueError, r"footprint.*0 and 1, got 3.*np.ones\(shape\)"),
    ({"footprint": [1, np.nan]}, ValueError, "footprint.*0 and 1"),
    ({"footprint": [[1], [1, 1]]}, ValueError, "footprint"),
    ({"footprint": ["1"]}, TypeError, "footprint"),
    ({"footprint": [1, 1], "axes": (0, 1)}, ValueError, "axes"),
    ({"footprint": 2, "iterations": 1025}, ValueError, "iterations.*1024"),
    ({"footprint": [1, 0, 1], "iterations": 1025}, ValueError, "iterations.*1024"),
    ({"iterations": 3, "border": "valid"}, ValueError, "border='valid'"),
    ({"border": "valid", "keep_missing": True}, ValueError, "keep_missing"),
    ({"cval": 0}, ValueError, "cval"),
    ({"nodata": 1e39}, ValueError, "nodata"),
]
INTEGER_POOLING = [
    ({"nodata": 256}, ValueError, "nodata.*0 to 255"),
    ({"nodata": 0.5}, ValueError, "nodata.*whole"),
    ({"nodata": np.nan}, ValueError, "nodata"),
    ({"min_count": 2}, ValueError, "min_count=2.*nodata"),
    ({"min_count": 2, "mode": "sum"}, ValueError, "min_count=2.*nodata"),
    ({"mode": "sum", "dtype": "uint8"}, TypeError, "dtype is uint8.*uint16"),
    ({"mode": "count", "kernel_size": 16, "padding": 5, "dtype": "uint8"}, TypeError, "dtype"),
    ({"mode": "var", "dtype": "uint8"}, TypeError, "dtype"),
]
CALLS = [
    *((pool2d, (X,), {"kernel_size": 2} | options, *rest) for options, *rest in POOLING),
    *((f, (X,), {"footprint": 3} | o, *rest) for o, *rest in MORPHOLOGY for f in (dilate, opening)),
    (pool1d, (X,), {"kernel_size": (2, 2)}, ValueError, "kernel_size"),
    (pool1d, (X,), {"kernel_size": 2, "padding": (0, 1)}, ValueError, r"padding.*\[\(before"),
    (pool1d, (X,), {"kernel_size": 2, "axes": (0, 1)}, ValueError, "axes"),
    (pool1d, (X[0, 0, ...],), {"kernel_size": 1}, ValueError, "dimensions"),
    (pool3d, (X,), {"kernel_size": 1}, ValueError, "dimensions"),
    (pool3d, (X[None],), {"kernel_size": (1, 1)}, ValueError, "kernel_size"),
    (pool3d, (X[None],), {"kernel_size": 2}, ValueError, "kernel_size 2.*planes"),
    (pool3d, (X[None],), {"kernel_size": 1, "axes": (0, 1, -2)}, ValueError, "axes"),
    (sobel3x3, (SHORTS,), {"nodata": 2**15}, ValueError, "nodata"),
    (sobel3x3, (X.astype("f2"),), {"nodata": 65520}, ValueError, "nodata.*65504.*65520"),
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


@pytest.mark.parametrize(("options", "error", "words"), INTEGER_POOLING)
def test_what_integers_cannot_hold_is_refused(options, error, words):
    out = np.full((3, 3), 7, np.uint64 if options.get("mode") == "sum" else np.uint8)
    with pytest.raises(error, match=words):
        pool2d(BYTES, **{"kernel_size": 2} | options, out=out)
    assert (out == 7).all()


def test_the_limits_themselves_are_allowed():
    line, same = np.ones(1500, np.uint8), {"stride": 1, "padding": "same"}
    acl_ops.plan(pool2d, X, 2049, border="wrap", **same)
    acl_ops.plan(pool1d, line, 3001, border="wrap", **same)
    acl_ops.plan(pool2d, X, 256, mode="median", **same)
    acl_ops.plan(pool2d, acl_ops.Spec((900, 900), "f4"), 300, mode="median")
    acl_ops.plan(dilate, X, 1025, iterations=2**31 - 1)
    acl_ops.plan(dilate, X, 2, iterations=1024)


def test_a_changed_footprint_is_read_again():
    for footprint in [0, 0, 1], np.array([0, 0, 1]), np.eye(1, 301, 151, dtype=int)[0]:
        assert dilate(np.uint8([0, 5, 0]), footprint).tolist() == [0, 0, 5]
        footprint[len(footprint) // 2] = 1
        assert dilate(np.uint8([0, 5, 0]), footprint).tolist() == [0, 5, 5]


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


@pytest.mark.parametrize("shape", [(16, 16, 1), (48, 64, 3), (2, 16, 20, 4)])
@pytest.mark.parametrize(
    ("function", "arguments"),
    [(dilate3x3, ()), (opening, (3,)), (dilate, ([[1], [1]],)), (pool2d, (1,))],
)
def test_an_image_that_looks_channels_last_needs_axes(shape, function, arguments):
    image, out = np.ones(shape, np.uint8), np.zeros(shape, np.uint8)
    both_spellings = r"shape \(.*axes=\(-3, -2\).*axes=\(-2, -1\)"
    for axes in (-3, -2), (-2, -1):
        assert function(image, *arguments, axes=axes).shape == shape
        with pytest.raises(ValueError, match=both_spellings):
            function(image, *arguments, out=out)
    for refused in sobel3x3, lambda x: acl_ops.plan(function, x, *arguments):
        with pytest.raises(ValueError, match=both_spellings):
            refused(image)
    assert not out.any()


def test_other_shapes_and_windows_need_no_axes():
    image = np.zeros((16, 16, 3), np.uint8)
    for x in image[1:], image[0], np.zeros((16, 16, 5)):
        assert dilate3x3(x).shape == x.shape
    for result in pool1d(image, 1), pool3d(image, 1), dilate(image, [1, 1]):
        assert result.shape == image.shape
