"""An operator with its options, which tells the layers above all that they need to know of it."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

from acl_ops._core.geometry import Border, Window
from acl_ops._core.operand import Operand, broadcast_shape, replaced
from acl_ops._core.statistics import Statistic


class Missing(Enum):
    """What becomes of a missing input cell, such as a masked one."""

    #: Every result whose window holds it is missing too.
    SPREADS = 1
    #: Windows leave it out, and a result is missing only if its window has no other cell.
    SKIPPED = 2


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Options:
    """Like a dataclass, which would take a quarter of our import's time to make.

    Two are equal if they print alike, unlike 0.0 and -0.0.
    """

    def __init__(self, **options: Any) -> None:
        vars(self).update(options)
        self._options = options
        self._spelling = f"{type(self).__name__}({options})"

    def but(self, **changes: Any) -> Self:
        return type(self)(**self._options | changes)

    def __getstate__(self) -> tuple[dict[str, Any]]:
        return (self._options,)

    def __setstate__(self, state: tuple[dict[str, Any]]) -> None:
        _Options.__init__(self, **state[0])

    def __repr__(self) -> str:
        return self._spelling

    def __hash__(self) -> int:
        return hash(self._spelling)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other._spelling == self._spelling


class Op(_Options):
    """It holds no shapes. Without `axes` it is pointwise, and its inputs broadcast. With them
    it has a window along each, and its inputs have one shape.

    A subclass gives `result_dtypes`, and `window` if it has axes.
    """

    #: Not negative, and in any order.
    axes: tuple[int, ...] = ()
    #: None where padding is never a value.
    border: Border | None = None
    #: The axes of new results from slowest to fastest, unless they follow those of the inputs.
    order: tuple[int, ...] | None = None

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

    def gradient(self) -> "Backprop | None":
        """None leaves it to the array's library, which differentiates the array-API steps."""
        return None

    def with_missing_cells(self) -> Self:
        """With the defaults for an input that may have missing cells."""
        return self

    def windows(self, inputs: Sequence[Operand]) -> tuple[Window, ...]:
        return tuple(self.window(i, inputs[0].shape[axis]) for i, axis in enumerate(self.axes))

    def outputs(self, inputs: Sequence[Operand], windows: Sequence[Window]) -> tuple[Operand, ...]:
        shape = broadcast_shape(self.names, [x.shape for x in inputs])
        shape = replaced(shape, self.axes, [window.outputs for window in windows])
        return tuple(Operand(shape, y) for y in self.result_dtypes(*(x.dtype for x in inputs)))


class Backprop(NamedTuple):
    """The two halves of a differentiated call on floats."""

    #: Its results begin with those of the call. Any others are only for `backward`.
    forward: Op
    #: Takes an array for each of those results: the gradient of a float, an integer itself. Its
    #: own results are the inputs' gradients, before any sum over axes that were broadcast.
    backward: Op
    #: Whether `backward` then takes the inputs too.
    reads_inputs: bool = False


class Summary(Op):
    """An Op that takes a Statistic of the cells in each window of one input."""

    statistic: Statistic
    omit_nan: bool = False
    #: Whether padding counts in a divisor.
    count_padding: bool = False
    #: Whether a second result has the index of the cell that the statistic chose.
    indices: bool = False
    #: "uint8" tells only the cells of one window apart: see `geometry.index_weights`.
    index_dtype: str = "int64"

    missing: ClassVar[Missing] = Missing.SKIPPED

    @property
    def index_results(self) -> tuple[int, ...]:
        return (1,) * self.indices

    @property
    def can_be_cut(self) -> bool:
        return self.index_dtype != "uint8"
