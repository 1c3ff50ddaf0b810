"""The primitives Reduce and Rank, which take a statistic of sliding windows."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, Self

from acl_ops._core.footprints import Footprint
from acl_ops._core.geometry import Window, excess_border, is_zero
from acl_ops._core.op import Summary
from acl_ops._core.operand import Operand
from acl_ops._core.positions import MIDDLE, Position
from acl_ops._core.statistics import Extreme, Quantile, Statistic

_AXIS_NAMES = {1: ["cells"], 2: ["rows", "columns"], 3: ["planes", "rows", "columns"]}
#: A border may always be so wide, and else as wide as the axis is long.
_WIDEST_BORDER = 1024
#: The most cells of a window that overlaps others. A thread then holds a few such windows.
_MOST_RANKED_CELLS = 1 << 20


class Sliding(NamedTuple):
    """The options for one axis."""

    #: The taps of a window, or None for the whole axis.
    size: int | None
    stride: int = 1
    dilation: int = 1
    #: (before, after), "same" or "same_lower".
    padding: tuple[int, int] | str = (0, 0)
    #: In place of the usual `most_overhang`.
    overhang: int | None = None
    #: The span and the stride that "same" pads for, if not its own. It then has a single tap.
    pads_for: tuple[int, int] | None = None

    @property
    def span(self) -> int:
        return self.dilation * ((self.size or 1) - 1) + 1

    @property
    def most_overhang(self) -> int:
        """How far `ceil_mode` lets a window reach past the padding."""
        if self.overhang is not None or isinstance(self.padding, str):
            return self.overhang or 0
        # One more window, unless it would start past the input. Of several such, one goes.
        return max(min(self.stride - 1, self.span - 1 - self.padding[1]), -1)


def sliding_of(windows: Sequence[Window]) -> tuple[Sliding, ...]:
    """The options that give these windows. All that they reach past the input is padding."""
    return tuple(
        Sliding(w.size, w.stride, w.dilation, (w.before, max(w.reach - w.length, 0)))
        for w in windows
    )


class Pool(Summary):
    """What Reduce and Rank have in common: their windows, and their options.

    A border fills the padding, but not the cells beyond it that `ceil_mode` adds.
    """

    #: One for each axis.
    sliding: tuple[Sliding, ...]
    ceil_mode: bool = False
    #: The taps that count, unless all do. Only at stride 1, and only extremes may dilate it. Where
    #: they all miss the input, and no result can be missing, it is the statistic's identity.
    footprint: Footprint | None = None
    #: The dtype of the values; by default the input's.
    dtype: str | None = None
    #: Whether the caller left `count_padding` to us.
    count_padding_by_default: bool = False
    #: What a Spread takes off its divisor. `holes.min_count` is then greater than this.
    ddof: int = 0
    #: The argument that gave the windows, as errors name it.
    argument: str = "kernel_size"

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        values = self.dtype or inputs[0]
        return [values, self.index_dtype] if self.indices else [values]

    @property
    def taps(self) -> list[Window]:
        """Windows with the Op's taps and strides but no lengths. A global one has one tap here."""
        return [Window(1, 1, s.size or 1, s.stride, s.dilation) for s in self.sliding]

    @property
    def may_find_nothing(self) -> bool:
        if self.footprint is None or (self.border and not self.border.has("absent")):
            return False
        return not self.footprint.cells[self._anchor]

    @property
    def _anchor(self) -> tuple[int, ...]:
        """The tap of a footprint that lies on the input's cell with the result's own index."""
        return tuple(int(each.padding[0]) // each.dilation for each in self.sliding)

    def finds_nothing(self, lengths: Sequence[int]) -> bool:
        """Whether some window of a filter holds no cell, or for a symbolic length may."""
        if not (self.footprint and self.may_find_nothing):
            return False
        ends = [None if self.fills_padding(number) else n for number, n in enumerate(lengths)]
        is_symbolic = not all(isinstance(length, int | None) for length in ends)
        return is_symbolic or self.footprint.can_miss(self._anchor, ends)

    def cells_in(self, windows: Sequence[Window]) -> int:
        """How many taps one of these windows has, padding included."""
        return self.footprint.taps if self.footprint else prod(window.size for window in windows)

    @property
    def has_redundant_border(self) -> bool:
        """Whether it is an extreme, and each window holds the originals of all its copies."""
        is_box = self.footprint is None and all(each.dilation == 1 for each in self.sliding)
        if not (self.border and is_box and isinstance(self.statistic, Extreme)):
            return False
        if self.least_count > 1:
            return False  # Copies count.
        mirrors = self.border.mode in ("mirror", "reflect") and not self.ceil_mode
        return (mirrors or self.border.mode == "replicate") and all(
            _holds_originals(each, mirrors) for each in self.sliding
        )

    def with_first_axis(self) -> Self:
        lifted = super().with_first_axis().but(sliding=(Sliding(1), *self.sliding))
        footprint = self.footprint and self.footprint._replace(shape=(1, *self.footprint.shape))
        return lifted.but(footprint=footprint)

    @property
    def is_plain(self) -> bool:
        """Whether it takes all the input cells of each window and no others, and misses none."""
        return not (self.border or self.footprint or self.has_missing_cells or self.least_count)

    def plain(self, statistic: Statistic) -> "Reduce":
        """A pooling of the same windows in the input's dtype, with no border or missing cells."""
        options: dict[str, Any] = {"ceil_mode": self.ceil_mode, "footprint": self.footprint}
        return Reduce(axes=self.axes, statistic=statistic, sliding=self.sliding, **options)

    def over(self, chosen: slice) -> Self:
        """This pooling over only some of its axes."""
        return self.but(axes=self.axes[chosen], sliding=self.sliding[chosen])

    def with_missing_cells(self) -> Self:
        masked = super().with_missing_cells()
        changes = self.count_padding and self.count_padding_by_default
        return masked.but(count_padding=False) if changes else masked

    def window(self, number: int, length: int) -> Window:
        sliding = self.sliding[number]
        size, stride, dilation, padding, _, pads_for = sliding
        if is_zero(length):
            return Window(0, 0, size or 1, stride, dilation)
        if size is None:
            return Window(length, 1, length)
        if isinstance(padding, str):
            before, after = _same_padding(padding, length, *pads_for or (sliding.span, stride))
            outputs = before + length + after if pads_for else (length - 1) // stride + 1
            return Window(length, outputs, size, stride, dilation, before, after)
        before, after = padding
        # From the input's end.
        last_start = after - sliding.span + (sliding.most_overhang if self.ceil_mode else 0)
        outputs = (before + length + last_start) // stride + 1
        return Window(length, outputs, size, stride, dilation, before, after)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        for number, window in enumerate(windows):
            if window.length:
                name = _AXIS_NAMES[len(windows)][number]
                _check_window(name, window)
                if self.fills_padding(number):
                    _check_border(self.argument, name, window)
                else:
                    _check_none_empty(name, window)
        super().check(windows, outputs)
        lengths, dtype = [window.length for window in windows], outputs[0].dtype
        if self.least_count and not self.can_mark(dtype) and self.finds_nothing(lengths):
            raise ValueError(
                f"{self.argument} meets no cell of x at some positions in lengths {lengths}, which "
                f"{dtype} cannot show; give a border or nodata, pass a masked array, or use floats"
            )
        if self.indices and outputs[1].dtype == "int32" and prod(lengths) > 2**31:
            raise ValueError(
                "return_indices=True needs 64-bit integers for a plane of "
                f"{' by '.join(map(str, lengths))}; enable them, or pool planes of at most "
                "2**31 cells"
            )


class Reduce(Pool):
    """A statistic that can be merged from those of a window's parts. Indices need no border."""


class Rank(Pool):
    """A statistic that needs all of a window's cells at once. Indices need no border.

    They name a quantile's lower cell in stable order, or the first cell that holds a majority.
    """

    #: For a Quantile.
    position: Position = MIDDLE
    #: With `indices`, how many results hold them: 2 gives a quantile's lower and upper cells.
    choices: int = 1

    @property
    def chosen_cells(self) -> int:
        """The most cells that a result can be made of: 2, unless no count leaves a remainder."""
        if not isinstance(self.statistic, Quantile) or self.position.denominator == 1:
            return 1
        is_padded = any(each.padding != (0, 0) for each in self.sliding) and not self.border
        is_known = all(each.size for each in self.sliding)
        is_full = is_known and not (is_padded or self.ceil_mode or self.has_missing_cells)
        return 1 if is_full and not self.position.among(self.cells_in(self.taps))[1] else 2

    @property
    def gives_remainders(self) -> bool:
        """Whether a last result, after the indices, has each window's remainder as int32.

        The middle needs none, since its two cells always weigh the same.
        """
        return self.indices and self.choices == 2 and self.position != MIDDLE

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        values, *indices = super().result_dtypes(*inputs)
        return [values, *indices * self.choices, *(["int32"] if self.gives_remainders else [])]

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        super().check(windows, outputs)
        cells, mode = prod(window.size for window in windows), f"mode={self.statistic.name!r}"
        if cells > _MOST_RANKED_CELLS and any(w.stride < w.span and w.outputs > 1 for w in windows):
            raise ValueError(
                f"{mode} takes overlapping windows of at most {_MOST_RANKED_CELLS} cells, but "
                f"{self.argument} {tuple(w.size for w in windows)} has {cells}; use a smaller "
                "one, or pool with a stride as long as it"
            )
        if self.border and (excess := excess_border(windows)):
            raise ValueError(
                f"for {mode}, {excess}; use less padding, or a smaller {self.argument}"
            )


def _same_padding(name: str, length: int, span: int, stride: int) -> tuple[int, int]:
    """The padding that gives `ceil(length / stride)` windows."""
    total = (length - 1) // stride * stride + span - length
    total = total if span >= stride else total * ((total + stride) // stride)
    before = total // 2 if name == "same" else total - total // 2
    return before, total - before


def _holds_originals(sliding: Sliding, mirrors: bool) -> bool:
    """Whether the windows reach as far into the input as their copies come from."""
    size, padding = sliding.size or 0, sliding.padding
    if isinstance(padding, str):
        return not sliding.pads_for and (size % 2 == 1 or not mirrors)
    return (2 if mirrors else 1) * max(padding) < size


def _check_border(argument: str, name: str, window: Window) -> None:
    if max(window.before, window.after) > max(_WIDEST_BORDER, window.length):
        subject = "padding" if argument == "kernel_size" else f"the reach of {argument}"
        raise ValueError(
            f"{subject} with a border must be at most {_WIDEST_BORDER}, or x's {window.length} "
            f"{name} if that is more, got ({window.before}, {window.after})"
        )


def _check_window(name: str, window: Window) -> None:
    if window.outputs < 1:
        raise ValueError(
            f"kernel_size {window.size} with dilation {window.dilation} spans {window.span} "
            f"{name}, but x has {window.length} and padding adds {window.before + window.after}; "
            "use a smaller window, more padding or other axes"
        )


def _check_none_empty(name: str, window: Window) -> None:
    if (empty := window.first_empty()) is not None:
        raise ValueError(
            f"padding ({window.before}, {window.after}) with kernel_size {window.size} and "
            f"dilation {window.dilation} leaves window {empty} with none of x's {window.length} "
            f"{name}; use less padding or dilation, or a border"
        )
