"""What every general kernel is told of its arrays, border and holes: see kernels/common/volumes.h."""

from collections.abc import Iterator, Sequence
from math import gcd, prod
from typing import Any, NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder, Divisor, Start, divisor, is_wide
from acl_ops._backends.gpu.planning.arrays import planes
from acl_ops._backends.gpu.planning.arrays.planes import CellBits, KernelWindow
from acl_ops._backends.gpu.planning.arrays.volumes import Dims5, VolumeOperands
from acl_ops._backends.gpu.views import PACK
from acl_ops._core.dtypes import bits_of
from acl_ops._core.op import Summary

#: Results for each thread of the kernels that have runs. They share the search for their place,
#: which takes about as many instructions as a 3 x 3 window, and still leave registers to spare.
RUN = 4
#: An input of so many cells gets a program of its own, with its window and rule compiled in. Less
#: work takes about as long as a launch whichever program does it, so it is not worth a compilation.
_LARGE_INPUT = 2**20
#: A thread's taps that are unrolled. That covers runs of 13 x 13 and 5 x 5 x 5, in under 60 kB of
#: code.
MOST_UNROLLED_TAPS = 256
#: All the cells that a thread's columns stride over are loaded: up to three packs of each line.
_LONGEST_PACKED_STRIDE = 4
#: Those that copy cells come last.
_BORDERS = ("no_border", "constant", "replicate", "reflect", "mirror", "wrap")


class CellRule(NamedTuple):
    """Which cells and results are valid."""

    #: Its place in `_BORDERS`. A constant that is missing is no border.
    border: int
    cval: CellBits
    has_nodata: bool
    nodata: CellBits
    omits_nan: bool
    counts_padding: bool
    least_count: int
    keeps_missing: bool
    filler: CellBits
    #: Whether a valid result can round to the filler, and what it then becomes on either side.
    avoids_filler: bool
    below: CellBits
    above: CellBits

    @property
    def pads(self) -> bool:
        """Whether padding has values."""
        return self.border > 0

    @property
    def copies(self) -> bool:
        return self.border >= _BORDERS.index("replicate")


class KernelAxis(NamedTuple):
    #: Its counted cells are the input and the padding.
    window: KernelWindow
    #: After how many cells a border that copies repeats itself.
    period: Divisor
    memory_rank: int


class KernelArgs(NamedTuple):
    #: The launch's share of the items, which are results or runs of them.
    first_item: int
    items: int
    #: The results in a run along one axis.
    run: int
    #: The items along the window axes, from the fastest to the slowest, and along `inner`.
    lengths: list[Divisor]
    inner: Divisor
    channels: bool
    axes: list[KernelAxis]
    x: Dims5
    x_mask: Dims5
    y: Dims5
    y_mask: Dims5
    rule: CellRule

    def batches(self, most: int) -> Iterator["KernelArgs"]:
        """The same work in launches of at most so many items."""
        for first in range(0, self.items, most):
            yield self._replace(first_item=first, items=min(most, self.items - first))


class PlainParameters(NamedTuple):
    """The parameters of a kernel that needs no others."""

    args: KernelArgs


class VolumeProgram(NamedTuple):
    """For the profiler a name, and for the compiler what goes with kernels/common/volumes.h."""

    name: str
    files: tuple[str, ...]
    defines: Defines
    wide: bool


def rule_of(op: Summary, source: str, result: str) -> CellRule:
    def bits(value: float | None, dtype: str) -> CellBits:
        return planes.cell_bits(bits_of(0 if value is None else value, dtype), dtype)

    mode, cval = op.border or ("", None)
    is_border = mode in _BORDERS and not (cval is not None and op.is_missing(cval))
    neighbours = op.neighbours_of_filler(result)
    below, above = neighbours or (None, None)
    return CellRule(
        border=_BORDERS.index(mode) if is_border else 0,
        cval=bits(cval, source),
        has_nodata=op.holes.nodata is not None,
        nodata=bits(op.holes.nodata, source),
        omits_nan=op.omit_nan,
        counts_padding=op.count_padding,
        least_count=op.least_count,
        keeps_missing=op.holes.keep and op.has_missing_cells,
        filler=bits(op.filler(result), result),
        avoids_filler=neighbours is not None,
        below=bits(below, result),
        above=bits(above, result),
    )


def needs_wide(operands: VolumeOperands, rule: CellRule, *others: int) -> bool:
    """Whether an offset, coordinate or count can outgrow 32 bits, in any pass over these arrays."""
    lengths = (max(len(w.extent(rule.pads)), w.length, w.outputs) for w in operands.windows)
    coordinates = (
        abs(w.before) + max(w.length * (1 + rule.copies) + w.after, w.reach) + w.dilation + w.stride
        for w in operands.windows
    )
    extents = (volume.extent for volume in (*operands.x, *operands.y) if volume)
    indices = (axis.window.length * axis.weight for axis in operands.axes)
    elements = operands.outer * operands.inner * prod(lengths)
    return is_wide(max(elements, *coordinates, *extents, *indices, *others))


