"""Chooses the kernel for a quantile or a majority, by its windows' size and how they overlap."""

from math import prod
from operator import le
from typing import NamedTuple

import numpy as np

from acl_ops._backends import networks
from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.rank import selecting, sorting, tiles
from acl_ops._backends.gpu.planning.rank.programs import Position, Ranking, RankParameters
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Rank
from acl_ops._core.task import Task

#: The usual windows, each with a program that also takes any window inside it. The keys of the
#: largest fill the registers if they have 8 bytes.
_NETWORKS = ((1, 2, 2), (2, 2, 2), (1, 3, 3), (1, 1, 9), (1, 5, 5), (1, 1, 25), (3, 3, 3))
#: The most bits of a window's keys that leave registers for the rest of a run: 5 x 5 keys of 32.
_MOST_BITS_IN_RUNS = 25 * 32
#: Up to so many cells, each window has its own network. That loads packs, and there is little to
#: share. At 5 x 5 a shared one has half the instructions.
_MOST_UNSHARED_CELLS = 9
#: Up to so many cells a search is short even if all differ, when a majority reads n * n.
_MOST_SEARCHED_CELLS = 256
#: A tile's cell is taken to cost as much as so many of a window that is searched or sorted by
#: itself: some 350 instructions, where a search has about 100.
_TILE_CELL_COST = 3
#: So many work groups fill a GPU. Fewer large tiles take just as long.
_FULL_GROUPS = 256
#: The most reads in one launch, at worst. A display's watchdog ends a launch that takes seconds.
_MOST_READS = 2**36


class _NetworkParameters(NamedTuple):
    args: KernelArgs
    position: Position
    #: A bit for each of the network's taps in row-major order, which is set if the window has it.
    taps: int


def pool(builder: Builder, task: Task[Rank], operands: VolumeOperands) -> None:
    ranking = Ranking(task, operands.in_order_of_op() if task.op.indices else operands)
    pads = ranking.rule.pads
    whole = [_whole_windows(window, pads) for window in operands.windows]
    are_all_whole = [*map(len, whole)] == [window.outputs for window in operands.windows]
    # Where there is a network for each window, more launches for the edges would gain little.
    is_small = task.op.cells_in(operands.windows) <= _MOST_UNSHARED_CELLS or not are_all_whole
    if all(whole) and not (is_small and _network_for(ranking)):
        inside, edges = operands, []
        for k, own in enumerate(whole):
            others = range(own.start), range(own.stop, operands.windows[k].outputs)
            edges += [inside.cropped(k, outputs) for outputs in others if outputs]
            inside = inside.cropped(k, own)
        if tile := selecting.tile_for(Ranking(task, inside)):
            for edge in edges:
                _of_any_windows(builder, Ranking(task, edge))
            selecting.pool(builder, Ranking(task, inside), tile)
            return
    _of_any_windows(builder, ranking)


def _whole_windows(window: Window, pads: bool) -> range:
    """The outputs whose windows lie in the input, or also in its padding if that has values."""
    cells = window.extent(pads)
    first = -(-(cells.start + window.before) // window.stride)
    last = (cells.stop - window.span + window.before) // window.stride
    return range(max(first, 0), min(last + 1, window.outputs))


def _of_any_windows(builder: Builder, ranking: Ranking) -> None:
    """Plan a kernel that also takes windows that lack cells."""
    if network := _network_for(ranking):
        _by_network(builder, ranking, network)
        return
    operands, tiling = ranking.operands, tiles.tiling_for(ranking, builder.group)
    cells = prod(window.most_taps(ranking.rule.pads) for window in operands.windows)
    tile_cells = tiling.cells * (
        tiling.tiles if tiling.is_local else max(tiling.tiles, _FULL_GROUPS)
    )
    with builder.borrowing():
        if ranking.footprint or _TILE_CELL_COST * tile_cells < operands.results * cells:
            tiles.pool(builder, tiling)
        elif cells <= _MOST_SEARCHED_CELLS:
            _by_search(builder, ranking, cells)
        else:
            sorting.pool(builder, ranking)


def _network_for(ranking: Ranking) -> tuple[int, int, int] | None:
    """The smallest network that a window fits. Its indices come from reading the whole box."""
    if ranking.task.op.footprint and ranking.task.op.indices:
        return None
    sizes = [window.size for window in ranking.operands.windows]
    return next((shape for shape in _NETWORKS if all(map(le, sizes, shape))), None)


def _by_network(builder: Builder, ranking: Ranking, shape: tuple[int, ...]) -> None:
    """Plan a sort in registers, by the network for windows of `shape`."""
    operands, cells, footprint = ranking.operands, prod(shape), ranking.footprint
    held = np.zeros(shape, np.bool_)
    held[tuple(slice(w.size) for w in operands.windows)] = footprint.cells if footprint else True
    taps = sum(1 << tap for tap in np.flatnonzero(held).tolist())
    is_large = volume_programs.is_large(operands)
    bits = cells * 8 * max(dtypes.ITEMSIZE[ranking.source], 4)
    shares_loads = is_large and bits <= _MOST_BITS_IN_RUNS and not operands.extra_results
    run = RUN if shares_loads else 1
    defines: Defines = dict(zip(("PLANES", "ROWS", "COLUMNS"), shape, strict=True))
    defines["EACH_EXCHANGE(DO)"] = " ".join(f"DO{pair}" for pair in networks.exchanges(cells))
    defines |= {"RUN": run, "TAPS": taps if is_large else "p.taps"}
    program = ranking.program(("rank/indices.h", "rank/network.cl"), defines)
    width = volume_programs.width_for(operands, run * cells) if shares_loads else 1
    args = kernel_args.args_of(operands, ranking.rule, program.wide, run, width=width)
    program = volume_programs.specialised(program, operands, args, unrolls=True, width=width)
    parameters = _NetworkParameters(args, ranking.position, taps)
    volume_programs.launch(builder, program, "network", operands, parameters)


def _by_search(builder: Builder, ranking: Ranking, cells: int) -> None:
    """Plan a search of each window, which has at most so many `cells`."""
    operands, bits = ranking.operands, 8 * dtypes.ITEMSIZE[ranking.source]
    program = ranking.program(("rank/indices.h", "rank/search.cl"), {})
    args = kernel_args.args_of(operands, ranking.rule, program.wide)
    program = volume_programs.specialised(program, operands, args, unrolls=False)
    # It reads its window once, and then for each bit of a quantile or each value of a majority.
    readings = 1 + min(cells, bits if ranking.is_quantile else 1 << bits)
    for batch in args.batches(_MOST_READS // (cells * readings)):
        parameters = RankParameters(batch, ranking.position)
        volume_programs.launch(builder, program, "search", operands, parameters)
