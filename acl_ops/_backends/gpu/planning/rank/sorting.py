"""Launches that sort large windows for their quantile or majority: see kernels/rank/sort.cl."""

from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu.launches import Builder, Divisor, Start, divisor
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs, volumes
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import (
    Dims5,
    MaskedVolume,
    Volume,
    VolumeOperands,
)
from acl_ops._backends.gpu.planning.rank.programs import Position, Ranking
from acl_ops._backends.gpu.planning.reduce import lines
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._core import dtypes
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.pooling import Reduce, Sliding
from acl_ops._core.statistics import COUNT, MAX
from acl_ops._core.task import task_of

#: A work group sorts 2**11 keys by itself. At 8 bytes they take half of the least local memory
#: that OpenCL promises.
_BLOCK_SHIFT = 11
#: The keys of a batch, unless one window has more: enough to fill a GPU, and at most 256 MB.
_BATCH_KEYS = 2**25


class _Parameters(NamedTuple):
    args: KernelArgs
    position: Position
    #: The strides of the windows' counts.
    counts: Dims5
    #: Each window is copied to 2**shift keys, with its taps in rows and columns of these lengths.
    shift: int
    rows: Divisor
    columns: Divisor
    #: The stage that the launch begins in, and how many steps it takes within blocks.
    stage: int = 0
    steps: int = 0
    #: A step across blocks has pairs 2**gap_shift apart.
    gap_shift: int = 0


def pool(builder: Builder, ranking: Ranking) -> None:
    """Plan to copy out the windows in batches, sort them, and pick each one's result."""
    operands, rule, source = ranking.operands, ranking.rule, ranking.source
    taps = [window.most_taps(rule.pads) for window in operands.windows]
    shift = (prod(taps) - 1).bit_length()
    batch = min(max(_BATCH_KEYS >> shift, 1), operands.results)
    files = "rank/indices.h", "rank/sort.cl"
    program = ranking.program(files, {"BLOCK_SHIFT": _BLOCK_SHIFT}, batch << shift)
    wide = program.wide
    counts = _counts(builder, source, operands, rule)
    keys = Start(
        builder.scratch((_blocks(batch << shift) << _BLOCK_SHIFT) * dtypes.ITEMSIZE[source]), 0
    )
    sorter = _Sorter(builder, program, operands, counts.start, keys)
    for args in kernel_args.args_of(operands, rule, wide).batches(batch):
        parameters = _Parameters(
            args,
            ranking.position,
            counts.strides,
            shift,
            divisor(taps[1], wide),
            divisor(taps[2], wide),
        )
        sorter.sort(parameters)
        with builder.borrowing():
            winners = keys if ranking.is_quantile else sorter.longest_runs(parameters)
            more_inputs = counts.start, keys, winners
            volume_programs.launch(
                builder, program, "sorted", operands, parameters, more_inputs=more_inputs
            )
            if operands.extra_results:
                threads = args.items * builder.group
                volume_programs.launch(
                    builder, program, "sorted_indices", operands, parameters, threads, more_inputs
                )


def _blocks(keys: int) -> int:
    return -(-keys >> _BLOCK_SHIFT)


def _counts(builder: Builder, source: str, operands: VolumeOperands, rule: CellRule) -> Volume:
    """Plan a count of each window's valid cells.

    The sorted keys cannot give it, as an absent cell has the key of the greatest integer.
    """
    lengths = [window.outputs for window in operands.windows]
    counts = operands.scratch(builder, lengths, 8)
    with builder.borrowing():
        mask = operands.y.mask and operands.scratch(builder, lengths, 1)
        never_missing = rule._replace(least_count=0, keeps_missing=False)
        accumulator = Accumulator(COUNT, source, "int64")
        counting = operands._replace(y=MaskedVolume(counts, mask), extra_results=())
        lines.pool(builder, accumulator, counting, never_missing)
    return counts


class _Sorter(NamedTuple):
    """Plans the launches that work on the keys of one batch."""

    builder: Builder
    program: VolumeProgram
    operands: VolumeOperands
    counts: Start
    keys: Start

    def sort(self, parameters: _Parameters) -> None:
        """Plan a bitonic sort, which stays in local memory while its pairs lie in a block."""
        count = parameters.args.items << parameters.shift
        threads = _blocks(count) * self.builder.group
        stages = min(parameters.shift, _BLOCK_SHIFT)
        first = parameters._replace(stage=1, steps=stages * (stages + 1) // 2)
        self._launch("sort_blocks", first, threads, self.keys)
        for stage in range(stages + 1, parameters.shift + 1):
            later = parameters._replace(stage=stage, steps=_BLOCK_SHIFT)
            for gap_shift in reversed(range(_BLOCK_SHIFT, stage)):
                across = later._replace(gap_shift=gap_shift)
                self._launch("sort_across", across, count // 2, self.keys)
            self._launch("sort_blocks", later, threads, self.keys)

    def longest_runs(self, parameters: _Parameters) -> Start:
        """Plan to find where each window's first longest run of equal keys begins.

        That is the index of a global maximum of the runs' lengths.
        """
        windows, places = parameters.args.items, 1 << parameters.shift
        dtype = "int64" if self.program.wide else "int32"
        op = Reduce(axes=(1,), statistic=MAX, sliding=(Sliding(None),), indices=True)
        task = task_of(op, [Operand((windows, places), dtype)])
        runs, longest, winners = (self.builder.dense(*each, (0, 1)) for each in task.operands)
        self._launch("measure_runs", parameters, windows * places, Start(runs.slot, 0))
        operands = volumes.operands_of(task, [runs], [longest, winners])
        lines.pool(self.builder, Accumulator(MAX, dtype, dtype, "int64"), operands, CellRule())
        return Start(winners.slot, 0)

    def _launch(self, kernel: str, parameters: _Parameters, threads: int, target: Start) -> None:
        operands = self.operands._replace(
            y=MaskedVolume(self.operands.y.values._replace(start=target))
        )
        more_inputs = self.counts, self.keys, self.keys
        volume_programs.launch(
            self.builder, self.program, kernel, operands, parameters, threads, more_inputs
        )
