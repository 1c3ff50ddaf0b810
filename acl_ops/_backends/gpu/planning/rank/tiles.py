"""Launches that sort a tile's cells once for all its windows: see kernels/rank/tile_geometry.h."""

from collections.abc import Sequence
from math import gcd, prod
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder, Start
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs, volumes
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.rank.programs import Position, Ranking
from acl_ops._core import dtypes
from acl_ops._core.errors import BackendError
from acl_ops._core.geometry import Window

#: The cells of a tile in local memory. They take up to 27 KiB, of the 32 that every device has.
_LOCAL_CELLS = 2048
#: Such a tile must have a window for this share of a group's threads, as it does up to 31 x 31.
_LEAST_BUSY_SHARE = 0.75
#: A tile in scratch may have so many cells, or twice those of a window. Those of a work group then
#: mostly stay in its cache.
_SCRATCH_CELLS = 8192
#: A bit vector counts in 24 bits.
_MOST_CELLS = 2**24 - 1
#: The scratch of the tiles in one launch, unless a single one needs more.
_BATCH_BYTES = 2**28
#: A tile that gives every thread a window stops growing at so many cells for each. A majority's
#: stays small, since a window may visit all its cells.
_ENOUGH_FOR_QUANTILES, _ENOUGH_FOR_MAJORITIES = 1.25, 8
#: For a large input the ends of so many chords lie in registers, at two registers a chord.
_MOST_UNROLLED_CHORDS = 32
#: The ends of so many lie in private memory. CUDA reserves that for all threads that can run.
_MOST_PRIVATE_CHORDS = 64
#: The size of a `Range` of kernels/rank/tile_quantiles.cl in scratch.
_RANGE_BYTES = 16
#: A majority looks at each cell of a value that has no more than this. That is about as many steps
#: as to make a bit vector, and to count it at both ends of each chord.
_LONGEST_SHORT_RUN = "(24 + 2 * (chords))"


class _Parameters(NamedTuple):
    #: Its items are tiles.
    args: KernelArgs
    position: Position
    #: The volumes of the whole array, which are `outer` times `inner`, and those of a tile.
    volumes: int
    tile_volumes: int
    #: Along each axis, a tile's results, and the greatest divisor of both stride and dilation.
    tile_results: list[int]
    common_factors: list[int]
    #: The chords and the taps of a window.
    chords: int
    taps: int
    #: How far apart the tiles lie in scratch.
    tile_bytes: int


class _Axis(NamedTuple):
    """The windows along one axis, without the cells that they skip."""

    size: int
    #: The places from one window to the next.
    pitch: int
    #: The windows fall into so many interleaved sets that share no cell, of so many `outputs` each.
    phases: int
    outputs: int

    def cells(self, results: int) -> int:
        return (results - 1) * self.pitch + self.size


