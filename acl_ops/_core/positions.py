"""Where a quantile lies among a window's sorted cells."""

from typing import NamedTuple

#: Twice a remainder still fits int32, and its product with a numerator or a count fits int64.
LARGEST_DENOMINATOR = 1 << 30


class Position(NamedTuple):
    """A quantile's `q` as a fraction, so that all back ends choose the same cells.

    Among `n` valid cells it lies at `(n - 1) * q`. The whole part of that is the rank of the
    *lower* cell. The *remainder*, over the denominator, is the weight of the *upper* cell: the next
    in order, or the lower one again if the remainder is 0.
    """

    numerator: int
    denominator: int

    def among(self, count: int) -> tuple[int, int]:
        """The lower cell's rank from 0, and the remainder."""
        return divmod(max(count - 1, 0) * self.numerator, self.denominator)


MIDDLE = Position(1, 2)


def position_of(q: float) -> Position:
    """The fraction that is nearest to `q`.

    That is `k / n` itself for any `n` up to 2**23, so 0.29 of 101 cells is a cell, though in
    doubles it falls just short.
    """
    from fractions import Fraction  # It would add a tenth to our import's time.

    return Position(*Fraction(q).limit_denominator(LARGEST_DENOMINATOR).as_integer_ratio())
