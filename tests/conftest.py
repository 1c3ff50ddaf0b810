import pytest
from targets import cpu, gpu, libraries


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, help="Hypothesis examples for each test and target")


def _opened(request):
    request.param.examples = request.config.getoption("examples") or request.param.examples
    request.param.open()
    yield request.param
    request.param.close()


def _fixture(targets):
    return pytest.fixture(params=targets, ids=lambda target: target.name)


@_fixture(cpu.TARGETS + gpu.TARGETS + libraries.TARGETS)
def target(request):
    """Every back end, instruction set and array library. Choose with `-k`, as in `-k cpu-avx2`."""
    yield from _opened(request)


@_fixture(cpu.TARGETS)
def cpu_target(request):
    """Every instruction set of the CPU kernels."""
    yield from _opened(request)
