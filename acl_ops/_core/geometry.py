"""Where windows lie along one axis, and what lies outside the input."""

from collections.abc import Mapping, Sequence
from math import gcd, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.spacing import Spacing

#: A border may always make a cube of 256 cells a side, which takes up to a second. Beyond that, the
#: time that it takes has to stay in proportion to the input.
_MOST_BORDERED_CELLS, _MOST_BORDERED_PER_CELL = 1 << 24, 256
#: The modes of a border that repeat the input's cells.
COPIES = ("replicate", "mirror", "reflect", "wrap")


class Border(NamedTuple):
    """How cells outside the input get values.

    With "valid" no window reaches any. "absent" gives them none: it is morphology's None.
    """

    mode: str
    #: For "constant": a number that the input's dtype holds exactly.
    value: float | None = None
    #: For "mixed": the mode along each of the Op's axes. They are not all the same.
    modes: tuple[str, ...] = ()

    def along(self, number: int) -> "Border":
        """The border along one of the Op's axes."""
        mode = self.modes[number] if self.modes else self.mode
        return Border(mode, self.value if mode == "constant" else None)

    def changed(self, modes: Mapping[str, str]) -> "Border":
        """This border with other modes in place of some."""
        return border_of([modes.get(mode, mode) for mode in self.modes or [self.mode]], self.value)

    def has(self, *modes: str) -> bool:
        """Whether some axis has one of these modes."""
        return any(mode in modes for mode in self.modes or [self.mode])

    @property
    def cell(self) -> float:
        """`value`, for kernels that take a number whatever the mode."""
        return 0 if self.value is None else self.value

    @property
    def copies(self) -> bool:
        return self.mode in COPIES

    def originals(self, cells: NDArray[np.int64], length: int) -> NDArray[np.int64]:
        """The input cell that each of these is or copies, however far outside it lies."""
        if self.mode == "wrap":
            return cells % length
        if self.mode == "replicate" or length == 1:
            return np.clip(cells, 0, length - 1)
        repeats_edge = self.mode == "reflect"
        period = 2 * (length - 1 + repeats_edge)
        return np.minimum(cells % period, period - repeats_edge - cells % period)


def border_of(modes: Sequence[str], value: float | None) -> Border:
    """The border with these modes along its axes, which is mixed only if they differ."""
    value = value if "constant" in modes else None
    return Border(modes[0], value) if len({*modes}) == 1 else Border("mixed", value, (*modes,))


