"""The passes of a weighted sum over a volume, each of which is one launch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder, Divisor, Start, divisor
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import BORDERS, CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.weighted.strips import Strip
from acl_ops._backends.gpu.views import PACK
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

#: The most terms that are added one after the other, which keeps a sum's error within a few eps.
BLOCK = 32
#: The most bytes of a thread's sums. A longer run loads fewer cells twice, but leaves room for
#: fewer threads: a work group's strips take 16 kB of local memory at this length.
RUN_BYTES = 64


class Terms(NamedTuple):
    """What all the passes of a call add up: see kernels/weighted/terms.h."""

    #: The dtypes of the input, the sums and the result.
    source: str
    work: str
    result: str
    #: Which cells of the input are missing, and how results show that. A pass has its own border.
    rule: CellRule = CellRule()
    are_pairs: bool = False
    #: Whether missing cells are skipped, rather than spread.
    skips: bool = False

    @property
    def itemsize(self) -> int:
        return dtypes.ITEMSIZE[self.work] * (1 + self.are_pairs)


class Pass(NamedTuple):
    """One launch, apart from the arrays that it reads and writes."""

    #: The header that knows its weights, in kernels/weighted.
    name: str
    #: By the number of the volume's axis. It leaves the other axes alone.
    windows: dict[int, Window]
    #: The axis of a thread's run of results, and the length of that.
    along: int
    run: int
    #: The kernel's further inputs: weights and the numbers of cells.
    tables: tuple[NDArray[Any], ...]
    defines: Defines
    #: For a pass along the last two axes in turn.
    strip: Strip | None = None
    border: str = "valid"
    #: The term of a constant border.
    outside: tuple[float, ...] = ()


class Strips(NamedTuple):
    """A `Strip` for the kernel."""

    width: int
    span: int
    depth: Divisor
    threads: Divisor
    #: How many strips a work group takes.
    in_group: int
    #: The length of the volume's `inner`.
    inner: int


class _RunsParameters(NamedTuple):
    args: KernelArgs
    outside: bytes


class _StripsParameters(NamedTuple):
    args: KernelArgs
    outside: bytes
    strips: Strips


def with_run_in_middle(along: int) -> list[int]:
    """The order of the three axes in which kernels take runs along that one."""
    first, last = (k for k in range(3) if k != along)
    return [first, along, last]


def table_start(builder: Builder, table: NDArray[Any], work: str, wide: bool) -> Start:
    """Give a kernel weights in its working dtype, or the numbers of cells as indices."""
    dtype = work if table.dtype.kind == "f" else "int64" if wide else "int32"
    with np.errstate(under="ignore"):
        return builder.table(table.astype(dtype).tobytes())


def launch_all(
    builder: Builder, passes: Sequence[Pass], operands: VolumeOperands, terms: Terms
) -> None:
    """Add passes that lead from the input to the result, through scratch."""
    x, lengths = operands.x, [window.length for window in operands.windows]
    for number, each in enumerate(passes):
        windows = [each.windows.get(k, Window(n, n)) for k, n in enumerate(lengths)]
        y, lengths = operands.y, [window.outputs for window in windows]
        is_last = number == len(passes) - 1
        if not is_last:
            y = y._replace(values=operands.scratch(builder, lengths, terms.itemsize))
        own = operands._replace(x=x, y=y).with_windows(windows)
        _launch(builder, each, own, terms, number == 0, is_last)
        x = x._replace(values=y.values)


def _launch(
    builder: Builder,
    each: Pass,
    operands: VolumeOperands,
    terms: Terms,
    is_first: bool,
    is_last: bool,
) -> None:
    rule = terms.rule._replace(border=BORDERS.index(each.border) if each.border in BORDERS else 0)
    defines = each.defines | _macros_of(terms, is_first, is_last)
    defines |= {"RUN": each.run, "UNROLLS": True, "OVERRUN_AXES": 0}
    defines["TABLE_AXES"] = 2 if each.strip else 1
    if not terms.are_pairs:
        defines["WIDTH"] = _pack_of_results(each, operands)
    operands = operands.reordered(with_run_in_middle(each.along))
    # A strip's last threads may look past the input, though no window does.
    padded = [w.is_padded or k == 1 for k, w in enumerate(operands.windows)]
    padded[2] |= each.strip is not None
    defines["PADDED_AXES"] = sum(is_padded << k for k, is_padded in enumerate(padded))

    longest = max(window.length for window in operands.windows)
    wide = kernel_args.needs_wide(operands, rule, *(longest + 2 * t.size for t in each.tables))
    outside = np.array(each.outside, terms.work).tobytes().ljust(PACK, b"\0")
    parameters: _RunsParameters | _StripsParameters
    if strip := each.strip:
        items = [window.outputs for window in operands.windows]
        items[2] = -(-items[2] // strip.width)
        of_strips = operands._replace(inner=-(-operands.inner // strip.depth))
        args = kernel_args.args_of(of_strips, rule, wide, each.run, items)
        in_group = builder.group // strip.threads
        divisors = divisor(strip.depth, wide), divisor(strip.threads, wide)
        strips = Strips(strip.width, strip.span, *divisors, in_group, operands.inner)
        parameters = _StripsParameters(args, outside, strips)
        kernel, threads = "strips", -(-args.items // in_group) * builder.group
    else:
        args = kernel_args.args_of(operands, rule, wide, each.run)
        parameters, kernel, threads = _RunsParameters(args, outside), "runs", args.items

    files = "weighted/terms.h", f"weighted/{each.name}.h", f"weighted/{kernel}.cl"
    known = volume_programs.layout_fields(operands) | volume_programs.rule_fields(rule)
    if not strip and volume_programs.is_large(operands):
        # Without the loops over the other axes, a thread needs far fewer registers.
        single = (k for k in (0, 2) if operands.windows[k].size == 1)
        known |= {f"axes[{k}].window.size": 1 for k in single}
    program = VolumeProgram(each.name, files, defines, wide).knowing(known)
    tables = [table_start(builder, table, terms.work, wide) for table in each.tables]
    volume_programs.launch(builder, program, kernel, operands, parameters, threads, tables)


def _macros_of(terms: Terms, is_first: bool, is_last: bool) -> Defines:
    """The macros of kernels/weighted/terms.h."""
    result = terms.result if is_last else terms.work
    defines: Defines = {
        "X": TAGS[terms.source if is_first else terms.work],
        "WORK": TAGS[terms.work],
        "Y": TAGS[result],
        "PAIRS": terms.are_pairs,
        "SKIPS": terms.skips,
        "READS_PAIRS": terms.are_pairs and not is_first,
        "WRITES_PAIRS": terms.are_pairs and not is_last,
        "BLOCK": BLOCK,
    }
    if result in dtypes.INTEGERS:
        defines["LEAST"], defines["GREATEST"] = dtypes.integer_range(result)
    return defines


def _pack_of_results(each: Pass, operands: VolumeOperands) -> int:
    """How many results of a run one store takes, which is more than one only along a row."""
    y, outputs = operands.y.values, operands.windows[2].outputs
    width = min(each.run, PACK // y.itemsize)
    return width if each.along == 2 and outputs % width == 0 and y.has_packs(width) else 1
