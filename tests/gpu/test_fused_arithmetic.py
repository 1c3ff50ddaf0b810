"""A fused step gives what pyopencl, CuPy or PyTorch itself gives on the device."""

import operator
from importlib import import_module

import numpy as np
import pytest
import samples
from gpu.chains import cast

import acl_ops

BINARY = ["add", "sub", "mul", "truediv", "and_", "or_", "xor", "lt", "le", "gt", "ge", "eq", "ne"]
NUMBERS = [0, 1, 3, -2, 300, 0.1, 0.0, 7.3, 1e9 + 0.3, np.nan, np.float32(0.7), np.uint8(3)]


def operand(dtype, seed):
    """Without subnormal numbers, which CuPy flushes."""
    styles = "plain", "ties", "holes"
    return np.concatenate([samples.values(40, dtype, seed, style) for style in styles])


def check(target, steps, *inputs):
    """`steps` are by name. Those that the library refuses are left out. Returns the events."""
    arrays = [target.to_array(x != 0 if x.dtype == bool else x) for x in inputs]
    expected = {}
    for name, step in steps.items():
        try:
            expected[name] = target.to_numpy(step(*arrays))
        except Exception:  # Each library has errors of its own.
            continue
    with acl_ops.profile() as events:
        results = acl_ops.fuse(lambda *x: tuple(steps[name](*x) for name in expected))(*arrays)
    wrong = {
        name: f"{actual.dtype} {actual[bad][:2]} for {wanted.dtype} {wanted[bad][:2]}"
        for (name, wanted), actual in zip(
            expected.items(), map(target.to_numpy, results), strict=True
        )
        if (bad := (actual != wanted) & ((actual == actual) | (wanted == wanted))).any()
        or actual.dtype != wanted.dtype
    }
    assert not wrong, wrong
    return events


pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")


@pytest.mark.parametrize("other", [None, "uint8", "int32", "float32"])
@pytest.mark.parametrize("dtype", samples.REAL)
def test_operators_on_two_arrays(device_target, dtype, other):
    steps = {name: getattr(operator, name) for name in BINARY}
    check(device_target, steps, operand(dtype, 0), operand(other or dtype, 1))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "and_", "lt", "eq"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", *samples.FLOATS])
def test_operators_with_numbers(device_target, dtype, name):
    function, steps = getattr(operator, name), {}
    for number in NUMBERS:
        steps[f"x, {number!r}"] = lambda x, number=number: function(x, number)
        if not isinstance(number, np.generic):
            steps[f"{number!r}, x"] = lambda x, number=number: function(number, x)
    check(device_target, steps, operand(dtype, 0))


@pytest.mark.parametrize("dtype", samples.REAL)
def test_signs_and_casts(device_target, dtype):
    steps = {name: getattr(operator, name) for name in ("neg", "abs", "invert")}
    x = operand(dtype, 0)
    check(device_target, steps, x)
    casts = {name: lambda x, name=name: cast(x, name) for name in samples.REAL}
    # C leaves open what becomes of a float that the integer cannot hold.
    check(device_target, casts, np.nan_to_num(abs(x), posinf=0) if x.dtype.kind == "f" else x)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", *samples.FLOATS])
def test_functions(cuda_target, dtype):
    xp = import_module(cuda_target.library)
    steps = {
        "maximum": lambda x, y, z: xp.maximum(x, y),
        "minimum": lambda x, y, z: xp.minimum(x, y),
        "where": lambda x, y, z: xp.where(x > y, x, z),
        "where with numbers": lambda x, y, z: xp.where(x > y, 1.5, 2),
        "clip": lambda x, y, z: xp.clip(x, y, z),
        "clip to numbers": lambda x, y, z: xp.clip(x, 1, 9),
        "clip to crossed numbers": lambda x, y, z: xp.clip(x, 9, 1),
        "clip from below": lambda x, y, z: xp.clip(x, y, None),
        "clip to NaN": lambda x, y, z: xp.clip(x, np.nan, 1),
        "sqrt": lambda x, y, z: xp.sqrt(x),
        "abs": lambda x, y, z: xp.abs(x),
    }
    assert check(cuda_target, steps, *(operand(dtype, seed) for seed in range(3)))


@pytest.mark.unthinned
def test_ordinary_arithmetic_is_one_pass_and_is_not_contracted(device_target):
    def step(x, y):
        return cast((x * y + x) / 7 - 1 > abs(y) * 0.3, "float32") + (x * y - y)

    (event,) = check(device_target, {"all": step}, operand("float32", 0), operand("float32", 1))
    assert event.kernel.startswith("fused")
    check(
        device_target,
        {"product": lambda x, y: x * y + x},
        operand("float32", 0),
        operand("float32", 1),
    )
