"""Plans a Pipeline as one pass over memory."""

from collections.abc import Sequence
from typing import Any

from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.compose.fusion import bands, grouping, strength
from acl_ops._backends.cpu.planning.pointwise import formulas
from acl_ops._backends.cpu.planning.pointwise.listing import Formula
from acl_ops._backends.cpu.planning.pointwise.numbers import Table
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.records.constants import MOST_OPERANDS
from acl_ops._core.fusion import Arithmetic, Fused, Graph, Node, Pipeline
from acl_ops._core.task import Task

#: A smaller array stays in cache between passes, which are quicker to plan.
_LEAST_CHAINED_BYTES = 1 << 20
#: Each part has a line buffer and plans of its own, whereas repeated passes share both.
_MOST_CHAINED_PARTS = 8


def can_plan(task: Task[Fused]) -> bool:
    kinds = {type(node.op) for node in task.op.graph.nodes}
    return kinds <= {Arithmetic, *operators.PLANNERS} and len(task.operands) < MOST_OPERANDS


def as_chain(task: Task[Any]) -> Task[Any]:
    """Fuse an operator of several passes, such as an opening, with itself where that pays."""
    op, (x, *masks) = task.op, task.inputs
    if masks or op.wraps or x.nbytes < _LEAST_CHAINED_BYTES:
        return task
    if not 1 < len(op.parts(task.windows)) <= _MOST_CHAINED_PARTS:
        return task
    graph = Graph(numbers=(), nodes=(Node(op, (0,), (task.outputs[0].dtype,)),), results=(1,))
    return task._replace(op=Fused(graph=graph, numbers=()), windows=())


def plan(pipeline: Pipeline, arrays: Sequence[Array], table: Table, mends: bool = False) -> Step:
    """Plan a pipeline between its inputs and results, which are `arrays`.

    The job's temporary has to begin as `table` says. If it `mends`, each stage is followed by its
    `operators.mending_steps`.
    """
    pipeline = grouping.staged(strength.merged(pipeline), table)
    first, *others = pipeline.stages
    if others or not isinstance(first.task.op, Formula):
        step = bands.plan(pipeline, arrays, mends)
    else:
        by_value = dict(zip((*pipeline.inputs, *pipeline.results), arrays, strict=True))
        step = formulas.plan(first.task, [by_value[v] for v in first.sources + first.targets])
    return step._replace(temporary_bytes=table.size)
