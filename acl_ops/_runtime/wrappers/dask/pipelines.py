"""A fused chain on blocks, with one halo for all its stages.

A block runs the same graph on inputs that lack whole beats at either end. Its windows then lie as
the whole's do, and the margin that its false edges spoil is cropped.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import getitem
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from acl_ops._core import pieces
from acl_ops._core.operand import Operand
from acl_ops._core.ops.fused import Fused, unfold
from acl_ops._core.pipeline import paces
from acl_ops._core.pipeline.stages import Pipeline
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.wrappers.dask import blocks, chunks, halos

#: A wider window may well outgrow the chunks, and wide.py then saves gathering it.
_WIDEST_SPAN = 1024


class _Share(NamedTuple):
    """What one block reads and keeps, along one axis."""

    #: The cells that it reads of each input.
    cells: list[range]
    #: For each result, the outputs to keep of the block's own.
    kept: list[range]


def can_cut(task: Task[Fused]) -> bool:
    pipeline = unfold(task.op.graph, task.inputs)
    windows = (window for stage in pipeline.stages for window in stage.task.windows)
    return (
        all(_paces(pipeline, axis) for axis in range(pipeline.ndim))
        and not any(stage.task.op.wraps for stage in pipeline.stages)
        and all(window.span <= _WIDEST_SPAN for window in windows)
    )


def apply(name: str, task: Task[Fused], inputs: Arrays, policy: Policy, metas: Arrays) -> Arrays:
    pipeline = unfold(task.op.graph, task.inputs)
    grid = [_shares(pipeline, axis, inputs) for axis in range(pipeline.ndim)]
    grouped = []
    for number, x in enumerate(inputs):
        lines = zip(grid[len(grid) - x.ndim :], x.shape, strict=True)
        # An input that is broadcast has one block for all.
        cells = [[s.cells[number] for s in (line if n > 1 else line[:1])] for line, n in lines]
        axes = [axis for axis in range(x.ndim) if cells[axis] != chunks.spans(x.chunks[axis])]
        wanted = [cells[axis] for axis in axes]
        grouped.append(halos.regrouped(f"halo{number}_{name}", x, axes, wanted) if axes else x)
    lengths = [
        tuple(tuple(len(share.kept[number]) for share in line) for line in grid)
        for number in range(len(metas))
    ]
    run = partial(_run_block, task, grid, policy)
    joint = da.map_blocks(run, *grouped, name=name, chunks=lengths[0], meta=metas[0])
    if len(metas) == 1:
        return (joint,)
    return tuple(
        joint.map_blocks(getitem, number, chunks=lengths[number], meta=meta)
        for number, meta in enumerate(metas)
    )


def _paces(pipeline: Pipeline, axis: int) -> list[int] | None:
    if any(axis in stage.task.op.axes for stage in pipeline.stages):
        return paces.along(pipeline, axis)
    # Each block makes what is broadcast for itself.
    lengths = [x.shape[axis] for x in pipeline.values]
    is_even = {y.shape[axis] for y in pipeline.outputs} == {max(lengths)}
    return [int(length == max(lengths)) for length in lengths] if is_even else None


def _shares(pipeline: Pipeline, axis: int, inputs: Arrays) -> list[_Share]:
    """The blocks begin at the first beats of the largest input's chunks."""
    pace, lengths = _paces(pipeline, axis), [x.shape[axis] for x in pipeline.values]
    assert pace
    leader = max(pipeline.inputs, key=lambda v: (lengths[v] * bool(pace[v]), inputs[v].size))
    line = inputs[leader].chunks[axis - pipeline.ndim] if lengths[leader] > 1 else (1,)
    end = max(-(-lengths[value] // pace[value]) for value in pipeline.results)
    starts = {-(-int(cell) // pace[leader]) for cell in accumulate(line[:-1], initial=0)}

    shares = []
    for first, stop in pairwise([*sorted(beat for beat in starts if beat < end), end]):
        wanted = {v: range(lengths[v])[first * pace[v] : stop * pace[v]] for v in pipeline.results}
        front, back = paces.spare_beats(pipeline, axis, pace, wanted)
        cells = [range(front * pace[v], lengths[v] - back * pace[v]) for v in pipeline.inputs]
        starts_of = (outputs.start - front * pace[v] for v, outputs in wanted.items())
        kept = [range(n, n + len(r)) for n, r in zip(starts_of, wanted.values(), strict=True)]
        shares.append(_Share(cells, kept))
    return shares


def _run_block(
    task: Task[Fused],
    grid: list[list[_Share]],
    policy: Policy,
    *given: Any,
    block_id: Sequence[int],
) -> Any:
    shares = [line[place] for line, place in zip(grid, block_id, strict=True)]
    inputs = []
    for number, (chunk, (shape, dtype)) in enumerate(zip(given, task.inputs, strict=True)):
        if np.ma.isMaskedArray(chunk):
            raise TypeError(
                "a Dask array has a masked chunk, though its meta is plain; "
                "declare the true meta where the array is made"
            )
        lengths = tuple(len(share.cells[number]) for share in shares[len(shares) - len(shape) :])
        blocks.check_chunk(chunk, dtype, range(len(shape)), lengths)
        inputs.append(Operand(lengths, dtype))
    local = Task(task.op, tuple(inputs), unfold(task.op.graph, inputs).outputs, ())
    results = numpy.KIND.run(local, numpy.KIND.accept(given), None, policy)
    kept = zip(*(share.kept for share in shares), strict=True)
    pairs = zip(results, kept, strict=True)
    return blocks.packed(tuple(pieces.crop(y, range(y.ndim), own) for y, own in pairs))
