"""Window primitives whose axes have different borders, which no kernel takes.

A pooling of one tap adds each of the weaker borders to the input. The primitive then makes the
strongest itself, so that is the one which wins where they meet.
"""

from collections.abc import Sequence
from typing import Any, Self

from acl_ops._core.geometry import Border, Window
from acl_ops._core.lazy import cached_property
from acl_ops._core.op import Op, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline import holes
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.lowering import Composite, Lowering, Value
from acl_ops._core.pipeline.pooling import Pool, Reduce, Sliding
from acl_ops._core.statistics import MAX

#: From weakest to strongest. Copies give the same in any order. Only an input can wrap in a chain
#: that runs in bands, and an extreme can mostly do without "replicate".
_STRENGTHS = ("wrap", "mirror", "reflect", "replicate", "constant", "absent")


def with_any_border(op: Pool | Correlate) -> Op:
    """The primitive itself, or if its border is mixed a Composite that stands for it."""
    if not (op.border and op.border.modes):
        return op
    composite = MixedPool if isinstance(op, Pool) else MixedCorrelate
    return composite(primitive=type(op), **op.options)


class _Mixed(Composite):
    """It has a primitive's options besides its own, and that one's windows and results."""

    primitive: type[Op]
    border: Border

    @cached_property
    def call(self) -> Any:
        return self.primitive(**{k: v for k, v in self.options.items() if k != "primitive"})

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        results: Sequence[str] = self.call.result_dtypes(*inputs)
        return results

    def window(self, number: int, length: int) -> Window:
        window: Window = self.call.window(number, length)
        return window

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        self.call.check(windows, outputs)

    def _modes(self, sliding: Sequence[Sliding]) -> dict[str, list[int]]:
        """The numbers of the axes that each mode pads, from the weakest mode to the strongest."""
        modes: dict[str, list[int]] = {mode: [] for mode in _STRENGTHS}
        for number, each in enumerate(sliding):
            if each.padding != (0, 0):
                modes[self.border.modes[number]].append(number)
        return {mode: numbers for mode, numbers in modes.items() if numbers}

    def _add_border(
        self,
        steps: Lowering,
        numbers: Sequence[int],
        sliding: Sequence[Sliding],
        cells: Value,
        *masks: Value,
    ) -> tuple[Value, ...]:
        """The cells and any mask, with the border that these axes share."""
        border = self.border.along(numbers[0])
        adding = Reduce(
            axes=tuple(self.axes[number] for number in numbers),
            statistic=MAX,
            sliding=tuple(_one_tap(sliding[number]) for number in numbers),
            border=border,
        )
        unmasking = adding if border.copies else adding.but(border=border._replace(value=0))
        return *steps.apply(adding, cells), *(steps.apply(unmasking, mask)[0] for mask in masks)


class MixedPool(_Mixed, Summary):
    """A Reduce or a Rank with a mixed border. Padding can count only along "absent" axes."""

    def with_missing_cells(self) -> Self:
        return self.but(**self.call.with_missing_cells().options)

    @property
    def may_find_nothing(self) -> bool:
        return bool(self.call.may_find_nothing)

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        sliding, bordered = [*map(self._sliding, range(len(windows)), windows)], inputs
        *weaker, (mode, kept) = self._modes(sliding).items() or [("absent", [])]
        for _, numbers in weaker:
            bordered = self._add_border(steps, numbers, sliding, *bordered)
        pooling = self.call.but(
            sliding=tuple(
                each if number in kept else _without_padding(each)
                for number, each in enumerate(sliding)
            ),
            border=None if mode == "absent" else self.border.along(kept[0]),
            count_padding=self.count_padding and mode == "absent",
            holes=self.holes._replace(keep=False),
        )
        dtypes = [*self.result_dtypes(inputs[0].dtype), "bool"] if inputs[1:] else []
        results = steps.apply(pooling, *bordered, dtypes=dtypes)
        return holes.keep_missing(steps, self, inputs, results)

    def _sliding(self, number: int, window: Window) -> Sliding:
        """The options that give these windows: the call's, for any length, or else a piece's."""
        own: Sliding = self.call.sliding[number]
        if window.is_symbolic or window == self.window(number, window.length):
            return own
        after = window.of_bordered_cells().after
        overhang = window.reach - window.length - after
        return own._replace(padding=(window.before, after), overhang=overhang)


class MixedCorrelate(_Mixed):
    """A Correlate with a mixed border. It adds all of that, as "valid" has the tuned kernels."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        sliding = [Sliding(1, padding=padding) for padding in self.call.padding]
        for numbers in self._modes(sliding).values():
            inputs = self._add_border(steps, numbers, sliding, *inputs)
        inner = self.call.but(border=Border("valid"), padding=((0, 0),) * len(windows))
        return steps.apply(inner, *inputs)


def _one_tap(sliding: Sliding) -> Sliding:
    """The options of a window for each input cell, and for each cell of this padding."""
    pads_for = (sliding.span, sliding.stride) if isinstance(sliding.padding, str) else None
    return Sliding(1, padding=sliding.padding, pads_for=pads_for)


def _without_padding(sliding: Sliding) -> Sliding:
    """The options of the same windows, once their padding is input."""
    return sliding._replace(padding=(0, 0), overhang=sliding.most_overhang)
