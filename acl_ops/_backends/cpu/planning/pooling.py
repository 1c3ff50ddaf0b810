"""Plans pooling, and dilation and erosion by a square, on the window engine."""

from collections.abc import Sequence

import numpy as np

from acl_ops._backends.cpu.planning import means, ports, reductions
from acl_ops._backends.cpu.planning.engine import Engine
from acl_ops._backends.cpu.planning.images import image_of, in_pairs
from acl_ops._backends.cpu.planning.placement import Array, Step
from acl_ops._core.tasks import Morphology, Pool


def for_pool(task: Pool, arrays: Sequence[Array]) -> list[Step]:
    if task.mode not in ("max", "min"):
        return [_sums(task, arrays)]
    dtype, windows = task.inputs[0].dtype, (task.rows, task.columns)
    extreme = reductions.extreme(dtype, task.mode, task.omit_nan)
    steps = [Engine(image_of(task, windows, arrays[:2], staged=extreme.converts), extreme).step()]
    if len(task.outputs) == 2:
        plane = task.rows.length * task.columns.length
        ranks = reductions.ranking(dtype, task.mode, task.omit_nan, plane, arrays[2].dtype)
        steps.append(Engine(image_of(task, windows, arrays[::2], indexed=True), ranks).step())
    return steps


def _sums(task: Pool, arrays: Sequence[Array]) -> Step:
    source, result = arrays
    rows, columns = windows = task.rows, task.columns
    cells = min(rows.size, rows.length) * min(columns.size, columns.length)
    sums = reductions.total(source.dtype, task.mode, task.omit_nan, cells, result.dtype)
    image = image_of(task, windows, [source] * len(sums.streams) + [result], staged=sums.converts)
    division = means.plan(task, sums, image.rows, image.columns)
    sums = sums._replace(writing=ports.conversion((division or sums).lane, result.dtype))
    if sums.lane in ("int16", "int32") and (paired := in_pairs(image)):
        image, sums = paired, reductions.of_byte_pairs(sums)
    return Engine(image, sums, division=division).step()


def for_square(task: Morphology, arrays: Sequence[Array]) -> Step:
    extreme = reductions.extreme(task.inputs[0].dtype, task.mode, omit_nan=False)
    constant = None if task.cval is None else np.array(task.cval, extreme.lane).tobytes()
    return Engine(image_of(task, task.windows(), arrays), extreme, constant=constant).step()
