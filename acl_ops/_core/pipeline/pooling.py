"""The primitives Reduce and Rank, which take a statistic of sliding windows."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, Self

from acl_ops._core.footprints import Footprint
from acl_ops._core.geometry import Window, excess_border, is_zero
from acl_ops._core.op import Summary
from acl_ops._core.operand import Operand
from acl_ops._core.statistics import MEDIAN, Extreme, Statistic

_AXIS_NAMES = {1: ["cells"], 2: ["rows", "columns"], 3: ["planes", "rows", "columns"]}
#: A border may always be so wide, and else as wide as the axis is long.
_WIDEST_BORDER = 1024
#: The most cells of a window that overlaps others, since each is still ranked by itself.
_MOST_RANKED_CELLS = 1 << 16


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
    #: The taps that count, unless all do. Only for extremes at stride 1. Where they all miss the
    #: input, and no result can be missing, it is the statistic's identity.
    footprint: Footprint | None = None
    #: The dtype of the values; by default the input's.
    dtype: str | None = None
    #: Whether the caller left `count_padding` to us.
    count_padding_by_default: bool = False

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        values = self.dtype or inputs[0]
        return [values, self.index_dtype] if self.indices else [values]

    @property
    def taps(self) -> list[Window]:
        """Windows with the Op's taps and strides but no lengths. A global one has one tap here."""
        return [Window(1, 1, s.size or 1, s.stride, s.dilation) for s in self.sliding]

    @property
    def may_find_nothing(self) -> bool:
        if self.footprint is None or self.border:
            return False
        own = tuple(int(each.padding[0]) // each.dilation for each in self.sliding)
        return not self.footprint.cells[own]

    @property
    def can_choose_omitted_nan(self) -> bool:
        """Whether a window of only omitted NaN still chooses its first cell for the gradient.

        So it is for the plain extremes of lines and planes, whose gradient follows their index.
        """
        is_plain = self.has_only_nan_missing and not (self.border or self.footprint)
        return is_plain and isinstance(self.statistic, Extreme) and len(self.axes) <= 2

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
        """A plain pooling of the same windows, in the input's dtype."""
        return Reduce(
            axes=self.axes, statistic=statistic, sliding=self.sliding, ceil_mode=self.ceil_mode
        )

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
                (_check_border if self.fills_padding(number) else _check_none_empty)(name, window)
        super().check(windows, outputs)
        lengths = [window.length for window in windows]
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

    They name a median's middle cell in stable order, or the first cell that holds a majority.
    """

    #: With `indices`, how many results hold them: 2 gives both middle cells of a median.
    choices: int = 1

    @property
    def chosen_cells(self) -> int:
        """The most cells that a result can be made of: 2, unless no count can be even."""
        is_padded = any(each.padding != (0, 0) for each in self.sliding) and not self.border
        is_odd = all(each.size and each.size % 2 for each in self.sliding)
        is_full = not (is_padded or self.ceil_mode or self.has_missing_cells)
        return 2 if self.statistic is MEDIAN and not (is_odd and is_full) else 1

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        values, *indices = super().result_dtypes(*inputs)
        return [values, *indices * self.choices]

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        super().check(windows, outputs)
        _check_ranked(self.statistic, windows)
        if self.border and (excess := excess_border(windows)):
            raise ValueError(f"for mode={self.statistic.name!r}, {excess}; use less padding")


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


def _check_border(name: str, window: Window) -> None:
    if max(window.before, window.after) > max(_WIDEST_BORDER, window.length):
        raise ValueError(
            f"padding with a border must be at most {_WIDEST_BORDER}, or x's {window.length} "
            f"{name} if that is more, got ({window.before}, {window.after})"
        )


def _check_ranked(statistic: Statistic, windows: Sequence[Window]) -> None:
    cells = prod(window.size for window in windows)
    if cells > _MOST_RANKED_CELLS and any(w.stride < w.span and w.outputs > 1 for w in windows):
        raise ValueError(
            f"mode={statistic.name!r} takes overlapping windows of at most {_MOST_RANKED_CELLS} "
            f"cells, but kernel_size {tuple(w.size for w in windows)} has {cells}; "
            "use a smaller window, or a stride as long as it"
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
