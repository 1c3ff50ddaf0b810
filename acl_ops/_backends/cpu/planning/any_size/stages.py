"""Plans one primitive as a TileProgram of one tile, which the driver repeats over any array."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

from acl_ops._backends import matching
from acl_ops._backends.cpu.drivers.programs import Program
from acl_ops._backends.cpu.planning import general_pooling, operators
from acl_ops._backends.cpu.planning.any_size.roles import NO_AXIS, AxisRoles
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import Cut, Region
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.weighted import correlate
from acl_ops._backends.cpu.records.structs import WINDOW_AXES
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Pool, Rank
from acl_ops._core.planes import Extent
from acl_ops._core.task import Task

#: The planes of a tile of a volume.
_PLANES = 8
#: A tile of a line is as long as so many rows of an image's, so that starting it costs little.
_LINE_IN_ROWS = 16
#: A rank takes so long that the windows past the image's end cost more than further tiles do.
#: These are two turns of a listed network.
_RANKED_ROWS = 16
#: Windows that need a larger tile take so long that tuning a job to them costs little beside that.
_MOST_PLACES = 1 << 16
#: Crops have far fewer lengths than shapes, so a stage remembers the windows of so many.
_KEPT_WINDOWS = 1024


class ResizableStage(NamedTuple):
    """A stage's program, and what drivers/programs/resizing.pxi needs to fit it to an array."""

    step: Step
    program: Program
    #: The job's value behind each port. The first so many are the `sources`.
    values: list[int]
    sources: int
    #: As in AxisRoles.
    box_axes: list[int]
    outer_axes: list[int]
    #: For each axis that is cut into tiles, its number among the Op's or else None, and its place
    #: in a Box. The Op's last axis comes first, as an index counts along that.
    places: list[tuple[int | None, int]]
    #: Gives the windows along the axis of such a number, from its length.
    window: Callable[[int | None, int], Window]


def takes(op: Op) -> bool:
    if not isinstance(op, Pool):
        return isinstance(op, Correlate | Floor | Logical | Polar)
    # A tile could find the indices for a gradient, or a cell at a stride from a result, only if it
    # knew the lengths.
    has_own_cells = not op.holes.keep or all(each.size and each.stride == 1 for each in op.sliding)
    return op.index_dtype != "uint8" and has_own_cells


def plan(
    task: Task[Any],
    arrays: Sequence[Array],
    values: list[int],
    roles: AxisRoles,
    sides: tuple[int, int],
) -> ResizableStage | None:
    """Plan an example's task in tiles of about these `sides`, unless those would be too large."""
    op = matching.simplified(task.op)
    task = task._replace(op=op)
    rows, columns = sides
    rows = min(rows, _RANKED_ROWS) if isinstance(op, Rank) else rows
    cells = (1, 1, columns * _LINE_IN_ROWS) if roles.is_line else (_PLANES, rows, columns)
    cuts = [
        _cut(task, axis, tuple(x.strides[place] for x in arrays), cells[place])
        for place, axis in enumerate(roles.box_axes[:WINDOW_AXES])
    ]
    channels = Window(roles.channels, roles.channels)
    cuts.append(Cut(None, tuple(x.strides[-1] for x in arrays), channels, channels, roles.channels))
    if prod(cut.local.length for cut in cuts) > _MOST_PLACES:
        return None
    outer = [Extent(1, (0,) * len(arrays)) for _ in roles.outer_axes]
    tile = _StagedTile(Region(tuple(cuts), outer), arrays, task)
    if task.windows:
        (general_pooling if isinstance(op, Pool) else correlate).add_steps(tile, task)
    else:
        _add_pointwise(tile, task)
    return of_step(tile.step(), task, values, roles)


def of_step(step: Step, task: Task[Any], values: list[int], roles: AxisRoles) -> ResizableStage:
    axes = task.op.axes
    places = [
        (axes.index(axis) if axis in axes else None, place)
        for place, axis in enumerate(roles.box_axes[:WINDOW_AXES])
        if axis != NO_AXIS
    ]
    return ResizableStage(
        step=step._replace(kernel=f"any size: {step.kernel}"),
        program=step.program,
        values=values,
        sources=len(task.inputs),
        box_axes=roles.box_axes,
        outer_axes=roles.outer_axes,
        places=sorted(places, key=lambda pair: 1 if pair[0] is None else -pair[0]),
        window=lru_cache(_KEPT_WINDOWS)(partial(_window, task.op)),
    )


def _window(op: Op, number: int | None, length: int) -> Window:
    return Window(length, length) if number is None else op.window(number, length)


def _cut(task: Task[Any], axis: int, strides: tuple[int, ...], cells: int) -> Cut:
    """One tile along an axis, over about so many cells and its halo."""
    if axis not in task.op.axes:
        window = Window(1, 1) if axis == NO_AXIS else Window(cells, cells)
        return Cut(None, strides, window, window, window.length)
    op, window = task.op, task.windows[number := task.op.axes.index(axis)]
    is_global = isinstance(op, Pool) and op.sliding[number].size is None
    # A tile is at least as long as its halo, which it then takes at most twice.
    outputs = 1 if is_global else max(cells, window.span - window.stride) // window.stride or 1
    # The planners ask `whole_window` whether a window can reach past the input, or past the
    # padding. So it does either if it would at any length.
    has_padding = op.sliding[number].padding != (0, 0) if isinstance(op, Pool) else window.is_padded
    overhangs = is_global or (isinstance(op, Pool) and op.ceil_mode)
    length = (outputs - 1) * window.stride + window.span - has_padding - overhangs
    worst = window._replace(length=length, outputs=outputs, before=int(has_padding), after=0)
    return Cut(number, strides, worst, window, outputs)


class _StagedTile(TileBuilder):
    """A tile whose programs touch only buffers, since it may reach past the end of any array."""

    def __init__(self, region: Region, arrays: Sequence[Array], task: Task[Any]) -> None:
        super().__init__(region, arrays, task.op)
        self._inputs = len(task.inputs)

    def cells(self, port: int, nothing: float, constant: float, in_place: bool = True) -> TileView:
        return super().cells(port, nothing, constant, in_place=False)

    def at_outputs(self, port: int) -> TileView:
        if port >= self._inputs:
            return self.staged_results(port)
        cells = self.cells(port, 0, 0)
        pairs = zip(self.cuts, cells.strides, strict=True)
        own = sum(cut.window.before * stride for cut, stride in pairs)
        return cells._replace(shape=self.shape, offset=own)


def _add_pointwise(tile: TileBuilder, task: Task[Any]) -> None:
    views = [tile.at_outputs(port) for port in range(len(task.operands))]
    operands = tuple(Operand(view.shape, view.dtype) for view in views)
    inner = Task(task.op, operands[: len(task.inputs)], operands[len(task.inputs) :], ())
    tile.run(partial(operators.steps, inner), *views)
