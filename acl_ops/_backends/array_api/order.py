"""Cells in a dtype that the library can compare and select."""

from typing import NamedTuple

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes

_SIGN_BIT = -(2**63)


class Order(NamedTuple):
    """Maps the values of one dtype there and back, keeping their order."""

    space: Space
    dtype: str

    def enter(self, x: Array) -> Array:
        if self.dtype == "bool":
            return self.space.cast(x, "uint8")
        if self.space.orders_unsigned or self.dtype not in dtypes.UNSIGNED[1:]:
            return x
        if self.dtype == "uint64":
            return self.space.cast(x, "int64") ^ _SIGN_BIT
        return self.space.cast(x, "int32" if self.dtype == "uint16" else "int64")

    def enter_number(self, value: float) -> float:
        return value + _SIGN_BIT if self._flips_sign else value

    def leave(self, x: Array) -> Array:
        return self.space.cast(x ^ _SIGN_BIT if self._flips_sign else x, self.dtype)

    def equal(self, x: Array, value: float) -> Array:
        x = self.enter(x)
        return x == self.space.full((), self.enter_number(value), x)

    def put(self, condition: Array, value: float, x: Array) -> Array:
        """`x` converted to this dtype, with `value` wherever the condition holds."""
        x = self.enter(self.space.cast(x, self.dtype))
        return self.leave(self.space.put(condition, self.enter_number(value), x))

    @property
    def _flips_sign(self) -> bool:
        return self.dtype == "uint64" and not self.space.orders_unsigned
