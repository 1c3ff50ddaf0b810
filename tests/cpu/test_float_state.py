"""The caller's floating-point state neither changes results nor is changed."""

import numpy as np
import pytest
import samples
from c_library import FENV, LIBM
from calls import CALLS

import acl_ops

pytestmark = pytest.mark.skipif(FENV is None, reason="needs this machine's fenv.h constants")


def test_a_border_value_is_rounded_to_nearest(cpu_target):
    x, nearest = np.zeros((2, 2), np.float32), np.float32(0.7)
    assert float(nearest) < 0.7
    LIBM.fesetround(FENV.upward)
    try:
        result = acl_ops.dilate3x3(x, border="constant", cval=0.7)
    finally:
        LIBM.fesetround(0)
    assert result[0, 0] == nearest


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_rounding_mode_and_flags(cpu_target, call):
    inputs = [samples.values((30, 70), d, seed, "extreme") for seed, d in enumerate(call.dtypes)]
    expected = call(*inputs)
    one, tiny = 1.0, 1e-300
    assert LIBM.fesetround(FENV.upward) == 0
    try:
        LIBM.feclearexcept(FENV.all_flags)
        result = call(*inputs)
        flags, still_rounds_up = LIBM.fetestexcept(FENV.all_flags), one + tiny > one
    finally:
        LIBM.fesetround(0)
    assert flags == 0 and still_rounds_up
    np.testing.assert_equal(result, expected)
