"""What is prepared for a call is kept while it is in use, and only for calls that mean the same."""

import gc
import weakref

import numpy as np
import pytest
from c_library import FENV, LIBM

import acl_ops
from acl_ops._runtime import cache
from acl_ops._runtime.arrays.numpy import NumpyKind


@pytest.fixture
def prepared(monkeypatch):
    """The shapes of the tasks that get prepared."""
    shapes, prepare = [], NumpyKind.prepare

    def recording(self, task, *rest):
        shapes.append(task.inputs[0].shape)
        return prepare(self, task, *rest)

    cache.clear()
    monkeypatch.setattr(NumpyKind, "prepare", recording)
    return shapes


def test_the_least_used_goes_first(prepared):
    x = np.zeros((5, 2, cache._CAPACITY + 2))  # A batch, for which each shape is prepared anew.
    for width in range(2, cache._CAPACITY + 2):
        acl_ops.pool2d(x[..., :width], 2)
        acl_ops.pool2d(x, 2)
    acl_ops.pool2d(x[..., :2], 2)
    assert (prepared.count(x.shape), prepared.count((5, 2, 2))) == (1, 2)


def test_calls_and_plans_prepare_once_between_them(prepared):
    x = np.zeros((4, 6))
    acl_ops.pool2d(x, 2), acl_ops.pool2d(x, [2, 2]), acl_ops.plan(acl_ops.pool2d, x, 2)(x)
    assert prepared == [x.shape]


def test_it_keeps_no_array_alive():
    x, out = np.zeros((4, 6)), np.zeros((2, 3))
    acl_ops.pool2d(x, 2, out=out)
    references = weakref.ref(x), weakref.ref(out)
    del x, out
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_equal_options_that_mean_something_else_are_told_apart(backend_target):
    x = -np.ones((2, 2), np.float32)
    for function, options in [
        (acl_ops.dilate3x3, {}),
        (acl_ops.dilate, {"footprint": [[1, 0, 1]]}),
        (acl_ops.pool2d, {"kernel_size": 3, "padding": 1}),
    ]:
        for cval in -0.0, 0.0, -0.0:
            result = backend_target.call(function, x, border="constant", cval=cval, **options)
            assert np.signbit(result[0, 0]) == np.signbit(cval)
    acl_ops.pool2d(x, 2)
    with pytest.raises(TypeError, match="kernel_size"):
        acl_ops.pool2d(x, 2.0)


@pytest.mark.skipif(FENV is None, reason="needs this machine's fenv.h constants")
def test_the_rounding_mode_reaches_no_option_that_is_remembered():
    x = np.float32([[0, 0.1]])
    assert float(x[0, 1]) > 0.1
    cache.clear()
    for mode in FENV.downward, 0:
        assert LIBM.fesetround(mode) == 0
        try:
            framed = acl_ops.dilate3x3(x[:, :1], border="constant", cval=0.1)
            valid = acl_ops.pool1d(x, 2, mode="count", nodata=0.1)
        finally:
            LIBM.fesetround(0)
        assert (framed.item(), valid.item()) == (x[0, 1].item(), 1)


def test_a_repeated_call_reads_its_scalar_anew():
    x = np.float32([3])
    assert [acl_ops.magnitude(x, gy)[0] for gy in (4.0, 0.0, 4.0)] == [5, 3, 5]


def test_a_fused_function_tells_the_two_zeros_apart(fusing_target):
    @acl_ops.fuse
    def framed(x, zero):
        return acl_ops.dilate3x3(x * 2, border="constant", cval=zero), abs(x) * zero

    x = fusing_target.to_array(-np.ones((2, 2), np.float32))
    for zero in -0.0, 0.0, -0.0:
        for result in framed(x, zero):
            assert (np.signbit(fusing_target.to_numpy(result)) == np.signbit(zero)).all()


def thrice(function, *arguments, **options):
    """The third call is the first that can be found among the recent ones."""
    return [function(*arguments, **options) for _ in range(3)][-1]


def test_a_recent_call_needs_no_key(monkeypatch):
    if acl_ops.config()["isa"] == "none":
        pytest.skip("the table is compiled")
    x, footprint = np.eye(5), np.ones((3, 3), bool)
    expected = thrice(acl_ops.dilate, x, footprint, axes=[0, 1], cval=1.5, border="constant")
    monkeypatch.setattr(cache, "slot", None)
    found = acl_ops.dilate(x.copy(), footprint.copy(), axes=(0, 1), cval=3 / 2, border="constant")
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("make", [np.array, list])
def test_a_recent_call_sees_an_option_that_was_changed_in_place(make):
    x, weights = np.arange(5.0) ** 2, make([1.0, 0.0, 0.0, 0.0, 0.0])
    thrice(acl_ops.correlate, x, weights)
    weights[4] = 2.0
    assert acl_ops.correlate(x, weights)[2] == x[0] + 2 * x[4]


def test_recent_calls_that_look_alike_are_told_apart():
    x = -np.arange(1, 17, dtype=np.float32).reshape(4, 4)
    for cval in -0.0, 0.0:
        framed = thrice(acl_ops.dilate3x3, x, border="constant", cval=cval)
        assert np.signbit(framed[0, 0]) == np.signbit(cval)
    for view in x, x.T, x.astype(">f4"), x.astype(np.int32), x[::-1]:
        expected = view.reshape(2, 2, 2, 2).max(axis=(1, 3))
        np.testing.assert_array_equal(thrice(acl_ops.pool2d, view, (2, 2)), expected)
    with pytest.raises(TypeError, match="kernel_size"):
        acl_ops.pool2d(x, (2, 2.0))
    with acl_ops.profile() as events:
        acl_ops.pool2d(x, (2, 2))
    assert len(events) == 1
