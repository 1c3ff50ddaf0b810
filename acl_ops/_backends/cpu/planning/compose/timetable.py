"""When each stage of a pipeline makes which rows, and which rows its buffers hold meanwhile.

A *row* is a step along the one axis that is cut into bands, and a stage makes some in each of its
*turns*. Time is counted in *ticks*. A stage's *period*, from one turn to the next, is a power of
two of them, and so is a beat of `_core/paces.py`.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil, prod
from typing import NamedTuple

from acl_ops._core.pipeline import paces
from acl_ops._core.pipeline.stages import Pipeline, Read, Stage

#: The size of a stage's largest array in one turn. At half of it, the halos and the cost of
#: starting a turn add a tenth. More gains nothing.
_TURN_BYTES = 64 << 10
#: A stage reads its halo again in every turn, so a turn is at least so many halos high. It is then
#: rounded up to a power of two. At 2, the buffers of a 25x25 window outgrow L2.
_HEIGHT_IN_HALOS = 1.25
#: Line buffers this large together stay in a small L2, so no faster axis is looked at.
_BUFFERS_BYTES = 256 << 10
#: To cut a faster axis breaks the rows that stream from memory, so it must save this much room.
_LEAST_SAVING = 16


class StageSchedule(NamedTuple):
    """A stage's turn `n` makes `height` rows from `lead + n * height` on, as far as they exist."""

    #: The stage's period has 2 ** doublings ticks.
    doublings: int
    height: int
    lead: int
    #: A thread that starts amid the rows also takes the stage's turns of so many earlier ticks.
    warming: int


class RowWindow(NamedTuple):
    """The rows that a line buffer holds.

    In period `n` they are the `advance + kept` rows from `first + n * advance` on. A period has
    2 ** doublings ticks.
    """

    doublings: int
    first: int
    advance: int
    kept: int


class _Marks(NamedTuple):
    """Rows of a value, at the time when the results are about to get their row 0."""

    #: The first row that the results' rows from 0 on depend on.
    lag: int
    #: The first row that is not yet made.
    lead: int
    #: The first row that is still to be read.
    low: int


class Timetable(NamedTuple):
    """The axis along which a pipeline is cut into bands, and what happens when along it."""

    axis: int
    #: Axes without windows. Each place along them is a pipeline of its own.
    outer: tuple[int, ...]
    #: The schedule of each stage.
    schedules: list[StageSchedule]
    #: The rows held of each value that is neither an input nor a result, unless it is held whole.
    row_windows: dict[int, RowWindow]

    def shape_of(self, shape: Sequence[int], rows: int) -> tuple[int, ...]:
        """The shape of so many rows of a value that has `shape`."""
        lengths = {self.axis: rows} | dict.fromkeys(self.outer, 1)
        return tuple(lengths.get(axis, length) for axis, length in enumerate(shape))

    def buffer_shape(self, pipeline: Pipeline, value: int) -> tuple[int, ...]:
        shape, rows = pipeline.values[value].shape, self.row_windows.get(value)
        return self.shape_of(shape, rows.advance + rows.kept if rows else shape[self.axis])


def buffered_values(pipeline: Pipeline) -> list[int]:
    """The values that lie in line buffers: those that stages make, but for the results."""
    return [v for stage in pipeline.stages for v in stage.targets if v not in pipeline.results]


def best(pipeline: Pipeline, order: Sequence[int]) -> Timetable:
    """Choose the axis to cut, and time the stages. `order` has the axes from slowest to fastest."""

    def room(timetable: Timetable) -> int:
        shapes = ((v, timetable.buffer_shape(pipeline, v)) for v in buffered_values(pipeline))
        return sum(prod(shape) * pipeline.values[value].itemsize for value, shape in shapes)

    chosen: Timetable | None = None
    outer: tuple[int, ...] = ()
    for axis in order:
        lengths = {stage.task.outputs[0].shape[axis] for stage in pipeline.stages}
        has_windows = any(axis in stage.task.op.axes for stage in pipeline.stages)
        if (lengths == {1} and not has_windows) or not (found := paces.along(pipeline, axis)):
            continue
        timetable = _timed(pipeline, Timetable(axis, outer, [], {}), found)
        if not chosen or chosen.axis in outer or room(timetable) * _LEAST_SAVING < room(chosen):
            chosen = timetable
        if room(chosen) <= _BUFFERS_BYTES and _is_fine(pipeline, chosen):
            break
        if len(lengths) == 1 and not has_windows:
            outer += (axis,)
    heights = (stage.task.outputs[0].shape[order[0]] for stage in pipeline.stages)
    return chosen or Timetable(
        order[0], (), [StageSchedule(doublings=0, height=n, lead=0, warming=0) for n in heights], {}
    )


