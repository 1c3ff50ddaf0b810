"""`correlate` and `gaussian`, as passes of Correlate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_ops._core.geometry import Border, Window, check_room
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.correlate import Correlate, Filter, filter_window, sides_of, weights_of
from acl_ops._core.pipeline.lowering import Lowering, Value
from acl_ops._core.pipeline.weighted import Weighted

#: Two axes share a pass up to this side. Beyond it, a tile that stays in cache is mostly halo.
_LONGEST_SHARED_SIDE = 65
#: Where borders meet, the one that is made last prevails. Those that copy come first.
_PRECEDENCE = {"constant": 1, "absent": 2}


class _Pass(NamedTuple):
    """One Correlate. It makes the border of some axes, and applies factors that lie along some."""

    #: Numbers among the Op's axes. The bordered ones have one border, or else are "valid".
    bordered: list[int]
    weighted: list[int]
    factors: Filter


class WeightedFilter(Weighted):
    """A correlation with weights whose middle, at half their side, lies on a result's own cell."""

    #: One for each axis if the weights are an outer product, and else just those weights.
    factors: Filter
    strides: tuple[int, ...]
    border: Border

    @property
    def always_divides(self) -> bool:
        return any(self.border.along(n).mode == "absent" for n in range(len(self.axes)))

    @property
    def may_find_nothing(self) -> bool:
        middles = (w.cells[tuple(side // 2 for side in w.shape)] for w in self.factors)
        return self.always_divides and not all(middles)

    def window(self, number: int, length: int) -> Window:
        side, is_valid = sides_of(self.factors)[number], self.border.along(number).mode == "valid"
        before, after = (0, 0) if is_valid else (side // 2, (side - 1) // 2)
        return filter_window(length, side, self.strides[number], before, after)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        check_room(windows)
        super().check(windows, outputs)

    def sums(
        self, steps: Lowering, windows: Sequence[Window], x: Value, cval: float, dtype: str
    ) -> Value:
        work, (*others, last) = self.working_dtype(x.dtype, dtype), self._passes()
        for each in others:
            (x,) = steps.apply(self._correlate(each, windows, cval, work), x)
            cval = _filtered(cval, each.factors, x.dtype)
        return steps.apply(self._correlate(last, windows, cval, dtype), x)[0]

    def _passes(self) -> list[_Pass]:
        sides, numbers = sides_of(self.factors), range(len(self.axes))
        modes = [self.border.along(number).mode for number in numbers]
        is_dense = len(self.factors) < len(self.axes)
        used = [n for n in numbers if self.strides[n] > 1 or not self._leaves_alone(n)] or [0]
        used.sort(key=lambda n: (_PRECEDENCE.get(modes[n], 0), self.axes[n]))
        if is_dense:
            # One border is made with the sums, and each other by a copy before them.
            own = [n for n in used if modes[n] in (modes[used[-1]], "valid")]
            copies = [_Pass([n], [], ()) for n in used if n not in own]
            return [*copies, _Pass(own, used, self.factors)]
        groups, plane = [[number] for number in used], used[-2:]
        are_short = all(sides[n] <= _LONGEST_SHARED_SIDE for n in plane)
        if are_short and modes[plane[0]] == modes[plane[-1]]:
            groups[-2:] = [plane]
        return [_Pass(group, group, tuple(self.factors[n] for n in group)) for group in groups]

    def _leaves_alone(self, number: int) -> bool:
        """Whether the weights along an axis are a single 1."""
        if len(self.factors) < len(self.axes):
            return self.factors[0].shape[number] == 1
        return self.factors[number].data == weights_of(1).data

    def _correlate(
        self, each: _Pass, windows: Sequence[Window], cval: float, dtype: str
    ) -> Correlate:
        numbers = sorted({*each.bordered, *each.weighted})
        factors = tuple(w._replace(shape=tuple(w.shape[n] for n in numbers)) for w in each.factors)
        modes = [self.border.along(number).mode for number in each.bordered]
        mode = next((mode for mode in modes if mode != "valid"), "valid")
        constants = {"constant": Border("constant", cval), "absent": Border("constant", 0)}
        return Correlate(
            axes=tuple(self.axes[n] for n in numbers),
            filters=(factors or (weights_of([1]),),),
            border=constants.get(mode, Border(mode)),
            padding=tuple(
                (windows[n].before, windows[n].after) if n in each.bordered else (0, 0)
                for n in numbers
            ),
            strides=tuple(self.strides[n] if n in each.weighted else 1 for n in numbers),
            dtype=dtype,
            wide=self.is_wide,
        )


def _filtered(cval: float, factors: Filter, dtype: str) -> float:
    """What some factors make of a constant."""
    with np.errstate(all="ignore"):
        for weights in factors:
            cval = (weights.cells[weights.cells != 0] * cval).sum()
        return float(np.asarray(cval).astype(dtype))
