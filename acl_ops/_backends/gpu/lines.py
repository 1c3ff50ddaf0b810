"""Launches for windows of any size, one axis after the other: see kernels/pool_line.cl."""

from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu import planes
from acl_ops._backends.gpu.accumulators import Accumulator
from acl_ops._backends.gpu.launches import Builder, Divisor, divisor, is_wide
from acl_ops._backends.gpu.planes import (
    COLUMNS,
    ROWS,
    BorderBits,
    Frame,
    Grid,
    KernelWindow,
    Place,
    Planes,
)
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window

#: Loads that a thread has under way at once.
_BATCH = 8
#: A team grows until each member has no more taps than this.
_SHARE = 16
#: A pyramid pays where windows would read each cell more often than this,
_MOST_REREADS = 32
#: or where fewer threads than fill a GPU would each walk more taps than this.
_BUSY_THREADS = 2**17
_LONGEST_WALK = 64
#: The taps that a thread then has of each block.
_BLOCK_SHARE = 32
#: Packs of local memory for each thread of kernels/short_planes.cl.
_STAGED_PACKS = 4


class _Parameters(NamedTuple):
    items: int
    grid: Grid
    x: Place
    pyramid: Place
    y: Place
    along_rows: bool
    window: KernelWindow
    #: The dilation where the outputs are a pyramid's blocks, else 1.
    phases: Divisor
    #: The line's length over the dilation, rounded up.
    taps_in_line: int
    levels: int
    radix_shift: int
    team_shift: int
    reads_cells: bool
    writes_results: bool
    #: The whole pooling, for indices and divisors.
    rows: KernelWindow
    columns: KernelWindow
    border: BorderBits


def pool(
    builder: Builder,
    accumulator: Accumulator,
    frame: Frame,
    windows: tuple[Window, Window],
    weights: tuple[int, int],
) -> None:
    rows, columns = windows
    x = frame.x
    joinable = x.strides.row == columns.length * x.strides.column
    if (
        rows.is_global
        and columns.is_global
        and joinable
        and (not accumulator.indices or weights == (columns.length, 1))
    ):
        cells = rows.length * columns.length
        frame = frame._replace(x=x._replace(shape=x.shape._replace(row=1, column=cells)))
        rows, columns = Window(1, 1), Window(cells, 1, cells)
    _Passes(builder, accumulator, frame, (rows, columns), weights).run()


