import pytest
from targets import gpu

from acl_ops._runtime.adapters import cuda


def _opened(targets):
    @pytest.fixture(params=targets, ids=lambda target: target.name)
    def fixture(request):
        request.param.examples = request.config.getoption("examples", 0) or request.param.examples
        request.param.open()
        return request.param

    return fixture


gpu_target = _opened(gpu.TARGETS)
cuda_target = _opened([target for target in gpu.TARGETS if target.backend == "cuda"])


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
