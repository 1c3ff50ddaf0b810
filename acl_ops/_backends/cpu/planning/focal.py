"""Plans whatever a basic Op lacks: missing cells, borders, footprints, three axes, more modes.

Each tile is a chain, and most of the work on it is that of basic Ops. Unless those can take its
padding, its input is staged with its border, so that the windows hold none.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from acl_ops._backends.cpu.planning import (
    cuts,
    footprints,
    holes,
    mending,
    moments,
    ports,
    ranks,
    reducing,
    stencils,
    totals,
)
from acl_ops._backends.cpu.planning.chain import Chain, Strip
from acl_ops._backends.cpu.planning.cuts import Freedom
from acl_ops._backends.cpu.planning.holes import Census
from acl_ops._backends.cpu.planning.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, index_weights
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import MAX, Count, Extreme, Majority, Median, Ranked, Spread, Total
from acl_ops._core.task import Task


def pool(
    task: Task[Pool],
    arrays: Sequence[Array],
    kept: Sequence[Array] = (),
    scaling: mending.Scaling | None = None,
) -> list[Step]:
    """`kept` are the cells and any mask for `holes.keep`, unless they are the inputs.

    With a `scaling` the results have been made already, and the steps correct them.
    """
    op, inputs = task.op, len(task.inputs)
    is_spread = isinstance(op.statistic, Spread)
    freedom = Freedom(
        _cell_bytes(task, arrays[0]),
        may_rearrange=op.footprint is None,
        may_chunk=op.footprint is None
        and (not isinstance(op.statistic, Ranked) or ranks.suits_histograms(task)),
        may_pad=isinstance(op.statistic, Extreme | Total | Count)
        and not (op.border or op.footprint or op.indices),
        least_places=max(map(moments.least_places, task.windows)) if is_spread else 0,
    )
    own = range(len(arrays), len(arrays) + inputs) if kept else range(inputs)
    steps = []
    for region in cuts.regions(task, [*arrays, *kept], freedom):
        chain = Chain(region, [*arrays, *kept], op.border)
        results = [chain.at_outputs(port) for port in range(inputs, len(arrays))]
        _summarise(task, Census(chain, op, task.inputs[0].dtype), results, own, scaling)
        steps.append(chain.step())
    return steps


def _cell_bytes(task: Task[Pool], source: Array) -> int:
    """The cells as they are and once more, a byte or two for holes, and then what is made."""
    op, size = task.op, task.inputs[0].itemsize
    if _has_running_sums(task, source):
        return 2 * size
    made = 0
    if isinstance(op.statistic, Spread):
        made = 32 if 8 in (size, task.outputs[0].itemsize) else 16
    elif isinstance(op.statistic, Total | Count):
        made = 4 * max(size, 4) // math.prod(window.stride for window in task.windows)
    elif op.footprint or isinstance(op.statistic, Ranked):
        made = 2 * size
    return 2 * size + 2 * op.has_missing_cells + made + 48 * op.indices


def _has_running_sums(task: Task[Pool], source: Array) -> bool:
    """Whether those are likely to make the result straight from the cells. It only sizes tiles."""
    op, windows = task.op, task.windows
    most_bytes = 2 if isinstance(op.statistic, Total) and not op.statistic.squares else 1
    return (
        isinstance(op.statistic, Total | Spread)
        and source.dtype in dtypes.INTEGERS
        and source.itemsize <= most_bytes
        and task.outputs[0].dtype != "float64"
        and not op.has_missing_cells
        and len(windows) == 2
        and any(source.strides[axis] == source.itemsize for axis in op.axes)
        and all(w.stride == w.dilation == 1 and (op.border or not w.is_padded) for w in windows)
    )


def _summarise(
    task: Task[Pool],
    census: Census,
    results: list[Strip],
    own: Sequence[int],
    scaling: mending.Scaling | None,
) -> None:
    op, chain, target = task.op, census.chain, results[0]
    is_marked = totals.marks_missing_results(op) or (
        isinstance(op.statistic, Spread) and moments.marks_missing_results(census, target.dtype)
    )
    is_marked_later = op.least_count and (scaling or not is_marked)
    values = chain.like(target, target.dtype) if is_marked_later else target
    if scaling:
        mending.mend(scaling, census, target, values)
    else:
        _BY_STATISTIC[type(op.statistic)](census, op.statistic, values)
    present = None
    if is_marked_later:
        present = census.present()
        if op.holes.keep and op.has_missing_cells:
            cells, *mask = map(chain.at_outputs, own)
            valid = census.sift(cells, mask[0] if mask else None)
            chain.map("and", ports.kernel("elementwise", "and"), [valid, present], [valid])
            present = valid
        holes.mark(chain, values, present, op.filler(target.dtype), target)
    if op.indices:
        assert isinstance(op.statistic, Extreme)
        weights = index_weights(task.windows, "int64")
        ranks.indices(census, op.statistic, weights, present, results[1])
    if op.masked:
        present = present or census.present()
        chain.map("not", ports.kernel("elementwise", "not"), [present], [results[-1]])


def _extremes(census: Census, statistic: Extreme, target: Strip) -> None:
    chain, op = census.chain, census.op
    assert isinstance(op, Pool)
    cells = census.filled(statistic.identity(census.dtype), in_place=op.footprint is None)
    if op.footprint is None:
        reducing.pool(chain, statistic, cells, target)
        return
    footprints.extremes(chain, statistic, op.footprint, cells, target)
    if op.least_count:
        found = chain.like(target, "uint8")
        census.any_valid = footprints.extremes(chain, MAX, op.footprint, census.valid, found)


_BY_STATISTIC: dict[type, Callable[[Census, Any, Strip], None]] = {
    Extreme: _extremes,
    Total: totals.total,
    Count: totals.count,
    Spread: moments.spread,
    Median: ranks.median,
    Majority: ranks.majority,
}


def sobel(task: Task[Sobel], arrays: Sequence[Array]) -> list[Step]:
    source, rule = arrays[0], task.op.cell_rule
    # Its own kernel finds the missing cells as floats, in which integers as wide run together.
    lane = dtypes.working_float(arrays[1].dtype)
    is_rounded = source.dtype in dtypes.INTEGERS and source.itemsize >= dtypes.ITEMSIZE[lane]
    if not (task.op.wraps or is_rounded):
        return stencils.sobel(task, arrays)
    border = None if task.op.border.mode == "valid" else task.op.border
    freedom = Freedom(source.itemsize + 2 * arrays[1].itemsize + 2, False, False)
    steps = []
    for region in cuts.regions(task, arrays, freedom):
        chain = Chain(region, arrays, border)
        census, results = Census(chain, rule, source.dtype), [*map(chain.at_outputs, (1, 2))]
        numbers = [cut.number for cut in chain.cuts]
        plain = Sobel(axes=(numbers.index(0), numbers.index(1)), border=Border("valid"))
        dtype = "int16" if source.itemsize == 1 else arrays[1].dtype
        made = [chain.like(y, dtype) for y in results] if rule.has_missing_cells else results
        windows = tuple(chain.windows[axis] for axis in plain.axes)
        inner = Task(plain, (census.cells.operand,), tuple(y.operand for y in made), windows)
        chain.run(partial(stencils.sobel, inner), census.cells, *made)
        if rule.has_missing_cells:
            present = census.present()
            for values, result in zip(made, results, strict=True):
                holes.mark(chain, values, present, math.nan, result)
        steps.append(chain.step())
    return steps
