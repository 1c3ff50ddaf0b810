"""The Cython kernels, on host arrays."""

from collections.abc import Sequence
from math import prod
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from acl_ops._backends.cpu import isa, threads
from acl_ops._core.layout import Layout
from acl_ops._core.lazy import importing
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task

if TYPE_CHECKING:
    from acl_ops._backends.cpu.drivers.programs import Job as Job
    from acl_ops._backends.cpu.planning.any_size import Resizable as Resizable

__all__ = [
    "contiguous_calls",
    "isa",
    "prepare",
    "recent_calls",
    "refusal",
    "resizable_jobs",
    "run",
    "threads",
]

#: Backward kernels compare indices in lanes of 32 bits.
_MOST_CELLS = 2**32


def refusal(task: Task[Any]) -> str | None:
    """Why the kernels cannot run `task`, or None if they can."""
    if isa.current == "none":
        cause = "ACL_OPS_ISA=none turns them off" if isa.USABLE else "this installation has none"
        return f"backend='cpu' needs the compiled kernels, and {cause}; leave backend=None"
    with importing:
        from acl_ops._backends.cpu import planning

    if not planning.can_plan(task):
        return f"there are no CPU kernels for {type(task.op).__name__}; use backend='array_api'"
    if not task.op.can_be_cut and prod(window.length for window in task.windows) > _MOST_CELLS:
        return f"gradients on the CPU take planes of up to {_MOST_CELLS} cells; leave backend=None"
    if excess := planning.excess_border_of(task):
        return f"on the CPU kernels, {excess}; use less padding, or leave backend=None"
    return None


def prepare(task: Task[Any], layouts: Sequence[Layout]) -> "Job":
    """`layouts` are those of the inputs, then of the results, which are not empty."""
    with importing:
        from acl_ops._backends.cpu import planning

    return planning.make_job(task, layouts)


def resizable_jobs(task: Task[Any], layouts: Sequence[Layout]) -> "list[Resizable]":
    """The jobs that `prepare` has made for this task at any size. It adds to the list in place."""
    with importing:
        from acl_ops._backends.cpu.planning import any_size

    return any_size.known_jobs(task, layouts)


def run(job: "Job", inputs: Arrays, outs: Arrays, most_threads: int, report: Report | None) -> None:
    """Fill `outs`. They overlap no input, unless element for element."""
    job = job.for_next_run()
    used = job.run(inputs, outs, most_threads)
    if report:
        report.kernel, report.copied_bytes, report.threads = job.kernel, job.copied_bytes, used


def _declining(*names: str) -> Any:
    """Stands for a driver that is not built."""
    return SimpleNamespace(**dict.fromkeys(names, lambda *arguments: None))


def recent_calls() -> Any:
    """The functions of drivers/recent.pyx."""
    if isa.current == "none":
        return _declining("find", "keep", "clear")
    from acl_ops._backends.cpu.drivers import recent  # type: ignore[attr-defined]

    return recent


def contiguous_calls(decline_while: list[Any]) -> Any:
    """The functions of drivers/contiguous.pyx, which decline while that list has items."""
    if isa.current == "none":
        return _declining("floor", "logical_or", "logical_and", "logical_not")
    from acl_ops._backends.cpu.drivers import contiguous  # type: ignore[attr-defined]

    def load_kernels() -> None:
        kernels = [isa.address("elementwise", name) for name in contiguous.KERNEL_NAMES]
        contiguous.use(kernels, _is_streamed)

    load_kernels()
    isa.on_change.append(load_kernels)
    contiguous.decline_while(decline_while)
    return contiguous


def _is_streamed(result_bytes: int) -> bool:
    """Only large results ask, so small calls never wait for planning to be imported."""
    # To import the submodule would deadlock with a thread that is importing its package.
    with importing:
        from acl_ops._backends.cpu import planning

    return planning.pointwise.elementwise.is_streamed(result_bytes)
