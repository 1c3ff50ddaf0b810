"""Every kernel compiles for CUDA. This needs NVRTC but no GPU."""

import numpy as np
import pytest
from calls import DIFFERENTIABLE
from gpu.cases import (
    CASES,
    GRADIENT_CASES,
    LARGE_CASES,
    LARGE_GRADIENT_CASES,
    MASKED_CASES,
    masked_task,
    rasters_slow,
)
from gpu.chains import CHAINS, schedule_of
from internals import gradient_tasks, task_for
from targets.base import missing

import acl_ops
from acl_ops._backends.gpu import launches
from acl_ops._backends.gpu.planning import schedules
from acl_ops._backends.gpu.planning.arrays import volume_programs
from acl_ops._core.layout import dense_layouts, with_results

try:
    from cuda.bindings import nvrtc

    from acl_ops._backends.gpu.runtimes import cuda

    nvrtc.nvrtcVersion()
except (ImportError, RuntimeError) as error:
    missing(f"NVRTC or the extra acl_ops[cuda] is not installed: {error}")


WITH_KERNELS = [
    c for c in DIFFERENTIABLE if gradient_tasks(c.function, *c.inputs((9, 9)), **c.options)
]


def launches_for(task):
    return schedules.schedule(task, dense_layouts(task.operands)).launches


def launches_of(function, *inputs, **options):
    return launches_for(task_for(function, *inputs, **options))


def assert_compile(planned, capability):
    for program in {launch.program for launch in planned}:
        code = cuda.compile_program(program, capability).code
        for launch in planned:
            assert launch.program != program or f".text.{launch.kernel}".encode() in code


# The oldest architecture and the newest differ in every choice of instructions.
# The next two tests compile each file of the rasters' kernels.
@pytest.mark.parametrize(("capability", "wide"), [(90, False), (75, True)])
@pytest.mark.parametrize("case", rasters_slow(CASES), ids=str)
@pytest.mark.sampled(3)
def test_each_kernel_compiles(case, capability, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(launches, "LARGEST_NARROW_INDEX", 0)
    planned = launches_of(case.function, *case.inputs(), **case.options)
    assert {launch.program.wide for launch in planned} == {wide}
    assert_compile(planned, capability)


@pytest.mark.parametrize("case", LARGE_CASES, ids=str)
def test_programs_for_large_inputs_compile(case, monkeypatch):
    monkeypatch.setattr(volume_programs, "_LARGE_INPUT", 0)
    assert_compile(launches_of(case.function, *case.inputs(), **case.options), 90)


@pytest.mark.parametrize("case", MASKED_CASES, ids=str)
def test_each_kernel_compiles_with_a_mask(case):
    task = masked_task(case.function, *case.inputs(), **case.options)
    assert_compile(launches_for(task), 90)


@pytest.mark.parametrize("case", GRADIENT_CASES, ids=str)
@pytest.mark.sampled(4)
def test_each_gradient_compiles(case, monkeypatch):
    if any(case is large for large in LARGE_GRADIENT_CASES):
        monkeypatch.setattr(volume_programs, "_LARGE_INPUT", 0)
    for task in case.tasks():
        assert_compile(launches_for(task), 90)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["first", "last"])
@pytest.mark.parametrize("call", WITH_KERNELS, ids=lambda call: call.name)
@pytest.mark.sampled(4)
def test_each_backward_kernel_compiles(call, order):
    inputs = [x.transpose(np.argsort(order)) for x in call.inputs((2, 12, 12, 12))]
    for task in gradient_tasks(call.function, *inputs, **call.options):
        layouts = with_results(task, dense_layouts(task.inputs, order))
        for launch in schedules.schedule(task, layouts).launches:
            assert (
                f".text.{launch.kernel}".encode() in cuda.compile_program(launch.program, 90).code
            )


@pytest.mark.parametrize(
    ("capability", "target"),
    [
        (86, (86, "cubin")),
        (103, (100, "cubin")),
        (110, (100, "ptx")),
        (121, (120, "cubin")),
        (130, (120, "ptx")),
    ],
)
def test_the_code_for_a_gpu_that_nvrtc_does_not_know(capability, target):
    of_cuda_12_8 = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120]
    assert cuda.compile_target(capability, of_cuda_12_8) == target


def test_a_later_gpu_of_a_known_generation_gets_machine_code():
    assert_compile(launches_of(acl_ops.dilate3x3, np.zeros((9, 9), np.uint8)), 99)


def test_a_failed_compile_is_a_backend_error():
    (launch,) = launches_of(acl_ops.floor, np.zeros(4))
    with pytest.raises(acl_ops.BackendError, match="undefined"):
        cuda.compile_program(launch.program._replace(structs=""), 90)


@pytest.mark.parametrize(("capability", "wide"), [(90, False), (75, True)])
@pytest.mark.parametrize("chain", CHAINS, ids=str)
@pytest.mark.sampled(3)
def test_each_chain_compiles(chain, capability, wide, long_tiles, monkeypatch):
    if wide:
        monkeypatch.setattr(launches, "LARGEST_NARROW_INDEX", 0)
    assert_compile(schedule_of(chain.function, chain.input()).launches, capability)
