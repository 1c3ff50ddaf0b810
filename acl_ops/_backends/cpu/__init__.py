"""The Cython kernels, on host arrays."""

from collections.abc import Sequence
from time import perf_counter
from types import SimpleNamespace
from typing import Any

from numpy.typing import NDArray

from acl_ops._backends.cpu import isa, threads
from acl_ops._core.cache import Cache
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task

__all__ = ["contiguous_calls", "isa", "isa_cache", "job_for", "refusal", "run", "takes", "threads"]

Arrays = Sequence[NDArray[Any]]


def isa_cache() -> Cache[Any, Any]:
    """A cache for what holds the addresses of kernels."""
    cache: Cache[Any, Any] = Cache()
    isa.on_change.append(cache.clear)
    return cache


_jobs = isa_cache()


def takes(task: Task) -> bool:
    dtypes = task.inputs[0].dtype, task.inputs[-1].dtype
    return isa.current != "none" and "bfloat16" not in dtypes


def refusal(task: Task) -> str:
    """Why `takes` said no."""
    if isa.current != "none":
        return "backend='cpu' has no bfloat16 kernels; leave backend=None or convert to float32"
    cause = "ACL_OPS_ISA=none turns them off" if isa.USABLE else "this installation has none"
    return f"backend='cpu' needs the compiled kernels, and {cause}; leave backend=None"


def job_for(task: Task, inputs: Arrays, outs: Arrays | None) -> Any:
    """The job for arrays laid out as these are. Without `outs`, it is for `run_fresh`."""
    key = (task, *[(x.strides, x.dtype) for x in (*inputs, *(outs or ()))])
    if (job := _jobs.get(key)) is None:
        from acl_ops._backends.cpu import planning

        job = _jobs.keep(key, planning.make_job(task, inputs, outs))
    return job


def run(task: Task, inputs: Arrays, outs: Arrays, report: Report | None, most_threads: int) -> None:
    """Fill `outs`, which are not empty. They overlap no input, unless element for element."""
    started = perf_counter()
    job = job_for(task, inputs, outs)
    if report:
        report.configure_seconds += perf_counter() - started
        report.kernel, report.copied_bytes = job.kernel, job.copied_bytes
    used = job.run(tuple(inputs), tuple(outs), most_threads)
    if report:
        report.threads = used


def contiguous_calls(decline_while: list[None]) -> Any:
    """The functions of drivers/contiguous.pyx, which decline while that list has items."""
    if isa.current == "none":
        names = ("floor", "logical_or", "logical_and", "logical_not")
        return SimpleNamespace(**dict.fromkeys(names, lambda *arguments: None))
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
    from acl_ops._backends.cpu.planning.elementwise import is_streamed

    return is_streamed(result_bytes)
