"""A Pipeline: primitives on certain shapes, and the values that pass between them."""

from typing import Any, NamedTuple

from acl_ops._core.geometry import Border, Window
from acl_ops._core.operand import Operand
from acl_ops._core.task import Task


class Read(NamedTuple):
    """How a stage reads a value along one axis."""

    value: int
    window: Window
    border: Border | None

    def cells(self, outputs: range) -> range:
        return self.window.cells(outputs, self.border)


class Stage(NamedTuple):
    """The task of one primitive, with the numbers of the values that it reads and makes."""

    task: Task[Any]
    sources: tuple[int, ...]
    targets: tuple[int, ...]

    def reads(self, axis: int) -> list[Read]:
        """How the stage reads each source along an axis, ignoring broadcasting."""
        length, op = self.task.outputs[0].shape[axis], self.task.op
        own = Window(length, length), None
        how = (self.task.windows[op.axes.index(axis)], op.border) if axis in op.axes else own
        return [Read(source, *how) for source in self.sources]


class Pipeline(NamedTuple):
    """Stages in an order in which they can run. All values have the same number of dimensions."""

    values: list[Operand]
    stages: list[Stage]
    inputs: range
    #: The values that are one number each. First come those that each call of a chain gives.
    numbers: list[int]
    #: The other numbers, by value.
    constants: dict[int, float]
    #: Different values that stages make.
    results: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.values[0].shape)

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return tuple(self.values[value] for value in self.results)

    def last_reads(self) -> list[set[int]]:
        """For each stage, the values that are not needed after it. Results always are."""
        last = {
            value: number
            for number, stage in enumerate(self.stages)
            for value in stage.sources + stage.targets
        }
        spent: list[set[int]] = [set() for _ in self.stages]
        for value in last.keys() - self.results:
            spent[last[value]].add(value)
        return spent
