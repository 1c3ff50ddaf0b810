"""An operator with its options, which tells the layers above all that they need to know of it."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window
from acl_ops._core.operand import Operand, broadcast_shape, replaced
from acl_ops._core.statistics import COUNT, SUM, Statistic


class Missing(Enum):
    """What becomes of a missing input cell, such as a masked one."""

    #: Every result whose window holds it is missing too.
    SPREADS = 1
    #: Windows leave it out, and a result is missing only if its window has too few other cells.
    SKIPPED = 2


class Holes(NamedTuple):
    """What a caller said of missing cells, besides masking them or omitting NaN."""

    #: Cells that equal it are missing. The input's dtype holds it, and it is not NaN.
    nodata: float | None = None
    #: A result is missing if its window has fewer valid cells. None only if nothing was said.
    min_count: int | None = None
    #: Whether it is also missing if the input's cell of the same index is.
    keep: bool = False
    #: What it then holds. An integer holds 0 rather than NaN, under its mask.
    filler: float = math.nan


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """Immutable keyword options. Dataclasses would take a quarter of our import's time to make.

    Two are equal if they print alike, unlike 0.0 and -0.0.
    """

    def __init__(self, **options: Any) -> None:
        vars(self).update(options)
        self._options = options
        self._spelling = f"{type(self).__name__}({options})"

    @property
    def options(self) -> Mapping[str, Any]:
        """Those that were given."""
        return self._options

    def but(self, **changes: Any) -> Self:
        return type(self)(**self._options | changes)

    def __getstate__(self) -> tuple[dict[str, Any]]:
        return (self._options,)

    def __setstate__(self, state: tuple[dict[str, Any]]) -> None:
        Options.__init__(self, **state[0])

    def __repr__(self) -> str:
        return self._spelling

    def __hash__(self) -> int:
        return hash(self._spelling)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other._spelling == self._spelling


class Op(Options):
    """An operator with its options, and no shapes.

    Without `axes` it is pointwise, and its inputs broadcast. With them it has a window along each,
    and its inputs have one shape. A subclass gives `result_dtypes`, and `window` if it has axes.
    """

    #: The axes that have windows: not negative, and in any order.
    axes: tuple[int, ...] = ()
    #: The values of the padding, or None where padding is never a value.
    border: Border | None = None
    #: The axes of new results from slowest to fastest, unless they follow those of the inputs.
    order: tuple[int, ...] | None = None
    #: Whether NaN is missing. Only ever for floats.
    omit_nan: bool = False
    holes: Holes = Holes()

    #: The inputs, as errors name them.
    names: ClassVar[tuple[str, ...]] = ("x",)
    missing: ClassVar[Missing] = Missing.SPREADS

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        raise NotImplementedError

    def window(self, number: int, length: int) -> Window:
        """The windows along `axes[number]`. `length` may be symbolic: compare it with nothing."""
        raise NotImplementedError

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        """Refuse the windows and results that unsuitable inputs lead to."""

    @property
    def index_results(self) -> tuple[int, ...]:
        """Which results are row-major indices over `axes`."""
        return ()

    @property
    def can_be_cut(self) -> bool:
        """Whether `pieces.cut` gives tasks whose results join up to the whole's."""
        return True

    @property
    def wraps(self) -> bool:
        return self.border is not None and self.border.has("wrap")

    def border_along(self, number: int) -> Border | None:
        """The border along `axes[number]`, which is never mixed."""
        return self.border and self.border.along(number)

    def fills_padding(self, number: int) -> bool:
        """Whether the padding along `axes[number]` has values."""
        return self.border is not None and self.border.along(number).mode != "absent"

    @property
    def has_missing_cells(self) -> bool:
        return self.omit_nan or self.holes.nodata is not None

    @property
    def can_fuse(self) -> bool:
        """Whether a band of its results can be made from a band of its inputs alone."""
        return not self.index_results

    def with_first_axis(self) -> Self:
        """This Op for arrays with a new first axis of length 1, which has a window too."""
        order = self.order and (0, *(axis + 1 for axis in self.order))
        return self.but(axes=(0, *(axis + 1 for axis in self.axes)), order=order)

    def with_missing_cells(self) -> Self:
        """This Op for an input of a kind that can be masked."""
        return self

    def windows(self, inputs: Sequence[Operand]) -> tuple[Window, ...]:
        return tuple(self.window(i, inputs[0].shape[axis]) for i, axis in enumerate(self.axes))

    def outputs(self, inputs: Sequence[Operand], windows: Sequence[Window]) -> tuple[Operand, ...]:
        shape = broadcast_shape(self.names, [x.shape for x in inputs])
        shape = replaced(shape, self.axes, [window.outputs for window in windows])
        return tuple(Operand(shape, y) for y in self.result_dtypes(*(x.dtype for x in inputs)))


