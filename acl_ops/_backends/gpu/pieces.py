"""Cuts a task that is too large for a device into independent ones."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from acl_ops._backends.gpu.lines import is_global
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Elementwise, Morphology, Operand, Pool, Sobel, Task

#: A slice for each axis.
Box = tuple[Any, ...]


class Piece(NamedTuple):
    task: Task
    #: What it reads of each input.
    sources: tuple[Box, ...]
    #: Its part of the outputs.
    target: Box
    #: Where that part lies in its own results, which may have a margin.
    kept: Box
    #: False for the global pooling of one plane that is still too large.
    fits: bool = True


class IndivisibleError(Exception):
    """One window alone is too large."""


def cut(task: Task, fits: Callable[[Task], bool]) -> list[Piece]:
    return list(_pieces(task, tuple(slice(0, n) for n in task.outputs[0].shape), fits))


def _pieces(task: Task, box: Box, fits: Callable[[Task], bool]) -> Iterator[Piece]:
    piece = _piece(task, box)
    if fits(piece.task):
        yield piece
        return
    axis = next((axis for axis in range(len(box)) if _is_worth_halving(piece, axis)), None)
    if axis is None:
        if not (isinstance(task, Pool) and is_global(task.rows, task.columns)):
            raise IndivisibleError
        yield piece._replace(fits=False)
        return
    start, stop = box[axis].start, box[axis].stop
    for half in slice(start, (start + stop) // 2), slice((start + stop) // 2, stop):
        yield from _pieces(task, (*box[:axis], half, *box[axis + 1 :]), fits)


def _is_worth_halving(piece: Piece, axis: int) -> bool:
    """Not if the halves would read mostly the same cells."""
    task, outputs = piece.task, _length(piece.target[axis])
    if outputs == 1 or isinstance(task, Elementwise) or axis not in task.axes:
        return outputs > 1
    window = _windows(task)[task.axes.index(axis)]
    return outputs > window.length or outputs * window.stride >= min(window.span, window.length + 1)


def _windows(task: Pool | Morphology | Sobel) -> tuple[Window, ...]:
    if isinstance(task, Pool):
        return task.rows, task.columns
    radius = task.iterations if isinstance(task, Morphology) else 1
    padding = 0 if task.border == "valid" else radius
    x, y = task.inputs[0].shape, task.outputs[0].shape
    return tuple(Window(x[i], y[i], 2 * radius + 1, 1, 1, padding, padding) for i in task.axes)


def _piece(task: Task, box: Box) -> Piece:
    shape = list(map(_length, box))
    kept = [slice(0, length) for length in shape]
    if isinstance(task, Elementwise):
        sources = tuple(_broadcast_part(x.shape, box) for x in task.inputs)
    else:
        source, parts = list(box), []
        for axis, window in zip(task.axes, _windows(task), strict=True):
            source[axis], part = _part_of(window, box[axis])
            parts.append(part)
            if not isinstance(task, Pool) and task.border != "valid":
                # The border is made at the piece's own edges too, and spoils only its margin.
                margin = box[axis].start - source[axis].start
                kept[axis], shape[axis] = slice(margin, margin + shape[axis]), part.length
        sources = (tuple(source),)
        if isinstance(task, Pool):
            task = task._replace(rows=parts[0], columns=parts[1])
    inputs = tuple(
        Operand(tuple(map(_length, part)), x.dtype)
        for part, x in zip(sources, task.inputs, strict=True)
    )
    outputs = tuple(Operand(tuple(shape), y.dtype) for y in task.outputs)
    return Piece(task._replace(inputs=inputs, outputs=outputs), sources, box, tuple(kept))


def _part_of(window: Window, outputs: slice) -> tuple[slice, Window]:
    """The cells that some outputs read, and their windows among just those cells."""
    start = window.start(outputs.start)
    low = max(start, 0)
    high = min(window.start(outputs.stop - 1) + window.span, window.length)
    if outputs.stop == window.outputs:
        high = window.length
    after = window.after if high == window.length else 0
    part = window._replace(length=high - low, outputs=_length(outputs), before=low - start)
    return slice(low, high), part._replace(after=after)


def _broadcast_part(shape: tuple[int, ...], box: Box) -> Box:
    own = box[len(box) - len(shape) :]
    return tuple(part if n > 1 else slice(0, 1) for n, part in zip(shape, own, strict=True))


def _length(part: slice) -> int:
    return int(part.stop - part.start)
