"""Plans a Pipeline as one pass over memory."""

from collections.abc import Sequence

from acl_ops._backends.cpu.drivers.structs import MOST_OPERANDS
from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.fusion import bands, formulas, staging, strength
from acl_ops._backends.cpu.planning.fusion.listing import Formula
from acl_ops._backends.cpu.planning.fusion.numbers import Table
from acl_ops._backends.cpu.planning.placement import Array, Step
from acl_ops._core.fusion import Arithmetic, Fused, Pipeline
from acl_ops._core.task import Task


def can_plan(task: Task[Fused]) -> bool:
    kinds = {type(node.op) for node in task.op.graph.nodes}
    return kinds <= {Arithmetic, *operators.PLANNERS} and len(task.operands) < MOST_OPERANDS


def plan(pipeline: Pipeline, arrays: Sequence[Array], table: Table) -> Step:
    """The arrays are its inputs and results. The job's temporary has to begin as `table` says."""
    pipeline = staging.staged(strength.merged(pipeline), table)
    first, *others = pipeline.stages
    if others or not isinstance(first.task.op, Formula):
        step = bands.plan(pipeline, arrays)
    else:
        by_value = dict(zip((*pipeline.inputs, *pipeline.results), arrays, strict=True))
        step = formulas.plan(first.task, [by_value[v] for v in first.sources + first.targets])
    return step._replace(temporary_bytes=table.size)
