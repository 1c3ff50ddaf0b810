"""Launches of the kernels for windows of any size: see kernels/reduce/line.h.

A *pass* reduces the windows along one axis, and hands *states* on to the next. A *team* is the
threads that share one window.
"""

from math import gcd, prod
from typing import NamedTuple

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import (
    Dims5,
    Volume,
    VolumeOperands,
    ending_with,
)
from acl_ops._backends.gpu.planning.reduce import block_trees, runs
from acl_ops._backends.gpu.planning.reduce.accumulators import (
    STATE_HEADERS,
    STORED_HEADERS,
    Accumulator,
)
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.geometry import Window

#: Loads that a thread has under way at once, to hide the memory's latency.
_BATCH = 8
#: The same in a run of spreads, whose large states leave no registers for more.
_SLIDING_SPREAD_BATCH = 2
#: Packs of local memory for each thread of kernels/reduce/short_planes.cl. That makes 16 KiB for a
#: group, of the 32 that every device has.
_STAGED_PACKS = 4

_HEADERS = (*STATE_HEADERS, *STORED_HEADERS, "reduce/block_tree.h", "reduce/line.h")
#: One program has all the kernels, since the choice among them depends on the input's size.
_KERNELS = ("reduce/line.cl", "reduce/sliding.cl", "reduce/patches.cl", "reduce/short_planes.cl")


class _Parameters(NamedTuple):
    #: Its items are outputs, or for kernels/reduce/sliding.cl lines.
    args: KernelArgs
    #: 1 if the pass reads the input's cells, plus 2 if it writes the results.
    roles: int
    #: The strides of the cells or states that it reads, and of the block tree.
    taps: Dims5
    tree: Dims5
    #: The levels of the block tree, each of which joins 2**radix_shift blocks of the one below. A
    #: pass with a `radix_shift` but no `levels` makes such blocks, rather than windows.
    levels: int
    radix_shift: int
    #: A team has 2**team_shift threads.
    team_shift: int
    runs: runs.RunLayout


class _Pass(NamedTuple):
    """The work of one launch, along the last axis of its operands."""

    operands: VolumeOperands
    #: The windows along that axis. The operands have others while a tree is built for these.
    window: Window
    #: The lengths of what it writes.
    lengths: list[int]
    #: The states that it reads, or None if it reads x.
    states: Volume | None = None
    #: The states that it writes, or None if it writes the results.
    target: Volume | None = None
    #: The block tree that it reads, with the number of its levels.
    tree: Volume | None = None
    levels: int = 0
    #: Each block that it reads or makes joins 2**radix_shift of the level below.
    radix_shift: int = 0

    @property
    def outputs(self) -> int:
        return self.operands.outer * self.operands.inner * prod(self.lengths)


def pool(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule
) -> None:
    """Plan a statistic that merges: in one launch if a kernel suits, or else axis by axis."""
    operands = _with_global_axes_joined(operands)
    accumulator = accumulator.following(rule, is_masked=operands.x.mask is not None)
    # A run's last windows may lie past the line's end, by less than one window.
    overruns = (2 * w.reach for w in operands.windows if w.outputs > 1)
    wide = kernel_args.needs_wide(operands, rule, *overruns)
    planner = _Planner(builder, accumulator, rule, wide, volume_programs.is_large(operands))
    whole = _Pass(operands, operands.windows[2], [window.outputs for window in operands.windows])
    if team := _team_for_patches(operands, accumulator, rule, builder.group):
        planner.launch(whole, "packed_patches" if _patch_cells(operands) > 1 else "patches", team)
    elif team := _team_for_short_planes(operands, builder.group):
        planner.launch(whole, "short_planes", team)
    else:
        planner.axis_by_axis(operands)


def _is_identity(window: Window) -> bool:
    """Whether each output along the axis is just the cell of the same index."""
    return window == Window(window.length, window.length)


def _with_global_axes_joined(operands: VolumeOperands) -> VolumeOperands:
    """See neighbouring axes with global windows as one line where they lie so, to save a pass."""
    for slow, fast in (1, 2), (0, 2), (0, 1):
        windows, axes = operands.windows, operands.axes
        steps = [x.strides.cells for x in operands.x if x] + [[axis.weight for axis in axes]]
        continues = all(step[slow] == windows[fast].length * step[fast] for step in steps)
        if continues and windows[slow].is_global and windows[fast].is_global:
            cells = windows[slow].length * windows[fast].length
            windows[slow], windows[fast] = Window(1, 1), Window(cells, 1, cells)
            operands = operands.with_windows(windows)
    return operands


