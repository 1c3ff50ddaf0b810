"""Dilation, erosion, opening and closing, as passes of Reduce."""

from collections.abc import Sequence
from math import prod

from acl_ops._core.footprints import CROSS, Footprint
from acl_ops._core.geometry import Border, Window, check_room, is_zero
from acl_ops._core.op import Summary
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.pooling import Reduce, Sliding
from acl_ops._core.statistics import MAX, Extreme

_REPLICATE = Border("replicate")
#: A footprint of up to so many cells is quick on any small input. Left as it is, it shares its GPU
#: program among all sizes of input.
_MOST_UNFOLDED_CELLS = 1024


class Morphology(Summary, Composite):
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
    def may_find_nothing(self) -> bool:
        centre = tuple(side // 2 for side in self.footprint.shape)
        return self.border.mode == "absent" and not self.footprint.cells[centre]

    @property
    def can_fuse(self) -> bool:
        return not (self.wraps and (self.then or self.iterations > 1))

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
        check_room(windows)
        super().check(windows, outputs)

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        """Each pass runs on the result of the last, and on its mask.

        Passes meet a border's copies in the order of the whole window, which decides the cell that
        gets the gradient of a tie.
        """
        passes = [each for extreme in self.extremes for each in self._passes(extreme, windows)]
        dtypes, results = [x.dtype for x in inputs], inputs
        if len(passes) == 1:
            return steps.apply(passes[0].but(holes=self.holes), *inputs, dtypes=dtypes)
        for each in passes:
            results = tuple(steps.apply(each, *results, dtypes=dtypes))
        return holes.keep_missing(steps, self, inputs, results)

    def _passes(self, extreme: Extreme, windows: Sequence[Window]) -> list[Reduce]:
        border = None if self.border.mode in ("absent", "valid") else self.border
        unplaced = Reduce(
            axes=self.axes,
            statistic=extreme,
            sliding=(),
            border=border,
            omit_nan=self.omit_nan,
            holes=self.holes._replace(keep=False),
            masked=self.masked,
        )
        if self.is_odd_box:
            return [self._box_pass(unplaced, windows)]
        if self.footprint == CROSS:
            return self._cross_passes(unplaced, windows)
        return [self._footprint_pass(unplaced, extreme, windows)] * self.iterations

    def _box_pass(self, unplaced: Reduce, windows: Sequence[Window]) -> Reduce:
        """All iterations of a box as one larger box."""
        mode, sliding = self.border.mode, []
        for side, window in zip(self.footprint.shape, windows, strict=True):
            radius = side // 2 * self.iterations
            is_periodic = mode in ("mirror", "reflect", "wrap")
            radius = (
                _in_same_phase(mode, radius, window) if is_periodic else self._cut(radius, window)
            )
            sliding.append(self._sliding(radius, radius))
        border = None if mode == "replicate" else unplaced.border
        return unplaced.but(sliding=tuple(sliding), border=border)

    def _cross_passes(self, unplaced: Reduce, windows: Sequence[Window]) -> list[Reduce]:
        """A pass for each of `_cross_arms`. A constant or mirrored border enters in the first."""
        mode, passes = self.border.mode, []
        for arm in self._cross_arms(windows):
            steps = [self._cut(arm, window) for window in windows]
            if mode == "wrap":
                steps = [arm if w.is_symbolic else arm % w.length or w.length for w in windows]
            sliding = tuple(self._sliding(1, 1, step) for step in steps)
            passes.append(unplaced.but(sliding=sliding, footprint=CROSS))
            if mode not in ("wrap", "valid"):
                unplaced = unplaced.but(border=_REPLICATE)
        return passes

    def _footprint_pass(
        self, unplaced: Reduce, extreme: Extreme, windows: Sequence[Window]
    ) -> Reduce:
        """One iteration of any other footprint."""
        footprint = self.footprint.reflected() if extreme is MAX else self.footprint
        reaches = [_reach(side, extreme) for side in footprint.shape]
        is_large = prod(footprint.shape) > _MOST_UNFOLDED_CELLS
        for axis, window in enumerate(windows if is_large else ()):
            before, after = reaches[axis]
            if (reach := self._cut(min(before, after), window)) < min(before, after):
                footprint = footprint.folded(axis, before, reach, self.border)
                reaches[axis] = reach, reach
        sliding = tuple(self._sliding(*each) for each in reaches)
        return unplaced.but(sliding=sliding, footprint=None if footprint.is_box else footprint)

    def _sliding(self, before: int, after: int, step: int = 1) -> Sliding:
        """The options for so many taps before a cell and after it, `step` apart."""
        padding = (0, 0) if self.border.mode == "valid" else (before * step, after * step)
        return Sliding(before + 1 + after, 1, step, padding)

    def _cut(self, distance: int, window: Window) -> int:
        """The distance, cut short where going further would only meet the same cells again."""
        is_exact = self.border.mode == "valid" or window.is_symbolic
        return distance if is_exact else min(distance, max(window.length, 1))

    def _cross_arms(self, windows: Sequence[Window]) -> list[int]:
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
