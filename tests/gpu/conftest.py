import pytest
from internals import forget_prepared_calls
from targets import gpu
from targets.base import fixture_of

from acl_ops._backends.gpu.codegen import cost_model
from acl_ops._backends.gpu.planning import schedules
from acl_ops._backends.gpu.planning.arrays import volume_programs

gpu_target = fixture_of(gpu.TARGETS)
device_target = fixture_of([target for target in gpu.TARGETS if target.backend != "opencl"])
cuda_target = fixture_of([target for target in gpu.TARGETS if target.backend == "cuda"])


@pytest.fixture
def queue():
    return gpu.opencl_queue()


@pytest.fixture
def replanned(gpu_target):
    """Forget what was planned before the test and in it, for tests that change the planning."""

    def forget():
        forget_prepared_calls()
        if gpu_target.backend != "cuda":
            from acl_ops._backends.gpu.runtimes import host_device

            host_device.host().launcher.cache_clear()

    forget()
    yield
    forget()


@pytest.fixture
def as_if_large(replanned, monkeypatch):
    """Every input gets a program with its window compiled in."""
    monkeypatch.setattr(volume_programs, "_LARGE_INPUT", 0)


@pytest.fixture
def long_tiles(monkeypatch):
    """A small chain is planned as a large one is, but for code that PoCL can run unoptimised."""

    def forget():
        forget_prepared_calls()
        schedules.chain_schedule.cache_clear()

    monkeypatch.setattr(cost_model, "_FEWEST_THREADS", 1)
    monkeypatch.setattr(cost_model, "_LAUNCH", 0)
    monkeypatch.setattr(cost_model, "_MOST_INSTRUCTIONS", 1200)
    forget()
    yield
    forget()
