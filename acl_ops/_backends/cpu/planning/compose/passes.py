"""Plans a Pipeline as one pass over whole arrays for each stage.

The values between the stages lie in the job's temporary, after the table of numbers.
"""

from collections.abc import Sequence
from itertools import accumulate

from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.pointwise import formulas
from acl_ops._backends.cpu.planning.pointwise.listing import Formula
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.tiling.scratch import round_up
from acl_ops._backends.cpu.records.constants import CACHE_LINE
from acl_ops._core import layout
from acl_ops._core.pipeline.stages import Pipeline, Stage


def plan(pipeline: Pipeline, arrays: Sequence[Array], table_bytes: int, mends: bool) -> list[Step]:
    """Plan a pipeline whose pointwise stages are formulas. `arrays` are its inputs and results."""
    homes = dict(zip((*pipeline.inputs, *pipeline.results), arrays, strict=True))
    order, temporary = layout.memory_order(homes[pipeline.results[0]].strides), len(arrays)
    offsets, end = _lay_out(pipeline, table_bytes)
    for value, offset in offsets.items():
        shape, dtype = x = pipeline.values[value]
        dense = layout.dense_strides(shape, x.itemsize, order)
        strides = layout.broadcast_strides(shape, dense, len(shape))
        homes[value] = Array(temporary, dtype, strides, native=True, offset=offset)

    steps: list[Step] = []
    # The passes of many iterations go back and forth between the same two places.
    planned: dict[object, list[Step]] = {}
    for stage in pipeline.stages:
        own = [homes[value] for value in stage.sources + stage.targets]
        if (key := (stage.task, *own)) not in planned:
            planned[key] = _steps(stage, own, temporary, end, mends)
        steps += planned[key]
    return steps


def _lay_out(pipeline: Pipeline, start: int) -> tuple[dict[int, int], int]:
    """Returns the offset of each value between stages, and the end of them all.

    A value takes the room nearest its size among those no longer needed, which grows if it must.
    """
    room_of: dict[int, int] = {}
    sizes: list[int] = []
    idle: list[int] = []
    for stage, spent in zip(pipeline.stages, pipeline.last_reads(), strict=True):
        for value in (value for value in stage.targets if value not in pipeline.results):
            size = round_up(pipeline.values[value].nbytes, CACHE_LINE)
            if not idle:
                idle.append(len(sizes))
                sizes.append(size)
            _, room = min((abs(sizes[room] - size), room) for room in idle)
            idle.remove(room)
            room_of[value], sizes[room] = room, max(sizes[room], size)
        idle += [room_of[value] for value in spent if value in room_of]
    starts = [*accumulate(sizes, initial=start)]
    return {value: starts[room] for value, room in room_of.items()}, starts[-1]


def _steps(stage: Stage, homes: list[Array], temporary: int, end: int, mends: bool) -> list[Step]:
    """Plan one stage. Any room that it needs for itself begins at `end` in the temporary."""
    pairs = enumerate(zip(homes, stage.task.operands, strict=True))
    arrays = [home._replace(number=n, dtype=x.dtype, offset=0) for n, (home, x) in pairs]
    is_formula = isinstance(stage.task.op, Formula)
    steps = (
        [formulas.plan(stage.task, arrays)]
        if is_formula
        else operators.steps(stage.task, arrays, mends)
    )
    # Planners number the table, or their own room, after their last array.
    numbers = [*(home.number for home in homes), temporary]
    offsets = [*(home.offset for home in homes), 0 if is_formula else end]
    for step in steps:
        step.program.renumber(numbers, offsets)
    return [
        step._replace(
            gathered={numbers[n] for n in step.gathered} - {temporary},
            temporary_bytes=end + step.temporary_bytes,
        )
        for step in steps
    ]
