"""Chooses the kernel for a median or a majority: a sorting network, a search or a sort."""

from collections.abc import Iterator
from math import prod
from operator import le

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.rank import sorting
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pooling import Rank
from acl_ops._core.statistics import MEDIAN, Statistic
from acl_ops._core.task import Task

#: The usual windows, each with a program that also takes any window inside it. The keys of the
#: largest fill the registers if they have 8 bytes.
_NETWORKS = ((1, 2, 2), (2, 2, 2), (1, 3, 3), (1, 1, 9), (1, 5, 5), (1, 1, 25), (3, 3, 3))
#: The most bits of a window's keys that leave registers for the rest of a run: 5 x 5 keys of 32.
_MOST_BITS_IN_RUNS = 25 * 32
#: Up to so many cells a search is short even if all differ, when a majority reads n * n.
_MOST_SEARCHED_CELLS = 256
#: Larger windows are searched only if they overlap, so that threads share the cache, and are so
#: many that they keep a GPU busy.
_FEWEST_SEARCHERS = 2**16
#: The most reads in one launch, at worst. A display's watchdog ends a launch that takes seconds.
_MOST_READS = 2**36


def pool(builder: Builder, task: Task[Rank], operands: VolumeOperands) -> None:
    statistic, source, result = task.op.statistic, task.inputs[0].dtype, task.outputs[0].dtype
    rule = cell_rule.rule_of(task.op, source, result)
    files, defines = ("rank/keys.h", "rank/indices.h"), _defines(statistic, source, result)
    defines["CHOICES"] = len(operands.extra_results)
    defines["INDEX"] = TAGS[task.outputs[1].dtype if task.op.indices else "int64"]
    if task.op.indices:
        operands = operands.in_order_of_op()
    program = VolumeProgram(statistic.name, files, defines, kernel_args.needs_wide(operands, rule))
    sizes = [window.size for window in operands.windows]
    cells = prod(window.most_taps(rule.pads) for window in operands.windows)
    bits = 8 * dtypes.ITEMSIZE[source]
    # A search reads its window once, and then for each bit of a median or each value of a majority.
    readings = 1 + min(cells, bits if statistic is MEDIAN else 1 << bits)
    overlap = any(w.outputs > 1 and w.stride < w.span for w in operands.windows)
    has_many_overlapping = (
        overlap and operands.results >= _FEWEST_SEARCHERS and (statistic is MEDIAN or bits == 8)
    )
    if network := next((n for n in _NETWORKS if all(map(le, sizes, n))), None):
        _by_network(builder, program, operands, rule, network, bits)
    elif cells <= _MOST_SEARCHED_CELLS or has_many_overlapping:
        _by_search(builder, program, operands, rule, cells * readings)
    else:
        sorting.pool(builder, program, statistic, source, operands, rule)


def _defines(statistic: Statistic, source: str, result: str) -> Defines:
    return {
        "MEDIAN": statistic is MEDIAN,
        "X": TAGS[source],
        "Y": TAGS[result],
        "KEY": "u64" if dtypes.ITEMSIZE[source] == 8 else "u32",
        "MEAN": TAGS[dtypes.working_float(source, result)],
        "FLOAT_CELLS": source in dtypes.FLOATS,
        "SIGNED_CELLS": source in dtypes.SIGNED,
        "FLOAT_RESULT": result in dtypes.FLOATS,
    }


def _by_network(
    builder: Builder,
    program: VolumeProgram,
    operands: VolumeOperands,
    rule: CellRule,
    shape: tuple[int, ...],
    bits: int,
) -> None:
    """Plan a sort in registers, by the network for windows of `shape`."""
    defines = program.defines | dict(zip(("PLANES", "ROWS", "COLUMNS"), shape, strict=True))
    defines["EACH_EXCHANGE(DO)"] = " ".join(f"DO{pair}" for pair in _exchanges(prod(shape)))
    shares_loads = (
        volume_programs.is_large(operands)
        and prod(shape) * max(bits, 32) <= _MOST_BITS_IN_RUNS
        and not operands.extra_results
    )
    defines["RUN"] = run = RUN if shares_loads else 1
    program = program._replace(files=(*program.files, "rank/network.cl"), defines=defines)
    width = volume_programs.width_for(operands, run * prod(shape)) if shares_loads else 1
    args = kernel_args.args_of(operands, rule, program.wide, run, width=width)
    program = volume_programs.specialised(program, operands, args, unrolls=True, width=width)
    volume_programs.launch(builder, program, "network", operands, PlainParameters(args))


def _exchanges(count: int) -> Iterator[tuple[int, int]]:
    """The pairs that Batcher's odd-even merge sort compares, without those past `count` keys."""
    for stage in range((count - 1).bit_length()):
        run = 1 << stage
        for gap in (run >> shift for shift in range(stage + 1)):
            for first in range(count - gap):
                is_one_merge = first // (2 * run) == (first + gap) // (2 * run)
                if is_one_merge and first // gap % 2 == (gap < run):
                    yield first, first + gap


def _by_search(
    builder: Builder, program: VolumeProgram, operands: VolumeOperands, rule: CellRule, reads: int
) -> None:
    """Plan a search, in which each window takes at most so many `reads`."""
    program = program._replace(files=(*program.files, "rank/search.cl"))
    args = kernel_args.args_of(operands, rule, program.wide)
    program = volume_programs.specialised(program, operands, args, unrolls=False)
    for batch in args.batches(max(_MOST_READS // reads, _FEWEST_SEARCHERS)):
        volume_programs.launch(builder, program, "search", operands, PlainParameters(batch))
