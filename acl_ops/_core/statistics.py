"""What can be taken of a window's cells, and how results for separate sets of cells merge."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes

_Array: TypeAlias = NDArray[Any]
#: A Partial's value and detail.
_Findings: TypeAlias = tuple[_Array, _Array | None]


class Partial(NamedTuple):
    """What is known of each window so far. All arrays have the result's shape."""

    #: How many are valid.
    cells: _Array
    #: The extreme, the sum, the sum of squares, or the variance.
    value: _Array
    #: The extreme's index or the variance's mean. None where no result needs it.
    detail: _Array | None
    #: Whether the window has a cell that is not masked, even a NaN that is omitted.
    present: _Array


class Sample(Protocol):
    """Some cells of a task's windows."""

    #: The dtypes of the task's input and results.
    source: str
    results: list[str]
    #: The float that the back end can add in.
    widest_float: str
    #: How many cells of each window are valid.
    counts: _Array

    def reduce(self, statistic: "Statistic", *results: str) -> tuple[_Array, ...]:
        """Take a statistic of the valid cells. It is 0 in a window that has none."""


class Statistic(ABC):
    #: Whether the tuned kernels have it. Those statistics can also count padding.
    is_basic = False
    #: Whether its result is like a cell, in the same units, so that `nodata` can stand for it.
    is_like_a_cell = True

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name.upper()

    def __reduce__(self) -> str:
        return repr(self)  # The name of its one instance, in this module.

    @abstractmethod
    def result_dtypes(self, source: str) -> list[str]:
        """Those that a caller may ask for, the default first."""

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        """If it has one, any integer dtype that holds it may be asked for too."""
        return None


class Mergeable(Statistic):
    """It can be put together from what parts of a window say."""

    @abstractmethod
    def measure(self, sample: Sample) -> _Findings: ...

    @abstractmethod
    def merge(self, a: Partial, b: Partial) -> _Findings:
        """Join what two separate sets of cells say of the same windows."""

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        """The values, with `padding` more cells in each divisor. A missing one can be any."""
        return partial.value.astype(dtype)


class Separable(Mergeable):
    """It can be taken along one axis after another."""

    is_basic = True

    @abstractmethod
    def identity(self, dtype: str) -> float:
        """The value of a cell that changes nothing."""


class Extreme(Separable):
    """The first of equal cells wins, and NaN beats a number unless it is omitted."""

    def __init__(self, name: str, *, greatest: bool) -> None:
        super().__init__(name)
        self.greatest = greatest

    def result_dtypes(self, source: str) -> list[str]:
        return [source]

    def identity(self, dtype: str) -> float:
        return dtypes.extremes(dtype)[not self.greatest]

    def measure(self, sample: Sample) -> _Findings:
        values, *indices = sample.reduce(self, *sample.results)
        return values, indices[0] if indices else None

    def merge(self, a: Partial, b: Partial) -> _Findings:
        def beats(one: Partial, other: Partial) -> Any:
            x, y = one.value, other.value
            by_value = ((x != x) & (y == y)) | (x > y if self.greatest else x < y)
            by_cells = (one.cells > 0) & ((other.cells == 0) | by_value)
            return by_cells | (one.present & ~other.present)

        later = beats(b, a)
        indices = None
        if a.detail is not None and b.detail is not None:
            later |= ~beats(a, b) & (b.detail < a.detail)
            indices = np.where(later, b.detail, a.detail)
        return np.where(later, b.value, a.value), indices

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        return partial.value


