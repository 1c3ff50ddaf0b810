"""Proves that values are small whole numbers, whatever their dtype, so that narrow lanes serve."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acl_ops._backends.cpu.planning.stencils import Strength
from acl_ops._core import dtypes
from acl_ops._core.fusion import COMPARISONS
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.task import Task

#: From narrow to wide. Few instruction sets multiply or compare wider integers as fast as floats.
_LANES = ("uint8", "int8", "int16", "uint16", "int32", "uint32")
#: The weights on each side of Sobel's kernel add up to this.
_SOBEL_GAIN = 4


class Span(NamedTuple):
    """Of whole numbers, with both ends. A float with a Span is never -0.0."""

    low: int
    high: int

    def fits(self, dtype: str) -> bool:
        if dtype in dtypes.FLOATS:
            return dtypes.spacing(max(-self.low, self.high), dtype) <= 1
        low, high = dtypes.integer_range(dtype)
        return low <= self.low and self.high <= high

    @property
    def absolute(self) -> "Span":
        return Span(max(self.low, -self.high, 0), max(-self.low, self.high))


def of_dtype(dtype: str) -> Span | None:
    is_whole = dtype == "bool" or dtype in dtypes.INTEGERS
    return Span(*dtypes.integer_range(dtype)) if is_whole else None


def of_windows(task: Task[Sobel]) -> Span | None:
    """Of each result of a stage that is no formula."""
    dtype = task.outputs[0].dtype
    if (
        isinstance(task.op, Sobel)
        and dtype == "int16"
        and (cells := of_dtype(task.inputs[0].dtype))
    ):
        most = _SOBEL_GAIN * (cells.high - cells.low)
        return Span(0, 2 * most) if isinstance(task.op, Strength) else Span(-most, most)
    return of_dtype(dtype)


def of_function(function: str, dtype: str, operands: Sequence[Span]) -> Span | None:
    """Of its exact result, unless it may not be whole, or may be -0.0 in that dtype."""
    a, b = operands[0], operands[-1]
    has_one_zero = dtype not in dtypes.FLOATS
    if function in COMPARISONS:
        return Span(0, 1)
    if function == "multiply" and (has_one_zero or min(a.low, b.low) >= 0):
        products = [x * y for x in a for y in b]
        return Span(min(products), max(products))
    difference = Span(a.low - b.high, a.high - b.low)
    return {
        "abs": a.absolute,
        "abs_sum": Span(a.absolute.low + b.absolute.low, a.absolute.high + b.absolute.high),
        "add": Span(a.low + b.low, a.high + b.high),
        "distance": difference.absolute,
        "maximum": Span(*map(max, a, b)),
        "minimum": Span(*map(min, a, b)),
        "negative": Span(-a.high, -a.low) if has_one_zero else None,
        "subtract": difference,
        "where": Span(min(a.low, b.low), max(a.high, b.high)),
    }.get(function)


def narrow_lane(spans: Sequence[Span], in_use: Iterable[str]) -> str | None:
    """One that holds all of them. One in use comes first, as it saves a conversion."""
    lanes = [*sorted({*in_use} & {*_LANES}, key=_LANES.index), *_LANES]
    return next((lane for lane in lanes if all(span.fits(lane) for span in spans)), None)
