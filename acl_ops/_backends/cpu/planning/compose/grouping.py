"""Rewrites a pipeline into the stages that take turns: window operators, and formulas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from acl_ops._backends import matching
from acl_ops._backends.cpu.planning.pointwise import ranges
from acl_ops._backends.cpu.planning.pointwise.listing import Listing, Value
from acl_ops._backends.cpu.planning.pointwise.numbers import Number, Table
from acl_ops._backends.cpu.planning.reduce import pooling
from acl_ops._backends.cpu.planning.stencils import Diamond
from acl_ops._backends.cpu.records.constants import MOST_OPERANDS
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, Shape
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.task import Task


def staged(pipeline: Pipeline, table: Table, shields_results: bool) -> Pipeline:
    """Group a pipeline's pointwise stages into formulas.

    No stage then reads a number. If it `shields_results`, a stage makes either results or values
    that others read.
    """
    writer = _Writer(pipeline, table)
    stages = [stage for group in _groups(pipeline.stages) for stage in writer.stages(group)]
    read = {value for stage in stages for value in stage.sources}
    # A thread that starts amid the rows makes some before its own, and must keep those to itself.
    read_later = {v for stage in stages if read & {*stage.targets} for v in stage.targets}
    results, values = list(pipeline.results), list(pipeline.values)
    for number, value in enumerate(pipeline.results):
        if shields_results and value in read_later:
            results[number] = len(values)
            values.append(values[value])
            stages.append(writer.formula([], [value], [value])._replace(targets=(results[number],)))
    return pipeline._replace(values=values, stages=stages, results=tuple(results))


def _groups(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Each window operator alone is a group, and so are the stages that can share a formula."""
    # A value's depth is how many groups before the end it is needed. Window operators have odd
    # depths, and pointwise stages even ones.
    depths: dict[int, int] = defaultdict(int)
    groups: dict[tuple[int, int, Shape], list[Stage]] = defaultdict(list)
    for number, stage in reversed([*enumerate(stages)]):
        depth, result = max(depths[value] for value in stage.targets), stage.task.outputs[0]
        depth += (depth + bool(stage.task.windows)) % 2
        # What is broadcast comes before what it is broadcast to.
        groups[-depth, number if stage.task.windows else result.size, result.shape].append(stage)
        for value in stage.sources:
            depths[value] = max(depths[value], depth)
    return [groups[key][::-1] for key in sorted(groups)]


class _Writer:
    """Turns a group into a window operator, or into as few formulas as hold its arrays."""

    def __init__(self, pipeline: Pipeline, table: Table) -> None:
        self._pipeline, self._table = pipeline, table
        self._spans = [ranges.of_dtype(x.dtype) for x in pipeline.values]
        #: For each value, the first targets of the stages that read it. The caller is -1.
        self._readers = defaultdict(set, {value: {-1} for value in pipeline.results})
        for stage in pipeline.stages:
            for value in stage.sources:
                self._readers[value].add(stage.targets[0])

    def stages(self, group: list[Stage]) -> Iterator[Stage]:
        if group[0].task.windows:
            yield self._windows(group[0])
            return
        made = dict.fromkeys(value for stage in group for value in stage.targets)
        read = dict.fromkeys(value for stage in group for value in stage.sources)
        sources = [v for v in read if v not in made and v not in self._pipeline.numbers]
        targets = [value for value in made if not self._readers[value] <= made.keys()]
        if len(sources) + len(targets) < MOST_OPERANDS:
            yield self.formula(group, sources, targets)
        else:
            yield from self.stages(group[: len(group) // 2])
            yield from self.stages(group[len(group) // 2 :])

    def formula(self, group: list[Stage], sources: Sequence[int], targets: Sequence[int]) -> Stage:
        listing, pipeline = Listing(self._table), self._pipeline
        held: dict[int, Value] = {
            value: listing.take_input(self._lane_of(value), self._spans[value]) for value in sources
        }
        for stage in group:
            operands = [held.get(value) or self._number(value) for value in stage.sources]
            held |= zip(stage.targets, listing.take_stage(stage.task, operands), strict=True)
        for value in targets:
            listing.take_result(held[value], pipeline.values[value].dtype)
        inputs, outputs = (tuple(pipeline.values[v] for v in side) for side in (sources, targets))
        return Stage(Task(listing.finished(), inputs, outputs, ()), (*sources,), (*targets,))

    def _windows(self, stage: Stage) -> Stage:
        task = stage.task
        for value in stage.targets:
            self._spans[value] = ranges.of_windows(task)
        if task.inputs[0].dtype == self._lane_of(stage.sources[0]) or not _is_tuned(task.op):
            return stage
        inputs, outputs = (
            tuple(Operand(shape, dtype.replace("bool", "uint8")) for shape, dtype in side)
            for side in (task.inputs, task.outputs)
        )
        return stage._replace(task=task._replace(inputs=inputs, outputs=outputs))

    def _lane_of(self, value: int) -> str:
        """The dtype that kernels see. Our own bools are 0 and 1, so kernels for bytes serve."""
        dtype = self._pipeline.values[value].dtype
        return dtype if value in self._pipeline.inputs else dtype.replace("bool", "uint8")

    def _number(self, value: int) -> Number:
        if (constant := self._pipeline.constants.get(value)) is not None:
            return lambda given: constant
        return itemgetter(self._pipeline.numbers.index(value))


def _is_tuned(op: Op) -> bool:
    """Whether its kernels for bytes serve bools too. The others mark missing bools as they are."""
    return isinstance(op, Correlate | Diamond) or pooling.takes(matching.simplified(op))
