"""Statistics of windows wider than a chunk, global pooling above all.

Halos would gather a whole window on one worker. Instead each chunk is reduced where it
lies, and only the partial results travel.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph

from acl_ops._core import partials, pieces
from acl_ops._core.op import Summary
from acl_ops._core.operand import replaced
from acl_ops._core.partials import Patch
from acl_ops._core.pieces import Stretch
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.wrappers import masked
from acl_ops._runtime.wrappers.dask import blocks, chunks


class _Measured(NamedTuple):
    patch: Patch
    #: For a masked chunk, an empty one that the result can take after.
    model: Any


def suits(task: Task[Any], x: Any) -> bool:
    """Whether some window outgrows the chunks, and overlaps its neighbours too little to share."""
    return (
        partials.can_merge(task)
        and isinstance(x._meta, np.ndarray)
        and any(
            min(window.size, window.length) > max(x.chunks[axis])
            and (window.outputs == 1 or 4 * window.stride >= window.size)
            for window, axis in zip(task.windows, task.op.axes, strict=True)
        )
    )


def apply(name: str, task: Task[Summary], inputs: Arrays, policy: Policy, meta: Any) -> Any:
    (x,), axes = inputs, task.op.axes
    # Along each axis: what each chunk touches, what each block of the result has, and from where.
    touched, owned, sources = [], [], []
    for window, axis in zip(task.windows, axes, strict=True):
        spans = chunks.spans(x.chunks[axis])
        touched.append([pieces.without_halo(window, chunk) for chunk in spans])
        owned.append(chunks.with_halos(window, None, spans))
        numbers = [number for number, stretch in enumerate(touched[-1]) if stretch.outputs]
        covered = [touched[-1][number].outputs for number in numbers]
        meeting = (chunks.overlaps(covered, stretch.outputs) for stretch in owned[-1])
        sources.append([[numbers[i] for i, _ in parts] for parts in meeting])
    lengths = replaced(x.chunks, axes, [tuple(len(s.outputs) for s in line) for line in owned])
    graph: dict[Any, Any] = {}

    def at(lines: list[list[Stretch]], index: Sequence[int]) -> list[Stretch]:
        return [line[index[axis]] for line, axis in zip(lines, axes, strict=True)]

    def keys(index: tuple[int, ...], number: int) -> Any:
        """A block's partial results, nested along `axes[number:]`."""
        if number < len(axes):
            line = sources[number][index[axes[number]]]
            return [keys(replaced(index, [axes[number]], [n]), number + 1) for n in line]
        key = (f"partial_{name}", *index)
        graph[key] = (partial(_measure, task, at(touched, index), policy), (x.name, *index))
        return key

    for index in product(*(range(len(line)) for line in lengths)):
        graph[name, *index] = (partial(_finish, task, at(owned, index)), keys(index, 0))
    return da.Array(HighLevelGraph.from_collections(name, graph, [x]), name, lengths, meta=meta)


def _measure(
    task: Task[Summary], stretches: list[Stretch], policy: Policy, chunk: Any
) -> _Measured:
    def run(step: Task[Summary], x: Any) -> Arrays:
        return numpy.KIND.run(step, (x,), None, policy)

    piece = blocks.piece_for(task, stretches, (chunk,))
    patch = partials.measure(piece, np.asarray(chunk), masked.mask_of(chunk), run)
    return _Measured(patch, chunk[:0].copy() if np.ma.isMaskedArray(chunk) else None)


def _finish(task: Task[Summary], stretches: list[Stretch], grid: list[Any]) -> Any:
    def merged(nested: Any, number: int) -> Patch:
        if isinstance(nested, _Measured):
            return nested.patch
        return partials.merge(task.op, number, [merged(each, number + 1) for each in nested])

    found = merged(grid, 0).part(task.op, [stretch.outputs for stretch in stretches]).partial
    shape = replaced(found.value.shape, task.op.axes, [len(s.cells) for s in stretches])
    local = pieces.cut(task, stretches, [shape]).task
    model = next((each.model for each in flatten(grid) if each.model is not None), None)
    if model is None:
        return blocks.packed(partials.finish(local, found))
    results = partials.finish(local._replace(op=task.op.with_missing_cells()), found)
    return blocks.packed(tuple(masked.wrap(result, ~found.present, model) for result in results))
