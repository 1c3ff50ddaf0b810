"""Every kernel compiles for CUDA. This needs NVRTC but no GPU."""

import numpy as np
import pytest
from gpu.cases import CASES
from internals import task_for
from targets.base import missing

import acl_ops
from acl_ops._backends.gpu import launches, schedules
from acl_ops._core.layout import dense_layouts

try:
    from cuda.bindings import nvrtc

    from acl_ops._backends.gpu import cuda

    nvrtc.nvrtcVersion()
except (ImportError, RuntimeError) as error:
    missing(f"NVRTC or the extra acl_ops[cuda] is not installed: {error}")


def launches_of(function, *inputs, **options):
    task = task_for(function, *inputs, **options)
    return schedules.schedule(task, dense_layouts(task.operands)).launches


# The oldest architecture and the newest differ in every choice of instructions.
@pytest.mark.parametrize(("capability", "wide"), [(90, False), (75, True)])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_kernel_compiles(case, capability, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(launches, "LARGEST_NARROW_INDEX", 0)
    planned = launches_of(case.function, *case.inputs(), **case.options)
    for program, kernel in {(launch.program, launch.kernel) for launch in planned}:
        assert program.wide == wide
        assert f".text.{kernel}".encode() in cuda.compile_program(program, capability).code


def test_a_failed_compile_is_a_backend_error():
    (launch,) = launches_of(acl_ops.floor, np.zeros(4))
    with pytest.raises(acl_ops.BackendError, match="undefined"):
        cuda.compile_program(launch.program._replace(structs=""), 90)
