"""Makes the factors of filters: a Gaussian's, and those of given weights."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.operand import replaced
from acl_ops._core.pipeline.correlate import Filter, weights_of

_Floats: TypeAlias = NDArray[np.float64]

#: Whole numbers below this are exact in float32.
_EXACT = 1 << 24


def gaussian(sigma: float, order: int, radius: int) -> _Floats:
    """A sampled Gaussian that adds up to 1, or the weights that take a derivative of it."""
    x = np.arange(-radius, radius + 1) / sigma
    bell = np.exp(-0.5 * x * x)
    # The derivatives are the bell times Hermite's polynomials, which follow a recurrence.
    lower, polynomial = np.zeros_like(x), np.ones_like(x)
    for degree in range(order):
        lower, polynomial = polynomial, x * polynomial - degree * lower
    return np.asarray(bell / bell.sum() * polynomial / np.float64(sigma) ** order)


def along_axes(lines: Sequence[_Floats]) -> Filter:
    """The filter that has these weights along its axes."""
    return tuple(
        weights_of(line.reshape([-1 if axis == own else 1 for axis in range(len(lines))]))
        for own, line in enumerate(lines)
    )


def separated(weights: _Floats, eps: float) -> list[_Floats] | None:
    """Lines whose outer product is within two eps of each weight, if there are such."""
    pivot: tuple[Any, ...] = np.unravel_index(abs(weights).argmax(), weights.shape)
    if not weights[pivot]:
        return [np.zeros(side) for side in weights.shape]
    *lines, last = (weights[replaced(pivot, [axis], [slice(None)])] for axis in range(len(pivot)))
    lines = [*map(_in_lowest_terms, lines)]
    lines.append(last / math.prod(line[at] for line, at in zip(lines, pivot, strict=False)))
    errors = abs(reduce(np.multiply.outer, lines) - weights)
    return lines if (errors <= 2 * eps * abs(weights)).all() else None


def _in_lowest_terms(line: _Floats) -> _Floats:
    """The line divided by its common factor, so that whole weights leave whole sums exact.

    Its sizes add up to 1 at most, so that no sum overflows between the passes.
    """
    largest = abs(line).max()
    whole = np.ldexp(line, 53 - math.frexp(largest)[1])
    reduced = whole / np.gcd.reduce(whole.astype(np.int64))
    is_short = abs(reduced).max() < _EXACT and (reduced == np.rint(reduced)).all()
    line = reduced if is_short else line / largest
    mantissa, exponent = math.frexp(abs(line).sum())
    return np.asarray(np.ldexp(line, (mantissa == 0.5) - exponent))
