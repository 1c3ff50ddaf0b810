"""Wild arguments get the reference's refusal or its answer, within a memory limit."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled
from cpu import wild_reference
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from processes import run_python

import acl_ops

HUGE = [2**15, 2**30, 2**31 - 2, 2**31 - 1]
OUT_OF_RANGE = [-(2**63), -1, 0, 2**31, 2**32 + 1, 2**64]
JUNK = [None, 2.0, np.nan, "", "same", "global", b"2", (), [[1]], {}, np.ones(2), 1j]
small = st.integers(1, 5)
in_range = small | st.integers(1, 40) | st.sampled_from(HUGE)
out_of_range = st.sampled_from(OUT_OF_RANGE)


@st.composite
def oddly_strided(draw):
    """Strides of any sign and size, multiples of the item's or not, overlapping or not."""
    dtype = np.dtype(draw(st.sampled_from(["u1", "i2", ">u4", "i8", "?"])))
    shape = draw(st.lists(st.integers(1, 4) | st.integers(1, 35), min_size=2, max_size=3))
    steps = st.integers(-9, 9) | st.integers(-130, 130)
    strides = [draw(steps) * draw(st.sampled_from([1, dtype.itemsize])) for _ in shape]
    reaches = [stride * (length - 1) for stride, length in zip(strides, shape, strict=True)]
    memory = samples.values((sum(map(abs, reaches)) + dtype.itemsize,), "uint8")
    first = -sum(min(reach, 0) for reach in reaches)
    return as_strided(memory[first : first + dtype.itemsize].view(dtype), shape, strides)


@st.composite
def wild_geometries(draw):
    """Mostly in range: one number that is not would hide what the others do."""
    number = draw(st.sampled_from([small, in_range, in_range, in_range, in_range | out_of_range]))
    pair = number | st.tuples(number, number)
    ends = st.just(0) | pair
    return {
        "kernel_size": draw(st.just("global") if draw(st.integers(0, 19)) == 19 else pair),
        "stride": draw(st.none() | pair),
        "padding": draw(st.sampled_from(["same", "same_lower", "valid"]) | st.tuples(ends, ends)),
        "dilation": draw(st.just(1) | pair),
        "ceil_mode": draw(st.booleans()),
    }


def check_refusal(x, options, faults):
    with pytest.raises((TypeError, ValueError)) as refusal:
        acl_ops.pool2d(x, **options)
    assert any(refusal.type is error and word in str(refusal.value) for error, word in faults)


def check_pooling(target, x, statistic, axes, **geometry):
    options = geometry | statistic | {"axes": axes}
    if faults := wild_reference.faults(x, options):
        return check_refusal(x, options, faults)
    axes = axes or (-2, -1)
    rows, columns = wild_reference.windows([x.shape[axis] for axis in axes], **geometry)
    if not (rows.all_hold_input() and columns.all_hold_input()):
        return check_refusal(x, options, {(ValueError, "padding")})

    shape = list(x.shape)
    shape[axes[0]], shape[axes[1]] = rows.outputs, columns.outputs
    assert acl_ops.plan(acl_ops.pool2d, x, **options).outputs[0].shape == tuple(shape)
    if max(shape) < 300:
        expected = wild_reference.pool2d(x, axes, rows, columns, **statistic)
        assert_pooled(target, acl_ops.pool2d(x, **options), expected)
    elif math.prod(shape) > 2**48:  # More than an address space holds.
        with pytest.raises((MemoryError, ValueError)):
            acl_ops.pool2d(x, **options)
    return None


def test_pooling_options(cpu_target):
    @samples.examples(cpu_target, times=10)
    def _(data):
        x = data.draw(oddly_strided())
        axes = tuple(data.draw(st.permutations(range(-x.ndim, 0)))[:2])
        options = data.draw(wild_geometries()) | {"axes": axes}
        if data.draw(st.integers(0, 9)) == 9:
            options[data.draw(st.sampled_from(sorted(options)))] = data.draw(st.sampled_from(JUNK))
        statistic = {
            "mode": data.draw(st.sampled_from(["max", "min", "avg"])),
            "count_include_pad": data.draw(st.booleans()),
        }
        check_pooling(cpu_target, x, statistic, **options)


@pytest.mark.parametrize("name", ["kernel_size", "stride", "padding", "dilation", "axes"])
def test_each_odd_value_of_one_option(cpu_target, name):
    x = samples.values((5, 7), "int16")
    usual = {"kernel_size": 2, "stride": 1, "padding": "same", "dilation": 1, "ceil_mode": False}
    numbers = [*HUGE, *OUT_OF_RANGE]
    for value in [*JUNK, *numbers, *[(1, n) for n in numbers], (0, -2), (0, 2), (-3, 1)]:
        options = usual | {"axes": (0, 1), name: value}
        statistic = {"mode": "avg", "count_include_pad": True}
        check_pooling(cpu_target, x, statistic, **options)


def test_strides(cpu_target):
    @samples.examples(cpu_target, times=4)
    def _(data):
        x = data.draw(oddly_strided())
        axes = tuple(data.draw(st.permutations(range(x.ndim)))[:2])
        options = {"footprint": data.draw(st.sampled_from(["square", "cross"])), "axes": axes}
        options["iterations"] = data.draw(st.integers(0, 4))
        assert_equal(acl_ops.dilate3x3(x, **options), reference.dilate3x3(x, **options))
        np.testing.assert_equal(
            tuple(acl_ops.sobel3x3(x, axes=axes)), reference.sobel3x3(x, axes=axes)
        )
        assert_equal(acl_ops.floor(x), reference.floor(x))
        assert_equal(acl_ops.logical_and(x, x[::-1]), np.logical_and(x, x[::-1]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address space limit")
@pytest.mark.uninstrumented
def test_fuzz_within_a_gigabyte():
    run_python(f"""
        import resource, sys
        sys.path.append({str(Path(__file__).parents[1])!r})
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, -1))
        import cpu.test_fuzz, targets.cpu
        cpu.test_fuzz.test_pooling_options(targets.cpu.TARGETS[0])
    """)
