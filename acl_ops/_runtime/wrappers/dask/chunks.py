"""How the axes of an operator divide among chunks."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

from dask import config
from dask.array.core import common_blockdim
from dask.utils import parse_bytes

from acl_ops._core import pieces
from acl_ops._core.geometry import Border, Window
from acl_ops._core.operand import replaced
from acl_ops._core.pieces import Stretch
from acl_ops._core.task import Arrays, Task


def aligned(arrays: Arrays) -> Arrays:
    """Rechunked so that their blocks broadcast.

    Dask would repeat a lone cell for each empty chunk beside it, and its planner aligns nothing.
    """

    def along(axis: int) -> tuple[int, ...]:
        lines = {x.chunks[axis] for x in arrays if x.ndim >= -axis and x.shape[axis] != 1}
        return tuple(common_blockdim(lines))

    def rechunked(x: Any) -> Any:
        wanted = tuple((1,) if n == 1 else along(axis) for axis, n in enumerate(x.shape, -x.ndim))
        return x if wanted == x.chunks else x.rechunk(wanted)

    return tuple(map(rechunked, arrays))


def spans(lengths: Sequence[int]) -> list[range]:
    """The cells of each chunk."""
    return [range(*ends) for ends in pairwise(accumulate(map(int, lengths), initial=0))]


def with_halos(window: Window, border: Border | None, chunks: Sequence[range]) -> list[Stretch]:
    """Give output `o` to the chunk with cell `o * stride`, along with all that its window reads.

    So a stride of 1 keeps the chunks as they are. Chunks left with no output are dropped.
    """

    def first_output(cell: int) -> int:
        if cell == window.length:
            return window.outputs
        if window.spacing:
            return -(-cell * window.outputs // window.length)
        return min(-(-cell // window.stride), window.outputs)

    stretches = []
    for chunk in chunks:
        if outputs := range(first_output(chunk.start), first_output(chunk.stop)):
            cells = pieces.with_halo(window, border, outputs, unrolled=True).cells
            # Cutting off a chunk's unread end would only cost a task.
            stretches.append(Stretch(outputs, range(cells.start, max(cells.stop, chunk.stop))))
    return stretches


def within_limit(task: Task[Any], x: Any, grid: list[list[Stretch]]) -> list[list[Stretch]]:
    """Divide the stretches of axes that grow, until a block of the result is of a sensible size.

    That is Dask's setting `array.chunk-size`, or as many cells as the input's own blocks have.
    """
    limit = parse_bytes(config.get("array.chunk-size")) // sum(y.itemsize for y in task.outputs)
    block, windows = tuple(map(max, x.chunks)), task.windows
    limit = max(limit, prod(block))
    growing = [number for number, w in enumerate(windows) if w.spacing and w.outputs > w.length]
    longest = [max(len(stretch.outputs) for stretch in line) for line in grid]
    while growing and prod(replaced(block, task.op.axes, longest)) > limit:
        number = max(growing, key=longest.__getitem__)
        if longest[number] == 1:
            break
        longest[number] = (longest[number] + 1) // 2

    def divided(stretch: Stretch, window: Window, most: int) -> list[Stretch]:
        outputs = stretch.outputs
        parts = [outputs[start : start + most] for start in range(0, len(outputs), most)]
        return [pieces.with_halo(window, None, part) for part in parts] if parts[1:] else [stretch]

    return [
        [part for stretch in line for part in divided(stretch, window, most)]
        for line, window, most in zip(grid, windows, longest, strict=True)
    ]


def overlaps(ranges: Sequence[range], wanted: range) -> list[tuple[int, range]]:
    """Which of some ordered ranges meet the wanted one, and the part of each that does."""
    first = bisect_right(ranges, wanted.start, key=lambda each: each.stop)
    end = bisect_left(ranges, wanted.stop, key=lambda each: each.start)
    return [
        (number, range(max(wanted.start - each.start, 0), min(wanted.stop, each.stop) - each.start))
        for number, each in enumerate(ranges[first:end], first)
        if each
    ]


def holding(chunks: Sequence[range], cells: range) -> list[tuple[int, range]]:
    """The `overlaps` of chunks with cells that may go on past an end of the axis and wrap round."""
    length = chunks[-1].stop
    turns = range(cells.start // length * length, cells.stop, length)
    return [
        part
        for turn in turns
        for part in overlaps(chunks, range(cells.start - turn, cells.stop - turn))
    ]
