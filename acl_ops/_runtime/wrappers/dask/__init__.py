"""Dask arrays. A call builds a graph, and each chunk later takes its own kind's way."""

import math
from collections.abc import Hashable
from functools import partial
from operator import getitem
from typing import Any, NoReturn

import dask.array as da
import numpy as np
from dask import config
from dask.array.utils import meta_from_array
from dask.base import tokenize
from numpy.typing import NDArray

from acl_ops._core.operand import Operand
from acl_ops._core.ops.fused import Fused
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.kind import Policy, Run, TaskKind
from acl_ops._runtime.wrappers.dask import blocks, chunks, halos, pipelines, wide


class DaskKind(TaskKind):
    admits_numpy = True

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(x if isinstance(x, da.Array) else _lazy(np.asarray(x)) for x in inputs)

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        meta = like._meta
        return _lazy(blocks.kind_of((meta,)).constant(value, meta))

    def describe(self, x: Any) -> Operand:
        if any(map(math.isnan, x.shape)):
            raise ValueError(
                f"a Dask array has shape {x.shape}, with unknown chunk sizes; "
                "call its compute_chunk_sizes() first"
            )
        shape, dtype = super().describe(x)
        return Operand(tuple(map(int, shape)), dtype)

    def likeness(self, x: Any) -> Hashable:
        return None if any(map(math.isnan, x.shape)) else numpy.KIND.likeness(x._meta)

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        return _lazy(numpy.KIND.sample(like, ndim, dtype))

    def takes_fused(self, task: Task[Any], samples: Arrays) -> bool:
        return super().takes_fused(task, samples) and pipelines.can_cut(task)

    def check_out_type(self, out: Any) -> NoReturn:
        raise TypeError(
            "out cannot be used with Dask arrays, which are immutable; "
            "use the result, or write it with dask.array.store"
        )

    def is_masked(self, inputs: Arrays) -> bool:
        # Here too, since an array that computes to a masked one may have plain chunks.
        return any(np.ma.isMaskedArray(x._meta) for x in inputs)

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        metas = tuple(x._meta for x in arrays)
        return blocks.kind_of(metas).choose_backend(task, metas, forced)

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        backend = self.choose_backend(task, inputs, policy.backend)

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            if report:
                report.backend, report.kernel = backend, "dask graph"
            return _graph(task, inputs, policy._replace(threads=1))

        return run


def _graph(task: Task[Any], inputs: Arrays, policy: Policy) -> Arrays:
    like = max((x._meta for x in inputs), key=lambda m: getattr(m, "__array_priority__", 0))
    metas = [_meta(like, result) for result in task.outputs]
    if task.windows and task.is_empty:
        return tuple(
            _lazy(np.ma.zeros(shape, meta.dtype))
            if np.ma.isMaskedArray(meta)
            else da.zeros_like(meta, shape=shape, chunks=-1)
            for meta, (shape, _) in zip(metas, task.outputs, strict=True)
        )
    # Results that differ in their chunks must differ in their names.
    limit = config.get("array.chunk-size")
    token = tokenize(repr(task), policy.backend, limit, *(x.name for x in inputs))
    name = f"acl_ops_{type(task.op).__name__.lower()}-{token}"
    if isinstance(task.op, Fused):
        return pipelines.apply(name, task, inputs, policy, tuple(metas))
    apply = wide.apply if wide.suits(task, inputs[0]) else halos.apply
    # Each block of `joint` holds the block's result, or a tuple of several.
    joint = (apply if task.windows else _pointwise)(name, task, inputs, policy, metas[0])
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


def _pointwise(name: str, task: Task[Any], inputs: Arrays, policy: Policy, meta: Any) -> Any:
    def from_the_last(ndim: int) -> tuple[int, ...]:
        return tuple(reversed(range(ndim)))

    arguments = [item for x in chunks.aligned(inputs) for item in (x, from_the_last(x.ndim))]
    function = partial(blocks.run, task, (), policy, tuple(x._meta for x in inputs))
    # Given a whole `name`, the planner would not notice when it has replaced an input.
    return da.blockwise(function, from_the_last(meta.ndim), *arguments, token=name, meta=meta)


KIND = DaskKind()
