"""One set of kernels and launch descriptions, run through OpenCL or CUDA.

`planning` turns a task into the launches of `launches.py`, `codegen` makes their programs from the
files in `kernels`, and `runtimes` compiles and runs them. Importing this package loads none of
those, and neither pyopencl nor cuda.core.
"""

import os
from functools import cache
from importlib import import_module
from typing import Any

from acl_ops._backends.gpu import fork_safety
from acl_ops._core import min_versions
from acl_ops._core.errors import BackendError
from acl_ops._core.lazy import importing
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task

#: Whether this process was forked from one that had started a driver.
inherits_opencl = False


def _note_fork() -> None:
    global inherits_opencl
    inherits_opencl = fork_safety.may_have_started()


# `import acl_ops` gets here, so this also sees a caller's own earlier use of pyopencl.
if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_note_fork)


def require_opencl() -> None:
    """Raise BackendError unless this process can call OpenCL."""
    if inherits_opencl:
        # A driver's threads do not survive a fork, and the first call would wait for them forever.
        raise BackendError(
            "OpenCL cannot run in a process forked from one that may have used it; use "
            "multiprocessing's 'spawn' start method, or 'forkserver' with no OpenCL call at import"
        )
    try:
        min_versions.require("pyopencl")
    except ImportError as error:
        raise BackendError(
            f"backend='opencl' needs pyopencl ({error}); install acl_ops[opencl]"
        ) from error


def device_names() -> list[str]:
    """The names of the OpenCL devices; none without pyopencl or a platform."""
    try:
        require_opencl()
    except BackendError:
        return []
    with importing:
        from acl_ops._backends.gpu.runtimes import host_device

    return [device.name.strip() for device in host_device.all_devices()]


def host_refusal(task: Task[Any]) -> str | None:
    """Why OpenCL cannot run `task` on host arrays, or None if it can."""
    try:
        require_opencl()
        with importing:
            from acl_ops._backends.gpu.runtimes import opencl_host

        opencl_host.check(task)
    except BackendError as error:
        return str(error)
    return None


def cuda_refusal(task: Task[Any]) -> str | None:
    """Why the CUDA kernels cannot run `task`, or None if they can."""
    with importing:
        from acl_ops._backends.gpu.planning import schedules

    return schedules.refusal(task) or missing_cuda_extra()


@cache
def missing_cuda_extra() -> str | None:
    """Why the CUDA kernels can run no task at all, or None if they can."""
    try:
        min_versions.require("cuda.core")
        with importing:
            import_module(f"{__name__}.runtimes.cuda")
    except (ImportError, BackendError) as error:
        return f"backend='cuda' needs cuda.core and cuda.bindings ({error}); install acl_ops[cuda]"
    return None


def run_on_host_arrays(
    task: Task[Any],
    inputs: Arrays,
    outs: Arrays,
    report: Report | None,
) -> None:
    """Fill `outs`, which overlap no input, unless they coincide with one element for element."""
    with importing:
        from acl_ops._backends.gpu.runtimes import opencl_host

    opencl_host.run(task, inputs, outs, report)
