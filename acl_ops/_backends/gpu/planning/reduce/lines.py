"""Launches of the tuned kernels for windows of any size: see kernels/reduce/line.h.

A *pass* reduces the windows along one axis. A *team* is the threads that share one window.
"""

from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu.launches import Builder, Divisor, divisor, is_wide
from acl_ops._backends.gpu.planning.arrays import planes, structs
from acl_ops._backends.gpu.planning.arrays.planes import (
    COLUMNS,
    ROWS,
    Dims4,
    Grid,
    PlaneOperands,
    Planes,
)
from acl_ops._backends.gpu.planning.arrays.structs import CellBits, KernelWindow
from acl_ops._backends.gpu.planning.reduce import block_trees, runs
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window

#: Loads that a thread has under way at once, to hide the memory's latency.
_BATCH = 8
#: Packs of local memory for each thread of kernels/reduce/short_planes.cl. That makes 16 KiB for a
#: group, of the 32 that every device has.
_STAGED_PACKS = 4

_FILES = (
    "common/windows.h",
    "common/planes.h",
    "reduce/reduction.h",
    "reduce/block_tree.h",
    "reduce/stored_state.h",
    "reduce/line.h",
    "reduce/pool_line.cl",
    "reduce/sliding.cl",
    "reduce/patches.cl",
    "reduce/short_planes.cl",
)


class _Parameters(NamedTuple):
    #: The number of outputs; for kernels/reduce/sliding.cl, the number of lines.
    items: int
    grid: Grid
    #: The strides of what the pass reads, of its block tree, and of what it writes.
    x: Dims4
    tree: Dims4
    y: Dims4
    along_rows: bool
    window: KernelWindow
    #: The dilation if the outputs are the blocks of a tree, else 1.
    phases: Divisor
    #: The line's length over the dilation, rounded up.
    taps_in_line: int
    #: The levels of the block tree, each of which joins 2**radix_shift blocks of the one below.
    levels: int
    radix_shift: int
    #: A team has 2**team_shift threads.
    team_shift: int
    runs: runs.RunLayout
    #: Whether the pass reads the input and writes the results, rather than stored states.
    reads_cells: bool
    writes_results: bool
    #: The windows of the whole pooling, for indices and divisors.
    rows: KernelWindow
    columns: KernelWindow
    border: CellBits


def pool(
    builder: Builder,
    accumulator: Accumulator,
    operands: PlaneOperands,
    windows: tuple[Window, Window],
    weights: tuple[int, int],
) -> None:
    """Plan a pooling. `weights` are what a step along each axis adds to a returned index."""
    rows, columns = windows
    x = operands.x
    joinable = x.strides.row == columns.length * x.strides.column
    if (
        rows.is_global
        and columns.is_global
        and joinable
        and (not accumulator.indices or weights == (columns.length, 1))
    ):
        # Each plane is one line, which takes a single pass.
        cells = rows.length * columns.length
        operands = operands._replace(x=x._replace(shape=x.shape._replace(row=1, column=cells)))
        rows, columns = Window(1, 1), Window(cells, 1, cells)
    # A run's last windows may lie past the line's end, by less than one window.
    overruns = (2 * w.reach for w in (rows, columns) if w.outputs > 1)
    wide = is_wide(max([planes.largest_index(operands, (rows, columns), weights), *overruns]))
    _Passes(builder, accumulator, operands, (rows, columns), weights, wide).run()


class KernelChoice(NamedTuple):
    """A kernel, and the threads that it has for each window."""

    kernel: str
    team: int = 1


