"""Window operators on blocks that borrow the cells they lack from their neighbours."""

from functools import partial
from itertools import product
from typing import Any

import dask.array as da
from dask.array.core import concatenate_axes
from dask.highlevelgraph import HighLevelGraph

from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Morphology, Pool, Sobel
from acl_ops._runtime.adapters.base import Arrays
from acl_ops._runtime.adapters.dask import blocks, pieces
from acl_ops._runtime.adapters.dask.pieces import Piece


def apply(name: str, task: Pool | Morphology | Sobel, x: Any, forced: str | None, meta: Any) -> Any:
    chunks = [pieces.spans(x.chunks[axis]) for axis in task.axes]
    grid = list(map(pieces.with_halos, _windows(task), chunks))
    cells = [[piece.cells for piece in line] for line in grid]
    # Where no halo is needed, Dask fuses us with the steps before and after.
    if cells != chunks:
        x = _regrouped(f"halo_{name}", x, task.axes, cells)
    lengths = [tuple(len(piece.outputs) for piece in line) for line in grid]
    return da.map_blocks(
        partial(_run_block, task, grid, forced),
        x,
        name=name,
        chunks=blocks.replaced(x.chunks, task.axes, lengths),
        meta=meta,
    )


def _windows(task: Pool | Morphology | Sobel) -> tuple[Window, Window]:
    if isinstance(task, Pool):
        return task.rows, task.columns
    if isinstance(task, Sobel):
        task = Morphology(task.inputs, task.outputs, task.axes, "max", 1, "square", task.border, 0)
    return task.windows()


def _regrouped(name: str, x: Any, axes: tuple[int, int], cells: list[list[range]]) -> Any:
    """An array whose blocks hold these cells of `x`, which may overlap."""
    parts = [
        [pieces.overlaps(chunks, wanted) for wanted in line]
        for chunks, line in zip((pieces.spans(x.chunks[a]) for a in axes), cells, strict=True)
    ]
    lengths = [tuple(map(len, line)) for line in cells]
    chunks = blocks.replaced(x.chunks, axes, lengths)
    graph: dict[Any, Any] = {}

    def key_of(index: tuple[int, ...], row: tuple[int, slice], column: tuple[int, slice]) -> Any:
        """Cutting is a task of its own, so that only the cut travels between workers."""
        numbers, slices = (row[0], column[0]), (row[1], column[1])
        index = blocks.replaced(index, axes, numbers)
        whole = [slice(0, x.chunks[axis][index[axis]]) for axis in axes]
        if list(slices) == whole:
            return x.name, *index
        key = (f"cut_{name}", *index, *(end for s in slices for end in (s.start, s.stop)))
        graph[key] = (partial(_cut, axes, slices), (x.name, *index))
        return key

    for index in product(*(range(len(line)) for line in chunks)):
        rows, columns = (line[index[axis]] for line, axis in zip(parts, axes, strict=True))
        keys = [[key_of(index, row, column) for column in columns] for row in rows]
        graph[name, *index] = (partial(_join, axes), keys)
    return da.Array(HighLevelGraph.from_collections(name, graph, [x]), name, chunks, meta=x._meta)


def _cut(axes: tuple[int, int], slices: tuple[slice, ...], chunk: Any) -> Any:
    part = blocks.crop(chunk, axes, slices)
    # A view would keep the whole chunk in memory.
    return part.copy() if 2 * part.size < chunk.size else part


def _join(axes: tuple[int, int], parts: list[list[Any]]) -> Any:
    if len(parts) == len(parts[0]) == 1:
        return parts[0][0]
    if axes[0] > axes[1]:
        parts = [list(column) for column in zip(*parts, strict=True)]
    return concatenate_axes(parts, sorted(axes))


def _run_block(
    task: Pool | Morphology | Sobel,
    grid: list[list[Piece]],
    forced: str | None,
    chunk: Any,
    block_id: tuple[int, ...],
) -> Any:
    rows, columns = (line[block_id[axis]] for line, axis in zip(grid, task.axes, strict=True))
    if not isinstance(task, Pool):
        return blocks.packed(_filter(task, chunk, (rows, columns), forced))
    values, *indices = blocks.run(pieces.pool_task(task, chunk, rows, columns), (chunk,), forced)
    return (values, pieces.plane_indices(task, indices[0], rows, columns)) if indices else values


def _filter(
    task: Morphology | Sobel, chunk: Any, block: tuple[Piece, Piece], forced: str | None
) -> Arrays:
    """Treat the block as an image. Its false borders spoil only the halo, which is cut off."""
    blocks.check_lengths(chunk, task.axes, [len(piece.cells) for piece in block])
    lost = [task.inputs[0].shape[axis] - task.outputs[0].shape[axis] for axis in task.axes]
    lengths = [len(piece.cells) - count for piece, count in zip(block, lost, strict=True)]
    local = blocks.resized(task, (chunk,), blocks.replaced(chunk.shape, task.axes, lengths))
    kept = [slice(p.outputs.start - p.cells.start, p.outputs.stop - p.cells.start) for p in block]
    return tuple(blocks.crop(r, task.axes, kept) for r in blocks.run(local, (chunk,), forced))
