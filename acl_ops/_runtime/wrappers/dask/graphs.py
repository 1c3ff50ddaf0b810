"""Dask arrays whose tasks are listed only once they are needed, which is slow for many chunks."""

from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any, TypeAlias

import dask.array as da
from dask.highlevelgraph import HighLevelGraph, Layer

from acl_ops._core.lazy import cached_property, importing
from acl_ops._core.task import Arrays

#: Takes the name of the new array and those of its inputs, and returns its tasks.
ListTasks: TypeAlias = Callable[[str, Sequence[str]], dict[Any, Any]]

#: Whether `array.query-planning` is on, so that arrays are expressions rather than graphs.
_PLANS_QUERIES = hasattr(da.Array, "expr")


def array(name: str, tasks: ListTasks, inputs: Arrays, chunks: Any, meta: Any) -> Any:
    if _PLANS_QUERIES:
        with importing:
            from acl_ops._runtime.wrappers.dask import expressions

        return expressions.array(name, tasks, inputs, chunks, meta)
    layer = _LateLayer(tasks, name, [x.name for x in inputs])
    return da.Array(HighLevelGraph.from_collections(name, layer, inputs), name, chunks, meta=meta)


class _LateLayer(Layer):
    def __init__(self, tasks: ListTasks, name: str, sources: Sequence[str]) -> None:
        super().__init__()
        self._list_tasks, self._names = tasks, (name, sources)

    @cached_property
    def _tasks(self) -> dict[Any, Any]:
        return self._list_tasks(*self._names)

    def is_materialized(self) -> bool:
        return "_tasks" in vars(self)

    def get_output_keys(self) -> Set[Any]:
        return self._tasks.keys()

    def __getitem__(self, key: Any) -> Any:
        return self._tasks[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)
