from targets import cpu, gpu, libraries
from targets.base import fixture_of


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, help="Hypothesis examples for each test and target")


#: Every back end, instruction set and array library. Choose with `-k`, as in `-k cpu-avx2`.
target = fixture_of(cpu.TARGETS + gpu.TARGETS + libraries.TARGETS)
cpu_target = fixture_of(cpu.TARGETS)
