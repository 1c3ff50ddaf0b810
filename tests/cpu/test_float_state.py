"""The caller's floating-point state neither changes results nor is changed."""

import ctypes
import ctypes.util
import platform

import numpy as np
import pytest
import samples
from calls import CALLS

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
ROUND_UP = {"x86_64": 0x800, "aarch64": 0x400000, "arm64": 0x400000}.get(platform.machine())
ALL_FLAGS = 0x1F if ROUND_UP == 0x400000 else 0x3D


@pytest.mark.skipif(ROUND_UP is None, reason="needs this machine's constants from fenv.h")
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_rounding_mode_and_flags(cpu_target, call):
    inputs = [samples.values((30, 70), d, seed, "extreme") for seed, d in enumerate(call.dtypes)]
    expected = call(*inputs)
    one, tiny = 1.0, 1e-300
    assert LIBM.fesetround(ROUND_UP) == 0
    try:
        LIBM.feclearexcept(ALL_FLAGS)
        result = call(*inputs)
        flags, still_rounds_up = LIBM.fetestexcept(ALL_FLAGS), one + tiny > one
    finally:
        LIBM.fesetround(0)
    assert flags == 0 and still_rounds_up
    np.testing.assert_equal(result, expected)