class _Passes:
    """Plans the one or two passes of a pooling."""

    def __init__(
        self,
        builder: Builder,
        accumulator: Accumulator,
        operands: PlaneOperands,
        windows: tuple[Window, Window],
        weights: tuple[int, int],
        wide: bool,
    ) -> None:
        self.builder, self.accumulator, self.operands = builder, accumulator, operands
        self.windows = dict(zip((ROWS, COLUMNS), windows, strict=True))
        self.weights, self.wide = weights, wide
        self.state_size = accumulator.stored_size(wide)
        self.axes = {
            along: structs.kernel_window(
                window, self.wide, weights[along - ROWS], accumulator.count_padding
            )
            for along, window in self.windows.items()
        }

    def run(self) -> None:
        if choice := self._patch_kernel():
            self._launch(
                COLUMNS, self.windows[COLUMNS], self.operands.x, self.operands.outputs, choice
            )
        elif self._should_transpose():
            self._run_transposed()
        else:
            self._run_untransposed()

    def _run_transposed(self) -> None:
        """Plan two passes down the rows, the first of which writes its states transposed."""
        rows, columns = self.windows.values()
        states = self._states(self.operands.x.shape._replace(row=rows.outputs).transposed())
        self._reduce(ROWS, self.operands.x, (states.transposed(),))
        operands, weights = self.operands.flipped(), self.weights[::-1]
        second = _Passes(
            self.builder, self.accumulator, operands, (columns, rows), weights, self.wide
        )
        second._reduce(ROWS, states, operands.outputs)

    def _run_untransposed(self) -> None:
        """Plan a pass along each axis whose windows are more than single cells."""
        # The smaller of the two possible intermediates is no larger than the input or the output.
        # Rows win a tie, as neighbouring threads then read neighbouring cells.
        rows, columns = self.windows.values()
        rows_first = rows.outputs * columns.length <= rows.length * columns.outputs
        order = [
            along
            for along in ((ROWS, COLUMNS) if rows_first else (COLUMNS, ROWS))
            if self.windows[along] != Window(self.windows[along].length, self.windows[along].length)
        ]
        source = self.operands.x
        if len(order) == 2:
            states = self._states(source.shape.with_axis(order[0], self.windows[order[0]].outputs))
            self._reduce(order[0], source, (states,))
            source = states
        self._reduce(order[-1] if order else COLUMNS, source, self.operands.outputs)

    def _should_transpose(self) -> bool:
        """Whether both axes slide, and so gain from going down the rows.

        They do not if the states would be over twice as many as with the columns first.
        """
        rows, columns = self.windows.values()
        is_small = rows.outputs * columns.length <= 2 * rows.length * columns.outputs
        both_slide = all(runs.are_worthwhile(window, self.state_size) for window in (rows, columns))
        return both_slide and is_small and not self.operands.channels

    def _patch_kernel(self) -> KernelChoice | None:
        """The kernel of kernels/reduce/patches.cl for these windows, or None if none suits."""
        x, (rows, columns) = self.operands.x, self.windows.values()
        pack = PACK // x.itemsize
        packed = x.has_packs(COLUMNS, pack) and not any(
            n % pack for n in (columns.length, columns.size, columns.stride, columns.before)
        )
        team = 1 << (columns.size // (pack if packed else 1) - 1).bit_length()
        suitable = (
            not self.operands.channels
            and all(w.dilation == 1 and w.size <= w.stride for w in (rows, columns))
            # Fewer rows would leave most of a batch empty.
            and rows.size >= _BATCH
            and team <= self.builder.group
            and block_trees.is_loop_acceptable(
                rows.size, prod(self.operands.outputs[0].shape) * team
            )
        )
        return KernelChoice("packed_patches" if packed else "patches", team) if suitable else None

    def _states(self, shape: Dims4) -> Planes:
        return planes.scratch(self.builder, shape, self.state_size, self.operands.channels)

    def _reduce(self, along: int, source: Planes, targets: tuple[Planes, ...]) -> None:
        """Plan one pass, after the launches that build its block tree if it needs one."""
        window = self.windows[along]
        if along == COLUMNS and (team := self._staging_team(source, targets)):
            self._launch(along, window, source, targets, KernelChoice("short_planes", team))
            return
        choice, run = KernelChoice("line", self._team(source, along, window)), 1
        if runs.are_worthwhile(window, self.state_size):
            choice, run = KernelChoice("sliding"), runs.length(window, self.state_size)
        threads = prod(targets[0].shape) * choice.team
        planned = block_trees.plan(window, padded=False, team=choice.team, run=run, threads=threads)
        if planned is None:
            self._launch(along, window, source, targets, choice)
            return

        shift, lengths = planned
        tree = self._states(source.shape.with_axis(along, sum(lengths)))
        finer, offset = source, 0
        for length in lengths:
            level = tree._replace(shape=tree.shape.with_axis(along, length), offset=offset)
            block = 1 << shift
            blocks = Window(
                finer.shape[along], length, block, block * window.dilation, window.dilation
            )
            for_blocks = KernelChoice("line", self._team(finer, along, blocks))
            self._launch(along, blocks, finer, (level,), for_blocks, makes_blocks=True)
            finer, offset = level, offset + length * tree.strides[along] * tree.itemsize
        self._launch(along, window, source, targets, choice, tree, len(lengths), shift)

    def _team(self, source: Planes, along: int, window: Window) -> int:
        """The size of a team, which is 1 unless a window's taps lie closer than the windows do."""
        if self.operands.channels or window.dilation > 1 or abs(source.strides[along]) != 1:
            return 1
        own = min(window.size, window.length, window.stride if window.outputs > 1 else window.size)
        return block_trees.team_for(own, self.builder.group)

    def _staging_team(self, x: Planes, targets: tuple[Planes, ...]) -> int:
        """The size of team for which a group's planes fit local memory.

        It is 0 unless the planes lie end to end, as kernels/reduce/short_planes.cl needs.
        """
        count, rows, cells, inner = x.shape
        team = 1 << ((cells * x.itemsize - 1) // (_STAGED_PACKS * PACK)).bit_length()
        suitable = (
            (x, targets) == (self.operands.x, self.operands.outputs)
            and all(window.is_global for window in self.windows.values())
            and (rows, inner, x.strides.column) == (1, 1, 1)
            and (count == 1 or x.strides.outer == cells)
            and (x.misalignment + x.offset) % PACK == 0
            and team <= self.builder.group
            and self.builder.group // team * cells * x.itemsize % PACK == 0
        )
        return team if suitable else 0

    def _run_layout(self, along: int, target: Planes) -> runs.RunLayout:
        inner = target.shape.inner if self.operands.channels else 1
        neighbours = min(inner * (target.shape.column if along == ROWS else 1), self.builder.group)
        writes_along = target.strides[along] == 1
        return runs.layout(
            self.windows[along], self.state_size, neighbours, writes_along, self.wide
        )

    def _launch(
        self,
        along: int,
        window: Window,
        source: Planes,
        targets: tuple[Planes, ...],
        choice: KernelChoice,
        tree: Planes | None = None,
        levels: int = 0,
        radix_shift: int = 0,
        makes_blocks: bool = False,
    ) -> None:
        wide, accumulator, axes = self.wide, self.accumulator, [*self.axes.values()]
        shape = targets[0].shape
        strides = [each.strides for each in (source, tree or source, targets[0])]
        run_layout, threads = runs.UNUSED, prod(shape) * choice.team
        if choice.kernel == "sliding":
            run_layout, shape = self._run_layout(along, targets[0]), shape.with_axis(along, 1)
            threads = run_layout.threads(prod(shape))
            if along == COLUMNS:  # This kernel knows only rows.
                shape, strides = shape.transposed(), [each.transposed() for each in strides]
                axes.reverse()
        parameters = _Parameters(
            items=prod(shape),
            grid=planes.grid(shape, wide),
            x=strides[0],
            tree=strides[1],
            y=strides[2],
            along_rows=along == ROWS,
            window=structs.kernel_window(window, wide, self.axes[along].weight),
            phases=divisor(window.dilation if makes_blocks else 1, wide),
            taps_in_line=-(-window.length // window.dilation),
            levels=levels,
            radix_shift=radix_shift,
            team_shift=choice.team.bit_length() - 1,
            runs=run_layout,
            reads_cells=source is self.operands.x,
            writes_results=targets is self.operands.outputs,
            rows=axes[0],
            columns=axes[1],
            border=accumulator.border(),
        )
        self.builder.launch(
            accumulator.statistic.name,
            _FILES,
            accumulator.defines(small=False)
            | {"CHANNELS": self.operands.channels, "BATCH": _BATCH, "STAGED_PACKS": _STAGED_PACKS}
            | runs.defines(self.windows[along], self.state_size),
            choice.kernel,
            threads,
            [source.start, (tree or source).start],
            [target.start for target in targets],
            parameters,
            wide,
        )
