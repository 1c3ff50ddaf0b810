"""Lets Sobel's kernel take the L1 magnitude, which saves storing and loading both gradients."""

from collections import Counter

from acl_ops._backends.cpu.planning.reduce.stencils import Strength
from acl_ops._core.fusion import Arithmetic, Pipeline, Stage
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.ops.pointwise import Polar
from acl_ops._core.task import Task


def merged(pipeline: Pipeline) -> Pipeline:
    """Merge each Sobel of bytes with its L1 magnitude, if nothing else reads the gradients.

    The value that was gx then holds the magnitude, which is only cast.
    """
    stages = list(pipeline.stages)
    reads = Counter([*pipeline.results, *(value for stage in stages for value in stage.needs)])
    sobels = {frozenset(x.targets): n for n, x in enumerate(stages) if _is_sobel_of_bytes(x)}
    for number, (task, sources, targets, _) in enumerate(pipeline.stages):
        place = sobels.get(frozenset(sources))
        is_l1 = isinstance(task.op, Polar) and task.op.is_float_magnitude and task.op.norm == "l1"
        if is_l1 and place is not None and all(reads[value] == 1 for value in sources):
            (sobel, inputs, (gx, _), windows), cells, (made, _), _ = stages[place]
            strength = Strength(axes=sobel.axes, border=sobel.border)
            cast = Arithmetic(function="astype", dtype=task.outputs[0].dtype)
            stages[place] = Stage(Task(strength, inputs, (gx,), windows), cells, (made,))
            stages[number] = Stage(Task(cast, (gx,), task.outputs, ()), (made,), targets)
    return pipeline._replace(stages=stages)


def _is_sobel_of_bytes(stage: Stage) -> bool:
    op = stage.task.op
    return isinstance(op, Sobel) and op.is_basic and stage.task.outputs[0].dtype == "int16"
