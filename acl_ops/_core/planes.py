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

    #: Those with windows, from slowest to fastest.
    axes: list[int]
    #: An axis without windows that is faster than all those, if there is one.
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
    """`shape` and the first broadcast strides are the image's; `axes` are those with windows."""

    def pace(stride: int) -> float:
        """How far apart the image's cells lie. A repeated one counts as far."""
        return abs(stride) or inf

    # A lone cell counts as further still.
    ordered = sorted(axes, key=lambda a: (pace(strides[0][a]), shape[a] == 1), reverse=True)
    batch = merged(shape, strides, (axis for axis in range(len(shape)) if axis not in axes))
    batch.sort(key=lambda extent: pace(extent.strides[0]))
    if batch and pace(batch[0].strides[0]) < pace(strides[0][ordered[-1]]):
        return Arrangement(ordered, batch[0], batch[1:])
    return Arrangement(ordered, None, batch)
