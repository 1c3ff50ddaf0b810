"""Launches of extremes that need no count over a footprint: see kernels/reduce/chords.cl.

A *chord* is a run of the footprint's cells along one axis. A *table* holds the extremes of all runs
of one length, so that a long chord takes only a few reads.
"""

from collections import Counter
from functools import lru_cache, partial
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import (
    MaskedVolume,
    Volume,
    VolumeOperands,
    along_axes,
    axis_of_fewest_chords,
    ending_with,
)
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._core.footprints import Chord, Footprint, footprint_of
from acl_ops._core.geometry import Window

#: An element of a table spans so many of the table before, and no chord takes more reads.
_RADIX = 4
#: What a table is taken to cost, in reads: its own pass, and one more over the results.
_TABLE_READS = 32
#: For a large input, up to so many reads for each result are compiled in. A disk of radius 15 has
#: 50 of its last table, which take up to two seconds to compile.
_MOST_UNROLLED_READS = 64
#: The same with indices, which small footprints find without tables. A disk of radius 5 has 81.
_MOST_UNROLLED_READS_WITH_INDICES = 96
#: The most chords in a launch, by whether its indices have 64 bits. They travel as parameters, and
#: OpenCL promises those no more than 1024 bytes.
_MOST_CHORDS = {False: 64, True: 10}


class _Packed(NamedTuple):
    """A chord as four taps of 16 bits."""

    #: Its position along the first axis in the high half, and along the middle one in the low half.
    line: int
    #: Where it begins along the last axis in the high half, and where it ends in the low half.
    along: int


class _Parameters(NamedTuple):
    args: KernelArgs
    #: The taps that an element of the input stands for.
    span: int
    #: Whether the results hold the extremes of other chords already.
    continues: bool
    #: How many of the chords are in use.
    used: int
    chords: list[_Packed]


def pool(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    footprint: Footprint,
) -> None:
    """Plan a launch for each table, and launches for the chords that read it."""
    if accumulator.indices == "uint8":
        # Stored indices of one byte cannot be compared. So there are no tables, and the chords come
        # in falling order of index, for a later launch to win every tie with an earlier one.
        operands = operands.in_order_of_op()
        chords = footprint_of(along_axes(footprint.cells, operands.numbers)).chords()
        _launch(builder, accumulator, operands, rule, chords[::-1], 1, operands.extra_results)
        return
    along, (short_chords, *levels) = _levels(footprint, operands.numbers)
    operands = operands.reordered(ending_with(along))
    *others, window = operands.windows
    unchanged = [Window(w.length, w.length) for w in others]
    # A table lies over the padding too. Along the other axes it takes the border as x does.
    extent = window.reach + window.before
    lengths = [*(w.length for w in others), extent]
    tables = [_table(builder, operands, lengths) for _ in range(min(len(levels), 2))]
    reading, unfinished, continues = operands, rule._replace(keeps_missing=False), False
    launch = partial(_launch, builder, accumulator)
    # Where x itself is read, no kernel touches these.
    table_indices = operands.extra_results
    for level, chords in enumerate(levels, 1):
        span, (table, indices) = _RADIX**level, tables[(level - 1) % 2]
        length = extent - (span - 1) * window.dilation
        making = reading._replace(y=table, extra_results=indices).with_windows(
            [*unchanged, window._replace(outputs=length, size=span)]
        )
        launch(making, unfinished, [Chord((0, 0, 0), span)], span // _RADIX, table_indices)
        window = window._replace(length=length, before=0, after=0)
        reading = reading._replace(x=table).with_windows([*others, window])
        table_indices = indices
        if chords:
            launch(reading, unfinished, chords, span, table_indices, continues)
            continues = True
    # The launch that reads x comes last, since only that can tell which of x's cells are missing.
    if short_chords or rule.keeps_missing:
        launch(operands, rule, short_chords, 1, table_indices, continues)


def _table(
    builder: Builder, operands: VolumeOperands, lengths: list[int]
) -> tuple[MaskedVolume, tuple[Volume, ...]]:
    """Reserve a table with any mask, and the indices of its elements if the results have some."""
    values, *indices = (operands.scratch(builder, lengths, y.itemsize) for y in operands.outputs)
    mask = operands.x.mask and operands.scratch(builder, lengths, 1)
    return MaskedVolume(values, mask), tuple(indices)


@lru_cache(maxsize=4)  # Iterations ask again, and an opening has two footprints.
def _levels(footprint: Footprint, numbers: tuple[int, ...]) -> tuple[int, list[list[Chord]]]:
    """The axis along which a footprint has the fewest chords, and those chords by level.

    The chords of level 0 read the input's cells, and those of level n read table n.
    """
    cells = along_axes(footprint.cells, numbers)
    along = axis_of_fewest_chords(cells)
    chords = footprint_of(cells.transpose(ending_with(along))).chords()
    lengths = Counter(chord.length for chord in chords)

    def level_of(length: int, tables: int) -> int:
        return max(level for level in range(tables + 1) if _RADIX**level <= length)

    def reads(tables: int) -> int:
        each = (
            n * -(-length // _RADIX ** level_of(length, tables)) for length, n in lengths.items()
        )
        return tables * _TABLE_READS + int(sum(each))

    tables = min(range(max(lengths).bit_length()), key=reads)
    levels: list[list[Chord]] = [[] for _ in range(tables + 1)]
    for chord in chords:
        levels[level_of(chord.length, tables)].append(chord)
    return along, levels


def _launch(
    builder: Builder,
    accumulator: Accumulator,
    operands: VolumeOperands,
    rule: CellRule,
    chords: list[Chord],
    span: int,
    table_indices: tuple[Volume, ...],
    continues: bool = False,
) -> None:
    files, wide = ("reduce/reduction.h", "reduce/chords.cl"), kernel_args.needs_wide(operands, rule)
    program = VolumeProgram(
        accumulator.statistic.name, files, accumulator.defines(small=True), wide
    )
    packed = [
        _Packed(plane << 16 | row, column << 16 | column + length)
        for (plane, row, column), length in chords
    ]
    most = _MOST_CHORDS[program.wide]
    reads = sum(-(-chord.length // span) for chord in chords)
    most_reads = _MOST_UNROLLED_READS_WITH_INDICES if accumulator.indices else _MOST_UNROLLED_READS
    unrolls = volume_programs.is_large(operands) and reads <= most_reads and len(chords) <= most
    if unrolls:
        listed = " ".join(f"DO({line}, {along}, {span})" for line, along in packed)
        known: Defines = {"EACH_CHORD(DO)": listed, "CONTINUES": continues}
        program = program._replace(defines=program.defines | known)
    run = 1 if operands.is_fastest(1) else RUN
    width = volume_programs.width_for(operands, run * reads) if unrolls else 1
    args = kernel_args.args_of(operands, rule, program.wide, run, width=width)
    program = volume_programs.specialised(program, operands, args, unrolls, width)
    starts = [volume.start for volume in table_indices]
    for first in range(0, max(len(packed), 1), most):
        own = packed[first : first + most]
        filled = own + [_Packed(0, 0)] * (most - len(own))
        parameters = _Parameters(args, span, continues or first > 0, len(own), filled)
        volume_programs.launch(builder, program, "chords", operands, parameters, more_inputs=starts)
