"""Morphology and Sobel."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Self

from acl_ops._core import dtypes
from acl_ops._core.footprints import CROSS, SQUARE, Footprint
from acl_ops._core.geometry import Border, Window, centred, index_dtype_for, is_zero
from acl_ops._core.op import Backprop, Op, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.ops.adjoints import ChoiceAdjoint, SobelAdjoint
from acl_ops._core.ops.pooling import Pool, Sliding
from acl_ops._core.statistics import MAX, Extreme

_REPLICATE = Border("replicate")
#: A footprint of up to so many cells is quick on any small input. Left as it is, it shares its GPU
#: program among all sizes of input.
_MOST_UNFOLDED_CELLS = 1024


class Morphology(Summary):
    """Dilation, erosion, or one and then the other. Its windows cover all passes together."""

    statistic: Extreme
    #: The opposite extreme, of an opening or a closing.
    then: Extreme | None = None
    border: Border
    #: How often each extreme is taken.
    iterations: int
    #: The footprint as erosion has it. Dilation reflects it.
    footprint: Footprint

    @property
    def extremes(self) -> list[Extreme]:
        return [self.statistic, self.then] if self.then else [self.statistic]

    @property
    def is_odd_box(self) -> bool:
        return all(side % 2 for side in self.footprint.shape) and self.footprint.is_box

    @property
    def is_basic(self) -> bool:
        is_3x3 = self.footprint in (SQUARE, CROSS) and self.then is None
        has_border = self.border.mode in ("replicate", "mirror", "constant", "valid")
        return is_3x3 and has_border and super().is_basic

    def as_basic(self) -> Self | None:
        if self.border.mode in ("absent", "reflect"):
            return self.but(border=_REPLICATE).as_basic()
        return super().as_basic()

    @property
    def can_fuse(self) -> bool:
        return not (self.wraps and (self.then or self.iterations > 1))

    def parts(self, windows: Sequence[Window]) -> Sequence[Op]:
        if self.as_basic():
            return [self]
        *earlier, last = self.passes(windows)
        return [*earlier, last.but(holes=self.holes)]

    def with_first_axis(self) -> Self:
        footprint = self.footprint._replace(shape=(1, *self.footprint.shape))
        return super().with_first_axis().but(footprint=footprint)

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return inputs[:1]

    def window(self, number: int, length: int) -> Window:
        reaches = [_reach(self.footprint.shape[number], extreme) for extreme in self.extremes]
        before, after = (self.iterations * sum(each) for each in zip(*reaches, strict=True))
        if self.border.mode == "valid":
            outputs = 0 if is_zero(length) else length - before - after
            return Window(length, outputs, before + 1 + after)
        return Window(length, length, before + 1 + after, before=before, after=after)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        _check_room(windows)
        super().check(windows, outputs)

    def gradient(self) -> Backprop | None:
        # A mirrored copy may come before an equal input cell, and then its original wins the tie.
        is_padding = self.border.mode in ("replicate", "valid")
        if not (self.is_basic and self.footprint == SQUARE and is_padding):
            return None
        padding = 0 if self.border.mode == "valid" else self.iterations
        sliding = (Sliding(2 * self.iterations + 1, padding=(padding, padding)),) * len(self.axes)
        return Pool(axes=self.axes, statistic=self.statistic, sliding=sliding).gradient()

    def passes(self, windows: Sequence[Window], keeps_order: bool = False) -> list[Pool]:
        """Poolings that give the result, each run on that of the last and on its mask.

        `holes.keep` is left to do after them. Their windows need no checking, and may fail it.
        With `keeps_order` they meet a border's copies in the order of the whole window, which
        decides the cell that gets the gradient of a tie.
        """
        return [
            each
            for extreme in self.extremes
            for each in self._passes_of(extreme, windows, keeps_order)
        ]

    def _passes_of(
        self, extreme: Extreme, windows: Sequence[Window], keeps_order: bool
    ) -> list[Pool]:
        mode, shape = self.border.mode, self.footprint.shape
        border = None if mode in ("absent", "valid") else self.border

        def needed(distance: int, window: Window) -> int:
            """The distance, cut short where going further would only meet the same cells again."""
            is_exact = mode == "valid" or window.is_symbolic
            return distance if is_exact else min(distance, max(window.length, 1))

        def pooling(reaches: list[tuple[int, int]], steps: list[int], **options: object) -> Pool:
            sliding = tuple(
                Sliding(a + 1 + b, 1, step, (0, 0) if mode == "valid" else (a * step, b * step))
                for (a, b), step in zip(reaches, steps, strict=True)
            )
            return Pool(
                axes=self.axes,
                statistic=extreme,
                sliding=sliding,
                omit_nan=self.omit_nan,
                holes=self.holes._replace(keep=False),
                masked=self.masked,
            ).but(**options)

        ones = [1] * len(shape)
        if self.is_odd_box:
            is_periodic = keeps_order and mode in ("mirror", "reflect", "wrap")
            shortened = partial(_in_same_phase, mode) if is_periodic else needed
            radii = map(shortened, (side // 2 * self.iterations for side in shape), windows)
            # Such a window holds the originals of all other borders.
            kept = border if is_periodic or mode in ("constant", "wrap") else None
            return [pooling([(radius, radius) for radius in radii], ones, border=kept)]
        if self.footprint == CROSS:
            passes: list[Pool] = []
            for arm in self.cross_arms(windows):
                steps = [needed(arm, window) for window in windows]
                if mode == "wrap":
                    steps = [arm if w.is_symbolic else arm % w.length or w.length for w in windows]
                elif (mode == "mirror" and not keeps_order) or (passes and mode != "valid"):
                    border = _REPLICATE
                passes.append(pooling([(1, 1)] * 2, steps, border=border, footprint=CROSS))
            return passes
        footprint = self.footprint.reflected() if extreme is MAX else self.footprint
        reaches = [_reach(side, extreme) for side in shape]
        for axis, window in enumerate(windows if prod(shape) > _MOST_UNFOLDED_CELLS else ()):
            before, after = reaches[axis]
            if (reach := needed(min(before, after), window)) < min(before, after):
                footprint = footprint.folded(axis, before, reach, self.border)
                reaches[axis] = reach, reach
        one = pooling(
            reaches, ones, border=border, footprint=None if footprint.is_box else footprint
        )
        return [one] * self.iterations

    def square(self, windows: Sequence[Window]) -> tuple[Window, ...]:
        """The same results from windows no larger than they need be.

        A replicated or mirrored cell repeats one that the window holds already, so
        those borders are plain padding.
        """

        def shortened(w: Window) -> Window:
            excess = max(self.iterations - w.length, 0)
            before, after = w.before - excess, max(w.after - excess, 0)
            return w._replace(size=w.size - 2 * excess, before=before, after=after)

        return tuple(w if w.is_symbolic else shortened(w) for w in windows)

    def cross_arms(self, windows: Sequence[Window]) -> list[int]:
        """Arm lengths of five-point passes that together equal the iterated cross.

        Each pass takes a cell and the four an arm away, with coordinates clamped to
        the image, and may double the diamond's radius. A constant border enters in
        the first pass alone; a valid one crops `iterations` cells off the result.
        """
        goal = self.iterations
        if self.border.mode != "valid" and not any(window.is_symbolic for window in windows):
            goal = min(goal, sum(window.length for window in windows))
        arms: list[int] = []
        while (radius := sum(arms)) < goal:
            arms.append(min(max(radius, 1), goal - radius))
        return arms


def _in_same_phase(mode: str, radius: int, window: Window) -> int:
    """The least radius whose windows start at the same cell of a periodic border, and hold the
    same cells."""
    if window.is_symbolic or radius <= window.length:
        return radius
    period = {"wrap": window.length, "reflect": 2 * window.length, "mirror": 2 * window.length - 2}
    return window.length + (radius - window.length) % max(period[mode], 1)


def _reach(side: int, extreme: Extreme) -> tuple[int, int]:
    """How far a footprint reaches before its own cell, and after it."""
    more, less = side // 2, (side - 1) // 2
    return (less, more) if extreme is MAX else (more, less)


class Cross(Summary):
    """One pass of an iterated cross, where it needs no border: a cell and the four an arm away."""

    statistic: Extreme
    arm: int

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [*inputs, self.index_dtype] if self.indices else [*inputs]

    def window(self, number: int, length: int) -> Window:
        return Window(length, 0 if is_zero(length) else length - 2 * self.arm, 3, dilation=self.arm)

    def gradient(self) -> Backprop:
        dtype = index_dtype_for([Window(1, 1, 3, dilation=self.arm)] * len(self.axes))
        return Backprop(self.but(indices=True, index_dtype=dtype), ChoiceAdjoint(axes=self.axes))


class Sobel(Op):
    """The Sobel derivatives gx and gy, which are NaN where any of the nine cells is missing.

    Three differences add up as `(first + last) + 2 * middle`.
    """

    #: Never "reflect", which one cell out is "replicate".
    border: Border

    @property
    def cell_rule(self) -> Summary:
        """A Summary with the same border and missing cells, the form that back ends know."""
        return Summary(statistic=MAX, border=self.border, omit_nan=self.omit_nan, holes=self.holes)

    @property
    def is_basic(self) -> bool:
        return not self.has_missing_cells and self.border.mode != "wrap"

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        is_short = dtypes.ITEMSIZE[inputs[0]] == 1 and not self.has_missing_cells
        return ["int16" if is_short else dtypes.float_for(inputs[0])] * 2

    def window(self, number: int, length: int) -> Window:
        return centred(length, 1, self.border)

    def gradient(self) -> Backprop | None:
        backward = SobelAdjoint(axes=self.axes, border=self.border)
        return Backprop(self, backward) if self.is_basic else None

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        _check_room(windows)


def _check_room(windows: Sequence[Window]) -> None:
    if any(window.length and window.outputs < 1 for window in windows):
        needed = " by ".join(str(window.size) for window in windows)
        given = " by ".join(str(window.length) for window in windows)
        raise ValueError(
            f"border='valid' needs {needed} or more cells here, but x has {given}; "
            "use another border or a larger image"
        )
