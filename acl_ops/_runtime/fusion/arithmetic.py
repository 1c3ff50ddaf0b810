"""Finds out what an array's own library means by an operation, by trying it on samples."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.operand import Shape, broadcast_shape
from acl_ops._core.pipeline import derived
from acl_ops._core.pipeline.pointwise import COMPARISONS, Arithmetic
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays
from acl_ops._runtime.fusion.trace import Action, Form, form_of
from acl_ops._runtime.kind import library_of

#: In place of a function's name, for one that only the library can compute.
UNKNOWN = "unknown"
#: With room to spare for rounding. Libraries disagree on what becomes of larger numbers.
_LARGEST = {"float16": 65504, "bfloat16": 3.38e38, "float32": 3.4e38, "float64": 1.7e308}


class Meaning(NamedTuple):
    action: Action | None
    #: The numbers for which it holds, besides NaN and the infinities.
    least: float = -math.inf
    greatest: float = math.inf
    #: Whether NumPy computes it, and could report a floating-point error.
    obeys_errstate: bool = False


def meaning_of(function: str, spelling: Callable[..., Any], operands: Sequence[Any]) -> Meaning:
    """Learn what an arithmetic step does, by trying it on samples.

    `operands` are Forms and the types of numbers. A Meaning without an action says that the first
    operand is returned.
    """
    samples = [x.sample if isinstance(x, Form) else x(1) for x in operands]
    result = _quietly(spelling, samples)
    if result is samples[0]:
        return Meaning(None)
    action = by_library(spelling, operands, result)
    op = action.op = _op(function, operands, samples, action.results[0])
    obeys_errstate = _obeys_errstate(action)
    if op is None:
        return Meaning(action, obeys_errstate=obeys_errstate)
    if op.dtype in dtypes.FLOATS:
        return Meaning(action, -_LARGEST[op.dtype], _LARGEST[op.dtype], obeys_errstate)
    return Meaning(action, *dtypes.integer_range(op.dtype), obeys_errstate)


def _obeys_errstate(action: Action) -> bool:
    """NumPy reports the errors of floats, and the overflow of integer scalars."""
    (result,) = action.results
    if library_of(type(result.sample)) not in ("numpy", "array_api_strict"):
        return False
    used = {form.operand.dtype for form in (*action.sources, result) if form}
    return not (result.operand.shape and used <= {"bool", *dtypes.INTEGERS})


def for_odd_numbers(
    spelling: Callable[..., Any], operands: Sequence[Any], given: Sequence[Any]
) -> Action:
    """The library's own action for `given` numbers, which it may wrap, widen for, or refuse."""
    samples = [x.sample if isinstance(x, Form) else y for x, y in zip(operands, given, strict=True)]
    return by_library(spelling, operands, _quietly(spelling, samples))


def by_library(
    spelling: Callable[..., Any], operands: Sequence[Any], like: Any, shape: Shape | None = None
) -> Action:
    """An action that only the library can do. By default its operands broadcast."""
    forms = tuple(x if isinstance(x, Form) else None for x in operands)
    if shape is None:
        shape = broadcast_shape(["operands"], [x.operand.shape for x in forms if x])

    def run(arrays: Arrays, report: Report | None) -> Arrays:
        if report:
            report.backend, report.kernel = "array_api", library_of(type(like))
        return (_quietly(spelling, arrays),)

    return Action(None, forms, (form_of(like, shape),), run)


def _quietly(spelling: Callable[..., Any], arrays: Sequence[Any]) -> Any:
    """Samples hold zeros, and a real step runs after any `np.errstate` block round it has ended."""
    with np.errstate(all="ignore"):
        return spelling(*arrays)


def _op(
    function: str, operands: Sequence[Any], samples: Sequence[Any], result: Form
) -> Arithmetic | None:
    """The Op of a step, or None unless the kernels are sure to give the library's answer."""
    dtype = result.operand.dtype
    given = [x.operand.dtype if isinstance(x, Form) else None for x in operands]
    numbers = [x for x in operands if not isinstance(x, Form)]
    if function == UNKNOWN or (function == "where" and given.pop(0) is None):
        return None
    if function == "isnan":
        dtype = operands[0].operand.dtype
    if function.startswith("logical_") and any(x not in (bool, np.bool_) for x in numbers):
        return None  # A kernel's bool would truncate 0.5.
    if function in COMPARISONS:
        try:
            dtype = result.kind.describe(_quietly(lambda a, b: a + b, samples)).dtype
        except (TypeError, RuntimeError):
            return None
        is_whole = (
            x.operand.dtype not in dtypes.FLOATS
            if isinstance(x, Form)
            else issubclass(x, int | np.integer)
            for x in operands
        )
        # NumPy compares int64 with uint64 exactly, though their sum is a float.
        if dtype in dtypes.FLOATS and all(is_whole):
            return None
    if dtype not in dtypes.REAL or not all(x is None or _can_cast(x, dtype) for x in given):
        return None
    cls = derived.Derived if function in derived.FUNCTIONS else Arithmetic
    op = cls(function=function, dtype=dtype)
    arrays = [x.operand if isinstance(x, Form) else None for x in operands]
    is_usual = function not in COMPARISONS or result.operand.dtype == result.kind.truth_dtype
    return op if is_usual and result.kind.agrees_on(op, arrays, result.sample) else None


def _can_cast(source: str, target: str) -> bool:
    """Some libraries round twice on the way to 16 bits, and few CPUs truncate to uint64."""
    if target in dtypes.SHORT_FLOATS:
        return source in dtypes.REAL and dtypes.float_for(source) != "float64"
    return source in dtypes.REAL and not (source in dtypes.FLOATS and target == "uint64")


def held_by(dtype: str, number: Any) -> float:
    """The value that a number within a Meaning's bounds has in that dtype."""
    return dtypes.nearest(float(number), dtype) if dtype in dtypes.FLOATS else int(number)