def args_of(
    operands: VolumeOperands,
    rule: CellRule,
    wide: bool,
    run: int = 1,
    along: int = 1,
    lengths: Sequence[int] | None = None,
    width: int = 1,
) -> KernelArgs:
    """Of all the results in runs `along` an axis, or of an array with other `lengths`."""
    items = [*(lengths or (window.outputs for window in operands.windows))]
    items[2] //= width
    run = min(run, items[along])
    items[along] = -(-items[along] // run)
    by_rank = sorted(range(3), key=lambda k: operands.axes[k].memory_rank)
    axes = [
        KernelAxis(
            planes.kernel_window(window, wide, weight, count_padding=True),
            divisor(_period(rule, window.length), wide),
            memory_rank,
        )
        for window, _, memory_rank, weight in operands.axes
    ]
    most_cells = prod(window.most_taps(rule.pads) for window in operands.windows)
    return KernelArgs(
        first_item=0,
        items=operands.outer * operands.inner * prod(items),
        run=run,
        lengths=[divisor(items[k], wide) for k in by_rank],
        inner=divisor(operands.inner, wide),
        channels=operands.channels,
        axes=axes,
        x=operands.x.values.strides,
        x_mask=(operands.x.mask or operands.x.values).strides,
        y=operands.y.values.strides,
        y_mask=(operands.y.mask or operands.y.values).strides,
        rule=rule._replace(least_count=min(rule.least_count, most_cells + 1)),
    )


def is_large(operands: VolumeOperands) -> bool:
    return (
        operands.outer * operands.inner * prod(w.length for w in operands.windows) >= _LARGE_INPUT
    )


def width_for(operands: VolumeOperands, taps: int) -> int:
    """How many columns of so many `taps` a thread takes, so as to load and store packs."""
    x, y, window = operands.x.values, operands.y.values, operands.windows[2]
    strides_inside = window.outputs * window.stride <= window.length
    if operands.second or not strides_inside or window.stride > _LONGEST_PACKED_STRIDE:
        return 1
    cells = PACK // x.itemsize
    width = min(cells // gcd(cells, window.stride), PACK // y.itemsize)
    while width > 1:
        pack = _pack_cells(operands, width)
        is_aligned = window.outputs % width == 0 and x.has_packs(pack) and y.has_packs(width)
        if is_aligned and width * taps <= MOST_UNROLLED_TAPS and pack * x.itemsize >= 4:
            break
        width //= 2
    return width


def specialised(
    program: VolumeProgram,
    operands: VolumeOperands,
    args: KernelArgs,
    unrolls: bool,
    width: int = 1,
) -> VolumeProgram:
    """If the input is large, with all compiled in but its size and the values of its cells.

    A `width` is that of the scene, and needs a program that `unrolls`.
    """
    if not is_large(operands):
        return program
    rule = args.rule
    known = {"run": args.run, "channels": args.channels}
    flags = "border", "has_nodata", "omits_nan", "counts_padding", "keeps_missing", "avoids_filler"
    known |= {f"rule.{flag}": getattr(rule, flag) for flag in flags}
    if rule.least_count <= 1:
        known["rule.least_count"] = rule.least_count
    for k, (window, number, memory_rank, _) in enumerate(operands.axes):
        axis = f"axes[{k}].window"
        known |= {f"axes[{k}].memory_rank": memory_rank, f"{axis}.size": window.size}
        known |= {f"{axis}.stride": window.stride, f"{axis}.dilation.value": window.dilation}
        if window.dilation == 1:
            known |= _unit_divisor(f"{axis}.dilation")
        if number is None:
            known |= _unit_divisor(f"lengths[{memory_rank}]") | {
                f"{axis}.before": 0,
                f"{axis}.outputs": 1,
            }
        for array in "x", "x_mask", "y", "y_mask":
            if (step := getattr(args, array).cells[k]) in (0, 1):
                known[f"{array}.cells[{k}]"] = step
    defines: Defines = {}
    if width > 1:
        window, itemsize = operands.windows[2], operands.x.values.itemsize
        known["axes[2].window.before"] = window.before
        defines |= {"WIDTH": width, "BODY_BYTES": width * window.stride * itemsize}
        defines["PACK_BYTES"] = _pack_cells(operands, width) * itemsize
    windows = list(enumerate(operands.windows))
    defines |= {
        "KNOWN_FIELDS": " ".join(f"args.{field} = {value:d};" for field, value in known.items()),
        "UNROLLS": unrolls,
        "PADDED_AXES": sum(w.is_padded << k for k, w in windows),
        "OVERRUN_AXES": sum((w.reach > w.length + w.after) << k for k, w in windows),
    }
    return program._replace(defines=program.defines | defines)


def launch(
    builder: Builder,
    program: VolumeProgram,
    kernel: str,
    operands: VolumeOperands,
    parameters: Any,
    threads: int | None = None,
    more_inputs: Sequence[Start] = (),
) -> None:
    """By default there is a thread for each item of `parameters.args`."""
    defines: Defines = {name.upper(): number for number, name in enumerate(_BORDERS)}
    defines |= {"MASKED": operands.x.mask is not None, "RUN": RUN}
    defines |= {"KNOWN_FIELDS": "", "UNROLLS": False, "PADDED_AXES": 0b111, "OVERRUN_AXES": 0b111}
    defines |= {"WIDTH": 1, "BODY_BYTES": 0, "PACK_BYTES": PACK}
    x, y = operands.x, operands.y
    builder.launch(
        program.name,
        ("common/windows.h", "common/volumes.h", *program.files),
        defines | program.defines,
        kernel,
        threads or parameters.args.items,
        [x.values.start, (x.mask or x.values).start, *more_inputs],
        [(volume or y.values).start for volume in (y.values, operands.second, y.mask)],
        parameters,
        program.wide,
    )


def _pack_cells(operands: VolumeOperands, width: int) -> int:
    return gcd(width * operands.windows[2].stride, PACK // operands.x.values.itemsize)


def _unit_divisor(name: str) -> dict[str, int]:
    return {f"{name}.{field}": value for field, value in divisor(1, False)._asdict().items()}


def _period(rule: CellRule, length: int) -> int:
    periods = {"wrap": length, "reflect": 2 * length, "mirror": max(2 * length - 2, 1)}
    return periods.get(_BORDERS[rule.border], 1)
