"""From a Pipeline to Fields."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from acl_ops._backends.gpu.codegen import formulas, slides
from acl_ops._backends.gpu.codegen.fields import Fields
from acl_ops._core.fusion import Arithmetic, Pipeline, Stage
from acl_ops._core.op import Op
from acl_ops._core.ops.filters import Morphology, Sobel
from acl_ops._core.ops.pointwise import Floor, Logical, Polar
from acl_ops._core.ops.pooling import Pool

#: Takes a stage's task and sources, and returns its results or else None.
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
    """The fields, which begin with the inputs, and the places of the results among them."""
    fields, values = Fields(order), pipeline.values
    places = {value: fields.stored(values[value]) for value in pipeline.inputs}
    for number, value in enumerate(pipeline.numbers):
        places[value] = fields.number(number, values[value].dtype)
    for stage in pipeline.stages:
        places |= zip(stage.targets, _lowered(fields, stage, places), strict=True)

    results: list[int] = []
    for value in pipeline.results:
        place = places[value]
        if place in pipeline.inputs or place in results:
            copy = fields[place]._replace(text="{0}", sources=(place,), cost=0, slide=None)
            place = fields.new(copy)
        results.append(place)
    return fields, results


def _lowered(fields: Fields, stage: Stage, places: dict[int, int]) -> list[int]:
    task, sources = stage.task, [places[source] for source in stage.sources]
    if (results := _LOWERINGS[type(task.op)](fields, task, sources)) is None:
        if stage.kept in (None, stage.sources[0]):
            return fields.errand(task, sources)
        forgetful = task.op.but(holes=task.op.holes._replace(keep=False))
        results = fields.errand(task._replace(op=forgetful), sources)
    if stage.kept is None:
        return results
    return [slides.keep_missing(fields, task.op, places[stage.kept], results[0])]
