"""Replaces runs of a pipeline's stages that one tuned kernel can take together."""

from collections import Counter

from acl_ops._backends import matching
from acl_ops._backends.cpu.planning.stencils import Diamond, Strength, takes_sobel
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import Arithmetic, Polar
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.task import Task


def merged(pipeline: Pipeline) -> Pipeline:
    reads = Counter([*pipeline.results, *(v for stage in pipeline.stages for v in stage.sources)])
    stages = _with_strengths(pipeline.stages, reads)
    return pipeline._replace(stages=_with_diamonds(stages, reads))


def _with_diamonds(stages: list[Stage], reads: Counter[int]) -> list[Stage]:
    """Make a Diamond of each run of passes under the cross that nothing else reads between."""
    made: list[Stage] = []
    for stage in stages:
        op, inputs, outputs, windows = stage.task
        if (border := matching.border_of_cross(op)) is None:
            made.append(stage)
            continue
        arms, sources = (max(window.dilation for window in windows),), stage.sources
        diamond = Diamond(axes=op.axes, statistic=op.statistic, border=border, arms=arms)
        alone_reads_last = made and made[-1].targets == sources and reads[sources[0]] == 1
        if alone_reads_last and _can_follow(diamond, made[-1].task.op):
            (earlier, inputs, _, _), sources, _ = made.pop()
            diamond = earlier.but(arms=earlier.arms + arms)
        radius = sum(diamond.arms)
        reach = 0 if border.mode == "valid" else radius
        windows = tuple(
            Window(inputs[0].shape[axis], window.outputs, 2 * radius + 1, before=reach, after=reach)
            for axis, window in zip(op.axes, windows, strict=True)
        )
        made.append(Stage(Task(diamond, inputs, outputs, windows), sources, stage.targets))
    return made


def _can_follow(later: Diamond, earlier: object) -> bool:
    """A Diamond's border is that of its first pass. The others replicate, unless all are valid."""
    if not isinstance(earlier, Diamond):
        return False
    is_alike = later.axes == earlier.axes and later.statistic == earlier.statistic
    mode = "valid" if earlier.border.mode == "valid" else "replicate"
    return is_alike and later.border.mode == mode


def _with_strengths(given: list[Stage], reads: Counter[int]) -> list[Stage]:
    """Merge each Sobel of bytes with its L1 magnitude, if nothing else reads the gradients.

    The value that was gx then holds the magnitude, which is only cast.
    """
    stages = list(given)
    sobels = {frozenset(x.targets): n for n, x in enumerate(stages) if _is_sobel_of_bytes(x)}
    for number, (task, sources, targets) in enumerate(given):
        place = sobels.get(frozenset(sources))
        is_l1 = isinstance(task.op, Polar) and task.op.is_float_magnitude and task.op.norm == "l1"
        if is_l1 and place is not None and all(reads[value] == 1 for value in sources):
            (sobel, inputs, (gx, _), windows), cells, (made, _) = stages[place]
            strength = Strength(
                axes=sobel.axes,
                filters=sobel.filters,
                border=sobel.border,
                padding=sobel.padding,
                dtype=gx.dtype,
            )
            cast = Arithmetic(function="astype", dtype=task.outputs[0].dtype)
            stages[place] = Stage(Task(strength, inputs, (gx,), windows), cells, (made,))
            stages[number] = Stage(Task(cast, (gx,), task.outputs, ()), (made,), targets)
    return stages


def _is_sobel_of_bytes(stage: Stage) -> bool:
    task = stage.task
    return isinstance(task.op, Correlate) and takes_sobel(task) and task.outputs[0].dtype == "int16"
