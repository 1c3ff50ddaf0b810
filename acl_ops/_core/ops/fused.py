"""Several Ops as one, for a back end to run in one pass over memory."""

from collections.abc import Sequence
from typing import NamedTuple

from acl_ops._core.op import Op, Options, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.lowering import Lowering
from acl_ops._core.pipeline.stages import Pipeline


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


def unfold(graph: Graph, inputs: Sequence[Operand]) -> Pipeline:
    """The pipeline of a graph on certain inputs."""
    steps = Lowering(inputs)
    values = [*steps.inputs, *map(steps.number, graph.numbers)]
    ranks = [len(x.shape) for x in inputs] + [0] * len(graph.numbers)
    ndim = max(ranks)
    for op, sources, dtypes in graph.nodes:
        rank = max(ranks[source] for source in sources)
        op = op.but(axes=tuple(axis + ndim - rank for axis in op.axes)) if op.axes else op
        read = [values[source] for source in sources]
        if isinstance(op, Summary) and op.holes.keep:
            # In a band of rows a result and its own cell differ in index, except in a formula.
            made = steps.apply(op.but(holes=op.holes._replace(keep=False)), *read, dtypes=dtypes)
            values += holes.keep_missing(steps, op, read, made)
        else:
            values += steps.apply(op, *read, dtypes=dtypes)
        ranks += [rank] * len(dtypes)
    results = [values[value] for value in graph.results]
    return steps.finished(results, [y.dtype for y in results])
