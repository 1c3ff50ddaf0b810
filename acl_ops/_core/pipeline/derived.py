"""The functions of array libraries that a fused chain writes with the Pointwise primitives."""

from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.pointwise import Arithmetic, Floor, Polar

_OF_TRUTHS = {
    "logical_and": "bitwise_and",
    "logical_not": "bitwise_invert",
    "logical_or": "bitwise_or",
    "logical_xor": "bitwise_xor",
}
#: By the array API standard's names.
FUNCTIONS = ("floor", "hypot", "isnan", "round", "square", *_OF_TRUTHS)
_HYPOT = Polar(norm="l2", phase=False, signed=True, degrees=False, fixed_point=False)


class Derived(Composite, Arithmetic):
    """One of FUNCTIONS, of operands that are cast to `dtype`."""

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return ["bool" if self.function == "isnan" else self.dtype]

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        x, *others = (steps.cast(each, self.dtype) for each in inputs)
        match self.function:
            case "hypot":
                x, y = sorted([x, *others], key=steps.is_number)
                # Only Arithmetic takes numbers.
                y = steps.full_like(x, y, self.dtype) if steps.is_number(y) else y
                return steps.apply(_HYPOT, x, y)
            case "isnan":
                return [steps.compute("not_equal", x, x)]
            case "square":
                return [steps.compute("multiply", x, x)]
            case "floor" | "round" if self.dtype not in dtypes.FLOATS:
                return [steps.compute("astype", x)]
            case "floor":
                return steps.apply(Floor(), x)
            case "round":
                return [_rounded(steps, steps.cast(x, dtypes.working_float(x.dtype)))]
        return [steps.compute(_OF_TRUTHS[self.function], x, *others)]


def _rounded(steps: Lowering, x: Value) -> Value:
    """The nearest whole numbers, with halves to even and the sign of `x` on a zero."""
    compute = steps.compute
    # From here on floats are whole, so a sum with it is rounded as wanted.
    whole = 1 / dtypes.spacing(1, x.dtype)
    size = compute("abs", x)
    nearest = compute("subtract", compute("add", size, whole), whole)
    signed = compute("where", compute("less", x, 0), compute("negative", nearest), nearest)
    changes = compute("bitwise_and", compute("greater", size, 0), compute("less", size, whole))
    return compute("where", changes, signed, x)
