"""Arrays of any rank as kernels walk them: planes of rows of columns, perhaps of channels."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple


class Extent(NamedTuple):
    """An axis that several arrays share: its length, and each one's stride along it."""

    length: int
    strides: tuple[int, ...]


class Arrangement(NamedTuple):
    """The axes of an image and its results, in the order of the image's memory."""

    #: The numbers of the slower and of the faster window axis.
    rows: int
    columns: int
    #: Whether those are the caller's columns and rows.
    transposed: bool
    #: An axis without windows that is faster than both, if there is one.
    channels: Extent | None
    #: The other axes, from fastest to slowest.
    batch: list[Extent]


def merged(
    shape: Sequence[int], strides: Sequence[Sequence[int]], axes: Iterable[int]
) -> list[Extent]:
    """These axes from fastest to slowest in the last array, without those of length 1, and with
    those joined that continue each other in every array."""
    joined: list[Extent] = []
    long = [axis for axis in axes if shape[axis] > 1]
    for axis in sorted(long, key=lambda axis: (abs(strides[-1][axis]), -axis)):
        steps = tuple(own[axis] for own in strides)
        if joined and steps == tuple(step * joined[-1].length for step in joined[-1].strides):
            joined[-1] = Extent(joined[-1].length * shape[axis], joined[-1].strides)
        else:
            joined.append(Extent(shape[axis], steps))
    return joined


def arrange(
    shape: Sequence[int], strides: Sequence[Sequence[int]], axes: Sequence[int]
) -> Arrangement:
    """`shape` and the first broadcast strides are the image's; `axes` are its rows and columns."""

    def pace(axis: int) -> tuple[float, bool]:
        """How far apart the image's cells lie. A repeated one counts as far, a lone one further."""
        return abs(strides[0][axis]) or inf, shape[axis] == 1

    transposed = pace(axes[0]) < pace(axes[1])
    rows, columns = axes[::-1] if transposed else axes
    batch = merged(shape, strides, (axis for axis in range(len(shape)) if axis not in axes))
    channels = min(batch, key=lambda extent: abs(extent.strides[0]) or inf, default=None)
    if channels is None or not 0 < abs(channels.strides[0]) < pace(columns)[0]:
        return Arrangement(rows, columns, transposed, None, batch)
    batch.remove(channels)
    return Arrangement(rows, columns, transposed, channels, batch)
