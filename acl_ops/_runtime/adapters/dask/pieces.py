"""How one axis of a window operator divides among chunks."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Pool
from acl_ops._runtime.adapters.dask import blocks


class Piece(NamedTuple):
    """Some outputs, and the input cells that are at hand for them."""

    cells: range
    outputs: range

    def window(self, whole: Window) -> Window:
        return whole._replace(
            length=len(self.cells),
            outputs=len(self.outputs),
            before=self.cells.start - whole.start(self.outputs.start),
            after=whole.after if self.cells.stop == whole.length else 0,
        )


def spans(lengths: Sequence[int]) -> list[range]:
    """The cells of each chunk."""
    return [range(*ends) for ends in pairwise(accumulate(map(int, lengths), initial=0))]


def with_halos(window: Window, chunks: Sequence[range]) -> list[Piece]:
    """Give output `o` to the chunk with cell `o * stride`, along with all that its window reads.

    So a stride of 1 keeps the chunks as they are. Chunks left with no output are dropped.
    """

    def first_output(cell: int) -> int:
        if cell == window.length:
            return window.outputs
        return min(-(-cell // window.stride), window.outputs)

    pieces = []
    for chunk in chunks:
        if outputs := range(first_output(chunk.start), first_output(chunk.stop)):
            reach = min(window.start(outputs[-1]) + window.span, window.length)
            cells = range(max(window.start(outputs[0]), 0), max(reach, chunk.stop))
            pieces.append(Piece(cells, outputs))
    return pieces


def without_halo(window: Window, chunk: range) -> Piece:
    """A chunk with every output whose undilated window touches it."""
    first = max((chunk.start + window.before - window.span) // window.stride + 1, 0)
    end = min(-(-(chunk.stop + window.before) // window.stride), window.outputs)
    return Piece(chunk, range(first, max(first, end) if chunk else first))


def overlaps(ranges: Sequence[range], wanted: range) -> list[tuple[int, slice]]:
    """Which of some ordered ranges meet the wanted one, and the slice of each that does."""
    first = bisect_right(ranges, wanted.start, key=lambda each: each.stop)
    end = bisect_left(ranges, wanted.stop, key=lambda each: each.start)
    return [
        (number, slice(max(wanted.start - each.start, 0), min(wanted.stop, each.stop) - each.start))
        for number, each in enumerate(ranges[first:end], first)
        if each
    ]


def pool_task(task: Pool, chunk: Any, rows: Piece, columns: Piece) -> Pool:
    """The part of a pooling that one block does."""
    blocks.check_lengths(chunk, task.axes, [len(rows.cells), len(columns.cells)])
    shape = blocks.replaced(chunk.shape, task.axes, [len(rows.outputs), len(columns.outputs)])
    local = blocks.resized(task, (chunk,), shape)
    return local._replace(rows=rows.window(task.rows), columns=columns.window(task.columns))


def plane_indices(task: Pool, indices: Any, rows: Piece, columns: Piece) -> Any:
    """Turn indices into a block into indices into the whole plane."""
    width, origin = task.columns.length, (rows.cells.start, columns.cells.start)
    skipped = width - len(columns.cells)
    return indices + indices // len(columns.cells) * skipped + (origin[0] * width + origin[1])
