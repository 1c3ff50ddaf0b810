"""Stand-ins as a kind of array: a call of one of our operators is validated, and noted down."""

from collections.abc import Hashable
from functools import partial
from typing import Any, NoReturn

from numpy.typing import NDArray

from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime import selection
from acl_ops._runtime.fusion.refusals import refusal
from acl_ops._runtime.fusion.stand_ins import StandIn, recorded, stand_in_for, trace_of
from acl_ops._runtime.fusion.trace import Action, form_of
from acl_ops._runtime.kind import Call, Policy, Prepared, Run, TaskKind


class StandInKind(TaskKind):
    admits_any = True

    def signature(self, arrays: Arrays) -> Hashable:
        if (trace := arrays[0]._trace).settings:
            trace.check_settings()
        return tuple([x._form for x in arrays])

    def accept(self, inputs: Arrays) -> Arrays:
        trace = trace_of(inputs)
        accepted = tuple(stand_in_for(trace, x) for x in inputs)
        kind, samples = _real(accepted)
        kind.accept(samples)
        return accepted

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        form = like._form
        return stand_in_for(like._trace, form.kind.constant(value, form.sample))

    def cast(self, x: Any, like: Any) -> Any:
        return stand_in_for(x._trace, like._form.kind.cast(x.value(), like._form.sample))

    def describe(self, x: StandIn) -> Operand:
        return x._form.operand

    def adjust(self, task: Task[Any], inputs: Arrays) -> Task[Any]:
        kind, samples = _real(inputs)
        return kind.adjust(task, samples)

    def check_out_type(self, out: Any) -> NoReturn:
        raise refusal("`out=`")

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        kind, samples = _real(arrays)
        return kind.choose_backend(task, kind.accept(samples), forced)

    def prepare_call(self, call: Call) -> Prepared:
        # Its pass has the event.
        return super().prepare_call(call)._replace(operands=())

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        kind, samples = _real(inputs)
        like = kind.accept(samples)[0]
        results = tuple(
            form_of(kind.sample(like, len(y.shape), y.dtype), y.shape) for y in task.outputs
        )
        is_usual = not policy.backend or (
            self.choose_backend(task, inputs, policy.backend)
            == self.choose_backend(task, inputs, None)
        )
        is_bounded = not (task.windows and all(window.is_global for window in task.windows))
        op = task.op if is_usual and is_bounded and task.op.can_fuse else None
        forms = tuple(x._form for x in inputs)
        return partial(_record, Action(op, forms, results, partial(_alone, kind, task, policy)))


def _real(inputs: Arrays) -> tuple[TaskKind, Arrays]:
    """The kind that would run the call, and samples of the inputs."""
    samples = tuple(x._form.sample for x in inputs)
    kind = selection.select(samples)
    assert isinstance(kind, TaskKind)
    return kind, samples


def _record(action: Action, inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
    trace = inputs[0]._trace
    return tuple(recorded(trace, action, tuple([x.number_in(trace) for x in inputs])))


def _alone(
    kind: TaskKind, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
) -> Arrays:
    return kind.run(task, kind.accept(inputs), None, policy, report)


KIND = StandInKind()
