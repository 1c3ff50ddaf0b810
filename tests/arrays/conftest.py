import pytest
from targets.gpu import sees_cuda


@pytest.fixture(params=["cpu", "cuda"] if sees_cuda("torch") else ["cpu"])
def torch_device(request):
    """Also the name of the back end that runs there."""
    return request.param
