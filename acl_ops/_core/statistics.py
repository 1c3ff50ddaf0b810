"""What can be taken of a window's cells, and how results for separate sets of cells merge."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes

_Array: TypeAlias = NDArray[Any]
#: A Partial's value and details.
_Findings: TypeAlias = tuple[_Array, tuple[_Array, ...]]

#: Sums of floats are also kept divided by this, where no count can make them overflow.
_SUM_SCALE = 2.0**64
#: A mean's rounding errors reach a variance in proportion to how many deviations it lies from 0.
#: Up to so many, they take no more than the last bits of a result as precise as the mean.
_MOST_DEVIATIONS_FROM_ZERO = 4


class Partial(NamedTuple):
    """What is known of each window so far. All arrays have the result's shape."""

    #: How many are valid.
    cells: _Array
    #: The extreme, the sum, the root mean square or the standard deviation.
    value: _Array
    #: What else the statistic needs: see its `measure`.
    details: tuple[_Array, ...]
    #: Whether the window has a cell that is not masked, even a NaN that is omitted.
    present: _Array

    @staticmethod
    def combined(function: Callable[..., _Array], *partials: "Partial") -> "Partial":
        """Each array is the function of the same array of all these partials."""
        cells, values, details, present = zip(*partials, strict=True)
        joined = tuple(function(*each) for each in zip(*details, strict=True))
        return Partial(function(*cells), function(*values), joined, function(*present))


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

    def mean_residues(self, means: _Array) -> _Array:
        """What these means lack, to twice their precision where a window's cells are close."""


class Statistic(ABC):
    #: Whether its result is like a cell, in the same units, so that `nodata` can stand for it.
    is_like_a_cell = True
    #: Whether it divides a sum by the count, and whether that is a sum of squares.
    divides = squares = False
    #: Whether its result can lie between the cells' values, and so can happen to be `nodata`.
    interpolates = False

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name.upper()

    def __reduce__(self) -> str:
        return repr(self)  # The name of its one instance, in this module.

    @abstractmethod
    def result_dtypes(self, source: str) -> list[str]:
        """The dtypes that a caller may ask for, the default first."""

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        """The range of results, if it is known. Any integer dtype that holds it is allowed too."""
        return None


class Mergeable(Statistic):
    """A statistic that can be put together from those of a window's parts."""

    @abstractmethod
    def measure(self, sample: Sample) -> _Findings: ...

    @abstractmethod
    def merge(self, a: Partial, b: Partial) -> _Findings:
        """Join what two separate sets of cells say of the same windows."""

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        """The values, with `padding` more cells in each divisor, or fewer for degrees of freedom.

        A missing one can be any.
        """
        return partial.value.astype(dtype)


class Separable(Mergeable):
    """A statistic that can be taken along one axis after another, and can count padding."""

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
        return values, tuple(indices)

    def merge(self, a: Partial, b: Partial) -> _Findings:
        def beats(one: Partial, other: Partial) -> Any:
            x, y = one.value, other.value
            by_value = ((x != x) & (y == y)) | (x > y if self.greatest else x < y)
            by_cells = (one.cells > 0) & ((other.cells == 0) | by_value)
            return by_cells | (one.present & ~other.present)

        later = beats(b, a)
        indices: tuple[_Array, ...] = ()
        if a.details:
            later |= ~beats(a, b) & (b.details[0] < a.details[0])
            indices = (np.where(later, b.details[0], a.details[0]),)
        return np.where(later, b.value, a.value), indices

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        return partial.value


