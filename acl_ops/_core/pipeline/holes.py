"""Steps that find missing cells and mark missing results, for the `lower` of any operator."""

import math
from collections.abc import Sequence
from functools import partial, reduce

from acl_ops._core import dtypes
from acl_ops._core.op import Op, Summary
from acl_ops._core.pipeline.lowering import Lowering, Value


def missing_cells(steps: Lowering, op: Op, x: Value, *masks: Value) -> Value:
    """Which cells of `x` are missing. The Op must have missing cells."""
    reasons = list(masks)
    if op.holes.nodata is not None:
        reasons.append(steps.compute("equal", x, op.holes.nodata))
    if op.omit_nan:
        reasons.append(steps.compute("not_equal", x, x))
    return reduce(partial(steps.compute, "bitwise_or"), reasons)


def missing_results(steps: Lowering, op: Op, y: Value) -> Value:
    """Which of the Op's float results are missing or NaN. A valid one is never the filler."""
    assert y.dtype in dtypes.FLOATS
    is_nan = steps.compute("not_equal", y, y)
    if math.isnan(op.holes.filler):
        return is_nan
    return steps.compute("bitwise_or", is_nan, steps.compute("equal", y, op.holes.filler))


def keep_missing(
    steps: Lowering, op: Summary, inputs: Sequence[Value], results: Sequence[Value]
) -> Sequence[Value]:
    """Make the results missing wherever the input is, if the Op asks for that.

    Both are the cells, and then their mask if the Op is masked.
    """
    if not (op.holes.keep and op.has_missing_cells):
        return results
    missing, (y, *masks) = missing_cells(steps, op, *inputs), results
    y = steps.compute("where", missing, op.filler(y.dtype), y)
    return [y, *(steps.compute("bitwise_or", mask, missing) for mask in masks)]
