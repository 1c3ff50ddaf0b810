"""Exact sums of integers that outgrow the library's widest type, kept as several digits."""

from collections.abc import Callable
from typing import NamedTuple

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.errors import BackendError


class Digits(NamedTuple):
    """Integers in base `2**bits`, least significant digit first. The last one has the sign."""

    arrays: list[Array]
    bits: int
    dtype: str

    def summed(self, total: Callable[[Array], Array]) -> "Digits":
        """Apply a linear function to each digit, then carry."""
        sums = [total(digit) for digit in self.arrays]
        for place in range(len(sums) - 1):
            sums[place + 1] = sums[place + 1] + (sums[place] >> self.bits)
            sums[place] = sums[place] & (1 << self.bits) - 1
        return self._replace(arrays=sums)


def counting_dtype(space: Space, most: int) -> str:
    return "int32" if most < 2**31 else space.widest_integer


def split(space: Space, x: Array, source: str, terms: int, divisor: int = 1) -> Digits:
    """Cut integers into digits with room to add up `terms` of them and divide by `divisor`."""
    source_bits = 8 * dtypes.ITEMSIZE[source]
    largest = max(terms << source_bits, divisor)
    dtype = counting_dtype(space, largest)
    width = 8 * dtypes.ITEMSIZE[dtype]
    x = space.cast(x, dtype)
    if largest < 1 << width - 1:
        return Digits([x], source_bits, dtype)

    # Half a word at most, which the float of the same width holds exactly.
    bits = min(width // 2, width - 2 - max(terms, divisor).bit_length())
    if bits < 1:
        raise BackendError(
            f"{width}-bit integers cannot average {source} exactly over a window of "
            f"{max(terms, divisor)} cells; use a smaller window, or convert x to floats"
        )
    *lower, top = range(0, source_bits, bits)
    arrays = [x >> shift & (1 << bits) - 1 for shift in lower]
    arrays.append(x >> top if source in dtypes.SIGNED else x >> top & (1 << source_bits - top) - 1)
    return Digits(arrays, bits, dtype)


def to_float(space: Space, digits: Digits, dtype: str) -> Array:
    value = space.cast(digits.arrays[-1], dtype)
    for digit in digits.arrays[-2::-1]:
        value = value * float(1 << digits.bits) + space.cast(digit, dtype)
    return value


def divide_to_nearest(space: Space, digits: Digits, divisor: Array) -> tuple[Array, Array]:
    """Long division, rounded half to even, and whether that was upward."""
    quotient, remainder = digits.arrays[-1] // divisor, digits.arrays[-1] % divisor
    for digit in digits.arrays[-2::-1]:
        partial = (remainder << digits.bits) + digit
        quotient, remainder = (quotient << digits.bits) + partial // divisor, partial % divisor
    is_rounded_up = remainder + (quotient & 1) > divisor - remainder
    return quotient + space.cast(is_rounded_up, digits.dtype), is_rounded_up


def scaled(
    space: Space, x: Array, factor: Array | int, divisor: int, most: int | None = None
) -> tuple[Array, Array]:
    """The quotient and remainder of `x * factor` over the divisor, though that product overflows.

    None is negative, and the factor is at most the divisor, which is at most 2**30. `most` is
    a bound on `x`, which saves steps.
    """
    whole, rest = x // divisor, x % divisor
    largest_rest = divisor if most is None else min(most, divisor)
    if largest_rest * divisor <= dtypes.integer_range(space.widest_integer)[1]:
        return whole * factor + rest * factor // divisor, rest * factor % divisor
    # Long multiplication, a bit at a time, in which the remainder never reaches 2**31.
    quotient = remainder = space.xp.zeros_like(rest)
    for bit in reversed(range(largest_rest.bit_length())):
        quotient, remainder = 2 * quotient + 2 * remainder // divisor, 2 * remainder % divisor
        remainder = remainder + (rest >> bit & 1) * factor
        quotient, remainder = quotient + remainder // divisor, remainder % divisor
    return whole * factor + quotient, remainder


def between(
    space: Space, low: Array, high: Array, parts: Array, denominator: int
) -> tuple[Array, Array]:
    """The floor of the point so many parts of the way from `low` to `high`, and its remainder."""
    # The distance may not fit a signed integer, but half of it does.
    half = (high >> 1) - (low >> 1) - (~high & low & 1)
    widest = space.widest_integer
    quotient, rest = scaled(space, space.cast(half, widest), parts, denominator)
    rest = 2 * rest
    carry, rest = (
        rest // denominator,
        rest % denominator + space.cast((low ^ high) & 1, widest) * parts,
    )
    once, more = (space.xp.astype(x, low.dtype) for x in (quotient, carry + rest // denominator))
    return low + once + once + more, rest % denominator
