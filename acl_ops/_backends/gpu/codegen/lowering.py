"""Turns a Pipeline into Fields."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from acl_ops._backends.gpu.codegen import formulas, slides
from acl_ops._backends.gpu.codegen.fields import Fields
from acl_ops._core.pipeline.pointwise import Arithmetic
from acl_ops._core.pipeline.stages import Pipeline
from acl_ops._core.pipeline.stages import Stage
from acl_ops._core.op import Op
from acl_ops._core.ops.filters import Morphology, Sobel
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Pool

#: Takes a stage's task and sources, and returns its results, or None to leave it external.
_Lowering: TypeAlias = Callable[[Fields, Any, Sequence[int]], list[int] | None]

_LOWERINGS: dict[type[Op], _Lowering] = {
    Arithmetic: formulas.arithmetic,
    Floor: formulas.floor,
    Logical: formulas.logical,
    Polar: formulas.polar,
    Pool: slides.pool,
    Morphology: slides.morphology,
    Sobel: slides.sobel,
}


def knows(op: Op) -> bool:
    return type(op) in _LOWERINGS


def lower(pipeline: Pipeline, order: Sequence[int]) -> tuple[Fields, list[int]]:
    """The fields of a pipeline, which begin with its inputs, and the nodes of its results."""
    fields, values = Fields(order), pipeline.values
    nodes = {value: fields.stored(values[value]) for value in pipeline.inputs}
    for number, value in enumerate(pipeline.numbers):
        nodes[value] = fields.number(number, values[value].dtype)
    for stage in pipeline.stages:
        nodes |= zip(stage.targets, _lowered(fields, stage, nodes), strict=True)

    results: list[int] = []
    for value in pipeline.results:
        node = nodes[value]
        if node in pipeline.inputs or node in results:
            # Each result is written to an array of its own, so it needs a node of its own.
            copy = fields[node]._replace(text="{0}", sources=(node,), cost=0, slide=None)
            node = fields.new(copy)
        results.append(node)
    return fields, results


def _lowered(fields: Fields, stage: Stage, nodes: dict[int, int]) -> list[int]:
    """Add the fields of one stage, and return its results. `nodes` has those of earlier values."""
    task, sources = stage.task, [nodes[source] for source in stage.sources]
    if (results := _LOWERINGS[type(task.op)](fields, task, sources)) is None:
        if stage.kept in (None, stage.sources[0]):
            return fields.add_external(task, sources)
        without_keep = task.op.but(holes=task.op.holes._replace(keep=False))
        results = fields.add_external(task._replace(op=without_keep), sources)
    if stage.kept is None:
        return results
    return [slides.keep_missing(fields, task.op, nodes[stage.kept], results[0])]
