"""Sums that find the missing cells as they load, for windows that read each cell about once."""

import math
from collections.abc import Sequence
from typing import Any

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning import ports, reducing
from acl_ops._backends.cpu.planning.chain import Strip
from acl_ops._backends.cpu.planning.holes import Census
from acl_ops._backends.cpu.planning.placement import Array
from acl_ops._backends.cpu.records.constants import ValidConstants
from acl_ops._backends.cpu.records.structs import MOST_TAPS
from acl_ops._core.geometry import Window
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import AVG, SUM
from acl_ops._core.task import Task

#: If windows read each row more often than this, sifting the cells once is quicker.
_MOST_REREADS = 2


def beats_basic(task: Task[Any], arrays: Sequence[Array]) -> bool:
    """Whether it is a mean of blocks without their NaNs, which the engine would read twice."""
    op, source = task.op, arrays[0]
    return (
        isinstance(op, Pool)
        and op.statistic == AVG
        and op.omit_nan
        and {array.dtype for array in arrays} == {"float32"}
        and all(1 < w.span == w.stride <= MOST_TAPS and not w.is_padded for w in task.windows)
        and source.native
        and source.strides[-1] == source.itemsize
        and task.inputs[0].shape[-1] * source.itemsize >= isa.vector_bytes()
    )


def suits(census: Census) -> bool:
    chain, (planes, rows, _) = census.chain, census.chain.windows
    taps, step = planes.size * rows.size, math.prod(cut.window.stride for cut in chain.cuts[:2])
    return (
        isa.has("sampled", f"valid {census.dtype}")
        and (census.op.has_missing_cells or census.is_complete)
        and not (chain.has_chunks or chain.is_padded)
        and 1 < taps <= min(MOST_TAPS, _MOST_REREADS * step)
        and all(map(reducing.is_packed, _sources(census)))
    )


def sums(census: Census, with_counts: bool) -> Strip:
    """As float32. The counts are left with the census."""
    chain, (planes, rows, columns), sources = census.chain, census.chain.windows, _sources(census)
    # The kernel can add pairs of neighbours too, where no window parts one.
    is_even = columns.size % 2 == columns.stride % 2 == 0 and columns.dilation == 1
    run = 2 if is_even and chain.shape[3] == 1 else 1
    width = columns.length // run
    rest = Window(
        width, columns.outputs, columns.size // run, columns.stride // run, columns.dilation
    )

    taken = planes, rows, Window(columns.length, width, run, run)
    firsts = [reducing.first_cells(source, taken) for source in sources]
    pairs = zip(*(reducing.offsets(x, taken[:2]) for x in (sources[0], sources[-1])), strict=True)
    nodata = census.op.holes.nodata
    constants = ValidConstants(
        nodata=math.nan if nodata is None else nodata, omit_nan=census.op.omit_nan
    )
    made = [chain.new(firsts[0].shape, "float32") for _ in range(1 + with_counts)]
    name, taps = f"valid {census.dtype}", [offset for pair in pairs for offset in pair]
    reducing.sample(
        chain, name, ports.kernel("sampled", name, constants), firsts, made, taps, (run, 0)
    )

    if rest != Window(width, width):
        along = *(Window(length, length) for length in chain.shape[:2]), rest
        made = [
            reducing.pool_whole(chain, SUM, part, along, chain.new(chain.shape, "float32"))
            for part in made
        ]
    census.counted = made[1] if with_counts else None
    return made[0]


def _sources(census: Census) -> list[Strip]:
    return [census.cells, *filter(None, [census.mask])]
