"""Lets Sobel's kernel take the L1 magnitude, which saves storing and loading both gradients."""

from collections import Counter

from acl_ops._backends.cpu.planning.correlate import Strength
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import Arithmetic, Polar
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.task import Task


def merged(pipeline: Pipeline) -> Pipeline:
    """Merge each Sobel of bytes with its L1 magnitude, if nothing else reads the gradients.

    The value that was gx then holds the magnitude, which is only cast.
    """
    stages = list(pipeline.stages)
    reads = Counter([*pipeline.results, *(value for stage in stages for value in stage.sources)])
    sobels = {frozenset(x.targets): n for n, x in enumerate(stages) if _is_sobel_of_bytes(x)}
    for number, (task, sources, targets) in enumerate(pipeline.stages):
        place = sobels.get(frozenset(sources))
        is_l1 = isinstance(task.op, Polar) and task.op.is_float_magnitude and task.op.norm == "l1"
        if is_l1 and place is not None and all(reads[value] == 1 for value in sources):
            (sobel, inputs, (gx, _), windows), cells, (made, _) = stages[place]
            strength = Strength(
                axes=sobel.axes, filters=sobel.filters, border=sobel.border, padding=sobel.padding
            )
            cast = Arithmetic(function="astype", dtype=task.outputs[0].dtype)
            stages[place] = Stage(Task(strength, inputs, (gx,), windows), cells, (made,))
            stages[number] = Stage(Task(cast, (gx,), task.outputs, ()), (made,), targets)
    return pipeline._replace(stages=stages)


def _is_sobel_of_bytes(stage: Stage) -> bool:
    op = stage.task.op
    return isinstance(op, Correlate) and op.is_sobel and stage.task.outputs[0].dtype == "int16"
