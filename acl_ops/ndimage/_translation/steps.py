"""Steps, and the arithmetic between operators, which an array's own library does."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from acl_ops._core import dtypes
from acl_ops._core.lazy import import_library
from acl_ops._core.operand import Shape
from acl_ops._runtime.frozen import hashable_options
from acl_ops._runtime.kind import library_of

#: A sum that should be whole may fall some eps short, and would then lose 1 as it is truncated.
#: This factor makes up for 64 eps.
_PAST_ROUNDING = 1 + 2.0**-46


class NoKernelError(NotImplementedError):
    """A valid call that only SciPy can run. The message is a noun phrase for what it has."""


class Types(NamedTuple):
    """What a translation knows of the arrays."""

    ndim: int
    source: str
    result: str
    #: Whether `output` is an array. Some functions ignore one that is only a dtype.
    has_output_array: bool = False

    def within(self, dtype: str) -> "Types":
        """Those of a step from that dtype to itself."""
        return self._replace(source=dtype, result=dtype)


class Step(NamedTuple):
    """A function from one array to a new one."""

    run: Callable[..., Any]
    #: Whether it does more than call our operators. If not, it takes `out`.
    has_arithmetic: bool = True
    can_fuse: bool = True
    result_shape: Callable[[Shape], Shape] = tuple


def on_kernels(function: Callable[..., Any], **options: Any) -> Step:
    # Each call would otherwise freeze an array of weights, to look it up.
    values = hashable_options(tuple(options.values())) or options.values()
    return Step(partial(function, **dict(zip(options, values, strict=True))), has_arithmetic=False)


def chain(steps: Sequence[Step]) -> Step:
    """One or more steps, each on the result of the last."""
    *others, last = steps

    def run(x: Any, **out: Any) -> Any:
        for step in others:
            x = step.run(x)
        return last.run(x, **out)

    return Step(run, any(step.has_arithmetic for step in steps)) if others else last


def combined(function: Callable[[Any, Any], Any], steps: Sequence[Step]) -> Step:
    """The results of some steps on one array, folded by a function of two."""
    if len(steps) == 1:
        return steps[0]
    return Step(lambda x: reduce(function, (step.run(x) for step in steps)))


def lacks_bools(x: Any) -> bool:
    """Whether an array's library cannot compute with bools. Its comparisons then give int8."""
    return library_of(type(x)) == "pyopencl"


def bools_as_int8(x: Any) -> Any:
    """A view of a pyopencl array of bools that pyopencl can compute with, or else the array."""
    return x.view("int8") if x.dtype.name == "bool" else x


def on_bools(bitwise: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A bitwise operator that takes two arrays of bools from any library."""

    def run(a: Any, b: Any) -> Any:
        if lacks_bools(a):
            return bitwise(bools_as_int8(a), bools_as_int8(b)).view("bool")
        return bitwise(a, b)

    return run


def addition(dtype: str) -> Callable[[Any, Any], Any]:
    return on_bools(operator.or_) if dtype == "bool" else operator.add


def cast(dtype: str) -> Step:
    """A copy in that dtype."""

    def run(x: Any) -> Any:
        if lacks_bools(x) and "bool" in (dtype, x.dtype.name):
            truths = bools_as_int8(x) != 0
            return truths.view("bool") if dtype == "bool" else truths.astype(dtype)
        if hasattr(x, "astype"):
            return x.astype(dtype)
        xp = import_library("array_api_compat").array_namespace(x)
        return xp.astype(x, getattr(xp, dtype))

    return Step(run)


def copy(types: Types) -> Step:
    """The whole of a filter that has no axis."""
    return chain(stored(types.source, types.result) or [cast(types.result)])


def stored(source: str, result: str) -> list[Step]:
    """The steps that convert as SciPy does: fractions are cut off, and integers wrap."""
    if source == result:
        return []
    if source not in dtypes.FLOATS or result in dtypes.FLOATS:
        return [cast(result)]
    # Libraries differ on a float beyond an integer's range, but they all wrap integers.
    signed = "int32" if dtypes.integer_range(result)[1] < 1 << 31 else "int64"
    halves = [Step(lambda x: x - cast(source).run(x >= 2.0**63) * 2.0**64)] * (result == "uint64")
    return [*halves, cast(signed), *stored(signed, result)]


def truncated(source: str, result: str) -> list[Step]:
    """As `stored`, for sums that rounding may have left just short of a whole number."""
    lifts = [] if result in dtypes.FLOATS else [Step(lambda x: x * _PAST_ROUNDING)]
    return [*lifts, *stored(source, result)]


def rounded(source: str, result: str, saturates: bool) -> list[Step]:
    """As `truncated`, but integers are the nearest, and a tie goes away from zero."""
    if result not in dtypes.INTEGERS:
        return truncated(source, result)
    least, greatest = dtypes.integer_range(result)
    # No double is the greatest of 64 bits, and the nearest is beyond it.
    low, high, as_float = float(least), float(greatest - (greatest >> 53)), cast(source).run

    def run(x: Any) -> Any:
        x = x * _PAST_ROUNDING + (as_float(x > 0) - 0.5)
        if not saturates:
            return x
        # Not every kind of array has a `clip`.
        below, above = as_float(x < low), as_float(x > high)
        return x * (1.0 - below - above) + below * low + above * high

    return [Step(run), *stored(source, result)]
