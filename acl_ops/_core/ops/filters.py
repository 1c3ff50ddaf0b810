"""The 3x3 filters: dilation, erosion and Sobel."""

from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window, centred, index_dtype_for, is_zero
from acl_ops._core.op import Backprop, Op, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.ops.adjoints import ChoiceAdjoint, SobelAdjoint
from acl_ops._core.ops.pooling import Pool, Sliding
from acl_ops._core.statistics import Extreme


class Morphology(Summary):
    """Dilation or erosion. Its windows are the square that all iterations cover together."""

    statistic: Extreme
    border: Border
    iterations: int
    footprint: str

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return inputs

    def window(self, number: int, length: int) -> Window:
        return centred(length, self.iterations, self.border)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        _check_room(windows)

    def gradient(self) -> Backprop | None:
        is_pooling = self.footprint == "square" and self.border.value is None
        return self.as_pooling(self.iterations).gradient() if is_pooling else None

    def as_pooling(self, padding: int) -> Pool:
        """The square over so much padding, or over none if the border is "valid"."""
        padding *= self.border.mode != "valid"
        sliding = (Sliding(2 * self.iterations + 1, padding=(padding, padding)),) * len(self.axes)
        return Pool(axes=self.axes, statistic=self.statistic, sliding=sliding)

    def square(self, windows: Sequence[Window]) -> tuple[Window, ...]:
        """The same results from windows no larger than they need be.

        A replicated or mirrored cell repeats one that the window holds already, so
        those borders are plain padding.
        """
        return tuple(
            w if w.is_symbolic else centred(w.length, min(self.iterations, w.length), self.border)
            for w in windows
        )

    def cross_arms(self, windows: Sequence[Window]) -> list[int]:
        """Arm lengths of five-point passes that together equal the iterated cross.

        Each pass takes a cell and the four an arm away, with coordinates clamped to
        the image, and may double the diamond's radius. A constant border enters in
        the first pass alone; a valid one crops `iterations` cells off the result.
        """
        goal = self.iterations
        if not any(window.is_symbolic for window in windows):
            goal = min(goal, sum(window.length for window in windows))
        arms: list[int] = []
        while (radius := sum(arms)) < goal:
            arms.append(min(max(radius, 1), goal - radius))
        return arms


class Cross(Summary):
    """One pass of an iterated cross, where it needs no border: a cell and the four an arm away."""

    statistic: Extreme
    arm: int

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [*inputs, *[self.index_dtype] * self.indices]

    def window(self, number: int, length: int) -> Window:
        return Window(length, 0 if is_zero(length) else length - 2 * self.arm, 3, dilation=self.arm)

    def gradient(self) -> Backprop:
        dtype = index_dtype_for([Window(1, 1, 3, dilation=self.arm)] * len(self.axes))
        return Backprop(self.but(indices=True, index_dtype=dtype), ChoiceAdjoint(axes=self.axes))


class Sobel(Op):
    """The results are gx and gy. Three differences add up as `(first + last) + 2 * middle`."""

    border: Border

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return ["int16" if dtypes.ITEMSIZE[inputs[0]] == 1 else dtypes.float_for(inputs[0])] * 2

    def window(self, number: int, length: int) -> Window:
        return centred(length, 1, self.border)

    def gradient(self) -> Backprop:
        return Backprop(self, SobelAdjoint(axes=self.axes, border=self.border))

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        _check_room(windows)


def _check_room(windows: Sequence[Window]) -> None:
    if any(window.length and window.outputs < 1 for window in windows):
        raise ValueError(
            f"border='valid' needs {windows[0].size} or more rows and columns here, but x has "
            f"{' by '.join(str(w.length) for w in windows)}; use another border or a larger image"
        )
