"""Specialises and launches the programs of the window kernels."""

from collections.abc import Sequence
from functools import cache
from math import gcd, prod
from typing import Any, NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.launches import Builder, Start, divisor
from acl_ops._backends.gpu.planning.arrays.cell_rule import BORDERS, CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.views import PACK

#: The results that a thread makes in the kernels that have runs. They share the search for their
#: position, which takes about as many instructions as a 3 x 3 window, and still leave registers to
#: spare.
RUN = 4
#: An input of so many cells gets a program of its own, with its window and rule compiled in. Less
#: work takes about as long as a launch whichever program does it, so it is not worth a compilation.
_LARGE_INPUT = 2**20
#: The most taps of a thread that are unrolled. That covers runs of 13 x 13 and 5 x 5 x 5, in under
#: 60 kB of code.
MOST_UNROLLED_TAPS = 256
#: The longest stride that is loaded in packs. All the cells that a thread's columns stride over are
#: loaded, which is then up to three packs of each line.
_LONGEST_PACKED_STRIDE = 4

_HEADERS = ("common/windows.h", "common/volumes.h", "common/cursor.h", "common/cells.h")
#: The macros of a program that takes any window, unless it has its own values for them.
_DEFAULT_DEFINES: Defines = {name.upper(): number for number, name in enumerate(BORDERS)}
_DEFAULT_DEFINES |= {"KNOWN_FIELDS": "", "PADDED_AXES": 0b111, "OVERRUN_AXES": 0b111}
_DEFAULT_DEFINES |= {"RUN": RUN, "UNROLLS": False, "WIDTH": 1, "BODY_BYTES": 0, "PACK_BYTES": PACK}


class VolumeProgram(NamedTuple):
    """The files and macros of a window kernel, apart from those that all of them share."""

    #: The name that profiles show.
    name: str
    files: tuple[str, ...]
    defines: Defines
    wide: bool

    def knowing(self, fields: dict[str, int]) -> "VolumeProgram":
        """This program with some fields of `KernelArgs` compiled in, which go by their C names."""
        assignments = " ".join(f"args.{field} = {value:d};" for field, value in fields.items())
        return self._replace(defines=self.defines | {"KNOWN_FIELDS": assignments})


def is_large(operands: VolumeOperands) -> bool:
    """Whether the input is large enough to repay a program of its own."""
    cells = operands.outer * operands.inner * prod(w.length for w in operands.windows)
    return cells >= _LARGE_INPUT


def width_for(operands: VolumeOperands, taps: int) -> int:
    """How many columns of so many `taps` a thread takes, so as to load and store packs."""
    x, y, window = operands.x.values, operands.y.values, operands.windows[2]
    strides_inside = window.outputs * window.stride <= window.length
    if operands.extra_results or not strides_inside or window.stride > _LONGEST_PACKED_STRIDE:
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


def layout_fields(operands: VolumeOperands, in_any_order: bool = False) -> dict[str, int]:
    """The fields that give the order of the axes, and that say which are unused or not dilated.

    With `in_any_order`, they also hold after the used axes have changed places.
    """
    known: dict[str, int] = {"channels": operands.channels}
    is_any_dilated = any(window.dilation > 1 for window in operands.windows)
    for k, (window, number, memory_rank, _) in enumerate(operands.axes):
        axis = f"axes[{k}].window"
        if number is None or not in_any_order:
            known[f"axes[{k}].memory_rank"] = memory_rank
        if window.dilation == 1 and not (in_any_order and is_any_dilated):
            known |= _unit_divisor(f"{axis}.dilation")
        if number is None:
            known |= _unit_divisor(f"lengths[{memory_rank}]")
            known |= {f"{axis}.{name}": 1 for name in ("length", "outputs", "size", "counted_to")}
            known |= {f"{axis}.before": 0, f"{axis}.counted_from": 0}
    return known


def window_fields(operands: VolumeOperands) -> dict[str, int]:
    """The `layout_fields`, and the size, stride and dilation of the windows."""
    known = layout_fields(operands)
    for k, window in enumerate(operands.windows):
        axis = f"axes[{k}].window"
        known |= {f"{axis}.size": window.size, f"{axis}.stride": window.stride}
        known[f"{axis}.dilation.value"] = window.dilation
    return known


def rule_fields(rule: CellRule) -> dict[str, int]:
    """The fields of a rule that choose a kernel's branches, without the values of cells."""
    flags = "border", "has_nodata", "omits_nan", "counts_padding", "keeps_missing", "avoids_filler"
    known = {f"rule.{flag}": getattr(rule, flag) for flag in flags}
    if rule.least_count <= 1:
        known["rule.least_count"] = rule.least_count
    if rule.ddof == 0:
        known["rule.ddof"] = 0
    return known


def specialised(
    program: VolumeProgram,
    operands: VolumeOperands,
    args: KernelArgs,
    unrolls: bool,
    width: int = 1,
) -> VolumeProgram:
    """For a large input, compile in everything but its size and the values of its cells.

    `width` is the one that `args` were made with. Above 1, it needs a program that `unrolls`.
    """
    if not is_large(operands):
        return program
    known = window_fields(operands) | rule_fields(args.rule) | {"run": args.run}
    for k in range(3):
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
        "UNROLLS": unrolls,
        "PADDED_AXES": sum(w.is_padded << k for k, w in windows),
        "OVERRUN_AXES": sum((w.reach > w.length + w.after) << k for k, w in windows),
    }
    return program._replace(defines=program.defines | defines).knowing(known)


def launch(
    builder: Builder,
    program: VolumeProgram,
    kernel: str,
    operands: VolumeOperands,
    parameters: Any,
    threads: int | None = None,
    more_inputs: Sequence[Start] = (),
    scratch: Start | None = None,
) -> None:
    """Add a launch of `kernel`, by default with a thread for each item of `parameters.args`."""
    defines = _DEFAULT_DEFINES | {"MASKED": operands.x.mask is not None}
    x, y = operands.x, operands.y
    inputs = [x.values.start, *more_inputs, *([x.mask.start] if x.mask else [])]
    outputs = [volume.start for volume in operands.outputs]
    outputs += filter(None, (scratch, y.mask and y.mask.start))
    defines["LAST_INPUT"] = f"INPUT({len(inputs) - 1})"
    for number, name in enumerate(("SECOND", "THIRD", "FOURTH"), 1):
        defines[f"{name}_OUTPUT"] = f"OUTPUT({min(len(operands.extra_results), number)})"
    if scratch:
        defines["SCRATCH_OUTPUT"] = f"OUTPUT({len(operands.outputs)})"
    defines["LAST_OUTPUT"] = f"OUTPUT({len(outputs) - 1})"
    builder.launch(
        program.name,
        (*_HEADERS, *program.files),
        defines | program.defines,
        kernel,
        threads or parameters.args.items,
        inputs,
        outputs,
        parameters,
        program.wide,
    )


def _pack_cells(operands: VolumeOperands, width: int) -> int:
    """The cells in one load of a thread that takes `width` columns."""
    return gcd(width * operands.windows[2].stride, PACK // operands.x.values.itemsize)


@cache
def _unit_divisor(name: str) -> dict[str, int]:
    """The fields of a `Divisor` called `name` that divides by 1."""
    return {f"{name}.{field}": value for field, value in divisor(1, False)._asdict().items()}
