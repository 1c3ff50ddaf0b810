"""floor, the logical functions, and magnitude and phase."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from acl_ops._core import dtypes
from acl_ops._core.op import Backprop, Op
from acl_ops._core.ops.adjoints import PolarAdjoint


class Floor(Op):
    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        dtypes.require("x", inputs[0])
        return inputs


class Logical(Op):
    function: Literal["or", "and", "not"]

    names: ClassVar[tuple[str, ...]] = ("x1", "x2")

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        for name, dtype in zip(self.names if inputs[1:] else ["x"], inputs, strict=True):
            dtypes.require(name, dtype, dtypes.REAL + dtypes.COMPLEX)
        return ["bool"]


class Polar(Op):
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

    def gradient(self) -> Backprop:
        backward = PolarAdjoint(norm=self.norm, phase=self.phase, degrees=self.degrees)
        return Backprop(self, backward, reads_inputs=True)


def _common_float(inputs: Sequence[str]) -> str:
    floats = set(map(dtypes.float_for, inputs))
    if len(floats) == 1:
        return floats.pop()
    return dtypes.working_float(*floats)
