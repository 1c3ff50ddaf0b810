"""Launches of the general kernels for the statistics that merge.

They take any border, missing cells and up to three axes: see kernels/reduce/aggregate.h.
"""

from math import gcd, prod
from typing import NamedTuple

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs, PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import (
    Dims5,
    MaskedVolume,
    Volume,
    VolumeOperands,
    ending_with,
)
from acl_ops._backends.gpu.planning.reduce import block_trees
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window

#: The largest sum of a window's sides that one pass takes. So many additions in turn stay within 16
#: eps.
_LONGEST_SIDES = 28
#: One pass may read each cell this often, which admits 13 x 13 and 5 x 5 x 5. Passes along each
#: axis read less, but write and read aggregates of 8 bytes or more.
_MOST_BOX_REREADS = 64
#: The most lines that a thread loads in packs, each of which holds registers from the start. On an
#: H100, a maximum of 3 x 3 x 3 at stride 2 takes two thirds longer with 27 lines than with 9.
_MOST_PACKED_LINES = 12
#: Windows in a run along one axis. Their aggregates of float64 spreads take 56 registers.
_LINE_RUN = 8

_HEADERS = (
    "reduce/reduction.h",
    "reduce/spread.h",
    "reduce/aggregate.h",
    "reduce/aggregate_result.h",
)


class _Parameters(NamedTuple):
    args: KernelArgs
    #: The strides of an earlier pass's results, and of the block tree.
    aggregates: Dims5
    tree: Dims5
    #: The line's first cell, its length, and that over the dilation, rounded up.
    lowest: int
    cells: int
    taps_in_line: int
    #: The levels of the block tree, each of which joins 2**radix_shift blocks of the one below.
    levels: int
    radix_shift: int
    #: A team has 2**team_shift threads.
    team_shift: int
    reads_cells: bool
    #: Whether its outputs are the blocks of a tree's level, rather than windows.
    makes_blocks: bool
    writes_results: bool


def pool(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule
) -> None:
    """Plan small windows in one pass, and others in a pass along each axis."""
    windows, rows = operands.windows, operands.windows[1]
    accumulator.check_cells(prod(window.most_taps(rule.pads) for window in windows))
    run = RUN if rows.dilation == 1 and rows.stride <= rows.size else 1
    rows_read = (rows.size + (run - 1) * rows.stride) / run
    rereads = rows_read * prod(w.size for w in windows[::2]) / prod(w.stride for w in windows)
    is_box = sum(w.size for w in windows) <= _LONGEST_SIDES and rereads <= _MOST_BOX_REREADS
    wide = kernel_args.needs_wide(operands, rule)
    size = accumulator.aggregate_size(wide)
    own = {"RUN": RUN if is_box else _LINE_RUN, "AGGREGATE_ALIGNMENT": gcd(size, PACK)}
    kernels = (
        ["reduce/aggregate_box.cl"]
        if is_box
        else ["reduce/block_tree.h", "reduce/aggregate_line.cl"]
    )
    program = VolumeProgram(
        accumulator.statistic.name,
        (*_HEADERS, *kernels),
        accumulator.defines(small=is_box) | own,
        wide,
    )
    if is_box:
        _box(builder, program, operands, rule, min(run, rows.outputs))
    else:
        _Passes(builder, program, rule, size).run(operands)


def _box(
    builder: Builder, program: VolumeProgram, operands: VolumeOperands, rule: CellRule, run: int
) -> None:
    """Plan the single pass of kernels/reduce/aggregate_box.cl."""
    planes, rows, columns = operands.windows

    def taps(run: int) -> tuple[int, int, int]:
        return planes.size, rows.size + (run - 1) * rows.stride, columns.size

    width = 1
    if (
        unrolls := volume_programs.is_large(operands)
        and prod(taps(run)) <= volume_programs.MOST_UNROLLED_TAPS
    ):
        width = volume_programs.width_for(operands, prod(taps(run)))
        while width > 1 and run > 1 and prod(taps(run)[:2]) > _MOST_PACKED_LINES:
            run //= 2
        counts = dict(zip(("PLANE_TAPS", "ROW_TAPS", "COLUMN_TAPS"), taps(run), strict=True))
        program = program._replace(defines=program.defines | counts)
    args = kernel_args.args_of(operands, rule, program.wide, run, width=width)
    program = volume_programs.specialised(program, operands, args, unrolls, width)
    volume_programs.launch(builder, program, "box", operands, PlainParameters(args))