class _Passes:
    def __init__(
        self,
        builder: Builder,
        accumulator: Accumulator,
        frame: Frame,
        windows: tuple[Window, Window],
        weights: tuple[int, int],
    ) -> None:
        self.builder, self.accumulator, self.frame = builder, accumulator, frame
        self.windows = dict(zip((ROWS, COLUMNS), windows, strict=True))
        self.wide = is_wide(planes.largest_index(frame, windows, weights))
        self.axes = {
            along: planes.kernel_window(
                window, self.wide, weights[along - ROWS], accumulator.count_padding
            )
            for along, window in self.windows.items()
        }

    def run(self) -> None:
        # The smaller of the two possible intermediates is no larger than the input or the output.
        # Rows win a tie, as neighbouring threads then read neighbouring cells.
        rows, columns = self.windows.values()
        rows_first = rows.outputs * columns.length <= rows.length * columns.outputs
        order = [
            along
            for along in ((ROWS, COLUMNS) if rows_first else (COLUMNS, ROWS))
            if self.windows[along] != Window(self.windows[along].length, self.windows[along].length)
        ]
        source = self.frame.x
        if len(order) == 2:
            states = self._states(source.shape.with_axis(order[0], self.windows[order[0]].outputs))
            self._reduce(order[0], source, (states,))
            source = states
        self._reduce(order[-1] if order else COLUMNS, source, self.frame.outputs)

    def _states(self, shape: Place) -> Planes:
        size = self.accumulator.stored_size(self.wide)
        return planes.scratch(self.builder, shape, size, self.frame.channels)

    def _reduce(self, along: int, source: Planes, targets: tuple[Planes, ...]) -> None:
        window = self.windows[along]
        in_line = -(-window.length // window.dilation)
        taps = min(window.size, in_line)
        team = self._team(source, along, window)
        if taps * window.outputs > _MOST_REREADS * max(window.length, window.outputs):
            shift = 3
        elif taps > team * _LONGEST_WALK and prod(targets[0].shape) * team < _BUSY_THREADS:
            shift = (team * _BLOCK_SHARE).bit_length() - 1
        else:
            self._launch(along, window, source, targets)
            return

        levels = max(1, (taps.bit_length() - 2) // shift)
        lengths = [(in_line >> shift * (level + 1)) * window.dilation for level in range(levels)]
        pyramid = self._states(source.shape.with_axis(along, sum(lengths)))
        finer, offset = source, 0
        for length in lengths:
            level = pyramid._replace(shape=pyramid.shape.with_axis(along, length), offset=offset)
            block = 1 << shift
            blocks = Window(
                finer.shape[along], length, block, block * window.dilation, window.dilation
            )
            self._launch(along, blocks, finer, (level,), makes_blocks=True)
            finer, offset = level, offset + length * pyramid.strides[along] * pyramid.itemsize
        self._launch(along, window, source, targets, pyramid, levels, shift)

    def _team(self, source: Planes, along: int, window: Window) -> int:
        """Threads share a window where its taps lie closer together than the windows do."""
        if self.frame.channels or window.dilation > 1 or abs(source.strides[along]) != 1:
            return 1
        own = min(window.size, window.length, window.stride if window.outputs > 1 else window.size)
        return min(1 << ((own - 1) // _SHARE).bit_length(), self.builder.group)

    def _staging_team(self, x: Planes, targets: tuple[Planes, ...]) -> int:
        """The team that fits a group's planes into local memory; 0 unless those lie end to end."""
        count, rows, cells, inner = x.shape
        team = 1 << ((cells * x.itemsize - 1) // (_STAGED_PACKS * PACK)).bit_length()
        suitable = (
            (x, targets) == (self.frame.x, self.frame.outputs)
            and all(window.is_global for window in self.windows.values())
            and (rows, inner, x.strides.column) == (1, 1, 1)
            and (count == 1 or x.strides.outer == cells)
            and (x.misalignment + x.offset) % PACK == 0
            and team <= self.builder.group
            and self.builder.group // team * cells * x.itemsize % PACK == 0
        )
        return team if suitable else 0

    def _launch(
        self,
        along: int,
        window: Window,
        source: Planes,
        targets: tuple[Planes, ...],
        pyramid: Planes | None = None,
        levels: int = 0,
        radix_shift: int = 0,
        makes_blocks: bool = False,
    ) -> None:
        shape, wide, accumulator = targets[0].shape, self.wide, self.accumulator
        kernel, team = "line", self._team(source, along, window)
        if along == COLUMNS and (staging_team := self._staging_team(source, targets)):
            kernel, team = "short_planes", staging_team
        parameters = _Parameters(
            items=prod(shape),
            grid=planes.grid(shape, wide),
            x=source.strides,
            pyramid=(pyramid or source).strides,
            y=targets[0].strides,
            along_rows=along == ROWS,
            window=planes.kernel_window(window, wide, self.axes[along].weight),
            phases=divisor(window.dilation if makes_blocks else 1, wide),
            taps_in_line=-(-window.length // window.dilation),
            levels=levels,
            radix_shift=radix_shift,
            team_shift=team.bit_length() - 1,
            reads_cells=source is self.frame.x,
            writes_results=targets is self.frame.outputs,
            rows=self.axes[ROWS],
            columns=self.axes[COLUMNS],
            border=accumulator.border(),
        )
        self.builder.launch(
            accumulator.statistic.name,
            ("planes.h", "reduction.h", "pool_line.cl", "short_planes.cl"),
            accumulator.defines(small=False)
            | {"CHANNELS": self.frame.channels, "BATCH": _BATCH, "STAGED_PACKS": _STAGED_PACKS},
            kernel,
            parameters.items * team,
            [source.start, (pyramid or source).start],
            [target.start for target in targets],
            parameters,
            wide,
        )
