"""The primitive Correlate: weighted sums of each window's cells."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window, check_room, is_zero
from acl_ops._core.op import Op, Summary
from acl_ops._core.operand import Operand
from acl_ops._core.statistics import MAX
from acl_ops._core.task import Task


class Weights(NamedTuple):
    """An array of weights, with a dimension for each axis of its Op."""

    shape: tuple[int, ...]
    #: Doubles in row-major order. Unlike an array, this hashes and prints whole.
    data: bytes

    @property
    def cells(self) -> NDArray[np.float64]:
        return np.frombuffer(self.data, np.float64).reshape(self.shape)


def weights_of(cells: ArrayLike) -> Weights:
    array = np.asarray(cells, np.float64)
    return Weights(array.shape, array.tobytes())


#: The factors of some weights, which are applied one after the other. Along each axis, at most one
#: has a side above 1. Only Sobel's have to be applied in their order.
Filter: TypeAlias = tuple[Weights, ...]

#: The filters of gx and gy. Differences come first, so that a flat image gives 0 at any level.
SOBEL: tuple[Filter, ...] = (
    (weights_of([[-1, 0, 1]]), weights_of([[1], [2], [1]])),
    (weights_of([[-1], [0], [1]]), weights_of([[1, 2, 1]])),
)


class Correlate(Op):
    """A result for each of some filters, whose windows have one shape.

    A cell of weight zero is not read. Only Sobel has several filters, or missing cells: its results
    are NaN if any cell of their window is missing.

    Sums are taken in the `working_dtype`. Their error must stay within a few eps however long they
    are, so kernels add them up in blocks.
    """

    filters: tuple[Filter, ...]
    border: Border
    #: The border's cells before and after each axis.
    padding: tuple[tuple[int, int], ...]
    #: One for each axis, or none if all are 1.
    strides: tuple[int, ...] = ()
    #: That of all results. Integers have 8 or 16 bits, and are rounded half to even and saturated.
    dtype: str
    #: Whether the weights need doubles, whatever the dtypes are.
    wide: bool = False

    @property
    def is_sobel(self) -> bool:
        padding = (0, 0) if self.border.mode == "valid" else (1, 1)
        return self.filters == SOBEL and self.padding == (padding, padding)

    @property
    def cell_rule(self) -> Summary:
        """A Summary with the same border and missing cells, the form that back ends know."""
        cells = prod(side for weights in self.filters[0] for side in weights.shape)
        holes = self.holes._replace(min_count=cells) if self.has_missing_cells else self.holes
        return Summary(statistic=MAX, border=self.border, omit_nan=self.omit_nan, holes=holes)

    def result_dtypes(self, *inputs: str) -> Sequence[str]:
        return [self.dtype] * len(self.filters)

    def window(self, number: int, length: int) -> Window:
        stride = self.strides[number] if self.strides else 1
        size = sides_of(self.filters[0])[number]
        return filter_window(length, size, stride, *self.padding[number])

    def check(self, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
        check_room(windows)

    def with_first_axis(self) -> Self:
        filters = tuple(
            tuple(weights._replace(shape=(1, *weights.shape)) for weights in each)
            for each in self.filters
        )
        padding, strides = ((0, 0), *self.padding), self.strides and (1, *self.strides)
        return super().with_first_axis().but(filters=filters, padding=padding, strides=strides)


def sides_of(factors: Filter) -> tuple[int, ...]:
    return tuple(map(max, zip(*(weights.shape for weights in factors), strict=True)))


def filter_window(length: int, size: int, stride: int, before: int, after: int) -> Window:
    outputs = 0 if is_zero(length) else (length + (before + after - size)) // stride + 1
    return Window(length, outputs, size, stride, before=before, after=after)


def working_dtype(task: Task[Any]) -> str:
    """The float in which a Correlate or a Resample adds up its terms."""
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    return "float64" if task.op.wide else dtypes.working_float(dtypes.float_for(source), result)