class Total(Separable):
    """A sum, or with `divides` a mean, which rounds half to even if it is an integer. With
    `squares` it is that of the squares, and its root is the result."""

    def __init__(self, name: str, *, divides: bool, squares: bool = False) -> None:
        super().__init__(name)
        self.divides, self.squares = divides, squares
        self.is_like_a_cell = self.interpolates = divides and not squares

    def result_dtypes(self, source: str) -> list[str]:
        if not self.divides and source not in dtypes.FLOATS:
            return [widest_integer(source), "float32", "float64"]
        rounds = not self.squares and source in dtypes.INTEGERS and dtypes.ITEMSIZE[source] <= 4
        floats = [dtypes.float_for(source), "float32", "float64"]
        return [*floats, source] if rounds else floats

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        if self.divides or source in dtypes.FLOATS:
            return None
        least, greatest = dtypes.integer_range(source)
        return cells * least, cells * greatest

    def identity(self, dtype: str) -> float:
        return 0

    def measure(self, sample: Sample) -> _Findings:
        """A mean of floats has a detail: the sum divided by `_SUM_SCALE`."""
        source, widest = sample.source, sample.widest_float
        if self.squares:
            return sample.reduce(self, widest)[0].astype(np.float64), ()
        if source in dtypes.FLOATS:
            (total,) = sample.reduce(SUM, widest)
            if not self.divides:
                return total, ()
            if np.isfinite(total).all():
                return total, (total / _SUM_SCALE,)
            return total, (sample.reduce(AVG, widest)[0] * (sample.counts / _SUM_SCALE),)
        (total,) = sample.reduce(SUM, widest_integer(source))
        if dtypes.ITEMSIZE[source] <= 4 or sample.results[0] in dtypes.INTEGERS:
            return total, ()
        # A float sum tells how often that wrapped. Windows that need merging are few enough
        # for Python's integers.
        wraps = np.rint((sample.reduce(SUM, widest)[0] - total) / 2.0**64).astype(np.int64)
        return total.astype(object) + wraps.astype(object) * 2**64, ()

    def merge(self, a: Partial, b: Partial) -> _Findings:
        if self.squares:
            of_a, of_b = _shares(a, b)
            return _hypot(np.sqrt(of_a) * a.value, np.sqrt(of_b) * b.value), ()
        return a.value + b.value, tuple(map(np.add, a.details, b.details))

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        value, divisor = partial.value, np.maximum(partial.cells + padding, 1)
        if self.divides and dtype in dtypes.INTEGERS:
            divisor = divisor.astype(value.dtype)
            floor, remainder = np.divmod(value, divisor)
            return np.asarray(floor + (remainder + (floor & 1) > divisor - remainder)).astype(dtype)
        return self.unrounded(partial, padding).astype(dtype)

    def unrounded(self, partial: Partial, padding: Any) -> _Array:
        """The result of `finish` before the rounding to a result's dtype."""
        value, divisor = partial.value, np.maximum(partial.cells + padding, 1)
        value = value.astype(np.float64) if value.dtype == object else value
        if self.squares:
            return np.asarray(value * np.sqrt(partial.cells / divisor))
        if partial.details:
            scaled = partial.details[0] / divisor * _SUM_SCALE
            return np.asarray(np.where(np.isfinite(value), value / divisor, scaled))
        return np.asarray(value / divisor if self.divides else value)


class Count(Mergeable):
    is_like_a_cell = False

    def result_dtypes(self, source: str) -> list[str]:
        return ["int64"]

    def result_range(self, source: str, cells: int) -> tuple[int, int] | None:
        return 0, cells

    def measure(self, sample: Sample) -> _Findings:
        return sample.counts, ()

    def merge(self, a: Partial, b: Partial) -> _Findings:
        return a.value + b.value, ()


