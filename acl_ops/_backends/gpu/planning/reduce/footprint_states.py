"""Launches of the statistics under a footprint that must take each cell exactly once.

Those are all but plain extremes. See kernels/reduce/footprint_taps.cl and footprint_segments.cl.
A *segment* is a part of a chord whose length is a power of `_RADIX`.
"""

from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs, PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import (
    Dims5,
    MaskedVolume,
    VolumeOperands,
    along_axes,
    axis_of_fewest_chords,
    ending_with,
)
from acl_ops._backends.gpu.planning.reduce.accumulators import (
    STATE_HEADERS,
    STORED_HEADERS,
    Accumulator,
)
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.footprints import Chord, Footprint, footprint_of

#: The most taps that are compiled in, which admits a disk of radius 5. A join of spreads is some
#: forty instructions, so they stop at radius 3.
_MOST_UNROLLED_TAPS, _MOST_UNROLLED_SPREAD_TAPS = 81, 29
#: The most additions in turn, along a chord and then of the chords, that stay within 16 eps.
_MOST_ADDITIONS = 28
#: A segment joins so many of the table before. With 2 there would be twice as many tables, to save
#: a third of the reads.
_RADIX = 4
#: What a table's pass through memory is taken to cost, in reads from the cache.
_TABLE_READS = 24
#: The segments that are read at once and added in pairs, before a compensated addition.
_BATCH = 8
#: The most cells of what `Accumulator.defines` calls a small window.
_MOST_SMALL_TAPS = 2**15


class _Parameters(NamedTuple):
    args: KernelArgs
    #: The strides of the array of tables.
    tables: Dims5
    #: How many segments a window has.
    segments: int
    #: Where the table that is read begins, how far apart its segments lie, and where the one that
    #: is made begins.
    shorter: int = 0
    apart: int = 0
    longer: int = 0


def pool(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    footprint: Footprint,
) -> None:
    """Plan one pass if the footprint is small and the input large, or else tables of segments."""
    accumulator = accumulator._replace(counts=True)
    defines = accumulator.defines(small=footprint.taps <= _MOST_SMALL_TAPS)
    wide = kernel_args.needs_wide(operands, rule)
    program = VolumeProgram(accumulator.statistic.name, STATE_HEADERS, defines, wide)
    cells = along_axes(footprint.cells, operands.numbers)
    most_taps = _MOST_UNROLLED_SPREAD_TAPS if accumulator.is_spread else _MOST_UNROLLED_TAPS
    if volume_programs.is_large(operands) and footprint.taps <= most_taps:
        chords = footprint_of(cells).chords()
        if len(chords) + max(chord.length for chord in chords) <= _MOST_ADDITIONS:
            _by_taps(builder, program, operands, rule, chords)
            return
    order = ending_with(axis_of_fewest_chords(cells))
    operands, cells = operands.reordered(order), cells.transpose(order)
    _by_segments(builder, program, accumulator, operands, rule, cells)


def _by_taps(
    builder: Builder,
    program: VolumeProgram,
    operands: VolumeOperands,
    rule: CellRule,
    chords: list[Chord],
) -> None:
    listed = " ".join(f"DO{(*first, length)}" for first, length in chords)
    program = program._replace(
        files=(*program.files, "reduce/footprint_taps.cl"),
        defines=program.defines | {"EACH_CHORD(DO)": listed},
    )
    width = volume_programs.width_for(operands, RUN * sum(chord.length for chord in chords))
    args = kernel_args.args_of(operands, rule, program.wide, RUN, width=width)
    program = volume_programs.specialised(program, operands, args, unrolls=True, width=width)
    volume_programs.launch(builder, program, "footprint_taps", operands, PlainParameters(args))


def _by_segments(
    builder: Builder,
    program: VolumeProgram,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    cells: NDArray[np.bool_],
) -> None:
    segments = _segments(cells)
    *others, extent = (window.outputs + window.size - 1 for window in operands.windows)
    lengths = [*others, len(segments) * extent]
    wide = kernel_args.needs_wide(operands, rule, operands.outer * operands.inner * prod(lengths))
    size = accumulator.stored_size(wide)
    tables = operands.scratch(builder, lengths, size)
    step = tables.strides.cells[2]
    offsets = np.concatenate(
        [firsts @ tables.strides.cells + n * extent * step for n, firsts in enumerate(segments)]
    )
    listed = np.pad(offsets, (0, -len(offsets) % _BATCH)).astype("<i8" if wide else "<i4")
    more_inputs = tables.start, builder.table(listed.tobytes())

    files = (*program.files, *STORED_HEADERS, "reduce/footprint_segments.cl")
    defines = {"RADIX": _RADIX, "BATCH": _BATCH, "STORED_ALIGNMENT": gcd(size, PACK)}
    program = VolumeProgram(program.name, files, program.defines | defines, wide)
    program = program.knowing(volume_programs.layout_fields(operands))
    making = operands._replace(y=MaskedVolume(tables), extra_results=())
    for n in range(len(segments)):
        args = kernel_args.args_of(making, rule, wide, lengths=[*others, extent - _RADIX**n + 1])
        places = (n - 1) * extent * step, _RADIX**n // _RADIX * step, n * extent * step
        parameters = _Parameters(args, tables.strides, len(offsets), *places)
        kernel = "segment_states" if n else "cell_states"
        volume_programs.launch(builder, program, kernel, making, parameters, None, more_inputs)
    parameters = _Parameters(
        kernel_args.args_of(operands, rule, wide), tables.strides, len(offsets)
    )
    volume_programs.launch(
        builder, program, "footprint_segments", operands, parameters, None, more_inputs
    )


def _segments(cells: NDArray[np.bool_]) -> list[NDArray[Any]]:
    """For each table that repays its pass, the first taps of the segments that are read of it."""
    edges = np.argwhere(np.diff(cells, prepend=False, append=False))
    firsts, lengths = edges[::2], edges[1::2, 2] - edges[::2, 2]
    tables = 1
    while (_RADIX - 1) * (lengths // _RADIX**tables).sum() > _TABLE_READS:
        tables += 1
    found = []
    for span in (_RADIX**n for n in reversed(range(tables))):
        counts, lengths = np.divmod(lengths, span)
        own = firsts.repeat(counts, axis=0)
        own[:, 2] += span * (np.arange(len(own)) - (counts.cumsum() - counts).repeat(counts))
        firsts[:, 2] += span * counts
        found.append(own)
    return found[::-1]
