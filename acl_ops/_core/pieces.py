"""The one way to cut a task: for Dask's chunks, and for a device that it does not fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_ops._core.geometry import Border, Window
from acl_ops._core.operand import Operand, Shape, broadcast_shape, replaced
from acl_ops._core.task import Arrays, Task


class Stretch(NamedTuple):
    """Some outputs along one axis, and the input cells that are at hand for them."""

    outputs: range
    cells: range


def with_halo(window: Window, border: Border | None, outputs: range) -> Stretch:
    """Some outputs with all the cells that they need."""
    cells = window.cells(outputs, border)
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
        """Its share of the whole's results, given its own."""
        op = self.task.op
        if op.border:
            results = tuple(crop(result, op.axes, self.kept) for result in results)
        return tuple(
            self.whole_indices(result) if number in op.index_results else result
            for number, result in enumerate(results)
        )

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
    local = [_local(w, op.border, s) for w, s in zip(task.windows, stretches, strict=True)]
    windows = tuple(window for window, _ in local)
    shape = replaced(broadcast_shape(op.names, shapes), op.axes, [w.outputs for w in windows])
    inputs = tuple(Operand(tuple(s), x.dtype) for s, x in zip(shapes, task.inputs, strict=True))
    outputs = tuple(Operand(shape, y.dtype) for y in task.outputs)
    kept = tuple(outputs for _, outputs in local)
    return Piece(Task(op, inputs, outputs, windows), task, tuple(stretches), kept)


def _local(whole: Window, border: Border | None, stretch: Stretch) -> tuple[Window, range]:
    """The windows among a stretch's cells alone, and which of them are its outputs."""
    outputs, cells = stretch
    if border is None:
        after = whole.after if cells.stop == whole.length else 0
        before = cells.start - whole.start(outputs.start)
        window = whole._replace(length=len(cells), outputs=len(outputs), before=before, after=after)
        return window, range(len(outputs))
    # Kernels make a border on every side. Where that is false, it spoils only the margin.
    skipped = cells.start // whole.stride
    count = (whole.before + len(cells) + whole.after - whole.span) // whole.stride + 1
    window = whole._replace(length=len(cells), outputs=count)
    return window, range(outputs.start - skipped, outputs.stop - skipped)


def crop(x: Any, axes: Sequence[int], kept: Sequence[range]) -> Any:
    return x[replaced([slice(None)] * x.ndim, axes, [slice(r.start, r.stop) for r in kept])]
