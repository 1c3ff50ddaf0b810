"""Scalars, options and plans that come from one library while the array comes from another."""

import numpy as np
import pytest
from targets.libraries import need

import acl_ops


@pytest.mark.parametrize("scalar", [np.int64(2**32), np.float64(1e-60), np.float16(1)])
def test_a_numpy_scalar_is_true_whatever_dtypes_the_library_has(scalar):
    for xp in need("jax.numpy"), need("array_api_strict"):
        assert bool(acl_ops.logical_or(xp.asarray([False]), scalar)[0])


def test_a_python_scalar_keeps_bfloat16():
    for xp in need("torch"), need("jax.numpy"):
        length = acl_ops.magnitude(xp.full((2,), 3, dtype=xp.bfloat16), 4.0)
        assert length.dtype == xp.bfloat16 and length[0] == 5


def test_options_may_be_arrays_of_any_library():
    xp, x = need("array_api_strict"), np.zeros((4, 4), np.int64)
    for size in xp.asarray([1, 2]), need("pandas").Series([1, 2], index=[1, 0]):
        assert acl_ops.pool2d(x, size).shape == (4, 2)
    assert acl_ops.dilate3x3(x, border="constant", cval=xp.asarray(7))[0, 0] == 7


def test_a_plan_of_labelled_arrays_aligns_as_the_call_does():
    a, b = (need("xarray").DataArray(np.ones(n), dims=d) for n, d in [(2, "a"), (3, "b")])
    made = acl_ops.plan(acl_ops.logical_or, a, b)
    assert made.outputs == (acl_ops.Spec((2, 3), bool),)
    assert made(a, b).dims == ("a", "b")
    with pytest.raises(ValueError, match="broadcast"):
        made(a.data, b.data)


@pytest.mark.parametrize(("mode", "expected"), [("avg", 0.5), ("sum", 1)])
def test_64_bit_integers_add_up_exactly_across_chunks(mode, expected):
    x = need("dask.array").from_array(np.array([[2**62 + 1, -(2**62)]]), 1)
    assert acl_ops.pool2d(x, "global", mode=mode, dtype="float64").compute() == expected


def test_masked_averages_keep_their_memory_order_and_empty_ones_their_kind():
    x = np.ma.masked_less(np.arange(48.0).reshape(6, 8).T, 5)
    assert acl_ops.pool2d(x, 2, mode="avg", count_include_pad=True).flags.f_contiguous
    empty = need("dask.array").from_array(x, 4)[:0]
    assert np.ma.isMaskedArray(acl_ops.pool2d(empty, 2).compute())