class Total(Separable):
    """A sum, or with `divides` a mean, which rounds half to even if it is an integer. With
    `squares` it is that of the squares, and its root is the result."""

    def __init__(self, name: str, *, divides: bool, squares: bool = False) -> None:
        super().__init__(name)
        self.divides, self.squares = divides, squares
        self.is_like_a_cell = divides and not squares

    def result_dtypes(self, source: str) -> list[str]:
        if not self.divides and source not in dtypes.FLOATS:
            return [_widest_integer(source), "float32", "float64"]
        rounds = not self.squares and source in dtypes.INTEGERS and dtypes.ITEMSIZE[source] <= 4
        return [dtypes.float_for(source), "float32", "float64", *[source] * rounds]

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        if self.divides or source in dtypes.FLOATS:
            return None
        least, greatest = dtypes.integer_range(source)
        return cells * least, cells * greatest

    def identity(self, dtype: str) -> float:
        return 0

    def measure(self, sample: Sample) -> _Findings:
        source, widest = sample.source, sample.widest_float
        if self.squares:
            return np.square(sample.reduce(self, widest)[0]) * sample.counts, None
        if source in dtypes.FLOATS:
            return sample.reduce(SUM, widest)[0], None
        (total,) = sample.reduce(SUM, _widest_integer(source))
        if dtypes.ITEMSIZE[source] <= 4 or sample.results[0] in dtypes.INTEGERS:
            return total, None
        # A float sum tells how often that wrapped. Windows that need merging are few enough
        # for Python's integers.
        wraps = np.rint((sample.reduce(SUM, widest)[0] - total) / 2.0**64).astype(np.int64)
        return total.astype(object) + wraps.astype(object) * 2**64, None

    def merge(self, a: Partial, b: Partial) -> _Findings:
        return a.value + b.value, None

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        value, divisor = partial.value, np.maximum(partial.cells + padding, 1)
        result = np.empty_like(value, dtype)
        value = value.astype(np.float64) if value.dtype == object else value
        if self.divides and dtype in dtypes.INTEGERS:
            divisor = divisor.astype(value.dtype)
            value, remainder = np.divmod(value, divisor)
            value = value + (remainder + (value & 1) > divisor - remainder)
        elif self.divides:
            value = value / divisor
        result[...] = np.sqrt(value) if self.squares else value
        return result


class Count(Mergeable):
    is_like_a_cell = False

    def result_dtypes(self, source: str) -> list[str]:
        return ["int64"]

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        return 0, cells

    def measure(self, sample: Sample) -> _Findings:
        return sample.counts, None

    def merge(self, a: Partial, b: Partial) -> _Findings:
        return a.value + b.value, None


class Spread(Mergeable):
    """The variance about the window's own mean, or its root. An infinity makes it NaN."""

    is_like_a_cell = False

    def __init__(self, name: str, *, rooted: bool) -> None:
        super().__init__(name)
        self.rooted = rooted

    def result_dtypes(self, source: str) -> list[str]:
        return [dtypes.float_for(source), "float32", "float64"]

    def measure(self, sample: Sample) -> _Findings:
        (variance,), (mean,) = (sample.reduce(each, sample.widest_float) for each in (VAR, AVG))
        # Equal cells need equal means in every part, which rounded sums would not give.
        if (are_equal := (variance == 0) & (sample.counts > 1)).any():
            mean = np.where(
                are_equal, sample.reduce(MAX, sample.source)[0].astype(mean.dtype), mean
            )
        return variance, mean

    def merge(self, a: Partial, b: Partial) -> _Findings:
        """By Chan's formula, all of whose terms are positive."""
        assert a.detail is not None and b.detail is not None
        count, gap = np.maximum(a.cells + b.cells, 1), b.detail - a.detail
        of_a, of_b = a.cells / count, b.cells / count
        return of_a * a.value + of_b * b.value + (of_a * gap) * (of_b * gap), a.detail + of_b * gap

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        return (np.sqrt(partial.value) if self.rooted else partial.value).astype(dtype)


class Ranked(Statistic):
    """It needs all of a window's cells at once. NaN among them makes it NaN."""


class Median(Ranked):
    """The mean of the two middle cells, which as an integer or bool rounds half to even."""

    def result_dtypes(self, source: str) -> list[str]:
        return [source, "float32", "float64"]


class Majority(Ranked):
    """The least of the most frequent values."""

    def result_dtypes(self, source: str) -> list[str]:
        return [source]


def _widest_integer(source: str) -> str:
    return "uint64" if source in dtypes.UNSIGNED else "int64"


MAX = Extreme("max", greatest=True)
MIN = Extreme("min", greatest=False)
SUM = Total("sum", divides=False)
AVG = Total("avg", divides=True)
RMS = Total("rms", divides=True, squares=True)
COUNT = Count("count")
VAR = Spread("var", rooted=False)
STD = Spread("std", rooted=True)
MEDIAN = Median("median")
MAJORITY = Majority("majority")
BY_NAME = {each.name: each for each in (MAX, MIN, SUM, AVG, RMS, COUNT, VAR, STD, MEDIAN, MAJORITY)}
