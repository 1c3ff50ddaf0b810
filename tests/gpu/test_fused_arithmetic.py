"""A fused step gives what pyopencl, CuPy or PyTorch itself gives on the device."""

import operator
import re
from importlib import import_module

import numpy as np
import pytest
import samples
from gpu.chains import cast

import acl_ops

BINARY = ["add", "sub", "mul", "truediv", "and_", "or_", "xor", "lt", "le", "gt", "ge", "eq", "ne"]
NUMBERS = [0, 1, 3, -2, 300, 0.1, 0.0, 7.3, 1e9 + 0.3, np.nan, np.float32(0.7), np.uint8(3)]

#: Libraries refuse a step with TypeError or OverflowError, or else with one of these messages.
REFUSALS = re.compile(
    "unable to map dtype|not implemented for|not supported|without overflow|NaN to integer"
    "|std::bad_cast"  # pyopencl's, for an array of integers that is compared with a float.
)
#: The dtypes for which a target's library lacks much or all of its arithmetic.
PARTLY_SUPPORTED = {
    "opencl-pyopencl": {"bool", "float16"},
    "cuda-torch": {"bool", "uint16", "uint32", "uint64"},
    "cuda-cupy": set(),
}


def operand(dtype, seed):
    """An array without subnormal numbers, which CuPy flushes."""
    styles = "plain", "ties", "holes"
    return np.concatenate([samples.values(40, dtype, seed, style) for style in styles])


def library_results(target, steps, arrays):
    """The library's own result of each step that it does not refuse, by name."""
    results = {}
    for name, step in steps.items():
        try:
            results[name] = step(*arrays)
        except (TypeError, OverflowError):
            continue
        except (ValueError, RuntimeError) as error:
            if not REFUSALS.search(str(error)):
                raise
    return {name: target.to_numpy(result) for name, result in results.items()}


def check(target, steps, *inputs):
    """Compare the named `steps` when fused with the library's own, and return the events."""
    arrays = [target.to_array(x != 0 if x.dtype == bool else x) for x in inputs]
    expected = library_results(target, steps, arrays)
    if PARTLY_SUPPORTED[target.name].isdisjoint(x.dtype.name for x in inputs):
        assert len(expected) >= len(steps) / 2, f"refused: {steps.keys() - expected}"
    elif not expected:
        pytest.skip("the library refuses every step for these dtypes")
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


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (dtype, name)
        for dtype in ("bool", "uint8", "int16", "int64", *samples.FLOATS)
        for name in ("add", "sub", "mul", "truediv", "and_", "lt", "eq")
        if name != "and_" or dtype not in samples.FLOATS
    ],
)
def test_operators_with_numbers(device_target, dtype, name):
    function, steps = getattr(operator, name), {}
    for number in NUMBERS:
        if name == "and_" and not isinstance(number, int | np.integer):
            continue
        steps[f"x, {number!r}"] = lambda x, number=number: function(x, number)
        if not isinstance(number, np.generic):
            steps[f"{number!r}, x"] = lambda x, number=number: function(number, x)
    check(device_target, steps, operand(dtype, 0))


@pytest.mark.parametrize("dtype", samples.REAL)
def test_signs(device_target, dtype):
    steps = {name: getattr(operator, name) for name in ("neg", "abs", "invert")}
    check(device_target, steps, operand(dtype, 0))


@pytest.mark.parametrize("dtype", samples.REAL)
def test_casts(device_target, dtype):
    x = operand(dtype, 0)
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
