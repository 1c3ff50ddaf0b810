"""Plans pooling, and dilation and erosion by a square, on the window engine."""

from collections.abc import Callable, Sequence
from math import prod

from acl_ops._backends.cpu.planning import means, onepass, ports, reductions
from acl_ops._backends.cpu.planning.engine import Engine
from acl_ops._backends.cpu.planning.images import image_of, in_pairs
from acl_ops._backends.cpu.planning.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.ops.filters import Morphology
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import Extreme, Statistic, Total
from acl_ops._core.task import Task


def pool(task: Task[Pool], arrays: Sequence[Array]) -> list[Step]:
    return _BY_STATISTIC[type(task.op.statistic)](task, task.op.statistic, arrays)


def _extremes(task: Task[Pool], statistic: Extreme, arrays: Sequence[Array]) -> list[Step]:
    steps = []
    for how, own, weights in reductions.values_and_indices(task, statistic, arrays):
        image = image_of(task, task.windows, own, weights, how.converts)
        is_plain = not (weights or task.op.omit_nan)
        recipe = _extreme_recipe(own[0].dtype, statistic, statistic.identity(own[0].dtype))
        steps.append((is_plain and onepass.plan(image, recipe)) or Engine(image, how).step())
    return steps


def _extreme_recipe(dtype: str, statistic: Extreme, outside: float) -> onepass.Recipe:
    stored = dtypes.bits_of(outside, dtype).to_bytes(dtypes.ITEMSIZE[dtype], "little")
    filler = reductions.extreme_constant(outside, dtype, statistic)
    return onepass.Recipe(statistic.name, filler, stored)


def _sums(task: Task[Pool], total: Total, arrays: Sequence[Array]) -> list[Step]:
    source, result = arrays
    cells = prod(min(window.size, window.length) for window in task.windows)
    sums = reductions.total(source.dtype, total, task.op.omit_nan, cells, result.dtype)
    streams = [source] * len(sums.streams)
    image = image_of(task, task.windows, [*streams, result], staged=sums.converts)
    division = means.plan(task, total, sums, image.rows, image.columns)
    if not (total.squares or task.op.omit_nan) and len(streams) == 1:
        lane = "float64" if result.dtype == "float64" else "float32"
        plain = means.of_floats(lane, image.rows, image.columns, task.op.count_padding)
        zeros = bytes(dtypes.ITEMSIZE[lane]), bytes(source.itemsize)
        if step := onepass.plan(
            image, onepass.Recipe("sum", *zeros, plain if total.divides else None)
        ):
            return [step]
    sums = sums._replace(writing=ports.conversion((division or sums).lane, result.dtype))
    if sums.lane in ("int16", "int32") and (paired := in_pairs(image)):
        image, sums = paired, reductions.of_byte_pairs(sums)
    return [Engine(image, sums, division=division).step()]


_BY_STATISTIC: dict[type[Statistic], Callable[..., list[Step]]] = {Extreme: _extremes, Total: _sums}


def square(task: Task[Morphology], arrays: Sequence[Array]) -> list[Step]:
    dtype, statistic, value = task.inputs[0].dtype, task.op.statistic, task.op.border.value
    extreme = reductions.extreme(dtype, statistic, omit_nan=False)
    constant = None if value is None else reductions.extreme_constant(value, dtype, statistic)
    image = image_of(task, task.op.square(task.windows), arrays)
    recipe = _extreme_recipe(
        dtype, statistic, statistic.identity(dtype) if value is None else value
    )
    return [onepass.plan(image, recipe) or Engine(image, extreme, constant=constant).step()]
