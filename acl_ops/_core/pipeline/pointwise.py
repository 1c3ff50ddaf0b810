"""The Pointwise primitives: arithmetic, floor, the logical functions, and magnitude and phase."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from acl_ops._core import dtypes
from acl_ops._core.op import Op

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


class Pointwise(Op):
    """A primitive whose results depend only on the inputs' elements in the same place."""


class Arithmetic(Pointwise):
    """An element-wise function as the array's own library computes it, only inside a Pipeline.

    The operands are cast to `dtype` as in C, except the condition of "where". Integers wrap,
    16-bit floats are computed in float32 and rounded, and the extremes and "clip" propagate NaN.
    On bool, "add" is or, and "multiply" is and. The result has `dtype`, or is a comparison's bool,
    which a fused chain may call an int8.
    """

    #: The array API standard's name: one of COMPARISONS, or abs, add, astype, bitwise_and,
    #: bitwise_invert, bitwise_or, bitwise_xor, clip, divide, maximum, minimum, multiply, negative,
    #: sqrt, subtract or where.
    function: str
    dtype: str

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return ["bool" if self.function in COMPARISONS else self.dtype]


class Floor(Pointwise):
    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        dtypes.require("x", inputs[0])
        return inputs


class Logical(Pointwise):
    function: Literal["or", "and", "not"]

    names: ClassVar[tuple[str, ...]] = ("x1", "x2")

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        for name, dtype in zip(self.names if inputs[1:] else ["x"], inputs, strict=True):
            dtypes.require(name, dtype, dtypes.REAL + dtypes.COMPLEX)
        return ["bool"]


class Polar(Pointwise):
    """The magnitude of a gradient unless `norm` is None, and then its phase if `phase`."""

    norm: str | None
    phase: bool
    signed: bool
    degrees: bool
    fixed_point: bool

    names: ClassVar[tuple[str, ...]] = ("gx", "gy")

    @property
    def is_float_magnitude(self) -> bool:
        """Whether its only result is the magnitude, as a float."""
        return not (self.phase or self.fixed_point)

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        for name, dtype in zip(self.names, inputs, strict=True):
            dtypes.require(name, dtype)
        if not self.fixed_point:
            magnitude = phase = _common_float(inputs)
        elif inputs == ("int16", "int16"):
            magnitude, phase = "int16", "uint8"
        else:
            raise TypeError(
                f"fixed_point=True needs gx and gy of dtype int16, got {' and '.join(inputs)}"
            )
        results = [] if self.norm is None else [magnitude]
        return [*results, phase] if self.phase else results


def _common_float(inputs: Sequence[str]) -> str:
    floats = set(map(dtypes.float_for, inputs))
    if len(floats) == 1:
        return floats.pop()
    return dtypes.working_float(*floats)
