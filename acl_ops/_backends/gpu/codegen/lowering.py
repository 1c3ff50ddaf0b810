"""Turns a Pipeline into Fields."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from acl_ops._backends.gpu.codegen import formulas, slides
from acl_ops._backends.gpu.codegen.fields import Fields
from acl_ops._core.op import Op
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import Arithmetic, Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Reduce
from acl_ops._core.pipeline.stages import Pipeline

#: Takes a stage's task and sources, and returns its results, or None to leave it external.
_Lowering: TypeAlias = Callable[[Fields, Any, Sequence[int]], list[int] | None]

_LOWERINGS: dict[type[Op], _Lowering] = {
    Arithmetic: formulas.arithmetic,
    Floor: formulas.floor,
    Logical: formulas.logical,
    Polar: formulas.polar,
    Reduce: slides.pool,
    Correlate: slides.sobel,
}


def lower(
    pipeline: Pipeline, order: Sequence[int], fuses_windows: bool
) -> tuple[Fields, list[int]]:
    """The fields of a pipeline, which begin with its inputs, and the nodes of its results.

    Unless it `fuses_windows`, every stage that has windows is external.
    """
    fields, values = Fields(order), pipeline.values
    nodes = {value: fields.stored(values[value]) for value in pipeline.inputs}
    for number, value in enumerate(pipeline.numbers):
        if value in pipeline.constants:
            nodes[value] = fields.constant(pipeline.constants[value], values[value].dtype)
        else:
            nodes[value] = fields.number(number, values[value].dtype)
    for task, sources, targets in pipeline.stages:
        given, made = [nodes[source] for source in sources], None
        if type(task.op) in _LOWERINGS and (fuses_windows or not task.windows):
            made = _LOWERINGS[type(task.op)](fields, task, given)
        nodes |= zip(targets, made or fields.add_external(task, given), strict=True)

    results: list[int] = []
    for value in pipeline.results:
        node = nodes[value]
        if node in pipeline.inputs or node in results:
            # Each result is written to an array of its own, so it needs a node of its own.
            copy = fields[node]._replace(text="{0}", sources=(node,), cost=0, slide=None)
            node = fields.new(copy)
        results.append(node)
    return fields, results
