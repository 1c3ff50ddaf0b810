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

    def _modes(self, paddings: Sequence[tuple[int, int]]) -> dict[str, list[int]]:
        """The numbers of the axes that each mode pads, from the weakest mode to the strongest."""
        modes: dict[str, list[int]] = {mode: [] for mode in _STRENGTHS}
        for number, padding in enumerate(paddings):
            if not all(isinstance(side, int) and side == 0 for side in padding):
                modes[self.border.modes[number]].append(number)
        return {mode: numbers for mode, numbers in modes.items() if numbers}

    def _add_border(
        self,
        steps: Lowering,
        numbers: Sequence[int],
        paddings: Sequence[tuple[int, int]],
        cells: Value,
        *masks: Value,
    ) -> tuple[Value, ...]:
        """The cells and any mask, with the border that these axes share."""
        border = self.border.along(numbers[0])
        adding = Reduce(
            axes=tuple(self.axes[number] for number in numbers),
            statistic=MAX,
            sliding=tuple(Sliding(1, padding=paddings[number]) for number in numbers),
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
        return self.border.has("absent") and self.call.but(border=None).may_find_nothing

    @property
    def lowers_alike(self) -> bool:
        return all(each.stride == 1 for each in self.call.sliding)

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        """The stages follow `windows` and not the options, from which those of a piece differ."""
        paddings = [(w.before, w.after if w.is_symbolic else _reached(w)) for w in windows]
        *weaker, (mode, kept) = self._modes(paddings).items() or [("absent", [])]
        bordered = inputs
        for _, numbers in weaker:
            bordered = self._add_border(steps, numbers, paddings, *bordered)
        sliding = tuple(
            Sliding(
                w.size,
                w.stride,
                w.dilation,
                paddings[number] if number in kept else (0, 0),
                w.reach - w.length - paddings[number][1] if self.call.ceil_mode else None,
            )
            for number, w in enumerate(windows)
        )
        pooling = self.call.but(
            sliding=sliding,
            border=None if mode == "absent" else self.border.along(kept[0]),
            count_padding=self.count_padding and mode == "absent",
            holes=self.holes._replace(keep=False),
        )
        dtypes = [*self.result_dtypes(inputs[0].dtype), "bool"] if inputs[1:] else []
        return holes.keep_missing(
            steps, self, inputs, steps.apply(pooling, *bordered, dtypes=dtypes)
        )


class MixedCorrelate(_Mixed):
    """A Correlate with a mixed border. It adds all of that, as "valid" has the tuned kernels."""

    def lower(self, steps: Lowering, windows: Sequence[Window], *inputs: Value) -> Sequence[Value]:
        paddings = self.call.padding
        for numbers in self._modes(paddings).values():
            inputs = self._add_border(steps, numbers, paddings, *inputs)
        inner = self.call.but(border=Border("valid"), padding=((0, 0),) * len(windows))
        return steps.apply(inner, *inputs)


def _reached(window: Window) -> int:
    """How much of the padding after the input some window holds."""
    return window.of_bordered_cells().after
