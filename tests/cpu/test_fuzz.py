"""Wild arguments give a clear error or the right answer, within a memory limit."""

import sys
from pathlib import Path

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from processes import run_python

import acl_ops

EXTREME = [-(2**63), -1, 0, 2**15, 2**30, 2**31 - 2, 2**31 - 1, 2**31, 2**32 + 1, 2**64]
integers = st.integers(1, 5) | st.integers(1, 40) | st.sampled_from(EXTREME)
junk = st.sampled_from(
    [None, 2.0, np.nan, "", "same", "global", b"2", (), [[1]], {}, np.ones(2), 1j]
)
pairs = integers | st.tuples(integers, integers)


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


def window_by_window(x, window_rows, window_columns):
    """A maximum that never lists a window's cells, which may be billions."""

    def along(x, window):
        offsets = np.arange(window.length) - window.start(np.arange(window.outputs)[:, None])
        held = (offsets >= 0) & (offsets < window.span) & (offsets % window.dilation == 0)
        return np.stack([x[..., cells].max(-1) for cells in held], -2)

    return along(along(reference.clean(x), window_columns), window_rows)


def test_pooling_options(cpu_target):
    @samples.examples(cpu_target, times=4)
    def _(data):
        x = data.draw(oddly_strided())
        options = {"kernel_size": data.draw(pairs), "axes": (-2, -1)} | data.draw(
            st.fixed_dictionaries(
                {},
                optional={
                    "stride": pairs,
                    "dilation": pairs,
                    "padding": st.just("same") | pairs | st.tuples(pairs, pairs),
                    "ceil_mode": st.booleans(),
                },
            )
        )
        if data.draw(st.integers(0, 9)) == 9:
            options[data.draw(st.sampled_from(sorted(options)))] = data.draw(junk)
        try:
            task = acl_ops.plan(acl_ops.pool2d, x, **options)._task
        except (TypeError, ValueError) as error:
            assert any(name in str(error) for name in options)
            return
        if task.outputs[0].size > 2**36:
            with pytest.raises((MemoryError, ValueError)):
                acl_ops.pool2d(x, **options)
        elif max(task.outputs[0].shape) < 200:
            assert_equal(acl_ops.pool2d(x, **options), window_by_window(x, task.rows, task.columns))
            if task.rows.size * task.columns.size < 200:
                options |= {"mode": "avg", "axes": task.axes}
                result = acl_ops.pool2d(x, **options)
                assert_pooled(cpu_target, result, reference.pool2d(x, **options))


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
    here = Path(__file__).parent
    run_python(f"""
        import resource, sys
        sys.path += {[str(here), str(here.parent)]}
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, -1))
        import targets.cpu, test_fuzz
        test_fuzz.test_pooling_options(targets.cpu.TARGETS[0])
    """)
