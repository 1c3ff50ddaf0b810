"""Pooling."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, Self

from acl_ops._core.footprints import Footprint
from acl_ops._core.geometry import Window, excess_border, index_dtype_for, is_zero
from acl_ops._core.op import Backprop, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.ops import adjoints
from acl_ops._core.statistics import Extreme, Ranked, Statistic, Total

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


class Pool(Summary):
    """A statistic of sliding windows.

    A border fills the padding, but not the cells beyond it that `ceil_mode` adds.
    """

    #: One for each axis.
    sliding: tuple[Sliding, ...]
    ceil_mode: bool = False
    #: The taps that count, unless all do. Only for extremes at stride 1, without indices. Where
    #: they all miss the input, and no result can be missing, it is the statistic's identity.
    footprint: Footprint | None = None
    #: The dtype of the values; by default the input's.
    dtype: str | None = None
    #: Whether the caller left `count_padding` to us.
    count_padding_by_default: bool = False

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        values = self.dtype or inputs[0]
        return [values, self.index_dtype] if self.indices else [values]

    @property
    def is_basic(self) -> bool:
        return super().is_basic and self.border is None and self.footprint is None

    def as_basic(self) -> Self | None:
        if self.border and isinstance(self.statistic, Extreme) and self._holds_its_copies():
            return self.but(border=None).as_basic()
        return super().as_basic()

    def _holds_its_copies(self) -> bool:
        """Whether each window holds the originals of all that its border copies."""
        if any(sliding.dilation > 1 for sliding in self.sliding) or self.border is None:
            return False
        return self.border.mode == "replicate" or (
            self.border.mode in ("mirror", "reflect")
            and not self.ceil_mode
            and all(
                size and (size % 2 if isinstance(padding, str) else 2 * max(padding) < size)
                for size, _, _, padding in self.sliding
            )
        )

    def with_first_axis(self) -> Self:
        lifted = super().with_first_axis().but(sliding=(Sliding(1), *self.sliding))
        footprint = self.footprint and self.footprint._replace(shape=(1, *self.footprint.shape))
        return lifted.but(footprint=footprint)

    def gradient(self) -> Backprop | None:
        if not self.is_basic:
            return None
        # A global window is like any other that overlaps none, but has too many cells for a byte.
        windows = [Window(1, 1, s.size, s.stride, s.dilation) for s in self.sliding if s.size]
        statistic = self.statistic
        if windows and not adjoints.suit_kernels(windows):
            return None
        if isinstance(statistic, Extreme):
            forward = self
            if not self.indices:
                dtype = index_dtype_for(windows) if len(windows) == len(self.axes) else "int64"
                forward = self.but(indices=True, index_dtype=dtype)
            return Backprop(forward, adjoints.ChoiceAdjoint(axes=self.axes))
        if isinstance(statistic, Total) and not (statistic.squares or self.omit_nan):
            backward = adjoints.SumAdjoint(
                axes=self.axes, divides=statistic.divides, count_padding=self.count_padding
            )
            return Backprop(self, backward)
        return None

    @property
    def is_plain(self) -> bool:
        """Whether it takes all the input cells of each window and no others, and misses none."""
        return not (self.border or self.footprint or self.has_missing_cells or self.least_count)

    def plain(self, statistic: Statistic) -> "Pool":
        """A plain pooling of the same windows, in the input's dtype."""
        return Pool(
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
        size, stride, dilation, padding = self.sliding[number]
        if is_zero(length):
            return Window(0, 0, size or 1, stride, dilation)
        if size is None:
            return Window(length, 1, length)
        span = dilation * (size - 1) + 1
        if isinstance(padding, str):
            outputs = (length - 1) // stride + 1
            total = (outputs - 1) * stride + span - length
            total = total if span >= stride else total * ((total + stride) // stride)
            before = total // 2 if padding == "same" else total - total // 2
            return Window(length, outputs, size, stride, dilation, before, total - before)
        before, after = padding
        last_start = after - span  # From the input's end.
        if self.ceil_mode:
            # One more window, unless it would start past the input. Of several such, one goes.
            last_start = max(min(last_start + stride - 1, -1), last_start - 1)
        outputs = (before + length + last_start) // stride + 1
        return Window(length, outputs, size, stride, dilation, before, after)

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        for name, window in zip(_AXIS_NAMES[len(windows)], windows, strict=True):
            if window.length:
                _check_window(name, window)
                if self.border:
                    _check_border(name, window)
        super().check(windows, outputs)
        if isinstance(self.statistic, Ranked):
            _check_ranked(self.statistic, windows)
            if self.border and (excess := excess_border(windows)):
                raise ValueError(f"for mode={self.statistic.name!r}, {excess}; use less padding")
        lengths = [window.length for window in windows]
        if self.indices and outputs[1].dtype == "int32" and prod(lengths) > 2**31:
            raise ValueError(
                "return_indices=True needs 64-bit integers for a plane of "
                f"{' by '.join(map(str, lengths))}; enable them, or pool planes of at most "
                "2**31 cells"
            )


def _check_border(name: str, window: Window) -> None:
    if max(window.before, window.after) > max(_WIDEST_BORDER, window.length):
        raise ValueError(
            f"padding with a border must be at most {_WIDEST_BORDER}, or x's {window.length} "
            f"{name} if that is more, got ({window.before}, {window.after})"
        )


def _check_ranked(statistic: Ranked, windows: Sequence[Window]) -> None:
    cells = prod(window.size for window in windows)
    if cells > _MOST_RANKED_CELLS and any(w.stride < w.span and w.outputs > 1 for w in windows):
        raise ValueError(
            f"mode={statistic.name!r} takes overlapping windows of at most {_MOST_RANKED_CELLS} "
            f"cells, but kernel_size {tuple(w.size for w in windows)} has {cells}; "
            "use a smaller window, or a stride as long as it"
        )


def _check_window(name: str, window: Window) -> None:
    length, outputs, size, _, dilation, before, after = window
    if outputs < 1:
        raise ValueError(
            f"kernel_size {size} with dilation {dilation} spans {window.span} {name}, but x has "
            f"{length} and padding adds {before + after}; use a smaller window, more padding or "
            "other axes"
        )
    if (empty := window.first_empty()) is not None:
        raise ValueError(
            f"padding ({before}, {after}) with kernel_size {size} and dilation {dilation} leaves "
            f"window {empty} with none of x's {length} {name}; use less padding or dilation"
        )
