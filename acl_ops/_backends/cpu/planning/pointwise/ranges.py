"""Proves that values are small whole numbers, whatever their dtype, so that narrow lanes serve."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from acl_ops._backends.cpu.planning.stencils import Strength
from acl_ops._core import dtypes
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pointwise import COMPARISONS
from acl_ops._core.task import Task

#: The integer lanes from narrow to wide. Few instruction sets multiply or compare wider integers as
#: fast as floats.
_LANES = ("uint8", "int8", "int16", "uint16", "int32", "uint32")
#: The weights on each side of Sobel's kernel add up to this.
_SOBEL_GAIN = 4


class ValueRange(NamedTuple):
    """A range of whole numbers, with both ends. A float that has one is never -0.0."""

    low: int
    high: int

    def fits(self, dtype: str) -> bool:
        if dtype in dtypes.FLOATS:
            return dtypes.spacing(max(-self.low, self.high), dtype) <= 1
        low, high = dtypes.integer_range(dtype)
        return low <= self.low and self.high <= high

    @property
    def absolute(self) -> "ValueRange":
        return ValueRange(max(self.low, -self.high, 0), max(-self.low, self.high))


def of_dtype(dtype: str) -> ValueRange | None:
    is_whole = dtype == "bool" or dtype in dtypes.INTEGERS
    return ValueRange(*dtypes.integer_range(dtype)) if is_whole else None


def of_windows(task: Task[Any]) -> ValueRange | None:
    """The range of each result of a window operator, if those are whole numbers."""
    dtype = task.outputs[0].dtype
    if (
        isinstance(task.op, Correlate)
        and task.op.is_sobel
        and dtype == "int16"
        and (cells := of_dtype(task.inputs[0].dtype))
    ):
        most = _SOBEL_GAIN * (cells.high - cells.low)
        return ValueRange(0, 2 * most) if isinstance(task.op, Strength) else ValueRange(-most, most)
    return of_dtype(dtype)


def of_function(function: str, dtype: str, operands: Sequence[ValueRange]) -> ValueRange | None:
    """The range of a function's exact result. None if that may not be whole, or may be -0.0."""
    a, b = operands[0], operands[-1]
    has_one_zero = dtype not in dtypes.FLOATS
    if function in COMPARISONS:
        return ValueRange(0, 1)
    if function == "multiply" and (has_one_zero or min(a.low, b.low) >= 0):
        products = [x * y for x in a for y in b]
        return ValueRange(min(products), max(products))
    difference = ValueRange(a.low - b.high, a.high - b.low)
    return {
        "abs": a.absolute,
        "abs_sum": ValueRange(a.absolute.low + b.absolute.low, a.absolute.high + b.absolute.high),
        "add": ValueRange(a.low + b.low, a.high + b.high),
        "distance": difference.absolute,
        "maximum": ValueRange(*map(max, a, b)),
        "minimum": ValueRange(*map(min, a, b)),
        "negative": ValueRange(-a.high, -a.low) if has_one_zero else None,
        "subtract": difference,
        "where": ValueRange(min(a.low, b.low), max(a.high, b.high)),
    }.get(function)


def narrow_lane(spans: Sequence[ValueRange], in_use: Iterable[str]) -> str | None:
    """An integer lane that holds all these ranges. One in use comes first, to save a conversion."""
    lanes = [*sorted({*in_use} & {*_LANES}, key=_LANES.index), *_LANES]
    return next((lane for lane in lanes if all(span.fits(lane) for span in spans)), None)
