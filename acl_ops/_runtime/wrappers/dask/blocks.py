"""What runs on a worker for one block of any operator."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from acl_ops._core import dtypes, pieces
from acl_ops._core.pieces import Piece, Stretch
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime import selection
from acl_ops._runtime.kind import Policy, TaskKind
from acl_ops._runtime.wrappers import masked


def kind_of(chunks: Arrays) -> TaskKind:
    kind = selection.select(chunks)
    if not isinstance(kind, TaskKind):
        raise TypeError(
            f"a Dask array has chunks of type {type(chunks[0]).__name__}, with labels or units; "
            "put the Dask array inside those instead"
        )
    return kind


def piece_for(task: Task[Any], stretches: Sequence[Stretch], chunks: Arrays) -> Piece:
    lengths = tuple(len(stretch.cells) for stretch in stretches)
    for chunk, (_, dtype) in zip(chunks, task.inputs, strict=True):
        check_chunk(chunk, dtype, task.op.axes, lengths)
    return pieces.cut(task, stretches, [tuple(chunk.shape) for chunk in chunks])


def check_chunk(chunk: Any, dtype: str, axes: Sequence[int], lengths: tuple[int, ...]) -> None:
    """Dask takes dtypes and lengths on trust, and a kernel given others would misread memory."""
    if dtypes.name_of(chunk.dtype) != dtype:
        raise TypeError(
            f"a Dask array of dtype {dtype} has a chunk of dtype {chunk.dtype}; "
            "declare the true dtype where the array is made"
        )
    if tuple(chunk.shape[axis] for axis in axes) != lengths:
        raise ValueError(
            f"a Dask array has a chunk of shape {chunk.shape} where its `chunks` promise "
            f"lengths {lengths} on axes {tuple(axes)}; declare the true chunks where it is made"
        )


def run(
    task: Task[Any], stretches: Sequence[Stretch], policy: Policy, metas: Arrays, *chunks: Any
) -> Any:
    """The block's result, or a tuple of several."""
    chunks = tuple(map(like_its_array, chunks, metas))
    piece, kind = piece_for(task, stretches, chunks), kind_of(chunks)
    chunks = kind.accept(chunks)
    local = kind.adjust(piece.task, chunks)
    if kind is not masked.KIND:
        return packed(piece.share(kind.run(local, chunks, None, policy)))
    # Masked arithmetic would leave the indices under a mask as they are.
    data, masks = zip(*masked.new_results(local, chunks, policy), strict=True)
    masks = tuple(mask if mask is np.ma.nomask else piece.without_margin(mask) for mask in masks)
    source = next(chunk for chunk in chunks if np.ma.isMaskedArray(chunk))
    return packed(tuple(map(partial(masked.wrap, source=source), piece.share(data), masks)))


def like_its_array(chunk: Any, meta: Any) -> Any:
    """An array that computes to a masked one may have plain chunks too, or wider ones."""
    if not np.ma.isMaskedArray(meta):
        return chunk
    if not np.ma.isMaskedArray(chunk):
        chunk = masked.wrap(np.asarray(chunk), np.ma.nomask, meta)
    # NumPy widens `masked + 1` to 64 bits, while Dask declares the dtype of `plain + 1`.
    if chunk.dtype != meta.dtype and np.can_cast(meta.dtype, chunk.dtype):
        with np.errstate(over="ignore", invalid="ignore"):
            data = np.asarray(chunk).astype(meta.dtype)
        is_only_rounded = meta.dtype.kind == chunk.dtype.kind == "f"
        if is_only_rounded or not np.ma.filled(data != chunk, False).any():
            return masked.wrap(data, chunk.mask, chunk)
    return chunk


def packed(results: Arrays) -> Any:
    return results[0] if len(results) == 1 else results
