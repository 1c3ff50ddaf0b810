"""Divides a trace into passes over memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from acl_ops._core.operand import Operand
from acl_ops._core.ops.fused import Fused, Graph, Node
from acl_ops._core.pipeline.pointwise import Arithmetic
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime import cache, profiling, selection
from acl_ops._runtime.cache import are_identical
from acl_ops._runtime.fusion.arithmetic import held_by
from acl_ops._runtime.fusion.trace import Form, Record
from acl_ops._runtime.kind import Policy, TaskKind

#: An array that is broadcast to more than so many times its size gets a pass of its own, since
#: a pass cannot be cut along the axes that repeat it. Colours and most spectral bands stay below.
_MOST_REPEATS = 16
#: A pass holds all the rows between two of a result's. Wider strides start from memory.
_WIDEST_STRIDE = 512
_POLICY = Policy(None, caller="fuse")


class Sweep(NamedTuple):
    """One pass. Its sources and targets are places among a trace's values."""

    work: Callable[[Arrays, Report | None], Arrays]
    sources: Sequence[int]
    targets: Sequence[int]
    #: For the profiler.
    operands: Sequence[Operand]
    #: Values that no later pass reads.
    spent: Sequence[int] = ()

    def run(self, values: list[Any]) -> None:
        given = tuple(map(values.__getitem__, self.sources))
        if profiling.open_profiles:
            work, profiles = partial(self.work, given), profiling.listeners()
            results = profiling.run_recorded("fuse", self.operands, work, profiles)
        else:
            results = self.work(given, None)
        for place, result in zip(self.targets, results, strict=True):
            values[place] = result
        for place in self.spent:
            values[place] = None


def divide(trace: Sequence[tuple[Any, ...]], wanted: Sequence[int], fuses: bool) -> list[Sweep]:
    records = _needed([*map(Record._make, trace)], wanted)
    depths = _depths(records)
    records.sort(key=lambda record: -depths[record.first_result])
    #: For each value, the first results of the records that read it. The caller is -1.
    readers: dict[int, set[int]] = defaultdict(set, {place: {-1} for place in wanted})
    for record in records:
        for source in record.sources:
            readers[source].add(record.first_result)

    sweeps: list[Sweep] = []
    for depth, group in groupby(records, lambda record: depths[record.first_result]):
        alike = [*group]
        sweeps += _together(alike, readers) if fuses and depth % 2 == 0 else map(_alone, alike)
    later = set(wanted)
    for number, sweep in reversed([*enumerate(sweeps)]):
        sweeps[number] = sweep._replace(spent=[*{*sweep.sources, *sweep.targets} - later])
        later.update(sweep.sources)
    return sweeps


def _needed(records: list[Record], wanted: Sequence[int]) -> list[Record]:
    live, kept = set(wanted), []
    for record in reversed(records):
        if not live.isdisjoint(record.targets):
            live.update(record.sources)
            kept.append(record)
    return kept[::-1]


def _depths(records: list[Record]) -> dict[int, int]:
    """How long before the end each record runs, by its first result. Even depths fuse.

    Each runs as late as it can, so that as little as possible waits in memory.
    """
    least: dict[int, int] = defaultdict(int)
    depths = {}
    for record in reversed(records):
        action, depth = record.action, max(least[target] for target in record.targets)
        forms = [*filter(None, action.sources), *action.results]
        has_cells = action.results[0].operand.shape and all(x.operand.size for x in forms)
        op = action.op if has_cells else None
        depths[record.first_result] = depth = depth + (depth + (op is None)) % 2
        for source, form in zip(record.sources, action.sources, strict=True):
            needs_all = op and form and _needs_all(record, form)
            least[source] = max(least[source], depth + bool(needs_all))
    return depths


def _needs_all(record: Record, source: Form) -> bool:
    """Whether that source has to be whole before the record can start."""
    op, result = record.action.op, record.action.results[0].operand
    assert op
    if not op.axes:
        return result.size > _MOST_REPEATS * source.operand.size
    strides = (window.stride for window in op.windows([source.operand]))
    return op.wraps or max(strides) > _WIDEST_STRIDE