class Spread(Mergeable):
    """The variance about the window's own mean, or its root. An infinity makes it NaN."""

    is_like_a_cell = False
    divides = squares = True

    def __init__(self, name: str, *, rooted: bool) -> None:
        super().__init__(name)
        self.rooted = rooted

    def result_dtypes(self, source: str) -> list[str]:
        return [dtypes.float_for(source), "float32", "float64"]

    def measure(self, sample: Sample) -> _Findings:
        """The details are the mean, and what rounding has taken from it."""
        widest = sample.widest_float
        deviation, mean = (sample.reduce(each, widest)[0].astype(np.float64) for each in (STD, AVG))
        # Equal cells need equal means in every part, which rounded sums would not give.
        are_equal = (deviation == 0) & (sample.source in dtypes.FLOATS)
        if (are_equal & (sample.counts > 1)).any():
            mean = np.where(
                are_equal, sample.reduce(MAX, sample.source)[0].astype(mean.dtype), mean
            )
        spare = dtypes.spacing(1, sample.results[0]) / dtypes.spacing(1, widest)
        is_far = ~are_equal & (abs(mean) > _MOST_DEVIATIONS_FROM_ZERO * spare * deviation)
        residues = sample.mean_residues(mean) if is_far.any() else 0.0
        return deviation, (mean, np.where(is_far, residues, 0))

    def merge(self, a: Partial, b: Partial) -> _Findings:
        """Merge by Chan's formula, all of whose terms are positive. No square is formed."""
        of_a, of_b = _shares(a, b)
        (mean_a, residue_a), (mean_b, residue_b) = a.details, b.details
        # Halving first could round a subnormal number, and subtracting first could overflow.
        unit = np.where(np.isinf(mean_b - mean_a), 2, 1)
        gap = (mean_b / unit - mean_a / unit) + (residue_b - residue_a) / unit
        within = _hypot(np.sqrt(of_a) * a.value, np.sqrt(of_b) * b.value)
        deviation = _hypot(within, np.sqrt(of_a * of_b) * unit * gap)
        # The larger side's mean has less far to move.
        is_larger = a.cells >= b.cells
        start, residue = (
            np.where(is_larger, *pair) for pair in zip(a.details, b.details, strict=True)
        )
        move = residue + np.where(is_larger, of_b, -of_a) * unit * gap
        return deviation, (start + move, move - ((start + move) - start))

    def finish(self, partial: Partial, dtype: str, padding: Any) -> _Array:
        deviation = partial.value * np.sqrt(partial.cells / np.maximum(partial.cells + padding, 1))
        return np.asarray(deviation if self.rooted else np.square(deviation)).astype(dtype)


class Ranked(Statistic):
    """A statistic that needs all of a window's cells at once. NaN among them makes it NaN."""


class Quantile(Ranked):
    """The point between two neighbours in sorted order that a Rank's Position names.

    As an integer or bool it rounds half to even.
    """

    interpolates = True

    def __init__(self, name: str, *, keeps_dtype: bool) -> None:
        super().__init__(name)
        #: Whether its result has the input's dtype by default, rather than a mean's.
        self.keeps_dtype = keeps_dtype

    def result_dtypes(self, source: str) -> list[str]:
        default = source if self.keeps_dtype else dtypes.float_for(source)
        return [default, "float32", "float64", source]


class Majority(Ranked):
    """The least of the most frequent values."""

    def result_dtypes(self, source: str) -> list[str]:
        return [source]


def _shares(a: Partial, b: Partial) -> tuple[_Array, _Array]:
    """What part of their joint cells each has."""
    count = np.maximum(a.cells + b.cells, 1)
    return a.cells / count, b.cells / count


def _hypot(a: _Array, b: _Array) -> _Array:
    """The hypotenuse, but NaN if either side is. In NumPy's an infinity would beat NaN."""
    return np.where(np.isnan(a) | np.isnan(b), np.nan, np.hypot(a, b))


def widest_integer(source: str) -> str:
    return "uint64" if source in dtypes.UNSIGNED else "int64"


MAX = Extreme("max", greatest=True)
MIN = Extreme("min", greatest=False)
SUM = Total("sum", divides=False)
AVG = Total("avg", divides=True)
RMS = Total("rms", divides=True, squares=True)
COUNT = Count("count")
VAR = Spread("var", rooted=False)
STD = Spread("std", rooted=True)
MEDIAN = Quantile("median", keeps_dtype=True)
QUANTILE = Quantile("quantile", keeps_dtype=False)
MAJORITY = Majority("majority")
_MODES = MAX, MIN, SUM, AVG, RMS, COUNT, VAR, STD, MEDIAN, QUANTILE, MAJORITY
BY_NAME: dict[str, Statistic] = {each.name: each for each in _MODES} | {"mean": AVG}
