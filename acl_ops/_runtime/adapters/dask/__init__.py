"""Dask arrays. A call builds a graph, and each chunk later takes its own kind's adapter."""

import math
from functools import partial
from operator import getitem
from typing import Any, NoReturn

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize
from numpy.typing import NDArray

from acl_ops._core.report import Report
from acl_ops._core.tasks import Elementwise, Operand, Pool, Task
from acl_ops._runtime import adapters
from acl_ops._runtime.adapters import host
from acl_ops._runtime.adapters.base import Adapter, Arrays
from acl_ops._runtime.adapters.dask import blocks, halos, wide


class DaskAdapter(Adapter):
    def admits(self, other: Adapter) -> bool:
        return other is host.ADAPTER

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(x if isinstance(x, da.Array) else _lazy(np.asarray(x)) for x in inputs)

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        meta = like._meta
        return _lazy(adapters.select([meta]).constant(value, meta))

    def describe(self, x: Any) -> Operand:
        if any(map(math.isnan, x.shape)):
            raise ValueError(
                f"a Dask array has shape {x.shape}, with unknown chunk sizes; "
                "call its compute_chunk_sizes() first"
            )
        shape, dtype = super().describe(x)
        return Operand(tuple(map(int, shape)), dtype)

    def check_out_type(self, out: Any) -> NoReturn:
        raise TypeError(
            "out cannot be used with Dask arrays, which are immutable; "
            "use the result, or write it with dask.array.store"
        )

    def check_writable(self, outs: Arrays, inputs: Arrays) -> NoReturn:
        self.check_out_type(outs)

    def choose_backend(self, task: Task, inputs: Arrays, forced: str | None) -> str:
        metas = tuple(x._meta for x in inputs)
        return adapters.select(metas).choose_backend(task, metas, forced)

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
    ) -> Arrays:
        backend = self.choose_backend(task, inputs, forced)
        if report:
            report.backend, report.kernel = backend, "dask graph"
        like = max((x._meta for x in inputs), key=lambda m: getattr(m, "__array_priority__", 0))
        metas = [_meta(like, result) for result in task.outputs]
        token = tokenize(repr(task), forced, *(x.name for x in inputs))
        name = f"acl_ops_{type(task).__name__.lower()}-{token}"

        # Each block of `joint` holds the block's result, or the pair of them.
        if isinstance(task, Elementwise):
            joint = _elementwise(name, task, inputs, forced, metas[0])
        elif not task.outputs[0].size:
            return tuple(
                _lazy(np.ma.zeros(shape, meta.dtype))
                if np.ma.isMaskedArray(meta)
                else da.zeros_like(meta, shape=shape, chunks=-1)
                for meta, (shape, _) in zip(metas, task.outputs, strict=True)
            )
        elif isinstance(task, Pool) and wide.suits(task, inputs[0]):
            joint = wide.pool(name, task, inputs[0], forced, metas[0])
        else:
            joint = halos.apply(name, task, inputs[0], forced, metas[0])
        if len(metas) == 1:
            return (joint,)
        return tuple(joint.map_blocks(getitem, i, meta=meta) for i, meta in enumerate(metas))


def _lazy(x: Any) -> Any:
    return da.from_array(x, chunks="auto" if x.size and not x.dtype.hasobject else -1)


def _meta(like: Any, result: Operand) -> Any:
    """An empty array of the kind that the result's chunks will be."""
    if np.ma.isMaskedArray(like):
        # Dask would cast the fill value too, which need not fit.
        return np.ma.zeros((0,) * len(result.shape), result.dtype)
    return meta_from_array(like, len(result.shape), result.dtype)


def _elementwise(name: str, task: Task, inputs: Arrays, forced: str | None, meta: Any) -> Any:
    def from_the_last(ndim: int) -> tuple[int, ...]:
        return tuple(reversed(range(ndim)))

    arguments = [item for x in inputs for item in (x, from_the_last(x.ndim))]
    function = partial(_elementwise_block, task, forced)
    return da.blockwise(function, from_the_last(meta.ndim), *arguments, name=name, meta=meta)


def _elementwise_block(task: Task, forced: str | None, *chunks: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, chunks))
    return blocks.packed(blocks.run(blocks.resized(task, chunks, shape), chunks, forced))


ADAPTER = DaskAdapter()
