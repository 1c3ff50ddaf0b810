"""Lists a selection network for kernels/rank/exchanges.pxi, and gives its nodes their slots."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from acl_ops._backends import networks
from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun, overlap_of
from acl_ops._backends.cpu.records.constants import Choice

#: More rows would save few exchanges, and their slots would outgrow L1.
_MOST_ROWS = 8
#: As SLOT_VECTORS in the kernel.
_SLOT_VECTORS = 4


class _Listing(NamedTuple):
    #: The cell that each of the first slots is loaded with.
    cells: list[networks.Cell]
    exchanges: int
    slots: int
    #: The slots of each exchange, and then those that each row chooses.
    numbers: list[int]


def shared_rows(tile: TileBuilder) -> int:
    """How many rows of windows share a network. They all have a row of cells in common."""
    rows = tile.windows[1]
    run = overlap_of(rows).run if rows.dilation == 1 else 1
    return min(1 << run.bit_length() - 1, _MOST_ROWS)


def rank(tile: TileBuilder, keys: TileView, targets: Sequence[TileView], choice: Choice) -> None:
    """Add the kernel that fills the targets with the keys that each window chooses."""
    firsts, offsets = sampling.side_by_side(tile, keys, tile.windows)
    box, down, rows = sampling.under_footprint(tile, offsets), tile.windows[1], shared_rows(tile)
    taps = tuple(map(tuple, (np.argwhere(box >= 0) * [1, down.dilation, 1]).tolist()))
    lower, upper = (len(taps) - 1 - choice[depth] for depth in ("lower_depth", "upper_depth"))
    listing = _listed(taps, down.stride, rows, lower, upper)

    top_row, pitch = np.reshape(offsets, box.shape)[:, 0], firsts.strides[1] // down.stride
    name, slot = f"exchanges {keys.dtype}", _SLOT_VECTORS * isa.vector_bytes()
    sampling.sample(
        tile,
        name,
        ports.kernel("exchanges", name),
        [firsts],
        targets,
        [int(top_row[plane, column]) + row * pitch for plane, row, column in listing.cells],
        TapRun(listing.exchanges),
        choice,
        spare_bytes=listing.slots * slot,
        reads=2 * listing.exchanges // rows,
        weights=np.array([rows, *(slot * n for n in listing.numbers)], np.uint32).tobytes(),
    )


@lru_cache(maxsize=16)  # As many as the networks that are kept.
def _listed(
    taps: tuple[networks.Cell, ...], stride: int, rows: int, lower: int, upper: int
) -> _Listing:
    """A node takes a slot that has been read for the last time, if there is one."""
    network = networks.selection(taps, (stride, 1), (rows, 1), lower, upper)
    loads: dict[int, networks.Cell] = {}
    exchanges: dict[tuple[int, ...], dict[str, int]] = defaultdict(dict)
    for node, (operation, operands) in network.steps.items():
        if operation == "LOAD":
            loads[node] = operands
        else:
            exchanges[operands][operation] = node
    chosen = [*chain(*(network.choices[row, 0] for row in range(rows)))]
    last_reader = {node: operands for operands in exchanges for node in operands}
    last_reader |= dict.fromkeys(chosen, ())

    slots = {node: number for number, node in enumerate(loads)}
    discarded, count = len(loads), len(loads) + 1
    free: list[int] = []
    numbers = []
    for operands, made in exchanges.items():
        free += {slots[node] for node in operands if last_reader[node] == operands}
        for node in made.values():
            slots[node], count = (free.pop(), count) if free else (count, count + 1)
        numbers += [slots[node] for node in operands]
        numbers += [slots[made[end]] if end in made else discarded for end in ("LESSER", "GREATER")]
    return _Listing([*loads.values()], len(exchanges), count, numbers + [slots[n] for n in chosen])
