"""DTensors. Each process computes on its own shard, which holds whole windows."""

import sys
from typing import Any

import torch

from acl_ops._core import layout
from acl_ops._core.operand import replaced
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task, task_of
from acl_ops._runtime.arrays.library import LibraryKind
from acl_ops._runtime.arrays.torch.addresses import order_of
from acl_ops._runtime.kind import Policy


def is_distributed(x: Any) -> bool:
    return type(x).__name__ == "DTensor" and hasattr(x, "to_local")


def run_on_shards(
    kind: LibraryKind, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
) -> Arrays:
    """Run a window task. The results are sharded like the input, except along windows' axes."""
    (x,) = inputs
    # Importing `torch.distributed.tensor` is slow, and whoever has a DTensor has done so.
    mesh, whole_copy = x.device_mesh, sys.modules[type(x).__module__].Replicate()
    placements = [
        each if each.is_shard() and each.dim % x.ndim not in task.op.axes else whole_copy
        for each in x.placements
    ]
    shard = x.redistribute(mesh, placements).to_local()
    order = order_of(task, inputs)
    own = task_of(task.op, [kind.describe(shard)]).narrowed(kind.lacking)
    results = kind.run(own, (shard,), None, policy, report)
    lengths = [results[0].shape[axis] for axis in task.op.axes]
    shape = torch.Size(replaced(x.shape, task.op.axes, lengths))
    # Shards may be uneven, so the whole's shape cannot be told from one of them.
    whole = {"shape": shape, "stride": layout.dense_strides(shape, 1, order)}
    return tuple(type(x).from_local(y, mesh, placements, run_check=False, **whole) for y in results)
