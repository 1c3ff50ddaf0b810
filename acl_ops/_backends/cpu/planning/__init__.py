"""Turns a task and a memory layout into a job. All decisions are made here, once.

They reach the drivers as the typed records of ../records.
"""

from collections.abc import Sequence
from typing import Any

from acl_ops._backends import matching
from acl_ops._backends.cpu.drivers.programs import Job
from acl_ops._backends.cpu.planning import any_size, jobs, operators
from acl_ops._backends.cpu.records.constants import MOST_OPERANDS
from acl_ops._core.geometry import excess_border
from acl_ops._core.layout import Layout
from acl_ops._core.op import Op
from acl_ops._core.ops.fused import Fused, unfold
from acl_ops._core.pipeline.lowering import Composite
from acl_ops._core.pipeline.mixed_borders import MixedPool
from acl_ops._core.pipeline.pointwise import Arithmetic
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task


def can_plan(task: Task[Any]) -> bool:
    ops = [node.op for node in task.op.graph.nodes] if isinstance(task.op, Fused) else [task.op]
    are_known = all(
        isinstance(op, Composite | Arithmetic) or operators.has_kernel(op) for op in ops
    )
    return are_known and len(task.operands) < MOST_OPERANDS


def excess_border_of(task: Task[Any]) -> str | None:
    """Why a pooling's border, which tiles stage along all axes at once, is too large, if it is."""
    op = task.op
    if isinstance(op, Fused) and any(_stages_border(node.op) for node in op.graph.nodes):
        stages = unfold(op.graph, task.inputs).stages
        return next(filter(None, (excess_border_of(stage.task) for stage in stages)), None)
    return excess_border(task.windows) if _stages_border(op) else None


def _stages_border(op: Op) -> bool:
    if not isinstance(op, Pool) or op.border is None:
        return isinstance(op, MixedPool)
    return not (op.has_redundant_border or matching.is_box_on_constant(op))


def make_job(task: Task[Any], layouts: Sequence[Layout]) -> Job:
    """Plan a task for these layouts, which are those of its inputs and then of its results."""
    return any_size.job_for(task, layouts) or jobs.tuned(task, layouts)
