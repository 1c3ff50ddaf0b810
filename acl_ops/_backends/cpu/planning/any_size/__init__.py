"""Plans jobs for small arrays once, whatever their lengths and strides.

To tune a job to a shape takes hundreds of microseconds, which a loop over crops would never get
back. These jobs cover any array with tiles of one shape, and stage all that they read and write.
Only box filters, series and resampling keep their own programs, which are fitted to each array.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple, TypeAlias

from acl_ops._backends import matching
from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import Job, ResizableJob
from acl_ops._backends.cpu.planning import jobs, operators
from acl_ops._backends.cpu.planning.any_size import resampling, stages
from acl_ops._backends.cpu.planning.any_size.roles import (
    NO_AXIS,
    AxisRoles,
    is_image_box_filter,
    roles_of,
)
from acl_ops._backends.cpu.planning.reduce import pooling, series
from acl_ops._backends.cpu.planning.tiling.placement import Step
from acl_ops._core import dtypes, layout
from acl_ops._core.layout import Layout
from acl_ops._core.operand import Operand, Shape, replaced
from acl_ops._core.pipeline.lowering import Composite, lower
from acl_ops._core.pipeline.pooling import Reduce
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.statistics import Spread, Total
from acl_ops._core.task import Task

Resizable: TypeAlias = ResizableJob | resampling.ResizableResampling


class _SizeClass(NamedTuple):
    """The arrays with so many cells, and the outputs of their tiles down and along."""

    cells: range
    tile: tuple[int, int]


#: Small tiles waste little on a small array, and larger ones cost less to start. Beyond these
#: sizes even the quickest of SciPy's filters takes longer than tuning does.
_SIZE_CLASSES = (
    _SizeClass(range(1, 2**14 + 1), (32, 32)),
    _SizeClass(range(2**14 + 1, 2**16 + 1), (32, 128)),
    _SizeClass(range(2**16 + 1, 2**18 + 1), (32, 128)),
)
#: After so many runs on one shape, or so many staged bytes if that is sooner, the time that a tuned
#: job saves would have paid for it.
_USES_BEFORE_TUNING, _BYTES_BEFORE_TUNING = 32, 16 << 20
#: Frames and feature maps come again and again, and their sides are mostly multiples of this. Few
#: crops' are. So such shapes are tuned at once, unless they are tiny and can be tuned later.
_ROUND_SIDE = 16
#: The halo of a wider box makes staged tiles take over twice as long as its tuned kernel.
_WIDE_BOX = 15
#: Along a lone series they take only a tenth longer up to this size, whereas to tune each new
#: length would take ten times as long.
_WIDE_LINE = 128
#: An example's length, so long that no lowering shortens a window to suit it.
_LONG = 1 << 16
#: The same for a series, whose tiles are then those of any long one.
_LONGEST_SERIES = 1 << 30
#: That program walks a whole window even on the shortest series, in microseconds up to this size.
_MOST_SERIES_TAPS = 4096
#: Each stage is resized for each new shape, and the temporary has room for all their results.
_MOST_STAGES = 8
#: An operator has a job for each layout and size class that it meets, and for each power of two
#: that the sides of a global window round up to. So many of those are kept, for so many operators.
_MOST_LAYOUTS, _MOST_OPERATORS = 32, 256


def job_for(task: Task[Any], layouts: Sequence[Layout]) -> Job | None:
    """A job for this task from one for any size, or None if only a tuned one will do."""
    shape, strides = task.inputs[0].shape, tuple(each.strides for each in layouts)
    is_small = prod(shape) < _SIZE_CLASSES[-1].cells.stop
    is_resampling = any(window.spacing for window in task.windows)
    if not (is_small or is_resampling) or task.is_piece:
        return None
    if any(x.shape != shape for x in task.inputs):
        return None
    known = known_jobs(task, layouts)
    for each in known:
        if job := each.sized(shape, strides):
            return job
    if (resizable := _plan(task, layouts)) and (job := resizable.sized(shape, strides)):
        known[:] = resizable, *known[: _MOST_LAYOUTS - 1]
        return job
    return None


def known_jobs(task: Task[Any], layouts: Sequence[Layout]) -> list[Resizable]:
    """The list of the jobs so far for tasks that differ from this one only in their lengths."""
    pairs = zip(task.operands, layouts, strict=True)
    kinds = tuple((x.dtype, lying.byte_swapped) for x, lying in pairs)
    return _known_jobs(task.op, len(task.inputs[0].shape), kinds)


@lru_cache(_MOST_OPERATORS)
def _known_jobs(*key: Any) -> list[Resizable]:
    return []


isa.on_change.append(_known_jobs.cache_clear)


def _plan(task: Task[Any], layouts: Sequence[Layout]) -> Resizable | None:
    if not (stages.takes(task.op) or isinstance(task.op, Composite)) or not task.op.can_be_cut:
        return None
    if (roles := roles_of(task, layouts[0].strides)) is None:
        return None
    if any(window.spacing for window in task.windows):
        return resampling.plan(task, roles, partial(_tuned, task, layouts))
    pipeline = _example_pipeline(task, roles)
    parts = [stage.task for stage in pipeline.stages]
    if len(parts) > _MOST_STAGES or not all(stages.takes(part.op) for part in parts):
        return None
    size_class = next(each for each in _SIZE_CLASSES if task.inputs[0].size in each.cells)
    # The last bits of a call's results must not depend on the calls before it. So sums of floats
    # never change jobs, and those that have much quicker tuned kernels get those sooner.
    rounding = [part for part in parts if _rounds_by_order(part)]
    # A series' program is the tuned one.
    of_series = _series(task, layouts, roles)
    may_be_frame = len(task.op.axes) > 1 and size_class != _SIZE_CLASSES[0]
    round_axes = task.op.axes if may_be_frame or (rounding and not of_series) else ()
    if round_axes and all(window.length % _ROUND_SIDE == 0 for window in task.windows):
        return None

    made = [value for stage in pipeline.stages for value in stage.targets]
    values = list(dict.fromkeys([*pipeline.inputs, *pipeline.results, *made]))
    own = [*map(roles.array, range(len(layouts)), task.operands, layouts)]
    gathered = [x.number for x in own if x != roles.packed(x.number, x.dtype)]
    temporaries = [roles.packed(len(own), pipeline.values[v].dtype) for v in values[len(own) :]]
    planned = of_series or ([] if gathered else _box_filter_in_place(task, roles))
    if not planned and any(size_class.cells.start > _most_cells_untuned(x) for x in rounding):
        return None
    for stage in pipeline.stages[len(planned) :]:
        numbers = [values.index(value) for value in stage.sources + stage.targets]
        arrays = [(own + temporaries)[number] for number in numbers]
        if (one := stages.plan(stage.task, arrays, numbers, roles, size_class.tile)) is None:
            return None
        planned.append(one)
    # The model only has to have a temporary. Each job gets one of its own size.
    steps = [each.step._replace(temporary_bytes=len(temporaries)) for each in planned]
    staged_bytes = size_class.cells[-1] * sum(x.itemsize for x in task.operands)
    return ResizableJob(
        model=jobs.of_steps(task, layouts, steps, parts),
        stages=planned,
        itemsizes=[pipeline.values[value].itemsize for value in values],
        order=roles.order,
        length_ranges=roles.length_ranges,
        cell_range=size_class.cells,
        gathered=gathered,
        tuned=partial(_tuned, task, layouts),
        uses=None if rounding else min(_USES_BEFORE_TUNING, _BYTES_BEFORE_TUNING // staged_bytes),
        round_axes=round_axes,
        round_side=_ROUND_SIDE,
    )


def _series(
    task: Task[Any], layouts: Sequence[Layout], roles: AxisRoles
) -> list[stages.ResizableStage]:
    """The one stage of a window along the rows, if a SeriesProgram takes it."""
    op, is_along_rows = task.op, task.op.axes == (roles.box_axes[2],) and roles.channels == 1
    if not (isinstance(op, Reduce) and is_along_rows) or any(roles.global_lengths):
        return []
    # Many rows may have quicker kernels: spreads if they are short, and plain sums once tuned.
    if isinstance(op.statistic, Spread):
        suits = roles.is_line
    else:
        is_lone = roles.box_axes[1] == NO_AXIS
        suits = is_lone or op.omit_nan or task.inputs[0].size in _SIZE_CLASSES[0].cells
    if not suits or task.windows[0].size > _MOST_SERIES_TAPS:
        return []
    shape = [1] * len(task.inputs[0].shape)
    example = _resized(task, replaced(shape, task.op.axes, [_LONGEST_SERIES]))
    arrays = jobs.arrays_of(example, layouts)
    step = series.plan(*operators.with_two_axes(example, arrays), only_if_quickest=False)
    return [stages.of_step(step, task, [0, 1], roles)] if step else []


def _box_filter_in_place(task: Task[Any], roles: AxisRoles) -> list[stages.ResizableStage]:
    """The one stage of a box filter, if the `running` kernel takes all of the roles' widths."""
    if not is_image_box_filter(task):
        return []
    axes = roles.box_axes[1:3]

    def plan(width: int) -> Step | None:
        example = _resized(task, replaced(task.inputs[0].shape, axes, [_LONG, width]))
        layouts = layout.dense_layouts(example.operands, roles.order)
        return pooling.box_filter(example, jobs.arrays_of(example, layouts))

    widths = roles.length_ranges[axes[1]]
    step = plan(widths[0]) and plan(widths[-1])
    return [stages.of_step(step, task, [0, 1], roles)] if step else []


