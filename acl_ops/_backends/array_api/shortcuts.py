"""Which steps of an operator have backward kernels, so that autograd can be given those."""

from typing import Any

import numpy as np

from acl_ops._backends.array_api import IMPLEMENTATIONS
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.task import Arrays, Task, task_of


def has_kernel_steps(task: Task[Any]) -> bool:
    """Whether a window task offers `Space.shortcut` floats, with an Op that has a gradient.

    It finds out by running the task on a batch of no arrays, so it computes nothing.
    """
    taken: list[str] = []

    def shortcut(op: Op, x: Array) -> Arrays | None:
        if op.gradient() is None:
            return None
        taken.append(x.dtype.name)
        results = task_of(op, [Operand(x.shape, x.dtype.name)]).outputs
        return tuple(np.empty(y.shape, _known_to_numpy(y.dtype)) for y in results)

    inputs, outputs = (
        tuple(Operand((0, *x.shape), _known_to_numpy(x.dtype)) for x in side)
        for side in (task.inputs, task.outputs)
    )
    op = task.op.but(axes=tuple(axis + 1 for axis in task.op.axes), order=None)
    space = Space(np, differentiable=True, shortcut=shortcut)
    with np.errstate(all="ignore"):
        IMPLEMENTATIONS[type(op)](
            space, Task(op, inputs, outputs, task.windows), *(np.empty(*x) for x in inputs)
        )
    return any(dtype in dtypes.FLOATS for dtype in taken)


def _known_to_numpy(dtype: str) -> str:
    return "float32" if dtype == "bfloat16" else dtype