class Window(NamedTuple):
    """Output `o` reads the cells `o * stride - before + t * dilation`, for `t` below `size`.

    Cells in `[0, length)` are input, those in `[-before, length + after)` input or
    padding. `outputs` is explicit, so a piece of a larger array is a Window too: its
    halo is input, and it has padding only where it meets the whole array's edge.

    In a graph that serves several lengths, the fields that depend on the length are symbolic.
    """

    length: int
    outputs: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    #: For a resampled axis. It then says which cells an output reads, instead of the five above.
    spacing: Spacing | None = None

    @property
    def span(self) -> int:
        """The distance from a window's first cell to its last, both included."""
        return self.dilation * (self.size - 1) + 1

    @property
    def reach(self) -> int:
        """One past the last cell of the last window."""
        return self.start(self.outputs - 1) + self.span

    @property
    def is_symbolic(self) -> bool:
        return not (isinstance(self.length, int) and isinstance(self.outputs, int))

    @property
    def is_padded(self) -> bool:
        """Whether some window reaches outside the input."""
        return self.before > 0 or self.reach > self.length

    @property
    def is_global(self) -> bool:
        """Whether it is the window of a global pooling."""
        return self == Window(self.length, 1, self.length)

    @property
    def most_holders(self) -> int:
        """How many windows can hold one cell."""
        return min(self.size, -(-self.span // self.stride))

    @property
    def centres(self) -> tuple[int, int, int]:
        """The first window's centre, the step to the next, and a cell, all on a finer scale.

        The centre of the input's first cell is at 0.
        """
        if self.spacing:
            (first, cell), (second, _) = (self.spacing.centres(self.length, o) for o in (0, 1))
            return first, second - first, cell
        return 2 * self.start(0) + self.span - 1, 2 * self.stride, 2

    def extent(self, padded: bool) -> range:
        """The input's cells, or those and the padding."""
        return range(-self.before, self.length + self.after) if padded else range(self.length)

    def most_taps(self, padded: bool) -> int:
        """How many of one window's taps can lie among those cells."""
        return min(self.size, -(-len(self.extent(padded)) // self.dilation))

    def start(self, output: int) -> int:
        """The first cell of an output's window."""
        return output * self.stride - self.before

    def cells(self, outputs: range, border: Border | None = None) -> range:
        """The input cells that some outputs need, with those that their border repeats.

        Windows that lie wholly in the padding get at least the nearest cell.
        """
        if self.spacing:
            return self.spacing.cells(self.length, outputs)
        low, high = self.start(outputs[0]), self.start(outputs[-1]) + self.span
        if border and border.mode in ("mirror", "reflect"):
            # Passes with an even footprint can get one cell further than a single window.
            low, high = min(low, 2 * self.length - 2 - high), max(high, 2 - low)
        elif border and border.mode == "wrap" and (low < 0 or high > self.length):
            return range(self.length)
        return range(max(min(low, self.length - 1), 0), min(max(high, 1), self.length))

    def taps_between(self, low: int, high: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each output, the first of its cells in `[low, high)` and how many there are."""
        starts = np.arange(self.outputs, dtype=np.int64) * self.stride - self.before
        first, end = (
            np.clip(-((starts - edge) // self.dilation), 0, self.size) for edge in (low, high)
        )
        return starts + first * self.dilation, end - first

    def input_counts(self) -> NDArray[np.int64]:
        """How many cells of each window are input."""
        return self.taps_between(0, self.length)[1]

    def padding_counts(self) -> NDArray[np.int64]:
        """How many cells of each window are padding."""
        return self.taps_between(-self.before, self.length + self.after)[1] - self.input_counts()

    def first_empty(self) -> int | None:
        """An output whose window holds no input cell, if there is one."""
        if self.start(0) + self.span <= 0:
            return 0
        if self.start(self.outputs - 1) >= self.length:
            return self.outputs - 1
        if self.dilation <= self.length:
            return None
        # Taps may step over the whole input. Offsets differ within a period, so at
        # most `length` of them pass before one fails.
        period = self.dilation // gcd(self.stride, self.dilation)
        for output in range(min(self.outputs, period)):
            if self.start(output) % self.dilation >= self.length:
                return output
        return None

    def of_bordered_cells(self) -> "Window":
        """A window of one tap for each input cell, and each cell of padding that a window holds."""
        after = min(max(self.reach - self.length, 0), self.after)
        cells = self.before + self.length + after
        return Window(self.length, cells, before=self.before, after=after)

    def with_border_as_input(self) -> "Window":
        """The same windows on an input that already has the cells of `of_bordered_cells`."""
        return self._replace(length=self.of_bordered_cells().outputs, before=0, after=0)

    def trimmed(self) -> "Window":
        """The same input cells for each output, without the taps that none has in the input.

        `before` may come out negative. Divisors that count padding need the untrimmed window.
        """
        first = max(0, -(self.start(self.outputs - 1) // self.dilation))
        last = min(self.size - 1, (self.length - 1 + self.before) // self.dilation)
        if last < first:  # Under a border, all taps may miss the input. One of them stays.
            first = last = max(last, 0)
        trimmed = Window(
            self.length,
            self.outputs,
            last - first + 1,
            self.stride if self.outputs > 1 else 1,
            self.dilation if last > first else 1,
            self.before - first * self.dilation,
        )
        return trimmed._replace(after=max(0, trimmed.reach - self.length))


def check_room(windows: Sequence[Window]) -> None:
    """Refuse an input that is too small for a filter's windows, which have no border."""
    if any(window.length and window.outputs < 1 for window in windows):
        needed = " by ".join(str(window.size) for window in windows)
        given = " by ".join(str(window.length) for window in windows)
        raise ValueError(
            f"border='valid' needs {needed} or more cells here, but x has {given}; "
            "use another border or a larger image"
        )


def excess_border(windows: Sequence[Window]) -> str | None:
    """Why these windows cover too many cells for their whole border to be made, if they do."""
    if any(window.is_symbolic for window in windows):
        return None
    covered = prod(min(w.before + w.length + w.after, w.outputs * w.size) for w in windows)
    cells = prod(window.length for window in windows)
    if covered <= max(_MOST_BORDERED_CELLS, _MOST_BORDERED_PER_CELL * cells):
        return None
    return (
        f"windows with a border may cover at most {_MOST_BORDERED_CELLS} cells, or "
        f"{_MOST_BORDERED_PER_CELL} times x's {cells} if that is more, but with padding "
        f"{[(w.before, w.after) for w in windows]} they cover {covered}"
    )


def is_zero(length: int) -> bool:
    """Whether a length is 0. A symbolic one never is: comparing would tie a graph to the answer."""
    return isinstance(length, int) and length == 0


def index_dtype_for(windows: Sequence[Window]) -> str:
    """The narrowest dtype of indices that `index_weights` can serve for these windows."""
    return "uint8" if prod(map(_cover, windows)) <= 256 else "int64"


def index_weights(windows: Sequence[Window], dtype: str) -> list[int]:
    """What a step along each axis adds to a cell's index, which rises in row-major order.

    For "uint8" lines count as a little longer, so that the low byte differs between all
    the cells of any one window. A cell can then tell from that byte whether it was chosen.
    """
    if dtype != "uint8":
        return [prod(w.length for w in windows[axis + 1 :]) for axis in range(len(windows))]
    (*places, period), whole = place_weights(windows), 1
    weights = []
    for window, within in zip(windows[::-1], places[::-1], strict=True):
        weights.append(whole + (within - whole) % period)
        whole = weights[-1] * window.length
    return weights[::-1]


def place_weights(windows: Sequence[Window]) -> list[int]:
    """What a step along each axis adds to a cell's place within its window, and then a period.

    That is a power of two above all places. The "uint8" `index_weights` equal these modulo it.
    """
    covers = [*map(_cover, windows)]
    weights = [prod(covers[axis + 1 :]) for axis in range(len(windows))]
    return [*weights, 1 << (prod(covers) - 1).bit_length()]


def _cover(window: Window) -> int:
    """The span in whole strides, since that is how kernels look for a cell's windows."""
    return -(-window.span // window.stride) * window.stride
