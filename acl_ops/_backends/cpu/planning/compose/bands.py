"""Builds a BandsProgram, with an inner program for each kind of turn of each stage."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acl_ops._backends.cpu.drivers.programs import BandsProgram
from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.compose import line_buffers, timetable
from acl_ops._backends.cpu.planning.compose.timetable import StageSchedule, Timetable
from acl_ops._backends.cpu.planning.pointwise import formulas
from acl_ops._backends.cpu.planning.pointwise.listing import Formula
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.placement import NO_ADVANCE, Array, Placement, Step
from acl_ops._backends.cpu.planning.tiling.scratch import NO_BUFFER, Scratch, round_up
from acl_ops._backends.cpu.records.structs import Access, Buffer, BufferBinding, Move, Turns
from acl_ops._core import layout, pieces
from acl_ops._core.geometry import Window
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pieces import Stretch
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.planes import Extent
from acl_ops._core.task import Task


class _Alike(NamedTuple):
    """Turns that one plan serves, and the rows of the first of them."""

    turns: range
    stretch: Stretch


class _Planned(NamedTuple):
    """An inner program, the turns that it serves, and where its arrays lie in those."""

    turns: Turns
    accesses: list[Access]
    step: Step


def plan(pipeline: Pipeline, arrays: Sequence[Array], mends: bool) -> Step:
    """Plan a pipeline in bands of rows. The table of numbers is numbered after the `arrays`."""
    order = _memory_order(pipeline, arrays)
    times = timetable.best(pipeline, order)
    table = Array(len(arrays), "uint8", (0,) * pipeline.ndim, native=True)
    scratch = Scratch()
    # The array that holds each value. Its number is that of its binding, and the job's come first.
    homes = dict(zip((*pipeline.inputs, *pipeline.results), arrays, strict=True))
    bindings = [_fixed(NO_BUFFER, array.number) for array in (*arrays, table)]
    laid = line_buffers.lay_out(pipeline, times, order, scratch)
    for value, strides in laid.strides.items():
        homes[value] = Array(len(bindings), pipeline.values[value].dtype, strides, native=True)
        bindings.append(laid.bindings[value])

    planned: list[_Planned] = []
    moves: list[list[Move]] = [[]]
    for number, (stage, schedule) in enumerate(zip(pipeline.stages, times.schedules, strict=True)):
        for alike in _alike(stage, schedule, times.axis):
            planned += _planned(
                stage, schedule, alike, times, homes, table.number, len(bindings), mends
            )
        moves[-1] += laid.moves[number]
        moves += [[] for _ in range(len(planned) + 1 - len(moves))]
    moves[-1] += laid.moves[len(pipeline.stages)]
    steps = [each.step for each in planned]
    bindings.append(_fixed(scratch.take(max(step.temporary_bytes for step in steps))))
    inner = scratch.take(max(step.program.scratch_bytes for step in steps))

    all_turns = [each.turns for each in planned]
    ticks = max(turns["stop"] << turns["doublings"] for turns in all_turns)
    place = _placement(pipeline, times, [*arrays, table], ticks)
    longest = 1 << max(schedule.doublings for schedule in times.schedules)
    warming = max(schedule.warming for schedule in times.schedules)
    # A thread warms up wherever it starts, so no tile is shorter than that.
    tile = place.whole._replace(rows=round_up(warming or 1, longest))
    cost = sum((turns["stop"] - turns["first"]) * step.program.cost for turns, _, step in planned)
    idle = [ports.port(place, number, 0) for number in range(len(place.arrays))]
    program = BandsProgram(
        place.tiling(idle, tile, scratch, cost * place.plane_count, NO_ADVANCE),
        bindings=bindings,
        turns=all_turns,
        accesses=[each.accesses for each in planned],
        moves=moves,
        buffers=laid.buffers,
        programs=[step.program for step in steps],
        inner=inner,
    )
    gathered = {accesses[n]["binding"] for _, accesses, step in planned for n in step.gathered}
    name = f"bands of {', '.join(dict.fromkeys(step.kernel for step in steps))}"
    return Step(program, name, gathered & {array.number for array in arrays})


def _memory_order(pipeline: Pipeline, arrays: Sequence[Array]) -> list[int]:
    return layout.memory_order(*(arrays[value].strides for value in pipeline.inputs))


def _placement(
    pipeline: Pipeline, times: Timetable, arrays: Sequence[Array], ticks: int
) -> Placement:
    shape, still = pipeline.outputs[0].shape, Extent(1, (0,) * len(arrays))
    outer = [Extent(shape[axis], tuple(x.strides[axis] for x in arrays)) for axis in times.outer]
    return Placement(arrays, outer[::-1], still, still._replace(length=ticks), still, still)


def _fixed(buffer: Buffer, port: int = 0) -> BufferBinding:
    return BufferBinding(buffer=buffer, port=port, offset=0, doublings=0, advance=0)


def _alike(stage: Stage, schedule: StageSchedule, axis: int) -> Iterator[_Alike]:
    """Group a stage's turns: each turn at an end alone, and all between those together."""
    read, height, lead = stage.reads(axis)[0], schedule.height, schedule.lead
    window = read.window
    turn = -lead // height
    while (first := lead + turn * height) < window.outputs:
        outputs = range(max(first, 0), min(first + height, window.outputs))
        cells = read.cells(outputs)
        more = 0
        if cells == range(window.start(first), window.start(first + height - 1) + window.span):
            room = (window.length - cells.stop) // window.stride
            more = max(min(room, window.outputs - first - height) // height, 0) if first >= 0 else 0
        yield _Alike(range(turn, turn + 1 + more), Stretch(outputs, cells))
        turn += 1 + more


def _planned(
    stage: Stage,
    schedule: StageSchedule,
    alike: _Alike,
    times: Timetable,
    homes: dict[int, Array],
    table: int,
    temporary: int,
    mends: bool,
) -> Iterator[_Planned]:
    """Plan some like turns of a stage. `table` and `temporary` are numbers of bindings."""
    task, axis, (outputs, cells) = stage.task, times.axis, alike.stretch
    window = stage.reads(axis)[0].window
    arrays: list[Array] = []
    accesses: list[Access] = []

    def part(value: int, x: Operand, of: Window, rows: range) -> Operand:
        """Adds these rows of a value as an array. One that is broadcast stays where it is."""
        home, is_cut = homes[value], x.shape[axis] == of.length
        shape = times.shape_of(x.shape, len(rows) if is_cut else 1)
        strides = layout.broadcast_strides(shape, home.strides, len(shape))
        pitch = home.strides[axis] if is_cut else 0
        per_turn = schedule.height * of.stride * pitch
        offset = rows.start * pitch - alike.turns.start * per_turn
        arrays.append(Array(len(accesses), x.dtype, strides, home.native))
        accesses.append(Access(binding=home.number, offset=offset, per_turn=per_turn))
        return Operand(shape, x.dtype)

    alone = Window(window.outputs, window.outputs)
    pairs = zip(stage.sources, task.inputs, strict=True)
    inputs = tuple(part(value, x, window, cells) for value, x in pairs)
    pairs = zip(stage.targets, task.outputs, strict=True)
    results = tuple(part(value, y, alone, outputs) for value, y in pairs)
    windows = task.windows
    if axis in task.op.axes:
        exact, _ = pieces.exact(window, alike.stretch)
        windows = replaced(windows, [task.op.axes.index(axis)], [exact])
    piece = Task(task.op, inputs, results, windows)

    # Planners number either of these after their last array.
    is_formula = isinstance(task.op, Formula)
    accesses.append(Access(binding=table if is_formula else temporary, offset=0, per_turn=0))
    steps = [formulas.plan(piece, arrays)] if is_formula else operators.steps(piece, arrays, mends)
    first, stop = alike.turns.start, alike.turns.stop
    turns = Turns(first=first, stop=stop, doublings=schedule.doublings, warming=schedule.warming)
    return (_Planned(turns, accesses, step) for step in steps)