class Summary(Op):
    """An Op that takes a Statistic of the valid cells in each window of one input.

    A cell is missing if it is masked, is `holes.nodata`, or is NaN under `omit_nan`. A border's
    copy of such a cell is missing too, and so is a constant that would be.
    """

    statistic: Statistic
    #: For a back end: a second input is the mask, and a last result says which are missing.
    masked: bool = False
    #: Whether padding counts in a divisor. Never a border's cells, which count like any other.
    count_padding: bool = False
    #: Whether a second result has the index of the cell that the statistic chose.
    indices: bool = False
    #: "uint8" tells only the cells of one window apart: see `geometry.index_weights`.
    index_dtype: str = "int64"

    missing: ClassVar[Missing] = Missing.SKIPPED

    @property
    def has_missing_cells(self) -> bool:
        return self.masked or super().has_missing_cells

    @property
    def least_count(self) -> int:
        """A result with fewer valid cells is missing. It is 0 where none can be."""
        if self.statistic is COUNT:
            return 0
        if (least := self.holes.min_count) is not None:
            return least if self.has_missing_cells or least > 1 or self.may_find_nothing else 0
        return int(self.has_missing_cells and not (self.statistic is SUM and self.omit_nan))

    def is_missing(self, value: float) -> bool:
        return value == self.holes.nodata or (self.omit_nan and math.isnan(value))

    def filler(self, dtype: str) -> float:
        """What a missing result of this dtype holds."""
        filler = self.holes.filler
        return 0 if math.isnan(filler) and dtype not in dtypes.FLOATS else filler

    def can_mark(self, dtype: str) -> bool:
        """Whether a result of this dtype can show that it is missing."""
        return self.masked or dtype in dtypes.FLOATS or self.holes.nodata is not None

    def neighbours_of_filler(self, dtype: str) -> tuple[float, float] | None:
        """What a valid result of this dtype becomes if it rounds to `nodata`, unless none can.

        That is the first if it was less before rounding, and else the second.
        """
        filler = self.holes.filler
        if not (self.statistic.interpolates and math.isfinite(filler)) or dtype == "bool":
            return None
        # An exact mean lies among its cells, so only padding can pull it to an end of their range.
        is_at_end = dtype in dtypes.INTEGERS and filler in dtypes.integer_range(dtype)
        if is_at_end and not self.count_padding:
            return None
        return dtypes.neighbours(filler, dtype)

    @property
    def has_only_nan_missing(self) -> bool:
        """Whether nothing was said of missing cells, except perhaps that NaN is omitted."""
        return not self.masked and self.holes.min_count is None

    @property
    def may_find_nothing(self) -> bool:
        """Whether a window can hold no cell at all, as under a footprint without its centre."""
        return False

    @property
    def index_results(self) -> tuple[int, ...]:
        return (1,) if self.indices else ()

    @property
    def can_be_cut(self) -> bool:
        return self.index_dtype != "uint8"

    def with_missing_cells(self) -> Self:
        return self if self.masked else self.but(masked=True)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        if self.holes.keep and any(window.outputs != window.length for window in windows):
            raise ValueError(
                "keep_missing=True needs a result of x's shape, but the windows take lengths "
                f"{[w.length for w in windows]} to {[w.outputs for w in windows]}; "
                "use stride=1, with padding='same' in pooling or else a border other than 'valid'"
            )
        if self.least_count > 1 and not self.can_mark(outputs[0].dtype):
            raise ValueError(
                f"min_count={self.least_count} can leave a result missing, which "
                f"{outputs[0].dtype} cannot show; give nodata, pass a masked array, or use floats"
            )
