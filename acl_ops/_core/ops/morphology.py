"""Dilation, erosion, opening and closing, as passes of Reduce."""

from collections.abc import Sequence
from math import prod

from acl_ops._core.footprints import CROSS, Footprint
from acl_ops._core.geometry import Border, Window, check_room, is_zero
from acl_ops._core.op import Summary
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.mixed_borders import with_any_border
from acl_ops._core.pipeline.pooling import Reduce, Sliding
from acl_ops._core.statistics import MAX, Extreme

#: What a border has become once a pass of the cross has taken it in.
_AFTER_FIRST_PASS = dict.fromkeys(("absent", "constant", "mirror", "reflect"), "replicate")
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
        return self.border.has("absent") and not self.footprint.cells[centre]

    @property
    def can_fuse(self) -> bool:
        return not (self.wraps and (self.then or self.iterations > 1))

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return inputs[:1]

    def window(self, number: int, length: int) -> Window:
        reaches = [_reach(self.footprint.shape[number], extreme) for extreme in self.extremes]
        before, after = (self.iterations * sum(each) for each in zip(*reaches, strict=True))
        if self._mode(number) == "valid":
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
            only = with_any_border(passes[0].but(holes=self.holes))
            return steps.apply(only, *inputs, dtypes=dtypes)
        for each in passes:
            results = tuple(steps.apply(with_any_border(each), *results, dtypes=dtypes))
        return holes.keep_missing(steps, self, inputs, results)

    def _passes(self, extreme: Extreme, windows: Sequence[Window]) -> list[Reduce]:
        unplaced = Reduce(
            axes=self.axes,
            statistic=extreme,
            sliding=(),
            border=_of_pooling(self.border),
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
        sliding = []
        for number, window in enumerate(windows):
            mode, radius = self._mode(number), self.footprint.shape[number] // 2 * self.iterations
            is_periodic = mode in ("mirror", "reflect", "wrap")
            radius = (_in_same_phase if is_periodic else _cut)(mode, radius, window)
            sliding.append(_sliding(mode, radius, radius))
        border = _of_pooling(self.border.changed({"replicate": "absent"}))
        return unplaced.but(sliding=tuple(sliding), border=border)

    def _cross_passes(self, unplaced: Reduce, windows: Sequence[Window]) -> list[Reduce]:
        """A pass for each of `_cross_arms`. A constant or mirrored border enters in the first."""
        modes, passes = [*map(self._mode, range(len(windows)))], []
        for arm in self._cross_arms(windows):
            sliding = tuple(
                _sliding(mode, 1, 1, _cross_step(mode, arm, window))
                for mode, window in zip(modes, windows, strict=True)
            )
            passes.append(unplaced.but(sliding=sliding, footprint=CROSS))
            unplaced = unplaced.but(border=_of_pooling(self.border.changed(_AFTER_FIRST_PASS)))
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
            if (reach := _cut(self._mode(axis), min(before, after), window)) < min(before, after):
                footprint = footprint.folded(axis, before, reach, self.border.along(axis))
                reaches[axis] = reach, reach
        sliding = tuple(_sliding(self._mode(axis), *each) for axis, each in enumerate(reaches))
        return unplaced.but(sliding=sliding, footprint=None if footprint.is_box else footprint)

    def _mode(self, number: int) -> str:
        return self.border.along(number).mode

    def _cross_arms(self, windows: Sequence[Window]) -> list[int]:
        """Arm lengths of five-point passes that together equal the iterated cross.

        Each pass takes a cell and the four an arm away, with coordinates clamped to
        the image, and may double the diamond's radius. A constant border enters in
        the first pass alone; a valid one crops `iterations` cells off the result.
        """
        goal = self.iterations
        if not (self.border.has("valid") or any(window.is_symbolic for window in windows)):
            goal = min(goal, sum(window.length for window in windows))
        arms: list[int] = []
        while (radius := sum(arms)) < goal:
            arms.append(min(max(radius, 1), goal - radius))
        return arms


def _of_pooling(border: Border) -> Border | None:
    """The border as a pooling has it, for which "valid" is only a lack of padding."""
    border = border.changed({"valid": "absent"})
    return None if border.mode == "absent" else border


def _sliding(mode: str, before: int, after: int, step: int = 1) -> Sliding:
    """The options for so many taps before a cell and after it, `step` apart."""
    padding = (0, 0) if mode == "valid" else (before * step, after * step)
    return Sliding(before + 1 + after, 1, step, padding)


def _cut(mode: str, distance: int, window: Window) -> int:
    """The distance, cut short where going further would only meet the same cells again."""
    is_exact = mode == "valid" or window.is_symbolic
    return distance if is_exact else min(distance, max(window.length, 1))


def _cross_step(mode: str, arm: int, window: Window) -> int:
    """The least distance between taps that meets the same cells as this arm."""
    if mode == "wrap" and not window.is_symbolic:
        return arm % window.length or window.length
    return _cut(mode, arm, window)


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
