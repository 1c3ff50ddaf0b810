"""floor and the logical functions against NumPy."""

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal
from hypothesis import strategies as st

import acl_ops

pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")


def check_floor(target, x):
    actual, expected = target.call(acl_ops.floor, x), reference.floor(x)
    assert_equal(actual, expected)
    numbers = expected == expected
    assert_equal(np.signbit(actual) & numbers, np.signbit(expected) & numbers)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_floor(target, dtype):
    @samples.examples(target)
    def _(data):
        shape, _ = data.draw(samples.broadcast_shapes())
        check_floor(target, data.draw(samples.arrays(target, shape, dtype)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floor_is_no_round_trip_through_integers(target, dtype):
    powers = (2.0 ** np.arange(-3, 70)).astype(dtype)
    near = np.concatenate([np.nextafter(powers, 0), powers, np.nextafter(powers, np.inf)])
    check_floor(target, np.concatenate([near, -near]))


@pytest.mark.parametrize("dtype", ["float16"])
def test_floor_of_every_bit_pattern(target, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    check_floor(target, samples.without_subnormals(x) if target.flushes_subnormals else x)


@pytest.mark.parametrize("dtype", samples.NUMERIC)
def test_logical_functions(target, dtype):
    @samples.examples(target)
    def _(data):
        other = data.draw(st.just(dtype) | st.sampled_from(samples.NUMERIC).filter(target.supports))
        shapes = data.draw(samples.broadcast_shapes())
        inputs = [
            data.draw(samples.arrays(target, shape, kind, ("ties", "holes", "extreme")))
            for shape, kind in zip(shapes, (dtype, other), strict=True)
        ]
        name = data.draw(st.sampled_from(["logical_or", "logical_and", "logical_not"]))
        inputs = inputs[:1] if name == "logical_not" else inputs
        expected = getattr(np, name)(*(reference.clean(x) != 0 for x in inputs))
        assert_equal(target.call(getattr(acl_ops, name), *inputs), expected)


@pytest.mark.parametrize("dtype", samples.INTEGERS)
def test_any_one_bit_is_true(target, dtype):
    bits = np.ones(1, dtype) << np.arange(np.iinfo(dtype).bits, dtype=dtype)
    assert target.call(acl_ops.logical_and, bits[:, None], bits).all()


@pytest.mark.parametrize("scalar", [False, True, 0, 256, 2**70, 0.0, 1e-300, float("nan"), 1j])
def test_logical_functions_take_python_scalars(target, scalar):
    x = np.array([0, 2, 0], np.uint8)
    result = target.apply(lambda a, **kw: acl_ops.logical_or(scalar, a, **kw), target.to_array(x))
    assert_equal(target.to_numpy(result), (x != 0) | bool(scalar))
