"""Launches of a Pipeline, which is a fused chain or the stages of a Composite.

`codegen` writes kernels for the pointwise stages, and for a chain's small windows. Each other stage
is *external*: it goes to the planner of its primitive.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, TypeAlias

from acl_ops._backends.gpu.codegen import lowering
from acl_ops._backends.gpu.codegen.cost_model import TileChoice
from acl_ops._backends.gpu.codegen.fields import ExternalStage
from acl_ops._backends.gpu.codegen.kernel_source import KernelSource
from acl_ops._backends.gpu.codegen.partition import Levels
from acl_ops._backends.gpu.codegen.programs import TAGS
from acl_ops._backends.gpu.launches import Builder, Divisor, Schedule, Start, divisor, is_wide
from acl_ops._backends.gpu.views import View, dense_view
from acl_ops._core import dtypes, layout
from acl_ops._core.operand import Operand
from acl_ops._core.ops.fused import Fused, Graph, unfold
from acl_ops._core.pipeline.stages import Pipeline
from acl_ops._core.task import Task

#: Adds the launches for a task, given its inputs and outputs.
Planner: TypeAlias = Callable[[Builder, Any, list[View], list[View]], None]


class _Parameters(NamedTuple):
    items: int
    #: The number 1, which the compiler cannot see through: see kernels/fusion/fusion.h.
    one: int
    #: The number of tiles along each axis.
    tiles: list[Divisor]
    #: The lengths and strides that the kernel reads, then the chain's numbers.
    words: list[int]


@lru_cache
def can_fuse(graph: Graph, inputs: tuple[Operand, ...]) -> bool:
    """Whether a chain can be divided into launches."""
    pipeline = unfold(graph, inputs)
    order = range(pipeline.ndim)
    return bool(order) and Levels(*lowering.lower(pipeline, order, fuses_windows=True)).fit()


def only_task(pipeline: Pipeline) -> Task[Any] | None:
    """The task of a pipeline's only stage, if that takes all its inputs to all its results."""
    (task, sources, targets), *others = pipeline.stages
    is_whole = sources == tuple(pipeline.inputs) and targets == pipeline.results
    return task if is_whole and not others else None


def plan(
    plan_alone: Planner,
    builder: Builder,
    pipeline: Pipeline,
    inputs: Sequence[View],
    outputs: Sequence[View],
    fuses_windows: bool,
) -> None:
    """Add a pipeline's launches, with room for the numbers that `with_numbers` fills in.

    The arrays are aligned, and no output overlaps an input. `plan_alone` plans an external stage.
    """
    order = layout.memory_order(max(outputs, key=lambda y: prod(y.shape)).strides)
    fields, results = lowering.lower(pipeline, order, fuses_windows)
    views = dict(zip(results, outputs, strict=True))
    for node, x in enumerate(inputs):
        strides = layout.broadcast_strides(x.shape, x.strides, pipeline.ndim)
        views[node] = x._replace(shape=fields[node].shape, strides=strides)
    operands = set(views)

    def view_of(node: int) -> View:
        return views.get(node) or dense_view(-1, fields[node].shape, fields[node].dtype, order)

    steps = [*Levels(fields, results).divided(view_of)]
    uses = Counter(node for step in steps for side in _arrays_of(step) for node in side)
    idle: list[int] = []
    for step in steps:
        sources, targets = _arrays_of(step)
        for node in targets:
            if node not in operands:
                slot = builder.scratch(fields[node].nbytes, idle.pop() if idle else None)
                views[node] = view_of(node)._replace(slot=slot)
        given, made = ([views[node] for node in side] for side in (sources, targets))
        if isinstance(step, ExternalStage):
            with builder.borrowing():
                plan_alone(builder, step.task, given, made)
        else:
            _launch(builder, step, given, made)
        for node in (*sources, *targets):
            uses[node] -= 1
            if not uses[node] and node not in operands:
                idle.append(views[node].slot)


def with_numbers(schedule: Schedule, op: Fused) -> Schedule:
    """A chain's schedule with the numbers of one call at the end of each launch's parameters."""
    launches = []
    for launch in schedule.launches:
        tail = b""
        for number in launch.numbers:
            bits = dtypes.bytes_of(op.numbers[number], op.graph.numbers[number])
            for word in filter(None, (bits[:4], bits[4:])):
                tail += word.ljust(8 if launch.program.wide else 4, b"\0")
        kept = launch.parameters[: len(launch.parameters) - len(tail)]
        launches.append(launch._replace(parameters=kept + tail))
    return schedule._replace(launches=tuple(launches))


def _arrays_of(step: ExternalStage | TileChoice) -> tuple[Sequence[int], Sequence[int]]:
    """The nodes that a step reads from memory, and those that it writes."""
    if isinstance(step, ExternalStage):
        return step.sources, step.targets
    return step.space.group.reads, step.space.group.writes


def _launch(builder: Builder, choice: TileChoice, inputs: list[View], outputs: list[View]) -> None:
    source, tilings = KernelSource(choice), choice.tilings
    items = prod(tiling.tiles for tiling in tilings)
    reaches = (
        max(tiling.highest(at), -at.offset)
        for tiling in tilings
        for cells in tiling.needs.values()
        for at in cells
    )
    # A border reflects about twice a length, and a line may have four channels.
    wide = is_wide(max(items, 8 * max(reaches), *(x.extent for x in inputs + outputs)))
    builder.launch(
        "fused",
        ("pointwise/polar.h", "pointwise/polar_fixed.h", "fusion/fusion.h"),
        # No kernel reads this macro: `Specialisation.needs_doubles` does.
        {"WIDEST": TAGS["float64" if source.needs_doubles else "float32"]},
        "chain",
        items,
        [Start(x.slot, x.offset) for x in inputs],
        [Start(y.slot, y.offset) for y in outputs],
        _Parameters(
            items, 1, [divisor(tiling.tiles, wide) for tiling in tilings], source.words or [0]
        ),
        wide,
        source.text,
        source.numbers,
    )
