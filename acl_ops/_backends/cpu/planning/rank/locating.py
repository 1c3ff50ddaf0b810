"""Adds the steps that find the index of each cell that a Rank chose."""

from collections.abc import Sequence

from acl_ops._backends.cpu.planning.rank.selection import Selected
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileView
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun
from acl_ops._backends.cpu.records.structs import WINDOW_AXES
from acl_ops._core.geometry import index_weights
from acl_ops._core.pipeline.pooling import Rank
from acl_ops._core.task import Task

#: Up to so many taps are all listed, so that a vector can hold strided windows.
_MOST_LISTED_TAPS = 1024


def locate(
    validity: Validity,
    task: Task[Rank],
    keys: TileView,
    selected: Selected,
    targets: Sequence[TileView],
) -> None:
    """Fill the first target with the indices of the lower cells, and any other with the upper's."""
    tile, windows = validity.tile, validity.tile.windows
    is_narrow = keys.itemsize <= 4 and targets[0].dtype == "uint8"
    lane = "int32" if is_narrow else "int64"

    # The kernel takes both with one table of taps, so both must be new buffers of one dtype.
    numbers = tile.indices(index_weights(task.windows, targets[0].dtype))
    cells = [tile.buffered(x, lane) for x in (keys, numbers)]
    order = sorted(range(WINDOW_AXES), key=lambda axis: tile.cuts[axis].significance)
    if validity.most <= _MOST_LISTED_TAPS or tile.footprint:
        (firsts, taps), (first_numbers, _) = (
            sampling.side_by_side(tile, x, windows) for x in cells
        )
        ordered_taps = sampling.under_footprint(tile, taps).transpose(order)
        taps, run = ordered_taps[ordered_taps >= 0].tolist(), TapRun(1)
    else:
        firsts, first_numbers = (sampling.first_cells(x, windows) for x in cells)
        ordered = cells[0]._replace(strides=tuple(cells[0].strides[axis] for axis in order))
        *lines, last = (windows[axis] for axis in order)
        taps = sampling.offsets(ordered, lines)
        run = TapRun(last.size, last.dilation * ordered.strides[2])

    kernel, choice = ports.kernel("locating", f"locate {lane}"), selected.choice
    depths = [] if choice["is_majority"] else selected.guides
    for number, target in enumerate(targets):
        # Windows that are all full may have one key, though others in the array have two.
        own = [selected.keys[-number], *depths[number : number + 1]]
        if number:
            choice = choice | {"lower_depth": choice["upper_depth"]}
        sources = [firsts, first_numbers, *(tile.buffered(x, lane) for x in own)]
        found = tile.like(target, lane)
        sampling.sample(tile, "locate", kernel, sources, [found], taps, run, choice)
        tile.copy(found, target)