class _AxisPass(NamedTuple):
    """The work of one launch, along the last axis of its operands."""

    operands: VolumeOperands
    #: The aggregates that it reads, or None if it reads x.
    aggregates: Volume | None
    #: The aggregates that it writes, or None if it writes the results.
    target: Volume | None
    #: The lengths of what it writes.
    lengths: list[int]


class _Passes(NamedTuple):
    """Plans the passes of kernels/reduce/aggregate_line.cl, one axis after another."""

    builder: Builder
    program: VolumeProgram
    rule: CellRule
    aggregate_size: int

    def run(self, operands: VolumeOperands) -> None:
        # Shrinking the most first keeps all aggregates as few as the cells or the results. Slow
        # axes win a tie, as neighbouring threads then read neighbouring cells.
        windows = operands.windows
        order = [k for k, w in enumerate(windows) if w != Window(w.length, w.length)]
        order.sort(key=lambda k: windows[k].outputs / windows[k].length)
        lengths = [window.length for window in windows]
        aggregates = None
        for k in order:
            lengths[k], axes_order = windows[k].outputs, ending_with(k)
            target = (
                None
                if k == order[-1]
                else operands.scratch(self.builder, lengths, self.aggregate_size)
            )
            source, sink = (
                volume and volume.reordered(axes_order) for volume in (aggregates, target)
            )
            with self.builder.borrowing():
                self._reduce(
                    _AxisPass(
                        operands.reordered(axes_order),
                        source,
                        sink,
                        [lengths[i] for i in axes_order],
                    )
                )
            aggregates = target

    def _reduce(self, line: _AxisPass) -> None:
        window = line.operands.windows[2]
        taps = window.most_taps(self.rule.copies)
        team = self._team(line.operands, min(taps, window.stride) if window.outputs > 1 else taps)
        slides = window.stride == window.dilation == team == 1 and window.size >= _LINE_RUN
        run = min(_LINE_RUN, window.outputs) if slides else 1
        if (planned := block_trees.plan(window, self.rule.copies, team, run)) is None:
            self._launch(line, team, run)
            return
        shift, lengths = planned
        self._launch(line, team, run, shift, self._build_tree(line, shift, lengths), len(lengths))

    def _build_tree(self, line: _AxisPass, shift: int, lengths: list[int]) -> Volume:
        """Plan a launch for each level of a block tree, and return the buffer of all levels."""
        operands, aggregates, _, (*others, _) = line
        window = operands.windows[2]
        level = tree = operands.scratch(self.builder, [*others, sum(lengths)], self.aggregate_size)
        for length in lengths:
            blocks = _AxisPass(operands, aggregates, level, [*others, length])
            self._launch(blocks, self._team(operands, 1 << shift), 1, shift, makes_blocks=True)
            finer = Window(length, 1, dilation=window.dilation)
            operands, aggregates = operands.with_windows([*operands.windows[:2], finer]), level
            offset = level.start.offset + length * level.strides.cells[2] * self.aggregate_size
            level = level._replace(start=level.start._replace(offset=offset))
        return tree

    def _team(self, operands: VolumeOperands, own_taps: int) -> int:
        """The size of a team, which is 1 unless a window's taps lie closer than the windows do."""
        if not operands.is_fastest(2) or operands.windows[2].dilation > 1:
            return 1
        return block_trees.team_for(own_taps, self.builder.group)

    def _launch(
        self,
        line: _AxisPass,
        team: int,
        run: int,
        radix_shift: int = 0,
        tree: Volume | None = None,
        levels: int = 0,
        makes_blocks: bool = False,
    ) -> None:
        operands = line.operands
        if line.target:
            operands = operands._replace(y=MaskedVolume(line.target), second=None)
        cells = operands.windows[2].extent(self.rule.copies)
        args = kernel_args.args_of(operands, self.rule, self.program.wide, run, 2, line.lengths)
        unused = operands.x.values._replace(strides=Dims5(0, [0, 0, 0], 0))
        aggregates, tree = line.aggregates or unused, tree or unused
        parameters = _Parameters(
            args=args,
            aggregates=aggregates.strides,
            tree=tree.strides,
            lowest=cells.start,
            cells=len(cells),
            taps_in_line=-(-len(cells) // operands.windows[2].dilation),
            levels=levels,
            radix_shift=radix_shift,
            team_shift=team.bit_length() - 1,
            reads_cells=line.aggregates is None,
            makes_blocks=makes_blocks,
            writes_results=line.target is None,
        )
        more_inputs = aggregates.start, tree.start
        threads = args.items * team
        volume_programs.launch(
            self.builder, self.program, "axis", operands, parameters, threads, more_inputs
        )
