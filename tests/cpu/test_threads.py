"""The pool: equal results on any number of threads, many callers, fork and exit."""

import os
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from calls import CALLS
from processes import run_python
from targets.libraries import need

import acl_ops
from acl_ops._runtime import cache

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
        is_tiny = call.name == "nearest"  # It reads only the few cells that it copies.
        assert (is_tiny or events[0].threads > 1) and events[0].threads <= count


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


@pytest.mark.parametrize("seed", range(3))
def test_first_calls_at_once(seed):
    """They race to import the planners and to load the kernels."""
    run_python(f"""
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        sys.path.append({str(Path(__file__).parents[1])!r})
        from calls import CALLS, CHAINS
        work = [(call, call.inputs((40, 50))) for call in CALLS + CHAINS]
        work += [(acl_ops.floor, [np.ones(1 << 20)])] * 4
        fused = acl_ops.fuse(lambda x: acl_ops.pool2d(acl_ops.dilate3x3(x) + x, 2))
        work += [(fused, [np.eye(size)]) for size in (40, 40, 900, 900)]
        np.random.default_rng({seed}).shuffle(work)
        start = threading.Barrier(len(work))
        def run(each):
            start.wait()
            return each[0](*each[1])
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(len(work)) as callers:
            np.testing.assert_equal(list(callers.map(run, work)), [f(*x) for f, x in work])
    """)


def test_callers_share_a_changing_cache_and_limit_but_not_their_profiles():
    x = np.random.default_rng(0).random((600, 1000), np.float32)
    expected, shared = acl_ops.pool2d(x, 2), acl_ops.plan(acl_ops.pool2d, x, 2)

    def run_many(number):
        for turn in range(1, 80):
            acl_ops.set_num_threads(1 + (number + turn) % 4)
            if turn % 20 == number:
                cache.clear()
            with acl_ops.profile() as events:
                corner, whole = acl_ops.pool2d(x[:4, : 2 * turn], 2), shared(x)
            assert [event.shape for event in events] == [(4, 2 * turn), x.shape]
            assert (corner == expected[:2, :turn]).all() and (whole == expected).all()

    with ThreadPoolExecutor(6) as callers:
        list(callers.map(run_many, range(6)))
    with acl_ops.profile() as events:
        shared(x)
    assert events[0].threads == acl_ops.get_num_threads()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL anyway")
def test_no_extension_turns_the_gil_on():
    run_python("""
        import importlib, pkgutil, sys
        from acl_ops._backends.cpu import drivers, isa, kernels
        for package in drivers, kernels:
            for module in pkgutil.iter_modules(package.__path__):
                if package is drivers or module.name.endswith(isa.USABLE):
                    importlib.import_module(f"{package.__name__}.{module.name}")
        assert f"{kernels.__name__}.onepass_portable" in sys.modules
        assert not sys._is_gil_enabled()
    """)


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


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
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


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.uninstrumented
def test_workers_take_the_signals_of_their_own_faults_and_no_others():
    """A handler of SIGSEGV or SIGBUS may page an array in, on whichever thread reads it."""
    run_python("""
        import os, re, signal
        from pathlib import Path
        others = set(os.listdir("/proc/self/task"))
        acl_ops.set_num_threads(3)
        acl_ops.dilate3x3(np.zeros((1500, 1500), np.float32))
        workers = set(os.listdir("/proc/self/task")) - others
        assert len(workers) == 2
        def taken_by(worker):
            status = Path(f"/proc/self/task/{worker}/status").read_text()
            blocked = int(re.search(r"SigBlk:\\s*(\\w+)", status)[1], 16)
            return {each.name[3:] for each in signal.Signals if not blocked >> each - 1 & 1}
        for worker in workers:
            # The C library blocks every signal until a thread has started.
            while "S (sleeping)" not in Path(f"/proc/self/task/{worker}/status").read_text():
                pass
            taken = taken_by(worker) - {"KILL", "STOP"}
            assert taken == {"SEGV", "BUS", "FPE", "ILL", "TRAP", "SYS"}, taken
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinities")
@pytest.mark.uninstrumented
@pytest.mark.parametrize("imports", ["torch, acl_ops", "acl_ops, torch"])
def test_workers_have_all_the_cpus_though_openmp_binds_the_main_thread(imports):
    need("torch")
    cpus = os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    unbound = run_python("print(acl_ops.get_num_threads())").stdout.strip()
    run_python(
        f"""
        import os, {imports}
        import acl_ops, numpy as np
        torch.ones(1 << 20).sum()
        assert len(os.sched_getaffinity(0)) == 1 and acl_ops.get_num_threads() == {unbound}
        others = set(os.listdir("/proc/self/task"))
        acl_ops.set_num_threads(2)
        acl_ops.dilate3x3(np.zeros((1500, 1500), np.float32))
        (worker,) = set(os.listdir("/proc/self/task")) - others
        assert os.sched_getaffinity(int(worker)) == {cpus} != os.sched_getaffinity(0)
        """,
        OMP_PROC_BIND="true",
        OMP_PLACES="threads",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinities")
@pytest.mark.uninstrumented
def test_an_affinity_that_the_program_chose_is_kept():
    run_python("""
        import os
        os.sched_setaffinity(0, chosen := {max(os.sched_getaffinity(0))})
        import acl_ops, numpy as np
        assert acl_ops.get_num_threads() == 1
        acl_ops.set_num_threads(2)
        acl_ops.dilate3x3(np.zeros((1500, 1500), np.float32))
        threads = os.listdir("/proc/self/task")
        assert len(threads) > 1 and all(os.sched_getaffinity(int(t)) == chosen for t in threads)
    """)