def _alone(record: Record) -> Sweep:
    action = record.action
    operands = [form.operand for form in (*action.sources, *action.results) if form]
    return Sweep(action.run, record.sources, record.targets, operands)


def _together(records: list[Record], readers: dict[int, set[int]]) -> Iterator[Sweep]:
    """One pass if the back end takes it, and else as many as the halves need."""
    is_one_operator = len(records) == 1 and not isinstance(records[0].action.op, Arithmetic)
    if sweep := None if is_one_operator else _fused(records, readers):
        yield sweep
    elif len(records) == 1:
        yield _alone(records[0])
    else:
        yield from _together(records[: len(records) // 2], readers)
        yield from _together(records[len(records) // 2 :], readers)


def _fused(records: list[Record], readers: dict[int, set[int]]) -> Sweep | None:
    made = {t: x for r in records for t, x in zip(r.targets, r.action.results, strict=True)}
    inputs: dict[int, Form] = {}
    numbers: dict[int, str] = {}
    for record in records:
        for source, form in zip(record.sources, record.action.sources, strict=True):
            if form is None:
                assert isinstance(record.action.op, Arithmetic)
                numbers[source] = record.action.op.dtype
            elif source not in made:
                inputs[source] = form
    results = {place: x for place, x in made.items() if not readers[place] <= made.keys()}
    ndim = max(len(x.operand.shape) for x in made.values())
    if len({x.kind.__class__ for x in made.values()}) > 1 or any(
        len(x.operand.shape) < ndim for x in results.values()
    ):
        return None

    renumbered = {place: value for value, place in enumerate([*inputs, *numbers, *made])}
    nodes = tuple(
        Node(
            action.op,  # type: ignore[arg-type]
            tuple(renumbered[source] for source in sources),
            tuple(y.operand.dtype for y in action.results),
        )
        for action, sources, _ in records
    )
    graph = Graph(
        numbers=tuple(numbers.values()),
        nodes=nodes,
        results=tuple(map(renumbered.__getitem__, results)),
    )
    given, outputs = (tuple(x.operand for x in side.values()) for side in (inputs, results))
    task = Task(Fused(graph=graph, numbers=(1,) * len(numbers)), given, outputs, ())
    samples = tuple(x.sample for x in inputs.values())
    kind = next(iter(made.values())).kind
    try:
        if selection.select(samples).__class__ is not kind.__class__:
            return None
        kind.accept(samples)
    except TypeError:
        return None  # Branches that never meet may be of different libraries or devices.
    if not kind.takes_fused(task, samples):
        return None
    return Sweep(_Kernels(kind, task).run, [*inputs, *numbers], [*results], task.operands)


class _Kernels:
    """Runs a fused task with whatever numbers follow its inputs."""

    def __init__(self, kind: TaskKind, task: Task[Fused]) -> None:
        self._kind, self._count = kind, len(task.inputs)
        #: The numbers of the last call, and the task that holds them.
        self._last: tuple[tuple[Any, ...] | None, Task[Fused]] = None, task

    def run(self, given: Arrays, report: Report | None) -> Arrays:
        inputs, numbers = given[: self._count], given[self._count :]
        if report is None and (recent := cache.recent.find(self, inputs, numbers)):
            results: Arrays = recent(inputs, None, None)
            return results
        known, task = self._last
        if known is None or not (numbers == known and are_identical(numbers, known)):
            held = tuple(map(held_by, task.op.graph.numbers, numbers))
            task = task._replace(op=task.op.but(numbers=held))
            self._last = numbers, task
        elif type(inputs[0]) is np.ndarray:
            run = self._kind.recall(task, self._kind.accept(inputs), None, _POLICY)
            cache.recent.keep(self, inputs, numbers, run)
        return self._kind.run(task, self._kind.accept(inputs), None, _POLICY, report)
