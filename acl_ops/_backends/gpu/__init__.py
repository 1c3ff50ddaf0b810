"""One set of kernels and launch descriptions, run through OpenCL or CUDA.

Importing this package loads neither pyopencl nor cuda.core.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task


def device_names() -> list[str]:
    """The names of the OpenCL devices; none without pyopencl or a platform."""
    return []


def host_refusal(task: Task) -> str | None:
    """Why OpenCL cannot run `task` on host arrays, or None if it can."""
    return "the OpenCL kernels are not part of this version"


def run_on_host_arrays(
    task: Task,
    inputs: Sequence[NDArray[Any]],
    outs: Sequence[NDArray[Any]],
    report: Report | None,
) -> None:
    """Fill `outs`, which overlap no input, unless they coincide with one element for element."""
    raise BackendError(host_refusal(task))
