"""The form of results for NumPy inputs: scalars, names, dtypes and memory order."""

import itertools

import numpy as np
import pytest
import samples
from calls import CALLS
from compare import assert_equal

import acl_ops


@pytest.mark.parametrize("x", [2.5, -3, True, np.float32(-0.5), np.array(1.5), np.int8(3), [1.5]])
def test_scalars_come_back_as_numpy_returns_them(x):
    results = acl_ops.floor(x), acl_ops.logical_not(x), acl_ops.logical_or(x, 0)
    floored = np.floor(x).astype(np.asarray(x).dtype)
    for ours, numpys in zip(
        results, (floored, np.logical_not(x), np.logical_or(x, 0)), strict=True
    ):
        assert type(ours) is type(numpys)
        assert_equal(ours, numpys)


@pytest.mark.parametrize("dtype", ["int16", "int64", "float16", "float32"])
@pytest.mark.parametrize("scalar", [4, 4.0, np.float64(4)])
def test_scalars_promote_as_in_hypot(dtype, scalar):
    x = np.full(3, 3, dtype)
    assert_equal(acl_ops.magnitude(x, scalar), np.hypot(x, scalar))


def test_pairs_are_named():
    x = np.zeros((4, 4))
    for _ in range(2):
        assert acl_ops.pool2d(x, 2, return_indices=True)._fields == ("values", "indices")
        assert acl_ops.sobel3x3(x)._fields == ("gx", "gy")
        assert acl_ops.magnitude_phase(x, x)._fields == ("magnitude", "phase")


@pytest.mark.parametrize("call", [c for c in CALLS if c.name != "global"], ids=lambda c: c.name)
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_results_follow_the_inputs_memory_order(call, order):
    inputs = [x.transpose(order) for x in call.inputs((6, 8, 10))]
    for _ in range(2):
        result = call(*inputs)
        for array in result if isinstance(result, tuple) else [result]:
            assert array.transpose(np.argsort(order)).flags.c_contiguous
            assert array.flags.owndata


def test_options_take_any_integers_and_sequences():
    x = samples.values((9, 9), "float32")
    expected = acl_ops.pool2d(x, (3, 2), stride=2, padding=((1, 0), (0, 1)))
    options = {"stride": np.uint8(2), "padding": np.eye(2, dtype=int), "axes": range(2)}
    assert_equal(acl_ops.pool2d(x, [3, np.array(2)], **options), expected)


def test_out_sets_the_dtype_of_a_mean():
    x = np.array([[1, 2, 2, 3]], np.uint8)
    for dtype, expected in [("uint8", [2, 2]), ("float64", [1.5, 2.5])]:
        out = np.empty((1, 2), dtype)
        assert acl_ops.pool2d(x, (1, 2), mode="avg", out=out).tolist() == [expected]


def test_all_64_dimensions_work():
    x = samples.values((2, 2, 3, 3), "float32")
    deep = x.reshape((2,) + (1,) * 60 + (2, 3, 3))
    assert_equal(acl_ops.dilate3x3(deep).reshape(x.shape), acl_ops.dilate3x3(x))
    assert_equal(acl_ops.logical_or(deep, x[0]).reshape(x.shape), np.logical_or(x, x[0]))
