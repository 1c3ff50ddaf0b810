"""Turns a task and a memory layout into a job. All decisions are made here, once.

They reach the drivers as the typed records of ../records.py.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.program import Job
from acl_ops._backends.cpu.planning import elementwise, pooling, stencils
from acl_ops._backends.cpu.planning.placement import Array
from acl_ops._core import dtypes, layout
from acl_ops._core.tasks import Morphology, Pool, Sobel, Task


def make_job(
    task: Task, inputs: Sequence[NDArray[Any]], outs: Sequence[NDArray[Any]] | None
) -> Job:
    shape = task.outputs[0].shape
    order = layout.result_order(task, inputs)
    fresh = [layout.dense_strides(shape, dtypes.ITEMSIZE[y.dtype], order) for y in task.outputs]
    layouts = [(x.strides, x.dtype.isnative) for x in (*inputs, *(outs or ()))]
    layouts += [] if outs else [(strides, True) for strides in fresh]
    arrays = [
        Array(
            number,
            operand.dtype,
            layout.broadcast_strides(operand.shape, strides, len(shape)),
            native,
        )
        for number, (operand, (strides, native)) in enumerate(
            zip(task.inputs + task.outputs, layouts, strict=True)
        )
    ]
    if isinstance(task, Pool):
        steps = pooling.for_pool(task, arrays)
    elif isinstance(task, Morphology) and task.footprint == "square":
        steps = [pooling.for_square(task, arrays)]
    elif isinstance(task, Morphology | Sobel):
        steps = [stencils.plan(task, arrays)]
    else:
        steps = [elementwise.plan(task, arrays)]
    operands = task.inputs + task.outputs
    return Job(
        programs=[step.program for step in steps],
        inputs=len(task.inputs),
        shape=shape,
        dtypes=[np.dtype(result.dtype) for result in task.outputs],
        strides=fresh,
        kernel=f"{'; '.join(step.kernel for step in steps)} [{isa.current}]",
        copied_bytes=sum(operands[number].nbytes for step in steps for number in step.gathered),
    )
