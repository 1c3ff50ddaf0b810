"""What a function has done with its stand-ins."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, Shape
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays
from acl_ops._runtime import cache
from acl_ops._runtime.fusion.refusals import Unfusable
from acl_ops._runtime.kind import TaskKind
from acl_ops._runtime.selection import kind_of


class Form:
    """An array without its values. Equal forms are one object, which makes them quick keys."""

    __slots__ = "kind", "operand", "sample"

    def __init__(self, kind: TaskKind, sample: Any, shape: Shape) -> None:
        self.kind = kind
        #: A real array with as many dimensions, on which its library shows what it would do.
        self.sample = sample
        self.operand = Operand(shape, kind.describe(sample).dtype)


def form_of(x: Any, shape: Shape) -> Form:
    """The Form of an array like `x` that has `shape`."""
    kind: Any = kind_of(type(x))
    if (likeness := kind.likeness(x)) is None:
        raise Unfusable
    slot = cache.slot(kind, likeness, shape)
    if (form := slot.value) is None:
        shape = tuple(map(int, shape))
        form = slot.value = Form(kind.suited_to(x), kind.sample(x, len(shape)), shape)
    return form  # type: ignore[no-any-return]


class Action:
    """One operation on certain forms. These too are cached, and compared by identity."""

    __slots__ = "op", "results", "run", "sources"

    def __init__(
        self,
        op: Op | None,
        sources: tuple[Form | None, ...],
        results: tuple[Form, ...],
        run: Callable[[Arrays, Report | None], Arrays],
    ) -> None:
        #: None if it cannot share a pass.
        self.op = op
        #: None for each number.
        self.sources = sources
        self.results = results
        #: Does it alone, on real arrays.
        self.run = run


class Record(NamedTuple):
    action: Action
    #: Places in `Trace.values`. The results' follow each other.
    sources: tuple[int, ...]
    first_result: int

    @property
    def targets(self) -> range:
        return range(self.first_result, self.first_result + len(self.action.results))


class Trace:
    __slots__ = "captured", "is_labelled", "is_open", "records", "settings", "values"

    def __init__(self) -> None:
        #: The inputs and the numbers, and None for each array that has yet to be computed.
        self.values: list[Any] = []
        #: The fields of Records, as plain tuples, which take a third of the time to make.
        self.records: list[tuple[Action, tuple[int, ...], int]] = []
        #: The stand-ins for inputs, by the identity of each, and for views by what they view.
        self.captured: dict[Hashable, Any] = {}
        #: Whether xarray holds some stand-ins.
        self.is_labelled = False
        self.is_open = True
        #: Each input's `settings_reader`, with what it gave when the input was first seen.
        self.settings: list[tuple[Callable[[], Hashable], Hashable]] = []

    def check_settings(self) -> None:
        """All steps run at the end, under one set of settings, so those must never change."""
        for read, first in self.settings:
            if read() != first:
                raise Unfusable

    def close(self) -> None:
        """A stand-in that is kept must keep no array alive."""
        self.values, self.records, self.captured, self.is_open = [], [], {}, False
