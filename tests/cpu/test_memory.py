"""How much memory calls use, what happens without it, and arrays past 2**31 elements."""

import sys
import tracemalloc

import numpy as np
import pytest
import samples
from calls import CALLS, CHAINS
from processes import run_python

import acl_ops

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
pytestmark = pytest.mark.uninstrumented

MEASURE = """
import resource
def mapped_and_resident():
    pages = open("/proc/self/statm").read().split()
    return [int(count) * resource.getpagesize() for count in pages[:2]]
"""


@pytest.mark.parametrize("call", CALLS + CHAINS, ids=lambda call: call.name)
@pytest.mark.parametrize("layout", ["c", "fortran", "strided", "swapped"])
def test_a_call_needs_at_most_a_megabyte_a_thread_beyond_its_result(call, layout):
    inputs = [samples.LAYOUTS[layout](x) for x in call.inputs((1500, 2000))]
    with acl_ops.profile() as events:
        call(*inputs)
    tracemalloc.start()
    result = call(*inputs)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept >= np.asarray(result[0] if isinstance(result, tuple) else result).nbytes
    assert peak - kept <= events[0].threads << 20


@pytest.mark.parametrize("layout", ["c", "fortran", "strided", "swapped"])
def test_so_does_an_opening_into_any_out(layout):
    x = samples.values((1500, 2000), "int16")
    out = samples.LAYOUTS[layout](np.zeros_like(x))
    acl_ops.opening(x, 5, out=out)
    assert with_peak(acl_ops.opening, x, 5, out=out)[1] <= acl_ops.get_num_threads() << 20
    np.testing.assert_array_equal(out, acl_ops.dilate(acl_ops.erode(x, 5), 5))


