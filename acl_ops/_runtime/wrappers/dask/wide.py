"""Statistics of windows wider than a chunk, global pooling above all.

Halos would gather a whole window on one worker. Instead each chunk is reduced where it
lies, and only the partial results travel.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from dask.core import flatten

from acl_ops._core import partials, pieces
from acl_ops._core.op import Summary
from acl_ops._core.operand import replaced
from acl_ops._core.partials import Patch
from acl_ops._core.pieces import Stretch
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.wrappers import masked
from acl_ops._runtime.wrappers.dask import blocks, chunks, graphs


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
    spans = [chunks.spans(x.chunks[axis]) for axis in axes]
    owned = [chunks.with_halos(w, None, line) for w, line in zip(task.windows, spans, strict=True)]
    lengths = replaced(x.chunks, axes, [tuple(len(s.outputs) for s in line) for line in owned])
    tasks = partial(_tasks, task, policy, x._meta, spans, owned, lengths)
    return graphs.array(name, tasks, inputs, lengths, meta)


def _tasks(
    task: Task[Summary],
    policy: Policy,
    meta: Any,
    spans: list[list[range]],
    owned: list[list[Stretch]],
    lengths: Any,
    name: str,
    inputs: Sequence[str],
) -> dict[Any, Any]:
    """The Dask graph for windows that span many chunks.

    Along each axis, `spans` are the input's chunks and `owned` the result's.
    """
    axes = task.op.axes
    # Along each axis: what each chunk touches, and which chunks each block of the result needs.
    touched, sources = [], []
    for window, given, wanted in zip(task.windows, spans, owned, strict=True):
        touched.append([pieces.without_halo(window, chunk) for chunk in given])
        numbers = [number for number, stretch in enumerate(touched[-1]) if stretch.outputs]
        covered = [touched[-1][number].outputs for number in numbers]
        meeting = (chunks.overlaps(covered, stretch.outputs) for stretch in wanted)
        sources.append([[numbers[i] for i, _ in parts] for parts in meeting])
    graph: dict[Any, Any] = {}

    def at(lines: list[list[Stretch]], index: Sequence[int]) -> list[Stretch]:
        return [line[index[axis]] for line, axis in zip(lines, axes, strict=True)]

    def keys(index: tuple[int, ...], number: int) -> Any:
        """A block's partial results, nested along `axes[number:]`."""
        if number < len(axes):
            line = sources[number][index[axes[number]]]
            return [keys(replaced(index, [axes[number]], [n]), number + 1) for n in line]
        key = (f"partial_{name}", *index)
        graph[key] = (
            partial(_measure, task, at(touched, index), policy, meta),
            (inputs[0], *index),
        )
        return key

    for index in product(*(range(len(line)) for line in lengths)):
        graph[name, *index] = (partial(_finish, task, at(owned, index)), keys(index, 0))
    return graph


def _measure(
    task: Task[Summary], stretches: list[Stretch], policy: Policy, meta: Any, chunk: Any
) -> _Measured:
    def run(step: Task[Summary], *arrays: Any) -> Arrays:
        return numpy.KIND.run(step, arrays, None, policy)

    chunk = blocks.like_its_array(chunk, meta)
    piece = blocks.piece_for(task, stretches, (chunk,))
    patch = partials.measure(piece, np.asarray(chunk), masked.mask_of(chunk), run)
    return _Measured(patch, chunk[:0].copy() if np.ma.isMaskedArray(chunk) else None)


def _finish(task: Task[Summary], stretches: list[Stretch], grid: list[Any]) -> Any:
    def merged(nested: Any, number: int) -> Patch:
        if isinstance(nested, _Measured):
            return nested.patch
        return partials.merge(task.op, number, [merged(each, number + 1) for each in nested])

    found = merged(grid, 0).part(task.op, [stretch.outputs for stretch in stretches]).partial
    # Indices count the cells of the whole.
    stretches = [
        s._replace(cells=range(w.length)) for s, w in zip(stretches, task.windows, strict=True)
    ]
    shape = replaced(found.value.shape, task.op.axes, [len(s.cells) for s in stretches])
    local = pieces.cut(task, stretches, [shape]).task
    model = next((each.model for each in flatten(grid) if each.model is not None), None)
    if model is None:
        return blocks.packed(partials.finish(local, found))
    *results, mask = partials.finish(local._replace(op=task.op.with_missing_cells()), found)
    return blocks.packed(tuple(masked.wrap(result, mask.copy(), model) for result in results))
