"""Window operators on blocks that borrow the cells they lack from their neighbours."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import concatenate_axes
from dask.core import flatten
from dask.utils import deepmap

from acl_ops._core.operand import replaced
from acl_ops._core.pieces import Stretch, crop
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.wrappers import masked
from acl_ops._runtime.wrappers.dask import blocks, chunks, graphs


def apply(name: str, task: Task[Any], inputs: Arrays, policy: Policy, meta: Any) -> Any:
    axes, first = task.op.axes, inputs[0]
    spans = [chunks.spans(first.chunks[axis]) for axis in axes]
    borders = map(task.op.border_along, range(len(axes)))
    grid = [*map(chunks.with_halos, task.windows, borders, spans)]
    grid = chunks.within_limit(task, first, grid)
    cells = [[stretch.cells for stretch in line] for line in grid]
    inputs = (first, *(x.rechunk(first.chunks) for x in inputs[1:]))
    # Where no halo is needed, Dask fuses us with the steps before and after.
    if cells != spans:
        inputs = tuple(regrouped(f"halo{i}_{name}", x, axes, cells) for i, x in enumerate(inputs))
    lengths = [tuple(len(stretch.outputs) for stretch in line) for line in grid]
    return da.map_blocks(
        partial(_run_block, task, grid, policy, tuple(x._meta for x in inputs)),
        *inputs,
        name=name,
        chunks=replaced(first.chunks, axes, lengths),
        meta=meta,
    )


def _run_block(
    task: Task[Any],
    grid: list[list[Stretch]],
    policy: Policy,
    metas: Arrays,
    *chunks: Any,
    block_id: Sequence[int],
) -> Any:
    stretches = [line[block_id[axis]] for line, axis in zip(grid, task.op.axes, strict=True)]
    return blocks.run(task, stretches, policy, metas, *chunks)


def regrouped(name: str, x: Any, axes: Sequence[int], cells: list[list[range]]) -> Any:
    """An array whose blocks hold these cells of `x`, which may overlap."""
    axes, cells = map(list, zip(*sorted(zip(axes, cells, strict=True)), strict=True))
    lengths = replaced(x.chunks, axes, [tuple(map(len, line)) for line in cells])
    return graphs.array(name, partial(_regrouping, x.chunks, axes, cells), (x,), lengths, x._meta)


def _regrouping(
    given: Any, axes: Sequence[int], cells: list[list[range]], name: str, sources: Sequence[str]
) -> dict[Any, Any]:
    (source,) = sources
    parts = [
        [chunks.holding(spans, wanted) for wanted in line]
        for spans, line in zip((chunks.spans(given[a]) for a in axes), cells, strict=True)
    ]
    graph: dict[Any, Any] = {}

    def keys(index: tuple[int, ...], kept: tuple[range, ...]) -> Any:
        """A block's parts, nested along the axes for which `kept` has no range yet."""
        if len(kept) < len(axes):
            axis = axes[len(kept)]
            line = parts[len(kept)][index[axis]]
            return [keys(replaced(index, [axis], [n]), (*kept, part)) for n, part in line]
        if all(len(part) == given[a][index[a]] for part, a in zip(kept, axes, strict=True)):
            return source, *index
        # Cutting is a task of its own, so that only the cut travels between workers.
        key = (f"cut_{name}", *index, *(end for part in kept for end in (part.start, part.stop)))
        graph[key] = (partial(_cut, axes, kept), (source, *index))
        return key

    for index in product(*(range(len(line)) for line in replaced(given, axes, cells))):
        graph[name, *index] = (partial(_join, axes), keys(index, ()))
    return graph


def _cut(axes: Sequence[int], kept: Sequence[range], chunk: Any) -> Any:
    part = crop(chunk, axes, kept)
    # A view would keep the whole chunk in memory.
    return part.copy() if 2 * part.size < chunk.size else part


def _join(axes: Sequence[int], parts: Any) -> Any:
    only = parts
    while isinstance(only, list) and len(only) == 1:
        (only,) = only
    if not isinstance(only, list):
        return only
    source = next(filter(np.ma.isMaskedArray, flatten(parts)), None)
    if source is None:
        return concatenate_axes(parts, axes)
    # Dask's way would lose a hard mask, and cast a default fill value that does not fit.
    data, mask = (
        concatenate_axes(deepmap(of, parts), axes) for of in (np.asarray, np.ma.getmaskarray)
    )
    return masked.wrap(data, mask if mask.any() else np.ma.nomask, source)
