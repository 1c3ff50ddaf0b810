import os

import pytest
from targets import cpu, gpu, libraries, selection
from targets.base import fixture_of, requires_all

TARGETS = cpu.TARGETS + gpu.TARGETS + libraries.TARGETS

#: Every back end, instruction set and array library.
target = fixture_of(TARGETS)
cpu_target = fixture_of(cpu.TARGETS)
#: Those of them that always run the job that is tuned to an array's shape.
tuned_target = fixture_of([t for t in cpu.TARGETS if not isinstance(t, cpu.AnySize)])
#: Every implementation once, without the wrappers and most libraries.
backend_target = fixture_of([*cpu.TARGETS, *gpu.TARGETS, libraries.TARGETS[0]])
#: Those of them that take NumPy's arrays as they are.
numpy_target = fixture_of([*cpu.TARGETS, gpu.TARGETS[0], libraries.TARGETS[0]])
#: Every kind of array and instruction set on which `fuse` has kernels.
fusing_target = fixture_of([t for t in TARGETS if t.fuses])


@pytest.fixture(autouse=True)
def _fuse_small_arrays():
    """Tests have small arrays, which would otherwise never reach the fused kernels."""
    # The fixture `monkeypatch` would then outlive a target, and undo their patches out of order.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("acl_ops._runtime.fusion.small._MOST_BYTES", -1)
        yield


def pytest_addoption(parser):
    parser.addoption("--targets", default="*", help="patterns for their names, as 'cpu-*,dask'")
    parser.addoption("--full", action="store_true", help="every case on every target; slow tests")
    parser.addoption("--one-in", type=int, default=1, help="thin each target's cases further")
    parser.addoption("--examples", type=int, help="random examples for each case and target")
    parser.addoption("--seed", type=int, default=0, help="another seed draws other examples")


def pytest_configure(config):
    if not config.getoption("full"):
        # PoCL would spend most of the run optimising programs that run once, on small arrays.
        os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


def pytest_sessionstart(session):
    chosen = selection.chosen(TARGETS, session.config)
    if not chosen:
        raise pytest.UsageError(f"--targets matches none of {', '.join(t.name for t in TARGETS)}")
    absent = [t.name for t in chosen if requires_all() and not (t.on_cuda or t.is_present)]
    if absent:
        raise pytest.UsageError(f"ACL_OPS_REQUIRE_ALL=1, but {', '.join(absent)} cannot run")


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector):
    made = yield
    return selection.cases_to_run(made, TARGETS, collector.config) if type(made) is list else made


def pytest_terminal_summary(terminalreporter, config):
    if absent := [t.name for t in selection.chosen(TARGETS, config) if not t.is_present]:
        terminalreporter.line(f"Not tested, for want of a library or device: {', '.join(absent)}")
    if terminalreporter.stats.get("failed"):
        terminalreporter.line(f"Replay a test with --full --seed={config.getoption('seed')}")
