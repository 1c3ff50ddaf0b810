"""The pool: equal results on any number of threads, many callers, fork and exit."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calls import CALLS
from processes import run_python
from targets.libraries import need

import acl_ops

BUSY = """
import os, threading
acl_ops.set_num_threads(4)
x = np.random.default_rng(0).random((1500, 1500), np.float32)
expected = acl_ops.dilate3x3(x)
def keep_busy():
    while True:
        acl_ops.dilate3x3(x)
threading.Thread(target=keep_busy, daemon=True).start()
"""


@pytest.fixture(autouse=True)
def restored_threads():
    before = acl_ops.get_num_threads()
    yield
    acl_ops.set_num_threads(before)


@pytest.mark.parametrize("options", [{"mode": "avg"}, {"return_indices": True}])
def test_one_plane_is_shared_among_threads(options):
    x, results = np.random.default_rng(0).random((1, 3_000_017), np.float32).round(2), []
    for count in (1, 3):
        acl_ops.set_num_threads(count)
        with acl_ops.profile() as events:
            results.append(acl_ops.pool2d(x, "global", **options))
        assert events[0].threads == count
    np.testing.assert_equal(*results)


def test_wide_windows_use_threads_on_less_data():
    x = np.zeros((1024, 20, 6), np.float32)
    acl_ops.set_num_threads(2)
    with acl_ops.profile() as events:
        for size in 3, 13:
            acl_ops.pool2d(x, size, stride=1, padding=size // 2)
    assert [event.threads for event in events] == [1, 2]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_results_never_depend_on_the_thread_count(call):
    inputs = call.inputs((3, 701, 1003))
    acl_ops.set_num_threads(1)
    expected = call(*inputs)
    for count in (2, 7):
        acl_ops.set_num_threads(count)
        np.testing.assert_equal(call(*inputs), expected)
        with acl_ops.profile() as events:
            np.testing.assert_equal(call(*inputs), expected)
        assert 1 < events[0].threads <= count


def test_many_callers_at_once():
    acl_ops.set_num_threads(3)
    work = [(call, call.inputs(shape)) for call in CALLS for shape in [(9, 33), (900, 901)]]
    expected = [call(*inputs) for call, inputs in work]
    start = threading.Barrier(6)

    def run_all(seed):
        start.wait()
        for number in np.random.default_rng(seed).permutation(len(work)):
            call, inputs = work[number]
            np.testing.assert_equal(call(*inputs), expected[number])

    with ThreadPoolExecutor(6) as callers:
        list(callers.map(run_all, range(6)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.uninstrumented
def test_a_child_forked_from_a_busy_pool_has_a_pool_of_its_own():
    run_python(
        BUSY
        + """
for _ in range(20):
    if not (child := os.fork()):
        with acl_ops.profile() as events:
            same = (acl_ops.dilate3x3(x) == expected).all()
        os._exit(not same or events[0].threads != 4)
    assert os.waitpid(child, 0)[1] == 0
"""
    )


def test_exit_with_the_pool_at_work():
    done = run_python(BUSY + "import time; time.sleep(0.1); print('bye')")
    assert (done.stdout, done.stderr) == ("bye\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address space limit")
@pytest.mark.uninstrumented
def test_threads_that_cannot_start_are_done_without():
    run_python("""
        import resource
        x = np.random.default_rng(0).random((1500, 1500), np.float32)
        acl_ops.set_num_threads(1)
        expected, out = acl_ops.dilate3x3(x), np.empty_like(x)
        acl_ops.set_num_threads(4)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        with acl_ops.profile() as events:
            resource.setrlimit(resource.RLIMIT_AS, (used + (3 << 19), -1))  # Less than a stack.
            acl_ops.dilate3x3(x, out=out)
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            assert (out == expected).all()
            acl_ops.dilate3x3(x, out=out)
        assert [event.threads for event in events] == [1, 4]
    """)


@pytest.mark.uninstrumented
def test_a_data_loader_with_workers():
    need("torch")
    run_python("""
        import torch
        acl_ops.set_num_threads(2)
        images = torch.rand(6, 1200, 1200)
        expected = acl_ops.pool2d(images, 2)
        loader = torch.utils.data.DataLoader(
            images, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=300,
            collate_fn=lambda image: acl_ops.pool2d(image, 2),
        )
        assert torch.equal(torch.stack(list(loader)), expected)
    """)
