"""The one way to cut a task: for Dask's chunks, and for a device that it does not fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_ops._core.geometry import Border, Window
from acl_ops._core.op import Op, Summary
from acl_ops._core.operand import Operand, Shape, broadcast_shape, replaced
from acl_ops._core.pipeline.lowering import Composite
from acl_ops._core.pipeline.resample import Spaced
from acl_ops._core.spacing import Part
from acl_ops._core.task import Arrays, Task


class Stretch(NamedTuple):
    """Some outputs along one axis, and the input cells that are at hand for them."""

    outputs: range
    #: The cells of an unrolled stretch go on past an end of the axis, with those of the other end.
    cells: range


def with_halo(
    window: Window, border: Border | None, outputs: range, *, unrolled: bool = False
) -> Stretch:
    """Some outputs with all the cells that they need.

    Those that wrap round need the whole axis, unless the caller can gather it `unrolled`.
    """
    length, cells = window.length, window.cells(outputs, border)
    if window.spacing:
        return Stretch(outputs, cells)
    if unrolled and border and border.mode == "wrap":
        stop = min(window.start(outputs[-1]) + window.span, length + window.after)
        cells = min(cells, range(window.start(outputs[0]), stop), key=len)
    elif window.outputs == length:
        # A result may go with the input cell of its own index, so the piece needs a window for
        # each cell. Those must be in step, and their taps must not stride over the whole piece.
        least = length if window.stride > 1 else min(window.dilation, length)
        start = min(cells.start, length - least)
        cells = range(start, max(cells.stop, start + least))
    if border:
        # The piece keeps the whole's padding, so its windows must stay in step with those.
        cells = range(min(cells.start // window.stride, outputs.start) * window.stride, cells.stop)
    return Stretch(outputs, cells)


def without_halo(window: Window, cells: range) -> Stretch:
    """Some cells with every output whose undilated window touches them."""
    first = max((cells.start + window.before - window.span) // window.stride + 1, 0)
    end = min(-(-(cells.stop + window.before) // window.stride), window.outputs)
    return Stretch(range(first, max(first, end) if cells else first), cells)


class Piece(NamedTuple):
    """A task on part of the inputs of a larger one."""

    task: Task[Any]
    whole: Task[Any]
    #: One for each of the Op's axes.
    stretches: tuple[Stretch, ...]
    #: Which of its own outputs are those of the stretches. The others are a spoilt margin.
    kept: tuple[range, ...]

    def share(self, results: Arrays) -> Arrays:
        """The piece's share of the whole's results, given its own results."""
        return tuple(
            self.whole_indices(result) if number in self.task.op.index_results else result
            for number, result in enumerate(map(self.without_margin, results))
        )

    def without_margin(self, result: Any) -> Any:
        return crop(result, self.task.op.axes, self.kept) if _has_margin(self.task.op) else result

    def whole_indices(self, indices: Any) -> Any:
        """Turn row-major indices into its own cells into those of the whole."""
        moved, own_step, whole_step = indices, 1, 1
        for number in reversed(range(len(self.stretches))):
            cells, length = self.stretches[number].cells, self.whole.windows[number].length
            moved = moved + cells.start * whole_step
            own_step *= len(cells)
            if number:
                # Each line of its own before a cell lacks some of the whole line's cells.
                moved += indices // own_step * ((length - len(cells)) * whole_step)
            whole_step *= length
        return moved


def cut(task: Task[Any], stretches: Sequence[Stretch], shapes: Sequence[Shape]) -> Piece:
    """The piece whose inputs have these shapes, and hold these cells along the Op's axes."""
    op = task.op
    cutting = _spaced if isinstance(op, Spaced) else _with_margin if _has_margin(op) else exact
    local = [*map(cutting, task.windows, stretches)]
    windows = tuple(window for window, _ in local)
    if isinstance(op, Spaced):
        op = op.but(spacings=tuple(window.spacing for window in windows))
    shape = replaced(broadcast_shape(op.names, shapes), op.axes, [w.outputs for w in windows])
    inputs = tuple(Operand(tuple(s), x.dtype) for s, x in zip(shapes, task.inputs, strict=True))
    outputs = tuple(Operand(shape, y.dtype) for y in task.outputs)
    kept = tuple(outputs for _, outputs in local)
    return Piece(Task(op, inputs, outputs, windows), task, tuple(stretches), kept)


def _has_margin(op: Op) -> bool:
    """Whether an Op's pieces make more results than are kept.

    Kernels make a border on every side, the stages of a Composite pad on every side, and `keep`
    needs a result for every cell.
    """
    keeps = isinstance(op, Summary) and op.holes.keep
    return op.border is not None or isinstance(op, Composite) or keeps


def exact(whole: Window, stretch: Stretch) -> tuple[Window, range]:
    """The windows of a stretch's outputs among its cells alone, all of which are kept."""
    outputs, cells = stretch
    after = whole.after if cells.stop == whole.length else 0
    before = cells.start - whole.start(outputs.start)
    window = whole._replace(length=len(cells), outputs=len(outputs), before=before, after=after)
    return window, range(len(outputs))


def _spaced(whole: Window, stretch: Stretch) -> tuple[Window, range]:
    """The windows of a stretch along a resampled axis, whose spacing says where they lie."""
    outputs, cells = stretch
    assert whole.spacing
    if (len(outputs), len(cells)) == (whole.outputs, whole.length):
        return whole, outputs
    # A piece may be cut again.
    length, first, own = whole.spacing.part or Part(whole.length, 0, range(whole.outputs))
    part = Part(length, first + cells.start, own[outputs.start : outputs.stop])
    spacing = whole.spacing._replace(part=part)
    return Window(len(cells), len(outputs), spacing=spacing), range(len(outputs))


def _with_margin(whole: Window, stretch: Stretch) -> tuple[Window, range]:
    """Windows with the whole's padding, and those that it does not spoil where it is false."""
    outputs, cells = stretch
    if cells == range(whole.length):
        return whole, outputs
    skipped, after, end = cells.start // whole.stride, whole.after, whole.length + whole.after
    if whole.start(outputs[-1]) + whole.span > end:
        after = min(after, end - cells.stop)  # What only `ceil_mode` adds stays nothing.
    last_start = whole.before + len(cells) + min(after - whole.span, -1)
    count = max(last_start // whole.stride + 1, outputs.stop - skipped)
    window = whole._replace(length=len(cells), outputs=count, after=after)
    return window, range(outputs.start - skipped, outputs.stop - skipped)


def crop(x: Any, axes: Sequence[int], kept: Sequence[range]) -> Any:
    return x[replaced([slice(None)] * x.ndim, axes, [slice(r.start, r.stop) for r in kept])]
