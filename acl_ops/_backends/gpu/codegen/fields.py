"""The graph that a fused chain's kernels are written from.

A *field* is an array that is defined by an expression, and a *node* is its index in `Fields`. A
*formula* is a field whose cells depend on the same cells of its sources. A *slide* is one whose
cells each depend on a sliding window along one axis.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.operand import Operand, Shape, replaced
from acl_ops._core.task import Task


class Slide(NamedTuple):
    """Windows along one axis of a field's first source. Its second fills what lies outside."""

    axis: int
    window: Window
    #: The taps of the window that are read.
    taps: tuple[int, ...]
    #: The mode of a border that copies cells, in place of the fill. It is shorter than the axis.
    copies: str | None
    #: Whether the field's text joins any two parts of a window, rather than take all its taps.
    folds: bool


class Field(NamedTuple):
    """An array that need never be stored. Its sources come before it, and broadcast."""

    shape: Shape
    dtype: str
    #: A C expression of its sources' cells, `{0}` and so on. None if the field is read from memory.
    text: str | None = None
    sources: tuple[int, ...] = ()
    #: Roughly how many instructions the text takes.
    cost: int = 0
    slide: Slide | None = None
    #: If the field is one of the task's numbers, which one. `{0}` is then its bits.
    number: int | None = None

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * dtypes.ITEMSIZE[self.dtype]


class ExternalStage(NamedTuple):
    """A stage of the chain that is left to its operator's own kernels."""

    task: Task[Any]
    sources: tuple[int, ...]
    targets: tuple[int, ...]


class Fields(list[Field]):
    """A chain's fields, each after its sources. The methods add a field and return its node.

    Equal fields get one node, and so are computed once.
    """

    def __init__(self, order: Sequence[int]) -> None:
        #: The axes from slowest to fastest.
        self.order = order
        self.external_stages: list[ExternalStage] = []
        self._nodes: dict[Field, int] = {}

    def new(self, field: Field) -> int:
        self.append(field)
        return len(self) - 1

    def stored(self, operand: Operand) -> int:
        """Add a field that is read from memory."""
        return self.new(Field(*operand))

    def add_external(self, task: Task[Any], sources: Sequence[int]) -> list[int]:
        """Add an external stage, and return the nodes of its results."""
        targets = [*map(self.stored, task.outputs)]
        self.external_stages.append(ExternalStage(task, tuple(sources), tuple(targets)))
        return targets

    def formula(self, dtype: str, text: str, *sources: int, cost: int = 1) -> int:
        shapes = [self[source].shape for source in sources]
        shape = tuple(map(max, zip(self._scalar_shape, *shapes, strict=True)))
        return self._interned(Field(shape, dtype, text, sources, cost))

    def constant(self, value: float, dtype: str) -> int:
        return self.formula(dtype, f"DECODE({TAGS[dtype]}, {dtypes.bits_of(value, dtype):#x})")

    def number(self, number: int, dtype: str) -> int:
        return self.new(
            Field(self._scalar_shape, dtype, f"DECODE({TAGS[dtype]}, {{0}})", number=number)
        )

    def add_slide(self, text: str, source: int, fill: int, slide: Slide, cost: int = 1) -> int:
        shape = replaced(self[source].shape, [slide.axis], [slide.window.outputs])
        return self._interned(Field(shape, self[source].dtype, text, (source, fill), cost, slide))

    def rounded(self, dtype: str, text: str, *sources: int, cost: int = 1) -> int:
        """Add a formula, and wrap or round its value to its dtype."""
        if dtypes.ITEMSIZE[dtype] < 4:
            text, cost = f"ROUNDED({TAGS[dtype]}, {text})", cost + 1
        return self.formula(dtype, text, *sources, cost=cost)

    def cast(self, source: int, dtype: str) -> int:
        """Convert a field to `dtype`, as C would."""
        own = self[source].dtype
        if own == dtype:
            return source
        if dtype == "bool":
            return self.formula(dtype, "{0} != 0", source)
        if own in dtypes.FLOATS and dtype not in dtypes.FLOATS:
            # A GPU would saturate at the dtype's ends, where CPUs wrap.
            whole = "Long" if dtype in ("uint32", "int64") else "int"
            return self.rounded(dtype, f"({whole}){{0}}", source, cost=4)
        if dtype in dtypes.INTEGERS and _holds(dtype, *dtypes.integer_range(own)):
            return self.widened(source, dtype)
        return self.rounded(dtype, "{0}", source, cost=2)

    def widened(self, source: int, dtype: str) -> int:
        """Convert a field to a dtype that holds all its values."""
        return source if self[source].dtype == dtype else self.formula(dtype, "{0}", source, cost=0)

    @property
    def _scalar_shape(self) -> Shape:
        return (1,) * len(self.order)

    def _interned(self, field: Field) -> int:
        if field not in self._nodes:
            self._nodes[field] = self.new(field)
        return self._nodes[field]


def narrowest(least: int, greatest: int) -> str:
    """The narrowest integer dtype for a range of values; uint64, which wraps, if none holds it."""
    by_size = ("uint8", "int8", "uint16", "int16", "int32", "uint32", "int64")
    return next((dtype for dtype in by_size if _holds(dtype, least, greatest)), "uint64")


def _holds(dtype: str, least: int, greatest: int) -> bool:
    low, high = dtypes.integer_range(dtype)
    return low <= least and greatest <= high
