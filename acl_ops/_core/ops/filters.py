"""The 3x3 filters: dilation, erosion and Sobel."""

from collections.abc import Sequence

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window, centred
from acl_ops._core.op import Op, Summary
from acl_ops._core.operand import Operand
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

    def square(self, windows: Sequence[Window]) -> tuple[Window, ...]:
        """The same results from windows no larger than they need be.

        A replicated or mirrored cell repeats one that the window holds already, so
        those borders are plain padding.
        """
        return tuple(
            centred(w.length, min(self.iterations, w.length), self.border) for w in windows
        )

    def cross_arms(self, windows: Sequence[Window]) -> list[int]:
        """Arm lengths of five-point passes that together equal the iterated cross.

        Each pass takes a cell and the four an arm away, with coordinates clamped to
        the image, and may double the diamond's radius. A constant border enters in
        the first pass alone; a valid one crops `iterations` cells off the result.
        """
        goal = min(self.iterations, sum(window.length for window in windows))
        arms: list[int] = []
        while (radius := sum(arms)) < goal:
            arms.append(min(max(radius, 1), goal - radius))
        return arms


class Sobel(Op):
    """The results are gx and gy. Three differences add up as `(first + last) + 2 * middle`."""

    border: Border

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return ["int16" if dtypes.ITEMSIZE[inputs[0]] == 1 else dtypes.float_for(inputs[0])] * 2

    def window(self, number: int, length: int) -> Window:
        return centred(length, 1, self.border)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        _check_room(windows)


def _check_room(windows: Sequence[Window]) -> None:
    if any(window.length and window.outputs < 1 for window in windows):
        raise ValueError(
            f"border='valid' needs {windows[0].size} or more rows and columns here, but x has "
            f"{' by '.join(str(w.length) for w in windows)}; use another border or a larger image"
        )
