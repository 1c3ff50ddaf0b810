"""Pooling with windows wider than a chunk, global pooling above all.

Halos would gather a whole window on one worker. Instead each chunk is reduced where it
lies, and only the partial results travel.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from acl_ops._core.tasks import Pool, Task
from acl_ops._runtime.adapters import host, masked, partials
from acl_ops._runtime.adapters.dask import blocks, pieces
from acl_ops._runtime.adapters.dask.pieces import Piece
from acl_ops._runtime.adapters.partials import Partial


class Measured(NamedTuple):
    partial: Partial
    #: The rows and the columns of the result that it covers.
    outputs: tuple[range, ...]
    is_masked: bool


def suits(task: Pool, x: Any) -> bool:
    """Whether some window outgrows the chunks, and overlaps its neighbours too little to share."""
    windows = task.rows, task.columns
    return (
        isinstance(x._meta, np.ndarray)
        and all(window.span == window.size for window in windows)
        and any(
            min(window.size, window.length) > max(x.chunks[axis])
            and (window.outputs == 1 or 4 * window.stride >= window.size)
            for window, axis in zip(windows, task.axes, strict=True)
        )
    )


def pool(name: str, task: Pool, x: Any, forced: str | None, meta: Any) -> Any:
    touched, owned, sources = [], [], []
    for window, axis in zip((task.rows, task.columns), task.axes, strict=True):
        window, spans = window._replace(dilation=1), pieces.spans(x.chunks[axis])
        line = [pieces.without_halo(window, chunk) for chunk in spans]
        numbers = [number for number, piece in enumerate(line) if piece.outputs]
        covered = [line[number].outputs for number in numbers]
        results = pieces.with_halos(window, spans)
        touched.append(line)
        owned.append(results)
        sources.append(
            [[numbers[i] for i, _ in pieces.overlaps(covered, piece.outputs)] for piece in results]
        )
    lengths = [tuple(len(piece.outputs) for piece in line) for line in owned]
    chunks = blocks.replaced(x.chunks, task.axes, lengths)
    graph: dict[Any, Any] = {}

    def key_of(index: tuple[int, ...], row: int, column: int) -> Any:
        index = blocks.replaced(index, task.axes, (row, column))
        measure = partial(_measure, task, touched[0][row], touched[1][column], forced)
        graph[key := (f"partial_{name}", *index)] = (measure, (x.name, *index))
        return key

    for index in product(*(range(len(line)) for line in chunks)):
        i, j = (index[axis] for axis in task.axes)
        keys = [[key_of(index, row, column) for column in sources[1][j]] for row in sources[0][i]]
        graph[name, *index] = (partial(_finish, task, owned[0][i], owned[1][j]), keys)
    return da.Array(HighLevelGraph.from_collections(name, graph, [x]), name, chunks, meta=meta)


def _measure(task: Pool, rows: Piece, columns: Piece, forced: str | None, chunk: Any) -> Measured:
    def run(step: Task, x: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return host.ADAPTER.run_chunk(step, (x,), forced)

    local = pieces.pool_task(task, chunk, rows, columns)
    found = partials.measure(local, np.asarray(chunk), masked.mask_of(chunk), run, to_merge=True)
    if len(task.outputs) == 2:
        found = found._replace(detail=pieces.plane_indices(task, found.detail, rows, columns))
    return Measured(found, (rows.outputs, columns.outputs), np.ma.isMaskedArray(chunk))


def _finish(task: Pool, rows: Piece, columns: Piece, grid: list[list[Measured]]) -> Any:
    whole = _merged(task, 0, [_merged(task, 1, line) for line in grid])
    found = _part(task, whole, 0, rows.outputs)
    found = _part(task, found, 1, columns.outputs)
    local = task._replace(rows=rows.window(task.rows), columns=columns.window(task.columns))
    if not whole.is_masked:
        return blocks.packed(partials.finish(local, found.partial))
    local = local._replace(count_padding=task.count_padding_if_masked)
    results = partials.finish(local, found.partial)
    return blocks.packed(tuple(np.ma.MaskedArray(r, ~found.partial.present) for r in results))


def _merged(task: Pool, side: int, line: Sequence[Measured]) -> Measured:
    """Merge neighbours along the rows (side 0) or columns, pairwise so that sums do not drift."""
    if len(line) == 1:
        return line[0]
    middle = len(line) // 2
    a, b = _merged(task, side, line[:middle]), _merged(task, side, line[middle:])
    first, second = a.outputs[side], b.outputs[side]
    shared = range(second.start, first.stop)
    runs: Any = (
        _part(task, a, side, range(first.start, shared.start)).partial,
        partials.merge(task, *(_part(task, each, side, shared).partial for each in (a, b))),
        _part(task, b, side, range(shared.stop, second.stop)).partial,
    )
    fields: Any = (
        None if arrays[0] is None else np.concatenate(arrays, task.axes[side])
        for arrays in zip(*runs, strict=True)
    )
    outputs = blocks.replaced(a.outputs, [side], [range(first.start, second.stop)])
    return Measured(Partial(*fields), outputs, a.is_masked or b.is_masked)


def _part(task: Pool, measured: Measured, side: int, wanted: range) -> Measured:
    start = measured.outputs[side].start
    kept = [slice(wanted.start - start, wanted.stop - start)]
    fields: Any = (
        None if x is None else blocks.crop(x, [task.axes[side]], kept) for x in measured.partial
    )
    outputs = blocks.replaced(measured.outputs, [side], [wanted])
    return Measured(Partial(*fields), outputs, measured.is_masked)
