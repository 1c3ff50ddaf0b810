"""Runs a task on host memory, whichever library owns it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from acl_ops._backends import cpu, gpu
from acl_ops._core import dtypes, layout, overlap
from acl_ops._core.layout import Layout
from acl_ops._core.lazy import cached_property, importing
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.kind import Run


def prepare(task: Task[Any], layouts: Sequence[Layout], backend: str, threads: int) -> Run:
    """Make the function that runs a task on host memory.

    `layouts` are those of the inputs, then of the outs if there are any. Each operand then comes as
    a NumPy array or as its address. New results are NumPy arrays.
    """
    runner = _Runner(task, layouts, backend, threads)
    return partial(runner.job.run_or_defer, threads, runner.run) if runner.job else runner.run


class _Runner:
    def __init__(
        self, task: Task[Any], layouts: Sequence[Layout], backend: str, threads: int
    ) -> None:
        self._task, self._layouts, self._backend, self._threads = task, layouts, backend, threads
        if len(layouts) == len(task.inputs) and any(window.spacing for window in task.windows):
            # The tables of a result that no memory can hold would take minutes to fill it.
            layout.empty_results(task, self._layouts_for_temporaries)
        self.job = self._job_for(layout.with_results(task, layouts))

    def run(self, inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
        arrays = tuple(map(self._as_numpy, inputs + (outs or ()), range(len(self._layouts))))
        results = self._run_checking(arrays[: len(inputs)], arrays[len(inputs) :], report)
        return outs or results

    def _run_checking(self, inputs: Arrays, outs: Arrays, report: Report | None) -> Arrays:
        if outs:
            check_writable(outs)
        task = self._task
        if outs and not overlap.clobbers(
            task, *([*map(overlap.placed, x)] for x in (inputs, outs))
        ):
            return self._fill(self.job, inputs, outs, report)
        job = self._job_for_temporaries if outs else self.job
        results = self._fill(
            job, inputs, layout.empty_results(task, self._layouts_for_temporaries), report
        )
        for out, result in zip(outs, results, strict=False):
            np.copyto(out, result)
            if report:
                report.copied_bytes += result.nbytes
        return results

    def _fill(self, job: Any, inputs: Arrays, results: Arrays, report: Report | None) -> Arrays:
        if report:
            report.backend = self._backend
        if self._task.is_empty:
            return results
        if self._backend == "cpu":
            cpu.run(job, inputs, results, self._threads, report)
        elif self._backend == "opencl":
            gpu.run_on_host_arrays(self._task, inputs, results, report)
        else:
            with importing:
                from acl_ops._backends import array_api

            array_api.run_on_host_arrays(self._task, inputs, results, report)
        return results

    def _job_for(self, layouts: Sequence[Layout]) -> "cpu.Job | None":
        if self._backend != "cpu" or self._task.is_empty:
            return None
        return cpu.prepare(self._task, layouts)

    @cached_property
    def _layouts_for_temporaries(self) -> list[Layout]:
        return layout.with_results(self._task, self._layouts[: len(self._task.inputs)])

    @cached_property
    def _job_for_temporaries(self) -> "cpu.Job | None":
        return self._job_for(self._layouts_for_temporaries)

    def _as_numpy(self, x: Any, number: int) -> Any:
        if isinstance(x, np.ndarray):
            return x
        operand, strides = self._task.operands[number], self._layouts[number].strides
        return overlap.Placed(x, operand.shape, strides, operand.itemsize).as_numpy(
            dtypes.for_numpy(operand.dtype)
        )


def check_writable(outs: Arrays) -> None:
    """Refuse NumPy outs that overlap or are read-only."""
    overlap.check_separate([*map(overlap.placed, outs)])
    if not all(out.flags.writeable for out in outs):
        raise ValueError("out is read-only; pass a writable array")
