"""Launches of small windows under any rule, over up to three axes: see kernels/reduce/box.cl."""

from collections.abc import Sequence
from math import prod

from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.reduce.accumulators import STATE_HEADERS, Accumulator
from acl_ops._core.geometry import Window

#: The largest sum of a window's sides that one pass takes. So many additions in turn stay within 16
#: eps.
_LONGEST_SIDES = 28
#: One pass may read each cell this often, which admits 13 x 13 and 5 x 5 x 5. Passes along each
#: axis read less, but write and read their states.
_MOST_BOX_REREADS = 64
#: The most lines that a thread loads in packs, each of which holds registers from the start. On an
#: H100, a maximum of 3 x 3 x 3 at stride 2 takes two thirds longer with 27 lines than with 9.
_MOST_PACKED_LINES = 12


def suit(windows: Sequence[Window]) -> bool:
    """Whether the windows are small enough for one pass."""
    planes, rows, columns = windows
    run = _longest_run(rows)
    rows_read = (rows.size + (run - 1) * rows.stride) / run
    rereads = rows_read * planes.size * columns.size / prod(w.stride for w in windows)
    return sum(w.size for w in windows) <= _LONGEST_SIDES and rereads <= _MOST_BOX_REREADS


def _longest_run(rows: Window) -> int:
    """The windows that a thread takes down the rows, which is 1 if rows would be skipped."""
    return RUN if rows.dilation == 1 and rows.stride <= rows.size else 1


def pool(
    builder: Builder, accumulator: Accumulator, operands: VolumeOperands, rule: CellRule
) -> None:
    """Plan the single pass, for windows that `suit` it."""
    program = VolumeProgram(
        accumulator.statistic.name,
        (*STATE_HEADERS, "reduce/box.cl"),
        accumulator._replace(counts=True).defines(small=True),
        kernel_args.needs_wide(operands, rule),
    )
    planes, rows, columns = operands.windows
    run = min(_longest_run(rows), rows.outputs)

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
