"""Our tasks as an expression, for Dask under `array.query-planning`."""

from typing import Any

import dask.array as da
from dask.array._array_expr._expr import ArrayExpr
from dask.base import tokenize

from acl_ops._core.lazy import cached_property
from acl_ops._core.task import Arrays


class _Listed(ArrayExpr):
    """A Dask array expression with its tasks listed by us.

    Its inputs follow its parameters. Dask's planner may put others in their place.
    """

    _parameters = ["label", "tasks", "chunks", "meta"]  # noqa: RUF012

    @property
    def _sources(self) -> list[str]:
        return [x._name for x in self.operands[len(self._parameters) :]]

    @cached_property
    def _name(self) -> str:
        label = self.operand("label")
        return f"{label.partition('-')[0]}-{tokenize(label, self._sources)}"

    @cached_property
    def _meta(self) -> Any:
        return self.operand("meta")

    def _layer(self) -> Any:
        return self.operand("tasks")(self._name, self._sources)


def array(name: str, tasks: Any, inputs: Arrays, chunks: Any, meta: Any) -> Any:
    collection: Any = da.Array
    return collection(_Listed(name, tasks, chunks, meta, *(x.expr for x in inputs)))
