"""What to compute, fully validated, and independent of memory layout and array library."""

from math import prod
from typing import Literal, NamedTuple, TypeAlias

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window


class Operand(NamedTuple):
    """The shape and dtype name of an input or a result."""

    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * dtypes.ITEMSIZE[self.dtype]


class Floor(NamedTuple):
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


class Logical(NamedTuple):
    """The inputs broadcast to the output's shape."""

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    op: Literal["or", "and", "not"]


class Polar(NamedTuple):
    """The outputs are the magnitude unless `norm` is None, then the phase if `phase`."""

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    norm: str | None
    phase: bool
    signed: bool
    degrees: bool
    fixed_point: bool


class Pool(NamedTuple):
    """The outputs are the values, then the indices if they were asked for.

    `axes` is (row axis, column axis), not negative, in either order. An average whose
    output dtype is an integer rounds half to even.
    """

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    axes: tuple[int, int]
    rows: Window
    columns: Window
    mode: str
    omit_nan: bool = False
    count_padding: bool = False
    count_padding_if_masked: bool = False


class Morphology(NamedTuple):
    """Dilation (`mode` "max") or erosion ("min"). `cval` fits the input's dtype."""

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    axes: tuple[int, int]
    mode: str
    iterations: int
    footprint: str
    border: str
    cval: float | None

    def windows(self) -> tuple[Window, Window]:
        """The square that all iterations cover together, as row and column windows.

        A replicated or mirrored cell repeats one that the window holds already, so
        those borders are plain padding.
        """

        def along(axis: int) -> Window:
            length = self.inputs[0].shape[axis]
            radius = min(self.iterations, length)
            padding = 0 if self.border == "valid" else radius
            outputs = self.outputs[0].shape[axis]
            return Window(length, outputs, 2 * radius + 1, 1, 1, padding, padding)

        return along(self.axes[0]), along(self.axes[1])

    def cross_arms(self) -> list[int]:
        """Arm lengths of five-point passes that together equal the iterated cross.

        Each pass takes a cell and the four an arm away, with coordinates clamped to
        the image, and may double the diamond's radius. A constant border enters in
        the first pass alone; a valid one crops `iterations` cells off the result.
        """
        shape = self.inputs[0].shape
        goal = min(self.iterations, shape[self.axes[0]] + shape[self.axes[1]])
        arms: list[int] = []
        while (radius := sum(arms)) < goal:
            arms.append(min(max(radius, 1), goal - radius))
        return arms


class Sobel(NamedTuple):
    """The outputs are gx and gy. Three differences add up as `(first + last) + 2 * middle`."""

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    axes: tuple[int, int]
    border: str
    cval: float | None


Elementwise: TypeAlias = Floor | Logical | Polar
Task: TypeAlias = Floor | Logical | Polar | Pool | Morphology | Sobel
