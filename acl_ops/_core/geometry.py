"""Where the windows of a pooling lie along one axis."""

from math import gcd
from typing import NamedTuple


class Window(NamedTuple):
    """Output `o` reads the cells `o * stride - before + t * dilation`, for `t` below `size`.

    Cells in `[0, length)` are input, those in `[-before, length + after)` input or
    padding. `outputs` is explicit, so a piece of a larger array is a Window too: its
    halo is input, and it has padding only where it meets the whole array's edge.
    """

    length: int
    outputs: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        """The distance from a window's first cell to its last, both included."""
        return self.dilation * (self.size - 1) + 1

    @property
    def reach(self) -> int:
        """One past the last cell of the last window."""
        return self.start(self.outputs - 1) + self.span

    def start(self, output: int) -> int:
        """The first cell of an output's window."""
        return output * self.stride - self.before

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

    def trimmed(self) -> "Window":
        """The same input cells for each output, without the taps that none has in the input.

        `before` may come out negative. Divisors that count padding need the untrimmed window.
        """
        first = max(0, -(self.start(self.outputs - 1) // self.dilation))
        last = min(self.size - 1, (self.length - 1 + self.before) // self.dilation)
        trimmed = Window(
            self.length,
            self.outputs,
            last - first + 1,
            self.stride if self.outputs > 1 else 1,
            self.dilation if last > first else 1,
            self.before - first * self.dilation,
        )
        return trimmed._replace(after=max(0, trimmed.reach - self.length))