def _patch_cells(operands: VolumeOperands) -> int:
    """The columns that a thread of kernels/reduce/patches.cl takes: a pack if all are aligned."""
    x, columns = operands.x.values, operands.windows[2]
    pack = PACK // x.itemsize
    distances = columns.length, columns.size, columns.stride, columns.before
    return pack if x.has_packs(pack) and not any(n % pack for n in distances) else 1


def _team_for_patches(
    operands: VolumeOperands, accumulator: Accumulator, rule: CellRule, group: int
) -> int:
    """The size of a team in kernels/reduce/patches.cl, or 0 if that does not suit."""
    planes, rows, columns = operands.windows
    team = 1 << (columns.size // _patch_cells(operands) - 1).bit_length()
    suitable = (
        not (operands.channels or operands.x.mask or rule.copies or accumulator.is_spread)
        and _is_identity(planes)
        and all(w.dilation == 1 and w.size <= w.stride for w in (rows, columns))
        # Fewer rows would leave most of a batch empty.
        and rows.size >= _BATCH
        and team <= group
        and block_trees.is_loop_acceptable(rows.size, operands.results * team)
    )
    return team if suitable else 0


def _team_for_short_planes(operands: VolumeOperands, group: int) -> int:
    """The size of team for which a group's planes fit local memory.

    It is 0 unless the planes lie end to end, as kernels/reduce/short_planes.cl needs.
    """
    x, cells = operands.x.values, operands.windows[2].length
    team = 1 << ((cells * x.itemsize - 1) // (_STAGED_PACKS * PACK)).bit_length()
    suitable = (
        operands.windows == [Window(1, 1), Window(1, 1), Window(cells, 1, cells)]
        and operands.x.mask is None
        and operands.outer == x.strides.cells[2] == 1
        and (operands.inner == 1 or x.strides.inner == cells)
        and (x.misalignment + x.start.offset) % PACK == 0
        and team <= group
        and group // team * cells * x.itemsize % PACK == 0
    )
    return team if suitable else 0


class _Planner(NamedTuple):
    """Plans the launches of one pooling."""

    builder: Builder
    accumulator: Accumulator
    rule: CellRule
    wide: bool
    is_large: bool

    @property
    def state_size(self) -> int:
        return self.accumulator.stored_size(self.wide)

    def axis_by_axis(self, operands: VolumeOperands) -> None:
        """Plan a pass along each axis whose windows are more than single cells."""
        windows = operands.windows
        order = [k for k, window in enumerate(windows) if not _is_identity(window)] or [2]
        # Runs are quickest across the fastest axis. So the pass before the one along that axis
        # writes its states transposed, unless that order would make over twice as many.
        slides = all(runs.are_worthwhile(windows[k], self.state_size) for k in order)
        slides &= not operands.channels
        handicaps = [1, 1, 2 if slides else 1]
        # Shrinking the most first keeps all states as few as the cells or the results. Slow axes
        # win a tie, as neighbouring threads then read neighbouring cells.
        order.sort(key=lambda k: handicaps[k] * windows[k].outputs / windows[k].length)
        lengths, states = [window.length for window in windows], None
        for k, following in zip(order, [*order[1:], None], strict=True):
            lengths[k], axes = windows[k].outputs, ending_with(k)
            reading, target = operands.reordered(axes), None
            if slides and following == order[-1] == 2:
                operands = operands.with_ranks_exchanged(k, 2)
            if following is not None:
                target = operands.scratch(self.builder, lengths, self.state_size)
            source, sink = (volume and volume.reordered(axes) for volume in (states, target))
            with self.builder.borrowing():
                self._reduce(_Pass(reading, windows[k], [lengths[i] for i in axes], source, sink))
            states = target

    def _reduce(self, line: _Pass) -> None:
        """Plan one pass, after the launches that build its block tree if it needs one."""
        window = line.window
        taps = window.most_taps(self.rule.copies)
        team = self._team(line, min(taps, window.stride) if window.outputs > 1 else taps)
        run = 1
        if runs.are_worthwhile(window, self.state_size):
            team, run = 1, runs.length(window, self.state_size)
        if tree := block_trees.plan(window, self.rule.copies, team, run, line.outputs * team):
            line = self._with_tree(line, tree)
        if run > 1:
            self._slide(line, run)
        else:
            self.launch(line, "line", team)

    def _with_tree(self, line: _Pass, shape: block_trees.BlockTree) -> _Pass:
        """Plan a launch for each level of a block tree, and return the pass that reads them."""
        operands, states, others = line.operands, line.states, line.lengths[:2]
        lengths = [*others, sum(shape.lengths)]
        level = tree = operands.scratch(self.builder, lengths, self.state_size)
        for length in shape.lengths:
            blocks = _Pass(operands, line.window, [*others, length], states, level)
            blocks = blocks._replace(radix_shift=shape.shift)
            self.launch(blocks, "line", self._team(blocks, 1 << shape.shift))
            finer = Window(length, 1, dilation=operands.windows[2].dilation)
            operands, states = operands.with_windows([*operands.windows[:2], finer]), level
            offset = level.start.offset + length * level.strides.cells[2] * self.state_size
            level = level._replace(start=level.start._replace(offset=offset))
        return line._replace(tree=tree, levels=len(shape.lengths), radix_shift=shape.shift)

    def _team(self, line: _Pass, own_taps: int) -> int:
        """The size of a team, which is 1 unless a window's taps lie closer than the windows do."""
        step = (line.states or line.operands.x.values).strides.cells[2]
        lie_close = line.operands.is_fastest(2) or step == 1
        if not lie_close or line.operands.windows[2].dilation > 1:
            return 1
        return block_trees.team_for(own_taps, self.builder.group)

    def _slide(self, line: _Pass, run: int) -> None:
        """Launch kernels/reduce/sliding.cl, with runs of so many windows."""
        operands, window = line.operands, line.window
        rank = operands.axes[2].memory_rank
        faster = (line.lengths[k] for k in (0, 1) if operands.axes[k].memory_rank < rank)
        neighbours = prod(faster) * (operands.inner if operands.channels else 1)
        layout = runs.layout(window, run, min(neighbours, self.builder.group), self.wide)
        self.launch(line._replace(lengths=[*line.lengths[:2], 1]), "sliding", 1, layout)

    def launch(
        self, line: _Pass, kernel: str, team: int, layout: runs.RunLayout = runs.ONE_PER_ITEM
    ) -> None:
        operands = line.operands
        if line.target:
            # Keeping the other outputs gives all passes the same arrays, and so the same program.
            operands = operands._replace(y=operands.y._replace(values=line.target))
        args = kernel_args.args_of(operands, self.rule, self.wide, lengths=line.lengths)
        taps, tree = (volume or operands.x.values for volume in (line.states, line.tree))
        parameters = _Parameters(
            args,
            (line.states is None) + 2 * (line.target is None),
            taps.strides,
            tree.strides,
            line.levels,
            line.radix_shift,
            team.bit_length() - 1,
            layout,
        )
        program = self._program(line, kernel, parameters)
        threads, others = layout.threads(args.items) * team, (taps.start, tree.start)
        volume_programs.launch(self.builder, program, kernel, operands, parameters, threads, others)

    def _program(self, line: _Pass, kernel: str, parameters: _Parameters) -> VolumeProgram:
        """The program of a launch, which mostly follows from the options alone."""
        accumulator, rule = self.accumulator, self.rule
        # Large spreads are bound by their arithmetic, so each pass gets a program of its own.
        specialises = self.is_large and accumulator.is_spread
        may_write_states = not specialises or line.target is not None
        outcome_size = self.state_size if may_write_states else line.operands.y.values.itemsize
        defines = accumulator.defines(small=False) | {"MAY_WRITE_STATES": may_write_states}
        defines |= runs.defines(line.window, self.state_size, outcome_size)
        slides_spreads = accumulator.is_spread and defines["RUN_SHIFT"]
        defines["BATCH"] = _SLIDING_SPREAD_BATCH if slides_spreads else _BATCH
        defines |= {"STAGED_PACKS": _STAGED_PACKS, "STORED_ALIGNMENT": gcd(self.state_size, PACK)}
        defines["ROLES"] = parameters.roles if specialises else "p.roles"
        known = volume_programs.layout_fields(line.operands, in_any_order=not specialises)
        # Small inputs share a program among all borders, unless that slows them down much.
        if self.is_large or accumulator.is_spread or not rule.pads:
            known |= volume_programs.rule_fields(rule)
        own = (f"reduce/{kernel.removeprefix('packed_')}.cl",)
        files = (*_HEADERS, *(own if specialises else _KERNELS))
        return VolumeProgram(accumulator.statistic.name, files, defines, self.wide).knowing(known)
