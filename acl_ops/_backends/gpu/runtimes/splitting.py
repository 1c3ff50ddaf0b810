"""Cuts a task that is too large for a device into pieces that fit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from acl_ops._core import partials, pieces
from acl_ops._core.geometry import Window
from acl_ops._core.operand import Shape, replaced
from acl_ops._core.pieces import Piece, Stretch
from acl_ops._core.task import Task

#: A range along each axis of an array. For a wrapped border, it may go on past either end.
Region: TypeAlias = tuple[range, ...]


class Part(NamedTuple):
    """A piece of a task, with the regions of the arrays that it works on."""

    piece: Piece
    #: The region that it reads of each input.
    sources: list[Region]
    target: Region
    #: False where single windows are still too large, and must be merged from parts of them.
    fits: bool


class IndivisibleError(Exception):
    """A piece that cannot be cut any further is still too large for the device."""


def parts_of(task: Task[Any], fits: Callable[[Task[Any]], bool]) -> list[Part]:
    """Halve a task's results until each piece `fits`. Raises IndivisibleError."""
    if task.is_empty:
        return []
    whole = tuple(map(range, task.outputs[0].shape))
    if task.op.can_be_cut:
        return [*_parts(task, whole, fits)]
    if not fits(task):
        raise IndivisibleError
    sources = [tuple(map(range, x.shape)) for x in task.inputs]
    return [Part(Piece(task, task, (), ()), sources, whole, fits=True)]


def bisect(cells: range) -> tuple[range, range]:
    return cells[: len(cells) // 2], cells[len(cells) // 2 :]


def _parts(task: Task[Any], target: Region, fits: Callable[[Task[Any]], bool]) -> Iterator[Part]:
    piece, sources = _piece(task, target)
    if fits(piece.task):
        yield Part(piece, sources, target, fits=True)
        return
    axis = next(
        (a for a, outputs in enumerate(target) if _is_worth_cutting(piece, a, outputs)), None
    )
    if axis is not None:
        for outputs in bisect(target[axis]):
            yield from _parts(task, replaced(target, [axis], [outputs]), fits)
    elif partials.can_merge(task) and piece.task.outputs[0].size == 1:
        yield Part(piece, sources, target, fits=False)
    else:
        raise IndivisibleError


def _is_worth_cutting(piece: Piece, axis: int, outputs: range) -> bool:
    """Whether halving `outputs` helps: not if both halves would read mostly the same cells."""
    axes, count = piece.task.op.axes, len(outputs)
    if count == 1 or axis not in axes:
        return count > 1
    window: Window = piece.task.windows[axes.index(axis)]
    return count > window.length or count * window.stride >= min(window.span, window.length + 1)


def _piece(task: Task[Any], target: Region) -> tuple[Piece, list[Region]]:
    """The piece that makes the region `target`, and the regions that it reads."""
    axes, stretches = task.op.axes, []
    for number, (axis, window) in enumerate(zip(axes, task.windows, strict=True)):
        if len(target[axis]) == window.outputs:
            stretches.append(Stretch(target[axis], range(window.length)))
        else:
            border = task.op.border_along(number)
            stretches.append(pieces.with_halo(window, border, target[axis], unrolled=True))
    read = replaced(target, axes, [stretch.cells for stretch in stretches])
    sources = [_before_broadcasting(x.shape, read) for x in task.inputs]
    return pieces.cut(task, stretches, [tuple(map(len, each)) for each in sources]), sources


def _before_broadcasting(shape: Shape, region: Sequence[range]) -> Region:
    """The region of an input of `shape` that is broadcast to `region`."""
    own = region[len(region) - len(shape) :]
    return tuple(part if n > 1 else range(1) for n, part in zip(shape, own, strict=True))
