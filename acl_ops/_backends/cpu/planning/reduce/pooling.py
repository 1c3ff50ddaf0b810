"""Plans the poolings that have tuned kernels.

Whole planes and the one-pass kernels are tried first, and the engine takes the rest.
"""

from collections.abc import Callable, Sequence
from math import prod

from acl_ops._backends import matching
from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.reduce import lane_types, means, whole
from acl_ops._backends.cpu.planning.reduce.engine import Engine
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction, Stream
from acl_ops._backends.cpu.planning.reduce.onepass import planners as onepass
from acl_ops._backends.cpu.planning.reduce.onepass import running
from acl_ops._backends.cpu.planning.reduce.onepass.program import Recipe
from acl_ops._backends.cpu.planning.reduce.phases import undilated
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.images import (
    Image,
    Weights,
    image_of,
    in_pairs,
    oriented,
)
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.records.constants import TermConstants
from acl_ops._core import dtypes
from acl_ops._core.geometry import index_weights
from acl_ops._core.op import Op
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import Extreme, Statistic, Total
from acl_ops._core.task import Task


def takes(op: Op) -> bool:
    return matching.is_plain_box(op) or matching.is_box_on_constant(op)


def pool(task: Task[Pool], arrays: Sequence[Array]) -> list[Step]:
    if phases := undilated(task, arrays):
        return [step for phase in phases for step in pool(*phase)]
    return _BY_STATISTIC[type(task.op.statistic)](task, task.op.statistic, arrays)


def _extremes(task: Task[Pool], statistic: Extreme, arrays: Sequence[Array]) -> list[Step]:
    source, omit_nan = arrays[0].dtype, task.op.omit_nan
    if task.op.border:
        return [_extremes_on_constant(task, statistic, arrays, task.op.border.cell)]
    weights = Weights(*index_weights(task.windows, arrays[2].dtype)) if task.op.indices else None
    image, _ = oriented(task, task.windows, arrays, weights)
    how = (lane_types.comparable if weights else lane_types.extreme)(source, statistic, omit_nan)
    # The search finds the first cell in memory, and counts the cells before it.
    if whole.suits(image, how) and image.is_indexed_in_order:
        return whole.plan(image, how, None)
    recipe = _extreme_recipe(source, statistic, statistic.identity(source))
    if weights and not omit_nan and (step := onepass.plan_with_indices(image, recipe)):
        return [step]
    steps = []
    for how, own, weights in lane_types.values_and_indices(task, statistic, arrays):
        image = image_of(task, task.windows, own, weights)
        is_plain = not (weights or omit_nan)
        steps.append((is_plain and onepass.plan(image, recipe)) or Engine(image, how).step())
    return steps


def _extremes_on_constant(
    task: Task[Pool], statistic: Extreme, arrays: Sequence[Array], value: float
) -> Step:
    how = lane_types.extreme(arrays[0].dtype, statistic, omit_nan=False)
    image, recipe = (
        image_of(task, task.windows, arrays),
        _extreme_recipe(arrays[0].dtype, statistic, value),
    )
    return onepass.plan(image, recipe) or Engine(image, how, constant=recipe.filler).step()


def _extreme_recipe(dtype: str, statistic: Extreme, outside: float) -> Recipe:
    filler = lane_types.extreme_constant(outside, dtype, statistic)
    return Recipe(statistic.name, filler, dtypes.bytes_of(outside, dtype))


def _sums(task: Task[Pool], total: Total, arrays: Sequence[Array]) -> list[Step]:
    source, result = arrays
    cells = prod(min(window.size, window.length) for window in task.windows)
    sums = lane_types.total(source.dtype, total, task.op.omit_nan, cells, result.dtype)
    streams = [source] * len(sums.streams)
    image, _ = oriented(task, task.windows, [*streams, result], None)
    if whole.suits(image, sums):
        return _whole_sums(task, total, image, sums)
    image = image_of(task, task.windows, [*streams, result])
    division = means.plan(task, total, sums, image.rows, image.columns)
    if not (total.squares or task.op.omit_nan) and len(streams) == 1:
        lane = dtypes.working_float(result.dtype)
        plain = means.of_floats(lane, image.rows, image.columns, task.op.count_padding)
        zeros = bytes(dtypes.ITEMSIZE[lane]), bytes(source.itemsize)
        if step := onepass.plan(image, Recipe("sum", *zeros, plain if total.divides else None)):
            return [step]
        if step := running.plan(image, sums, division):
            return [step]
    sums = sums._replace(writing=ports.conversion((division or sums).lane, result.dtype))
    if sums.lane in ("int16", "int32") and (paired := in_pairs(image)):
        image, sums = paired, lane_types.of_byte_pairs(sums)
    return [Engine(image, sums, division=division).step()]


def box_filter(task: Task[Pool], arrays: Sequence[Array]) -> Step | None:
    """Plan the sums or means of boxes with a border, if the `running` kernel takes them."""
    op, total, (source, result) = task.op, task.op.statistic, (x.dtype for x in arrays)
    assert isinstance(total, Total)
    sums = lane_types.total(source, total, False, op.cells_in(task.windows), result)
    image = image_of(task, task.windows, arrays)
    counting_all = task._replace(op=op.but(count_padding=True))
    division = means.plan(counting_all, total, sums, image.rows, image.columns)
    return running.plan(image, sums, division, op.border)


def _whole_sums(task: Task[Pool], total: Total, image: Image, sums: Reduction) -> list[Step]:
    source, in_place = task.inputs[0].dtype, None
    exact = f"{'squaring' if total.squares else 'widening'} {source}"
    is_lone = image.place.channels.length == 1
    if is_lone and isa.has("whole", exact):
        in_place = ports.kernel("whole", exact)
    if in_place or (sums.lane in dtypes.INTEGERS and len(sums.streams) == 1):
        sums = Reduction("sum", "int64", bytes(8), [Stream(ports.conversion(source, "int64"))])
    elif is_lone and sums.lane == "float32" and sums.converts and not task.op.omit_nan:
        power = TermConstants(power=2 if total.squares else 1, omit_nan=False)
        in_place = None if source == "bool" else ports.kernel("whole", f"terms {source}", power)
    division = means.plan(task, total, sums, image.rows, image.columns)
    writing = ports.conversion((division or sums).lane, task.outputs[0].dtype)
    return whole.plan(image, sums._replace(writing=writing), division, in_place)


_BY_STATISTIC: dict[type[Statistic], Callable[..., list[Step]]] = {Extreme: _extremes, Total: _sums}
