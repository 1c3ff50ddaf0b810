"""Divides a Correlate into passes: see kernels/weighted/filter.h."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.codegen.programs import Defines
from acl_ops._backends.gpu.planning.arrays import volume_programs
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands, along_axes
from acl_ops._backends.gpu.planning.weighted import strips
from acl_ops._backends.gpu.planning.weighted.passes import (
    BLOCK,
    RUN_BYTES,
    Pass,
    Terms,
    with_run_in_middle,
)
from acl_ops._backends.gpu.planning.weighted.strips import Strip
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.task import Task

_Floats: TypeAlias = NDArray[np.float64]

#: The run along the fastest axis. Neighbouring threads lie that far apart, so their loads touch as
#: many lines of the cache. It is also the run of a small input, which needs many threads.
_SHORT_RUN = 4
#: The most taps that are unrolled, whose cells and weights a thread holds at once. That is all of a
#: Gaussian of sigma 2.
_LONGEST_CHUNK = 17
#: The chunk of a small input, whose one program takes any number of taps.
_COMMON_CHUNK = 8
#: The longest stride at which a run's windows share their loads. Others have a thread each.
_LONGEST_SHARED_STRIDE = 4


class _Factor(NamedTuple):
    """Weights with a dimension for each axis of the volume, and the windows that apply them."""

    weights: _Floats
    windows: dict[int, Window]


def passes_of(
    task: Task[Correlate],
    numbers: tuple[int, ...],
    operands: VolumeOperands,
    terms: Terms,
    group: int,
    outside: tuple[float, ...],
) -> Iterator[Pass]:
    """The passes of a Correlate of one filter, on a constant border whose term is `outside`.

    `numbers` are the positions of the volume's axes among the task's, or -1.
    """
    factors = _factors_of(task, numbers)
    strip = None
    if [[*factor.windows] for factor in factors[-2:]] == [[1], [2]]:
        window = factors[-1].windows[2]
        strip = strips.strip_for(
            operands, window.outputs, lambda width: (width - 1) * window.stride + window.size, group
        )
    columns = factors.pop() if strip else None
    for factor in factors:
        if strip and columns and factor is factors[-1]:
            made = _with_columns(_pass_of(factor, 1, operands, terms), columns, strip, terms)
        else:
            made = _pass_of(factor, _axis_of_runs(factor, operands), operands, terms)
        yield made._replace(border=task.op.border.mode, outside=outside)
        with np.errstate(all="ignore"):
            read = factor.weights[factor.weights != 0]
            outside = tuple(np.multiply.outer(outside, read).sum(1).astype(terms.work).tolist())


def _factors_of(task: Task[Correlate], numbers: tuple[int, ...]) -> list[_Factor]:
    """The filter's factors, slowest first. Those that are mere numbers are part of another."""
    (given,) = task.op.filters
    scale = prod(weights.cells.item() for weights in given if max(weights.shape) == 1)
    arrays = [along_axes(weights.cells, numbers) for weights in given if max(weights.shape) > 1]
    windows = {k: task.windows[number] for k, number in enumerate(numbers) if number >= 0}
    factors = [
        _Factor(weights, {k: windows[k] for k in range(3) if weights.shape[k] > 1})
        for weights in sorted(arrays, key=np.shape, reverse=True)
    ]
    first, *others = factors or [_Factor(np.ones((1, 1, 1)), {})]
    # A window of one cell can still have a stride or a border.
    single = {k: w for k, w in windows.items() if w.size == 1 and w != Window(w.length, w.length)}
    return [_Factor(first.weights * scale, (first.windows | single) or windows), *others]


def _axis_of_runs(factor: _Factor, operands: VolumeOperands) -> int:
    """The axis whose windows share the most cells. Threads should lie along the fastest one."""

    def merit(k: int) -> tuple[bool, bool, int]:
        window = factor.windows[k]
        shares = window.size > window.stride and window.outputs > 1
        return shares, not operands.is_fastest(k), window.size

    return max(factor.windows, key=merit)


def _pass_of(factor: _Factor, along: int, operands: VolumeOperands, terms: Terms) -> Pass:
    window, is_large = factor.windows[along], volume_programs.is_large(operands)
    if window.stride > _LONGEST_SHARED_STRIDE:
        run = 1
    elif is_large and not operands.is_fastest(along):
        run = _run_for(window, RUN_BYTES // terms.itemsize)
    else:
        run = _SHORT_RUN
    chunk = _chunk_for(window.size, run) if is_large else _COMMON_CHUNK
    lines = factor.weights.transpose(with_run_in_middle(along)).swapaxes(1, 2)
    table = np.pad(lines, [(0, 0), (0, 0), (0, -window.size % chunk)])
    defines: Defines = {
        "CHUNK": chunk,
        "IS_ONE_CHUNK": is_large and window.size == chunk,
        "STRIDE": window.stride if run > 1 else 1,
        "HAS_ZEROS": not (is_large and _has_no_zero(table, terms)),
        "COMPENSATES": not is_large or factor.weights.size > BLOCK,
    }
    return Pass("filter", factor.windows, along, run, (table,), defines)


def _with_columns(rows: Pass, columns: _Factor, strip: Strip, terms: Terms) -> Pass:
    """A pass along the middle axis, which goes on along the last."""
    weights = columns.weights
    defines = rows.defines | {
        "HAS_ZERO_COLUMNS": rows.defines["HAS_ZEROS"] or not _has_no_zero(weights, terms),
        "COMPENSATES": rows.defines["COMPENSATES"] or weights.size > BLOCK,
    }
    windows, tables = rows.windows | columns.windows, (*rows.tables, weights)
    return rows._replace(windows=windows, tables=tables, defines=defines, strip=strip)


def _has_no_zero(weights: _Floats, terms: Terms) -> bool:
    return bool((abs(weights) >= np.finfo(terms.work).tiny).all())


def _run_for(window: Window, longest: int) -> int:
    """The run with which a line loads the fewest cells, those past its end included."""

    def loads(run: int) -> int:
        return -(-window.outputs // run) * (run * window.stride + window.size - 1)

    longest = max(longest >> (window.stride - 1).bit_length(), _SHORT_RUN)
    return min((run for run in (32, 16, 8, _SHORT_RUN) if run <= longest), key=loads)


def _chunk_for(taps: int, run: int) -> int:
    """The chunk with the fewest instructions. A load takes about three, and a term one."""

    def instructions(chunk: int) -> int:
        return -(-taps // chunk) * (3 * (run + chunk) + run * chunk)

    return min(range(1, _LONGEST_CHUNK + 1), key=instructions)
