"""A Summary where some cells of a window are absent: masked, or in other pieces of the array."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.op import Missing, Summary
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.pieces import Piece, crop
from acl_ops._core.statistics import MAX, SUM, Partial, Statistic
from acl_ops._core.task import Arrays, Task

_Array: TypeAlias = NDArray[Any]
#: Runs a task on one NumPy array.
RunTask: TypeAlias = Callable[[Task[Summary], _Array], Arrays]


class TaskSample:
    """The `Sample` that a task takes of a NumPy array."""

    def __init__(
        self,
        task: Task[Summary],
        x: _Array,
        mask: _Array | None,
        run: RunTask,
        *,
        to_merge: bool = False,
        widest_float: str = "float64",
    ) -> None:
        self.x, self.mask, self.omit_nan = x, mask, task.op.omit_nan
        self.results = [y.dtype for y in task.outputs]
        self.to_merge, self.widest_float = to_merge, widest_float
        self._task, self._run, self._shape = task, run, task.outputs[0].shape

    def filled(self, value: float) -> _Array:
        if self.mask is None:
            return self.x
        result = self.x.copy(order="K")
        np.copyto(result, np.array(value, self.x.dtype), where=self.mask)
        return result

    def reduce(self, cells: _Array, statistic: Statistic, *results: str, **changes: Any) -> Arrays:
        op, source = self._task.op, Operand(cells.shape, dtypes.name_of(cells.dtype))
        changes |= {"statistic": statistic, "indices": len(results) > 1}
        changes["omit_nan"] = op.omit_nan and source.dtype in dtypes.FLOATS
        if any(getattr(op, name) != value for name, value in changes.items()):
            op = op.but(**changes)
        outputs = tuple(Operand(self._shape, dtype) for dtype in results)
        return self._run(Task(op, (source,), outputs, self._task.windows), cells)

    def present(self, *indices: str) -> Arrays:
        if self.mask is None:
            return (np.broadcast_to(True, self._shape),)
        return self._of_valid_cells(self.mask, MAX, "bool", *indices)

    def counts(self) -> _Array:
        mask = self.mask
        if self.omit_nan:
            mask = np.isnan(self.x) if mask is None else np.isnan(self.x) | mask
        if mask is None:
            counts = _area(self._task, [window.input_counts() for window in self._task.windows])
            return np.broadcast_to(counts, self._shape)
        counted: _Array = self._of_valid_cells(mask, SUM, "int64")[0]
        return counted

    def _of_valid_cells(self, mask: _Array, statistic: Statistic, *results: str) -> Arrays:
        border = self._task.op.border
        if border and border.value is not None:
            border = border._replace(value=1)  # A constant border is never missing.
        return self.reduce(~mask, statistic, *results, border=border)


def finish(task: Task[Summary], partial: Partial) -> Arrays:
    """The task's results. They mean nothing where no cell is present."""
    padding = 0
    if task.op.count_padding:
        inside = [window.input_counts() for window in task.windows]
        padded = [n + w.padding_counts() for n, w in zip(inside, task.windows, strict=True)]
        padding = _area(task, padded) - _area(task, inside)
    return task.op.statistic.finish(partial, task.outputs[0].dtype, padding)


class Patch(NamedTuple):
    """A Partial for some of a task's outputs: a range of them along each of its axes."""

    partial: Partial
    outputs: tuple[range, ...]

    def part(self, op: Summary, outputs: Sequence[range]) -> "Patch":
        kept = [
            range(wanted.start - own.start, wanted.stop - own.start)
            for wanted, own in zip(outputs, self.outputs, strict=True)
        ]
        arrays: Any = (x if x is None else crop(x, op.axes, kept) for x in self.partial)
        return Patch(Partial(*arrays), tuple(outputs))


def can_merge(task: Task[Any]) -> bool:
    """Whether it can be put together from pieces without halos."""
    is_undilated = all(window.span == window.size for window in task.windows)
    return task.op.missing is Missing.SKIPPED and task.op.border is None and is_undilated


def measure(
    piece: Piece, x: _Array, mask: _Array | None, run: RunTask, widest_float: str = "float64"
) -> Patch:
    """Reduce the cells of one piece, which need not hold whole windows."""
    sample = TaskSample(piece.task, x, mask, run, to_merge=True, widest_float=widest_float)
    partial = piece.task.op.statistic.measure(sample)
    if piece.task.op.indices:
        partial = partial._replace(detail=piece.whole_indices(partial.detail))
    return Patch(partial, tuple(stretch.outputs for stretch in piece.stretches))


def merge(op: Summary, number: int, patches: Sequence[Patch]) -> Patch:
    """Merge neighbours along `op.axes[number]`, pairwise so that sums do not drift."""
    if len(patches) == 1:
        return patches[0]
    middle = len(patches) // 2
    a, b = merge(op, number, patches[:middle]), merge(op, number, patches[middle:])
    first, second = a.outputs[number], b.outputs[number]

    def part(patch: Patch, start: int, stop: int) -> Partial:
        return patch.part(op, replaced(patch.outputs, [number], [range(start, stop)])).partial

    shared = part(a, second.start, first.stop), part(b, second.start, first.stop)
    runs: Any = (
        part(a, first.start, second.start),
        op.statistic.merge(*shared, op.omit_nan),
        part(b, first.stop, second.stop),
    )
    arrays: Any = (
        None if each[0] is None else np.concatenate(each, op.axes[number])
        for each in zip(*runs, strict=True)
    )
    return Patch(Partial(*arrays), replaced(a.outputs, [number], [range(first.start, second.stop)]))


def _area(task: Task[Summary], counts: Sequence[_Array]) -> Any:
    """The outer product of a count for each window, laid along the task's axes."""
    ones = [1] * len(task.outputs[0].shape)
    pairs = zip(counts, task.op.axes, strict=True)
    return prod(line.reshape(replaced(ones, [axis], [-1])) for line, axis in pairs)
