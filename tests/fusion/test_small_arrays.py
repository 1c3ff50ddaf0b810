"""On small NumPy arrays a fused function runs as it is, once a trace has accepted it."""

import gc
import weakref

import numpy as np
import pytest
import samples
from compare import assert_equal

import acl_ops

pytestmark = pytest.mark.skipif(acl_ops.config()["isa"] == "none", reason="needs the CPU kernels")
SMALL = samples.values((64, 64), "float32", style="plain")


@pytest.fixture(autouse=True)
def _fuse_small_arrays():
    """In place of the fixture that fuses them."""


def noting_types():
    types = []

    def function(x, offset=0):
        types.append(type(x))
        return np.hypot(acl_ops.focal(x, 5, "mean", border="mirror"), x) / (x - offset)

    return function, types


def test_only_the_first_call_is_traced_and_all_give_the_functions_bits():
    function, types = noting_types()
    results = [acl_ops.fuse(function)(SMALL, offset=9) for _ in range(3)]
    assert [cls is np.ndarray for cls in types] == [False, True, True]
    for result in results:
        assert_equal(result, function(SMALL, 9))


def test_large_arrays_and_profiled_calls_are_fused():
    function, types = noting_types()
    fused = acl_ops.fuse(function)
    fused(SMALL, 9)
    for _ in range(2):
        fused(np.tile(SMALL, (4, 4)), 9)
        with acl_ops.profile() as events:
            fused(SMALL, 9)
        assert [event.op for event in events] == ["fuse"]
    assert np.ndarray not in types


def test_what_a_large_array_is_refused_a_small_one_is_too():
    fused = acl_ops.fuse(lambda x: x**3)
    for _ in range(3):
        with pytest.raises(TypeError, match="exponent"):
            fused(SMALL)


@pytest.mark.filterwarnings("error")
def test_it_gives_no_warning_but_obeys_errstate():
    fused = acl_ops.fuse(noting_types()[0])
    for _ in range(3):
        assert np.isinf(fused(SMALL, SMALL[0, 0])[0, 0])
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        fused(SMALL, SMALL[0, 0])


def test_it_keeps_no_function_alive():
    function = noting_types()[0]
    acl_ops.fuse(function)(SMALL, 9)
    reference = weakref.ref(function)
    del function
    gc.collect()
    assert reference() is None
