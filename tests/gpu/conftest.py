import pytest
from targets import gpu
from targets.base import fixture_of

from acl_ops._runtime.adapters import cuda

gpu_target = fixture_of(gpu.TARGETS)
cuda_target = fixture_of([target for target in gpu.TARGETS if target.backend == "cuda"])


@pytest.fixture
def queue():
    return gpu.opencl_queue()


@pytest.fixture
def replanned(gpu_target):
    """Forget what was planned before the test and in it, for tests that change the planning."""

    def forget():
        cuda._prepared.clear()
        if gpu_target.backend != "cuda":
            from acl_ops._backends.gpu import opencl_host
            from acl_ops._runtime.adapters import opencl

            opencl._prepared.clear()
            opencl_host.host().queue.device._jobs.clear()

    forget()
    yield
    forget()