def with_peak(function, *inputs, **options):
    tracemalloc.start()
    result = function(*inputs, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize("shape", [(1, 40_000_003), (40_000_003, 1)])
@pytest.mark.parametrize("mode", ["avg", "rms", "max", "indices"])
def test_so_does_a_whole_plane_whose_length_has_no_divisor(mode, shape):
    x, options = np.ones(shape, np.uint8), {"mode": mode}
    if mode == "indices":
        x.flat[-2], options = 2, {"return_indices": True}
    result, peak = with_peak(acl_ops.pool2d, x, "global", **options)
    assert np.ravel(result).tolist() == ([2, x.size - 2] if mode == "indices" else [1])
    assert peak < acl_ops.get_num_threads() + 1 << 20


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16"])
@pytest.mark.parametrize("mode", ["median", "majority"])
def test_so_does_a_whole_plane_of_narrow_cells_that_is_ranked(mode, dtype):
    x = np.full((4001, 5000), 7, dtype)
    x[:1000], x[-1000:] = 1, 9
    acl_ops.pool2d(x[:600], "global", mode=mode)  # Imports the planners.
    result, peak = with_peak(acl_ops.pool2d, x, "global", mode=mode)
    assert result.item() == 7 and peak < 1 << 20


@pytest.mark.parametrize("mode", ["max", "avg"])
@pytest.mark.parametrize("shape", [(12, 700, 700), (1, 2_000_003)])
def test_so_do_windows_along_a_series_of_large_frames(mode, shape):
    x = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    options = {"mode": mode, "stride": 1, "padding": "same", "axes": 0}
    expected = acl_ops.pool1d(x, 3, **options, backend="array_api")
    result, peak = with_peak(acl_ops.pool1d, x, 3, **options)
    np.testing.assert_allclose(result, expected, rtol=1e-6)
    assert peak - result.nbytes < acl_ops.get_num_threads() + 1 << 20


def test_a_tall_window_on_short_rows_holds_no_more_than_its_own_cells():
    x = np.ones((666_667, 3), np.float32)
    result, peak = with_peak(acl_ops.pool2d, x, (333_333, 1), mode="sum")
    assert result.tolist() == [[333_333] * 3] * 2
    assert peak < acl_ops.get_num_threads() * 1.1 * x.nbytes


@pytest.mark.parametrize("shape", [(200_000, 3), (3, 200_000), (20_000, 30), (1, 99_999, 3, 3)])
def test_a_cross_of_many_iterations_holds_about_six_times_the_image(shape):
    x = np.zeros(shape, np.uint8)
    x.flat[0] = 1
    axes, out = (0, 1) if x.ndim == 2 else (1, 2), np.empty_like(x)
    options = {"footprint": "cross", "iterations": 50_000, "axes": axes, "out": out}
    acl_ops.dilate3x3(x[:9, :9], footprint="cross", axes=axes)  # Imports the planners.
    _, peak = with_peak(acl_ops.dilate3x3, x, **options)
    steps = np.indices(shape)
    assert np.array_equal(out, (steps.sum(0) <= 50_000) & (steps[3:].sum(0) == 0))
    assert peak < 7 * x.nbytes


@linux_only
def test_a_failed_allocation_is_a_memory_error_that_leaks_nothing():
    run_python(
        MEASURE
        + """
import gc, sys, tracemalloc
row = np.ones((1, 10**7), np.uint8)
square, out = row.reshape(2500, 4000), np.empty((2500, 4000), np.uint8)
calls = [
    lambda: acl_ops.floor(row),
    lambda: acl_ops.sobel3x3(row),
    lambda: acl_ops.erode3x3(square, footprint="cross", iterations=500, out=out),  # For work space.
]
for call in calls * 2:
    call()
out[...] = 7
def fail_all():
    for call in calls:
        try:
            call()
        except MemoryError:
            continue
        raise AssertionError("there was memory")
references = sys.getrefcount(row)
tracemalloc.start()
resource.setrlimit(resource.RLIMIT_AS, (mapped_and_resident()[0] + (4 << 20), -1))
fail_all()
before = tracemalloc.get_traced_memory()[0]
for _ in range(300):
    fail_all()
gc.collect()  # Empties Python's lists of spare tuples.
assert tracemalloc.get_traced_memory()[0] - before < 5000
assert out.min() == 7 and sys.getrefcount(row) == references
""",
        MALLOC_MMAP_THRESHOLD_="1000000",
    )


@linux_only
@pytest.mark.slow
def test_memory_stays_flat_over_a_million_calls_of_changing_shapes():
    run_python(
        MEASURE
        + """
x = np.zeros((330, 330), np.float32)
def call_on(heights):
    for height in heights:
        for width in range(2, 202):
            image = x[:height, :width]
            for _ in range(10):
                acl_ops.pool2d(image, 2)
                acl_ops.floor(image[-2:])
call_on(range(2, 52))
before = mapped_and_resident()[1]
call_on(range(52, 302))
assert mapped_and_resident()[1] - before < 8 << 20
"""
    )


def test_more_than_2_to_the_31_elements():
    x = np.zeros((32800, 65500), np.uint8)  # Untouched pages take no memory.
    x[-1, -1], x[-1, 0] = 9, 5
    assert x.size > 2**31

    values, indices = acl_ops.pool2d(x, "global", return_indices=True)
    assert (values.item(), indices.item()) == (9, x.size - 1)
    assert acl_ops.pool2d(x.reshape(1, -1), "global", mode="sum").item() == 14
    assert acl_ops.pool2d(x, 4)[-1, [0, 1, -1]].tolist() == [5, 0, 9]
    out = acl_ops.dilate3x3(x)
    assert out[-3:, -3:].tolist() == [[0, 0, 0], [0, 9, 9], [0, 9, 9]]
    assert np.count_nonzero(out) == 8
    assert np.count_nonzero(acl_ops.logical_not(x, out=out.view(bool))) == x.size - 2
    assert np.count_nonzero(acl_ops.logical_not(x.view(bool), out=out.view(bool))) == x.size - 2
