"""What can be taken of a window's cells, and how results for separate sets of cells merge."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes

_Array: TypeAlias = NDArray[Any]


class Partial(NamedTuple):
    """What is known of each window so far. All three arrays have the result's shape."""

    #: The extreme, the sum, or the sum of squares.
    value: _Array
    #: The extreme's index, or how many cells the sum has. None where no result needs it.
    detail: _Array | None
    #: Whether the window has a cell that is not masked, even a NaN that is omitted.
    present: _Array


class Sample(Protocol):
    """Some cells of a task's windows, and the means to reduce arrays like theirs."""

    x: _Array
    mask: _Array | None
    omit_nan: bool
    #: The dtypes of the task's results.
    results: list[str]
    #: The float that the back end can add in.
    widest_float: str
    #: Whether the Partial will be merged with others.
    to_merge: bool

    def filled(self, value: float) -> _Array:
        """`x` with this value in its masked cells."""

    def reduce(self, cells: _Array, statistic: "Statistic", *results: str) -> tuple[_Array, ...]:
        """Take a statistic of the same windows of other cells."""

    def present(self, *indices: str) -> tuple[_Array, ...]:
        """`Partial.present`, and if given a dtype, the index of the first such cell."""

    def counts(self) -> _Array:
        """How many cells of each window are neither masked nor omitted."""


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
    """It can be taken of parts of a window, such as along one axis after another."""

    is_basic = True

    @abstractmethod
    def identity(self, dtype: str) -> float:
        """The value of a cell that changes nothing."""

    @abstractmethod
    def measure(self, sample: Sample) -> Partial: ...

    @abstractmethod
    def merge(self, a: Partial, b: Partial, omit_nan: bool) -> Partial:
        """Join what two separate sets of cells say of the same windows."""

    @abstractmethod
    def finish(self, partial: Partial, dtype: str, padding: Any) -> tuple[_Array, ...]:
        """The results, with `padding` more cells in each divisor."""


class Extreme(Mergeable):
    """The first of equal cells wins, and NaN beats a number unless it is omitted."""

    def __init__(self, name: str, *, greatest: bool) -> None:
        super().__init__(name)
        self.greatest = greatest

    def result_dtypes(self, source: str) -> list[str]:
        return [source]

    def identity(self, dtype: str) -> float:
        return dtypes.extremes(dtype)[not self.greatest]

    def measure(self, sample: Sample) -> Partial:
        filler = np.nan if sample.omit_nan else self.identity(sample.results[0])
        values, *indices = sample.reduce(sample.filled(filler), self, *sample.results)
        if sample.mask is None or not indices:
            return Partial(values, indices[0] if indices else None, sample.present()[0])
        present, first_present = sample.present(sample.results[1])
        # Where the filler won, it tied with every unmasked cell.
        tied = np.isnan(values) if sample.omit_nan else values == np.array(filler, values.dtype)
        np.copyto(indices[0], first_present, where=tied)
        return Partial(values, indices[0], present)

    def merge(self, a: Partial, b: Partial, omit_nan: bool) -> Partial:
        def beats(one: Partial, other: Partial) -> Any:
            x, y = one.value, other.value
            by_nan = (y != y) & (x == x) if omit_nan else (x != x) & (y == y)
            return one.present & (~other.present | by_nan | (x > y if self.greatest else x < y))

        later = beats(b, a)
        indices = None
        if a.detail is not None and b.detail is not None:
            later |= ~beats(a, b) & (b.detail < a.detail)
            indices = np.where(later, b.detail, a.detail)
        return Partial(np.where(later, b.value, a.value), indices, a.present | b.present)

    def finish(self, partial: Partial, dtype: str, padding: Any) -> tuple[_Array, ...]:
        return (partial.value,) if partial.detail is None else (partial.value, partial.detail)


class Total(Mergeable):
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

    def measure(self, sample: Sample) -> Partial:
        terms, source = sample.filled(0), dtypes.name_of(sample.x.dtype)
        is_narrow = source not in dtypes.FLOATS and dtypes.ITEMSIZE[source] <= 4
        if self.squares:
            with np.errstate(all="ignore"):
                terms = np.square(terms, dtype=sample.widest_float)
            (total,) = sample.reduce(terms, SUM, sample.widest_float)
        elif is_narrow or sample.results[0] in dtypes.INTEGERS:
            (total,) = sample.reduce(terms, SUM, _widest_integer(source))
        elif sample.to_merge and source in dtypes.INTEGERS:
            # Python's integers hold these exactly, and windows that need merging are few.
            words = (terms >> 32).astype(np.int64), (terms & 0xFFFFFFFF).astype(np.int64)
            high, low = (sample.reduce(word, SUM, "int64")[0].astype(object) for word in words)
            total = high * 2**32 + low
        else:
            (total,) = sample.reduce(terms, SUM, sample.widest_float)
        return Partial(total, sample.counts() if self.divides else None, sample.present()[0])

    def merge(self, a: Partial, b: Partial, omit_nan: bool) -> Partial:
        counts = None if a.detail is None or b.detail is None else a.detail + b.detail
        with np.errstate(all="ignore"):
            return Partial(a.value + b.value, counts, a.present | b.present)

    def finish(self, partial: Partial, dtype: str, padding: Any) -> tuple[_Array, ...]:
        value, counts = partial.value, partial.detail
        result = np.empty_like(value, dtype)
        value = value.astype(np.float64) if value.dtype == object else value
        with np.errstate(all="ignore"):
            if counts is not None and dtype in dtypes.INTEGERS:
                divisor = np.maximum(counts + padding, 1).astype(value.dtype)
                value, remainder = np.divmod(value, divisor)
                value = value + (remainder + (value & 1) > divisor - remainder)
            elif counts is not None:
                value = np.where(counts == 0, np.nan, value / (counts + padding))
            result[...] = np.sqrt(value) if self.squares else value
        return (result,)


class Count(Statistic):
    is_like_a_cell = False

    def result_dtypes(self, source: str) -> list[str]:
        return ["int64"]

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        return 0, cells


class Spread(Statistic):
    """The variance about the window's own mean, or its root. An infinity makes it NaN."""

    is_like_a_cell = False

    def __init__(self, name: str, *, rooted: bool) -> None:
        super().__init__(name)
        self.rooted = rooted

    def result_dtypes(self, source: str) -> list[str]:
        return [dtypes.float_for(source), "float32", "float64"]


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
