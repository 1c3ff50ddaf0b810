"""What array libraries other than NumPy have in common: kernels if they can reach the memory,
else the library's own functions."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from acl_ops._core import dtypes
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import routing
from acl_ops._runtime.kind import Policy, Run, TaskKind

MakeResults: TypeAlias = Callable[[Arrays, Report | None], Arrays]

WIDE = frozenset({"int64", "uint64", "float64"})


class LibraryKind(TaskKind):
    def __init__(self, lacking: frozenset[str] = frozenset()) -> None:
        #: The 64-bit dtypes that the device lacks.
        self.lacking = lacking

    @abstractmethod
    def memory(self, arrays: Arrays) -> routing.Memory: ...

    @abstractmethod
    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        """Prepare a task for arrays whose memory the policy's back end can reach."""

    @abstractmethod
    def compute(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        """Return new results, made by the arrays' own library."""

    def waits(self, x: Any) -> bool:
        """Whether the library's functions return only when done, so that wall time is theirs."""
        return False

    def assign(self, out: Any, result: Any) -> None:
        out[...] = result

    def describe(self, x: Any) -> Operand:
        try:
            dtype = dtypes.name_of(x.dtype)
        except TypeError:
            dtype = str(x.dtype)  # One that NumPy has no name for; validation refuses it.
        return Operand(tuple(x.shape), dtype)

    def adjust(self, task: Task[Any], inputs: Arrays) -> Task[Any]:
        return task.narrowed(self.lacking)

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        return routing.choose(task, self.memory(arrays), forced, arrays[0])

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        backend = self.choose_backend(task, inputs + (outs or ()), policy.backend)
        if backend == "array_api":
            return self.assigning(task, partial(self._run_in_namespace, task, policy))
        return self.prepare_kernels(task, inputs, outs, policy._replace(backend=backend))

    def assigning(self, task: Task[Any], make: MakeResults) -> Run:
        """A Run that makes new results, and copies them into the outs if there are any."""
        return partial(self._make_and_assign, task, make)

    def _run_in_namespace(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        if report and not self.waits(inputs[0]):
            report.device_seconds = lambda: None
        return self.compute(task, policy, inputs, report)

    def _make_and_assign(
        self,
        task: Task[Any],
        make: MakeResults,
        inputs: Arrays,
        outs: Arrays | None,
        report: Report | None,
    ) -> Arrays:
        if outs:
            self.check_writable(outs, inputs)
        results = make(inputs, report)
        if outs is None:
            return results
        for out, result in zip(outs, results, strict=True):
            self.assign(out, result)
        if report:
            report.copied_bytes += sum(result.nbytes for result in task.outputs)
        return outs


def check_same_device(name: str, device: Any, other: Any) -> None:
    if device != other:
        raise TypeError(
            f"{name} is on {device} but the first input is on {other}; move it to that device"
        )