def _axis_of(window: Window) -> _Axis:
    common = gcd(window.stride, window.dilation)
    phases = min(window.dilation // common, window.outputs)
    pitch = min(window.stride // common, window.size)
    return _Axis(window.size, pitch, phases, -(-window.outputs // phases))


class Tiling(NamedTuple):
    """How a Rank's results are cut into tiles."""

    ranking: Ranking
    #: The volumes as an axis, and then the three that have windows.
    axes: tuple[_Axis, ...]
    #: A tile's results along each of those.
    shape: tuple[int, ...]
    is_local: bool

    @property
    def lengths(self) -> list[int]:
        """A tile's cells along each axis."""
        return [axis.cells(n) for axis, n in zip(self.axes, self.shape, strict=True)]

    @property
    def cells(self) -> int:
        return prod(self.lengths)

    @property
    def tiles(self) -> int:
        pairs = zip(self.axes, self.shape, strict=True)
        return prod(-(-axis.outputs // n) * axis.phases for axis, n in pairs)


def tiling_for(ranking: Ranking, group: int) -> Tiling:
    """Tiles in local memory if those keep most of a group busy, and else larger ones in scratch."""
    operands, footprint = ranking.operands, ranking.footprint
    sizes = [window.size for window in operands.windows]
    if not ranking.task.op.indices:  # With indices, the places must be in their order.
        longest = max((2, 1, 0), key=sizes.__getitem__)
        along = volumes.axis_of_fewest_chords(footprint.cells) if footprint else longest
        operands = operands.reordered(volumes.ending_with(along))
        ranking = ranking._replace(operands=operands)
    axes = (_Axis(1, 1, 1, operands.outer * operands.inner), *map(_axis_of, operands.windows))
    enough = _ENOUGH_FOR_QUANTILES if ranking.is_quantile else _ENOUGH_FOR_MAJORITIES
    room = min(max(_SCRATCH_CELLS, 2 * prod(sizes)), _MOST_CELLS)
    in_scratch = Tiling(ranking, axes, _grown(axes, room, group, enough), False)
    if prod(sizes) > _LOCAL_CELLS:
        return in_scratch
    local = Tiling(ranking, axes, _grown(axes, _LOCAL_CELLS, group, enough), True)
    is_busy = prod(local.shape) >= _LEAST_BUSY_SHARE * group
    # Where windows share few cells anyway, the sort takes the time, which keeps all threads busy.
    sorts_as_little = local.cells / prod(local.shape) <= 2 * in_scratch.cells / prod(
        in_scratch.shape
    )
    has_few_chords = len(_chord_ends(_places_held(local))) <= 2 * _MOST_PRIVATE_CHORDS
    return local if has_few_chords and (is_busy or sorts_as_little) else in_scratch


def _grown(axes: Sequence[_Axis], room: int, group: int, enough: float) -> tuple[int, ...]:
    """The shape of a tile of at most `room` cells, which grows where it saves the most cells."""
    shape, cells = [1] * len(axes), prod(axis.size for axis in axes)
    while prod(shape) < group or cells > enough * prod(shape):
        options = []
        for k, (axis, results) in enumerate(zip(axes, shape, strict=True)):
            others = cells // axis.cells(results)
            fitting = (room // others - axis.size) // axis.pitch + 1
            if (more := min(results + results // 4 + 1, axis.outputs, fitting)) > results:
                cost = axis.cells(more) * results / (axis.cells(results) * more)
                options.append((cost, k, more, others * axis.cells(more)))
        if not options:
            break
        # Of equal costs the last axis wins, which is the fastest in memory.
        _, k, more, cells = min(reversed(options), key=itemgetter(0))
        shape[k] = more
    # As many tiles, but all about as full.
    counts = (-(-axis.outputs // n) for axis, n in zip(axes, shape, strict=True))
    return tuple(-(-axis.outputs // count) for axis, count in zip(axes, counts, strict=True))


def _places_held(tiling: Tiling) -> NDArray[np.bool_]:
    """Which of a tile's places its first window holds, up to the last of them."""
    held, footprint = np.zeros(tiling.lengths[1:], np.bool_), tiling.ranking.footprint
    held[tuple(slice(axis.size) for axis in tiling.axes[1:])] = (
        footprint.cells if footprint else True
    )
    return held.ravel()[: held.size - held.ravel()[::-1].argmax()]


def _chord_ends(held: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The first place and the end of each chord, in turn."""
    return np.flatnonzero(np.diff(held, prepend=False, append=False)).astype("<i4")


def bytes_of(cells: int, ranking: Ranking, place_size: int) -> int:
    """The size of `TileArrays` in kernels/rank/sorted_tile.h, with what a kernel keeps besides."""
    room = -(-cells // 16) * 16
    vector, keys = 4 * (room // 8 + 1), room * dtypes.ITEMSIZE[ranking.source]
    matrix = room * place_size + (cells - 1).bit_length() * vector
    rest = max(keys, matrix) if ranking.is_quantile else keys + vector
    return -(-(2 * room * place_size + 2 * vector + rest) // 16) * 16


def pool(builder: Builder, tiling: Tiling) -> None:
    ranking, operands = tiling.ranking, tiling.ranking.operands
    if tiling.cells > _MOST_CELLS:
        raise BackendError(
            f"on a GPU, a ranked footprint's box must have under 2**24 cells, got {tiling.cells}"
        )
    held = _places_held(tiling)
    ends = _chord_ends(held)
    chords, table = len(ends) // 2, ends.tobytes()
    defines: Defines = {"IN_LOCAL_MEMORY": tiling.is_local}
    if tiling.is_local:
        tile_bytes = defines["TILE_BYTES"] = bytes_of(_LOCAL_CELLS, ranking, 2)
    else:
        tile_bytes = bytes_of(tiling.cells, ranking, 4)
    defines["PLACE"], defines["PLACE_PAIR"] = ("u16", "u32") if tiling.is_local else ("u32", "u64")
    if ranking.is_quantile:
        kernel = "tile_quantiles"
        unrolls = volume_programs.is_large(operands) and chords <= _MOST_UNROLLED_CHORDS
        private = _MOST_PRIVATE_CHORDS if chords <= _MOST_PRIVATE_CHORDS else 0
        defines |= {"CHORDS": chords if unrolls else 0, "PRIVATE_CHORDS": private}
        tile_bytes += 0 if private else _RANGE_BYTES * chords * builder.group
    else:
        kernel = "tile_majorities"
        defines["LONGEST_SHORT_RUN(chords)"] = _LONGEST_SHORT_RUN
        table += held.tobytes() + b"\0"

    headers = "rank/tile_geometry.h", "rank/bit_vectors.h", "rank/sorted_tile.h"
    # The last tile along an axis may be as good as all overhang.
    overhangs = (2 * (w.outputs + w.dilation) * w.stride + w.span for w in operands.windows)
    program = ranking.program((*headers, f"rank/{kernel}.cl"), defines, tile_bytes, *overhangs)
    parameters = _Parameters(
        kernel_args.args_of(operands, ranking.rule, program.wide)._replace(items=tiling.tiles),
        ranking.position,
        volumes=tiling.axes[0].outputs,
        tile_volumes=tiling.shape[0],
        tile_results=[*tiling.shape[1:]],
        common_factors=[gcd(window.stride, window.dilation) for window in operands.windows],
        chords=chords,
        taps=int(held.sum()),
        tile_bytes=tile_bytes,
    )
    batch, scratch, listed = tiling.tiles, None, [builder.table(table)]
    if not tiling.is_local:
        batch = min(max(_BATCH_BYTES // tile_bytes, 1), batch)
        scratch = Start(builder.scratch(batch * tile_bytes), 0)
    for args in parameters.args.batches(batch):
        own, threads = parameters._replace(args=args), args.items * builder.group
        volume_programs.launch(builder, program, kernel, operands, own, threads, listed, scratch)