def _most_cells_untuned(task: Task[Any]) -> int:
    """The size beyond which a sum of floats is tuned, which is where a size class ends."""
    small, middle, large = (each.cells[-1] for each in _SIZE_CLASSES)
    if len(task.windows) == 1:
        (line,) = task.windows
        return large if line.length == task.inputs[0].size and line.size <= _WIDE_LINE else small
    if matching.is_plain_box(task.op):
        return small
    if matching.is_box_filter(task.op):
        return small if max(window.size for window in task.windows) > _WIDE_BOX else middle
    return large


def _example_pipeline(task: Task[Any], roles: AxisRoles) -> Pipeline:
    """The task's stages on long axes, or on the longest that its global windows may have."""
    pairs = zip(task.op.axes, roles.global_lengths, strict=True)
    lengths = [length or _LONG for _, length in pairs]
    example = _resized(task, replaced(task.inputs[0].shape, task.op.axes, lengths))
    if isinstance(task.op, Composite):
        return lower(example)
    inputs, results = range(len(task.inputs)), tuple(range(len(task.inputs), len(task.operands)))
    stage = Stage(example, tuple(inputs), results)
    return Pipeline([*example.operands], [stage], inputs, [], {}, results)


def _resized(task: Task[Any], shape: Shape) -> Task[Any]:
    inputs = tuple(Operand(shape, x.dtype) for x in task.inputs)
    windows = task.op.windows(inputs)
    shape = replaced(shape, task.op.axes, [window.outputs for window in windows])
    return Task(task.op, inputs, tuple(Operand(shape, y.dtype) for y in task.outputs), windows)


def _tuned(
    model: Task[Any], layouts: Sequence[Layout], shape: Shape, strides: Sequence[Shape]
) -> Job:
    """The tuned job for a task like the model. `strides` may lack those of new results."""
    task = _resized(model, shape)
    given = [lying._replace(strides=own) for lying, own in zip(layouts, strides, strict=False)]
    return jobs.tuned(task, layout.with_results(task, given))


def _rounds_by_order(task: Task[Any]) -> bool:
    """Whether the last bits of its results can depend on how its tiles are cut."""
    adds = isinstance(task.op, Reduce) and isinstance(task.op.statistic, Total | Spread)
    return adds and any(x.dtype in dtypes.FLOATS for x in task.operands)