def _is_fine(pipeline: Pipeline, timetable: Timetable) -> bool:
    """Whether a row of each input and result stays in cache too, for the stages that share it."""
    ends = (pipeline.values[value] for value in (*pipeline.inputs, *pipeline.results))
    return all(prod(timetable.shape_of(x.shape, 1)) * x.itemsize <= _BUFFERS_BYTES for x in ends)


def _timed(pipeline: Pipeline, bare: Timetable, paces_of: list[int]) -> Timetable:
    """Fill in a timetable that has only its axes. `paces_of` has each value's pace."""
    # A beat has as many ticks as the largest power of two that divides any value's pace, so
    # that this value still advances by whole rows in one tick.
    beat = max(pace & -pace for pace in paces_of)
    periods = _periods(pipeline, bare, paces_of, beat)
    finest = min(periods)
    marks = _marks(pipeline, bare.axis)
    # With so many beats of delay, no stage has a turn before tick 0.
    delay = max(-(-mark.lead // paces_of[value]) for value, mark in marks.items())

    schedules = []
    longest: dict[int, int] = defaultdict(int)
    for stage, period in zip(pipeline.stages, periods, strict=True):
        (lag, lead, _), pace = marks[stage.targets[0]], paces_of[stage.targets[0]]
        height, ticks = pace * period // beat, period // finest
        warming = max(-((lag - lead) // height), 0) * ticks
        schedules.append(
            StageSchedule(ticks.bit_length() - 1, height, lead - delay * pace, warming)
        )
        for value in stage.sources + stage.targets:
            longest[value] = max(longest[value], period)

    row_windows = {}
    for value in buffered_values(pipeline):
        (_, lead, low), period, pace = marks[value], longest[value], paces_of[value]
        # So that no row is moved twice.
        while (advance := pace * period // beat) < lead - low:
            period *= 2
        if advance + lead - low < pipeline.values[value].shape[bare.axis]:
            doublings = (period // finest).bit_length() - 1
            row_windows[value] = RowWindow(doublings, low - delay * pace, advance, lead - low)
    return bare._replace(schedules=schedules, row_windows=row_windows)


def _periods(pipeline: Pipeline, bare: Timetable, paces_of: list[int], beat: int) -> list[int]:
    """The period of each stage. None is shorter than those of the stages whose values it reads."""
    of_values: dict[int, int] = {}
    for stage in pipeline.stages:
        pace, least = paces_of[stage.targets[0]], _least_height(stage, bare)
        period = max(of_values.get(value, 1) for value in stage.sources)
        while pace * period % beat or pace * period < least * beat:
            period *= 2
        of_values |= dict.fromkeys(stage.targets, period)
    return [of_values[stage.targets[0]] for stage in pipeline.stages]


def _least_height(stage: Stage, bare: Timetable) -> int:
    """The fewest rows that a turn of this stage should make."""
    window = stage.reads(bare.axis)[0].window
    sides = (stage.task.inputs, window.stride), (stage.task.outputs, 1)
    row = max(prod(bare.shape_of(x.shape, rows)) * x.itemsize for side, rows in sides for x in side)
    for_halo = ceil(_HEIGHT_IN_HALOS * (window.span - window.stride) / window.stride)
    return max(_TURN_BYTES // row, min(for_halo, window.outputs), 1)


def _marks(pipeline: Pipeline, axis: int) -> dict[int, _Marks]:
    """The marks of each value that a stage makes, found backwards from the results."""
    needs: dict[int, list[_Marks]] = defaultdict(list)
    marks = {}
    for stage in reversed(pipeline.stages):
        joint = [need for value in stage.targets for need in needs[value]] or [_Marks(0, 0, 0)]
        lag, lead = min(need.lag for need in joint), max(need.lead for need in joint)
        for value in stage.targets:
            marks[value] = _Marks(lag, lead, min([lead, *(need.low for need in needs[value])]))
        for read in stage.reads(axis):
            (back, reach), stride = _reaches(read), read.window.stride
            need = _Marks(lag * stride - back, (lead - 1) * stride + reach, lead * stride - back)
            needs[read.value].append(need)
    return marks


def _reaches(read: Read) -> tuple[int, int]:
    """Returns how far before cell `o * stride` output `o` may read, and how far from there on."""
    window, last = read.window, read.window.outputs - 1
    # Only a border reaches further than the window, and it does so most at the ends.
    back = max(window.before, last * window.stride - read.cells(range(last, last + 1)).start)
    return back, max(window.span - window.before, read.cells(range(1)).stop)
