"""Several Ops as one, for a back end to run in one pass over memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_ops._core.geometry import Border, Window
from acl_ops._core.op import Op, Options, Summary
from acl_ops._core.operand import Operand, broadcast_shape, replaced
from acl_ops._core.task import Task

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


class Arithmetic(Op):
    """An element-wise function as the array's own library computes it, only inside a Graph.

    The operands are cast to `dtype` as in C, except the condition of "where". Integers wrap,
    16-bit floats are computed in float32 and rounded, and the extremes and "clip" propagate NaN.
    On bool, "add" is or, and "multiply" is and. The result has `dtype`, or is a comparison's bool,
    which its Node may call an int8.
    """

    #: The array API standard's name: one of COMPARISONS, or abs, add, astype, bitwise_and,
    #: bitwise_invert, bitwise_or, bitwise_xor, clip, divide, maximum, minimum, multiply, negative,
    #: sqrt, subtract or where.
    function: str
    dtype: str

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return ["bool" if self.function in COMPARISONS else self.dtype]


class Node(NamedTuple):
    op: Op
    #: The values that it reads, and the dtypes of those that it makes.
    sources: tuple[int, ...]
    dtypes: tuple[str, ...]


class Graph(Options):
    """The Ops of a fused chain and how they connect, without shapes.

    Its *values* are the inputs, the numbers, and then what each node makes.
    """

    #: The dtype of each number, which is that of the one Arithmetic that reads it.
    numbers: tuple[str, ...]
    nodes: tuple[Node, ...]
    #: Different values that nodes make, none of which has fewer dimensions than any other value.
    results: tuple[int, ...]


class Fused(Op):
    """A Graph with its numbers, as one Op.

    Its task has no windows and nothing empty, and its results may differ in shape.
    """

    graph: Graph
    #: The Graph's numbers, which their dtypes hold exactly. What is planned or compiled must not
    #: depend on them.
    numbers: tuple[float, ...]


class Read(NamedTuple):
    """How a stage reads a value along one axis."""

    value: int
    window: Window
    border: Border | None

    def cells(self, outputs: range) -> range:
        """The cells of `Window.cells`, but the nearest one to copy for windows all of border."""
        cells = self.window.cells(outputs, self.border)
        return range(min(cells.start, self.window.length - 1), max(cells.stop, 1))


class Stage(NamedTuple):
    """A node, or one of its `Op.parts`, on certain shapes."""

    task: Task[Any]
    sources: tuple[int, ...]
    targets: tuple[int, ...]
    #: The value that `holes.keep` looks at, if it is set.
    kept: int | None = None

    @property
    def needs(self) -> tuple[int, ...]:
        return self.sources if self.kept is None else (*self.sources, self.kept)

    def reads(self, axis: int) -> list[Read]:
        """How the stage reads each of its `needs` along an axis, ignoring broadcasting."""
        length, op = self.task.outputs[0].shape[axis], self.task.op
        own = Window(length, length), None
        how = (self.task.windows[op.axes.index(axis)], op.border) if axis in op.axes else own
        kept = [] if self.kept is None else [Read(self.kept, *own)]
        return [Read(source, *how) for source in self.sources] + kept


class Pipeline(NamedTuple):
    """A Graph on certain inputs. All its values have as many dimensions as the results.

    Those between the parts of a node come after the Graph's own.
    """

    values: list[Operand]
    stages: list[Stage]
    inputs: range
    numbers: range
    results: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.values[0].shape)

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return tuple(self.values[value] for value in self.results)


def unfold(graph: Graph, inputs: Sequence[Operand]) -> Pipeline:
    given = [*inputs, *(Operand((), dtype) for dtype in graph.numbers)]
    ranks = [len(x.shape) for x in given]
    ndim = max(ranks)
    values = [Operand((1,) * (ndim - len(shape)) + shape, dtype) for shape, dtype in given]
    whole = []
    for op, sources, dtypes in graph.nodes:
        rank = max(ranks[source] for source in sources)
        op = op.but(axes=tuple(axis + ndim - rank for axis in op.axes)) if op.axes else op
        whole.append(_stage(values, op, sources, dtypes))
        ranks += [rank] * len(dtypes)
    stages = [part for stage in whole for part in _parts(values, stage)]
    return Pipeline(
        values, stages, range(len(inputs)), range(len(inputs), len(given)), graph.results
    )


def _stage(values: list[Operand], op: Op, sources: Sequence[int], dtypes: Sequence[str]) -> Stage:
    """Make the stage of an Op, and append its results to `values`."""
    inputs = tuple(values[source] for source in sources)
    windows = op.windows(inputs)
    shape = broadcast_shape(op.names, [x.shape for x in inputs])
    shape = replaced(shape, op.axes, [window.outputs for window in windows])
    outputs = tuple(Operand(shape, dtype) for dtype in dtypes)
    values += outputs
    targets = tuple(range(len(values) - len(outputs), len(values)))
    return Stage(Task(op, inputs, outputs, windows), tuple(sources), targets)


def _parts(values: list[Operand], whole: Stage) -> list[Stage]:
    op, sources, outputs = whole.task.op, whole.sources, whole.task.outputs
    *earlier, last = op.parts(whole.task.windows)
    stages = []
    for part in earlier:
        stages.append(_stage(values, part, sources, [y.dtype for y in outputs]))
        sources = stages[-1].targets
    inputs = tuple(values[source] for source in sources)
    kept = whole.sources[0] if isinstance(op, Summary) and op.holes.keep else None
    task = Task(last, inputs, outputs, last.windows(inputs))
    return [*stages, Stage(task, sources, whole.targets, kept)]
